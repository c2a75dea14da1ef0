"""The unit-free time axis on which all temporal features are computed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scorbench_models.base.durations import SPAN_START_QUANTILE
from scorbench_models.data.histories import Histories
from scorbench_models.data.queries import Queries

AGE_SCALE = 300.0  # It converts a time on this axis to about days, in a year of events.


class TimeAxis(NamedTuple):
    """A linear map of timestamps, by which the training events span about -1 to 0.

    Attributes:
        end_time: The timestamp of the last training event.
        span: The length of the training period, or 1 if all timestamps are equal.
        first_time: The timestamp of the first training event. Undated and earlier events get it.
    """

    end_time: float
    span: float
    first_time: float

    @classmethod
    def from_timestamps(cls, timestamps: np.ndarray) -> TimeAxis:
        """Fit the axis.

        Args:
            timestamps: The timestamps of the training events, at least one of which is not NaN.
        """
        first_time, start_time, end_time = np.nanquantile(
            timestamps, [0, SPAN_START_QUANTILE, 1]
        ).tolist()
        return cls(end_time, end_time - start_time or end_time - first_time or 1.0, first_time)

    def convert_histories(self, histories: Histories) -> Histories:
        """Return `histories` with timestamps on this axis, none of which is NaN.

        Args:
            histories: Events in time order, with the undated events first.
        """
        timestamps = np.fmax(histories.timestamps, self.first_time)
        return replace(histories, timestamps=(timestamps - self.end_time) / self.span)

    def convert_queries(self, queries: Queries) -> Queries:
        """Return `queries` on this axis. No request is earlier than its history's last event.

        Args:
            queries: Requests with at least one event each.
        """
        histories = self.convert_histories(queries.histories)
        times = np.fmax((queries.times - self.end_time) / self.span, histories.last_timestamps)
        return Queries(queries.users, histories, times)
