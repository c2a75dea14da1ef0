"""Candidate features in the eigenvector basis of the graph filter."""

import numpy as np
from scipy import sparse

from scorbench_models.numerics.jit import fastmath_kernel
from scorbench_models.two_stage.graph_filter import EPSILON, GraphFilter

BAND_STARTS = (0, 1, 4, 12, 32, 80)  # The index of the first eigenvector of each band.
SIMILARITY_RANKS = (16, 64, 256)  # Item similarities are computed at each of these ranks.
INVERSE_TEMPERATURE = 6.0  # Multiplies the cosine similarities in their soft maximum.


def compute_filter_responses(
    graph_filter: GraphFilter,
    projections: np.ndarray,
    signal_projections: list[np.ndarray],
    candidate_items: np.ndarray,
) -> np.ndarray:
    """Return users x candidates x the filter's response per spectral band and per signal.

    Args:
        graph_filter: The fitted filter.
        projections: The users' projected binary rows, which are split into bands.
        signal_projections: Further projected rows, each of which gives one response.
        candidate_items: Users x candidates item indices.
    """
    band_indices = np.digitize(np.arange(projections.shape[1])[:, None], BAND_STARTS[1:])
    band_masks = band_indices == range(len(BAND_STARTS))
    inputs = np.dstack([projections[..., None] * band_masks, *signal_projections])
    inputs = inputs * _compute_untapered_gains(graph_filter)[:, None]
    responses = [
        graph_filter.eigenvectors[item_indices] @ user_inputs
        for item_indices, user_inputs in zip(candidate_items, inputs, strict=True)
    ]
    return np.array(responses) * graph_filter.output_scales[candidate_items][..., None]


def compute_history_similarities(
    graph_filter: GraphFilter, rows: sparse.csr_array, candidate_items: np.ndarray
) -> np.ndarray:
    """Aggregate the cosine similarities between each candidate and the user's history items.

    Args:
        graph_filter: The fitted filter.
        rows: The users' histories, users x items.
        candidate_items: Users x candidates item indices.

    Returns:
        Users x candidates x the maximum, soft maximum and mean at each of `SIMILARITY_RANKS`.
    """
    user_count, candidate_count = candidate_items.shape
    statistics = _aggregate_cosines(
        graph_filter.eigenvectors,
        np.sqrt(_compute_untapered_gains(graph_filter)),
        np.minimum(SIMILARITY_RANKS, len(graph_filter.eigenvalues)),
        rows.indptr,
        rows.indices,
        candidate_items,
    )
    statistics[:, :, 1] = np.log(statistics[:, :, 1] + EPSILON)
    return statistics.reshape(user_count, -1, candidate_count).transpose(0, 2, 1)


def compute_item_log_norms(graph_filter: GraphFilter) -> np.ndarray:
    """Return items x ranks: the log of the squared norm of each item's truncated vector.

    The norm of a niche item grows more with the rank.

    Args:
        graph_filter: The fitted filter.
    """
    rank_masks = np.arange(len(graph_filter.eigenvalues))[:, None] < (4, *SIMILARITY_RANKS)
    masked_gains = rank_masks * _compute_untapered_gains(graph_filter)[:, None]
    return np.log(graph_filter.eigenvectors**2 @ masked_gains + EPSILON)


def _compute_untapered_gains(graph_filter: GraphFilter) -> np.ndarray:
    return graph_filter.eigenvalues / (1 + graph_filter.eigenvalues)


@fastmath_kernel("contract", "reassoc")
def _gather_scaled_columns(
    eigenvectors: np.ndarray,
    column_scales: np.ndarray,
    item_indices: np.ndarray,
    start: int,
    stop: int,
    squared_norms: np.ndarray,
) -> np.ndarray:
    """Return `eigenvectors[item_indices, start:stop]`, multiplied by `column_scales`.

    The squared norm of each resulting row is added to `squared_norms`.
    """
    block = np.empty((len(item_indices), stop - start), np.float32)
    block_scales = column_scales[start:stop]
    for row, item in enumerate(item_indices):
        vector = eigenvectors[item, start:stop]
        squared_norm = np.float32(0)
        for k in range(len(vector)):
            scaled_value = vector[k] * block_scales[k]
            block[row, k] = scaled_value
            squared_norm += scaled_value * scaled_value
        squared_norms[row] += squared_norm
    return block


@fastmath_kernel("contract", "nnan", "nsz")
def _aggregate_cosines(
    eigenvectors: np.ndarray,
    column_scales: np.ndarray,
    ranks: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    candidate_items: np.ndarray,
) -> np.ndarray:
    """Aggregate the cosines between `candidate_items` and history items, at each of `ranks`.

    Returns:
        Users x ranks x statistics x candidates. The statistics are the maximum cosine, the mean of
        an approximation of exp(`INVERSE_TEMPERATURE` * cosine), and the mean cosine.
    """
    candidate_count = candidate_items.shape[1]
    statistics = np.zeros((len(candidate_items), len(ranks), 3, candidate_count), np.float32)
    for user in range(len(candidate_items)):
        history_items = indices[indptr[user] : indptr[user + 1]]
        history_squared_norms = np.full(len(history_items), EPSILON, np.float32)
        candidate_squared_norms = np.full(candidate_count, EPSILON, np.float32)
        dot_products = np.zeros((len(history_items), candidate_count), np.float32)
        start = 0
        for rank_index, stop in enumerate(ranks):
            if stop > start:  # Each rank adds only its new columns to the previous rank's sums.
                candidate_block = _gather_scaled_columns(
                    eigenvectors,
                    column_scales,
                    candidate_items[user],
                    start,
                    stop,
                    candidate_squared_norms,
                )
                history_block = _gather_scaled_columns(
                    eigenvectors, column_scales, history_items, start, stop, history_squared_norms
                )
                dot_products += history_block @ candidate_block.T
            start = stop
            candidate_scales = np.float32(1) / np.sqrt(candidate_squared_norms)
            max_cosines = statistics[user, rank_index, 0]
            mean_exponentials = statistics[user, rank_index, 1]
            mean_cosines = statistics[user, rank_index, 2]
            max_cosines[:] = -1
            row_weight = np.float32(1 / len(history_items))
            for row in range(len(history_items)):
                history_scale = np.float32(1) / np.sqrt(history_squared_norms[row])
                for k in range(candidate_count):
                    cosine = dot_products[row, k] * history_scale * candidate_scales[k]
                    # (1 + x / 32) ** 32 approximates exp(x) and, unlike `exp`, is vectorized.
                    exponential = np.float32(1) + cosine * np.float32(INVERSE_TEMPERATURE / 32)
                    for _ in range(5):
                        exponential *= exponential
                    max_cosines[k] = max(max_cosines[k], cosine)
                    mean_exponentials[k] += row_weight * exponential
                    mean_cosines[k] += row_weight * cosine
    return statistics
