"""The formatting of numbers and enumerations, shared by the terminal and the report."""

from collections.abc import Callable, Iterable

MINUS_SIGN = "−"


def format_enumeration(words: Iterable[str], max_count: int = 8) -> str:
    """Join the distinct `words` as in "a, b and c".

    Args:
        words: The elements, in order.
        max_count: The maximum number of elements. Any excess is abbreviated, as "3 more".
    """
    elements = list(dict.fromkeys(words))
    if len(elements) > max_count:
        omitted_count = len(elements) - max_count + 1
        elements[max_count - 1 :] = [f"{omitted_count} more"]
    return " and ".join(filter(None, [", ".join(elements[:-1]), *elements[-1:]]))


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by the singular or plural of `noun`: "1 run" or "1,200 runs".

    Args:
        count: The integer to format, with thousands separators.
        noun: A singular noun with a regular plural.
    """
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_decimal(value: float) -> str:
    """Return `value` with four decimal places.

    Args:
        value: A score.
    """
    return f"{value:.4f}"


def format_signed_decimal(value: float, decimal_places: int = 4) -> str:
    """Return `value` with a plus sign or a typographic minus sign.

    Args:
        value: A difference of scores.
        decimal_places: The number of digits after the decimal point.
    """
    return f"{value:+z.{decimal_places}f}".replace("-", MINUS_SIGN)


def format_score(value: float) -> str:
    """Return `value` with four decimal places if its magnitude is below 10, and else with one.

    Args:
        value: A metric value, such as a recall, an RMSE or a mean popularity.
    """
    return format_decimal(value) if abs(value) < 10 else f"{value:,.1f}"


def format_interval(low: float, high: float) -> str:
    """Return "[low, high]" with four decimal places and typographic minus signs.

    Args:
        low: The lower bound.
        high: The upper bound.
    """
    return f"[{low:z.4f}, {high:z.4f}]".replace("-", MINUS_SIGN)


def format_standard_deviation(
    standard_deviation: float | None, format_value: Callable[[float], str]
) -> str:
    """Return "± deviation", or "" if it rounds to zero, as for a deterministic fit on one split.

    Args:
        standard_deviation: The standard deviation of a cell, or None for a single run.
        format_value: The function that formats the mean of the cell.
    """
    text = format_value(standard_deviation or 0)
    return "" if text == format_value(0) else f"± {text}"
