"""Detection of ratings that cover only the top of their scale, as after a filter such as `>= 4`.

Their range would be taken as the scale, so the lowest of them would count as dislikes.
"""

import math
from typing import Literal, NamedTuple

import pandas as pd

from scorbench_models.runtime.errors import InputError

Interface = Literal["command_line", "compare", "fit"]

CONVENTIONAL_SCALES = ((0, 1), (1, 5), (1, 7), (1, 10), (0, 20), (0, 100))
# A small sample can omit low ratings by chance. Above these sizes, the probability is about 0.001.
MIN_ROW_COUNT = 50  # For ratings that are all in the upper half of the scale.
MIN_BOTTOM_ROW_COUNT = 30  # For other ratings: rows in the lowest quarter of their range.


class OptionSyntax(NamedTuple):
    """Format strings for the options that resolve a truncated scale, in one interface.

    Attributes:
        implicit_option: The option that reads the rows as implicit feedback.
        scale_template: The option that declares the scale, with placeholders for both endpoints.
        min_rating_template: The option that sets a threshold, or None if the interface has none.
    """

    implicit_option: str
    scale_template: str
    min_rating_template: str | None


SYNTAX_BY_INTERFACE = {
    "command_line": OptionSyntax("read.rating=false", "read.scale=[{:g},{:g}]", "min_rating={:g}"),
    "compare": OptionSyntax(
        'read={"rating": False}',
        'read={{"scale": ({:g}, {:g})}}',
        "min_rating={:g}",
    ),
    "fit": OptionSyntax(
        "fit(Ratings.from_frame(frame, rating=False))", "fit(frame, scale=({:g}, {:g}))", None
    ),
}


def check_scale_not_truncated(
    level_counts: pd.Series, source_name: str, interface: Interface
) -> None:
    """Raise `InputError`, with the option for each interpretation, if low ratings are absent.

    Args:
        level_counts: The number of rows with each rating, lowest rating first.
        source_name: The file or frame, for the error message.
        interface: The interface whose option syntax the message uses.
    """
    full_scale = _find_full_scale(level_counts)
    if full_scale is None:
        return
    low, high = level_counts.index[[0, -1]]
    full_low, full_high = full_scale
    syntax = SYNTAX_BY_INTERFACE[interface]
    alternatives = [
        f"{syntax.implicit_option} counts every row as an interaction",
        f"{syntax.scale_template.format(*full_scale)} keeps them as ratings on the full scale",
    ]
    if syntax.min_rating_template:
        threshold = full_low + 0.75 * (full_high - full_low)  # Corresponds to 4 on 1..5.
        threshold = max(low, math.ceil(threshold) if full_high > 1 else threshold)
        option = syntax.min_rating_template.format(threshold)
        alternatives.append(f"{option} counts the ratings from {threshold:g} on as interactions")
    alternatives.append(
        f"{syntax.scale_template.format(low, high)} declares this range as the full scale"
    )
    raise InputError(
        f"{source_name}: all {level_counts.sum():,} ratings are in {low:g}..{high:g}, which may be "
        f"the top of the scale {full_low}..{full_high}. On a scale that starts at {low:g}, that "
        "rating is a dislike. Choose one:" + "".join(f"\n  {option}" for option in alternatives)
    )


def _find_full_scale(level_counts: pd.Series) -> tuple[int, int] | None:
    """Return the conventional scale of which `level_counts` covers only the top, or None."""
    low, high = level_counts.index[[0, -1]]
    scale = next(
        (scale for scale in CONVENTIONAL_SCALES if 0.8 * scale[1] <= high <= scale[1]), None
    )
    if scale is None or low == high:
        return None
    is_in_upper_half = low > high / 2 and level_counts.sum() >= MIN_ROW_COUNT
    bottom_row_count = level_counts[level_counts.index <= low + (high - low) / 4].sum()
    has_lower_cutoff = low >= 0.3 * high and bottom_row_count >= MIN_BOTTOM_ROW_COUNT
    return scale if is_in_upper_half or has_lower_cutoff else None
