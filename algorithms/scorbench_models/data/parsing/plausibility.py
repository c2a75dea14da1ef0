"""Heuristics that reject values which are unlikely to be ratings on one scale.

Ratings are rescaled by their range, so a single outlier would distort all other ratings.
"""

import numpy as np
import pandas as pd

from scorbench_models.data.parsing.errors import ReadOptionError

MIN_INLIER_COUNT = 8  # Fewer ratings do not define a scale against which to detect outliers.
MIN_UNIX_TIME = 1e8  # March 1973.
MAX_LISTED_OUTLIERS = 9


def check_ratings_plausible(ratings: np.ndarray, source_name: str, position: int) -> None:
    """Reject ratings that look like Unix times or counts, or that contain outliers.

    Args:
        ratings: The values of the rating column.
        source_name: The file or frame, for the error message.
        position: The 1-based position of the column in the source.

    Raises:
        ReadOptionError: With the options that select each possible interpretation.
    """
    histogram = pd.Series(ratings, copy=False).value_counts(sort=False).sort_index()
    levels = histogram.index.to_numpy(np.float64)
    counts = histogram.to_numpy()
    median = levels[np.searchsorted(counts.cumsum(), len(ratings) / 2)]
    low = _format_rating(levels[0])
    high = _format_rating(levels[-1])
    scale_hint = f"If they are all ratings, set read.scale=[{low},{high}]."
    if median >= MIN_UNIX_TIME:
        raise ReadOptionError(
            f"{source_name}: column {position} has the range {low}..{high}, typical of Unix times, "
            "and may not be the ratings. For implicit feedback, set read.rating=false "
            f"read.timestamp={position}. If the ratings are in another column, set read.rating=N. "
            f"{scale_hint}"
        )
    if _is_count_distribution(levels, counts, median):
        raise ReadOptionError(
            f"{source_name}: column {position} has the range {low}..{high} and the median "
            f"{median:g}, typical of counts, and may not be the ratings. For counts, set "
            f"read.rating=false read.weight={position}. {scale_hint}"
        )
    is_outlier = _find_outlier_levels(levels, counts)
    if not is_outlier.any():
        return
    inliers = levels[~is_outlier]
    outliers = [_format_rating(level) for level in levels[is_outlier][:MAX_LISTED_OUTLIERS]]
    outlier_list_text = ", ".join(outliers)
    if is_outlier.sum() > MAX_LISTED_OUTLIERS:
        outlier_list_text += ", ..."
    unrated_value = outliers[0] if len(outliers) == 1 else f"[{','.join(outliers)}]"
    raise ReadOptionError(
        f"{source_name}: {counts[is_outlier].sum():,} of {len(ratings):,} ratings are "
        f"{outlier_list_text}, outside the range {inliers[0]:g}..{inliers[-1]:g} of the other "
        f'ratings. If that means "not rated", or is an error, set read.unrated={unrated_value}. '
        f"{scale_hint}"
    )


def _format_rating(level: float) -> str:
    """Return the shortest string that parses to the same float32 as `level`."""
    return np.format_float_positional(np.float32(level), trim="-")


def _is_count_distribution(levels: np.ndarray, counts: np.ndarray, median: float) -> bool:
    """Return whether the `counts` of `levels` peak near the minimum and have a long right tail."""
    low = levels[0]
    high = levels[-1]
    if low == 1 and high > 5 and len(levels) > 5 and counts[0] >= max(50, counts.sum() / 2):
        is_decreasing = (np.diff(counts[:4]) < 0).all() and (np.diff(levels[:4]) == 1).all()
        if is_decreasing and counts[levels > 5].sum() <= 0.05 * counts.sum():
            return True
    if low < 0 or high <= 10 or len(levels) <= 10 or counts.sum() < 20:
        return False
    # The tail must remain without the maximum. Otherwise the maximum is only an outlier.
    high = levels[-2]
    upper_half_fraction = counts[:-1][levels[:-1] > (low + high) / 2].sum() / counts.sum()
    # Rating scales up to 100 are common, so they need a thinner tail to be rejected.
    max_tail_fraction = 0.05 if high <= 100 else 0.1
    has_low_median = median - low <= 0.2 * (high - low)
    return bool(high > 10 and has_low_median and upper_half_fraction <= max_tail_fraction)


def _find_outlier_levels(levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return a mask of the sorted `levels` that are outliers or sentinels, given their `counts`."""
    is_outlier = np.zeros(len(levels), dtype=bool)
    if levels[-1] > 5 and (high_outlier_count := _count_high_outliers(levels, counts)):
        is_outlier[-high_outlier_count:] = True
    elif levels[0] < -5 and (
        low_outlier_count := _count_high_outliers(-levels[::-1], counts[::-1])
    ):
        is_outlier[:low_outlier_count] = True
    elif len(levels) > 3 and counts[1:].sum() >= MIN_INLIER_COUNT:
        is_outlier[0] = _is_lowest_level_sentinel(levels, counts)
    return is_outlier


def _is_lowest_level_sentinel(levels: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether `levels[0]` is a sentinel for "not rated", such as 0 or -1."""
    lowest_level = levels[0]
    if lowest_level != 0:
        return lowest_level < 0 <= levels[1] and lowest_level % 1 == 0 and levels[-1] > 3
    # On a real scale, the levels next to a frequent endpoint are frequent too.
    zero_fraction = counts[0] / counts.sum()
    neighbor_count = counts[1:][levels[1:] <= max(1, levels[-1] / 4)].sum()
    min_ratio = 2 if zero_fraction >= 0.25 else 3
    # Two standard deviations are subtracted, to allow for sampling noise in a small file.
    zero_count_lower_bound = counts[0] - 2 * np.sqrt(counts[0])
    return (
        counts[0] >= MIN_INLIER_COUNT
        and zero_fraction >= 0.1
        and zero_count_lower_bound > min_ratio * neighbor_count
    )


def _count_high_outliers(levels: np.ndarray, counts: np.ndarray) -> int:
    """Return the number of `levels` above the first gap that is too wide for a rating scale."""
    # Each array has one entry for each gap between adjacent levels.
    gaps = np.diff(levels)
    range_below = levels[:-1] - levels[0]
    row_count_below = counts.cumsum()[:-1]
    level_count_below = np.arange(1, len(levels))
    level_count_above = np.arange(len(levels) - 1, 0, -1)
    fraction_above = 1 - row_count_below / counts.sum()
    mean_step = range_below / np.maximum(level_count_below - 1, 1)

    is_rare = (fraction_above <= 0.05) & (gaps > range_below)
    is_sentinel = (
        (level_count_above == 1)
        & (level_count_below >= 4)
        & (gaps >= range_below)
        & (row_count_below >= 20)
    )
    is_distant = (
        ((level_count_above == 1) | (fraction_above <= 0.5))
        & (gaps > 3 * range_below)
        & (levels[-1] > 10)
    )
    # A short scale with a frequent top level and almost no rows above it, such as a 7 among 1..5.
    is_past_endpoint = (
        (level_count_below <= 11)
        & (gaps > 1.5 * mean_step)
        & (counts[:-1] > 0.05 * row_count_below)
        & (fraction_above < 0.002)
    )
    is_cutoff = (level_count_below >= 2) & (row_count_below >= MIN_INLIER_COUNT)
    is_cutoff &= is_rare | is_sentinel | is_distant | is_past_endpoint
    is_cutoff |= (
        (level_count_below >= 3)
        & (level_count_above == 1)
        & (gaps > 10 * range_below)
        & (levels[:-1] <= 10)
    )
    return int(level_count_above[np.argmax(is_cutoff)]) if is_cutoff.any() else 0
