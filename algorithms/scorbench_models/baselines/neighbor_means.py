"""Similarity-weighted means over the k nearest neighbors, computed in bounded memory."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from scorbench_models.baselines.adjacency import Adjacency
from scorbench_models.numerics.jit import fastmath_kernel
from scorbench_models.numerics.top_k import (
    allocate_key_buffer,
    decode_position,
    decode_score,
    quickselect_top_k,
)
from scorbench_models.runtime.threads import ThreadPool, split_into_chunks

SIMILARITIES_PER_BLOCK = 2**20  # Bounds the memory usage of each thread.
HISTORIES_PER_BLOCK = 16  # Bounds the number of similarity rows that are in memory at once.
MIN_SIMILARITY = 1e-9  # A similarity up to this is rounding error, and is ignored.


def compute_neighbor_means(
    compute_similarity_rows: Callable[[np.ndarray], np.ndarray],
    node_indices: np.ndarray,
    target_indices: np.ndarray,
    values_by_target: Adjacency,
    *,
    max_neighbors: int | None = None,
    damping: float = 0.0,
    thread_count: int = 1,
) -> np.ndarray:
    """Return `sum(similarity * value) / (sum(similarity) + damping)` for each node-target pair.

    The sums run over the target's entries that are most similar to the node, and exclude
    non-positive similarities. The earlier entry wins a tie. A pair without neighbors gets 0.

    Args:
        compute_similarity_rows: Maps node indices to their similarities to all nodes. It receives
            each distinct node once.
        node_indices: The node of each pair: the user, for user-based neighborhoods.
        target_indices: The target of each pair: the item, for user-based neighborhoods.
        values_by_target: For each target, the adjacent nodes and their values.
        max_neighbors: The maximum number of entries in a sum. None means all.
        damping: A constant that shrinks the means toward 0.
        thread_count: The maximum number of threads.
    """
    means = np.zeros(len(node_indices))
    if not len(node_indices):
        return means
    pairs_by_node = Adjacency.from_edges(node_indices, target_indices, np.arange(len(node_indices)))
    distinct_nodes = np.flatnonzero(np.diff(pairs_by_node.indptr))
    node_count = int(values_by_target.indices.max()) + 1
    nodes_per_block = max(1, SIMILARITIES_PER_BLOCK // node_count)
    max_degree = int(np.diff(values_by_target.indptr).max())
    neighbor_count = min(max_neighbors or max_degree, max_degree)

    def process_block(block: slice) -> None:
        block_nodes = distinct_nodes[block]
        # Rounding to float32 makes similarities equal that differ only by summation order.
        similarities = np.ascontiguousarray(compute_similarity_rows(block_nodes), dtype=np.float32)
        _fill_means(
            similarities,
            block_nodes,
            *pairs_by_node,
            *values_by_target,
            neighbor_count,
            float(damping),
            means,
        )

    with ThreadPool(thread_count) as thread_pool:
        thread_pool.map(process_block, split_into_chunks(len(distinct_nodes), nodes_per_block))
    return means


def compute_item_neighbor_means(
    compute_similarity_rows: Callable[[np.ndarray], np.ndarray],
    residuals: sparse.csr_array,
    *,
    max_neighbors: int | None = None,
    damping: float = 0.0,
) -> np.ndarray:
    """Return the item-based `compute_neighbor_means` of every user and item of `residuals`.

    The similarity must be symmetric, because only the rows of the history items are computed.

    Args:
        compute_similarity_rows: Maps item indices to their similarities to all items.
        residuals: A users x items matrix, whose stored entries are averaged.
        max_neighbors: The maximum number of entries in a sum. None means all.
        damping: A constant that shrinks the means toward 0.
    """
    means = np.zeros(residuals.shape)
    for block in split_into_chunks(len(means), HISTORIES_PER_BLOCK):
        block_residuals = residuals[block]
        if not block_residuals.nnz:
            continue
        history_items, columns = np.unique(block_residuals.indices, return_inverse=True)
        rows, items = np.indices(block_residuals.shape, np.int32).reshape(2, -1)
        indptr = block_residuals.indptr.astype(np.int64)
        means[block] = compute_neighbor_means(
            compute_similarity_rows(history_items).T.__getitem__,
            items,
            rows,
            Adjacency(indptr, columns.astype(np.int32), block_residuals.data),
            max_neighbors=max_neighbors,
            damping=damping,
        ).reshape(block_residuals.shape)
    return means


def compute_user_neighbor_means(
    compute_similarity_rows: Callable[[np.ndarray], np.ndarray],
    query_count: int,
    residuals_by_item: Adjacency,
    *,
    max_neighbors: int | None = None,
) -> np.ndarray:
    """Return the user-based `compute_neighbor_means` of every query and item.

    Args:
        compute_similarity_rows: Maps query indices to their similarities to all training users.
        query_count: The number of queries.
        residuals_by_item: For each item, its training users and the values to average.
        max_neighbors: The maximum number of entries in a sum. None means all.
    """
    shape = (query_count, len(residuals_by_item.indptr) - 1)
    rows, items = np.indices(shape, np.int32).reshape(2, -1)
    means = compute_neighbor_means(
        compute_similarity_rows, rows, items, residuals_by_item, max_neighbors=max_neighbors
    )
    return means.reshape(shape)


@fastmath_kernel("reassoc")
def _fill_means(
    similarities: np.ndarray,
    block_nodes: np.ndarray,
    pair_indptr: np.ndarray,
    pair_targets: np.ndarray,
    output_indices: np.ndarray,
    target_indptr: np.ndarray,
    target_nodes: np.ndarray,
    target_values: np.ndarray,
    neighbor_count: int,
    damping: float,
    means: np.ndarray,
) -> None:
    keys = allocate_key_buffer(neighbor_count)
    for row, node in enumerate(block_nodes):
        node_similarities = similarities[row]
        for pair in range(pair_indptr[node], pair_indptr[node + 1]):
            start = target_indptr[pair_targets[pair]]
            stop = target_indptr[pair_targets[pair] + 1]
            candidates = target_nodes[start:stop]
            candidate_values = target_values[start:stop]
            weighted_sum = np.float64(0)
            weight_sum = np.float64(0)
            if stop - start <= neighbor_count:
                for entry in range(len(candidates)):
                    similarity = node_similarities[np.uint32(candidates[entry])]
                    similarity = similarity if similarity > MIN_SIMILARITY else np.float32(0)
                    weighted_sum += np.float64(similarity) * candidate_values[entry]
                    weight_sum += similarity
            else:
                selected_count = quickselect_top_k(
                    node_similarities, candidates, neighbor_count, MIN_SIMILARITY, keys
                )
                for index in range(selected_count):
                    position = decode_position(keys[index])
                    similarity = decode_score(keys[index])
                    weighted_sum += np.float64(similarity) * candidate_values[position]
                    weight_sum += similarity
            if weight_sum > 0:
                means[output_indices[pair]] = weighted_sum / (weight_sum + damping)
