"""Rows of the user-user or item-item similarity matrix, computed on demand to bound memory."""

from typing import NamedTuple

import numpy as np
from numba import njit

from scorbench_models.baselines.adjacency import Adjacency
from scorbench_models.numerics.jit import fastmath_kernel, kernel

# From this density on, a SIMD pass over all nodes is faster than iterating over a target's entries.
MIN_DENSE_FRACTION = 1 / 8
# The four accumulators of this many nodes fit in the L1 cache. 512 would cause conflict misses.
TILE_SIZE = 480

# For a pair of nodes: the co-rating count, the sum of products and the two sums of squares.
PairSums = tuple[float, float, float, float]


class Correlations(NamedTuple):
    """The shrunk cosine similarity of two nodes' values on their n common targets.

    ```
    similarity = cosine * (n - 1) / (n - 1 + shrinkage)
    ```

    For user-user similarities, the nodes are users and the targets are items.

    Attributes:
        by_node: The values grouped by node.
        by_target: The values grouped by target, and sorted by node.
        dense_tiles: A tiles x rows x `TILE_SIZE` array with one row per popular target, which is
            NaN where a node has no value. The last row is all NaN, and serves as padding.
        dense_row_indices: Each target's row in `dense_tiles`, or -1.
        shrinkage: The shrinkage constant.
    """

    by_node: Adjacency
    by_target: Adjacency
    dense_tiles: np.ndarray
    dense_row_indices: np.ndarray
    shrinkage: float

    @classmethod
    def from_edges(
        cls,
        node_indices: np.ndarray,
        target_indices: np.ndarray,
        values: np.ndarray,
        shrinkage: float,
    ) -> Correlations:
        """Index an edge list for `compute_rows`.

        Args:
            node_indices: The node of each edge.
            target_indices: The target of each edge.
            values: The value of each edge, such as a rating residual.
            shrinkage: The shrinkage constant.
        """
        by_node = Adjacency.from_edges(node_indices, target_indices, values)
        by_target = Adjacency.from_edges(by_node.indices, np.sort(node_indices), by_node.values)
        node_count = len(by_node.indptr) - 1
        is_dense_target = np.diff(by_target.indptr) >= MIN_DENSE_FRACTION * node_count
        dense_row_indices = np.where(is_dense_target, np.cumsum(is_dense_target) - 1, -1)
        tile_count = -(-node_count // TILE_SIZE)
        dense_tiles = np.full((tile_count, is_dense_target.sum() + 1, TILE_SIZE), np.nan)
        is_dense_edge = is_dense_target[target_indices]
        tile_indices, tile_offsets = np.divmod(node_indices[is_dense_edge], TILE_SIZE)
        row_indices = dense_row_indices[target_indices[is_dense_edge]]
        dense_tiles[tile_indices, row_indices, tile_offsets] = values[is_dense_edge]
        return cls(by_node, by_target, dense_tiles, dense_row_indices, float(shrinkage))

    def compute_rows(self, node_indices: np.ndarray) -> np.ndarray:
        """Return the float32 similarities of `node_indices` to all nodes.

        Args:
            node_indices: The node of each row of the result.
        """
        similarities = self.compute_query_rows(self.by_node, node_indices)
        similarities[np.arange(len(node_indices)), node_indices] = 1
        return similarities

    def compute_query_rows(self, queries: Adjacency, query_indices: np.ndarray) -> np.ndarray:
        """Return the float32 similarities to all nodes of nodes that need not be indexed.

        Args:
            queries: The targets and values of those nodes, with each target at most once per node.
            query_indices: The node of `queries` for each row of the result.
        """
        padded_node_count = len(self.dense_tiles) * TILE_SIZE
        similarities = np.empty((len(query_indices), padded_node_count), dtype=np.float32)
        _fill_similarity_rows(
            similarities,
            query_indices,
            *queries,
            *self.by_target,
            self.dense_tiles,
            self.dense_row_indices,
            self.shrinkage,
        )
        return similarities[:, : len(self.by_node.indptr) - 1]


@kernel
def _fill_similarity_rows(
    similarities: np.ndarray,
    node_indices: np.ndarray,
    node_indptr: np.ndarray,
    node_targets: np.ndarray,
    node_values: np.ndarray,
    target_indptr: np.ndarray,
    target_nodes: np.ndarray,
    target_values: np.ndarray,
    dense_tiles: np.ndarray,
    dense_row_indices: np.ndarray,
    shrinkage: float,
) -> None:
    tile_sums = np.zeros(4 * TILE_SIZE)  # One segment for each element of `PairSums`.
    # For each entry of the requested nodes, the next entry of its target to read.
    entry_count = (node_indptr[node_indices + 1] - node_indptr[node_indices]).sum()
    cursors = np.empty(entry_count, dtype=np.int64)
    # A node's dense targets and its values for them, padded to a multiple of four.
    pending_rows = np.empty(dense_tiles.shape[1] + 3, dtype=np.uint64)
    pending_values = np.empty(dense_tiles.shape[1] + 3)
    for tile in range(len(dense_tiles)):
        first_node = tile * TILE_SIZE
        cursor_index = -1
        for row, node in enumerate(node_indices):
            pending_count = 0
            for entry in range(node_indptr[node], node_indptr[node + 1]):
                node_value = node_values[entry]
                target = node_targets[entry]
                if dense_row_indices[target] >= 0:
                    pending_rows[pending_count] = dense_row_indices[target]
                    pending_values[pending_count] = node_value
                    pending_count += 1
                    continue
                cursor_index += 1
                cursor = np.uint64(cursors[cursor_index] if tile else target_indptr[target])
                target_end = np.uint64(target_indptr[target + 1])
                while cursor < target_end and target_nodes[cursor] < first_node + TILE_SIZE:
                    neighbor_offset = np.uint32(target_nodes[cursor] - first_node)
                    neighbor_value = target_values[cursor]
                    tile_sums[neighbor_offset] += 1
                    tile_sums[np.uint32(TILE_SIZE + neighbor_offset)] += node_value * neighbor_value
                    tile_sums[np.uint32(2 * TILE_SIZE + neighbor_offset)] += node_value * node_value
                    tile_sums[np.uint32(3 * TILE_SIZE + neighbor_offset)] += (
                        neighbor_value * neighbor_value
                    )
                    cursor += np.uint64(1)
                cursors[cursor_index] = cursor
            pending_rows[pending_count : pending_count + 3] = dense_tiles.shape[1] - 1
            pending_values[pending_count : pending_count + 3] = 0
            for start in range(0, pending_count, 4):
                _accumulate_four_rows(
                    tile_sums, dense_tiles[tile], pending_rows[start:], pending_values[start:]
                )
            tile_similarities = similarities[row, first_node : first_node + TILE_SIZE]
            for offset in range(TILE_SIZE):
                support = tile_sums[offset] - 1  # The formula's n - 1.
                norm_product = np.sqrt(
                    tile_sums[2 * TILE_SIZE + offset] * tile_sums[3 * TILE_SIZE + offset]
                )
                similarity = (
                    tile_sums[TILE_SIZE + offset] * support / (norm_product * (support + shrinkage))
                )
                tile_similarities[offset] = (
                    similarity if (support > 0) & (norm_product > 0) else 0.0
                )
            tile_sums[:] = 0


@fastmath_kernel("contract")
def _accumulate_four_rows(
    tile_sums: np.ndarray, dense_tile: np.ndarray, row_indices: np.ndarray, node_values: np.ndarray
) -> None:
    """Accumulate the rows `row_indices[:4]` of `dense_tile` into `tile_sums`.

    Four rows are processed per pass, because loading and storing `tile_sums` costs more than the
    additions.
    """
    row_0 = dense_tile[row_indices[0]]
    row_1 = dense_tile[row_indices[1]]
    row_2 = dense_tile[row_indices[2]]
    row_3 = dense_tile[row_indices[3]]
    value_0 = node_values[0]
    value_1 = node_values[1]
    value_2 = node_values[2]
    value_3 = node_values[3]
    for offset in range(TILE_SIZE):
        pair_sums = (
            tile_sums[offset],
            tile_sums[TILE_SIZE + offset],
            tile_sums[2 * TILE_SIZE + offset],
            tile_sums[3 * TILE_SIZE + offset],
        )
        pair_sums = _accumulate_pair(pair_sums, value_0, row_0[offset])
        pair_sums = _accumulate_pair(pair_sums, value_1, row_1[offset])
        pair_sums = _accumulate_pair(pair_sums, value_2, row_2[offset])
        pair_sums = _accumulate_pair(pair_sums, value_3, row_3[offset])
        tile_sums[offset] = pair_sums[0]
        tile_sums[TILE_SIZE + offset] = pair_sums[1]
        tile_sums[2 * TILE_SIZE + offset] = pair_sums[2]
        tile_sums[3 * TILE_SIZE + offset] = pair_sums[3]


@njit(fastmath={"contract"})
def _accumulate_pair(pair_sums: PairSums, node_value: float, neighbor_value: float) -> PairSums:
    is_rated = 0.0 if np.isnan(neighbor_value) else 1.0
    neighbor_value = 0.0 if np.isnan(neighbor_value) else neighbor_value
    common_count, product_sum, node_square_sum, neighbor_square_sum = pair_sums
    return (
        common_count + is_rated,
        product_sum + node_value * neighbor_value,
        node_square_sum + node_value * node_value * is_rated,
        neighbor_square_sum + neighbor_value * neighbor_value,
    )
