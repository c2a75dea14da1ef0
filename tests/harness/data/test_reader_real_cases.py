"""Files in the formats of public data sets, in the `cases` directory beside `SCORBENCH_DATA`."""

import os
from pathlib import Path

import numpy as np
import pytest

from scorbench.data.reader import read_ratings
from scorbench_models import InputError

pytestmark = pytest.mark.real_data


def get_case_path(name):
    path = Path(os.environ["SCORBENCH_DATA"]).resolve().parent / "cases" / name
    if not path.exists():
        pytest.skip(f"{path} does not exist")
    return path


@pytest.mark.parametrize(
    ("name", "pair_count"),
    [("zone_name.csv", 50), ("clicks.feather", 128), ("clicks_csr.npz", 128), ("hourly", 147)],
)
def test_read_ratings_reads_case_without_options(name, pair_count):
    ratings = read_ratings(get_case_path(name))
    assert (ratings.rated, len(ratings)) == (False, pair_count)


@pytest.mark.parametrize(
    ("name", "hint", "expected"),
    [
        ("shown_not_clicked.csv", r"read\.event=\d read\.keep_events=\[1\]", {"pairs": 53}),
        (
            "time_second.dat",
            r"read\.user=1 \S+ \S+ read\.rating=false",
            {"pairs": 136, "items": 20},
        ),
        ("adjacency.txt", r"read\.adjacency=true", {"pairs": 194, "users": 25, "items": 39}),
    ],
)
def test_read_ratings_reads_case_with_suggested_options(read_with_hint, name, hint, expected):
    ratings = read_with_hint(get_case_path(name), hint)
    actual = {"pairs": len(ratings), "users": ratings.n_users, "items": ratings.n_items}
    assert expected.items() <= actual.items()


def test_read_ratings_converts_zoned_dates_of_case_to_utc():
    timestamps = read_ratings(get_case_path("gmt_offset.csv")).timestamps
    np.testing.assert_array_equal(timestamps, 1709251200 + 3600 * np.arange(len(timestamps)))
    assert read_ratings(get_case_path("zone_name.csv")).timestamps[0] == 1710044347


def test_read_ratings_rejects_case_with_float_ids():
    with pytest.raises(InputError, match="lost digits"):
        read_ratings(get_case_path("ids_as_floats.parquet"))
