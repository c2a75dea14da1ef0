"""Vega scales and axes for one panel."""

from collections.abc import Sequence
from math import ceil, floor, log10

from scorbench.report.figure import Panel
from scorbench.report.formats.vega.marks import JsonObject, build_encoding, wrap_text

MAP_ASPECT_RATIO = 0.75  # Height divided by width.
# Over a narrower range, a logarithmic axis resembles a linear one, but has too few ticks.
MIN_LOG_RANGE_RATIO = 4
_PIXEL_RANGES = {"x": [0, {"signal": "width"}], "y": [{"signal": "height"}, 0]}


def is_embedding_map(panel: Panel) -> bool:
    """Return whether `panel` is a color-mapped scatter plot, whose axes need equal units.

    Args:
        panel: The panel to classify.
    """
    return bool(panel.color_scale_label) and not panel.y_categories


def build_scales(
    panel: Panel, x_values: list[float], y_values: list[float], bar_width: float
) -> tuple[JsonObject, JsonObject]:
    """Build the Vega x scale and y scale of `panel`.

    Args:
        panel: The source of the plot types, categories and logarithmic axes.
        x_values: The finite x coordinates of all its series.
        y_values: The finite y coordinates of all its series.
        bar_width: The width of a bar, in data units.
    """
    plot_types = {series.plot_type for series in panel.series}
    x_scale = _build_scale("x", panel, x_values, panel.x_categories)
    y_scale = _build_scale("y", panel, y_values, panel.y_categories)
    y_scale["reverse"] = bool(panel.y_categories)
    if "bars" in plot_types:
        x_scale["domain"] = [min(x_values) - bar_width / 2, max(x_values) + bar_width / 2]
        y_scale |= {"domain": [min(0, *y_values), max(0, *y_values) * 1.04], "padding": 0}
    if "lollipop" in plot_types and x_scale["type"] == "linear":
        x_scale |= {"domain": [min(0, *x_values) * 1.04, max(0, *x_values) * 1.04], "padding": 0}
    if is_embedding_map(panel):
        x_extent = max(x_values) - min(x_values)
        y_extent = max(y_values) - min(y_values)
        half_width = 0.55 * max(x_extent, y_extent / MAP_ASPECT_RATIO) or 1
        _resize_domain(x_scale, half_width)
        _resize_domain(y_scale, half_width * MAP_ASPECT_RATIO)
    return x_scale, y_scale


def _resize_domain(scale: JsonObject, half_extent: float) -> None:
    center = sum(scale["domain"]) / 2
    scale["domain"] = [center - half_extent, center + half_extent]
    scale["padding"] = 0


def _build_scale(
    axis_name: str, panel: Panel, values: list[float], categories: Sequence[str]
) -> JsonObject:
    coordinates = [*values, *range(len(categories))] or [1]
    minimum = min(coordinates)
    maximum = max(coordinates)
    if minimum == maximum:  # Widen an empty domain, so that the axis has tick labels.
        margin = (abs(minimum) or 1) / 20
        minimum -= margin
        maximum += margin
    is_logarithmic = axis_name in panel.log_axes and 0 < MIN_LOG_RANGE_RATIO * minimum < maximum
    return {
        "name": axis_name,
        "type": "log" if is_logarithmic else "linear",
        "domain": [minimum, maximum],
        "range": _PIXEL_RANGES[axis_name],
        "zero": False,
        "padding": 6,
    }


def build_axis(
    scale: JsonObject, title: str, categories: Sequence[str], coordinates: list[float]
) -> JsonObject:
    """Build the Vega axis definition for `scale`.

    Args:
        scale: A scale from `build_scales`.
        title: The axis title, or "" for none.
        categories: The tick labels of a categorical axis; empty for a numeric axis.
        coordinates: The coordinates of the data. If all are integers, so are the ticks.
    """
    axis_name = scale["name"]
    is_x_axis = axis_name == "x"
    label_expression = "format(datum.value, abs(datum.value) >= 1000 ? '~s' : '~r')"
    tick_options: JsonObject
    if categories:
        label_expression = f"{axis_name}_labels[datum.value]"
        tick_options = {"values": list(range(len(categories)))}
    elif scale["type"] == "log":
        tick_options = {"values": _compute_log_ticks(*scale["domain"])}
    else:
        tick_count_expression = "width / 40" if is_x_axis else "height / 25"
        tick_options = {"tickCount": {"signal": f"round(clamp({tick_count_expression}, 4, 6))"}}
        if all(float(value).is_integer() for value in coordinates):
            tick_options["tickMinStep"] = 1
    return {
        "scale": axis_name,
        "orient": "bottom" if is_x_axis else "left",
        "title": wrap_text(title, 40 if is_x_axis else 26) if title else None,
        "grid": not is_x_axis,
        "labelOverlap": "greedy",
        "labelSeparation": 3,
        "encode": {"labels": build_encoding(text=label_expression)},
        **tick_options,
    }


def _compute_log_ticks(minimum: float, maximum: float) -> list[float]:
    """Return log-spaced ticks for the decades that span `minimum` to `maximum`.

    Vega's default ticks cluster at the start of each decade.
    """
    decade_count = log10(maximum / minimum)
    if decade_count > 2.5:
        mantissas = [1]
    elif decade_count > 1.5:
        mantissas = [1, 3]
    else:
        mantissas = [1, 2, 3, 5]
    exponents = range(floor(log10(minimum)), ceil(log10(maximum)) + 1)
    return [float(f"{mantissa}e{exponent}") for exponent in exponents for mantissa in mantissas]
