"""Vega marks and encodings. User text is passed as data or as a value, never in an expression."""

import textwrap
from collections.abc import Sequence
from typing import Any

from scorbench.report.figure import Series
from scorbench.report.text_format import replace_control_characters

type JsonObject = dict[str, Any]

LINE_HEIGHT = 11.5  # In pixels.
MEAN_CHARACTER_WIDTH = 5.0  # In pixels.
FOREGROUND_COLOR = "currentColor"
DASH_ARRAYS = {"-": [1, 0], "--": [5, 2.5], ":": [1.2, 2], "-.": [6, 2, 1.2, 2]}
MARKER_SHAPES = {
    "": "",
    "o": "circle",
    "s": "square",
    "D": "diamond",
    "P": "cross",
    "^": "triangle-up",
    "v": "triangle-down",
    "<": "triangle-left",
    ">": "triangle-right",
    "p": "M0-1.1L1.05-.34L.65.9H-.65L-1.05-.34Z",
    "X": "M0-.4L.65-1L1-.65L.4 0L1 .65L.65 1L0 .4L-.65 1L-1 .65L-.4 0L-1-.65L-.65-1Z",
    "*": "M0-1.3L.3-.4H1.25L.48.16L.77 1.05L0 .5L-.77 1.05L-.48.16L-1.25-.4H-.3Z",
}
STROKE_CHANNELS = {
    "stroke": "datum.theme_color",
    "strokeDash": "datum.dash_array",
    "strokeWidth": "datum.line_width",
}
MARKER_CHANNELS = {
    "shape": "datum.shape || 'circle'",
    "size": "!datum.shape ? 0 : datum.plot_type == 'line' ? 20 : 34",
    "fill": "datum.is_hollow ? null : datum.theme_color",
    "stroke": "datum.theme_color",
    "strokeWidth": 0.9,
}
# In dark mode, a color keeps its hue at a higher lightness, and a gray is inverted.
THEME_COLOR_TRANSFORM = {
    "type": "formula",
    "as": "theme_color",
    "expr": "!is_dark_mode ? datum.color : '' + (hcl(datum.color).c > 1"
    " ? hcl(hcl(datum.color).h, hcl(datum.color).c, 42 + 0.55 * hcl(datum.color).l)"
    " : hcl(0, 0, 95 - 0.6 * hcl(datum.color).l))",
}


def build_style_fields(series: Series) -> JsonObject:
    """Build the datum fields that encode the plot type and style of `series`.

    Args:
        series: The series to encode. This module's channels and transforms read the fields.
    """
    style = series.style
    plot_type = "color_mapped" if series.color_values else series.plot_type
    default_shape = "circle" if plot_type == "points" else ""
    return {
        "plot_type": plot_type,
        "color": style.color,
        "shape": MARKER_SHAPES[style.marker] or default_shape,
        "dash_array": DASH_ARRAYS[style.dash_pattern],
        "is_hollow": style.is_hollow,
        "line_width": style.line_width,
    }


def build_mark(mark_type: str, data_name: str, **channels: Any) -> JsonObject:
    """Build a Vega mark of `mark_type` that reads the data set `data_name`.

    Args:
        mark_type: A Vega mark type, such as "symbol".
        data_name: The name of the Vega data set that the mark reads.
        **channels: The encoding channels, as for `build_encoding`.
    """
    return {"type": mark_type, "from": {"data": data_name}, "encode": build_encoding(**channels)}


def build_encoding(**channels: Any) -> JsonObject:
    """Build a Vega mark's `encode` property from `channels`.

    Args:
        **channels: Each channel's value. A string is a Vega expression; other types are constants.
    """
    return {
        "update": {
            name: {"signal": value} if isinstance(value, str) else {"value": value}
            for name, value in channels.items()
        }
    }


def build_filtered_data(
    name: str, source_name: str, predicate: str, *transforms: JsonObject
) -> JsonObject:
    """Build a Vega data set with the rows of `source_name` that satisfy `predicate`.

    Args:
        name: The name of the new data set.
        source_name: The name of the data set to filter.
        predicate: A Vega expression that is true for the rows to keep.
        *transforms: Transforms to apply after the filter.
    """
    filter_transform = {"type": "filter", "expr": predicate}
    return {"name": name, "source": source_name, "transform": [filter_transform, *transforms]}


def build_series_facet(data_name: str, marks: list[JsonObject]) -> JsonObject:
    """Build a group mark that is instantiated once per series.

    Args:
        data_name: The name of the Vega data set to group by `series_index`.
        marks: The marks of each group, which read the facet's data set "series".
    """
    facet = {"name": "series", "data": data_name, "groupby": "series_index"}
    return {"type": "group", "from": {"facet": facet}, "marks": marks}


def wrap_text(text: str, max_length: int = 56) -> list[str]:
    """Wrap `text` into one or more lines of at most `max_length` characters.

    Args:
        text: The text, whose control characters are replaced with spaces.
        max_length: The maximum number of characters in a line.
    """
    return textwrap.wrap(replace_control_characters(text), max_length) or [""]


def estimate_text_width(texts: Sequence[str]) -> float:
    """Estimate the width in pixels of the longest line of `texts` after wrapping.

    The estimate only determines column counts. Vega measures the text that it lays out.

    Args:
        texts: The labels to measure.
    """
    line_lengths = [max(map(len, wrap_text(text))) for text in texts]
    return MEAN_CHARACTER_WIDTH * max(line_lengths, default=0)
