"""A Markov chain over items: the baseline for next-item prediction."""

from dataclasses import dataclass, replace
from typing import override

import numpy as np
from scipy import sparse

from scorbench_models.base.hyperparameters import setting
from scorbench_models.baselines.temporal import PersonalizedTemporalModel, count_events
from scorbench_models.data.histories import Histories
from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.grouping import count_by_group, sort_by_group
from scorbench_models.numerics.jit import kernel
from scorbench_models.numerics.sparse_products import create_indicator_row, multiply_to_dense
from scorbench_models.numerics.top_k import allocate_key_buffer, decode_position, quickselect_top_k

MAX_WINDOW = 1000
MIN_WEIGHT = 1e-6  # A transition or a history event with a lower weight is ignored.
BYTES_PER_TRANSITION = 20  # A weight and its column index, in a buffer and in the stored matrix.


@dataclass(kw_only=True, eq=False)
class Markov(PersonalizedTemporalModel):
    """A Markov chain over the users' positive events, with smoothing for sparse data.

    ```
    F_ij = sum over the times that j follows i by d <= window events of window_decay^(d - 1)
    T_ij = (F_ij + reverse_weight * F_ji) / count_j^popularity_discount, with rows that sum to 1
    score = sum over k >= 0 of history_decay^k * T[the item k events before the last]
          + popularity_weight * recent popularity
    ```

    With `window=1`, and `reverse_weight`, `history_decay` and `popularity_discount` at 0, T is the
    maximum likelihood estimate of a first-order chain. Events with equal timestamps are in source
    order.

    Args:
        window: The maximum distance, in events, between the two items of a transition.
        window_decay: The factor by which each further event of distance reduces its weight.
        reverse_weight: The weight with which a transition also counts in the opposite direction.
        history_decay: The weight of each event of the history, relative to the next one.
        popularity_discount: The exponent by which scores shift from popular to rare items.
        neighbours: The number of largest weights to retain in each row of T, before it is scaled.
    """

    window: int = setting(10, low=1, high=MAX_WINDOW)
    window_decay: float = setting(0.85, low=0, high=1)
    reverse_weight: float = setting(0.5, low=0, high=1)
    history_decay: float = setting(0.8, low=0, high=1)
    popularity_discount: float = setting(0.1, low=0, high=2)
    neighbours: int = setting(200, low=1)
    popularity_weight: float = setting(0.02, above=0)

    fit_cost = 0.5
    _memory_hint = "Decrease the hyperparameter neighbours."

    @override
    def memory_needed(self, train: Ratings) -> int:
        transition_count = self._get_max_transition_count(train)
        return super().memory_needed(train) + BYTES_PER_TRANSITION * transition_count

    @override
    def learn(self, train: Ratings) -> None:
        super().learn(train)
        histories = self.select_positive_events(train.histories)
        item_counts = np.maximum(count_by_group(histories.items, train.n_items), 1)
        forward_weights = self.window_decay ** np.arange(self.window, dtype=np.float64)
        # Entry `window + d` is the weight of the event at the signed distance `d`.
        distance_weights = np.r_[self.reverse_weight * forward_weights[::-1], 0, forward_weights]
        distance_weights[distance_weights < MIN_WEIGHT] = 0
        csr_arrays = _compute_transitions(
            histories.indptr,
            histories.rows,
            histories.items,
            *sort_by_group(histories.items, train.n_items),
            distance_weights,
            item_counts ** -float(self.popularity_discount),
            min(self.neighbours, train.n_items),
            self._get_max_transition_count(train),
        )
        self.transitions_ = sparse.csr_array(csr_arrays, shape=(train.n_items, train.n_items))

    @override
    def score_histories(self, histories: Histories, popularity: np.ndarray) -> np.ndarray:
        distances = histories.indptr[1:][histories.rows] - 1 - np.arange(len(histories.items))
        weights = (float(self.history_decay) ** distances).astype(np.float32)
        recent_events = replace(histories, values=weights).filter_events(weights >= MIN_WEIGHT)
        return multiply_to_dense(recent_events.to_matrix(), self.transitions_)

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        indicator = create_indicator_row(item, self.train_.n_items)
        return self._break_ties(multiply_to_dense(indicator, self.transitions_)[0])

    @override
    def _validate_learned_state(self) -> None:
        super()._validate_learned_state()
        expected_shape = (self.train_.n_items, self.train_.n_items)
        if self.transitions_.shape != expected_shape:
            raise ValueError(
                f"transitions_ has shape {self.transitions_.shape}, expected {expected_shape}."
            )

    def _get_max_transition_count(self, train: Ratings) -> int:
        pruned_count = train.n_items * min(self.neighbours, train.n_items)
        return min(pruned_count, 2 * self.window * count_events(train))


@kernel
def _compute_transitions(
    history_indptr: np.ndarray,
    event_rows: np.ndarray,
    event_items: np.ndarray,
    item_indptr: np.ndarray,
    events_by_item: np.ndarray,
    distance_weights: np.ndarray,
    item_scales: np.ndarray,
    max_neighbors: int,
    max_transition_count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the CSR arrays of T. Each row is pruned at once, so no unpruned matrix is stored."""
    item_count = len(item_scales)
    window = len(distance_weights) // 2
    weights = np.empty(max_transition_count, np.float32)
    indices = np.empty(max_transition_count, np.int32)
    indptr = np.zeros(item_count + 1, np.int64)
    row_sums = np.zeros(item_count)
    row_weights = np.empty(item_count, np.float32)
    targets = np.empty(item_count, np.int32)
    keys = allocate_key_buffer(max_neighbors)
    for source in range(item_count):
        target_count = 0
        for event in events_by_item[item_indptr[source] : item_indptr[source + 1]]:
            row = event_rows[event]
            start = max(event - window, history_indptr[row])
            stop = min(event + window + 1, history_indptr[row + 1])
            for other_event in range(start, stop):
                weight = distance_weights[window + other_event - event]
                target = event_items[other_event]
                if weight > 0 and row_sums[target] == 0:
                    targets[target_count] = target
                    target_count += 1
                row_sums[target] += weight
        for target in targets[:target_count]:
            row_weights[target] = row_sums[target] * item_scales[target]
            row_sums[target] = 0
        neighbor_count = quickselect_top_k(
            row_weights, targets[:target_count], max_neighbors, 0.0, keys
        )
        offset = indptr[source]
        total_weight = 0.0
        for neighbor in range(neighbor_count):
            indices[offset + neighbor] = targets[decode_position(keys[neighbor])]
            total_weight += row_weights[indices[offset + neighbor]]
        for entry in range(offset, offset + neighbor_count):
            weights[entry] = row_weights[indices[entry]] / total_weight
        indptr[source + 1] = offset + neighbor_count
    return weights[: indptr[-1]].copy(), indices[: indptr[-1]].copy(), indptr
