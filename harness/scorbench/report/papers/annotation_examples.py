"""Individual users and items from the annotations: extreme nodes, and a map of the items."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from scorbench.analysis.comparison import Cell, ComparisonTable
from scorbench.analysis.text_format import format_signed_decimal
from scorbench.report.document import Block
from scorbench.report.entries import make_text_entries
from scorbench.report.figure import Figure, Panel, PointLabel, Series
from scorbench.report.file_names import build_file_name
from scorbench.report.papers.published import select_featured_row
from scorbench.report.styles import DARK_GRAY_STYLE
from scorbench.report.table import Table, make_text_columns
from scorbench.report.text_format import format_percent

type Annotations = dict[str, Any]  # A run's "annotations" details, or those of one entity type.

ENTITY_TYPES = ("users", "items")
DISTANCE_UNIT_LABEL = "(100 spans the scale)"
EXAMPLES_PER_CATEGORY = 3
MAX_MAPPED_ITEMS = 400
POINT_LABEL_LETTERS = "ABCDEF"
MIN_LABEL_SEPARATION = 0.16  # As a fraction of the map's extent.


def get_first_annotations(cell: Cell) -> Annotations:
    """Return the annotations of the first run in `cell`.

    Args:
        cell: One model's annotated runs on one data set.
    """
    return cell.runs[0].details["annotations"]


def build_example_blocks(comparison: ComparisonTable) -> list[Block]:
    """Build the extreme node table, the item map and its legend table for one model per data set.

    Args:
        comparison: A comparison of annotated runs.
    """
    annotations_by_title = {}
    for column in comparison.columns:
        cells = comparison.get_column_cells(column)
        row = select_featured_row(cells)
        annotations_by_title[f"{column.label}, {row.label}"] = get_first_annotations(cells[row])
    return [
        _build_extreme_node_table(comparison, annotations_by_title),
        *_build_item_map_blocks(comparison, annotations_by_title),
    ]


def _build_extreme_node_table(
    comparison: ComparisonTable, annotations_by_title: Mapping[str, Annotations]
) -> Table:
    rows = []
    for title, annotations in annotations_by_title.items():
        for entity_type in ENTITY_TYPES:
            for category, examples in _list_examples(annotations, entity_type).items():
                if examples:
                    example_text = "; ".join(examples[:EXAMPLES_PER_CATEGORY])
                    rows.append(make_text_entries(title, category, example_text))
    return Table(
        build_file_name("extreme-nodes", comparison),
        "The most extreme users and items on the first split, with their Dmin or belief",
        make_text_columns("Data set and model", "Category", "Nodes"),
        rows,
        description="The bound on a pair's prediction difference is in rating points.",
    )


def _list_examples(annotations: Annotations, entity_type: str) -> dict[str, list[str]]:
    """Return the formatted extreme nodes of `entity_type`, keyed by category."""
    statistics = annotations[entity_type]
    examples = {
        f"Closest {entity_type}": [
            f"{pair['name']} and {pair['other']} ({pair['distance']:.1f}; predictions within "
            f"{pair['gap_bound']:.2f})"
            for pair in statistics["closest_pairs"]
        ],
        f"Most isolated {entity_type}": [
            f"{node['name']} ({node['distance']:.1f})" for node in statistics["outliers"]
        ],
    }
    if statistics["belief_spread"]:
        for extreme in ("lowest", "highest"):
            examples[f"{extreme.title()} beliefs, {entity_type}"] = [
                f"{node['name']} ({format_signed_decimal(node['belief'], 1)})"
                for node in statistics[f"{extreme}_beliefs"]
            ]
    return examples


def _build_item_map_blocks(
    comparison: ComparisonTable, annotations_by_title: Mapping[str, Annotations]
) -> list[Block]:
    panels = []
    legend_rows = []
    for title, annotations in annotations_by_title.items():
        item_map = annotations["item_map"]
        x_values = item_map["x"][:MAX_MAPPED_ITEMS]
        y_values = item_map["y"][:MAX_MAPPED_ITEMS]
        mean_ratings = item_map["mean_rating"][:MAX_MAPPED_ITEMS]
        point_labels = []
        legend_texts = []
        labeled_indices = _select_separated_points(np.column_stack([x_values, y_values]))
        for letter, index in zip(POINT_LABEL_LETTERS, labeled_indices, strict=False):
            point_labels.append(PointLabel(x_values[index], y_values[index], letter))
            legend_texts.append(f"{letter}: {item_map['names'][index]}")
        panel = Panel(
            title,
            f"First component {DISTANCE_UNIT_LABEL}",
            "Second component",
            [Series("", DARK_GRAY_STYLE, x_values, y_values, "points", color_values=mean_ratings)],
            point_labels=point_labels,
            color_scale_label="Mean rating (points)",
        )
        panels.append(panel)
        explained_variance = format_percent(item_map["explained"], 0)
        legend_rows.append(make_text_entries(title, explained_variance, "; ".join(legend_texts)))
    return [
        Figure(
            build_file_name("item-map", comparison),
            f"The most rated items, up to {MAX_MAPPED_ITEMS}, on the first two principal "
            "components of their embeddings",
            panels,
            column_count=min(len(panels), 2),
            description="Both axes have the same unit. The next table names the labeled items.",
        ),
        Table(
            build_file_name("item-map-key", comparison),
            "The labeled items of the map, and the variance that its two components explain",
            make_text_columns("Data set and model", "Variance", "Items"),
            legend_rows,
        ),
    ]


def _select_separated_points(points: np.ndarray) -> list[int]:
    """Greedily select indices of `points` that are more than `MIN_LABEL_SEPARATION` apart."""
    min_distance = MIN_LABEL_SEPARATION * np.ptp(points, axis=0).max()
    selected_indices = [0]
    for index, point in enumerate(points):
        if len(selected_indices) == len(POINT_LABEL_LETTERS):
            break
        if np.linalg.norm(points[selected_indices] - point, axis=1).min() > min_distance:
            selected_indices.append(index)
    return selected_indices
