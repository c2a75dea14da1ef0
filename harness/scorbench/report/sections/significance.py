"""The section on statistical significance, within each data set and across data sets."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.significance import PairwiseComparisons
from scorbench.analysis.statistics import (
    MIN_DATASETS,
    SIGNIFICANCE_LEVEL,
    FriedmanResult,
    run_friedman_test,
)
from scorbench.analysis.text_format import format_count, format_enumeration, format_interval
from scorbench.analysis.verdicts import describe_missing_replicates
from scorbench.report.captions import build_description
from scorbench.report.context import ReportContext
from scorbench.report.document import Block, Section
from scorbench.report.entries import MISSING_ENTRY, make_signed_entry
from scorbench.report.figure import (
    RANK_AXIS_LABEL,
    Figure,
    Panel,
    RankDiagram,
    RankedModel,
    Series,
    Style,
)
from scorbench.report.file_names import append_metric_stem, build_file_name
from scorbench.report.layouts import build_model_grid
from scorbench.report.styles import SOLID_DASH_PATTERNS
from scorbench.report.table import Entry, Table
from scorbench.report.text_format import MIN_DISPLAYED_P_VALUE, format_p_value


def build_significance_section(context: ReportContext) -> Section:
    """Build the differences from the best model and the rank analysis of each primary metric.

    Args:
        context: The runs to report.
    """
    section = Section("Statistical significance")
    for comparison in context.primary_comparisons:
        pairwise_by_column = {
            column: pairwise
            for column, pairwise in context.get_pairwise_tests_by_column(comparison).items()
            if pairwise.margins
        }
        if pairwise_by_column:
            tested_comparison = replace(comparison, columns=list(pairwise_by_column))
            section.add_blocks(_build_difference_table(tested_comparison, pairwise_by_column))
        section.add_blocks(*_build_rank_blocks(context, comparison))
    return section


def _build_difference_table(
    comparison: ComparisonTable, pairwise_by_column: Mapping[Heading, PairwiseComparisons]
) -> Table:
    def build_entries(row: Heading, column: Heading) -> list[Entry]:
        pairwise = pairwise_by_column[column]
        margin = pairwise.margins.get(row)
        if margin is None:
            return [Entry("best", 0) if row == pairwise.best_row else MISSING_ENTRY, Entry()]
        interval = format_interval(-margin.high, -margin.low)
        difference_entry = replace(make_signed_entry(-margin.value), interval=interval)
        if not margin.is_tested:
            return [difference_entry, MISSING_ENTRY]
        return [difference_entry, Entry(format_p_value(margin.p_value), margin.p_value)]

    columns, rows = build_model_grid(comparison, build_entries, lambda _: ("Difference", "p"))
    return Table(
        build_file_name(append_metric_stem("significance", comparison.metric), comparison),
        f"Each model's {comparison.metric.label} minus the best model's, with the uncorrected "
        f"{1 - SIGNIFICANCE_LEVEL:.0%} confidence interval",
        columns,
        rows,
        [*comparison.notes, *describe_missing_replicates(pairwise_by_column)],
        description=build_description(comparison, *_describe_test(pairwise_by_column.values())),
    )


def _describe_test(pairwise_tests: Collection[PairwiseComparisons]) -> list[str]:
    """Return sentences on the sources of variance in the tested and the untested columns."""

    def format_sources(is_testable: bool) -> str:
        source_texts = [
            format_enumeration(pairwise.design.variance_sources)
            for pairwise in pairwise_tests
            if pairwise.is_testable == is_testable
        ]
        return ", or ".join(dict.fromkeys(source_texts))

    tested_sources = format_sources(is_testable=True)
    untested_sources = format_sources(is_testable=False)
    if not tested_sources:
        return [f"The interval accounts for the variance over {untested_sources} only."]
    sentences = [
        f"The interval and p account for the variance over {tested_sources}, and p has Holm's "
        "correction over the best model's comparisons on the data set."
    ]
    if untested_sources:
        sentences.append(f"Where p is missing, the interval accounts for {untested_sources} only.")
    return sentences


def _build_rank_blocks(context: ReportContext, comparison: ComparisonTable) -> list[Block]:
    """Return the RANK figure, Friedman's test and critical-difference diagram of `comparison`."""
    mean_ranks = comparison.mean_ranks
    columns = comparison.ranked_columns
    # Two versions of a file, or one file under two names, are not independent samples.
    name_count = len({column.run.dataset for column in columns})
    fingerprint_count = len({column.run.fingerprint for column in columns})
    independent_dataset_count = min(name_count, fingerprint_count)
    if not mean_ranks or independent_dataset_count < 2:
        return []
    styles = context.assign_row_styles(mean_ranks, SOLID_DASH_PATTERNS)
    rank_figure = _build_rank_figure(comparison, styles)
    if independent_dataset_count < len(columns):
        return [rank_figure, "Friedman's test is omitted, because the data sets are not distinct."]

    scores = []
    for row in mean_ranks:
        scores.append([comparison.cells[row, column].mean for column in columns])
    friedman_result = run_friedman_test(np.array(scores))
    conclusion = _describe_conclusion(comparison, friedman_result)
    models = [RankedModel(row.label, styles[row], rank) for row, rank in mean_ranks.items()]
    diagram = Figure(
        build_file_name(append_metric_stem("critical difference", comparison.metric), comparison),
        f"Critical-difference diagram for {_format_metric_and_datasets(comparison)}",
        diagram=RankDiagram(models, friedman_result.critical_difference),
        description=build_description(
            comparison,
            "A bar joins models whose RANKs differ by less than the critical difference, at the "
            f"{SIGNIFICANCE_LEVEL:.0%} level.",
            conclusion,
        ),
    )
    return [
        rank_figure,
        f"{_describe_statistics(comparison, friedman_result)} {conclusion}",
        diagram,
    ]


def _build_rank_figure(comparison: ComparisonTable, styles: Mapping[Heading, Style]) -> Figure:
    series = [
        Series("", styles[row], [rank], [index], "lollipop")
        for index, (row, rank) in enumerate(comparison.mean_ranks.items())
    ]
    model_labels = [row.label for row in comparison.mean_ranks]
    return Figure(
        build_file_name(append_metric_stem("rank", comparison.metric), comparison),
        f"RANK by {_format_metric_and_datasets(comparison)}",
        [Panel("", RANK_AXIS_LABEL, "", series, y_categories=model_labels)],
        description=build_description(comparison, "Lower is better."),
    )


def _format_metric_and_datasets(comparison: ComparisonTable) -> str:
    dataset_labels = format_enumeration(column.label for column in comparison.ranked_columns)
    return f"{comparison.metric.label} on {dataset_labels}"


def _describe_statistics(comparison: ComparisonTable, friedman_result: FriedmanResult) -> str:
    text = (
        f"By {comparison.metric.label}, Nemenyi's critical difference in RANK is "
        f"{friedman_result.critical_difference:.2f}"
    )
    if friedman_result.p_value is None:
        return f"{text}."
    relation = "p =" if friedman_result.p_value >= MIN_DISPLAYED_P_VALUE else "p"
    return (
        f"{text}, and Friedman's test gives {relation} {format_p_value(friedman_result.p_value)}."
    )


def _describe_conclusion(comparison: ComparisonTable, friedman_result: FriedmanResult) -> str:
    if not friedman_result.has_enough_datasets:
        return (
            f"However, {len(comparison.ranked_columns)} data sets are too few to generalize to "
            f"other data, which requires at least {MIN_DATASETS}."
        )
    if friedman_result.p_value is not None and friedman_result.p_value >= SIGNIFICANCE_LEVEL:
        return "Across these data sets, the models are not significantly different."
    best_row, best_rank = next(iter(comparison.mean_ranks.items()))
    worse_model_count = sum(
        rank - best_rank >= friedman_result.critical_difference
        for rank in comparison.mean_ranks.values()
    )
    return (
        f"Across data sets, {best_row.label} ranks significantly better than "
        f"{format_count(worse_model_count, 'model')}."
    )
