"""One Vega specification per figure, from which every output format is rendered."""

from collections.abc import Sequence

import vl_convert

from scorbench.report.figure import Figure, Panel, Series
from scorbench.report.formats.vega.marks import (
    FOREGROUND_COLOR,
    MARKER_CHANNELS,
    STROKE_CHANNELS,
    THEME_COLOR_TRANSFORM,
    JsonObject,
    build_filtered_data,
    build_mark,
    build_series_facet,
    build_style_fields,
    estimate_text_width,
    wrap_text,
)
from scorbench.report.formats.vega.panels import build_panel_group
from scorbench.report.text_format import replace_control_characters

# The values for print, which report.js overrides. The width is in pixels.
DEFAULT_SIGNALS = {
    "available_width": 643,
    "is_dark_mode": False,
    "selected_names": [],
    "is_interactive": False,
}
# Typst uses the first font. It is narrower than the fallbacks, with which Vega measures text.
FONT_FAMILY = "Libertinus Serif, Arial, Liberation Sans, sans-serif"
_GUIDE_CONFIG = {
    "labelColor": FOREGROUND_COLOR,
    "titleColor": FOREGROUND_COLOR,
    "tickColor": FOREGROUND_COLOR,
    "domainColor": FOREGROUND_COLOR,
    "gridColor": FOREGROUND_COLOR,
    "labelFont": FONT_FAMILY,
    "labelFontSize": 10,
    "labelLimit": 0,
    "titleFont": FONT_FAMILY,
    "titleFontSize": 10.5,
    "titleFontWeight": "normal",
    "titleLimit": 0,
}
VEGA_CONFIG = {
    "aria": False,
    "line": {"strokeJoin": "round"},
    "symbol": {"strokeJoin": "round"},
    "text": {"font": FONT_FAMILY, "fontSize": 10.5, "fill": FOREGROUND_COLOR, "baseline": "middle"},
    "title": {
        "font": FONT_FAMILY,
        "fontSize": 11.5,
        "fontWeight": 400,  # Embedding a bold font would enlarge a figure's PDF by 50%.
        "color": FOREGROUND_COLOR,
        "frame": "group",
    },
    "axis": {
        **_GUIDE_CONFIG,
        "tickSize": 3,
        "tickWidth": 0.6,
        "domainWidth": 0.6,
        "gridOpacity": 0.12,
    },
    "legend": {**_GUIDE_CONFIG, "titleOrient": "right", "gradientThickness": 7, "offset": 6},
}


def render_svg(figure: Figure) -> str:
    """Render `figure` as SVG at its print size, without network access.

    Args:
        figure: The figure to render.
    """
    return vl_convert.vega_to_svg(build_figure_spec(figure), allowed_base_urls=[])


def build_figure_spec(figure: Figure, has_tooltips: bool = False) -> JsonObject:
    """Build a Vega specification whose panel grid adapts to the `available_width` signal.

    Args:
        figure: The figure to convert.
        has_tooltips: Whether to add tooltips with the values of each point.
    """
    panels = [figure.diagram.to_panel()] if figure.diagram else figure.panels
    max_column_count = 1 if figure.diagram else figure.panels_per_row
    # If all panels have the same y categories, only the first grid column displays them.
    has_shared_categories = len({tuple(panel.y_categories) for panel in panels}) == 1
    panel_groups = []
    for index, panel in enumerate(panels):
        y_label_condition = f"{index} % column_count == 0" if has_shared_categories else "true"
        panel_groups.append(build_panel_group(panel, figure, y_label_condition, has_tooltips))
    grid_group = {
        "type": "group",
        "layout": {"columns": {"signal": "column_count"}, "padding": 12, "align": "each"},
        "marks": panel_groups,
    }
    legend_series = figure.legend_series
    selectable_names = [replace_control_characters(name) for name in figure.selectable_names]
    return {
        "usermeta": {"selectableNames": selectable_names},
        "padding": 5,
        "config": VEGA_CONFIG,
        "signals": [
            *({"name": name, "value": value} for name, value in DEFAULT_SIGNALS.items()),
            *_build_layout_signals(panels, max_column_count, has_shared_categories),
        ],
        "layout": {"columns": 1, "padding": 8, "center": {"column": True}, "align": "each"},
        "marks": [_build_legend(legend_series), grid_group] if legend_series else [grid_group],
    }


def _build_layout_signals(
    panels: Sequence[Panel], max_column_count: int, has_shared_categories: bool
) -> list[JsonObject]:
    """Return the signals `column_count` and `panel_width` (in pixels) for a grid of `panels`."""
    category_width = max(estimate_text_width(panel.y_categories) for panel in panels)
    grid_margin = category_width if has_shared_categories else 0.0
    panel_margin = 0.0 if has_shared_categories else category_width
    panel_margin += 22 if category_width else 58
    if any(panel.color_scale_label for panel in panels):
        panel_margin += 48
    min_column_width = panel_margin + (80 if category_width else 135)
    grid_width_expression = f"(available_width - {grid_margin})"
    unclamped_count_expression = f"floor({grid_width_expression} / {min_column_width})"
    return [
        {
            "name": "column_count",
            "update": f"clamp({unclamped_count_expression}, 1, {max_column_count})",
        },
        {
            "name": "panel_width",
            "update": f"clamp({grid_width_expression} / column_count - {panel_margin}, 80, 400)",
        },
    ]


def _build_legend(legend_series: list[Series]) -> JsonObject:
    """Build a group mark with one legend entry per series in `legend_series`.

    Vega's built-in legends cannot combine dash patterns and markers.
    """
    entry_count = len(legend_series)
    entry_width = estimate_text_width([series.label for series in legend_series]) + 42
    row_count_expression = f"ceil({entry_count} / max(1, floor(available_width / {entry_width})))"
    records = [
        {
            **build_style_fields(series),
            "series_index": index,
            "name": replace_control_characters(series.label),
            "label_lines": wrap_text(series.label),
        }
        for index, series in enumerate(legend_series)
    ]
    # No entry fades if the selection contains only y categories.
    fade_condition = "length(data('selected_entries')) && indexof(selected_names, datum.name) < 0"
    common_channels: JsonObject = {
        "y": 0,
        "opacity": f"{fade_condition} ? 0.35 : 1",
        "selection_name": "datum.name",
        "cursor": "'pointer'",
    }
    line_end_expression = "datum.plot_type == 'points' ? 0 : 24"
    marks = [
        build_mark(
            "rule", "series", x=0, x2=line_end_expression, **STROKE_CHANNELS, **common_channels
        ),
        build_mark("symbol", "series", x=12, **MARKER_CHANNELS, **common_channels),
        build_mark("text", "series", x=28, text="datum.label_lines", **common_channels),
    ]
    selection_predicate = "indexof(selected_names, datum.name) >= 0"
    return {
        "type": "group",
        "data": [
            {"name": "entries", "values": records, "transform": [THEME_COLOR_TRANSFORM]},
            build_filtered_data("selected_entries", "entries", selection_predicate),
        ],
        "layout": {
            "columns": {"signal": f"ceil({entry_count} / {row_count_expression})"},
            "padding": {"row": 2, "column": 10},
        },
        "marks": [build_series_facet("entries", marks)],
    }
