"""Tests of the sentences on a backtest's winner, and of the hints for untested differences."""

from dataclasses import replace

import pytest

from scorbench.api.results import Results
from synthetic_runs import make_backtest_runs, make_seed_runs


def test_describe_winner_reports_consistent_lead_as_significant():
    runs = [*make_backtest_runs("a", [0.8, 0.9, 0.7]), *make_backtest_runs("b", [1, 1.11, 0.89])]
    text = str(Results(runs))
    assert "over 3 seeds on 3 windows." in text
    assert "significantly better than b (1.0000). It leads in 3 of 3 windows." in text


def test_describe_winner_reports_lead_that_varies_by_window_as_not_significant():
    runs = [*make_backtest_runs("a", [0.6, 1.05, 0.75]), *make_backtest_runs("b", [1, 1, 1])]
    assert "not significantly different from b. It leads in 2 of 3 windows." in str(Results(runs))
    # The folds of a cross-validation are not a source of variance.
    fold_protocol = {"split": "KFold", "k_core": 0, "density": 1.0, "noisy_users": 0, "folds": 3}
    fold_runs = [replace(run, protocol=fold_protocol) for run in runs]
    assert "significantly better than b (1.0000)." in str(Results(fold_runs))


@pytest.mark.parametrize(
    ("seeds", "window_count", "expected_sources", "expected_counts", "expected_overrides"),
    [
        ([0], 3, "users and windows", "1 seed", "seed=0,1,2"),
        ([0, 1, 2], 2, "users and seeds", "2 windows", "split.window_count=3"),
        ([4], 1, "users", "1 seed and 1 window", "seed=0,1,4 split.window_count=3"),
    ],
)
def test_describe_missing_replicates_names_seeds_and_windows(
    seeds, window_count, expected_sources, expected_counts, expected_overrides
):
    runs = [
        *make_backtest_runs("a", [0.8] * window_count, seeds),
        *make_backtest_runs("b", [1] * window_count, seeds),
    ]
    text = str(Results(runs))
    assert f"interval over {expected_sources} [" in text
    assert f"With {expected_counts}, the differences are not tested" in text
    assert text.endswith(f"run every model with {expected_overrides}.")
    assert not Results(runs).significance()["significant"].any()


@pytest.mark.parametrize(
    ("protocol", "expected_phrase"),
    [
        ({"split": "LeaveOneOut", "ties": "file"}, "3 seeds on 1 split"),
        ({"split": "LeaveOneOut", "ties": "random"}, "3 splits"),
        ({"split": "UserHoldout"}, "3 splits"),
        ({"split": "TemporalGiven"}, "3 seeds on 1 split"),
    ],
)
def test_describe_repetitions_counts_splits_only_if_they_depend_on_seed(protocol, expected_phrase):
    runs = make_seed_runs("a", [0.8, 0.9, 1], protocol=protocol)
    assert f"over {expected_phrase}." in str(Results(runs))
