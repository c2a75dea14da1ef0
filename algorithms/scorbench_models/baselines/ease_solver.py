"""The closed-form solution of EASE, and the hyperparameters of the models that use it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from scorbench_models.base.hyperparameters import setting
from scorbench_models.numerics.sparse_products import Matrix, multiply_to_dense
from scorbench_models.runtime.errors import Diverged

COPY_BLOCK_SIZE = 256  # The rows that are copied at once when a large matrix is symmetrized.


class EASEWeights(NamedTuple):
    """The item-item weights `B = diag(item_scales) @ projection @ output_weights - diag(diagonal)`.

    Attributes:
        item_scales: The popularity of each item, raised to `popularity_discount`.
        projection: A dense items x users matrix if there are fewer users than items. Otherwise
            None, which stands for the identity matrix.
        output_weights: A sparse users x items matrix, or else a dense items x items matrix.
        diagonal: The diagonal of the product, or None if it is zero.
    """

    item_scales: np.ndarray
    projection: np.ndarray | None
    output_weights: Matrix
    diagonal: np.ndarray | None

    def project(self, feedback: sparse.csr_matrix) -> Matrix:
        """Return the left operand of `output_weights`.

        Args:
            feedback: A matrix with one column per item.
        """
        inputs = feedback @ _to_diagonal_matrix(self.item_scales)
        return inputs if self.projection is None else multiply_to_dense(inputs, self.projection)

    def multiply(self, feedback: sparse.csr_matrix) -> np.ndarray:
        """Return `feedback @ B` as a dense float32 array.

        Args:
            feedback: A matrix with one column per item.
        """
        scores = multiply_to_dense(self.project(feedback), self.output_weights)
        if self.diagonal is not None:
            subtract_diagonal(scores, feedback, self.diagonal)
        return scores


@dataclass(kw_only=True, eq=False)
class EASESolverMixin:
    """The hyperparameters of EASE, and the solver that reads them.

    Args:
        penalty: The L2 regularization weight of B.
        dropout: The input dropout probability, applied in expectation.
        activity_discount: The exponent by which the interactions of active users are downweighted.
        popularity_discount: The exponent by which scores shift from popular to rare items.
    """

    penalty: float = setting(70.0, above=0)
    dropout: float = setting(0.65, low=0, below=1)
    activity_discount: float = setting(0.5, low=0, high=2)
    popularity_discount: float = setting(0.15, low=-1, high=1)

    def solve_item_weights(self, feedback: sparse.csr_matrix) -> EASEWeights:
        """Compute the item-item weights B.

        Args:
            feedback: The float32 users x items matrix X.
        """
        weighted_feedback, regularization, item_scales = self._build_system(feedback)
        user_count, item_count = feedback.shape
        solve = _solve_in_item_space if item_count <= user_count else _solve_in_user_space
        return solve(weighted_feedback, regularization, item_scales)

    def compute_item_scales(self, popularity: np.ndarray) -> np.ndarray:
        """Return `EASEWeights.item_scales`.

        Args:
            popularity: The column sums of X.
        """
        return np.where(popularity > 0, popularity, 1) ** self.popularity_discount

    def recover_diagonal(self, feedback: sparse.csr_matrix, output_weights: Matrix) -> np.ndarray:
        """Return `EASEWeights.diagonal` of a solution in user space, without solving again.

        Column j of `output_weights` is that of `weighted_feedback / (regularization_j Q_jj)`,
        divided by the item's scale. The diagonal is `1 / (regularization_j Q_jj) - 1`.

        Args:
            feedback: The float32 users x items matrix X.
            output_weights: The sparse matrix of that solution.
        """
        weighted_feedback, _, item_scales = self._build_system(feedback)
        ones = np.ones(feedback.shape[0])
        feedback_sums = ones @ weighted_feedback
        differences = (ones @ output_weights) * item_scales - feedback_sums
        return (differences / np.where(feedback_sums > 0, feedback_sums, 1)).astype(np.float32)

    def _build_system(
        self, feedback: sparse.csr_matrix
    ) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
        """Return `sqrt(W) X`, the term that is added to the diagonal of G, and the item scales."""
        user_count = feedback.shape[0]
        user_degrees = np.diff(feedback.indptr)
        user_weights = np.maximum(user_degrees, 1.0) ** -self.activity_discount
        user_weights *= feedback.nnz / (user_weights @ user_degrees)
        weighted_feedback = _to_diagonal_matrix(np.sqrt(user_weights)) @ feedback
        gram_diagonal = weighted_feedback.power(2).T @ np.ones(user_count)
        regularization = self.penalty + self.dropout / (1 - self.dropout) * gram_diagonal
        item_scales = self.compute_item_scales(feedback.T @ np.ones(user_count, dtype=np.float32))
        return weighted_feedback, regularization, item_scales


def compute_solver_bytes(user_count: int, item_count: int) -> int:
    """Return the size in bytes of the dense matrices that `solve_item_weights` allocates.

    Args:
        user_count: The number of rows of X.
        item_count: The number of columns of X.
    """
    gram_size = min(user_count, item_count)
    column_count = item_count + 2 * COPY_BLOCK_SIZE
    if user_count < item_count:
        column_count += gram_size
    return 4 * gram_size * column_count


def subtract_diagonal(
    scores: np.ndarray, feedback: sparse.csr_matrix, diagonal: np.ndarray
) -> None:
    """Subtract `feedback @ diag(diagonal)` in place, so that no item predicts itself.

    Args:
        scores: A users x items matrix. Only the entries of the users' own items change.
        feedback: The rows of X of the same users.
        diagonal: `EASEWeights.diagonal`.
    """
    entries = feedback.tocoo()
    scores[entries.row, entries.col] -= entries.data * diagonal[entries.col]


def _solve_in_item_space(
    weighted_feedback: sparse.csr_array, regularization: np.ndarray, item_scales: np.ndarray
) -> EASEWeights:
    """Compute the weights by inverting the items x items Gram matrix of `weighted_feedback`."""
    gram = multiply_to_dense(weighted_feedback.T, weighted_feedback)
    item_weights = _invert_in_place(gram, regularization)
    item_weights *= -1 / (item_weights.diagonal() * item_scales).astype(np.float32)
    np.fill_diagonal(item_weights, 0)
    return EASEWeights(item_scales, None, item_weights, None)


def _solve_in_user_space(
    weighted_feedback: sparse.csr_array, regularization: np.ndarray, item_scales: np.ndarray
) -> EASEWeights:
    """Compute the weights from a users x users inverse.

    By the Woodbury identity, `Q = R^-1 - S' (I + S R S')^-1 S`, where `R = diag(regularization)`
    and `S = weighted_feedback R^-1`.
    """
    scaled_feedback = weighted_feedback @ _to_diagonal_matrix(1 / regularization)
    # The inverse is a temporary, so that it is freed before the caller allocates the left operand.
    projection = multiply_to_dense(
        scaled_feedback.T,
        _invert_in_place(multiply_to_dense(scaled_feedback, weighted_feedback.T), 1),
    )
    coo_feedback = scaled_feedback.tocoo()
    diagonal_correction = np.bincount(
        coo_feedback.col,
        coo_feedback.data * projection[coo_feedback.col, coo_feedback.row],
        len(regularization),
    )
    inverse_diagonal = 1 / regularization - diagonal_correction
    output_weights = scaled_feedback @ _to_diagonal_matrix(1 / (inverse_diagonal * item_scales))
    diagonal = (diagonal_correction / inverse_diagonal).astype(np.float32)
    return EASEWeights(item_scales, projection, sparse.csr_array(output_weights), diagonal)


def _invert_in_place(matrix: np.ndarray, diagonal_term: np.ndarray | float) -> np.ndarray:
    """Return the inverse of the symmetric `matrix + diag(diagonal_term)`, in `matrix`'s memory."""
    matrix[np.diag_indices(len(matrix))] += diagonal_term
    cholesky_factor, error_code = lapack.spotrf(matrix.T, overwrite_a=True, clean=False)
    if error_code:
        raise Diverged(
            "EASE's regularized Gram matrix is singular in float32: LAPACK's spotrf returned "
            f"info={error_code}. Increase the hyperparameter penalty."
        )
    inverse = lapack.spotri(cholesky_factor, overwrite_c=True)[0].T
    for start in range(0, len(inverse), COPY_BLOCK_SIZE):  # LAPACK fills only one triangle.
        stop = start + COPY_BLOCK_SIZE
        diagonal_block = inverse[start:stop, start:stop]
        diagonal_block[:] = np.tril(diagonal_block) + np.tril(diagonal_block, -1).T
        inverse[start:stop, stop:] = inverse[stop:, start:stop].T
    return inverse


def _to_diagonal_matrix(diagonal: np.ndarray) -> sparse.dia_array:
    return sparse.diags_array(diagonal.astype(np.float32))
