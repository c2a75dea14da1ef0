"""The top-N accuracy of the ranking baselines on the published ML-1M folds."""

import numpy as np
import pytest

from scorbench.config.sweep import plan_sweep
from scorbench.data.locations import get_data_directory
from scorbench.evaluation.pipeline import evaluate_run

pytestmark = pytest.mark.real_data

PUBLISHED_EASE_OVERRIDES = [
    "algorithm=ease",
    "algorithm.penalty=238.56",
    "algorithm.dropout=0",
    "algorithm.activity_discount=0",
    "algorithm.popularity_discount=0",
]


def evaluate_ndcg(fold, *overrides):
    fold_directory = get_data_directory() / "fixed-splits" / "ml-1m-liked" / str(fold)
    train_paths = [fold_directory / "train.tsv.gz"]
    test_path = fold_directory / "test.tsv.gz"
    (spec,) = plan_sweep([*overrides, "read.rating=false"], train_paths, test_path).specs
    ndcg = evaluate_run(spec, spec.source.load()).metrics["ndcg_at_10"]
    print(f"fold {fold}, {overrides[0]}: {ndcg:.4f}")
    return ndcg


def test_ease_with_published_penalty_reproduces_published_ndcg():
    fold_scores = [evaluate_ndcg(fold, *PUBLISHED_EASE_OVERRIDES) for fold in range(5)]
    assert np.mean(fold_scores) == pytest.approx(0.336, abs=0.003)


@pytest.mark.parametrize(
    ("algorithm_name", "trial_count", "min_ndcg"), [("ease", 20, 0.345), ("ials", 4, 0.337)]
)
def test_evaluate_run_with_tuning_returns_at_least_min_ndcg(algorithm_name, trial_count, min_ndcg):
    ndcg = evaluate_ndcg(0, f"algorithm={algorithm_name}", f"tuning.trials={trial_count}")
    assert ndcg >= min_ndcg
