"""Periods of time, and the text forms of their lengths and bounds."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from scorbench_models.base.durations import MIN_REAL_TIME
from scorbench_models.base.option_validation import InvalidOptionError, is_finite_number

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class TimeWindow(NamedTuple):
    """A half-open period, in Unix seconds.

    Attributes:
        start: The first time in the period.
        end: The first time after it.
    """

    start: float
    end: float

    def __str__(self) -> str:
        return f"{format_time(self.start)} to {format_time(self.end)}"

    def contains(self, timestamps: np.ndarray) -> np.ndarray:
        """Return a mask of the timestamps that are in the period.

        Args:
            timestamps: Unix times in seconds.
        """
        return (timestamps >= self.start) & (timestamps < self.end)


def parse_time(option_name: str, value: object) -> float:
    """Return a point in time as Unix seconds.

    Args:
        option_name: The option's name, for the error message.
        value: Unix seconds, a date or time object, or ISO 8601 text. The default zone is UTC.

    Raises:
        InputError: `value` is none of these.
    """
    try:
        if is_finite_number(value) and float(str(value)) >= MIN_REAL_TIME:
            time = datetime.fromtimestamp(float(str(value)), UTC)
        else:
            time = datetime.fromisoformat(str(value))
    except ValueError, OverflowError, OSError:
        expected = "a date such as 2024-03-31, a time such as 2024-03-31T12:00, or Unix seconds"
        raise InvalidOptionError(option_name, expected, value) from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def format_time(unix_seconds: float) -> str:
    """Format a point in time as ISO 8601 text in UTC, without the time of day at midnight.

    Args:
        unix_seconds: The time. If no calendar date represents it, the number is returned.
    """
    try:
        time = _EPOCH + timedelta(seconds=float(unix_seconds))
    except OverflowError:
        return f"{unix_seconds:.15g}"
    return time.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")
