"""The section with the distribution of the absolute rating prediction errors."""

from dataclasses import replace

import numpy as np

from scorbench.analysis.comparison import Cell, ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.text_format import format_enumeration
from scorbench.evaluation.breakdowns import HISTOGRAM_EDGES
from scorbench.evaluation.metrics import RMSE
from scorbench.report.captions import build_description, describe_model_subset
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.figure import Figure, Panel, Points
from scorbench.report.file_names import build_file_name
from scorbench.report.layouts import build_dataset_panels, split_for_figures
from scorbench.report.text_format import format_percent

TAIL_THRESHOLD = HISTOGRAM_EDGES[-2]
BIN_LABELS = [f"<{edge:g}" for edge in HISTOGRAM_EDGES[1:-1]] + [f"{TAIL_THRESHOLD:g}+"]
# How many adjacent density bins are merged into one point. The tail has fewer samples per bin.
DENSITY_BINS_PER_POINT = 2
TAIL_BINS_PER_POINT = 4


def build_error_distribution_section(context: ReportContext) -> Section:
    """Build figures of the error density, its tail, and the error histogram.

    Args:
        context: The runs to report.
    """
    section = Section("Error distribution")
    for comparison in context.get_comparisons(RMSE.name):
        plotted_subset = split_for_figures(comparison)[0]
        section.add_blocks(_describe_tails(comparison), *_build_figures(context, plotted_subset))
    return section


def _build_figures(context: ReportContext, comparison: ComparisonTable) -> list[Figure]:
    def get_density_points(row: Heading, column: Heading) -> Points:
        errors, densities = _compute_density(comparison.cells[row, column], DENSITY_BINS_PER_POINT)
        mask = errors > 0
        return errors[mask].tolist(), densities[mask].tolist()

    def get_tail_points(row: Heading, column: Heading) -> Points:
        errors, densities = _compute_density(comparison.cells[row, column], TAIL_BINS_PER_POINT)
        mask = (errors >= TAIL_THRESHOLD) & (densities > 0)
        return errors[mask].tolist(), densities[mask].tolist()

    def get_histogram_points(row: Heading, column: Heading) -> Points:
        shares = _average_error_statistic(comparison.cells[row, column], "histogram")
        return range(len(BIN_LABELS)), (100 * shares).tolist()

    density_template = Panel("", "Absolute error (points of 1–5)", "Density (per point)", [])
    tail_template = replace(density_template, log_axes="y")
    histogram_template = replace(density_template, y_label="Share (%)", x_categories=BIN_LABELS)
    description = build_description(comparison, describe_model_subset(comparison))
    return [
        Figure(
            build_file_name("error density", comparison),
            "The density of the absolute test error, with every rating scale mapped to 1–5",
            build_dataset_panels(context, comparison, get_density_points, density_template),
            description=description,
        ),
        Figure(
            build_file_name("error tail", comparison),
            f"The nonzero density of absolute test errors of {TAIL_THRESHOLD:g} points or more",
            build_dataset_panels(context, comparison, get_tail_points, tail_template),
            description=description,
        ),
        Figure(
            build_file_name("error histogram", comparison),
            "The share of test ratings by absolute error, in bins of half a point",
            build_dataset_panels(context, comparison, get_histogram_points, histogram_template),
            description=description,
        ),
    ]


def _compute_density(cell: Cell, bins_per_point: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the error bin centers and densities of `cell`, merging `bins_per_point` bins."""
    edges = _average_error_statistic(cell, "density_edges")[::bins_per_point]
    densities = _average_error_statistic(cell, "density").reshape(-1, bins_per_point).mean(axis=1)
    return np.convolve(edges, [0.5, 0.5], "valid"), densities


def _average_error_statistic(cell: Cell, statistic_name: str) -> np.ndarray:
    return np.mean([run.details["errors"][statistic_name] for run in cell.runs], axis=0)


def _describe_tails(comparison: ComparisonTable) -> str:
    """Return a sentence on the models with the fewest errors of `TAIL_THRESHOLD` or more.

    Return "" if all models of `comparison` have the same share on each data set.
    """
    clauses = []
    for column in comparison.best_rows:
        tail_shares = {
            row.label: _average_error_statistic(cell, "histogram")[-1]
            for row, cell in comparison.get_column_cells(column).items()
        }
        min_share = min(tail_shares.values())
        if min_share < max(tail_shares.values()):
            labels = [label for label, share in tail_shares.items() if share == min_share]
            clauses.append(
                f"{format_enumeration(labels, 3)} on {column.label} ({format_percent(min_share)})"
            )
    if not clauses:
        return ""
    return (
        f"Errors of {TAIL_THRESHOLD:g} or more, on a scale of 1–5, are least frequent for "
        f"{'; '.join(clauses)}."
    )
