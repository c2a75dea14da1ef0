"""The section with the periods and the scores of each backtest's windows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.new_users import count_new_users
from scorbench.analysis.score_context import get_repeat_share
from scorbench.analysis.windows import Window, split_by_window
from scorbench.data.time_window import format_time
from scorbench.report.captions import build_description, describe_model_subset
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.entries import (
    MISSING_ENTRY,
    make_count_entry,
    make_percent_entry,
    make_text_entries,
)
from scorbench.report.figure import Figure, Panel, Points
from scorbench.report.file_names import build_file_name, get_metric_stem
from scorbench.report.layouts import (
    build_dataset_panels,
    build_model_grid,
    build_score_entry,
    split_for_figures,
)
from scorbench.report.table import DATASET_COLUMN, Column, Entry, Table, make_text_columns
from scorbench_models.base.durations import SECONDS_PER_UNIT

type WindowsByColumn = Mapping[Heading, Sequence[Window]]


def build_windows_section(context: ReportContext) -> Section:
    """Build the table of windows, and the scores by window, of each primary metric's backtests.

    Args:
        context: The runs to report.
    """
    section = Section("Backtest windows")
    for comparison in context.primary_comparisons:
        windows_by_column = {
            column: windows
            for column in comparison.columns
            if (windows := split_by_window(comparison, column))
        }
        if not windows_by_column:
            continue
        backtests = comparison.select_cells(
            {(row, column) for row, column in comparison.cells if column in windows_by_column}
        )
        section.add_blocks(_build_period_table(backtests, windows_by_column))
        if max(map(len, windows_by_column.values())) > 1:
            section.add_blocks(
                *_build_figures(context, backtests, windows_by_column),
                _build_score_table(backtests, windows_by_column),
            )
    return section


def _build_period_table(comparison: ComparisonTable, windows_by_column: WindowsByColumn) -> Table:
    windows = [window for windows in windows_by_column.values() for window in windows]
    statistics_by_window = list(map(_collect_statistics, windows))
    # A statistic that is zero or missing in every window has no column.
    titles = [
        title
        for title in statistics_by_window[0]
        if any(statistics[title].value for statistics in statistics_by_window)
    ]
    rows = []
    for window, statistics in zip(windows, statistics_by_window, strict=True):
        rows.append(
            [
                Entry(window.column.label),
                Entry(str(window.number), sort_key=window.number),
                *make_text_entries(*map(format_time, window.period)),
                *(statistics[title] for title in titles),
            ]
        )
    return Table(
        build_file_name(f"windows {get_metric_stem(comparison.metric)}", comparison),
        f"The windows in which {comparison.metric.label} is measured",
        [DATASET_COLUMN, *make_text_columns("Window", "Start", "End"), *map(Column, titles)],
        rows,
        description=build_description(
            comparison,
            "Each window is trained on all events before its start. Times are in UTC, and the end "
            "is exclusive. Users counts those in the score, and Train and Test count pairs.",
        ),
    )


def _collect_statistics(window: Window) -> dict[str, Entry]:
    """Return the sizes of the split of `window`, keyed by column title."""
    counts = {
        "Users": window.count_users(),
        "New users": count_new_users(window.table, window.column),
        "Train": window.run.metrics.get("n_train"),
        "Test": window.run.metrics.get("n_test"),
    }
    entries = {
        title: MISSING_ENTRY if count is None else make_count_entry(count)
        for title, count in counts.items()
    }
    repeat_share = get_repeat_share(window.table, window.column) or 0
    return entries | {"Repeats": make_percent_entry(repeat_share, 1)}


def _build_figures(
    context: ReportContext, comparison: ComparisonTable, windows_by_column: WindowsByColumn
) -> list[Figure]:
    def get_points(row: Heading, column: Heading) -> Points:
        scores_by_index = {
            index: window.scores[row]
            for index, window in enumerate(windows_by_column[column])
            if row in window.scores
        }
        return list(scores_by_index), list(scores_by_index.values())

    metric = comparison.metric
    panel_template = Panel("", "Start of the window", metric.label, [])
    figures = []
    for group_number, subset in enumerate(split_for_figures(comparison), start=1):
        panels = [
            replace(panel, x_categories=list(map(_format_start, windows_by_column[column])))
            for panel, column in zip(
                build_dataset_panels(context, subset, get_points, panel_template),
                subset.columns,
                strict=True,
            )
        ]
        stem = f"{get_metric_stem(metric)} by test window"
        if group_number > 1:
            stem += f" group {group_number}"
        description = build_description(
            subset,
            f"{comparison.better_direction.title()} is better.",
            describe_model_subset(subset),
        )
        title = f"{metric.label} in each window"
        figures.append(
            Figure(build_file_name(stem, subset), title, panels, description=description)
        )
    return figures


def _build_score_table(comparison: ComparisonTable, windows_by_column: WindowsByColumn) -> Table:
    def build_entries(row: Heading, column: Heading) -> list[Entry]:
        return [
            build_score_entry(window.table, row, column) for window in windows_by_column[column]
        ]

    def get_column_titles(column: Heading) -> list[str]:
        return list(map(_format_start, windows_by_column[column]))

    columns, rows = build_model_grid(comparison, build_entries, get_column_titles)
    has_several_seeds = len({run.seed for run in comparison.runs}) > 1
    qualifier = ", as mean ± standard deviation over the seeds" if has_several_seeds else ""
    metric = comparison.metric
    return Table(
        build_file_name(f"{get_metric_stem(metric)} by test window table", comparison),
        f"{metric.label} in each window{qualifier}",
        columns,
        rows,
        comparison.notes,
        description=build_description(
            comparison, "A column's title is the start of its window, and its best score is bold."
        ),
    )


def _format_start(window: Window) -> str:
    """Return the start of `window`, with the time of day only if it is shorter than a day."""
    start, end = window.period
    start_text = format_time(start)
    return start_text if end - start < SECONDS_PER_UNIT["d"] else start_text.partition(" ")[0]
