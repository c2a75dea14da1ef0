"""Counts of the items that follow or precede each item, which the sequence models smooth over."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scorbench_models.base.fitted_state import validate_array
from scorbench_models.data.histories import Histories
from scorbench_models.numerics.grouping import count_by_group
from scorbench_models.numerics.jit import kernel
from scorbench_models.two_stage.retriever import validate_csr

MAX_LAG = 6
LAG_DECAY = 0.75
EARLIER_ITEM_COUNT = 9  # The items before the last one whose counts are summed.
EARLIER_ITEM_DECAY = 0.7


class Transitions(NamedTuple):
    """Sparse items x items counts.

    Attributes:
        matrices: The counts of what follows directly, and the decayed counts of what follows
            within `MAX_LAG` events, and then the transposes of both.
        event_counts: The number of events of each item.
    """

    matrices: tuple[sparse.csr_array, ...]
    event_counts: np.ndarray

    @classmethod
    def from_histories(cls, histories: Histories) -> Transitions:
        """Count the transitions.

        Args:
            histories: The training events.
        """
        next_counts = _count_transitions(histories, range(1, 2))
        later_counts = _count_transitions(histories, range(2, MAX_LAG + 1))
        matrices = (next_counts, later_counts, next_counts.T.tocsr(), later_counts.T.tocsr())
        return cls(matrices, count_by_group(histories.items, histories.n_items))

    def compute_features(self, histories: Histories, item_indices: np.ndarray) -> np.ndarray:
        """Return users x candidates x the counts from the last item, and from the items before it.

        Args:
            histories: Histories with at least one event each.
            item_indices: Users x candidates.
        """
        steps = histories.indptr[1:][histories.rows] - 1 - np.arange(len(histories.items))
        is_recent = steps <= EARLIER_ITEM_COUNT
        steps = steps[is_recent]
        items = histories.items[is_recent]
        weights = np.where(
            steps == 0, 1, EARLIER_ITEM_DECAY**steps / np.sqrt(self.event_counts[items] + 1)
        )
        # Each user has two sums: one for the last item, and one for the earlier items.
        sum_indices = (steps > 0).astype(np.int32)
        indptr = np.searchsorted(histories.rows[is_recent], np.arange(len(histories) + 1))
        events = (indptr, items, weights.astype(np.float32), sum_indices)
        counts = np.stack(
            [
                _sum_counts(matrix.indptr, matrix.indices, matrix.data, events, item_indices)
                for matrix in self.matrices
            ],
            axis=3,
        )
        last_item_counts = self.event_counts[items[steps == 0], None]
        return np.dstack(
            [
                np.log1p(counts[0]),
                np.log(counts[1] + 0.03),
                np.broadcast_to(np.log1p(last_item_counts, dtype=np.float32), item_indices.shape),
            ]
        )

    def validate_arrays(self, item_count: int) -> None:
        """Raise `ValueError` if a matrix would cause an out-of-bounds access.

        Args:
            item_count: The number of items in the train set.
        """
        validate_array("event_counts", self.event_counts, np.int64, item_count)
        for matrix in self.matrices:
            validate_csr("transitions", matrix, (item_count, item_count))


def _count_transitions(histories: Histories, lags: range) -> sparse.csr_array:
    shape = (histories.n_items, histories.n_items)
    counts = sparse.csr_array(shape, dtype=np.float32)
    for lag in lags:
        is_same_user = histories.rows[lag:] == histories.rows[:-lag]
        coordinates = (histories.items[:-lag][is_same_user], histories.items[lag:][is_same_user])
        weights = np.full(len(coordinates[0]), LAG_DECAY ** (lag - lags.start), np.float32)
        counts += sparse.csr_array((weights, coordinates), shape=shape)
    return counts


@kernel
def _sum_counts(
    indptr: np.ndarray,
    targets: np.ndarray,
    counts: np.ndarray,
    events: tuple[np.ndarray, ...],
    item_indices: np.ndarray,
) -> np.ndarray:
    """Return 2 x users x candidates weighted sums of the rows of a CSR matrix of counts.

    `events` has the offsets of the users, and the item, the weight and the sum of each event.
    """
    user_indptr, items, weights, sum_indices = events
    user_count, candidate_count = item_indices.shape
    # The counts of items that are not candidates go to an extra slot, which is dropped.
    sums = np.zeros((2, user_count, candidate_count + 1), np.float32)
    slot_by_item = np.full(len(indptr) - 1, candidate_count, np.uint32)
    for user in range(user_count):
        for slot, item in enumerate(item_indices[user]):
            slot_by_item[item] = slot
        for event in range(user_indptr[user], user_indptr[user + 1]):
            user_sums = sums[sum_indices[event], user]
            for entry in range(indptr[items[event]], indptr[items[event] + 1]):
                user_sums[slot_by_item[np.uint32(targets[entry])]] += weights[event] * counts[entry]
        for item in item_indices[user]:
            slot_by_item[item] = candidate_count
    return sums[..., :candidate_count]
