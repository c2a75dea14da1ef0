"""The sections with all metrics of the top-N recommendations, for known and for new users."""

from dataclasses import replace

from scorbench.analysis.comparison import ComparisonTable, build_table
from scorbench.analysis.leaderboard import collect_cutoffs
from scorbench.analysis.new_users import describe_new_user_count, get_new_user_scores
from scorbench.analysis.score_context import describe_score_context
from scorbench.analysis.split_types import has_repeats, is_backtest
from scorbench.analysis.text_format import format_enumeration
from scorbench.evaluation.cutoffs import DEFAULT_CUTOFF
from scorbench.evaluation.metrics import NDCG, NEW_USER_PREFIX
from scorbench.evaluation.metrics.ranking import LIST_METRICS
from scorbench.report.captions import build_description
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.entries import make_text_entries
from scorbench.report.file_names import build_file_name
from scorbench.report.layouts import build_score_entry
from scorbench.report.table import DATASET_COLUMN, MODEL_COLUMN, Column, Table

NEW_USERS_DESCRIPTION = (
    "A new user has neither training data nor a history, and is scored on the list that the model "
    "serves to an unknown user. New users are not part of the other top-N scores, of RANK or of "
    "the significance tests."
)


def build_top_n_section(context: ReportContext) -> Section:
    """Build one table of top-N metrics for each cutoff and protocol.

    Args:
        context: The runs to report.
    """
    section = Section("Top-N recommendations")
    for cutoff, ndcg_comparison in _list_ndcg_comparisons(context):
        candidates = "all items that are not in the user's train set"
        if has_repeats(ndcg_comparison.columns[0].run):
            candidates = "all items, including those in the user's train set"
        table = _build_metrics_table(ndcg_comparison, cutoff, "top n")
        section.add_blocks(
            replace(
                table,
                title=f"{table.title} from {candidates}",
                notes=[*describe_score_context(ndcg_comparison), *ndcg_comparison.notes],
            )
        )
    return section


def build_new_users_section(context: ReportContext) -> Section:
    """Build one table of the new users' top-N metrics for each cutoff and protocol that has any.

    Args:
        context: The runs to report.
    """
    section = Section("New users")
    for cutoff, ndcg_comparison in _list_ndcg_comparisons(context):
        count_notes = []
        for column in ndcg_comparison.columns:
            if get_new_user_scores(ndcg_comparison, column):
                count_text = describe_new_user_count(ndcg_comparison, column)
                unit = " per window" if is_backtest(column.run) else ""
                count_notes.append(f"{column.label}: {count_text}{unit}.")
        if count_notes:
            table = _build_metrics_table(ndcg_comparison, cutoff, "new users", NEW_USER_PREFIX)
            section.add_blocks(
                replace(table, title=f"{table.title} for new users", notes=count_notes)
            )
    if section.blocks:
        section.blocks.insert(0, NEW_USERS_DESCRIPTION)
    return section


def _list_ndcg_comparisons(context: ReportContext) -> list[tuple[int, ComparisonTable]]:
    return [
        (cutoff, comparison)
        for cutoff in collect_cutoffs(context.finished_runs)
        for comparison in context.get_comparisons(NDCG.with_cutoff(cutoff).name)
    ]


def _build_metrics_table(
    ndcg_comparison: ComparisonTable, cutoff: int, stem: str, metric_prefix: str = ""
) -> Table:
    """Return the table of the metrics named `metric_prefix` plus a top-N metric's name."""
    comparisons_by_label = {}
    for metric in LIST_METRICS:
        metric_name = metric_prefix + metric.with_cutoff(cutoff).name
        comparison = build_table(ndcg_comparison.runs, metric_name)
        if comparison.cells:
            comparisons_by_label[metric.label] = comparison

    rows = []
    for column in ndcg_comparison.columns:
        for row in ndcg_comparison.get_column_cells(column):
            score_entries = [
                replace(build_score_entry(comparison, row, column), spread="")
                for comparison in comparisons_by_label.values()
            ]
            if not all(entry.is_missing for entry in score_entries):
                rows.append(make_text_entries(column.label, row.label) + score_entries)

    minimized_labels = [
        label
        for label, comparison in comparisons_by_label.items()
        if not comparison.metric.higher_is_better
    ]
    bold_explanation = "The best score is bold: the highest"
    if minimized_labels:
        bold_explanation += f", but the lowest for {format_enumeration(minimized_labels)}"
    if cutoff != DEFAULT_CUTOFF:
        stem += f" at {cutoff}"
    return Table(
        build_file_name(stem, ndcg_comparison),
        f"Top-{cutoff} recommendations",
        [DATASET_COLUMN, MODEL_COLUMN, *map(Column, comparisons_by_label)],
        rows,
        description=build_description(
            ndcg_comparison,
            f"{bold_explanation}.",
            "Coverage is the share of items that are recommended to any user, and Gini is the "
            "inequality of the items' recommendation counts.",
        ),
    )
