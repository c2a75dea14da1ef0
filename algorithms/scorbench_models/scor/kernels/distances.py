"""Euclidean distances between the rows of two C-contiguous float32 position matrices."""

from collections.abc import Sized

import numpy as np

from scorbench_models.numerics.jit import inlined, kernel
from scorbench_models.scor.kernels.vector_type import BASE_LANE_COUNT
from scorbench_models.scor.kernels.vectors import (
    CACHE_LINE_FLOATS,
    Vector,
    VectorWidth,
    encode_width,
    fold_lanes,
    load_vector,
    prefetch,
    sqrt,
    sum_eight_vectors,
    sum_lanes,
)

MAX_UNROLLED_COLUMNS = 64
BASE_WIDTH = encode_width(BASE_LANE_COUNT)
SQUARED_DISTANCE_EPSILON = 1e-12  # Prevents division by zero for nodes at the same position.
PREFETCH_DISTANCE = 16  # In pairs.


def encode_vector_count(positions: np.ndarray, lane_count: int = BASE_LANE_COUNT) -> Sized:
    """Return an object whose length is the number of SIMD vectors in a row of `positions`.

    For short rows it is a tuple. A tuple's length is part of its type, so numba unrolls the loops
    over a row, which makes them a third faster. All longer rows share one compiled kernel.

    Args:
        positions: A matrix whose column count is a multiple of `lane_count`.
        lane_count: The lane count of a vector.
    """
    vector_count = positions.shape[1] // lane_count
    if positions.shape[1] <= MAX_UNROLLED_COLUMNS:
        return (0,) * vector_count
    return np.empty(vector_count)


@inlined
def sum_squared_differences(
    left: np.ndarray,
    left_offset: int,
    right: np.ndarray,
    right_offset: int,
    column_count: int,
    width: VectorWidth = BASE_WIDTH,
) -> Vector:
    """Return eight partial sums of the squared distance between two rows.

    Args:
        left: The first position matrix.
        left_offset: The flat offset of the row in `left`.
        right: The second position matrix.
        right_offset: The flat offset of the row in `right`.
        column_count: The number of columns to read, a positive multiple of the lane count.
        width: The width of the vectors to load.
    """
    lane_count = len(width) * BASE_LANE_COUNT
    difference = load_vector(left, left_offset, width) - load_vector(right, right_offset, width)
    partial_sums = difference * difference
    for column in range(lane_count, column_count, lane_count):
        left_vector = load_vector(left, left_offset + column, width)
        difference = left_vector - load_vector(right, right_offset + column, width)
        partial_sums += difference * difference
    return fold_lanes(partial_sums)


@inlined
def reduce_to_distances(partial_sums: np.ndarray, first_row: int) -> Vector:
    """Return the Euclidean distances for eight rows of `partial_sums`, as one vector.

    Args:
        partial_sums: A matrix with one result of `sum_squared_differences` per row.
        first_row: The first of the eight rows to reduce.
    """
    squared_distances = sum_eight_vectors(partial_sums, first_row * BASE_LANE_COUNT)
    return sqrt(squared_distances + SQUARED_DISTANCE_EPSILON)


@inlined
def prefetch_row(positions: np.ndarray, offset: int, column_count: int) -> None:
    """Prefetch up to three cache lines of the row at `offset` in `positions`.

    The calls are unrolled manually, because LLVM would not unroll a loop over them.

    Args:
        positions: A position matrix.
        offset: The flat offset of the row.
        column_count: The length of the row.
    """
    prefetch(positions, offset)
    if column_count > BASE_LANE_COUNT:
        prefetch(positions, offset + CACHE_LINE_FLOATS)
        prefetch(positions, offset + column_count - 1)


@inlined
def compute_distance(
    left: np.ndarray, left_index: int, right: np.ndarray, right_index: int
) -> np.float32:
    """Return the Euclidean distance between `left[left_index]` and `right[right_index]`.

    The rows need not be padded.

    Args:
        left: The first position matrix.
        left_index: A row index into `left`.
        right: The second position matrix, with the same number of columns.
        right_index: A row index into `right`.
    """
    column_count = left.shape[1]
    simd_column_count = column_count - column_count % BASE_LANE_COUNT
    squared_distance = np.float32(0)
    if simd_column_count:
        partial_sums = sum_squared_differences(
            left, left_index * column_count, right, right_index * column_count, simd_column_count
        )
        squared_distance = sum_lanes(partial_sums)
    for column in range(simd_column_count, column_count):
        difference = left[left_index, column] - right[right_index, column]
        squared_distance += difference * difference
    return np.sqrt(squared_distance)


@kernel
def compute_pair_distances(
    left: np.ndarray, left_indices: np.ndarray, right: np.ndarray, right_indices: np.ndarray
) -> np.ndarray:
    """Return the row-wise distances between `left[left_indices]` and `right[right_indices]`.

    Args:
        left: The first position matrix.
        left_indices: The row of `left` for each pair.
        right: The second position matrix, with the same number of columns.
        right_indices: The row of `right` for each pair.

    Raises:
        IndexError: If an index is negative or out of bounds.
    """
    distances = np.empty(len(left_indices), np.float32)
    for pair in range(len(left_indices)):
        if not (0 <= left_indices[pair] < len(left) and 0 <= right_indices[pair] < len(right)):
            raise IndexError("left_indices or right_indices contains an out-of-bounds row index.")
        # With many nodes, the rows are read from main memory in random order.
        prefetch_pair = min(pair + PREFETCH_DISTANCE, len(left_indices) - 1)
        prefetch_row(left, left_indices[prefetch_pair] * left.shape[1], left.shape[1])
        prefetch_row(right, right_indices[prefetch_pair] * right.shape[1], right.shape[1])
        distances[pair] = compute_distance(left, left_indices[pair], right, right_indices[pair])
    return distances


def compute_distance_matrix(
    left: np.ndarray,
    right: np.ndarray,
    distance_scale: float,
    left_biases: np.ndarray,
    right_biases: np.ndarray,
) -> np.ndarray:
    """Return `distance_scale * distance + left bias + right bias` for all pairs of rows, by BLAS.

    Args:
        left: The first position matrix, with one row per row of the result.
        right: The second position matrix, with one row per column of the result.
        distance_scale: The factor by which distances are multiplied.
        left_biases: The additive term of each row of `left`.
        right_biases: The additive term of each row of `right`.
    """
    # |x|^2 + |y|^2 - 2 x.y loses precision far from the origin, so a node becomes the origin.
    shifted_left = left - right[0]
    shifted_right = right - right[0]
    distance_matrix = (-2 * shifted_left) @ shifted_right.T
    _convert_products_to_distances(
        distance_matrix,
        np.einsum("ij,ij->i", shifted_left, shifted_left),
        np.einsum("ij,ij->i", shifted_right, shifted_right),
        np.float32(distance_scale),
        left_biases,
        right_biases,
    )
    return distance_matrix


@kernel
def _convert_products_to_distances(
    matrix: np.ndarray,
    left_squared_norms: np.ndarray,
    right_squared_norms: np.ndarray,
    distance_scale: np.float32,
    left_biases: np.ndarray,
    right_biases: np.ndarray,
) -> None:
    for row in range(len(matrix)):
        row_values = matrix[row]
        left_squared_norm = left_squared_norms[row]
        left_bias = left_biases[row]
        for column in range(len(row_values)):
            distance = np.sqrt(
                abs(row_values[column] + left_squared_norm + right_squared_norms[column])
            )
            row_values[column] = distance_scale * distance + left_bias + right_biases[column]
