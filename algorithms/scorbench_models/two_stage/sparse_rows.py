"""Operations on the stored values of a users x items CSR matrix."""

from copy import copy

import numpy as np
from scipy import sparse


def to_interaction_rows(histories: sparse.csr_array, is_rated: bool) -> sparse.csr_array:
    """Return the ranker's input: the ratings, or `log1p` of the counts.

    Counts are log-transformed because they can span many orders of magnitude.

    Args:
        histories: A users x items matrix.
        is_rated: Whether its values are ratings, as opposed to counts.
    """
    return histories if is_rated else histories.log1p()


def replace_values(rows: sparse.csr_array, values: np.ndarray | float) -> sparse.csr_array:
    """Return a float32 matrix with the sparsity pattern of `rows` and new values.

    Args:
        rows: The matrix whose `indices` and `indptr` are shared with the result.
        values: One value per stored entry, or a scalar for all entries.
    """
    result = copy(rows)  # The constructor's checks would be much of the time of a single list.
    result.data = np.full(rows.nnz, values, np.float32)
    return result


def scale_columns(rows: sparse.csr_array, column_scales: np.ndarray) -> sparse.csr_array:
    """Return `rows` with every column multiplied by its scale.

    Args:
        rows: A users x items matrix.
        column_scales: One factor per item.
    """
    return replace_values(rows, rows.data * column_scales[rows.indices])


def center_rows(rows: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
    """Subtract the row mean from the stored values of every row.

    Args:
        rows: A users x items matrix.

    Returns:
        The centered matrix and the row means.
    """
    degrees = np.diff(rows.indptr)
    row_sums = rows.astype(np.float64).sum(axis=1)
    row_means = (row_sums / np.maximum(degrees, 1)).astype(np.float32)
    return replace_values(rows, rows.data - np.repeat(row_means, degrees)), row_means


def select_entries(rows: sparse.csr_array, entry_mask: np.ndarray) -> sparse.csr_array:
    """Return a matrix of the same shape with a subset of the stored entries.

    Args:
        rows: A users x items matrix.
        entry_mask: One boolean per stored entry, true for the entries to retain.
    """
    indptr = np.r_[0, np.cumsum(entry_mask)][rows.indptr].astype(rows.indptr.dtype)
    return sparse.csr_array(
        (rows.data[entry_mask], rows.indices[entry_mask], indptr), shape=rows.shape
    )
