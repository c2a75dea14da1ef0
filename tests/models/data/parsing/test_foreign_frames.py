"""Equivalence of Polars, Arrow and SciPy inputs with pandas inputs."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import scorbench
from scorbench_models import InputError, Ratings, SCoR
from scorbench_models.base.prediction import convert_times
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame(30, 20, 8)
TRAIN_FRAME = FRAME[::2]
TEST_FRAME = FRAME[1::2]
DENSE_MATRIX = np.random.default_rng(0).integers(6, size=(20, 10))
DATES = pd.date_range("2024-03-01", periods=len(FRAME), freq="h", tz="Asia/Tokyo")
FRAME_CONVERTERS = {
    "polars": pl.from_pandas,
    "polars categorical": lambda frame: pl.from_pandas(frame).cast({"user": pl.Categorical}),
    "arrow table": pa.table,
    "arrow batch": pa.record_batch,
    "arrow stream": lambda frame: pa.table(frame).to_reader(),
}
COLUMN_CONVERTERS = {
    "polars": pl.from_pandas,
    "polars frame": lambda column: pl.from_pandas(column.to_frame("values")),
    "arrow": pa.array,
    "arrow chunks": lambda column: pa.chunked_array(pa.array(column)),
}


@pytest.fixture(scope="module")
def model():
    return SCoR().fit(FRAME)


def compute_rmse(data, **options):
    return scorbench.compare(data, "p_mean", cores=1, **options).runs["rmse"].item()


@pytest.fixture(scope="module")
def holdout_rmse():
    return compute_rmse(FRAME)


@pytest.fixture(scope="module")
def predefined_split_rmse():
    return compute_rmse(TRAIN_FRAME, test=TEST_FRAME)


@pytest.fixture(scope="module")
def long_frame():
    users, items = np.nonzero(DENSE_MATRIX)
    return pd.DataFrame({"user": users, "item": items, "rating": DENSE_MATRIX[users, items]})


@pytest.fixture(scope="module")
def long_frame_rmse(long_frame):
    return compute_rmse(long_frame)


@pytest.mark.parametrize("name", FRAME_CONVERTERS)
def test_fit_and_compare_accept_foreign_frames(model, holdout_rmse, predefined_split_rmse, name):
    converter = FRAME_CONVERTERS[name]
    foreign_model = SCoR().fit(converter(FRAME.assign(timestamp=DATES)))
    pd.testing.assert_frame_equal(foreign_model.recommend(), model.recommend())
    assert foreign_model.train_.timestamps[0] == DATES[0].timestamp()
    assert compute_rmse(converter(FRAME)) == holdout_rmse
    assert compute_rmse(converter(TRAIN_FRAME), test=converter(TEST_FRAME)) == predefined_split_rmse


@pytest.mark.parametrize("name", COLUMN_CONVERTERS)
def test_predict_and_recommend_accept_foreign_columns(model, name):
    converter = COLUMN_CONVERTERS[name]
    users = FRAME.user[:20]
    items = FRAME.item[:20]
    np.testing.assert_array_equal(
        model.predict(converter(users), converter(items)), model.predict(users, items)
    )
    pd.testing.assert_frame_equal(model.recommend(converter(users)), model.recommend(users))
    seconds = convert_times(model, converter(pd.Series(DATES[:2])), 2)
    assert seconds.tolist() == [date.timestamp() for date in DATES[:2]]


def test_recommend_accepts_arrow_scalar(model):
    pd.testing.assert_frame_equal(model.recommend(pa.scalar("u1")), model.recommend("u1"))


@pytest.mark.parametrize("matrix_class", [sparse.csr_array, sparse.csr_matrix, sparse.lil_array])
def test_from_frame_reads_sparse_matrix_with_row_per_user(
    matrix_class, long_frame, long_frame_rmse
):
    assert compute_rmse(matrix_class(DENSE_MATRIX)) == long_frame_rmse
    clicks = Ratings.from_frame(matrix_class(DENSE_MATRIX > 0))
    pd.testing.assert_frame_equal(
        clicks.to_frame(), Ratings.from_frame(long_frame, rating=False).to_frame()
    )


def test_from_frame_does_not_round_long_ids_in_column_with_null():
    frame = pl.DataFrame({"user": [2**62, 2**62 + 1, None], "item": [1, 1, 1]})
    ratings = Ratings.from_frame(frame, missing_ids="drop")
    assert ratings.user_ids.values.tolist() == [2**62, 2**62 + 1]


@pytest.mark.parametrize(
    ("value", "expected_message"),
    [
        (pl.from_pandas(FRAME).lazy(), r"LazyFrame of polars \(call its collect"),
        (pl.Series([1, 2]), "not Series of polars"),
        (sparse.coo_array(np.ones(3)), "users x items"),
    ],
)
def test_fit_and_compare_reject_unsupported_frames(value, expected_message):
    with pytest.raises(InputError, match=expected_message):
        SCoR().fit(value)
    with pytest.raises(InputError, match=expected_message):
        scorbench.compare(value, "p_mean")


@pytest.mark.parametrize(
    "ids",
    [np.float64([1, 2**53]), np.float32([1, 2**24]), np.array(["a", 2.0**60], dtype=object)],
)
def test_from_frame_and_predict_reject_rounded_float_ids(model, ids):
    with pytest.raises(InputError, match=r"position 1: the user id.*has lost digits"):
        Ratings.from_frame(pd.DataFrame({"user": ids, "item": 1}))
    with pytest.raises(InputError, match="has lost digits"):
        model.predict(ids, "i1")


def test_from_frame_accepts_exact_float_ids():
    ratings = Ratings.from_frame(pd.DataFrame({"user": [2.0**53 - 1, 3.0], "item": 1}))
    assert ratings.user_ids.text.tolist() == ["9007199254740991", "3"]
