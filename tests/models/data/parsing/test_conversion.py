"""Conversion of DataFrames by `fit` and `Ratings.from_frame`."""

import numpy as np
import pandas as pd
import pytest

from scorbench_models import InputError, Ratings, Recommender
from synthetic_ratings import make_ratings_frame

STAR_LEVELS = [1, 2, 3, 4, 5]


class Popular(Recommender):
    predicts_ratings = False

    def learn(self, train):
        self.degrees_ = train.item_degrees

    def score(self, users, items):
        return self.degrees_[items].astype(float)


def create_frame(values):
    return pd.DataFrame({"user": range(len(values)), "item": 1, "rating": values})


def create_sampler(levels, weights):
    return lambda rng, size: rng.choice(levels, size, p=np.divide(weights, np.sum(weights)))


SAMPLER_BY_SCALE = {
    "stars": create_sampler(STAR_LEVELS, [6, 11, 27, 34, 21]),
    "J-shaped": create_sampler(STAR_LEVELS, [12, 3, 5, 15, 65]),
    "L-shaped": create_sampler(STAR_LEVELS, [60, 20, 10, 6, 4]),
    "an unused level": create_sampler([1, 3, 4, 5], [1, 2, 3, 3]),
    "half stars": create_sampler(np.arange(1, 11) / 2, [1, 3, 2, 7, 5, 20, 13, 27, 8, 13]),
    "0 to 5": create_sampler(range(6), [1] * 6),
    "a rare 0": create_sampler(range(11), [0.1, 1, 1, 2, 3, 7, 12, 23, 25, 14, 12]),
    "1 to 10": create_sampler(range(1, 11), [3, 1, 1, 2, 4, 6, 12, 20, 20, 30]),
    "percent": lambda rng, size: np.clip(rng.normal(70, 18, size), 0, 100).round(),
    "percent in steps": create_sampler([0, 25, 50, 75, 100], [1, 2, 4, 4, 3]),
    "jokes": lambda rng, size: np.clip(rng.normal(1, 5, size), -10, 10).round(2),
    "binary": create_sampler([0, 1], [9, 1]),
    "thumbs": create_sampler([-1, 0, 1], [1, 5, 3]),
    "agreement": create_sampler([-2, -1, 0, 1, 2], [1, 2, 3, 3, 1]),
    "unit interval": lambda rng, size: rng.random(size),
}


def sample_with_sentinel(name, sentinel, sentinel_count, size=1000):
    return np.append(
        SAMPLER_BY_SCALE[name](np.random.default_rng(0), size), [sentinel] * sentinel_count
    )


@pytest.mark.parametrize("name", SAMPLER_BY_SCALE)
def test_from_frame_accepts_common_rating_distributions(name):
    rng = np.random.default_rng(0)
    for size in (3, 6, 10, 20, 50, 200, 5000):
        for _ in range(5):
            assert len(Ratings.from_frame(create_frame(SAMPLER_BY_SCALE[name](rng, size)))) == size


@pytest.mark.parametrize(
    ("name", "sentinel", "sentinel_count", "size"),
    [
        ("stars", 99, 1, 1000),
        ("stars", 99, 1, 10),
        ("stars", 7, 1, 1000),
        ("stars", 9, 200, 1000),
        ("stars", -1, 1, 1000),
        ("stars", 0, 1500, 1000),
        ("half stars", 45, 1, 1000),
        ("a rare 0", -1, 200, 1000),
        ("1 to 10", 0, 400, 1000),
        ("percent", 999, 3, 1000),
        ("jokes", 99, 3000, 1000),
        ("jokes", -999, 5, 1000),
        ("binary", 99, 1, 1000),
    ],
)
def test_fit_rejects_outlier_rating(name, sentinel, sentinel_count, size):
    frame = create_frame(sample_with_sentinel(name, sentinel, sentinel_count, size))
    with pytest.raises(InputError, match=rf"read\.unrated={sentinel}\..*read\.scale=.*from_frame"):
        Popular().fit(frame)
    assert len(Ratings.from_frame(frame, unrated=sentinel)) == size
    scale = frame.rating.min(), frame.rating.max()
    assert Popular().fit(frame, scale=scale).scale_ == scale


@pytest.mark.parametrize(
    "sample_counts",
    [
        lambda rng: rng.lognormal(5, 1.5, 1000).round() + 1,
        lambda rng: rng.geometric(0.15, 1000),
        lambda rng: rng.geometric(0.6, 1000),
        lambda rng: rng.zipf(2, 100),
    ],
)
def test_fit_rejects_counts_as_ratings(sample_counts):
    frame = create_frame(sample_counts(np.random.default_rng(0)))
    with pytest.raises(InputError, match=r"typical of counts.*read\.rating=false read\.weight=3"):
        Popular().fit(frame)
    counts = Ratings.from_frame(frame, rating=False, weight=3)
    assert (counts.rated, counts.values.sum()) == (False, frame.rating.sum())


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        ([1_500_000_000, 1_600_000_000], "typical of Unix times"),
        (pd.to_timedelta([1, 2], "s"), "date or duration instead of a number"),
        (pd.to_datetime(["2024-01-01", "2024-01-02"]), "date or duration instead of a number"),
        (pd.Series(pd.to_timedelta([1, 2], "s"), dtype=object), "not a finite number"),
        ([[1], [2]], "has non-scalar values"),
        ([1 + 2j, 2], "not a finite number"),
    ],
)
def test_fit_rejects_times_and_non_numeric_ratings(values, expected_message):
    with pytest.raises(InputError, match=expected_message):
        Popular().fit(create_frame(values))


@pytest.mark.parametrize("scale", [(0, np.inf), (np.nan, 5), (5, 1), (1, 5, 9), 5, ("1", "5")])
def test_fit_rejects_invalid_scale(scale):
    frame = make_ratings_frame(9, 9, 3)
    for ratings in (frame, Ratings.from_frame(frame)):
        with pytest.raises(InputError, match="finite"):
            Popular().fit(ratings, scale=scale)


@pytest.mark.parametrize("dtype", [bool, "Int64", "category", "float64[pyarrow]", str, object])
def test_from_frame_accepts_any_rating_dtype(dtype):
    assert Ratings.from_frame(create_frame(pd.Series([1, 0]).astype(dtype))).values.tolist() == [
        1,
        0,
    ]


@pytest.mark.parametrize(
    "dates",
    [
        ["03/15/2024", "12/01/2023", "01/01/2024"],
        ["15 Mar 2024", "1 Dec 2023", None],
        pd.to_datetime(["2024-03-15", "2023-12-01", None]),
        pd.PeriodIndex(["2024-03", "2023-12", "2024-01"], freq="M"),
        pd.to_timedelta([5, 1, 2], "D"),
        [5.5, 1, np.nan],
    ],
)
def test_fit_keeps_latest_duplicate_by_parsed_date(dates):
    frame = pd.DataFrame({"userId": [1, 1, 2], "ISBN": 7, "Stars": [5, 1, 3], "Date": dates})
    with pytest.warns(UserWarning, match="latest rating, by timestamp"):
        assert Popular().fit(frame).scale_ == (3, 5)


def test_fit_requires_time_format_for_ambiguous_date_order():
    frame = create_frame([1, 2]).assign(timestamp=["01/02/2024", "02/01/2024"])
    with pytest.raises(InputError, match=r"position 0.*time_format=dayfirst"):
        Popular().fit(frame)
    assert np.diff(Ratings.from_frame(frame, time_format="dayfirst").timestamps) == -30 * 86400


def test_from_frame_merges_normalized_ids_and_keeps_original_values():
    users = ["Zoë ", "Zoe\u0308", "Bo"]
    frame = pd.DataFrame({"user": users, "item": ["12.0", 3, "12"], "rating": [1, 2, 3]})
    ratings = Ratings.from_frame(frame)
    assert ratings.user_ids.values.tolist() == ["Zoë ", "Bo"]
    assert ratings.user_ids.get_indices([*users, "Zoë", "Zoe"]).tolist() == [0, 0, 1, 0, -1]
    assert ratings.item_ids.get_indices([12, "12.0", "3.0", "012"]).tolist() == [0, 0, 1, -1]


def test_from_frame_prefers_canonical_column_names():
    frame = create_frame([1, 2]).assign(score=[9, 8], user_id="x", movie="y")
    assert Ratings.from_frame(frame).values.tolist() == [1, 2]


def test_from_frame_reads_numbered_columns_by_position():
    ratings = Ratings.from_frame(pd.DataFrame([["a", "x", 1, 900], ["b", "x", 2, 800]]))
    assert (ratings.values.tolist(), ratings.timestamps.tolist()) == ([1, 2], [900, 800])


def test_fit_reads_frame_without_ratings_as_implicit_feedback():
    frame = pd.DataFrame({"customer": list("aabbc"), "product": list("xxxyz")})
    model = Popular().fit(frame)
    assert (model.train_.rated, model.train_.values.tolist()) == (False, [2, 1, 1, 1])
    assert model.recommend("c", 1).item.tolist() == ["x"]


def test_from_frame_does_not_modify_input():
    frame = create_frame(np.float32([-0.0, 2])).assign(timestamp=[1.0, 2.0])
    ratings = Ratings.from_frame(frame)
    assert not np.shares_memory(ratings.values, frame.rating.to_numpy())
    assert np.signbit(frame.rating[0])
