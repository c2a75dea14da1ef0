"""The ER-SCoR paper's learning curves for each class of rating and of degree."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from scorbench.analysis.headings import Heading
from scorbench.report.captions import build_description
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.figure import Figure, Panel, Series, Style
from scorbench.report.file_names import build_file_name
from scorbench.report.learning_curves import (
    CLIPPING_NOTE,
    PARTITIONS,
    LearningCurve,
    build_curve_panel,
    extract_curve_points,
    select_comparisons_with_curves,
)
from scorbench.report.papers.published import is_scor_variant, select_featured_row
from scorbench.report.styles import make_sequential_style


class _CurveClass(NamedTuple):
    key: str  # In the points of a learning curve.
    label: str
    style: Style


_BOTTOM_DECILE_STYLE = make_sequential_style(0)
_TOP_DECILE_STYLE = make_sequential_style(0.7)
_DEGREE_CLASSES = [
    _CurveClass("user_degree/bottom_tenth", "Users, bottom decile", _BOTTOM_DECILE_STYLE),
    _CurveClass("user_degree/top_tenth", "Users, top decile", _TOP_DECILE_STYLE),
    _CurveClass(
        "item_degree/bottom_tenth",
        "Items, bottom decile",
        replace(_BOTTOM_DECILE_STYLE, dash_pattern="--"),
    ),
    _CurveClass(
        "item_degree/top_tenth", "Items, top decile", replace(_TOP_DECILE_STYLE, dash_pattern="--")
    ),
]
# Legend labels by position on the rating scale, for data sets with different scales.
_RELATIVE_LEVEL_LABELS = {
    0: "Lowest rating",
    0.25: "Low",
    0.5: "Middle",
    0.75: "High",
    1: "Highest",
}


def build_class_curves_section(context: ReportContext) -> Section:
    """Build the learning curves of one SCoR variant, by rating and by degree.

    Args:
        context: The runs to report.
    """
    section = Section("Learning curves by rating and by degree")
    for comparison in select_comparisons_with_curves(context):
        featured_row = select_featured_row(comparison.rows)
        if not is_scor_variant(featured_row.run.algorithm):
            continue
        curves_by_column = {
            column: cell.runs[0].details["curve"]
            for (row, column), cell in comparison.cells.items()
            if row == featured_row
        }
        for breakdown_name, panels in _build_panels_by_breakdown(curves_by_column).items():
            figure = Figure(
                build_file_name(f"curves by {breakdown_name}", comparison),
                f"The RMSE of {featured_row.label} during training on the first split, by "
                f"{breakdown_name}",
                panels,
                column_count=2,
                description=build_description(comparison, CLIPPING_NOTE),
            )
            section.add_blocks(figure)
    return section


def _build_panels_by_breakdown(
    curves_by_column: Mapping[Heading, LearningCurve],
) -> dict[str, list[Panel]]:
    distinct_scales = {tuple(_list_rating_levels(curve)) for curve in curves_by_column.values()}
    rating_panels = []
    degree_panels = []
    for column, curve in curves_by_column.items():
        rating_classes = _build_rating_classes(curve, has_common_scale=len(distinct_scales) == 1)
        rating_panels += _build_partition_panels(column, curve, rating_classes)
        degree_panels += _build_partition_panels(column, curve, _DEGREE_CLASSES)
    return {"rating": rating_panels, "degree": degree_panels}


def _build_rating_classes(curve: LearningCurve, has_common_scale: bool) -> list[_CurveClass]:
    levels = _list_rating_levels(curve)
    rating_classes = []
    for index, level in enumerate(levels):
        position = index / max(len(levels) - 1, 1)
        label = f"Rating {level}" if has_common_scale else _RELATIVE_LEVEL_LABELS.get(position, "")
        rating_classes.append(
            _CurveClass(f"rating/{level}", label, make_sequential_style(position))
        )
    return rating_classes


def _build_partition_panels(
    column: Heading, curve: LearningCurve, curve_classes: list[_CurveClass]
) -> list[Panel]:
    panels = []
    for partition in PARTITIONS:
        series = [
            Series(label, style, *extract_curve_points(curve, partition, class_key))
            for class_key, label, style in curve_classes
        ]
        panels.append(build_curve_panel(f"{column.label}, {partition}", series, partition))
    return panels


def _list_rating_levels(curve: LearningCurve) -> list[str]:
    """Return the rating levels of `curve`, ascending, from keys such as "rating/1 to 2.5"."""
    class_keys = {key for partition in PARTITIONS for key in curve[-1][partition]}
    levels = [key.removeprefix("rating/") for key in class_keys if key.startswith("rating/")]
    return sorted(levels, key=lambda level: float(level.split()[0]))
