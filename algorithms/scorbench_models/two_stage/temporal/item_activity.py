"""The popularity of items as of any time, from the events up to that time alone."""

from typing import NamedTuple

import numpy as np

from scorbench_models.base.fitted_state import validate_array
from scorbench_models.data.histories import Histories
from scorbench_models.numerics.grouping import sort_by_group
from scorbench_models.numerics.jit import kernel
from scorbench_models.two_stage.temporal.time_axis import AGE_SCALE

# Half-lives as shares of the time span of the data, so that they suit hours as well as years.
HALF_LIVES = 1 / np.array([2048.0, 512.0, 128.0, 32.0, 8.0])
RECENT_INDEX = 2  # The half-life of the recent popularity: three days in a year of events.
IDLE_SCALE = 10 * AGE_SCALE


class ItemActivity(NamedTuple):
    """The events of each item in time order, with running decayed counts.

    Attributes:
        indptr: The events of item `i` are the entries `indptr[i] : indptr[i + 1]`.
        times: The time of each event, in the unit of `HALF_LIVES`.
        decayed_counts: Events x `HALF_LIVES`: the item's decayed count just after the event.
    """

    indptr: np.ndarray
    times: np.ndarray
    decayed_counts: np.ndarray

    @classmethod
    def from_histories(cls, histories: Histories) -> ItemActivity:
        """Index events by item.

        Args:
            histories: The events, with timestamps in the unit of `HALF_LIVES`.
        """
        time_order = np.argsort(histories.timestamps, kind="stable")
        indptr, item_order = sort_by_group(histories.items[time_order], histories.n_items)
        times = histories.timestamps[time_order[item_order]]
        return cls(indptr, times, _accumulate_counts(indptr, times))

    def compute_statistics(self, item_indices: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return requests x items x statistics, which are 0 before an item's first event.

        They are the decayed counts, the total count, and the scaled times since the item's first
        and last event.

        Args:
            item_indices: Requests x items.
            times: The time of each request.
        """
        return _look_up_statistics(self, item_indices, times)

    def compute_recent_shares(self) -> np.ndarray:
        """Return each item's positive share of the latest events."""
        item_indices = np.arange(len(self.indptr) - 1, dtype=np.int32)[None]
        counts = self.compute_statistics(item_indices, self.times.max(keepdims=True))[0]
        weights = counts[:, RECENT_INDEX] + 0.01 * counts[:, len(HALF_LIVES) - 1] + 1e-3
        return weights / weights.sum()

    def validate_arrays(self, item_count: int) -> None:
        """Raise `ValueError` if an array would cause an out-of-bounds read.

        Args:
            item_count: The number of items in the train set.
        """
        event_count = len(self.times)
        validate_array("indptr", self.indptr, np.int64, item_count + 1)
        validate_array("times", self.times, np.float64, event_count)
        validate_array(
            "decayed_counts", self.decayed_counts, np.float32, event_count, len(HALF_LIVES)
        )
        if np.diff(self.indptr, prepend=0, append=event_count).min() < 0:
            raise ValueError(
                f"indptr is invalid, expected non-decreasing offsets in 0..{event_count:,}."
            )


@kernel
def _accumulate_counts(indptr: np.ndarray, times: np.ndarray) -> np.ndarray:
    counts = np.ones((len(times), len(HALF_LIVES)), np.float32)
    for item in range(len(indptr) - 1):
        for entry in range(indptr[item] + 1, indptr[item + 1]):
            for k in range(len(HALF_LIVES)):
                decay = np.exp2((times[entry - 1] - times[entry]) / HALF_LIVES[k])
                counts[entry, k] += decay * counts[entry - 1, k]
    return counts


@kernel
def _look_up_statistics(
    activity: ItemActivity, item_indices: np.ndarray, request_times: np.ndarray
) -> np.ndarray:
    indptr, times, decayed_counts = activity
    scale_count = len(HALF_LIVES)
    statistics = np.zeros((*item_indices.shape, scale_count + 3), np.float32)
    for row, time in enumerate(request_times):
        for slot, item in enumerate(item_indices[row]):
            start = indptr[item]
            count = np.searchsorted(times[start : indptr[item + 1]], time, side="right")
            if count == 0:
                continue
            idle_time = time - times[start + count - 1]
            for k in range(scale_count):
                decay = np.exp2(np.float32(max(-idle_time / HALF_LIVES[k], -60)))
                statistics[row, slot, k] = decay * decayed_counts[start + count - 1, k]
            statistics[row, slot, scale_count] = count
            statistics[row, slot, scale_count + 1] = AGE_SCALE * (time - times[start])
            statistics[row, slot, scale_count + 2] = IDLE_SCALE * idle_time
    return statistics
