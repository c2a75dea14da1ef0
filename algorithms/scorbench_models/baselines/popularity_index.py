"""Exponentially decayed item popularity, as of any point in time."""

from typing import NamedTuple

import numpy as np

MIN_CHECKPOINT_INTERVAL = 1024


class PopularityIndex(NamedTuple):
    """A log of events with checkpoints of the decayed count of each item.

    A lookup adds the events since the last checkpoint. The interval is proportional to the number
    of items, so a lookup is linear in the items, and the checkpoints are linear in the events.

    Attributes:
        items: The item index of each event.
        timestamps: The time of each event, in ascending order.
        half_life: The age at which an event has half its weight, in the unit of `timestamps`.
        checkpoint_interval: The number of events between two checkpoints.
        checkpoints: Row `k` has the counts of the first `k * checkpoint_interval` events, decayed
            to the time of the last of them.
    """

    items: np.ndarray
    timestamps: np.ndarray
    half_life: float
    checkpoint_interval: int
    checkpoints: np.ndarray

    @classmethod
    def from_events(
        cls, items: np.ndarray, timestamps: np.ndarray, item_count: int, half_life: float
    ) -> PopularityIndex:
        """Build the index.

        Args:
            items: The item index of each event.
            timestamps: The time of each event, in ascending order and without NaN.
            item_count: The number of items.
            half_life: The age at which an event has half its weight, in the unit of `timestamps`.
        """
        interval = max(item_count // 2, MIN_CHECKPOINT_INTERVAL)
        checkpoints = np.zeros((len(items) // interval + 1, item_count))
        index = cls(items, timestamps, half_life, interval, checkpoints)
        for checkpoint in range(1, len(checkpoints)):
            checkpoints[checkpoint] = index._count_events(checkpoint - 1, checkpoint * interval)
        return index

    def compute_popularity(self, times: np.ndarray) -> np.ndarray:
        """Return each item's decayed count of the events up to each time, relative to the maximum.

        Args:
            times: The times of the requests. NaN means that all events count.

        Returns:
            A float64 times x items array, or a single row if the same events count at all times.
            A row is zero if its time precedes all events.
        """
        event_counts = np.searchsorted(self.timestamps, times, side="right")  # NaN sorts last.
        if len(event_counts) and np.ptp(event_counts) == 0:
            event_counts = event_counts[:1]
        popularity = np.zeros((len(event_counts), self.checkpoints.shape[1]))
        for row in np.flatnonzero(event_counts):
            event_count = event_counts[row]
            counts = self._count_events((event_count - 1) // self.checkpoint_interval, event_count)
            np.multiply(counts, 1 / counts.max(), out=popularity[row])
        return popularity

    def _count_events(self, checkpoint: int, event_count: int) -> np.ndarray:
        """Return the counts of the first `event_count` events, decayed to the last of them."""
        start = checkpoint * self.checkpoint_interval
        end_time = self.timestamps[event_count - 1]
        checkpoint_age = end_time - self.timestamps[max(start - 1, 0)]
        counts = self.checkpoints[checkpoint] * np.exp2(-checkpoint_age / self.half_life)
        weights = np.exp2((self.timestamps[start:event_count] - end_time) / self.half_life)
        np.add.at(counts, self.items[start:event_count], weights)
        return counts
