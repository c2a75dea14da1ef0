import numpy as np
import pandas as pd
import pytest

from scorbench.evaluation.breakdowns import (
    ErrorBreakdown,
    bin_by_rating,
    compute_error_distribution,
)
from scorbench_models import Ratings
from scorbench_models.data.ratings import Scale


def test_summarize_errors_groups_by_rating_and_train_degree():
    train_rows = [
        ("a", "x", 1),
        ("b", "x", 2),
        ("b", "y", 2),
        ("c", "x", 5),
        ("c", "y", 5),
        ("c", "z", 1),
    ]
    test_rows = [("a", "y", 1), ("new", "x", 1), ("b", "z", 5), ("c", "w", 2)]
    frame = pd.DataFrame(train_rows + test_rows, columns=["user", "item", "rating"])
    ratings = Ratings.from_frame(frame)
    breakdown = ErrorBreakdown(ratings.take(np.arange(6)), ratings.take(np.arange(6, 10)))
    summaries = breakdown.summarize_errors(np.array([1.0, -7.0, 2.0, 0.5]))
    actual = {key: (summary["rmse"], summary["count"]) for key, summary in summaries.items()}
    assert actual == {
        "rating/1": (5, 2),
        "rating/2": (0.5, 1),
        "rating/5": (2, 1),
        "user_degree/low": (5, 2),
        "user_degree/middle": (2, 1),
        "user_degree/high": (0.5, 1),
        "user_degree/bottom_tenth": (5, 2),
        "user_degree/top_tenth": (0.5, 1),
        "item_degree/low": (pytest.approx(2.125**0.5), 2),
        "item_degree/middle": (1, 1),
        "item_degree/high": (7, 1),
        "item_degree/bottom_tenth": (pytest.approx(2.125**0.5), 2),
        "item_degree/top_tenth": (7, 1),
    }


def test_bin_by_rating_returns_five_equal_bins_above_eleven_levels():
    ratings = np.array([-10, -6.01, -6, 0, 10], dtype=np.float32)
    binning = bin_by_rating(ratings, np.arange(12), Scale(-10, 10))
    assert binning.bin_names == ("-10 to -6", "-6 to -2", "-2 to 2", "2 to 6", "6 to 10")
    assert binning.bin_indices.tolist() == [0, 0, 1, 2, 4]
    assert len(bin_by_rating(ratings, np.arange(11.0), Scale(0, 10)).bin_names) == 11


def test_compute_error_distribution_bins_errors_on_common_scale():
    actual = compute_error_distribution(np.array([0.0, -0.9, 1.0, 3.9, 8.0]), Scale(2, 10))
    assert actual["histogram"] == [0.4, 0.2, 0, 0.2, 0.2]
    assert np.dot(actual["density"], np.diff(actual["density_edges"])) == pytest.approx(1)
