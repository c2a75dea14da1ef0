"""Plots of the train and test RMSE during training."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from scorbench.analysis.comparison import Cell, ComparisonTable
from scorbench.evaluation.metrics import RMSE
from scorbench.report.context import ReportContext
from scorbench.report.convergence_cost import COST_UNIT_LABELS
from scorbench.report.figure import Panel, Points, Series

type LearningCurve = list[dict[str, Any]]  # The "curve" of a run's details.

PARTITIONS = ("train", "test")
# How far the y axis extends above the highest minimum of a panel's curves, relative to that
# minimum. Train curves span a much wider range than test curves.
Y_AXIS_MARGINS = {"train": 0.4, "test": 0.08}
CLIPPING_NOTE = "Initial points far above the rest of the curves are omitted."


def select_comparisons_with_curves(context: ReportContext) -> list[ComparisonTable]:
    """Return the RMSE comparisons, restricted to the models that have learning curves.

    Args:
        context: The runs to report.
    """
    comparisons = []
    for comparison in context.get_comparisons(RMSE.name):
        cell_keys = [key for key, cell in comparison.cells.items() if _has_curves(cell)]
        if cell_keys:
            comparisons.append(comparison.select_cells(cell_keys))
    return comparisons


def _has_curves(cell: Cell) -> bool:
    return all(len(run.details.get("curve", ())) > 1 for run in cell.runs)


def extract_curve_points(
    curve: LearningCurve, partition: str, class_key: str = "all", unit: str = "iteration"
) -> Points:
    """Extract the RMSE on `partition` as a function of the training cost in `unit`.

    Args:
        curve: A run's learning curve. Points at zero cost are skipped, for a logarithmic axis.
        partition: "train" or "test".
        class_key: The subset of ratings, such as "rating/5".
        unit: A key of `COST_UNIT_LABELS`.
    """
    points = [point for point in curve if class_key in point[partition] and point[unit] > 0]
    return [point[unit] for point in points], [point[partition][class_key] for point in points]


def build_curve_panel(
    title: str, curves: Iterable[Series], partition: str, unit: str = "iteration"
) -> Panel:
    """Build a panel of learning curves, without the initial points that would compress the y axis.

    Args:
        title: The panel's title.
        curves: One series per curve. Empty series are dropped.
        partition: "train" or "test".
        unit: The key in `COST_UNIT_LABELS` of the x coordinates.
    """
    nonempty_curves = [series for series in curves if series.y]
    minima = [min(series.y) for series in nonempty_curves] or [0]
    y_limit = max(minima) + max(Y_AXIS_MARGINS[partition] * max(minima), max(minima) - min(minima))
    clipped_curves = []
    for series in nonempty_curves:
        start_index = next(index for index, y in enumerate(series.y) if y <= y_limit)
        clipped_curves.append(replace(series, x=series.x[start_index:], y=series.y[start_index:]))
    return Panel(title, COST_UNIT_LABELS[unit], "RMSE (rating points)", clipped_curves, "x")
