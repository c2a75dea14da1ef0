"""The events of several users, each in time order, in compressed sparse row layout."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from scorbench_models.numerics.grouping import count_by_group, enumerate_segments, sort_by_group


@dataclass(frozen=True, eq=False)
class Histories:
    """One sequence of events per row, oldest first. An item may occur several times in a row.

    The events of row `r` are at the positions `indptr[r] : indptr[r + 1]` of the other arrays.

    Attributes:
        indptr: The int64 offset of each row, followed by the total number of events.
        items: The int32 item index of each event.
        values: The float32 rating of each event on the common scale, or its positive weight.
        timestamps: The float64 Unix time of each event in seconds, or NaN where it is unknown.
        n_items: The number of items in the vocabulary.
        rated: Whether `values` are ratings, as opposed to the weights of implicit feedback.
    """

    indptr: np.ndarray
    items: np.ndarray
    values: np.ndarray
    timestamps: np.ndarray
    n_items: int
    rated: bool

    @classmethod
    def from_events(
        cls,
        rows: np.ndarray,
        items: np.ndarray,
        values: np.ndarray,
        timestamps: np.ndarray | None,
        shape: tuple[int, int],
        rated: bool,
    ) -> Histories:
        """Group events by row. Within a row, they keep their order.

        Args:
            rows: The row index of each event.
            items: The item index of each event.
            values: The rating or weight of each event.
            timestamps: The Unix time of each event in seconds, or None.
            shape: The number of rows and the number of items.
            rated: Whether `values` are ratings.
        """
        row_count, item_count = shape
        indptr, order = sort_by_group(rows, row_count)
        return cls(
            indptr=indptr,
            items=items[order].astype(np.int32, copy=False),
            values=values[order].astype(np.float32, copy=False),
            timestamps=np.full(len(order), np.nan) if timestamps is None else timestamps[order],
            n_items=item_count,
            rated=rated,
        )

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of events in each row."""
        return np.diff(self.indptr)

    @cached_property
    def rows(self) -> np.ndarray:
        """The row index of each event."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @cached_property
    def last_timestamps(self) -> np.ndarray:
        """The timestamp of each row's last event, or NaN if the row is empty."""
        last_timestamps = np.full(len(self), np.nan)
        has_events = self.lengths > 0
        last_timestamps[has_events] = self.timestamps[self.indptr[1:][has_events] - 1]
        return last_timestamps

    def get_items(self, row: int) -> np.ndarray:
        """Return the item indices of one row, oldest first.

        Args:
            row: The row index.
        """
        return self.items[self.indptr[row] : self.indptr[row + 1]]

    def get_pair_keys(self) -> np.ndarray:
        """Return an int64 key for each event that identifies its row and item."""
        return self.rows.astype(np.int64) * self.n_items + self.items

    def to_matrix(self) -> sparse.csr_array:
        """Return a rows x items matrix of each item's latest rating, or of its summed weights."""
        indptr = self.indptr.astype(sparse.get_index_dtype(maxval=len(self.items)))
        shape = (len(self), self.n_items)
        matrix = sparse.csr_array((self.values, self.items, indptr), shape=shape, copy=True)
        matrix.sum_duplicates()
        if self.rated and matrix.nnz < len(self.items):
            is_latest = ~pd.Index(self.get_pair_keys()).duplicated(keep="last")
            return self.filter_events(is_latest).to_matrix()
        return matrix

    def take(self, rows: np.ndarray) -> Histories:
        """Return a selection of the rows.

        Args:
            rows: Row indices, which may repeat. The index -1 selects an empty history.
        """
        starts = self.indptr[rows]
        lengths = np.where(rows < 0, 0, self.indptr[rows + 1] - starts)
        return self._take_events(np.repeat(starts, lengths) + enumerate_segments(lengths), lengths)

    def filter_events(self, mask: np.ndarray) -> Histories:
        """Return the same rows with only some of their events.

        Args:
            mask: True for each event to keep.
        """
        return self._take_events(mask, count_by_group(self.rows[mask], len(self)))

    def concatenate_rows(self, later_histories: Histories) -> Histories:
        """Return each row followed by the row with the same index in `later_histories`.

        Args:
            later_histories: The events to append, with as many rows as this object.
        """
        return Histories.from_events(
            np.concatenate([self.rows, later_histories.rows]),
            np.concatenate([self.items, later_histories.items]),
            np.concatenate([self.values, later_histories.values]),
            np.concatenate([self.timestamps, later_histories.timestamps]),
            (len(self), self.n_items),
            self.rated,
        )

    def _take_events(self, event_selector: np.ndarray, lengths: np.ndarray) -> Histories:
        return replace(
            self,
            indptr=np.concatenate([[0], np.cumsum(lengths)]),
            items=self.items[event_selector],
            values=self.values[event_selector],
            timestamps=self.timestamps[event_selector],
        )
