"""Matrix multiplication by a narrow matrix: one with a few dozen columns.

BLAS first repacks the other operand, which takes about as long as such a product itself.
"""

import numpy as np

from scorbench_models.numerics.jit import inlined, kernel
from scorbench_models.scor.kernels.vector_type import AVX512_LANE_COUNT
from scorbench_models.scor.kernels.vectors import (
    NATIVE_LANE_COUNT,
    allocate_aligned_rows,
    broadcast,
    encode_width,
    load_element,
    load_vector,
    pad_column_count,
    prefetch,
    store_vector,
)

# One block of the product is accumulated at a time, in twelve registers.
BLOCK_ROW_COUNT = 6
BLOCK_COLUMN_COUNT = 2 * NATIVE_LANE_COUNT
BLOCK_WIDTH = encode_width(BLOCK_COLUMN_COUNT)


def allocate_narrow_matrix(row_count: int, column_count: int) -> np.ndarray:
    """Allocate a zeroed matrix that is padded for use as a right operand or as a product.

    Args:
        row_count: The number of rows.
        column_count: The number of columns before padding.
    """
    padded_column_count = pad_column_count(column_count, AVX512_LANE_COUNT)
    return allocate_aligned_rows(row_count, max(padded_column_count, 2 * AVX512_LANE_COUNT))


def to_narrow_matrix(matrix: np.ndarray) -> np.ndarray:
    """Return a float32 copy of `matrix` with the padding of `allocate_narrow_matrix`.

    Args:
        matrix: The matrix to copy.
    """
    narrow_matrix = allocate_narrow_matrix(*matrix.shape)
    narrow_matrix[:, : matrix.shape[1]] = matrix
    return narrow_matrix


def multiply_narrow(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Write `left[:, : len(right)] @ right` to `out`, and return `out`.

    Args:
        left: A C-contiguous float32 matrix.
        right: A matrix from `allocate_narrow_matrix`.
        out: A matrix from `allocate_narrow_matrix`, with as many columns as `right`.
    """
    multiply_row_range(left, left.shape[1], 1, right, out, 0, len(left))
    return out


def multiply_transposed_narrow(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return `left.T @ right`, padded like `right`.

    Args:
        left: A C-contiguous float32 matrix.
        right: A matrix from `allocate_narrow_matrix`, with as many rows as `left`.
    """
    product = allocate_narrow_matrix(left.shape[1], right.shape[1])
    multiply_row_range(left, 1, left.shape[1], right, product, 0, len(product))
    return product


@kernel
def multiply_row_range(
    left: np.ndarray,
    row_stride: int,
    column_stride: int,
    right: np.ndarray,
    out: np.ndarray,
    start_row: int,
    stop_row: int,
) -> None:
    """Write the rows `start_row:stop_row` of `left @ right` to the same rows of `out`.

    Args:
        left: A C-contiguous float32 array, which is read as a matrix with the two strides.
        row_stride: The number of elements between consecutive rows of `left`.
        column_stride: The number of elements between consecutive columns of `left`.
        right: A matrix from `allocate_narrow_matrix`.
        out: A matrix from `allocate_narrow_matrix`, with as many columns as `right`.
        start_row: The first row to compute.
        stop_row: The exclusive end of the range.
    """
    column_count = right.shape[1]
    for first_row in range(start_row, stop_row, BLOCK_ROW_COUNT):
        # Blocks at the edges recompute some rows or columns, which avoids remainder loops.
        row_indices = _get_block_row_indices(first_row, stop_row - 1)
        for block_start in range(0, column_count, BLOCK_COLUMN_COUNT):
            first_column = min(block_start, column_count - BLOCK_COLUMN_COUNT)
            sum_0 = sum_1 = sum_2 = sum_3 = sum_4 = sum_5 = broadcast(0, BLOCK_WIDTH)
            for inner_index in range(len(right)):
                right_offset = inner_index * column_count + first_column
                right_vector = load_vector(right, right_offset, BLOCK_WIDTH)
                offset = inner_index * column_stride
                # The prefetch hides cache misses when `left` is read transposed.
                prefetch(left, offset + first_row * row_stride + 2 * AVX512_LANE_COUNT)
                sum_0 += right_vector * load_element(left, offset + row_indices[0] * row_stride)
                sum_1 += right_vector * load_element(left, offset + row_indices[1] * row_stride)
                sum_2 += right_vector * load_element(left, offset + row_indices[2] * row_stride)
                sum_3 += right_vector * load_element(left, offset + row_indices[3] * row_stride)
                sum_4 += right_vector * load_element(left, offset + row_indices[4] * row_stride)
                sum_5 += right_vector * load_element(left, offset + row_indices[5] * row_stride)
            row_sums = (sum_0, sum_1, sum_2, sum_3, sum_4, sum_5)
            for block_row in range(BLOCK_ROW_COUNT):
                out_offset = row_indices[block_row] * column_count + first_column
                store_vector(out, out_offset, row_sums[block_row])


@inlined
def _get_block_row_indices(first_row: int, last_row: int) -> tuple[int, ...]:
    """Return six consecutive row indices from `first_row`, clipped to `last_row`."""
    return (
        first_row,
        min(first_row + 1, last_row),
        min(first_row + 2, last_row),
        min(first_row + 3, last_row),
        min(first_row + 4, last_row),
        min(first_row + 5, last_row),
    )
