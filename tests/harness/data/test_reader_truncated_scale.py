"""Ratings that cover only the top of their scale."""

import re

import numpy as np
import pandas as pd
import pytest

import scorbench
from scorbench.data.reader import read_ratings
from scorbench.data.user_file import UserFile
from scorbench_models import InputError, Ratings
from synthetic_ratings import make_ratings_frame


def create_frame(levels, row_count=400):
    row_indices = np.arange(row_count)
    return pd.DataFrame(
        {
            "user": row_indices // 10,
            "item": row_indices % 23,
            "rating": np.resize(levels, row_count),
        }
    )


def compute_ndcg(frame, **options):
    return scorbench.compare(frame, "popular", cores=1, **options).runs["ndcg_at_10"].item()


@pytest.mark.parametrize(
    ("levels", "full_scale"),
    [
        ([4, 5], (1, 5)),
        ([3, 4, 5], (1, 5)),
        ([2, 3, 4, 5], (1, 5)),
        ([4, 4.5, 5], (1, 5)),
        ([3, 3.5, 4], (1, 5)),
        ([7, 8, 9, 10], (1, 10)),
        ([5, 6, 7, 8, 9, 10], (1, 10)),
        (range(70, 101), (0, 100)),
    ],
    ids=str,
)
def test_read_ratings_rejects_truncated_scale_and_suggests_rating_and_scale_options(
    write_file, read_with_hint, levels, full_scale
):
    path = write_file(create_frame(levels).to_csv())
    implicit_ratings = read_with_hint(path, r"read\.rating=false")
    assert (implicit_ratings.rated, len(implicit_ratings)) == (False, 400)
    assert read_with_hint(path, r"read\.scale=\S+(?= keeps)").scale == full_scale
    assert read_with_hint(path, r"read\.scale=\S+(?= declares)").scale == (min(levels), max(levels))


@pytest.mark.parametrize(
    ("levels", "row_count"),
    [
        ([4, 5], 20),
        ([2, 3, 4, 5], 100),
        ([1, 2], 400),
        ([0, 1], 400),
        ([1, 2, 3], 400),
        ([2, 6, 10], 400),
    ],
    ids=str,
)
def test_from_frame_accepts_small_samples_and_full_scales(levels, row_count):
    assert Ratings.from_frame(create_frame(levels, row_count)).scale == (min(levels), max(levels))


def test_load_accepts_test_file_with_only_high_ratings(write_file):
    frame = make_ratings_frame()
    test_rows = frame[::2].query("rating >= 4")
    source = UserFile(
        label="mine",
        path=write_file(frame[1::2].to_csv()),
        test=write_file(test_rows.to_csv(), "test.csv"),
    )
    assert source.load().test_mask.sum() == len(test_rows) > 50
    with pytest.raises(InputError, match=r"all \d+ ratings are in 4\.\.5"):
        read_ratings(source.test)


def test_from_frame_rejects_truncated_scale_with_hints_in_python_syntax():
    with pytest.raises(InputError, match=r"rating=False\)\).*\n.*fit\(frame, scale=\(1, 5\)\)"):
        Ratings.from_frame(create_frame([4, 5]))


def test_compare_with_suggested_options_matches_implicit_feedback_ndcg():
    frame = make_ratings_frame().query("rating >= 4")
    with pytest.raises(InputError) as error:
        compute_ndcg(frame)
    hints = re.findall(r"\n  (.*?) (?:counts|keeps)", str(error.value))
    assert len(hints) == 3
    expected = compute_ndcg(frame[["user", "item"]])
    assert compute_ndcg(frame, read={"scale": (4, 5)}) != pytest.approx(expected)
    for hint in hints:
        assert compute_ndcg(frame, **eval(f"dict({hint})")) == pytest.approx(expected)
