"""Learning curves and convergence. The cost to converge must not depend on a run's length."""

import numpy as np
import pytest

import scorbench
from scorbench.analysis.comparison import Cell
from scorbench.evaluation.curves import find_convergence_point
from scorbench.report.convergence_cost import TARGET_REACHED, compute_mean_cost
from scorbench_models import ERSCoR, SCoR
from scorbench_models.baselines.p_mean import PMean
from synthetic_ratings import make_ratings_frame

TOLERANCE = 0.002


def build_curve(compute_rmse, iteration_count):
    return [
        {"iteration": iteration, "test": {"all": compute_rmse(iteration)}}
        for iteration in range(1, iteration_count + 1)
    ]


def compute_decaying_rmse(iteration):
    return 0.9 + 0.5**iteration


@pytest.mark.parametrize("iteration_count", [20, 100, 800])
def test_find_convergence_point_is_independent_of_run_length(iteration_count):
    curve = build_curve(compute_decaying_rmse, iteration_count)
    assert find_convergence_point(curve, TOLERANCE)["iteration"] == 9


def test_find_convergence_point_returns_none_before_iterations_double():
    assert find_convergence_point(build_curve(compute_decaying_rmse, 17), TOLERANCE) is None


@pytest.mark.parametrize("iteration_count", [100, 800])
@pytest.mark.parametrize(
    "compute_rmse",
    [
        lambda iteration: 1 - 0.003 * np.log2(iteration),
        lambda iteration: 0.9 + 0.0001 * max(iteration - 40, 0),
    ],
    ids=["improving", "overfitting"],
)
def test_find_convergence_point_returns_none_for_drifting_curve(compute_rmse, iteration_count):
    assert find_convergence_point(build_curve(compute_rmse, iteration_count), TOLERANCE) is None


def test_compute_mean_cost_to_reach_target_is_independent_of_run_length():
    models = {f"er {count}": ERSCoR(iterations=count) for count in (40, 80, 160)}
    models["undertrained"] = SCoR(iterations=2, weighted_iterations=0)
    models["bias"] = PMean(damping=5)
    runs = {run.label: run for run in scorbench.compare(make_ratings_frame(), models).records}
    bias_rmse = runs.pop("bias").metrics["rmse"]
    baseline_rmses = [run.metrics["baseline_rmse"] for run in runs.values()]
    assert baseline_rmses == pytest.approx([bias_rmse] * 4)

    iterations_to_target = {
        name: compute_mean_cost(Cell((run,), 0, None), TARGET_REACHED) for name, run in runs.items()
    }
    assert iterations_to_target.pop("undertrained") is None
    (target_iteration,) = set(iterations_to_target.values())
    curve = dict(runs["er 160"].series["curve/test_rmse"])
    preceding_rmses = [rmse for iteration, rmse in curve.items() if iteration < target_iteration]
    assert curve[target_iteration] <= 0.99 * bias_rmse < min(preceding_rmses)


def test_learning_curve_doubles_iterations_between_points_for_curve_spacing_two():
    class SparseCurveModel(ERSCoR):
        curve_spacing = 2

    (run,) = scorbench.compare(make_ratings_frame(), SparseCurveModel(iterations=40)).records
    actual_iterations = [iteration for iteration, _ in run.series["curve/test_rmse"]]
    assert actual_iterations == [1, 2, 4, 8, 16, 32, 40]
