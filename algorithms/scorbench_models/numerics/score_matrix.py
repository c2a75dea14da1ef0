"""Validation and adjustment of a users x items score matrix before top-N selection."""

import numpy as np

from scorbench_models.numerics.jit import kernel
from scorbench_models.runtime.errors import InputError


def to_score_matrix(scores: np.ndarray, *expected_shape: int) -> np.ndarray:
    """Return `scores` as a C-contiguous float32 or float64 array, as the kernels require.

    Args:
        scores: The scores that a model returned.
        *expected_shape: The number of users and the number of items.

    Raises:
        InputError: If `scores.shape` is not `expected_shape`. The kernels do not check bounds.
    """
    if scores.shape != expected_shape:
        raise InputError(
            f"The score matrix has shape {scores.shape}, expected {expected_shape} (users, items)."
        )
    return np.ascontiguousarray(scores, np.float32 if scores.dtype == np.float32 else np.float64)


@kernel
def add_bonuses_to_capped_scores(
    scores: np.ndarray, max_score: float, item_bonuses: np.ndarray
) -> np.ndarray:
    """Return `minimum(scores, max_score) + item_bonuses`, with NaN where a score is not finite.

    Args:
        scores: A users x items matrix from `to_score_matrix`.
        max_score: The upper bound to which scores are clipped.
        item_bonuses: The term to add for each item.
    """
    adjusted_scores = np.empty(scores.shape, scores.dtype)
    upper_bound = scores.dtype.type(max_score)
    for row in range(len(scores)):
        for item in range(scores.shape[1]):
            score = scores[row, item]
            capped_score = upper_bound if score > upper_bound else score
            # `score - score` is 0 for a finite score, and NaN otherwise.
            adjusted_scores[row, item] = capped_score + item_bonuses[item] + (score - score)
    return adjusted_scores
