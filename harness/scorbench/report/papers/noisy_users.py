"""The section on detecting injected users with random ratings by their embedding distances."""

from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from scorbench.analysis.comparison import Cell, ComparisonTable, build_table
from scorbench.analysis.headings import Heading
from scorbench.report.captions import build_description
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.entries import make_decimal_entry, make_percent_entry
from scorbench.report.figure import Figure, Panel, Series
from scorbench.report.layouts import build_model_grid, build_score_entry
from scorbench.report.styles import DARK_GRAY_STYLE, LIGHT_GRAY_STYLE
from scorbench.report.table import Entry, Table

AUC_METRIC = "noisy_users/auc"

type NoiseStatistics = dict[str, Any]  # The "noisy" annotations of a run's details.


def build_noisy_users_section(context: ReportContext) -> Section:
    """Build the detection scores and distance distributions of the runs with noisy users.

    Args:
        context: The runs to report.
    """
    section = Section("Noisy users")
    comparison = build_table(context.finished_runs, AUC_METRIC)
    if not comparison.cells:
        return section
    panels = []
    auc_clauses = []
    for column in comparison.columns:
        for row, cell in comparison.get_column_cells(column).items():
            panels.append(_build_distance_panel(f"{column.label}, {row.label}", cell))
            auc_clauses.append(f"{cell.mean:.3f} for {row.label} on {column.run.dataset_label}")
    section.add_blocks(
        "The distance to the nearest user separates noisy from ordinary users with an AUC of "
        f"{'; '.join(auc_clauses)}. A random classifier has 0.5.",
        _build_detection_table(comparison),
        Figure("noisy-distances", "The density of pairwise distances, on the first split", panels),
    )
    return section


def compute_distance_ratio(cell: Cell) -> float:
    """Compute the mean noisy-to-ordinary user distance, relative to that among ordinary users.

    Args:
        cell: Runs with noisy users and annotations. The ratio is averaged over them.
    """
    ratios = []
    for statistics in _get_noise_statistics(cell):
        noisy_distance = _compute_mean_distance(statistics, "noisy_density")
        ordinary_distance = _compute_mean_distance(statistics, "user_density")
        ratios.append(noisy_distance / (ordinary_distance or np.nan))
    return fmean(ratios)


def _build_detection_table(comparison: ComparisonTable) -> Table:
    def build_entries(row: Heading, column: Heading) -> list[Entry]:
        cell = comparison.cells[row, column]
        entries = [
            replace(build_score_entry(comparison, row, column, "{:.3f}".format), is_bold=False)
        ]
        for statistic_name in ("found_in_top", "outlier_share"):
            share = fmean(statistics[statistic_name] for statistics in _get_noise_statistics(cell))
            entries.append(make_percent_entry(share, 1))
        return [*entries, make_decimal_entry(compute_distance_ratio(cell), 2)]

    columns, rows = build_model_grid(
        comparison, build_entries, lambda _: ("AUC", "Recall", "Outliers", "Ratio")
    )
    return Table(
        "noisy-detection",
        "The detection of users with random ratings by their Dmin",
        columns,
        rows,
        comparison.notes,
        description=build_description(
            comparison,
            "For n noisy users, Recall is their share of the n most isolated users. Outliers is "
            "the share of them above the model's outlier threshold, and Ratio is their mean "
            "distance to ordinary users divided by the mean distance among ordinary users.",
        ),
    )


def _build_distance_panel(title: str, cell: Cell) -> Panel:
    statistics = _get_noise_statistics(cell)[0]
    distances = _compute_bin_centers(statistics)
    dashed_style = replace(DARK_GRAY_STYLE, dash_pattern="--")
    series = [
        Series("Two ordinary users", DARK_GRAY_STYLE, distances, statistics["user_density"]),
        Series(
            "A noisy and an ordinary user", dashed_style, distances, statistics["noisy_density"]
        ),
        Series("Two items", LIGHT_GRAY_STYLE, distances, statistics["item_density"]),
    ]
    return Panel(title, "Distance (of 100)", "Density (per unit)", series)


def _get_noise_statistics(cell: Cell) -> list[NoiseStatistics]:
    return [run.details["annotations"]["noisy"] for run in cell.runs]


def _compute_mean_distance(statistics: NoiseStatistics, density_name: str) -> float:
    densities = statistics[density_name]
    return float(np.dot(_compute_bin_centers(statistics), densities) / (sum(densities) or 1))


def _compute_bin_centers(statistics: NoiseStatistics) -> list[float]:
    return np.convolve(statistics["edges"], [0.5, 0.5], "valid").tolist()
