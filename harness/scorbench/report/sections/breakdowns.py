"""The section with each model's score by rating, by user degree and by item degree."""

from collections.abc import Hashable
from dataclasses import replace

from scorbench.analysis.breakdowns import BREAKDOWN_NAMES, ClassScore, compute_breakdown
from scorbench.analysis.comparison import ComparisonTable, build_table
from scorbench.analysis.headings import Heading
from scorbench.analysis.text_format import format_score
from scorbench.evaluation.metrics import RECALL, ListMetric
from scorbench.report.captions import build_description, describe_model_subset
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.entries import MISSING_ENTRY, make_count_entry
from scorbench.report.figure import Figure, Panel, Points
from scorbench.report.file_names import build_file_name, get_metric_stem
from scorbench.report.layouts import build_dataset_panels, build_model_grid, split_for_figures
from scorbench.report.table import Entry, Table

DEGREE_TERCILES = ("low", "middle", "high")
DEGREE_CLASSES = ("bottom_tenth", *DEGREE_TERCILES, "top_tenth")
# A class of only cold users or items has degree 0, which a logarithmic axis cannot show.
MIN_PLOTTED_DEGREE = 0.1

type ScoresByClass = dict[str | int, ClassScore]
type ScoresByCell = dict[tuple[Heading, Heading], ScoresByClass]


def build_breakdowns_section(context: ReportContext) -> Section:
    """Build figures and a table for each primary metric and breakdown.

    Args:
        context: The runs to report.
    """
    section = Section("Scores by rating and by degree")
    for comparison, breakdown_name in _list_breakdowns(context):
        scores: ScoresByCell = {}
        for cell_key, cell in comparison.cells.items():
            if class_scores := compute_breakdown(cell, comparison.metric.name, breakdown_name):
                scores[cell_key] = class_scores
        if scores:
            measured_comparison = comparison.select_cells(scores)
            section.add_blocks(
                *_build_figures(context, measured_comparison, breakdown_name, scores),
                _build_breakdown_table(measured_comparison, breakdown_name, scores),
            )
    return section


def _list_breakdowns(context: ReportContext) -> list[tuple[ComparisonTable, str]]:
    """Return the distinct (comparison, breakdown name) pairs for `context.primary_metrics`."""
    breakdowns: dict[Hashable, tuple[ComparisonTable, str]] = {}
    for primary_comparison in context.primary_comparisons:
        for breakdown_name in BREAKDOWN_NAMES:
            comparison = primary_comparison
            if breakdown_name == "item_degree" and isinstance(comparison.metric, ListMetric):
                # Top-N metrics are per user. Only recall is also defined for a class of items.
                recall = RECALL.with_cutoff(comparison.metric.cutoff)
                comparison = build_table(
                    comparison.runs,
                    recall.name,
                    algorithm_order=context.algorithm_order,
                    sibling_runs=context.finished_runs,
                )
            deduplication_key = (comparison.metric.name, breakdown_name, tuple(comparison.columns))
            breakdowns[deduplication_key] = (comparison, breakdown_name)
    return list(breakdowns.values())


def _build_figures(
    context: ReportContext, comparison: ComparisonTable, breakdown_name: str, scores: ScoresByCell
) -> list[Figure]:
    """Return figures of `scores` by class, as differences from the best model's scores.

    If `comparison` has only one model, the figures show its absolute scores.
    """
    best_rows = {
        column: context.get_pairwise_tests(comparison, column).best_row
        for column in comparison.columns
    }
    is_by_rating = breakdown_name == "rating"
    is_relative = len(comparison.rows) > 1

    def get_points(row: Heading, column: Heading) -> Points:
        best_scores = scores[best_rows[column], column]
        x_values = []
        y_values = []
        for class_key, score in scores[row, column].items():
            if class_key in best_scores and (is_by_rating or class_key in DEGREE_TERCILES):
                position = score.position
                x_values.append(position if is_by_rating else max(position, MIN_PLOTTED_DEGREE))
                y_values.append(score.value - (best_scores[class_key].value if is_relative else 0))
        return x_values, y_values

    metric = comparison.metric
    breakdown_label = breakdown_name.replace("_", " ")
    title = f"{metric.label} by {breakdown_label}"
    y_label = metric.label
    sentences = []
    if is_relative:
        title += ", minus that of the best model, which each panel names"
        y_label = f"Difference in {metric.label}"
        direction = "above" if metric.higher_is_better else "below"
        sentences.append(f"A point {direction} zero is better than that model.")
    if is_by_rating:
        panel_template = Panel("", "True rating", y_label, [])
    else:
        x_label = f"{breakdown_label.capitalize()} in the train set"
        panel_template = Panel("", x_label, y_label, [], log_axes="x")
        sentences.append("Each tercile is plotted at its mean degree.")

    figures = []
    for group_number, subset in enumerate(split_for_figures(comparison), start=1):
        panels = build_dataset_panels(context, subset, get_points, panel_template)
        if is_relative:
            panels = [
                replace(panel, title=f"{column.label}, against {best_rows[column].label}")
                for panel, column in zip(panels, comparison.columns, strict=True)
            ]
        stem = f"{get_metric_stem(metric)} by {breakdown_name}"
        if group_number > 1:
            stem += f" group {group_number}"
        description = build_description(subset, *sentences, describe_model_subset(subset))
        figures.append(
            Figure(build_file_name(stem, subset), title, panels, description=description)
        )
    return figures


def _build_breakdown_table(
    comparison: ComparisonTable, breakdown_name: str, scores: ScoresByCell
) -> Table:
    is_by_rating = breakdown_name == "rating"
    class_scores_by_column: dict[Heading, ScoresByClass] = {}
    for column in comparison.columns:
        first_row = next(iter(comparison.get_column_cells(column)))
        class_scores = scores[first_row, column]
        if not is_by_rating:
            class_scores = {key: class_scores[key] for key in DEGREE_CLASSES if key in class_scores}
        class_scores_by_column[column] = class_scores

    def build_entries(row: Heading, column: Heading) -> list[Entry]:
        return [
            _build_class_entry(comparison, scores, row, column, class_key)
            for class_key in class_scores_by_column[column]
        ]

    def get_column_titles(column: Heading) -> list[str]:
        class_scores = class_scores_by_column[column].values()
        return [score.name.replace("_", " ").capitalize() for score in class_scores]

    columns, rows = build_model_grid(comparison, build_entries, get_column_titles)
    has_user_samples = isinstance(comparison.metric, ListMetric) and breakdown_name == "user_degree"
    count_row = [Entry("Users in the class" if has_user_samples else "Pairs in the class")]
    for class_scores in class_scores_by_column.values():
        count_row += [make_count_entry(score.sample_count) for score in class_scores.values()]

    if is_by_rating:
        class_definition = "A continuous rating scale is divided into five equal bins."
    else:
        class_definition = (
            "Low, middle and high are terciles of the degree in the train set; cold users and "
            "items count as lowest."
        )
    metric = comparison.metric
    return Table(
        build_file_name(f"{get_metric_stem(metric)} by {breakdown_name} table", comparison),
        f"{metric.label} by {breakdown_name.replace('_', ' ')}, as the mean over the runs",
        columns,
        [*rows, count_row],
        comparison.notes,
        description=build_description(
            comparison, class_definition, "The best score in each class is bold."
        ),
    )


def _build_class_entry(
    comparison: ComparisonTable,
    scores: ScoresByCell,
    row: Heading,
    column: Heading,
    class_key: str | int,
) -> Entry:
    """Return the entry for the score of `row` and `column` in the class `class_key`.

    It is bold if it is the best in `column`, unless all scores in that class are equal.
    """
    score = scores[row, column].get(class_key)
    if score is None:
        return MISSING_ENTRY
    losses = [
        comparison.to_loss(scores[other_row, column][class_key].value)
        for other_row in comparison.get_column_cells(column)
        if class_key in scores[other_row, column]
    ]
    is_best = comparison.to_loss(score.value) == min(losses) < max(losses)
    return Entry(format_score(score.value), score.value, is_bold=is_best)
