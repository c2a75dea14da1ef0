"""Sparse non-negative item-item weights, for the local structure that the graph filter smooths.

Each item is regressed on its nearest neighbors with an elastic net, as in SLIM with feature
selection (Ning and Karypis 2011). Only the largest entries of each Gram matrix row are stored.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scorbench_models.base.fitted_state import validate_array
from scorbench_models.numerics.jit import inlined, kernel
from scorbench_models.numerics.top_k import select_top_k_by_bisection
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.two_stage.graph_filter import compute_user_weights

NEIGHBOR_COUNT = 64
COORDINATE_DESCENT_SWEEP_COUNT = 5
# One row per regression: the L1 term, the L2 term, and the added L2 term per unit of item degree.
REGULARIZATIONS = ((2.0, 10.0, 0.2), (0.3, 20.0, 1.5))
COSINE_DAMPING = 15.0
GRAM_ROW_WIDTH = 256
WEIGHT_SMOOTHING = 0.01  # The scale of the log and arcsinh transforms of the features.
# Users above this degree are skipped: the cost is quadratic in it, and they connect all items.
MAX_USER_DEGREE = 4096
ITEM_BATCH_SIZE = 512


class _TruncatedGram(NamedTuple):
    """The largest weighted co-occurrence counts of every item.

    Attributes:
        indices: The column indices of the stored entries, items x `GRAM_ROW_WIDTH`.
        values: The stored entries, padded with zeros.
        residual_rates: An omitted entry is approximated by its row's rate times its column's
            degree.
        degrees: The weighted item degrees.
        cosine_scales: Column factors that make a row proportional to its cosine similarities.
    """

    indices: np.ndarray
    values: np.ndarray
    residual_rates: np.ndarray
    degrees: np.ndarray
    cosine_scales: np.ndarray


class ItemWeights(NamedTuple):
    """The nearest neighbors of every item, and their regression weights.

    Attributes:
        neighbor_indices: Items x `NEIGHBOR_COUNT`.
        weights: Items x `NEIGHBOR_COUNT` x regressions, padded with zeros.
        mean_weight_matrix: Source items x target items: the mean weight over the regressions.
    """

    neighbor_indices: np.ndarray
    weights: np.ndarray
    mean_weight_matrix: sparse.csr_array

    @classmethod
    def fit(cls, interactions: sparse.csr_array, thread_pool: ThreadPool) -> ItemWeights:
        """Fit one elastic net per item and per row of `REGULARIZATIONS`.

        Args:
            interactions: The binary users x items matrix.
            thread_pool: The threads that process the batches of items.
        """
        item_count = interactions.shape[1]
        is_included = np.diff(interactions.indptr) <= MAX_USER_DEGREE
        user_item_matrix = interactions[is_included]
        user_weights = compute_user_weights(interactions)[is_included, None]
        item_user_matrix = sparse.csr_array((user_item_matrix * user_weights).T, dtype=np.float32)
        item_degrees = item_user_matrix.sum(axis=1)
        gram = _TruncatedGram(
            indices=np.zeros((item_count, GRAM_ROW_WIDTH), np.uint32),
            values=np.zeros((item_count, GRAM_ROW_WIDTH), np.float32),
            residual_rates=np.zeros(item_count, np.float32),
            degrees=item_degrees,
            cosine_scales=(item_degrees + COSINE_DAMPING) ** -0.5,
        )
        regularizations = np.array(REGULARIZATIONS, np.float32)
        neighbor_indices = np.zeros((item_count, NEIGHBOR_COUNT), np.int32)
        weights = np.zeros((item_count, NEIGHBOR_COUNT, len(regularizations)), np.float32)

        def fill_gram_batch(item_indices: np.ndarray) -> None:
            _fill_gram_rows(
                gram,
                item_indices,
                item_user_matrix.indptr,
                item_user_matrix.indices,
                item_user_matrix.data,
                user_item_matrix.indptr,
                user_item_matrix.indices,
            )

        def fit_batch(item_indices: np.ndarray) -> None:
            _fit_elastic_nets(gram, item_indices, regularizations, neighbor_indices, weights)

        batches = np.array_split(np.arange(item_count), 1 + item_count // ITEM_BATCH_SIZE)
        thread_pool.map(fill_gram_batch, batches)
        thread_pool.map(fit_batch, batches)

        mean_weights = weights.mean(axis=2)
        target_items, slots = np.nonzero(mean_weights)
        source_items = neighbor_indices[target_items, slots]
        mean_weight_matrix = sparse.csr_array(
            (mean_weights[target_items, slots], (source_items, target_items.astype(np.int32))),
            shape=(item_count, item_count),
        )
        return cls(neighbor_indices, weights, mean_weight_matrix)

    def validate_arrays(self, item_count: int) -> None:
        """Raise `ValueError` if `neighbor_indices` or `weights` has an invalid shape or index.

        Args:
            item_count: The number of items in the train set.
        """
        shape = (item_count, NEIGHBOR_COUNT)
        validate_array("neighbor_indices", self.neighbor_indices, np.int32, *shape)
        validate_array("item_weights", self.weights, np.float32, *shape, len(REGULARIZATIONS))
        min_index = self.neighbor_indices.min()
        max_index = self.neighbor_indices.max()
        if min_index < 0 or max_index >= item_count:
            raise ValueError(
                f"neighbor_indices has the range {min_index}..{max_index}, "
                f"expected a range within 0..{item_count - 1}."
            )

    def compute_features(
        self, rows: sparse.csr_array, signals: np.ndarray, candidate_items: np.ndarray
    ) -> np.ndarray:
        """Return users x candidates x features of the weights between candidates and history.

        Args:
            rows: The users' histories, users x items.
            signals: Stored entries of `rows` x signals: values to propagate through the weights.
            candidate_items: Users x candidates item indices.
        """
        weight_statistics, signal_sums = _aggregate_weights(
            self.neighbor_indices, self.weights, rows.indptr, rows.indices, signals, candidate_items
        )
        feature_groups = (
            np.log(weight_statistics + WEIGHT_SMOOTHING),
            np.arcsinh(signal_sums / (5 * WEIGHT_SMOOTHING)),
        )
        return np.dstack([group.reshape(*candidate_items.shape, -1) for group in feature_groups])


@kernel
def _fill_gram_rows(
    gram: _TruncatedGram,
    item_indices: np.ndarray,
    item_indptr: np.ndarray,
    item_users: np.ndarray,
    entry_weights: np.ndarray,
    user_indptr: np.ndarray,
    user_items: np.ndarray,
) -> None:
    """Fill the rows `item_indices` of `gram` with the co-occurrences of the largest cosine."""
    item_count = len(gram.degrees)
    total_degree = gram.degrees.sum()
    cooccurrences = np.zeros(item_count, np.float32)
    cosines = np.empty(item_count, np.float32)
    visited_items = np.empty(item_count + 1, np.uint32)
    for item in item_indices:
        visited_count = np.uint64(0)
        for entry in range(item_indptr[item], item_indptr[item + 1]):
            user = item_users[entry]
            weight = entry_weights[entry]
            for k in range(np.uint64(user_indptr[user]), np.uint64(user_indptr[user + 1])):
                other_item = np.uint32(user_items[k])
                # A branchless append: the count advances only on the first visit.
                visited_items[visited_count] = other_item
                visited_count += np.uint64(cooccurrences[other_item] == 0)
                cooccurrences[other_item] += weight
        cooccurrences[item] = 0
        omitted_sum = 0.0
        omitted_degree = total_degree - gram.degrees[item]
        for visited_index in range(visited_count):
            cosines[visited_index] = (
                cooccurrences[visited_items[visited_index]]
                * gram.cosine_scales[visited_items[visited_index]]
            )
        for slot, visited_index in enumerate(
            select_top_k_by_bisection(cosines[:visited_count], gram.values.shape[1])
        ):
            neighbor = visited_items[visited_index]
            gram.indices[item, slot] = neighbor
            gram.values[item, slot] = cooccurrences[neighbor]
            cooccurrences[neighbor] = 0
            omitted_degree -= gram.degrees[neighbor]
        for k in range(visited_count):
            omitted_sum += cooccurrences[visited_items[k]]
            cooccurrences[visited_items[k]] = 0
        gram.residual_rates[item] = omitted_sum / max(omitted_degree, 1)


@kernel
def _fit_elastic_nets(
    gram: _TruncatedGram,
    item_indices: np.ndarray,
    regularizations: np.ndarray,
    neighbor_indices: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Select the neighbors of `item_indices`, and fit their weights by coordinate descent."""
    max_neighbors = neighbor_indices.shape[1]
    gram_width = gram.values.shape[1]
    # Items that are not neighbors map to an extra column of `local_gram`, which is never read.
    slot_by_item = np.full(len(neighbor_indices), max_neighbors, np.uint32)
    local_gram = np.empty((max_neighbors, max_neighbors + 1), np.float32)
    cosines = np.empty(gram_width, np.float32)
    residuals = np.empty(max_neighbors, np.float32)
    for item in item_indices:
        for k in range(gram_width):
            cosines[k] = gram.values[item, k] * gram.cosine_scales[gram.indices[item, k]]
        nearest_entries = select_top_k_by_bisection(cosines, max_neighbors)
        neighbor_count = len(nearest_entries)
        for slot in range(neighbor_count):
            neighbor_indices[item, slot] = gram.indices[item, nearest_entries[slot]]
            slot_by_item[neighbor_indices[item, slot]] = slot
        for slot in range(neighbor_count):
            neighbor = np.uint32(neighbor_indices[item, slot])
            for k in range(neighbor_count):
                column_degree = gram.degrees[np.uint32(neighbor_indices[item, k])]
                local_gram[slot, k] = gram.residual_rates[neighbor] * column_degree
            for k in range(gram_width):
                if gram.values[neighbor, k] == 0:
                    break
                local_gram[slot, slot_by_item[gram.indices[neighbor, k]]] = gram.values[neighbor, k]
        for regression_index in range(len(regularizations)):
            l1_term, l2_term, l2_per_degree = regularizations[regression_index]
            for slot in range(neighbor_count):
                residuals[slot] = gram.values[item, nearest_entries[slot]] - l1_term
                neighbor_degree = gram.degrees[neighbor_indices[item, slot]]
                local_gram[slot, slot] = l2_term + (1 + l2_per_degree) * neighbor_degree
            for _ in range(COORDINATE_DESCENT_SWEEP_COUNT):
                for slot in range(neighbor_count):
                    update = max(
                        residuals[slot] / local_gram[slot, slot],
                        -weights[item, slot, regression_index],
                    )
                    weights[item, slot, regression_index] += update
                    for k in range(neighbor_count):
                        residuals[k] -= update * local_gram[slot, k]
        for slot in range(neighbor_count):
            slot_by_item[neighbor_indices[item, slot]] = max_neighbors


@inlined
def _find_mapped_items(
    item_indices: np.ndarray, index_by_item: np.ndarray, match_indices: np.ndarray
) -> int:
    """Fill `match_indices` with each k where `index_by_item[item_indices[k]] >= 0`.

    The loop is branchless.

    Returns:
        The number of matches.
    """
    match_count = 0
    for k in range(len(item_indices)):
        match_indices[np.uint32(match_count)] = k
        match_count += index_by_item[np.uint32(item_indices[k])] >= 0
    return match_count


@kernel
def _aggregate_weights(
    neighbor_indices: np.ndarray,
    weights: np.ndarray,
    indptr: np.ndarray,
    history_items: np.ndarray,
    signals: np.ndarray,
    candidate_items: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Aggregate the `weights` between `candidate_items` and `history_items`, per regression.

    Returns:
        Two arrays of users x candidates x regressions x columns. The first has six columns: the
        maximum, second largest and sum of the weights from history items; the sum of the weights
        from all items; and the maximum and sum of the weights to history items. The second has
        the weighted sum of each signal.
    """
    regression_count = weights.shape[2]
    statistics = np.zeros((*candidate_items.shape, regression_count, 6), np.float32)
    signal_sums = np.zeros((*candidate_items.shape, regression_count, signals.shape[1]), np.float32)
    entry_by_item = np.full(len(neighbor_indices), -1, np.int32)
    slot_by_item = np.full(len(neighbor_indices), -1, np.int32)
    match_indices = np.empty(neighbor_indices.shape[1], np.uint32)
    for user in range(len(candidate_items)):
        for entry in range(indptr[user], indptr[user + 1]):
            entry_by_item[history_items[entry]] = entry
        for slot in range(candidate_items.shape[1]):
            item = candidate_items[user, slot]
            slot_by_item[item] = slot
            match_count = _find_mapped_items(neighbor_indices[item], entry_by_item, match_indices)
            for regression_index in range(regression_count):
                max_weight = np.float32(0)
                second_largest_weight = np.float32(0)
                history_weight_sum = np.float32(0)
                for k in match_indices[:match_count]:
                    weight = weights[item, k, regression_index]
                    signal_row = np.uint32(entry_by_item[neighbor_indices[item, k]])
                    second_largest_weight = max(second_largest_weight, min(max_weight, weight))
                    max_weight = max(max_weight, weight)
                    history_weight_sum += weight
                    for signal in range(signals.shape[1]):
                        signal_value = signals[signal_row, signal]
                        signal_sums[user, slot, regression_index, signal] += weight * signal_value
                all_neighbor_weight_sum = np.float32(0)
                for k in range(neighbor_indices.shape[1]):
                    all_neighbor_weight_sum += weights[item, k, regression_index]
                statistics[user, slot, regression_index, 0] = max_weight
                statistics[user, slot, regression_index, 1] = second_largest_weight
                statistics[user, slot, regression_index, 2] = history_weight_sum
                statistics[user, slot, regression_index, 3] = all_neighbor_weight_sum
        for history_item in history_items[indptr[user] : indptr[user + 1]]:
            entry_by_item[history_item] = -1
            match_count = _find_mapped_items(
                neighbor_indices[history_item], slot_by_item, match_indices
            )
            for k in match_indices[:match_count]:
                source_slot = np.uint32(slot_by_item[neighbor_indices[history_item, k]])
                for regression_index in range(regression_count):
                    outgoing_weight = weights[history_item, k, regression_index]
                    statistics[user, source_slot, regression_index, 4] = max(
                        statistics[user, source_slot, regression_index, 4], outgoing_weight
                    )
                    statistics[user, source_slot, regression_index, 5] += outgoing_weight
        for item in candidate_items[user]:
            slot_by_item[item] = -1
    return statistics, signal_sums
