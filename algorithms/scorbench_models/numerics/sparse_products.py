"""Matrix products with at least one sparse operand and a dense result."""

import numpy as np
from scipy import sparse

from scorbench_models.numerics.jit import fastmath_kernel, kernel

type Matrix = np.ndarray | sparse.sparray | sparse.spmatrix


def multiply_to_dense(left: Matrix, right: Matrix) -> np.ndarray:
    """Return `left @ right` as a dense float32 array.

    SciPy is slower: it builds a sparse result first, or does not use SIMD instructions.

    Args:
        left: The left operand.
        right: The right operand. It must be sparse if `left` is dense.

    Raises:
        ValueError: If the inner dimensions differ.
    """
    if left.shape[1] != right.shape[0]:
        raise ValueError(
            f"Inner dimension mismatch: left has shape {left.shape}, right has shape {right.shape}."
        )
    if isinstance(left, np.ndarray):
        return np.ascontiguousarray(multiply_to_dense(right.T, left.T).T)
    left_csr = left.tocsr()
    left_arrays = (left_csr.indptr, left_csr.indices, left_csr.data)
    product = np.zeros((left.shape[0], right.shape[1]), dtype=np.float32)
    if isinstance(right, np.ndarray):
        _multiply_csr_by_dense(*left_arrays, np.ascontiguousarray(right), product)
    else:
        right_csr = right.tocsr()
        right_arrays = (right_csr.indptr, right_csr.indices, right_csr.data)
        _multiply_csr_by_csr(*left_arrays, *right_arrays, product)
    return product


def create_indicator_row(index: int, column_count: int) -> sparse.csr_matrix:
    """Return the float32 left operand that selects one row of a right operand.

    Args:
        index: The column of its only nonzero, which is 1.
        column_count: The number of columns.
    """
    return sparse.csr_matrix((np.ones(1, np.float32), ([0], [index])), shape=(1, column_count))


@fastmath_kernel("contract")
def _multiply_csr_by_dense(
    left_indptr: np.ndarray,
    left_indices: np.ndarray,
    left_values: np.ndarray,
    right: np.ndarray,
    product: np.ndarray,
) -> None:
    for row in range(len(product)):
        product_row = product[row]
        for entry in range(left_indptr[row], left_indptr[row + 1]):
            left_value = left_values[entry]
            right_row = right[left_indices[entry]]
            for column in range(len(product_row)):
                product_row[column] += left_value * right_row[column]


@kernel
def _multiply_csr_by_csr(
    left_indptr: np.ndarray,
    left_indices: np.ndarray,
    left_values: np.ndarray,
    right_indptr: np.ndarray,
    right_indices: np.ndarray,
    right_values: np.ndarray,
    product: np.ndarray,
) -> None:
    for row in range(len(product)):
        product_row = product[row]
        for entry in range(left_indptr[row], left_indptr[row + 1]):
            left_value = left_values[entry]
            start = right_indptr[left_indices[entry]]
            stop = right_indptr[left_indices[entry] + 1]
            row_columns = right_indices[start:stop]
            row_values = right_values[start:stop]
            for offset in range(len(row_columns)):
                product_row[np.uint32(row_columns[offset])] += left_value * row_values[offset]
