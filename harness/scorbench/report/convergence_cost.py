"""The training cost, in iterations, updates or seconds, until a model reaches a milestone."""

from statistics import fmean
from typing import Final, Literal

from scorbench.analysis.comparison import Cell
from scorbench.evaluation.record import Run

type Milestone = Literal["target_reached", "converged"]

TARGET_REACHED: Final = "target_reached"
CONVERGED: Final = "converged"

BASELINE_METRIC = "baseline_rmse"
# The target RMSE is this fraction below the bias baseline, which a model with biases matches
# in its first iteration.
TARGET_MARGIN = 0.01
# The keys are those of a learning curve's points.
COST_UNIT_LABELS = {"iteration": "Iterations", "updates": "Updates", "seconds": "Seconds"}


def has_baseline(cell: Cell) -> bool:
    """Return whether every run in `cell` has the metric `baseline_rmse`.

    Runs from older releases do not, and their convergence criterion depended on their length.

    Args:
        cell: One model's runs on one data set.
    """
    return all(BASELINE_METRIC in run.metrics for run in cell.runs)


def compute_target_rmse(run: Run) -> float:
    """Compute the target test RMSE, which is `TARGET_MARGIN` below the baseline of `run`.

    Args:
        run: A run with the metric `baseline_rmse`.
    """
    return (1 - TARGET_MARGIN) * run.metrics[BASELINE_METRIC]


def find_run_cost(run: Run, milestone: Milestone, unit: str = "iteration") -> float | None:
    """Return the cost in `unit` at which `run` reached `milestone`, or None if it did not.

    Args:
        run: A run with a learning curve.
        milestone: `TARGET_REACHED` or `CONVERGED`.
        unit: A key of `COST_UNIT_LABELS`.
    """
    if milestone == CONVERGED:
        return run.metrics.get(f"converged_at/{unit}")
    target_rmse = compute_target_rmse(run)
    for point in run.details["curve"]:
        if point["test"]["all"] <= target_rmse:
            return point[unit]
    return None


def compute_mean_cost(cell: Cell, milestone: Milestone, unit: str = "iteration") -> float | None:
    """Compute the mean cost to reach `milestone`, or None unless every run reached it.

    Args:
        cell: One model's runs on one data set.
        milestone: `TARGET_REACHED` or `CONVERGED`.
        unit: A key of `COST_UNIT_LABELS`.
    """
    if any(find_run_cost(run, milestone, unit) is None for run in cell.runs):
        return None
    return compute_cost_lower_bound(cell, milestone, unit)


def compute_cost_lower_bound(cell: Cell, milestone: Milestone, unit: str = "iteration") -> float:
    """Compute the mean cost, using the total cost of a run that did not reach `milestone`.

    Args:
        cell: One model's runs on one data set.
        milestone: `TARGET_REACHED` or `CONVERGED`.
        unit: A key of `COST_UNIT_LABELS`.
    """
    costs = []
    for run in cell.runs:
        cost = find_run_cost(run, milestone, unit)
        costs.append(run.details["curve"][-1][unit] if cost is None else cost)
    return fmean(costs)
