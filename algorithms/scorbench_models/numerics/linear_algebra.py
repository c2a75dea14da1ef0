"""Products and a randomized SVD of tall matrices, parallelized over fixed blocks of rows.

With multithreaded BLAS, rounding would depend on the thread count.
"""

import numpy as np
from scipy import sparse

from scorbench_models.runtime.threads import ThreadPool, split_evenly

# A direction with less than this fraction of a column's squared norm counts as rounding error.
RELATIVE_RIDGE = 1e-5


def multiply_in_blocks(
    left: np.ndarray | sparse.csr_array, right: np.ndarray, thread_pool: ThreadPool
) -> np.ndarray:
    """Return `left @ right` in float32.

    Args:
        left: A tall matrix, dense or CSR.
        right: A dense matrix.
        thread_pool: The threads that process the row blocks.
    """
    product = np.empty((left.shape[0], right.shape[1]), np.float32)
    right = np.ascontiguousarray(right, np.float32)

    def multiply_block(row_block: slice) -> None:
        product[row_block] = left[row_block] @ right

    thread_pool.map(multiply_block, split_evenly(len(product)))
    return product


def compute_inner_products(
    left: np.ndarray, right: np.ndarray, thread_pool: ThreadPool
) -> np.ndarray:
    """Return `left.T @ right`.

    Args:
        left: A tall dense matrix.
        right: A dense matrix with the same number of rows.
        thread_pool: The threads that process the row blocks.
    """
    return thread_pool.map_sum(
        lambda row_block: left[row_block].T @ right[row_block], split_evenly(len(left))
    )


def compute_randomized_svd(
    matrix: sparse.csr_array,
    rank: int,
    power_iteration_count: int,
    rng: np.random.Generator,
    thread_pool: ThreadPool,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute a truncated SVD of `matrix` with the randomized algorithm of Halko et al.

    Args:
        matrix: The matrix to decompose.
        rank: The number of singular values to compute.
        power_iteration_count: The number of power iterations after the first projection.
        rng: The source of the random initial subspace.
        thread_pool: The threads that process the row blocks.

    Returns:
        The singular values in descending order, and the right singular vectors as columns.
    """
    transposed_matrix = matrix.T.tocsr()
    right_basis = rng.standard_normal((matrix.shape[1], rank), np.float32)
    for _ in range(power_iteration_count + 1):
        left_basis = multiply_in_blocks(matrix, right_basis, thread_pool)
        left_basis = _orthonormalize_columns(left_basis, thread_pool)
        right_basis = multiply_in_blocks(transposed_matrix, left_basis, thread_pool)
    gram = compute_inner_products(right_basis, right_basis, thread_pool)
    eigenvalues, eigenvectors = np.linalg.eigh(gram.astype(np.float64))
    singular_values = np.sqrt(np.maximum(eigenvalues[::-1], RELATIVE_RIDGE**2 * eigenvalues[-1]))
    rotation = eigenvectors[:, ::-1] / singular_values
    right_vectors = multiply_in_blocks(right_basis, rotation, thread_pool)
    return singular_values.astype(np.float32), right_vectors


def _orthonormalize_columns(matrix: np.ndarray, thread_pool: ThreadPool) -> np.ndarray:
    """Return the Q factor of a regularized Cholesky QR decomposition of `matrix`.

    A nearly linearly dependent column has a norm below 1 in the result.
    """

    def compute_block_gram(row_block: slice) -> np.ndarray:
        # In float32, rounding could give the Gram matrix a negative eigenvalue.
        block = matrix[row_block].astype(np.float64)
        return block.T @ block

    gram = thread_pool.map_sum(compute_block_gram, split_evenly(len(matrix)))
    gram += np.diag(RELATIVE_RIDGE * gram.diagonal() + 1e-30)
    return multiply_in_blocks(matrix, np.linalg.inv(np.linalg.cholesky(gram)).T, thread_pool)
