import pytest

from commands import SMALL_DATASET_OVERRIDES, plan_specs
from scorbench.execution.costs import estimate_costs


def test_estimate_costs_includes_trials_and_largest_model_in_search_space():
    specs = plan_specs("algorithm=ials,svdpp", "tuning.trials=0,9", *SMALL_DATASET_OVERRIDES)
    train = specs[0].source.load().ratings
    untuned_ials, tuned_ials, untuned_svdpp = (
        estimate_costs(spec, train, len(train)).preflight for spec in specs[:3]
    )
    assert tuned_ials.estimated_seconds == pytest.approx(10 * untuned_ials.estimated_seconds)
    assert untuned_svdpp.estimated_seconds > untuned_ials.estimated_seconds
    model_bytes = specs[0].create_model().memory_needed(train)
    assert tuned_ials.estimated_bytes > untuned_ials.estimated_bytes > model_bytes
