"""The test set must not affect tuning or recommendations, under any split and objective.

The contract tests in tests/models repeat this for every model.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from commands import plan_specs
from scorbench.config.discovery import find_config_files
from scorbench.data.dataset import Dataset
from scorbench.data.protocol import Protocol
from scorbench.data.splits import Last, LeaveOneOut, PerUser, Rolling, UserHoldout
from scorbench.evaluation.pipeline import evaluate_run
from scorbench.evaluation.record import LISTS_FILE
from scorbench_models import Ratings, Unavailable
from scorbench_models.base.validation import validate_model
from synthetic_events import START_TIME
from synthetic_ratings import make_ratings_frame

ITEM_COUNT = 40
FRAME = make_ratings_frame(60, ITEM_COUNT, 15).assign(
    timestamp=lambda frame: START_TIME + 4 * 3600 * frame.index
)
EXPLICIT_DATASET = Dataset(Ratings.from_frame(FRAME))
IMPLICIT_DATASET = Dataset(Ratings.from_frame(FRAME.drop(columns="rating")))
SPLIT_NAMES = sorted(find_config_files("split").keys() - {"auto", "given"})
IMPLICIT_SPLITS = [
    PerUser(),
    Last(),
    LeaveOneOut(strict=True),
    UserHoldout(user_share=0.5),
    Rolling(window_count=1),
]
ALL_ALGORITHM_SPECS = plan_specs(f"algorithm={','.join(sorted(find_config_files('algorithm')))}")
IMPLICIT_ALGORITHM_NAMES = [
    spec.algorithm.name for spec in ALL_ALGORITHM_SPECS if not spec.algorithm.model.needs_ratings
]


def read_recommendations(run):
    return run.read_table(LISTS_FILE, ["user", "rank", "item"]).astype(str)


def assert_only_metrics_differ(original_run, perturbed_run):
    assert perturbed_run.details.get("trials") == original_run.details.get("trials")
    assert perturbed_run.tuned_settings == original_run.tuned_settings
    shared_ranks = pd.merge(
        read_recommendations(original_run),
        read_recommendations(perturbed_run),
        on=["user", "rank"],
        suffixes=("_original", "_perturbed"),
    )
    assert len(shared_ranks) >= 10
    assert shared_ranks["item_perturbed"].tolist() == shared_ranks["item_original"].tolist()
    assert perturbed_run.metrics["ndcg_at_10"] != original_run.metrics["ndcg_at_10"]


@pytest.mark.parametrize("split_name", SPLIT_NAMES)
@pytest.mark.parametrize("objective", ["mae", "recall_at_5", "coverage_at_10"])
@pytest.mark.parametrize("algorithm_name", ["p_mean", "ease"])
def test_evaluate_run_does_not_leak_test_ratings(algorithm_name, objective, split_name):
    overrides = [f"algorithm={algorithm_name}", f"split={split_name}", f"objective={objective}"]
    spec = plan_specs(*overrides, "tuning.trials=3", "top_n=true")[0]
    test_indices = spec.protocol.split.split_indices(EXPLICIT_DATASET, spec.seed, spec.fold).test
    perturbed_values = EXPLICIT_DATASET.ratings.values.copy()
    perturbed_values[test_indices] = 9 - perturbed_values[test_indices]
    perturbed_dataset = Dataset(replace(EXPLICIT_DATASET.ratings, values=perturbed_values))
    original_run = evaluate_run(spec, EXPLICIT_DATASET)
    assert original_run.tuned_settings
    assert_only_metrics_differ(original_run, evaluate_run(spec, perturbed_dataset))


@pytest.fixture(scope="module")
def implicit_specs():
    specs = plan_specs(f"algorithm={','.join(IMPLICIT_ALGORITHM_NAMES)}", "tuning.trials=2")
    return {spec.algorithm.name: spec for spec in specs}


@pytest.mark.parametrize("split", IMPLICIT_SPLITS, ids=lambda split: split.describe())
@pytest.mark.parametrize("algorithm_name", IMPLICIT_ALGORITHM_NAMES)
def test_evaluate_run_does_not_leak_implicit_test_items(implicit_specs, algorithm_name, split):
    spec = replace(implicit_specs[algorithm_name], protocol=Protocol(split))
    try:
        validate_model(spec.create_model())
    except Unavailable as error:
        pytest.skip(str(error))
    test_indices = spec.protocol.split.split_indices(IMPLICIT_DATASET, spec.seed, spec.fold).test
    users = IMPLICIT_DATASET.ratings.users
    perturbed_items = IMPLICIT_DATASET.ratings.items.copy()
    for row_index in test_indices:
        seen_items = perturbed_items[users == users[row_index]]
        perturbed_items[row_index] = np.setdiff1d(np.arange(ITEM_COUNT), seen_items)[0]
    perturbed_dataset = Dataset(replace(IMPLICIT_DATASET.ratings, items=perturbed_items))
    assert_only_metrics_differ(
        evaluate_run(spec, IMPLICIT_DATASET), evaluate_run(spec, perturbed_dataset)
    )
