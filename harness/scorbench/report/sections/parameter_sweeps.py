"""The section with scores as a function of a numeric hyperparameter or protocol option."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from scorbench.analysis.breakdowns import BREAKDOWN_NAMES
from scorbench.analysis.comparison import Cell, ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.leaderboard_layout import build_leaderboard_columns
from scorbench.analysis.relevance import describe_relevance
from scorbench.analysis.score_context import describe_tied_shares
from scorbench.analysis.significance import PairwiseComparisons
from scorbench.analysis.text_format import format_decimal, format_enumeration
from scorbench.analysis.variations import NUMERIC_PROTOCOL_OPTIONS, Variation, group_by
from scorbench.analysis.verdicts import describe_missing_replicates
from scorbench.evaluation.metrics import RMSE
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.entries import (
    MISSING_ENTRY,
    make_decimal_entry,
    make_percent_entry,
    make_text_entries,
)
from scorbench.report.figure import Figure, LogAxes, Panel, Points, Series
from scorbench.report.file_names import build_file_name, get_metric_stem
from scorbench.report.layouts import build_score_entry
from scorbench.report.sections.fit_time import select_fit_time_metric
from scorbench.report.significance_marks import describe_significance_marks, get_significance_mark
from scorbench.report.table import DATASET_COLUMN, MODEL_COLUMN, Column, Entry, Table
from scorbench.report.text_format import join_sentences


class _ParameterLabels(NamedTuple):
    noun_phrase: str
    axis_label: str


_PARAMETER_LABELS = {
    "dimensions": _ParameterLabels("the number of dimensions", "Dimensions"),
    "density": _ParameterLabels("the retained share of the train set", "Train pairs per user"),
    "ratings_left": _ParameterLabels("a new user's history length", "Ratings per new user"),
    "noisy_users": _ParameterLabels("the number of noisy users", "Noisy users"),
}
MIN_LOG_AXIS_RATIO = 50  # Of the largest to the smallest swept value.

type CellStatistic = Callable[[Cell], float | None]


def build_parameter_sweeps_section(context: ReportContext) -> Section:
    """Build a summary, a figure and a table for each swept parameter, metric and protocol.

    Args:
        context: The runs to report.
    """
    section = Section("Parameter sweeps")
    for variations in group_by(context.variations, _build_sweep_file_name):
        sentences = [_describe_variation(variation) for variation in variations]
        section.add_blocks(
            join_sentences(*sentences),
            _build_sweep_figure(context, variations),
            _build_sweep_table(context, variations),
        )
        for variation, sentence in zip(variations, sentences, strict=True):
            if variation.name in NUMERIC_PROTOCOL_OPTIONS and len(variation.table.rows) > 1:
                section.findings.append(sentence)
    return section


def _build_sweep_file_name(variation: Variation, suffix: str = "") -> str:
    parameter_words = variation.name
    omitted_options = [variation.name]
    if variation.name == "ratings_left":
        parameter_words = "cold start"
        omitted_options.append("split")
    elif variation.name in BREAKDOWN_NAMES:
        parameter_words += " setting"  # Avoids a collision with the breakdown's files.
    stem = f"{get_metric_stem(variation.table.metric)} by {parameter_words} {suffix}".strip()
    return build_file_name(stem, variation.table, omitted_options)


def _get_parameter_labels(variation: Variation) -> _ParameterLabels:
    default_labels = _ParameterLabels(f"the hyperparameter {variation.name}", variation.name)
    return _PARAMETER_LABELS.get(variation.name, default_labels)


def _format_dataset(variation: Variation) -> str:
    run = variation.table.columns[0].run
    read_options = [f"read.{name}={value}" for name, value in run.read_options.items()]
    return ", ".join([run.dataset_label, *read_options])


def _format_title(quantity: str, variation: Variation) -> str:
    noun_phrase = _get_parameter_labels(variation).noun_phrase
    return f"{quantity} by {noun_phrase}, as the mean over the runs"


def _describe_protocol(variations: Sequence[Variation]) -> str:
    """Return sentences on the common protocol and the relevance threshold of `variations`."""
    columns = variations[0].table.columns
    split = "cold start" if variations[0].name == "ratings_left" else columns[0].run.split
    protocol_terms = [split]
    for condition in columns[0].conditions:
        if all(condition in column.conditions for column in columns):
            protocol_terms.append(condition)
    tables = [variation.table for variation in variations]
    return join_sentences(
        f"Protocol: {', '.join(protocol_terms)}.",
        describe_relevance(*tables),
        *describe_tied_shares(*tables),
    )


def _describe_variation(variation: Variation) -> str:
    """Return a sentence on the best model at each value of `variation`.

    If no value has more than one model, the sentence states the range of the scores.
    """
    comparison = variation.table
    values_by_best_model = defaultdict(list)
    for column in sorted(comparison.best_rows, key=variation.get_value):
        if len(comparison.get_column_cells(column)) > 1:
            best_model_label = format_enumeration(row.label for row in comparison.best_rows[column])
            values_by_best_model[best_model_label].append(f"{variation.get_value(column):g}")

    noun_phrase = _get_parameter_labels(variation).noun_phrase
    prefix = f"On {_format_dataset(variation)}, as {noun_phrase} varies,"
    metric_label = comparison.metric.label
    if not values_by_best_model:
        means = [cell.mean for cell in comparison.cells.values()]
        score_range = f"from {format_decimal(min(means))} to {format_decimal(max(means))}"
        return f"{prefix} {metric_label} ranges {score_range}."
    for best_model_label, values in values_by_best_model.items():
        if len(values) == len(comparison.columns):
            return f"{prefix} {best_model_label} always has the best mean {metric_label}."
    clauses = [
        f"{best_model_label} at {format_enumeration(values, 12)}"
        for best_model_label, values in values_by_best_model.items()
    ]
    return f"{prefix} the best mean {metric_label} comes from {'; '.join(clauses)}."


def _build_sweep_figure(context: ReportContext, variations: Sequence[Variation]) -> Figure:
    first_variation = variations[0]
    metric = first_variation.table.metric
    statistics_by_label: dict[str, CellStatistic] = {f"Test {metric.label}": lambda cell: cell.mean}
    if first_variation.name == "dimensions" and metric is RMSE:
        statistics_by_label["Train RMSE"] = _compute_train_rmse
        statistics_by_label["Fit time (s)"] = _compute_fit_seconds

    styles = context.assign_row_styles(
        row for variation in variations for row in variation.table.rows
    )
    panels = []
    for variation in variations:
        title = _format_dataset(variation)
        x_label = _get_parameter_labels(variation).axis_label
        for y_label, compute_statistic in statistics_by_label.items():
            series = [
                Series(row.label, styles[row], *_compute_points(variation, row, compute_statistic))
                for row in variation.table.rows
            ]
            panels.append(Panel(title, x_label, y_label, series, _select_log_axes(variation)))
    return Figure(
        _build_sweep_file_name(first_variation),
        _format_title(format_enumeration(statistics_by_label), first_variation),
        panels,
        column_count=3 if len(statistics_by_label) > 1 else 0,
        description=_describe_protocol(variations),
    )


def _compute_train_rmse(cell: Cell) -> float | None:
    curves = [run.details.get("curve", ()) for run in cell.runs]
    return fmean(curve[-1]["train"]["all"] for curve in curves) if all(curves) else None


def _compute_fit_seconds(cell: Cell) -> float:
    return cell.compute_mean(select_fit_time_metric(cell.runs))


def _compute_points(variation: Variation, row: Heading, compute_statistic: CellStatistic) -> Points:
    """Return the points (swept value, `compute_statistic` result) of `row` in `variation`.

    In a sweep of `density`, x is the resulting mean user degree instead of the swept value.
    """
    y_by_x = {}
    for value, cell in variation.get_cells_by_value(row).items():
        x = value
        if variation.name == "density":
            x = fmean(run.details["data"]["user_degree"]["mean"] for run in cell.runs)
        y = compute_statistic(cell)
        if y is not None:
            y_by_x[x] = y
    return list(y_by_x), list(y_by_x.values())


def _select_log_axes(variation: Variation) -> LogAxes:
    values = [variation.get_value(column) for column in variation.table.columns]
    has_wide_range = 0 < MIN_LOG_AXIS_RATIO * min(values) < max(values)
    return "x" if variation.name == "density" or has_wide_range else ""


def _build_sweep_table(context: ReportContext, variations: Sequence[Variation]) -> Table:
    distinct_values: set[float] = set()
    for variation in variations:
        distinct_values.update(map(variation.get_value, variation.table.columns))
    swept_values = sorted(distinct_values)

    rows = []
    notes = []
    pairwise_by_column: dict[Heading, PairwiseComparisons] = {}
    for variation in variations:
        comparison = variation.table
        variation_pairwise = context.get_pairwise_tests_by_column(comparison)
        pairwise_by_column |= variation_pairwise
        notes += comparison.notes
        entries_by_label = _build_score_rows(comparison, variation_pairwise)
        entries_by_label |= _build_context_rows(comparison)
        columns_by_value = {variation.get_value(column): column for column in comparison.columns}
        for label, entries_by_column in entries_by_label.items():
            entries_by_value = {
                value: entries_by_column.get(column, MISSING_ENTRY)
                for value, column in columns_by_value.items()
            }
            entries = [entries_by_value.get(value, MISSING_ENTRY) for value in swept_values]
            rows.append(make_text_entries(_format_dataset(variation), label) + entries)

    first_variation = variations[0]
    return Table(
        _build_sweep_file_name(first_variation, "table"),
        _format_title(f"Test {first_variation.table.metric.label}", first_variation),
        [DATASET_COLUMN, MODEL_COLUMN, *(Column(f"{value:g}") for value in swept_values)],
        rows,
        [*notes, *describe_missing_replicates(pairwise_by_column)],
        description=join_sentences(
            _describe_protocol(variations),
            "The best score at each value is bold.",
            *describe_significance_marks(rows),
        ),
    )


def _build_score_rows(
    comparison: ComparisonTable, pairwise_by_column: Mapping[Heading, PairwiseComparisons]
) -> dict[str, dict[Heading, Entry]]:
    """Return the score entries of `comparison`, keyed by model label and column."""
    score_rows: dict[str, dict[Heading, Entry]] = {row.label: {} for row in comparison.rows}
    for row, column in comparison.cells:
        mark = get_significance_mark(pairwise_by_column.get(column), row)
        score_rows[row.label][column] = replace(
            build_score_entry(comparison, row, column), mark=mark
        )
    return score_rows


def _build_context_rows(comparison: ComparisonTable) -> dict[str, dict[Heading, Entry]]:
    """Return entries for the cold-start share, user coverage and warm scores of `comparison`.

    The result is keyed by row label, and then by column.
    """
    context_rows: dict[str, dict[Heading, Entry]] = defaultdict(dict)
    for heading, column in build_leaderboard_columns(comparison).items():
        if column.cold_share:
            context_rows["Cold pairs"][heading] = make_percent_entry(column.cold_share, 1)
        if coverage := column.user_coverage:
            context_rows["Users covered"][heading] = Entry(
                str(coverage), sort_key=coverage.covered_count
            )
        for row, warm_score in column.warm_scores.items():
            context_rows[f"{row.label}, warm"][heading] = make_decimal_entry(warm_score)
    return context_rows
