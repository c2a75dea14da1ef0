"""The section with the data annotations that SCoR variants derive from their embeddings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.text_format import format_enumeration
from scorbench.report.captions import format_protocols
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.entries import make_percent_entry, make_signed_entry, make_text_entries
from scorbench.report.figure import Figure, Panel, Points, Series
from scorbench.report.file_names import build_file_name
from scorbench.report.papers.annotation_examples import (
    DISTANCE_UNIT_LABEL,
    ENTITY_TYPES,
    Annotations,
    build_example_blocks,
    get_first_annotations,
)
from scorbench.report.papers.published import ER_SCOR, ER_SCOR_BELIEFS, ER_SCOR_DETECTION_RATES
from scorbench.report.styles import SOLID_DASH_PATTERNS
from scorbench.report.table import DATASET_COLUMN, MODEL_COLUMN, Column, Entry, Table
from scorbench.report.text_format import join_sentences

QUANTILE_STRIDE = 5
LINE_STYLE_NOTE = "Solid lines are users and dashed lines are items, on the first split."


class _StatisticsRow(NamedTuple):
    label_entries: list[Entry]  # The data set and the model.
    annotations: Annotations  # Of the first run.
    values: Sequence[float]


def build_annotations_section(context: ReportContext) -> Section:
    """Build the statistics of Dmin, beliefs and clusters, with examples and item maps.

    Args:
        context: The runs to report.
    """
    section = Section("Data annotations from the embeddings")
    for comparison in context.get_comparisons("users/similar_share"):
        section.add_blocks(
            "A node is a user or an item. Dmin is the distance from a node to its nearest "
            "neighbor of the same type. Distances and beliefs are in units of which 100 span the "
            "rating scale. A belief is added to the distance, so a positive belief means low "
            f"ratings. Protocol: {format_protocols(comparison)}.",
            _build_detection_rate_table(comparison),
            _build_dmin_figure(context, comparison),
            _build_belief_table(comparison),
            _build_belief_figure(context, comparison),
            _build_cluster_figure(context, comparison),
            *build_example_blocks(comparison),
        )
    return section


def _build_dmin_figure(context: ReportContext, comparison: ComparisonTable) -> Figure:
    def get_points(statistics: Annotations) -> Points:
        return _subsample_quantiles(statistics["nearest_quantiles"])

    panel_template = Panel("", f"Dmin {DISTANCE_UNIT_LABEL}", "Share of nodes (%)", [])
    return Figure(
        build_file_name("dmin-distribution", comparison),
        "The cumulative distribution of Dmin",
        _build_entity_panels(context, comparison, get_points, panel_template),
        description=LINE_STYLE_NOTE,
    )


def _build_belief_figure(context: ReportContext, comparison: ComparisonTable) -> Figure:
    def get_points(statistics: Annotations) -> Points:
        quantiles = statistics["belief_quantiles"] if statistics["belief_spread"] else []
        beliefs, percentiles = _subsample_quantiles(quantiles)
        return percentiles, beliefs

    panel_template = Panel("", "Percentile of nodes", "Belief (of 100)", [])
    return Figure(
        build_file_name("sorted-beliefs", comparison),
        "The beliefs in ascending order",
        _build_entity_panels(context, comparison, get_points, panel_template),
        description=LINE_STYLE_NOTE,
    )


def _build_cluster_figure(context: ReportContext, comparison: ComparisonTable) -> Figure:
    def get_points(statistics: Annotations) -> Points:
        return statistics["clusters"]["diameters"][::2], statistics["clusters"]["counts"][::2]

    sample_descriptions = []
    for (_, column), cell in comparison.cells.items():
        for entity_type in ENTITY_TYPES:
            statistics = get_first_annotations(cell)[entity_type]
            if sample_size := statistics["clusters"]["sampled"]:
                sample_descriptions.append(
                    f"{sample_size:,} of {statistics['count']:,} {entity_type} of {column.label}"
                )
    sample_note = (
        f"The clustering used samples: {format_enumeration(sample_descriptions)}."
        if sample_descriptions
        else ""
    )
    panel_template = Panel("", f"Diameter {DISTANCE_UNIT_LABEL}", "Clusters", [], log_axes="y")
    return Figure(
        build_file_name("clusters", comparison),
        "The number of complete-linkage clusters, by maximum cluster diameter",
        _build_entity_panels(context, comparison, get_points, panel_template),
        description=join_sentences(sample_note, LINE_STYLE_NOTE),
    )


def _build_entity_panels(
    context: ReportContext,
    comparison: ComparisonTable,
    get_points: Callable[[Annotations], Points],
    panel_template: Panel,
) -> list[Panel]:
    """Return one panel per data set of `comparison`, with a user and an item line per model."""
    styles = context.assign_row_styles(comparison.rows, SOLID_DASH_PATTERNS)
    panels = []
    for column in comparison.columns:
        series = []
        for row, cell in comparison.get_column_cells(column).items():
            annotations = get_first_annotations(cell)
            item_style = replace(styles[row], dash_pattern="--")
            user_line = Series(row.label, styles[row], *get_points(annotations["users"]))
            item_line = Series("", item_style, *get_points(annotations["items"]), name=row.label)
            if user_line.x or item_line.x:
                series += [user_line, item_line]
        panels.append(replace(panel_template, title=column.label, series=series))
    return panels


def _subsample_quantiles(quantiles: list[float]) -> Points:
    """Return every `QUANTILE_STRIDE`th value of `quantiles`, and the matching percentiles.

    The first and the last `QUANTILE_STRIDE` values are all included.
    """
    last_index = len(quantiles) - 1
    indices = [
        index
        for index in range(len(quantiles))
        if index % QUANTILE_STRIDE == 0 or min(index, last_index - index) < QUANTILE_STRIDE
    ]
    return [quantiles[index] for index in indices], [100 * index / last_index for index in indices]


def _iterate_statistics_rows(
    comparison: ComparisonTable,
    extract_values: Callable[[Annotations], list[float]],
    published_values: Mapping[str, Sequence[float]],
) -> Iterator[_StatisticsRow]:
    """Yield the mean of `extract_values` over the runs of each cell in `comparison`.

    Each cell that replicates ER-SCoR's experiment is followed by a row of `published_values`.
    """
    for column in comparison.columns:
        cells = comparison.get_column_cells(column)
        for row in sorted(cells, key=lambda row: row.label):
            runs = cells[row].runs
            annotations = get_first_annotations(cells[row])
            run_values = [extract_values(run.details["annotations"]) for run in runs]
            mean_values = np.mean(run_values, axis=0).tolist()
            yield _StatisticsRow(
                make_text_entries(column.label, row.label), annotations, mean_values
            )

            run = runs[0]
            has_defaults = not (run.changed_settings or run.tuning)
            if run.algorithm == "er_scor" and has_defaults and ER_SCOR.is_replication_run(run):
                label_entries = make_text_entries(column.label, f"{row.label}, as published")
                yield _StatisticsRow(label_entries, annotations, published_values[run.dataset])


def _extract_detection_rates(annotations: Annotations) -> list[float]:
    return [
        annotations["users"]["similar_share"],
        annotations["items"]["similar_share"],
        annotations["users"]["outlier_share"],
        annotations["items"]["outlier_share"],
    ]


def _build_detection_rate_table(comparison: ComparisonTable) -> Table:
    rows = []
    for entries, annotations, rates in _iterate_statistics_rows(
        comparison, _extract_detection_rates, ER_SCOR_DETECTION_RATES
    ):
        entries.append(_make_threshold_entry(annotations["similar_below"]))
        entries += map(make_percent_entry, rates[:2])
        entries.append(_make_threshold_entry(annotations["outlier_above"]))
        entries += map(make_percent_entry, rates[2:])
        rows.append(entries)
    columns = [DATASET_COLUMN, MODEL_COLUMN]
    columns += [Column(title, "Similar") for title in ("Dmin below", "Users", "Items")]
    columns += [Column(title, "Outliers") for title in ("Dmin above", "Users", "Items")]
    return Table(
        build_file_name("detection-rates", comparison),
        "The shares of nodes with a very similar node, and of outliers, as means over the runs",
        columns,
        rows,
    )


def _make_threshold_entry(threshold: float) -> Entry:
    return Entry(f"{threshold:g}", threshold)


def _extract_belief_statistics(annotations: Annotations) -> list[float]:
    return [
        annotations["users"]["belief_mean"],
        annotations["items"]["belief_mean"],
        annotations["users"]["belief_spread"],
        annotations["items"]["belief_spread"],
        annotations["global_belief"],
    ]


def _build_belief_table(comparison: ComparisonTable) -> Table:
    rows = []
    for entries, _, values in _iterate_statistics_rows(
        comparison, _extract_belief_statistics, ER_SCOR_BELIEFS
    ):
        if any(values):
            entries += [make_signed_entry(value, 2, has_plus_sign=False) for value in values]
            rows.append(entries)
    columns = [DATASET_COLUMN, MODEL_COLUMN]
    for group_title in ("Mean", "Deviation"):
        columns += [Column("Users", group_title), Column("Items", group_title)]
    return Table(
        build_file_name("beliefs", comparison),
        "The mean and standard deviation of the beliefs, and the global belief, averaged over the "
        "runs",
        [*columns, Column("Global")],
        rows,
    )
