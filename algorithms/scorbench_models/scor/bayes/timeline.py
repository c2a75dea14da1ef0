"""Sums over a node's ratings, weighted by an exponential kernel of the time difference."""

from typing import NamedTuple

import numpy as np

from scorbench_models.numerics.jit import kernel

MAX_DECAY_EXPONENT = 50.0  # After this many time scales, a weight is effectively zero.


class Timeline(NamedTuple):
    """Values per rating, sorted by node and then by time.

    Attributes:
        indptr: The ratings of node n are the entries `indptr[n] : indptr[n + 1]`.
        times: The timestamp of each entry, in seconds.
        values: Entries x columns.
    """

    indptr: np.ndarray
    times: np.ndarray
    values: np.ndarray

    @classmethod
    def from_entries(
        cls, node_indices: np.ndarray, node_count: int, times: np.ndarray, values: np.ndarray
    ) -> Timeline:
        """Sort the entries, and drop those without a timestamp.

        Args:
            node_indices: The node of each entry.
            node_count: The number of nodes.
            times: The timestamp of each entry, or NaN.
            values: Entries x columns.
        """
        order = np.lexsort((times, node_indices))
        order = order[np.isfinite(times[order])]
        indptr = np.searchsorted(node_indices[order], np.arange(node_count + 1))
        return cls(indptr, times[order], values[order].astype(np.float32))

    def compute_decayed_sums(
        self, query_nodes: np.ndarray, query_times: np.ndarray, time_scales: np.ndarray
    ) -> np.ndarray:
        """Return columns x queries x scales sums, with weights exp(-|time difference| / scale).

        Args:
            query_nodes: The node of each query. The sums for -1 are zero.
            query_times: The timestamp of each query. The sums for NaN are zero.
            time_scales: The decay constants, in seconds.
        """
        order = np.lexsort((query_times, query_nodes))
        order = order[np.isfinite(query_times[order]) & (query_nodes[order] >= 0)]
        sums = np.zeros((len(query_nodes), len(time_scales), self.values.shape[1]))
        for direction in (1, -1):
            _add_one_sided_sums(
                self.indptr,
                self.times,
                self.values,
                order[::direction].copy(),
                query_nodes.astype(np.int64),
                np.array(query_times),
                time_scales,
                direction,
                sums,
            )
        return sums.transpose(2, 0, 1)

    def validate_arrays(self, node_count: int) -> None:
        """Raise `ValueError` if `indptr` or `values` would cause an out-of-bounds read.

        Args:
            node_count: The expected number of nodes.
        """
        entry_count = len(self.times)
        is_monotonic = np.diff(np.r_[0, self.indptr, entry_count]).min() >= 0
        if len(self.indptr) != node_count + 1 or not is_monotonic:
            raise ValueError(
                f"Timeline.indptr is invalid, expected {node_count + 1:,} non-decreasing offsets "
                f"in 0..{entry_count:,}."
            )
        if len(self.values) != entry_count:
            raise ValueError(
                f"Timeline.values has {len(self.values):,} rows, expected {entry_count:,}."
            )


@kernel
def _add_one_sided_sums(
    indptr: np.ndarray,
    times: np.ndarray,
    values: np.ndarray,
    query_order: np.ndarray,
    query_nodes: np.ndarray,
    query_times: np.ndarray,
    time_scales: np.ndarray,
    direction: int,
    sums: np.ndarray,
) -> None:
    """Add the decayed `values` on one side of each of `query_times` to `sums`.

    A `direction` of 1 selects the entries up to the query time, and -1 those after it.

    The weights are exponential, so one running sum serves all queries of a node.
    """
    running_sums = np.zeros(sums.shape[1:])
    node = -1
    entry = 0
    previous_time = 0.0
    for query in query_order:
        if query_nodes[query] != node:
            node = query_nodes[query]
            entry = indptr[node] if direction > 0 else indptr[node + 1] - 1
            previous_time = -direction * np.inf
            running_sums[:] = 0
        while indptr[node] <= entry < indptr[node + 1]:
            if (times[entry] <= query_times[query]) != (direction > 0):
                break
            for scale_index, time_scale in enumerate(time_scales):
                decay = np.exp(
                    -min(abs(times[entry] - previous_time) / time_scale, MAX_DECAY_EXPONENT)
                )
                for column in range(values.shape[1]):
                    running_sums[scale_index, column] = (
                        decay * running_sums[scale_index, column] + values[entry, column]
                    )
            previous_time = times[entry]
            entry += direction
        elapsed_time = abs(query_times[query] - previous_time)
        for scale_index, time_scale in enumerate(time_scales):
            decay = np.exp(-min(elapsed_time / time_scale, MAX_DECAY_EXPONENT))
            for column in range(values.shape[1]):
                sums[query, scale_index, column] += decay * running_sums[scale_index, column]
