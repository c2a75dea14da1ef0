"""Reproduction of the README's accuracy claims on the published data sets."""

from statistics import fmean

import pytest

from commands import plan_specs
from scorbench.evaluation.pipeline import evaluate_run

pytestmark = pytest.mark.real_data

# From the ER-SCoR paper.
PUBLISHED_RMSE = {
    "ml_100k": {"er_scor": 0.900, "er_scor_pu": 0.910, "scor": 0.933},
    "ml_1m": {"er_scor": 0.848, "er_scor_pu": 0.853, "scor": 0.894},
    "jester": {"er_scor": 0.812, "er_scor_pu": 0.816, "scor": 0.843},
    "jester2": {"er_scor": 0.878, "er_scor_pu": 0.885, "scor": 0.893},
}
MAX_EXCESS_RMSE = {"er_scor": 0.005, "er_scor_pu": 0.008, "scor": 0.012}


def evaluate_mean_rmse(*overrides):
    specs = plan_specs(*overrides)
    dataset = specs[0].source.load()
    return fmean(evaluate_run(spec, dataset).metrics["rmse"] for spec in specs)


@pytest.mark.parametrize("dataset", PUBLISHED_RMSE)
@pytest.mark.parametrize("algorithm", MAX_EXCESS_RMSE)
def test_evaluate_run_reproduces_published_rmse_of_scor_models(dataset, algorithm):
    actual = evaluate_mean_rmse(f"dataset={dataset}", f"algorithm={algorithm}", "seed=0,1,2")
    assert actual <= PUBLISHED_RMSE[dataset][algorithm] + MAX_EXCESS_RMSE[algorithm]


def test_evaluate_run_of_tuned_bias_sgd_has_rmse_within_limit():
    assert evaluate_mean_rmse("dataset=ml_100k", "algorithm=bias_sgd", "tuning.trials=20") <= 0.915
