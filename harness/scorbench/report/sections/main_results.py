"""The opening section: the score table and the best model of each primary metric."""

from collections import defaultdict

from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.leaderboard_layout import LeaderboardColumn, build_leaderboard_columns
from scorbench.analysis.relevance import describe_relevance
from scorbench.analysis.significance import PairwiseComparisons
from scorbench.analysis.split_types import has_repeats
from scorbench.analysis.tables import get_protocol_overrides
from scorbench.analysis.text_format import format_enumeration
from scorbench.analysis.verdicts import (
    describe_missing_replicates,
    describe_swept_values,
    describe_winner,
)
from scorbench.report.captions import format_protocols
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.score_table import build_score_table
from scorbench.report.text_format import join_sentences

MAX_BEST_MODEL_SENTENCES = 4  # With more data sets, the abstract has one summary sentence instead.


def build_main_results_section(context: ReportContext) -> Section:
    """Build the score tables of the primary metrics, and the abstract's sentences on them.

    Args:
        context: The runs to report.
    """
    section = Section("Results")
    reported_tasks: set[tuple[str, str, bool]] = set()  # The metric, data set and `has_repeats`.
    for index, comparison in enumerate(context.primary_comparisons):
        pairwise_by_column = context.get_pairwise_tests_by_column(comparison)
        leaderboard_columns = build_leaderboard_columns(comparison)
        best_model_sentences = [
            describe_winner(pairwise, _format_dataset(context, leaderboard_columns[column]))
            for column, pairwise in pairwise_by_column.items()
        ]
        rank_sentence = _describe_best_rank(comparison)
        protocol_sentence = ""
        if _should_name_protocol(context, comparison):
            protocol_sentence = f"Protocol: {format_protocols(comparison)}."

        if index > 0:
            section.add_blocks(
                join_sentences(protocol_sentence, *best_model_sentences, rank_sentence)
            )
        if index > 0 and not _is_other_task(comparison, context.primary_comparisons[0]):
            findings = [_summarize_best_models(context, comparison)]
        elif len(best_model_sentences) > MAX_BEST_MODEL_SENTENCES:
            findings = [_summarize_best_models(context, comparison), rank_sentence]
        else:
            findings = [*best_model_sentences, rank_sentence, protocol_sentence]
        section.add_blocks(build_score_table(context, comparison))

        tasks = {
            (comparison.metric.name, column.run.dataset, has_repeats(column.run))
            for column in comparison.columns
        }
        if not tasks <= reported_tasks:
            findings.append(describe_relevance(comparison))
            findings += describe_missing_replicates(pairwise_by_column)
            section.findings += [finding for finding in findings if finding not in section.findings]
        reported_tasks |= tasks
    return section


def _is_other_task(comparison: ComparisonTable, first_comparison: ComparisonTable) -> bool:
    """Return whether `comparison` counts the repeats that `first_comparison` excludes."""
    protocols_with_repeats = [
        column.run.protocol | {"exclude_seen": False} for column in first_comparison.columns
    ]
    has_same_metric = comparison.metric.name == first_comparison.metric.name
    return has_same_metric and comparison.columns[0].run.protocol in protocols_with_repeats


def _summarize_best_models(context: ReportContext, comparison: ComparisonTable) -> str:
    """Return a sentence on the best model per data set of `comparison`, or "" for one model."""
    leaderboard_columns = build_leaderboard_columns(comparison)
    datasets_by_outcome = defaultdict(list)
    for column, pairwise in context.get_pairwise_tests_by_column(comparison).items():
        if pairwise.competitors:
            outcome = f"{pairwise.best_row.label} {_describe_outcome(pairwise)}"
            datasets_by_outcome[outcome].append(
                _format_dataset(context, leaderboard_columns[column])
            )
    if not datasets_by_outcome:
        return ""
    clauses = [
        f"{outcome} on {format_enumeration(dataset_labels)}"
        for outcome, dataset_labels in datasets_by_outcome.items()
    ]
    criterion = comparison.metric.label
    if _should_name_protocol(context, comparison):
        criterion += f" ({format_protocols(comparison)})"
    return f"By {criterion}, {'; '.join(clauses)}."


def _describe_outcome(pairwise: PairwiseComparisons) -> str:
    if pairwise.has_significant_winner:
        return "is significantly best"
    if pairwise.not_significantly_worse_rows:
        return "is best, though not significantly,"
    return "is best, untested,"


def _should_name_protocol(context: ReportContext, comparison: ComparisonTable) -> bool:
    has_several_protocols = len(context.get_comparisons(comparison.metric.name)) > 1
    return has_several_protocols or bool(get_protocol_overrides(comparison.columns[0].run))


def _describe_best_rank(comparison: ComparisonTable) -> str:
    dataset_count = len(comparison.ranked_columns)
    if not comparison.mean_ranks or dataset_count < 2:
        return ""
    best_rank = min(comparison.mean_ranks.values())
    best_labels = [row.label for row, rank in comparison.mean_ranks.items() if rank == best_rank]
    return (
        f"The best RANK over {dataset_count} data sets is {best_rank:.2f}, for "
        f"{format_enumeration(best_labels, 4)}."
    )


def _format_dataset(context: ReportContext, column: LeaderboardColumn) -> str:
    """Return the label of `column`, with its swept values and the statistics of its test set."""
    qualifiers = describe_swept_values(column.heading, context.variations)
    if column.user_coverage:
        qualifiers.append(f"{column.user_coverage} users")
    if column.cold_share:
        qualifiers.append(f"{column.cold_share:.0%} cold pairs")
    if column.repeat_share:
        treatment = "" if has_repeats(column.heading.run) else " excluded"
        qualifiers.append(f"{column.repeat_share:.0%} repeats{treatment}")
    if column.tied_share is not None:
        qualifiers.append(f"{column.tied_share:.0%} of test events tied in time")
    label = column.heading.label
    return f"{label} ({', '.join(qualifiers)})" if qualifiers else label
