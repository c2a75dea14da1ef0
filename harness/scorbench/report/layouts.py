"""Table and figure layouts that several sections share."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import ceil

from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.text_format import format_score, format_standard_deviation
from scorbench.analysis.variations import group_by
from scorbench.report.context import ReportContext
from scorbench.report.entries import MISSING_ENTRY
from scorbench.report.figure import Panel, Points, Series
from scorbench.report.table import MODEL_COLUMN, Column, Entry

MAX_LINES_PER_PANEL = 8


def build_score_entry(
    comparison: ComparisonTable,
    row: Heading,
    column: Heading,
    format_value: Callable[[float], str] = format_score,
) -> Entry:
    """Build the entry with the mean and standard deviation of the cell at `row` and `column`.

    Args:
        comparison: A comparison of models.
        row: The model's heading.
        column: The data set's heading.
        format_value: The formatter of the mean and the standard deviation.

    Returns:
        An entry with the unrounded mean as its value, in bold if it is the best of several, or
        `MISSING_ENTRY` if there is no such cell.
    """
    cell = comparison.cells.get((row, column))
    if cell is None:
        return MISSING_ENTRY
    standard_deviation_text = ""
    if format_standard_deviation(cell.standard_deviation, format_value):
        standard_deviation_text = format_value(cell.standard_deviation or 0)
    has_competitors = len(comparison.get_column_cells(column)) > 1
    is_best = has_competitors and row in comparison.best_rows.get(column, ())
    return Entry(
        format_value(cell.mean), cell.mean, spread=standard_deviation_text, is_bold=is_best
    )


def build_model_grid(
    comparison: ComparisonTable,
    build_entries: Callable[[Heading, Heading], Sequence[Entry]],
    get_column_titles: Callable[[Heading], Sequence[str]],
) -> tuple[list[Column], list[list[Entry]]]:
    """Build a table body with one row per model, and one column or column group per data set.

    Args:
        comparison: A comparison of models.
        build_entries: Returns the entries of an existing cell, from its row and column.
        get_column_titles: Returns the titles in a data set's column group, or none for a single
            ungrouped column.

    Returns:
        The columns and the rows of a `Table`.
    """
    table_columns = [MODEL_COLUMN]
    table_rows = [[Entry(row.label)] for row in comparison.rows]
    for column in comparison.columns:
        grouped_columns = [Column(title, column.label) for title in get_column_titles(column)]
        dataset_columns = grouped_columns or [Column(column.label)]
        table_columns += dataset_columns
        for row, entries in zip(comparison.rows, table_rows, strict=True):
            if (row, column) in comparison.cells:
                entries += build_entries(row, column)
            else:
                entries += [MISSING_ENTRY] * len(dataset_columns)
    return table_columns, table_rows


def build_dataset_panels(
    context: ReportContext,
    comparison: ComparisonTable,
    get_points: Callable[[Heading, Heading], Points],
    panel_template: Panel,
) -> list[Panel]:
    """Build one panel per data set of `comparison`, with one line per model.

    Args:
        context: The source of the models' styles.
        comparison: A comparison of models.
        get_points: Returns the line of an existing cell, from its row and column.
        panel_template: The axes of every panel. Its title and series are replaced.
    """
    styles = context.assign_row_styles(comparison.rows)
    panels = []
    for column in comparison.columns:
        series = [
            Series(row.label, styles[row], *get_points(row, column))
            for row in comparison.get_column_cells(column)
        ]
        panels.append(replace(panel_template, title=column.label, series=series))
    return panels


def split_for_figures(comparison: ComparisonTable) -> list[ComparisonTable]:
    """Split the rows of `comparison` into balanced subsets of at most `MAX_LINES_PER_PANEL`.

    Args:
        comparison: A comparison of models. If it has more rows than the limit, each algorithm
            keeps only its first row among those with the most cells.
    """
    rows = comparison.rows
    if len(rows) > MAX_LINES_PER_PANEL:
        cell_counts = Counter(row for row, _ in comparison.cells)
        row_groups = group_by(rows, lambda row: row.run.algorithm)
        rows = [max(row_group, key=cell_counts.__getitem__) for row_group in row_groups]
    subset_count = ceil(len(rows) / MAX_LINES_PER_PANEL)
    subset_size = ceil(len(rows) / subset_count)
    return [
        replace(comparison, rows=rows[start_index : start_index + subset_size])
        for start_index in range(0, len(rows), subset_size)
    ]
