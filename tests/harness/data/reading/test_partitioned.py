"""Nested and Hive-partitioned directories."""

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from scorbench.data.reader import read_ratings
from scorbench_models import InputError
from synthetic_ratings import make_ratings_frame

RATINGS_FRAME = make_ratings_frame(12, 9, 5).replace({"user": {"u0": "7", "u1": "007"}})
EXPECTED_TRIPLES = sorted(RATINGS_FRAME.itertuples(index=False, name=None))


def test_read_ratings_reads_nested_shards_in_natural_order(tmp_path, write_file, to_triples):
    for hour, start in enumerate(range(0, 60, 5)):
        write_file(RATINGS_FRAME[start : start + 5].to_csv(), f"hourly/2024/views_hour_{hour}.csv")
    for name in ("README.md", "_SUCCESS", ".DS_Store"):
        write_file("not data", f"hourly/{name}")
    assert to_triples(read_ratings(tmp_path / "hourly")) == list(
        RATINGS_FRAME.itertuples(index=False)
    )


@pytest.mark.parametrize("file_format", ["parquet", "feather", "csv"])
@pytest.mark.parametrize(
    "partition_keys", [["rating"], ["user"], ["day"], ["rating", "user"]], ids=str
)
def test_read_ratings_reads_partition_keys_as_columns(
    tmp_path, to_triples, file_format, partition_keys
):
    table = pa.table(
        RATINGS_FRAME.assign(day=["2024-03-01", "2024-03-02"] * 30).reset_index(drop=True)
    )
    ds.write_dataset(
        table,
        tmp_path / "out",
        format=file_format,
        partitioning=partition_keys,
        partitioning_flavor="hive",
    )
    assert sorted(to_triples(read_ratings(tmp_path / "out"))) == EXPECTED_TRIPLES


def test_read_ratings_accepts_partition_key_stored_in_files(tmp_path, to_triples):
    pl.from_pandas(RATINGS_FRAME).write_parquet(tmp_path / "out", partition_by="rating")
    assert sorted(to_triples(read_ratings(tmp_path / "out"))) == EXPECTED_TRIPLES


@pytest.mark.parametrize(
    ("text", "name"),
    [("user\titem\n7\t{}\n", "a.tsv"), ("7,{}\n", "a.csv"), ('{{"user":7,"item":{}}}\n', "a.json")],
)
def test_read_ratings_reads_partitioned_text_and_json(tmp_path, write_file, text, name, to_triples):
    for day in (1, 2):
        write_file(text.format(day), f"out/date=2024-03-0{day}/{name}")
    ratings = read_ratings(tmp_path / "out", rating=False)
    assert to_triples(ratings) == [("7", "1", 1), ("7", "2", 1)]
    assert ratings.timestamps.tolist() == [1709251200, 1709337600]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train.csv": "1,2\n", "test.csv": "1,3\n"}, "indicate a predefined split"),
        ({"a.csv": "1,2\n", "_delta_log/0.json": "{}"}, "Delta Lake"),
        ({"README": "text"}, "without data files"),
        ({"a.csv": "1,2\n", "day=1/a.csv": "1,3\n"}, "same columns"),
        ({f"clicked={flag}/a.csv": "user,item\n1,2\n" for flag in (0, 1)}, "read.keep_events"),
        (
            {"day=a/0.csv": "user,item\n1,2\n", "day=b/0.csv": "user,item\n1,3\n,4\n"},
            r"day=b/0\.csv, row 2: the user id is missing",
        ),
    ],
)
def test_read_ratings_rejects_invalid_directory(tmp_path, write_file, files, message):
    for name, text in files.items():
        write_file(text, f"out/{name}")
    with pytest.raises(InputError, match=message):
        read_ratings(tmp_path / "out")
