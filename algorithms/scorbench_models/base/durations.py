"""Durations as text, and the test of whether timestamps measure real time."""

import re
from datetime import timedelta

import numpy as np

from scorbench_models.base.option_validation import InvalidOptionError
from scorbench_models.data.parsing.timestamps import SECONDS_PER_DAY, UNIX_SECONDS_RANGE

# Smaller numbers would be Unix times before March 1973, so they are ranks, days or other counters.
MIN_REAL_TIME = UNIX_SECONDS_RANGE[0]
SPAN_START_QUANTILE = 0.01  # It ignores a few invalid early dates.
MAX_DURATION_SECONDS = 100 * 365 * SECONDS_PER_DAY
SECONDS_PER_UNIT = {"w": 7 * SECONDS_PER_DAY, "d": SECONDS_PER_DAY, "h": 3_600, "min": 60, "s": 1}
DURATION_PATTERN = re.compile(
    r"(?i)(?P<count>\d+(\.\d+)?) *(?:(?P<w>w|weeks?)|(?P<d>d|days?)|(?P<h>h|hours?)"
    r"|(?P<min>mins?|minutes?)|(?P<s>s|seconds?))"
)


def has_real_times(timestamps: np.ndarray) -> bool:
    """Return whether most timestamps are Unix times, as opposed to numbers that give an order.

    Args:
        timestamps: The timestamps, with NaN where one is missing.
    """
    real_count = np.count_nonzero(timestamps >= MIN_REAL_TIME)
    return bool(real_count > np.count_nonzero(timestamps < MIN_REAL_TIME))


def parse_duration(option_name: str, value: object) -> int:
    """Return a duration in seconds.

    Args:
        option_name: The option's name, for the error message.
        value: Text such as "14d" or "2 weeks", or a `timedelta`.

    Raises:
        InputError: `value` has no unit, or is not between a second and a century.
    """
    seconds = 0.0
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif match := DURATION_PATTERN.fullmatch(str(value).strip()):
        seconds = float(match["count"]) * SECONDS_PER_UNIT[str(match.lastgroup)]
    if not 1 <= seconds <= MAX_DURATION_SECONDS:
        expected = "a positive number with the unit s, min, h, d or w, such as 14d"
        raise InvalidOptionError(option_name, expected, value)
    return round(seconds)


def format_duration(seconds: int) -> str:
    """Format a duration in the largest unit, up to days, that divides it.

    Args:
        seconds: The positive duration.
    """
    unit = next(unit for unit in ("d", "h", "min", "s") if seconds % SECONDS_PER_UNIT[unit] == 0)
    return f"{seconds // SECONDS_PER_UNIT[unit]}{unit}"
