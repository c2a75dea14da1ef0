"""The Vega group of one panel: its data, marks and tooltips."""

from itertools import pairwise
from math import isfinite

from scorbench.report.figure import Figure, Panel, Series
from scorbench.report.formats.vega.axes import (
    MAP_ASPECT_RATIO,
    build_axis,
    build_scales,
    is_embedding_map,
)
from scorbench.report.formats.vega.marks import (
    FOREGROUND_COLOR,
    LINE_HEIGHT,
    MARKER_CHANNELS,
    STROKE_CHANNELS,
    THEME_COLOR_TRANSFORM,
    JsonObject,
    build_encoding,
    build_filtered_data,
    build_mark,
    build_series_facet,
    build_style_fields,
    wrap_text,
)
from scorbench.report.text_format import replace_control_characters

MAX_SERIES_IN_SHORT_PANEL = 10  # A figure with more legend entries gets taller panels.

_HIGHLIGHT_PREDICATE = (
    "(!length(selected_names) || indexof(selected_names, datum.name) >= 0"
    " || indexof(selected_names, datum.category) >= 0)"
)
_POINT_CHANNELS = {
    "x": "scale('x', datum.x)",
    "y": "scale('y', datum.y)",
    "opacity": f"{_HIGHLIGHT_PREDICATE} ? 1 : 0.12",
}
# A long line gets about four markers, offset by the series index so that they do not overlap.
_MARKER_PREDICATE = (
    "datum.plot_type != 'line' || datum.point_count <= 12"
    " || (datum.point_index + datum.series_index) % ceil(datum.point_count / 4) == 0"
)
_SERIES_TO_POINTS_TRANSFORMS = [
    THEME_COLOR_TRANSFORM,
    {"type": "flatten", "fields": ["x", "y", "color_value"], "index": "point_index"},
    {"type": "formula", "as": "category", "expr": "y_categories[round(datum.y)] || ''"},
]
# Quantized, because the SVG id of a gradient would depend on previously rendered figures.
_COLOR_SCALE = {
    "name": "color",
    "type": "quantize",
    "domain": {"data": "points", "field": "color_value"},
    "range": {"scheme": "viridis", "count": 10},
    "zero": False,
    "nice": True,
}


def build_panel_group(
    panel: Panel, figure: Figure, y_label_condition: str, has_tooltips: bool
) -> JsonObject:
    """Build the Vega group mark with the data, scales, axes and marks of `panel`.

    Args:
        panel: The panel to convert.
        figure: The figure that contains `panel`.
        y_label_condition: A Vega expression for whether this panel displays its y categories.
        has_tooltips: Whether to add tooltips with the values of the point nearest to the pointer.
    """
    series_records = [
        _build_series_record(series, index) for index, series in enumerate(panel.series)
    ]
    x_values = [value for record in series_records for value in record["x"]]
    y_values = [value for record in series_records for value in record["y"]]
    x_gaps = [right - left for left, right in pairwise(sorted(set(x_values)))]
    bar_width = 0.8 * min(x_gaps, default=1)

    datasets, marks = _build_data_and_marks(panel, series_records, bar_width)
    if has_tooltips and not figure.diagram:
        marks.append(_build_tooltip_group(panel))

    x_scale, y_scale = build_scales(panel, x_values, y_values, bar_width)
    x_axis = build_axis(x_scale, panel.x_label, panel.x_categories, x_values)
    y_axis = build_axis(y_scale, panel.y_label, panel.y_categories, y_values)
    if panel.y_categories:
        x_axis |= {"grid": True, "orient": "top" if figure.diagram else "bottom"}
        y_axis |= _build_category_axis_options(figure, y_label_condition)

    scales = [x_scale, y_scale]
    legends = []
    if panel.color_scale_label:
        scales.append(_COLOR_SCALE)
        legends.append(_build_color_legend(panel))

    height_expression = _build_height_expression(panel, figure, y_values)
    max_title_length = 30 if figure.panels_per_row > 2 else 40
    return {
        "type": "group",
        "title": {"text": wrap_text(panel.title, max_title_length)} if panel.title else None,
        "signals": [
            {"name": "width", "update": "panel_width"},
            {"name": "height", "update": height_expression},
            *_build_text_signals(panel),
        ],
        "encode": build_encoding(width="panel_width", height=height_expression),
        "data": datasets,
        "scales": scales,
        "axes": [x_axis, y_axis],
        "legends": legends,
        "marks": marks,
    }


def _build_height_expression(panel: Panel, figure: Figure, y_values: list[float]) -> str:
    if panel.y_categories:
        row_height = LINE_HEIGHT * max(len(wrap_text(label)) for label in panel.y_categories)
        return str(row_height * (len(panel.y_categories) - min([0, *y_values])))
    if is_embedding_map(panel):
        return f"{MAP_ASPECT_RATIO} * panel_width"
    aspect_ratio = 0.4 if len(figure.legend_series) > MAX_SERIES_IN_SHORT_PANEL else 0.3
    return f"{aspect_ratio} * panel_width + 55"


def _build_category_axis_options(figure: Figure, y_label_condition: str) -> JsonObject:
    channels = {"text": f"{y_label_condition} ? y_labels[datum.value] : ''"}
    if not figure.diagram:
        channels |= {"selection_name": "y_categories[datum.value]", "cursor": "'pointer'"}
    return {
        "grid": not figure.diagram,
        "labelOverlap": False,
        "labelLineHeight": 10,
        "encode": {"labels": build_encoding(**channels) | {"interactive": True}},
    }


def _build_color_legend(panel: Panel) -> JsonObject:
    return {
        "fill": "color",
        "title": replace_control_characters(panel.color_scale_label),
        "format": ".3~r",
        "gradientLength": {"signal": "height"},
    }


def _build_text_signals(panel: Panel) -> list[JsonObject]:
    """Return Vega signals with the axis titles, color title and category labels of `panel`."""
    signal_values = {
        "x_title": replace_control_characters(panel.x_label),
        "y_title": replace_control_characters(panel.y_label),
        "color_title": replace_control_characters(panel.color_scale_label),
        "x_labels": [wrap_text(category) for category in panel.x_categories],
        "y_labels": [wrap_text(category) for category in panel.y_categories],
        "y_categories": [replace_control_characters(category) for category in panel.y_categories],
    }
    return [{"name": name, "value": value} for name, value in signal_values.items()]


def _build_data_and_marks(
    panel: Panel, series_records: list[JsonObject], bar_width: float
) -> tuple[list[JsonObject], list[JsonObject]]:
    """Return the Vega data sets for `series_records`, and the marks of `panel` that read them."""
    datasets: list[JsonObject] = [
        {"name": "points", "values": series_records, "transform": _SERIES_TO_POINTS_TRANSFORMS}
    ]
    marks = []
    plot_types = {record["plot_type"] for record in series_records}
    for plot_type, mark in _build_marks_by_plot_type(bar_width).items():
        if plot_type in plot_types:
            predicate = f"datum.plot_type == '{plot_type}'"
            datasets.append(build_filtered_data(plot_type, "points", predicate))
            marks.append(mark)
    datasets.append(
        build_filtered_data("markers", "points", f"datum.shape && ({_MARKER_PREDICATE})")
    )
    marks.append(build_mark("symbol", "markers", **_POINT_CHANNELS, **MARKER_CHANNELS))

    if panel.point_labels:
        label_records = [
            {"x": label.x, "y": label.y, "text": replace_control_characters(label.text)}
            for label in panel.point_labels
        ]
        datasets.append({"name": "point_labels", "values": label_records})
        disc_channels = {"size": 150, "fill": "'#fff'", "stroke": "'#888'"}
        text_channels = {"text": "datum.text", "align": "'center'", "fill": "'#000'"}
        marks.append(build_mark("symbol", "point_labels", **_POINT_CHANNELS, **disc_channels))
        marks.append(build_mark("text", "point_labels", **_POINT_CHANNELS, **text_channels))
    return datasets, marks


def _build_marks_by_plot_type(bar_width: float) -> dict[str, JsonObject]:
    """Return the mark of each plot type, in drawing order. `bar_width` is in data units.

    Each mark reads the Vega data set that is named after its plot type.
    """
    bar_channels = _POINT_CHANNELS | {
        "x": f"scale('x', datum.x - {bar_width / 2})",
        "x2": f"scale('x', datum.x + {bar_width / 2})",
        "y2": "scale('y', 0)",
        "fill": "datum.theme_color",
    }
    line_channels = _POINT_CHANNELS | STROKE_CHANNELS
    mapped_fill = "scale('color', datum.color_value)"
    return {
        "bars": build_mark("rect", "bars", **bar_channels),
        "lollipop": build_mark("rule", "lollipop", **line_channels, x2="scale('x', 0) || 0"),
        "line": build_series_facet("line", [build_mark("line", "series", **line_channels)]),
        "color_mapped": build_mark(
            "symbol", "color_mapped", **_POINT_CHANNELS, size=16, fill=mapped_fill
        ),
    }


def _build_tooltip_group(panel: Panel) -> JsonObject:
    """Return a group with a transparent Voronoi cell and tooltip per highlighted `panel` point."""
    voronoi_transform = {
        "type": "voronoi",
        "x": {"expr": _POINT_CHANNELS["x"]},
        "y": {"expr": _POINT_CHANNELS["y"]},
        "size": [{"signal": "width"}, {"signal": "height"}],
    }
    event_handlers = [
        {"events": "@cell:pointerover", "update": "datum.path"},
        {"events": "@cell:pointerout", "update": "null"},
    ]
    tooltip_expression = _build_tooltip_expression(panel)
    cell_mark = build_mark(
        "path", "cells", path="datum.path", fill="'transparent'", tooltip=tooltip_expression
    )
    ring_channels = {"size": 90, "stroke": f"'{FOREGROUND_COLOR}'", "fill": "null"}
    ring_mark = build_mark("symbol", "hovered_points", **_POINT_CHANNELS, **ring_channels)
    cell_predicate = f"is_interactive && {_HIGHLIGHT_PREDICATE}"
    hover_predicate = "hovered_path && datum.path === hovered_path"
    return {
        "type": "group",
        "signals": [{"name": "hovered_path", "value": None, "on": event_handlers}],
        "data": [
            build_filtered_data("cells", "points", cell_predicate, voronoi_transform),
            build_filtered_data("hovered_points", "cells", hover_predicate),
        ],
        "marks": [cell_mark | {"name": "cell"}, ring_mark | {"interactive": False}],
    }


def _build_tooltip_expression(panel: Panel) -> str:
    values_by_title_signal = {"x_title": "x_labels[datum.x] || format(datum.x, ',')"}
    if not panel.y_categories:
        values_by_title_signal["y_title"] = "format(datum.y, ',')"
    if panel.color_scale_label:
        values_by_title_signal["color_title"] = "format(datum.color_value, ',')"
    lines = [
        rf"'\n' + {title_signal} + ': ' + ({value})"
        for title_signal, value in values_by_title_signal.items()
    ]
    return f"trim(datum.category + ' ' + datum.name + {' + '.join(lines)})"


def _build_series_record(series: Series, series_index: int) -> JsonObject:
    """Return `series` as one Vega datum, without non-finite points, which JSON cannot encode."""
    finite_indices = [
        index for index, y in enumerate(series.y) if isfinite(y) and isfinite(series.x[index])
    ]
    record = build_style_fields(series) | {
        "series_index": series_index,
        "name": replace_control_characters(series.name or series.label),
        "point_count": len(finite_indices),
    }
    for name, values in {"x": series.x, "y": series.y, "color_value": series.color_values}.items():
        indices = finite_indices if len(values) else []
        record[name] = [_round_coordinate(values[index]) for index in indices]
    return record


def _round_coordinate(value: float) -> float:
    """Round `value` to six significant digits, or to an integer if it has six or more digits.

    This precision exceeds that of every table.
    """
    return round(value) if abs(value) >= 1e5 else float(f"{value:.6g}")
