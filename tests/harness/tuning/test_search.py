from dataclasses import replace

import pytest

from commands import plan_specs
from scorbench.evaluation.spec import Tuning
from scorbench.tuning.search import tune_hyperparameters
from scorbench_models import Diverged, Ratings
from synthetic_ratings import make_ratings_frame

TRAIN_SET = Ratings.from_frame(make_ratings_frame())


def tune_algorithm(algorithm_name, **tuning_options):
    (spec,) = plan_specs(f"algorithm={algorithm_name}")
    return tune_hyperparameters(replace(spec, tuning=Tuning(**tuning_options)), TRAIN_SET)


def test_tune_hyperparameters_tries_defaults_first_and_selects_best_trial():
    space = {"damping": {"low": 0.1, "high": 1000.0, "log": True}}
    result = tune_algorithm("p_mean", trials=9, space=space)
    assert len(result.trials) == 9
    assert result.trials[0]["settings"] == plan_specs("algorithm=p_mean")[0].algorithm.settings
    assert result.best_settings == min(result.trials, key=lambda trial: trial["value"])["settings"]
    assert result == tune_algorithm("p_mean", trials=9, space=space)


@pytest.mark.parametrize(
    ("algorithm_name", "tuning_options", "expected_names"),
    [
        ("p_mean", {"method": "grid", "space": {"damping": [100, 300, 900]}}, ["damping"]),
        ("er_scor", {"method": "grid", "space": {"step": [1e-6, 0.01, 0.5]}}, []),
        ("p_mean", {"trials": 8, "space": {"damping": {"low": 100, "high": 101}}}, ["damping"]),
    ],
)
def test_tune_hyperparameters_reports_values_at_bounds(
    algorithm_name, tuning_options, expected_names
):
    assert tune_algorithm(algorithm_name, **tuning_options).settings_at_bounds == expected_names


def test_tune_hyperparameters_never_selects_diverged_trial():
    result = tune_algorithm("bias_sgd", method="grid", space={"step": [1.0, 1e-5]})
    assert "diverged" in result.trials[0]["error"]
    assert result.best_settings == {"step": 1e-5}
    with pytest.raises(Diverged, match="All 1 trials failed"):
        tune_algorithm("bias_sgd", method="grid", space={"step": [1.0]})


def test_tune_hyperparameters_maximizes_ndcg_for_ranking_model():
    result = tune_algorithm("implicit_als", method="grid", space={"dimensions": [1, 4, 30]})
    assert result.metric_name == "ndcg_at_10"
    assert result.best_settings == max(result.trials, key=lambda trial: trial["value"])["settings"]
