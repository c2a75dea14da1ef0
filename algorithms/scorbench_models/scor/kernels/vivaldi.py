"""SCoR's Vivaldi updates, in which each node samples a neighbor and moves only itself."""

from collections.abc import Sized
from typing import NamedTuple

import numpy as np

from scorbench_models.numerics.jit import inlined, kernel
from scorbench_models.scor.kernels.counter_rng import (
    generate_random_bits,
    to_bounded_integer,
    to_unit_float,
)
from scorbench_models.scor.kernels.distances import (
    compute_distance,
    prefetch_row,
    reduce_to_distances,
    sum_squared_differences,
)
from scorbench_models.scor.kernels.vector_type import BASE_LANE_COUNT
from scorbench_models.scor.kernels.vectors import broadcast, load_vector, prefetch, store_vector

BATCH_SIZE = 64  # Nodes that sample their edges together, so that the memory accesses overlap.
EDGE_WEIGHT_DECAY = 0.2  # The paper's constant in the weights of the second phase.

# The fields are interleaved, so that sampling an edge loads one cache line.
EDGE_DTYPE = np.dtype(
    [("neighbor", np.uint32), ("target_distance", np.float32), ("weight", np.float32)]
)


class SpringGraph(NamedTuple):
    """The rating graph as adjacency lists of the users, or of the items.

    Attributes:
        positions: The aligned positions of the nodes that move.
        neighbor_positions: The aligned positions of the other entity type.
        indptr: Node x has the edges `edges[indptr[x] : indptr[x + 1]]`.
        edges: Records of `EDGE_DTYPE`.
    """

    positions: np.ndarray
    neighbor_positions: np.ndarray
    indptr: np.ndarray
    edges: np.ndarray

    @classmethod
    def from_edges(
        cls,
        positions: np.ndarray,
        neighbor_positions: np.ndarray,
        node_indices: np.ndarray,
        neighbor_indices: np.ndarray,
        target_distances: np.ndarray,
    ) -> SpringGraph:
        """Group the edges by `node_indices`, and set every weight to 1.

        Args:
            positions: The aligned positions of the nodes that move. They are not copied.
            neighbor_positions: The aligned positions of the other entity type.
            node_indices: Each edge's row in `positions`.
            neighbor_indices: Each edge's row in `neighbor_positions`.
            target_distances: The distance that each edge's rating implies.
        """
        indptr = np.zeros(len(positions) + 1, np.int64)
        edges = np.empty(len(node_indices), EDGE_DTYPE)
        graph = cls(positions, neighbor_positions, indptr, edges)
        _fill_edges(graph, node_indices, neighbor_indices, target_distances)
        return graph


@kernel
def _fill_edges(
    graph: SpringGraph,
    node_indices: np.ndarray,
    neighbor_indices: np.ndarray,
    target_distances: np.ndarray,
) -> None:
    """Fill `graph.indptr` and `graph.edges`, with a counting sort by `node_indices`.

    The temporary arrays of `sort_by_group` would be larger than the records themselves.
    """
    for node in node_indices:
        graph.indptr[node + 1] += 1
    for node in range(len(graph.positions)):
        graph.indptr[node + 1] += graph.indptr[node]
    cursors = graph.indptr.copy()
    for index, node in enumerate(node_indices):
        edge = graph.edges[cursors[node]]
        edge.neighbor = neighbor_indices[index]
        edge.target_distance = target_distances[index]
        edge.weight = 1
        cursors[node] += 1


@kernel
def update_edge_weights(
    graph: SpringGraph,
    min_distance: float,
    max_distance: float,
    distance_per_point: float,
    error_unit: float,
) -> None:
    """Set each edge's weight to `exp(-0.2 MSE(node) error^2)`, divided by the node's maximum.

    The MSE is that of the predictions: in rating points, from clipped distances.

    Args:
        graph: The graph, whose `edges` are updated in place.
        min_distance: The distance of the highest rating.
        max_distance: The distance of the lowest rating.
        distance_per_point: The distance that corresponds to one rating point.
        error_unit: The distance that counts as an error of 1.
    """
    for node in range(len(graph.positions)):
        edges = graph.edges[graph.indptr[node] : graph.indptr[node + 1]]
        squared_error_sum = 0.0
        min_squared_error = np.inf
        for edge in edges:
            distance = compute_distance(
                graph.positions, node, graph.neighbor_positions, edge.neighbor
            )
            clipped_distance = min(max(distance, min_distance), max_distance)
            rating_error = (edge.target_distance - clipped_distance) / distance_per_point
            squared_error_sum += rating_error**2
            # Until the next loop, the weight field stores the squared error.
            edge.weight = ((edge.target_distance - distance) / error_unit) ** 2
            min_squared_error = min(min_squared_error, edge.weight)
        for edge in edges:
            excess_error = edge.weight - min_squared_error
            edge.weight = np.exp(-EDGE_WEIGHT_DECAY * squared_error_sum / len(edges) * excess_error)


@inlined
def _sample_uniform_edge(indptr: np.ndarray, node: int, random_bits: np.uint64) -> np.uint64:
    start = indptr[np.uint64(node)]
    return np.uint64(start + to_bounded_integer(random_bits, indptr[np.uint64(node + 1)] - start))


@kernel
def move_nodes(
    graph: SpringGraph,
    encoded_vector_count: Sized,
    start_node: int,
    stop_node: int,
    learning_rate: float,
    rng_key: int,
) -> None:
    """Move each node in `range(start_node, stop_node)` along one edge, sampled by weight.

    ```
    node += learning_rate (target - |node - neighbor|) (node - neighbor) / |node - neighbor|
    ```

    Args:
        graph: The graph, whose `positions` are updated in place.
        encoded_vector_count: `encode_vector_count(graph.positions)`.
        start_node: The first node to move.
        stop_node: The exclusive end of the range.
        learning_rate: The fraction of the distance error by which a node moves.
        rng_key: The key for `generate_random_bits`. The counter is the node's index.
    """
    column_count = len(encoded_vector_count) * BASE_LANE_COUNT
    positions, neighbor_positions, indptr, edges = graph
    edge_indices = np.zeros(BATCH_SIZE, np.uint64)
    random_bits = np.zeros(BATCH_SIZE, np.uint64)
    neighbor_offsets = np.zeros(BATCH_SIZE, np.int64)
    target_distances = np.zeros(BATCH_SIZE, np.float32)
    update_scales = np.zeros(BATCH_SIZE, np.float32)
    partial_sums = np.zeros((BATCH_SIZE, BASE_LANE_COUNT), np.float32)
    for first_node in range(start_node, stop_node, BATCH_SIZE):
        batch_size = min(BATCH_SIZE, stop_node - first_node)
        for index in range(batch_size):
            node = first_node + index
            random_bits[index] = generate_random_bits(rng_key, node)
            edge_indices[index] = _sample_uniform_edge(indptr, node, random_bits[index])
            prefetch(edges, edge_indices[index])
        for index in range(batch_size):
            node = first_node + index
            # Rejection sampling: a node's maximum weight is 1, and most weights are close to it.
            while to_unit_float(random_bits[index]) >= edges[edge_indices[index]].weight:
                random_bits[index] = generate_random_bits(random_bits[index], 1)
                edge_indices[index] = _sample_uniform_edge(indptr, node, random_bits[index])
            edge = edges[edge_indices[index]]
            neighbor_offsets[index] = edge.neighbor * column_count
            target_distances[index] = edge.target_distance
            prefetch_row(neighbor_positions, neighbor_offsets[index], column_count)
        for index in range(batch_size):
            node_offset = (first_node + index) * column_count
            pair_sums = sum_squared_differences(
                positions, node_offset, neighbor_positions, neighbor_offsets[index], column_count
            )
            store_vector(partial_sums, index * BASE_LANE_COUNT, pair_sums)
        for index in range(0, batch_size, BASE_LANE_COUNT):
            distances = reduce_to_distances(partial_sums, index)
            errors = load_vector(target_distances, index) - distances
            store_vector(update_scales, index, learning_rate * errors / distances)
        for index in range(batch_size):
            node_offset = (first_node + index) * column_count
            neighbor_offset = neighbor_offsets[index]
            update_scale = broadcast(update_scales[index])
            for column in range(0, column_count, BASE_LANE_COUNT):
                position = load_vector(positions, node_offset + column)
                difference = position - load_vector(neighbor_positions, neighbor_offset + column)
                store_vector(positions, node_offset + column, position + update_scale * difference)
