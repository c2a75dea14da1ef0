"""Parquet, Feather and ORC files."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from scorbench.data.reader import read_ratings
from scorbench_models import InputError
from synthetic_ratings import make_ratings_frame

RATINGS_FRAME = make_ratings_frame(12, 9, 5).replace({"user": {"u0": "7", "u1": "007"}})
EXPECTED_TRIPLES = sorted(RATINGS_FRAME.itertuples(index=False, name=None))


@pytest.mark.parametrize(
    "write_table",
    [
        RATINGS_FRAME.to_feather,
        RATINGS_FRAME.astype({"user": "category"}).to_feather,
        RATINGS_FRAME.to_orc,
        pl.from_pandas(RATINGS_FRAME).write_ipc,
        pl.from_pandas(RATINGS_FRAME).cast({"user": pl.Categorical}).write_ipc,
    ],
)
def test_read_ratings_reads_feather_and_orc(tmp_path, to_triples, write_table):
    write_table(tmp_path / "ratings.bin")
    assert sorted(to_triples(read_ratings(tmp_path / "ratings.bin"))) == EXPECTED_TRIPLES


def test_read_ratings_does_not_detect_text_as_orc(write_file):
    assert len(read_ratings(write_file("ORCID,item\n1,2\n"), user="ORCID")) == 1


@pytest.mark.parametrize("suffix", ["parquet", "feather", "csv"])
@pytest.mark.parametrize("first_id", [612345678901234567, 2**53])
def test_read_ratings_rejects_rounded_float_ids(tmp_path, suffix, first_id):
    frame = pd.DataFrame({"user": (first_id + np.arange(3)).astype(float), "item": 1})
    getattr(frame, f"to_{suffix}")(tmp_path / "ids")
    with pytest.raises(InputError, match=r"the user id.*has lost digits"):
        read_ratings(tmp_path / "ids")


@pytest.mark.parametrize(
    ("column", "cells", "message"),
    [
        ("user", [1.0, None], "row 2: the user id is missing"),
        ("item", ["x", None], "row 2: the item id is missing"),
        ("rating", [1, None], "row 2: the rating is ''"),
        ("rating", [[1], [2]], "cannot be read as Parquet ratings"),
    ],
)
def test_read_ratings_rejects_invalid_parquet_cells(tmp_path, column, cells, message):
    frame = pd.DataFrame({"user": [1, 2], "item": [1, 2], "rating": [1, 2], column: cells})
    frame.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match=message):
        read_ratings(tmp_path / "a.parquet")


def test_read_ratings_converts_parquet_dates_to_seconds(tmp_path):
    days = pd.to_datetime(["2024-01-31", None]).to_series(index=[0, 1])
    for column in (days.dt.date, days.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")):
        frame = pd.DataFrame({"user": [1, 2], "item": 1, "rating": [1, 2], "date": column})
        frame.to_parquet(tmp_path / "a.parquet")
        timestamps = read_ratings(tmp_path / "a.parquet").timestamps
        np.testing.assert_array_equal(timestamps, [1706659200, np.nan])
