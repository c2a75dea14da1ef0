"""Fold-in for the rating baselines: user parameters from ratings, with the items held fixed."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from scorbench_models.base.biases import Biases


def fold_in_biases(biases: Biases, ratings: sparse.csr_array, damping: float) -> Biases:
    """Return `biases` with one user bias per row of `ratings`, in place of the training users'.

    Args:
        biases: The fitted bias baseline.
        ratings: A users x items matrix on the common scale. An empty row gets the bias 0.
        damping: The number of zero residuals that is added to each user's mean.
    """
    residual_sums = subtract_offsets(ratings, biases.mean + biases.items[ratings.indices]).sum(1)
    divisors = np.diff(ratings.indptr) + damping
    return biases._replace(users=residual_sums / np.where(divisors > 0, divisors, 1))


def compute_bias_matrix(biases: Biases) -> np.ndarray:
    """Return the bias baseline's users x items predictions.

    Args:
        biases: The biases of the users to score.
    """
    return biases.mean + biases.users[:, None] + biases.items


def compute_residuals(biases: Biases, ratings: sparse.csr_array) -> sparse.csr_array:
    """Return the residual of each of `ratings` from the bias baseline.

    Args:
        biases: The biases, with one user per row of `ratings`.
        ratings: A users x items matrix on the common scale.
    """
    return subtract_offsets(ratings, biases.score(get_entry_rows(ratings), ratings.indices))


def get_entry_rows(ratings: sparse.csr_array) -> np.ndarray:
    """Return the int32 row index of each stored entry.

    Args:
        ratings: A users x items matrix.
    """
    return np.repeat(np.arange(ratings.shape[0], dtype=np.int32), np.diff(ratings.indptr))


def subtract_offsets(ratings: sparse.csr_array, offsets: np.ndarray) -> sparse.csr_array:
    """Return a float64 matrix with the sparsity pattern of `ratings`, which retains zeros.

    Args:
        ratings: A users x items matrix.
        offsets: The value to subtract from each stored entry.
    """
    differences = np.subtract(ratings.data, offsets, dtype=np.float64)
    return sparse.csr_array((differences, ratings.indices, ratings.indptr), shape=ratings.shape)


def append_intercept(factors: np.ndarray) -> np.ndarray:
    """Return `factors` with a last column of ones, whose regression coefficient is a bias.

    Args:
        factors: An items x dimensions matrix.
    """
    return np.column_stack([factors, np.ones(len(factors), factors.dtype)])


def solve_ridge_regressions(
    targets: sparse.csr_array,
    regressors: np.ndarray,
    prior_precision: np.ndarray | float = 0.0,
    prior_means: np.ndarray | float = 0.0,
    regularization_per_rating: float = 0.0,
) -> np.ndarray:
    """Return the coefficients `w` of each row of `targets`, which minimize this loss.

    ```
    |targets - regressors w|^2 + (w - mean)' precision (w - mean) + regularization degree |w|^2
    ```

    Args:
        targets: A users x items matrix. Only its stored entries are observed.
        regressors: An items x coefficients matrix.
        prior_precision: A coefficients x coefficients matrix, or a multiple of the identity.
        prior_means: One mean per row and coefficient, or any shape that broadcasts to that.
        regularization_per_rating: The L2 regularization weight that each observation adds.
    """
    identity = np.eye(regressors.shape[1])
    precision = np.dot(identity, prior_precision)
    coefficients = np.full((targets.shape[0], len(identity)), prior_means, np.float64)
    with np.errstate(all="ignore"):  # A diverged model is reported by its non-finite scores.
        for row, (start, stop) in enumerate(pairwise(targets.indptr.tolist())):
            if start == stop:
                continue
            design_matrix = regressors[targets.indices[start:stop]].astype(np.float64, copy=False)
            gram = design_matrix.T @ design_matrix + precision
            gram += regularization_per_rating * (stop - start) * identity
            moments = targets.data[start:stop] @ design_matrix + precision @ coefficients[row]
            coefficients[row] = np.linalg.solve(gram, moments)
    return coefficients


def compute_cosines(vectors: np.ndarray, index: int) -> np.ndarray:
    """Return the cosine similarity of each row to one row. It is 0 for a row of zeros.

    Args:
        vectors: An items x dimensions matrix.
        index: The row to compare with.
    """
    norms = np.linalg.norm(vectors, axis=1)
    norm_products = norms * norms[index]
    return vectors @ vectors[index] / np.where(norm_products > 0, norm_products, 1)
