"""Implicit feedback in files and DataFrames, and files of user-item pairs."""

import pickle

import numpy as np
import pandas as pd
import pytest

from scorbench.data.reader import ReadOptions, read_pairs, read_ratings
from scorbench.data.user_file import UserFile
from scorbench.data.user_frame import UserFrame
from scorbench_models import InputError
from synthetic_ratings import make_ratings_frame

EXPECTED_CLICKS = [("1", "10", 2), ("2", "10", 1), ("2", "11", 1)]
RETAIL_CSV = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID
1,A,Mug,6,2024-01-02,2.55,17
1,B,Lamp,2,2024-01-02,3.39,17
2,B,Lamp,1,2024-01-03,3.39,
C3,B,Lamp,-2,2024-01-04,3.39,17
4,A,Mug,4,2024-01-01,2.55,17
C5,A,Mug,-1,2023-12-01,2.55,18
6,A,Mug,3,2024-01-06,2.55,18
"""


def load_file(path, test=None, **options):
    return UserFile(label="mine", path=path, test=test, options=ReadOptions(**options)).load()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1,10\n2,10\n1,10\n2,11\n", {}),
        ("1\t10\t\n2\t10\t\n1\t10\t\n2\t11\t\n", {}),
        ("Clicks\n1 10\n2 10\n1 10\n2 11\n", {}),
        ("user,item\n1,10\n2,10\n1,10\n2,11\n", {}),
        ("item;event;user\n10;view;1\n10;buy;2\n10;buy;1\n11;view;2\n", {}),
        ("user,item,session_id\n1,10,1\n2,10,2\n1,10,3\n2,11,2\n", {}),
        ("userID\tartistID\tweight\n1\t10\t2\n2\t10\t1\n2\t11\t1\n3\t11\t0\n", {}),
        ("user,item,rating\n1,10,5\n2,10,\n1,10,1\n2,11,4\n", {"rating": False}),
        ("1,10,2\n2,10,1\n2,11,1\n", {"weight": 3}),
        ("user,item,qty\n1,10,5\n2,10,9\n1,10,1\n2,11,4\n", {"weight": False, "rating": False}),
        ("user,item,qty\n1,10,5\n2,10,9\n1,10,1\n2,11,4\n", {"weight": False}),
        ('{"user": 1, "item": 10}\n' * 2 + '{"user":2,"item":10}\n{"user":2,"item":11}', {}),
        (
            "%%MatrixMarket matrix coordinate pattern general\n2 11 4\n1 10\n2 10\n1 10\n2 11\n",
            {"rating": False},
        ),
    ],
)
def test_read_ratings_reads_same_interactions_from_all_layouts(
    write_file, to_triples, text, options
):
    ratings = read_ratings(write_file(text), **options)
    assert (ratings.rated, to_triples(ratings)) == (False, EXPECTED_CLICKS)


def test_read_ratings_preserves_spaces_in_item_ids(write_file):
    titles = ["Toy Story", "Toy Story 2", "Apollo 13", "The Big Sleep", "Jurassic Park"]
    for separator in ",\t":
        text = "".join(f"{index}{separator}{title}\n" for index, title in enumerate(titles))
        assert list(read_ratings(write_file(text)).item_ids.text) == titles


def test_read_ratings_reads_non_numeric_pairs_without_header(write_file, to_triples):
    expected = [("ann", "Toy Story", 1), ("bo", "Up", 1)]
    assert to_triples(read_ratings(write_file("ann,Toy Story\nbo,Up\n"))) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("who,what\n1,10\n2,10\n", "as the user or item.*read.header=false"),
        ("user,item,liked\n1,10,true\n2,10,false\n", "'liked' may contain ratings"),
        ("user,item,preference\n1,10,33.5\n2,10,71\n", "'preference' may contain ratings"),
        ("user,item,a,b,Note\n1,10,x,y,1\n2,10,x,y,3\n3,10,x,y,5\n", "'Note' may contain ratings"),
        ("#REF!,10\n1,10\n2,10\n", "line 1: the user id is missing"),
        ("1,10\n2\n3,10\n4,10\n", "line 2: 2 fields"),
        ("user;item;count\n1;10;1.200\n2;10;3\n", "read.decimal=comma"),
        ("user,item,count\n1,10,0\n", "no user-item pair has a positive count"),
        ('user,item\n1,"a\n2,b\n3,c"\n', "line 2: a quote is not closed"),
    ],
)
def test_read_ratings_rejects_ambiguous_or_invalid_interactions(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_ratings(write_file(text))


def test_read_ratings_requires_option_for_timestamps_in_third_column(write_file):
    path = write_file("1,10,1500000000\n2,10,1500000600\n")
    with pytest.raises(InputError, match=r"Unix times.*read\.rating=false read\.timestamp=3"):
        read_ratings(path)
    for options in ({"rating": False}, {"timestamp": 3}):
        assert read_ratings(path, **options).timestamps.tolist() == [1500000000, 1500000600]


def test_load_reports_errors_of_all_columns_together(write_file):
    with pytest.raises(InputError, match=r"(?s)line 4.*missing_ids=drop.*line 5.*returns=subtract"):
        load_file(write_file(RETAIL_CSV))


@pytest.mark.parametrize(
    ("returns", "expected", "expected_days"),
    [
        ("subtract", [("17", "A", 10), ("18", "A", 2)], [1, 6]),
        ("drop", [("17", "A", 10), ("17", "B", 2), ("18", "A", 3)], [1, 2, 6]),
    ],
)
def test_load_drops_missing_ids_and_filters_rows_by_returns_option(
    write_file, to_triples, returns, expected, expected_days
):
    options = ReadOptions(returns=returns, missing_ids="drop")
    dataset = UserFile(label="shop", path=write_file(RETAIL_CSV), options=options).load()
    assert to_triples(dataset.ratings) == expected
    assert pd.to_datetime(dataset.ratings.timestamps, unit="s").day.tolist() == expected_days
    assert dataset.titles["A"] == "Mug"
    assert "Rows dropped, without an id: 1" in dataset.notes
    frame_source = UserFrame(
        label="shop", frame=pd.read_csv(write_file(RETAIL_CSV)), options=options
    )
    assert frame_source.load().fingerprint == dataset.fingerprint


def test_load_keeps_item_title_only_if_consistent_across_rows(write_file):
    def read_titles(titles):
        rows = "".join(f"{index},x,{title}\n" for index, title in enumerate(titles))
        return load_file(write_file("user,item,title\n" + rows)).titles

    assert read_titles(["damaged", *["Mug"] * 9]) == {"x": "Mug"}
    assert read_titles(["Good", "Bad", "Good", "So so"]) == {}


def test_fingerprint_distinguishes_counts_from_ratings(write_file):
    text = "user,item,{}\na,x,1\nb,x,2\n"
    assert (
        len({load_file(write_file(text.format(name))).fingerprint for name in ("rating", "count")})
        == 2
    )


def test_load_accepts_implicit_test_file(write_file):
    train_path = write_file("a,1\na,2\nb,1\n")
    dataset = load_file(train_path, write_file("b,2\nb,2\n", "test.csv"))
    assert (dataset.ratings.rated, dataset.test_mask.tolist()) == (False, [0, 0, 0, 1])
    with pytest.raises(InputError, match="Only the test file has ratings"):
        load_file(train_path, write_file("b,2,4\n", "test.csv"))


def test_load_from_cache_preserves_implicit_feedback(tmp_path):
    make_ratings_frame(9, 9, 3)[["user", "item"]].to_excel(tmp_path / "a.xlsx", index=False)
    parsed_dataset = load_file(tmp_path / "a.xlsx")
    cached_dataset = load_file(tmp_path / "a.xlsx")
    assert (cached_dataset.ratings.rated, cached_dataset.fingerprint) == (
        False,
        parsed_dataset.fingerprint,
    )


def test_user_frame_has_same_fingerprint_as_file(write_file):
    frame = make_ratings_frame().rename(columns={"user": "userId", "rating": "Stars"})
    source = UserFrame(label="mine", frame=frame)
    assert source.load().fingerprint == load_file(write_file(frame.to_csv())).fingerprint
    assert {pickle.loads(pickle.dumps(source))} == {source}
    assert source != UserFrame(label="mine", frame=frame[:9])
    assert "u1" not in repr(source)
    with pytest.raises(InputError, match=r"read\.matrix applies only to files"):
        UserFrame(label="mine", frame=frame, options=ReadOptions(matrix=True)).load()


def test_read_pairs_preserves_order_duplicates_and_precision(write_file):
    text = "Prediction;movieId;userId;rating\n3,123456789012;007;1;\n2;7;1;x\n2;007;1;\n"
    pairs = read_pairs(write_file(text), ["prediction", "rank"])
    assert pairs.to_dict("list") == {
        "user": ["1"] * 3,
        "item": ["007", "7", "007"],
        "prediction": [3.123456789012, 2, 2],
    }
    with pytest.raises(InputError, match="line 2: the rank is 'NaN'"):
        read_pairs(write_file("user,item,rank\n1,2,NaN\n"), ["rank"])


def test_read_pairs_ignores_ratings_without_header(write_file):
    pairs = read_pairs(write_file("1\t2\t5\t1500000000\n"), scale=(1, 5))
    assert list(pairs.columns) == ["user", "item", "timestamp"]
    np.testing.assert_array_equal(pairs.timestamp, [1.5e9])
