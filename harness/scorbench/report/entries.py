"""Constructors of table entries. A numeric entry's `value` is rounded like its text."""

from scorbench.report.table import Entry
from scorbench.report.text_format import format_percent

MISSING_ENTRY = Entry("–", is_missing=True)


def make_text_entries(*texts: str) -> list[Entry]:
    """Create one entry without a numeric value for each string in `texts`.

    Args:
        *texts: The text of each entry.
    """
    return [Entry(text) for text in texts]


def make_decimal_entry(value: float, decimal_places: int = 4) -> Entry:
    """Create an entry that shows `value` in fixed-point notation, such as "0.9123".

    Args:
        value: The number to display.
        decimal_places: The number of decimal places.
    """
    return Entry(f"{value:.{decimal_places}f}", _round_value(value, decimal_places))


def make_count_entry(count: float) -> Entry:
    """Create an entry that shows `count` with thousands separators, such as "1,234".

    Args:
        count: A count, or a mean of counts, which is rounded to an integer.
    """
    return Entry(f"{count:,.0f}", _round_value(count, 0))


def make_signed_entry(
    value: float, decimal_places: int = 4, *, has_plus_sign: bool = True
) -> Entry:
    """Create an entry that shows `value` with its sign, such as "+0.0120" or "−0.0120".

    Args:
        value: The number to display.
        decimal_places: The number of decimal places.
        has_plus_sign: Whether a non-negative number is prefixed with "+".
    """
    sign_option = "+" if has_plus_sign else "-"
    text = f"{value:{sign_option}z.{decimal_places}f}".replace("-", "−")
    return Entry(
        text, _round_value(value, decimal_places) + 0.0
    )  # The addition turns -0.0 into 0.0.


def make_percent_entry(fraction: float, decimal_places: int = 2) -> Entry:
    """Create an entry with the text of a percentage, such as "33.30%", and `fraction` as value.

    Args:
        fraction: The value, where 1 is 100%.
        decimal_places: The number of decimal places of the percentage.
    """
    percentage = _round_value(100 * fraction, decimal_places)
    return Entry(
        format_percent(fraction, decimal_places), round(percentage / 100, decimal_places + 2)
    )


def _round_value(value: float, decimal_places: int) -> float:
    """Round `value` to `decimal_places` as string formatting does.

    The conversion to `float` is required, because NumPy scalars round ties differently.
    """
    return round(float(value), decimal_places)
