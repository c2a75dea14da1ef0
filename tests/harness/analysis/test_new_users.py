"""Tests of the new users' scores, from a run's metrics to the leaderboard."""

from dataclasses import replace

import pytest

from scorbench.analysis.sweep_runs import restrict_measurements
from scorbench.api.results import Results
from scorbench.evaluation.measurement_merge import merge_custom_metrics
from scorbench.evaluation.measurements import Measurements
from synthetic_runs import make_backtest_runs, make_run_record

KNOWN_USER_METRICS = {"ndcg_at_10": 0.1, "list_users": 50, "test_users": 70}


def make_window_runs(algorithm, new_user_scores):
    """Return a run for each window. It has 15 new users unless its score is None."""
    runs = make_backtest_runs(algorithm, [1] * len(new_user_scores), [0])
    for index, score in enumerate(new_user_scores):
        metrics = {} if score is None else {"new_users/count": 15, "new_users/ndcg_at_10": score}
        runs[index] = replace(runs[index], metrics=KNOWN_USER_METRICS | metrics)
    return runs


def test_leaderboard_averages_new_user_score_over_windows_that_have_new_users():
    runs = [*make_window_runs("a", [0.2, None, 0.4]), *make_window_runs("b", [0.9, None, None])]
    table = Results(runs).table()
    assert table["d, new users"].dropna().to_dict() == pytest.approx({"a": 0.3})
    assert table.loc["a", ["d", "d, new user count"]].tolist() == pytest.approx([0.1, 10])
    assert (
        "the scores cover 50 of 70 test users per window, with 10 new users scored separately "
        "(the others have no relevant test item)."
    ) in str(Results(runs))


def test_table_of_new_user_metric_omits_coverage_of_known_users():
    table = Results(make_window_runs("a", [0.2])).table("new_users/ndcg_at_10")
    assert table.loc["a"].dropna().to_dict() == {"d": 0.2, "d, new user count": 15}


@pytest.mark.parametrize(
    ("requested_measurements", "expected_names"),
    [
        (Measurements(), {"rmse"}),
        (
            Measurements(frozenset({"top_n"}), frozenset({10})),
            {"rmse", "new_users/count", "new_users/ndcg_at_10"},
        ),
    ],
)
def test_restrict_measurements_removes_unrequested_new_user_metrics(
    requested_measurements, expected_names
):
    names = ("count", "ndcg_at_10", "ndcg_at_20", "hits_at_10")
    run = make_run_record(
        metrics={"rmse": 1, **{f"new_users/{name}": 1 for name in names}},
        extras=["top_n"],
        cutoffs=[10, 20],
        extra_code_hashes={"hits": "hash"},
    )
    assert set(restrict_measurements(run, requested_measurements).metrics) == expected_names


def test_merge_custom_metrics_copies_new_user_value():
    custom_metrics = {"hits_at_10": 2, "new_users/hits_at_10": 3}
    previous_run = make_run_record(
        metrics=custom_metrics,
        metric_definitions={"hits_at_10": {}},
        extra_code_hashes={"hits": "hash"},
    )
    merged_run = merge_custom_metrics(make_run_record(), previous_run)
    assert merged_run.metrics == {"rmse": 1, **custom_metrics}
