"""The rolling backtest, and the choice of a horizon that suits a data set."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import override

import numpy as np
import pandas as pd

from scorbench.data.dataset import Dataset
from scorbench.data.splits.base import (
    Split,
    SplitRows,
)
from scorbench.data.splits.temporal import require_timestamps
from scorbench.data.time_window import TimeWindow, format_time, parse_time
from scorbench_models import Ratings
from scorbench_models.base.durations import (
    SPAN_START_QUANTILE,
    format_duration,
    has_real_times,
    parse_duration,
)
from scorbench_models.base.hyperparameters import setting
from scorbench_models.runtime.errors import InputError

# The horizons of a default backtest. The multiples of a week have no weekday effect.
DEFAULT_HORIZONS = ("1min", "10min", "1h", "6h", "1d", "7d", "14d", "28d", "91d", "182d", "364d")
MAX_PREFERRED_HORIZON = "28d"
PREFERRED_SPAN_SHARE = 1 / 25  # The preferred horizon for a year of events is 14 days.
MAX_HELD_OUT_SPAN_SHARE = 1 / 2  # For the test windows and the validation window together.
# The returning users in each window.
PREFERRED_USER_COUNT = 50
MIN_USER_COUNT = 5


@dataclass(frozen=True, kw_only=True)
class Rolling(Split):
    """A backtest on consecutive windows of time. Each is trained on all events before it.

    Attributes:
        window_count: The number of windows. Each is a separate run, and the earliest is fold 0.
        horizon: The length of a window, as a number and a unit: s, min, h, d or w.
        end: The exclusive end of the last window, as an ISO 8601 date or time, in UTC unless it has
            an offset. None means just after the last event.
    """

    window_count: int = setting(3, low=1, high=1000)
    horizon: str = "14d"
    end: str | None = None

    is_temporal = True
    is_random = False

    def __post_init__(self) -> None:
        super().__post_init__()
        # Equal values get one spelling, because it is part of a run's key.
        horizon_seconds = parse_duration("split.horizon", self.horizon)
        object.__setattr__(self, "horizon", format_duration(horizon_seconds))
        if self.end is not None:
            object.__setattr__(self, "end", format_time(parse_time("split.end", self.end)))

    @property
    @override
    def n_folds(self) -> int:
        return self.window_count

    @property
    @override
    def prediction_horizon(self) -> str:
        return self.horizon

    @override
    def create_validation_split(self, validation_share: float) -> Split:
        return Rolling(window_count=1, horizon=self.horizon)

    @override
    def describe(self) -> str:
        description = f"backtest ({self.window_count} × {self.horizon}"
        return f"{description})" if self.end is None else f"{description} until {self.end})"

    def get_window(self, last_time: float, fold: int) -> TimeWindow:
        """Return the period of one fold's test events.

        Args:
            last_time: The Unix time of the data set's last event, in seconds.
            fold: The zero-based window index.
        """
        end = math.floor(last_time) + 1 if self.end is None else parse_time("split.end", self.end)
        horizon_seconds = parse_duration("split.horizon", self.horizon)
        start = end - (self.window_count - fold) * horizon_seconds
        return TimeWindow(start, start + horizon_seconds)

    @override
    def _select_rows(self, dataset: Dataset, rng: np.random.Generator, fold: int) -> SplitRows:
        timestamps = require_timestamps(dataset)
        if not has_real_times(timestamps):
            raise InputError(
                f"split.horizon={self.horizon} requires dates or Unix times, but the timestamps "
                f"range from {timestamps.min():.15g} to {timestamps.max():.15g}, so they give only "
                "an order. Use split=temporal or split=leave_one_out, or convert them to dates."
            )
        window = self.get_window(timestamps.max(), fold)
        # Only the training rows are shuffled, so their order does not depend on later events.
        train_rows = rng.permutation(np.flatnonzero(timestamps < window.start).astype(np.int32))
        test_rows = np.flatnonzero(window.contains(timestamps))
        if not _count_returning_users(dataset.ratings, window):
            raise InputError(
                f"The backtest window {window} has {len(test_rows):,} events and "
                f"{len(train_rows):,} before it, but no user has events in both. The data spans "
                f"{format_time(timestamps.min())} to {format_time(timestamps.max())}. Change "
                "split.horizon, split.window_count or split.end."
            )
        return SplitRows(train_rows, test_rows, window=window)


def choose_backtest(events: Ratings, is_interaction: np.ndarray) -> Rolling | None:
    """Return a backtest whose horizon suits the span of `events`, or None if none is possible.

    The horizon is about 1/25 of the span, and at most 28 days. It is lengthened while a window has
    few returning users.

    Args:
        events: Events with real timestamps, none of which is missing.
        is_interaction: True for each event that can make its user a returning one.
    """
    assert events.timestamps is not None
    span_seconds = events.end_time - np.quantile(events.timestamps, SPAN_START_QUANTILE)
    preferred_seconds = min(
        PREFERRED_SPAN_SHARE * span_seconds, parse_duration("horizon", MAX_PREFERRED_HORIZON)
    )
    durations = [parse_duration("horizon", horizon) for horizon in DEFAULT_HORIZONS]
    first_index = max(bisect_right(durations, preferred_seconds) - 1, 0)
    window_count = Rolling.window_count + 1  # The validation window precedes the first test window.
    stop_index = bisect_right(durations, MAX_HELD_OUT_SPAN_SHARE * span_seconds / window_count)
    interactions = events.take(is_interaction)
    best_backtest = None
    best_user_count = MIN_USER_COUNT - 1
    for horizon in DEFAULT_HORIZONS[first_index:stop_index]:
        backtest = Rolling(window_count=window_count, horizon=horizon)
        user_count = min(
            _count_returning_users(interactions, backtest.get_window(events.end_time, fold))
            for fold in range(window_count)
        )
        if user_count > best_user_count:
            best_backtest = Rolling(horizon=horizon)
            best_user_count = user_count
        if user_count >= PREFERRED_USER_COUNT:
            break
    return best_backtest


def _count_returning_users(events: Ratings, window: TimeWindow) -> int:
    """Return the number of users with events both in `window` and before it."""
    assert events.timestamps is not None
    has_earlier_event = np.zeros(events.n_users, dtype=bool)
    has_earlier_event[events.users[events.timestamps < window.start]] = True
    window_users = pd.unique(events.users[window.contains(events.timestamps)])
    return int(np.count_nonzero(has_earlier_event[window_users]))
