"""The section with the training cost until convergence, and the learning curves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from scorbench.analysis.comparison import Cell, ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.evaluation.curves import CONVERGENCE_TOLERANCE
from scorbench.report.captions import build_description, describe_model_subset
from scorbench.report.context import ReportContext
from scorbench.report.convergence_cost import (
    BASELINE_METRIC,
    CONVERGED,
    COST_UNIT_LABELS,
    TARGET_MARGIN,
    TARGET_REACHED,
    Milestone,
    compute_cost_lower_bound,
    compute_target_rmse,
    find_run_cost,
    has_baseline,
)
from scorbench.report.document import Section
from scorbench.report.entries import MISSING_ENTRY, make_decimal_entry, make_text_entries
from scorbench.report.figure import Figure, Panel, Series, Style
from scorbench.report.file_names import build_file_name
from scorbench.report.layouts import split_for_figures
from scorbench.report.learning_curves import (
    CLIPPING_NOTE,
    PARTITIONS,
    build_curve_panel,
    extract_curve_points,
    select_comparisons_with_curves,
)
from scorbench.report.styles import LIGHT_GRAY_STYLE
from scorbench.report.table import DATASET_COLUMN, MODEL_COLUMN, Column, Entry, Table
from scorbench.report.text_format import format_compact_number, format_seconds


def build_convergence_section(context: ReportContext) -> Section:
    """Build a training cost table and figures for the models that have learning curves.

    Args:
        context: The runs to report.
    """
    section = Section("Convergence")
    for comparison in select_comparisons_with_curves(context):
        plotted_subset = split_for_figures(comparison)[0]
        section.add_blocks(_build_cost_table(comparison), *_build_figures(context, plotted_subset))
    return section


def _build_cost_table(comparison: ComparisonTable) -> Table:
    rows = []
    for column in comparison.columns:
        for row, cell in comparison.get_column_cells(column).items():
            if has_baseline(cell):
                entries = make_text_entries(column.label, row.label)
                entries.append(make_decimal_entry(fmean(map(compute_target_rmse, cell.runs))))
                entries += _build_cost_entries(cell, TARGET_REACHED, list(COST_UNIT_LABELS))
                entries += _build_cost_entries(cell, CONVERGED, ["iteration"])
                rows.append(entries)
    target_titles = ["RMSE", *COST_UNIT_LABELS.values()]
    target_columns = [Column(title, "To reach the target") for title in target_titles]
    return Table(
        build_file_name("convergence", comparison),
        "The training cost to reach a common test RMSE, and to converge",
        [DATASET_COLUMN, MODEL_COLUMN, *target_columns, Column("Iterations", "To converge")],
        rows,
        description=build_description(
            comparison,
            f"The target is {TARGET_MARGIN:.0%} below the RMSE of the bias baseline (the global "
            "mean plus an item bias and a user bias) on the same split, so it does not depend on "
            "any run's length.",
            "A model has converged once no doubling of its iterations changes the RMSE by more "
            f"than {CONVERGENCE_TOLERANCE} on a scale of 1–5.",
            "The cost of an iteration differs between models.",
            "Values are means over the runs, read from the points of the learning curves.",
            "M: million.",
        ),
    )


def _build_cost_entries(cell: Cell, milestone: Milestone, units: Sequence[str]) -> list[Entry]:
    run_count = len(cell.runs)
    reached_run_count = sum(find_run_cost(run, milestone) is not None for run in cell.runs)
    if reached_run_count < run_count:
        max_iteration_count = max(run.details["curve"][-1]["iteration"] for run in cell.runs)
        text = f"not in {max_iteration_count:,}"
        if reached_run_count:
            text = f"in {reached_run_count} of {run_count} runs"
        return [Entry(text)] + [MISSING_ENTRY] * (len(units) - 1)
    entries = []
    for unit in units:
        cost = compute_cost_lower_bound(cell, milestone, unit)
        text = format_seconds(cost) if unit == "seconds" else format_compact_number(cost)
        entries.append(Entry(text, cost))
    return entries


def _build_figures(context: ReportContext, comparison: ComparisonTable) -> list[Figure]:
    styles = context.assign_row_styles(comparison.rows)
    partition_panels = []
    unit_panels = []
    for column in comparison.columns:
        cells = comparison.get_column_cells(column)
        for partition in PARTITIONS:
            title = f"{column.label}, {partition}"
            partition_panels.append(_build_panel(title, cells, styles, partition, "iteration"))
        for unit in ("updates", "seconds"):
            unit_panels.append(_build_panel(column.label, cells, styles, "test", unit))
    description = build_description(comparison, CLIPPING_NOTE, describe_model_subset(comparison))
    return [
        Figure(
            build_file_name("training curves", comparison),
            "Train and test RMSE by iteration, on the first split",
            partition_panels,
            column_count=2,
            description=description,
        ),
        Figure(
            build_file_name("convergence curves", comparison),
            "Test RMSE against updates and time, on the first split",
            unit_panels,
            column_count=2,
            description=description,
        ),
    ]


def _build_panel(
    title: str,
    cells: Mapping[Heading, Cell],
    styles: Mapping[Heading, Style],
    partition: str,
    unit: str,
) -> Panel:
    """Return a panel with the `partition` RMSE against `unit` for the first run of each cell.

    If `partition` is "test", the panel also has a horizontal line at the target RMSE.
    """
    curves = []
    for row, cell in cells.items():
        points = extract_curve_points(cell.runs[0].details["curve"], partition, unit=unit)
        curves.append(Series(row.label, styles[row], *points))
    panel = build_curve_panel(title, curves, partition, unit)
    x_values = [x for series in panel.series for x in series.x]
    if partition != "test" or not x_values:
        return panel
    first_run = next(iter(cells.values())).runs[0]
    if BASELINE_METRIC not in first_run.metrics:
        return panel
    target_line = Series(
        "Target",
        replace(LIGHT_GRAY_STYLE, dash_pattern=":"),
        [min(x_values), max(x_values)],
        [compute_target_rmse(first_run)] * 2,
    )
    return replace(panel, series=[*panel.series, target_line])
