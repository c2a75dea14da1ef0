"""Sorting, counting and summing by an integer group index, such as a user or item index.

The reductions work in chunks, because NumPy would otherwise allocate temporary arrays twice as
large as the input. No function is compiled, so a model without kernels never imports numba.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from scorbench_models.runtime.threads import split_into_chunks

CHUNK_SIZE = 2**16


def sort_by_group(
    group_indices: np.ndarray, group_count: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Compute a stable sort of the rows by `group_indices`.

    Args:
        group_indices: The non-negative group index of each row.
        group_count: The number of groups. Defaults to the largest index plus one.

    Returns:
        `(indptr, order)`, where `order[indptr[g] : indptr[g + 1]]` are the rows of group `g`.
    """
    row_count = len(group_indices)
    if group_count is None:
        group_count = int(group_indices.max()) + 1 if row_count else 0
    # SciPy's conversion to CSR is a counting sort, several times faster than a stable argsort.
    membership = sparse.csr_array(
        (np.ones(row_count, dtype=bool), (group_indices, np.arange(row_count))),
        shape=(group_count, row_count),
    )
    return membership.indptr.astype(np.int64), membership.indices


def enumerate_within_groups(group_indices: np.ndarray) -> np.ndarray:
    """Return, for each row, the number of earlier rows in the same group.

    Args:
        group_indices: The non-negative group index of each row.
    """
    indptr, order = sort_by_group(group_indices)
    positions = np.empty(len(order), np.int64)
    positions[order] = enumerate_segments(np.diff(indptr))
    return positions


def enumerate_segments(segment_lengths: np.ndarray) -> np.ndarray:
    """Return the concatenation of `arange(length)` for each of `segment_lengths`.

    Args:
        segment_lengths: The length of each consecutive segment.
    """
    segment_starts = np.cumsum(segment_lengths) - segment_lengths
    return np.arange(segment_lengths.sum()) - np.repeat(segment_starts, segment_lengths)


def count_by_group(group_indices: np.ndarray, group_count: int) -> np.ndarray:
    """Return the number of occurrences of each group in `group_indices`.

    Args:
        group_indices: The group index of each row.
        group_count: The number of groups.

    Raises:
        IndexError: If a group index is not in `range(group_count)`.
    """
    row_counts = np.zeros(group_count, np.int64)
    for chunk in _validate_and_split(group_indices):
        np.add.at(row_counts, group_indices[chunk], 1)
    return row_counts


def sum_residuals_by_group(
    group_indices: np.ndarray,
    group_count: int,
    values: np.ndarray,
    mean: float,
    bias_indices: np.ndarray,
    biases: np.ndarray,
) -> np.ndarray:
    """Return the sum of `values - mean - biases[bias_indices]` in each group, in float64.

    Args:
        group_indices: The group index of each row.
        group_count: The number of groups.
        values: The value of each row.
        mean: The global mean, which is subtracted from every value.
        bias_indices: The index into `biases` of each row.
        biases: The biases of the other entity type: of the items, if the groups are users.

    Raises:
        IndexError: If a group index is not in `range(group_count)`.
    """
    residual_sums = np.zeros(group_count)
    for chunk in _validate_and_split(group_indices):
        residuals = np.subtract(values[chunk], mean, dtype=np.float64)
        residuals -= biases.take(bias_indices[chunk])
        np.add.at(residual_sums, group_indices[chunk], residuals)
    return residual_sums


def factorize_indices(group_indices: np.ndarray, group_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Renumber `group_indices` in order of first appearance, as `pandas.factorize` does.

    Args:
        group_indices: The group index of each row.
        group_count: The number of groups, including those without rows.

    Returns:
        The new group index of each row, and the old index of each new group.

    Raises:
        IndexError: If a group index is not in `range(group_count)`.
    """
    old_to_new = np.full(group_count, -1, np.int32)
    new_to_old = np.empty(group_count, np.int32)
    codes = np.empty(len(group_indices), np.int32)
    seen_count = 0
    for chunk in _validate_and_split(group_indices):
        chunk_codes = old_to_new.take(group_indices[chunk])
        new_groups = pd.unique(group_indices[chunk][chunk_codes < 0])
        if len(new_groups):
            new_to_old[seen_count : seen_count + len(new_groups)] = new_groups
            old_to_new[new_groups] = np.arange(seen_count, seen_count + len(new_groups))
            seen_count += len(new_groups)
            chunk_codes = old_to_new.take(group_indices[chunk])
        codes[chunk] = chunk_codes
    return codes, new_to_old[:seen_count]


def _validate_and_split(group_indices: np.ndarray) -> list[slice]:
    # NumPy would wrap a negative index around, instead of raising.
    if len(group_indices) and group_indices.min() < 0:
        raise IndexError(f"group_indices must be non-negative, but contains {group_indices.min()}.")
    return split_into_chunks(len(group_indices), CHUNK_SIZE)
