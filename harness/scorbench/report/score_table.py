"""The main table of a metric: scores, significance marks, mean and RANK."""

from collections.abc import Mapping
from dataclasses import replace

from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.leaderboard_layout import (
    RANK_TITLE,
    build_leaderboard_columns,
    collect_leaderboard_notes,
    describe_aggregation,
    format_ranks,
)
from scorbench.analysis.significance import PairwiseComparisons
from scorbench.analysis.statistics import MIN_USERS
from scorbench.analysis.text_format import format_enumeration, format_score
from scorbench.analysis.verdicts import describe_missing_replicates
from scorbench.report.captions import build_description
from scorbench.report.context import ReportContext
from scorbench.report.entries import MISSING_ENTRY, make_decimal_entry
from scorbench.report.file_names import build_file_name, get_metric_stem
from scorbench.report.layouts import build_model_grid, build_score_entry
from scorbench.report.significance_marks import describe_significance_marks, get_significance_mark
from scorbench.report.table import Column, Entry, Table


def build_score_table(context: ReportContext, comparison: ComparisonTable) -> Table:
    """Build the table of models by data sets for one metric and protocol.

    Args:
        context: The source of the significance tests.
        comparison: The scores of one metric, by model and data set.
    """
    pairwise_by_column = context.get_pairwise_tests_by_column(comparison)
    leaderboard_columns = build_leaderboard_columns(comparison)

    def build_entries(row: Heading, column: Heading) -> list[Entry]:
        mark = get_significance_mark(pairwise_by_column.get(column), row)
        entries = [replace(build_score_entry(comparison, row, column), mark=mark)]
        warm_scores = leaderboard_columns[column].warm_scores
        if row in warm_scores:
            entries.append(make_decimal_entry(warm_scores[row]))
        elif warm_scores:
            entries.append(MISSING_ENTRY)
        return entries

    def get_column_titles(column: Heading) -> tuple[str, ...]:
        return ("All", "Warm") if leaderboard_columns[column].warm_scores else ()

    columns, rows = build_model_grid(comparison, build_entries, get_column_titles)
    for title, entries_by_row in _build_summary_columns(comparison).items():
        columns.append(Column(title))
        for row, entries in zip(comparison.rows, rows, strict=True):
            entries.append(entries_by_row.get(row, MISSING_ENTRY))

    aggregation = describe_aggregation(comparison)
    qualifier = f"as {aggregation}" if aggregation else "on one split"
    sentences = [f"{comparison.better_direction.title()} is better."]
    if len(comparison.rows) > 1:
        sentences.append("The best score is bold.")
    sentences += describe_significance_marks(rows)
    if comparison.mean_ranks:
        sentences.append("RANK is a model's mean rank over the data sets.")
    sentences.append("Hyperparameters are the defaults unless a row's label states otherwise.")
    return Table(
        build_file_name(get_metric_stem(comparison.metric), comparison),
        f"Test {comparison.metric.label}, {qualifier}",
        columns,
        rows,
        _build_notes(comparison, pairwise_by_column),
        description=build_description(comparison, *sentences),
    )


def _build_summary_columns(comparison: ComparisonTable) -> dict[str, dict[Heading, Entry]]:
    """Return the mean and RANK entries of `comparison`, keyed by column title and row."""
    if not comparison.mean_ranks:
        return {}
    summary_columns = {}
    ranked_column_count = len(comparison.ranked_columns)
    if ranked_column_count > 1:
        title = (
            "Mean"
            if ranked_column_count == len(comparison.columns)
            else f"Mean of {ranked_column_count}"
        )
        summary_columns[title] = {
            row: _make_mean_entry(comparison.compute_row_mean(row)) for row in comparison.mean_ranks
        }
    summary_columns[RANK_TITLE] = {
        row: Entry(text, round(float(comparison.mean_ranks[row]), 2))
        for row, text in format_ranks(comparison).items()
    }
    return summary_columns


def _make_mean_entry(mean: float) -> Entry:
    """Return an entry for `mean`, with its value rounded to the precision of `format_score`."""
    return Entry(format_score(mean), round(mean, 4 if abs(mean) < 10 else 1))


def _build_notes(
    comparison: ComparisonTable, pairwise_by_column: Mapping[Heading, PairwiseComparisons]
) -> list[str]:
    notes = [
        *collect_leaderboard_notes(comparison),
        *describe_missing_replicates(pairwise_by_column),
    ]
    for column, pairwise in pairwise_by_column.items():
        if pairwise.is_testable and pairwise.rows_without_user_values:
            labels = format_enumeration((row.label for row in pairwise.rows_without_user_values), 4)
            notes.append(
                f"{column.label}: the margin over {labels} is not tested, because the test "
                f"requires a mean of per-user values for at least {MIN_USERS} users."
            )
    if comparison.mean_ranks and 1 < len(comparison.ranked_columns) < len(comparison.columns):
        labels = format_enumeration((column.label for column in comparison.ranked_columns), 99)
        notes.append(f"The mean is over {labels}.")
    return notes
