"""The accuracy of the untuned temporal baselines on real event logs."""

import numpy as np
import pytest

from scorbench.config.sweep import plan_sweep
from scorbench.data.locations import get_data_directory
from scorbench.evaluation.pipeline import evaluate_run

pytestmark = pytest.mark.real_data

BACKTEST_OVERRIDES = ["split=rolling", "split.window_count=3", "split.horizon=14d"]


def evaluate_mean_ndcg(algorithm_names, overrides, data_paths=()):
    """Return the nDCG@10 of each algorithm, averaged over the windows."""
    specs = plan_sweep([f"algorithm={','.join(algorithm_names)}", *overrides], data_paths).specs
    dataset = specs[0].source.load()
    window_scores = {name: [] for name in algorithm_names}
    for spec in specs:
        window_scores[spec.algorithm.name].append(evaluate_run(spec, dataset).metrics["ndcg_at_10"])
    mean_scores = {name: np.mean(scores) for name, scores in window_scores.items()}
    print(mean_scores)
    return mean_scores


def test_evaluate_run_on_online_retail_ranks_personal_frequency_first_with_repeats():
    ndcg = evaluate_mean_ndcg(
        ["popular", "recent_popular", "personal_frequency"],
        [*BACKTEST_OVERRIDES, "exclude_seen=false", "read.missing_ids=drop", "read.returns=drop"],
        [get_data_directory() / "online-retail.tsv.gz"],
    )
    assert ndcg["popular"] == pytest.approx(0.075, rel=0.05)
    assert ndcg["recent_popular"] >= 0.95 * 0.130
    assert ndcg["personal_frequency"] >= 0.95 * 0.339


def test_evaluate_run_on_ml_100k_backtest_ranks_ease_time_above_ease():
    ndcg = evaluate_mean_ndcg(["ease", "ease_time"], ["dataset=ml_100k", *BACKTEST_OVERRIDES])
    assert ndcg["ease_time"] > ndcg["ease"]


def test_evaluate_run_on_ml_100k_leave_one_out_ranks_markov_above_ease():
    overrides = ["dataset=ml_100k", "min_rating=1", "split=leave_one_out"]
    ndcg = evaluate_mean_ndcg(["ease", "markov"], overrides)
    assert ndcg["markov"] > 1.2 * ndcg["ease"]
