"""Evaluation of the nearest-neighbor distance as a detector of noisy users."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from scorbench_models.base.fitted_state import get_train_set
from scorbench_models.runtime.errors import InputError
from scorbench_models.scor.annotations_geometry import (
    compute_pairwise_distances,
    estimate_densities,
    sample_rows,
)
from scorbench_models.scor.model import CoordinateModel

MAX_HISTOGRAM_NODES = 2_000  # Their two million pairs suffice for a histogram.


class Detection(NamedTuple):
    """Metrics of how well the nearest-neighbor distance identifies users known to be noisy.

    Attributes:
        users: The number of noisy users in the train set.
        auc: The probability that a noisy user is farther from its nearest neighbor than a regular
            user is.
        found_in_top: With n noisy users, the fraction of them among the n most isolated users.
        outlier_share: The fraction of noisy users above the model's `outlier_above`.
        edges: The bin edges of the three densities.
        user_density: The density of distances between two regular users.
        noisy_density: The density of distances between a noisy and a regular user.
        item_density: The density of distances between two items.
    """

    users: int
    auc: float
    found_in_top: float
    outlier_share: float
    edges: np.ndarray
    user_density: np.ndarray
    noisy_density: np.ndarray
    item_density: np.ndarray


def evaluate_detection(
    model: CoordinateModel, noisy_user_ids: Collection[Any], neighbor_distances: np.ndarray
) -> Detection:
    """Compute the detection metrics and the distance histograms.

    Args:
        model: A fitted coordinate model.
        noisy_user_ids: The ids of the noisy users. Unknown ids are ignored.
        neighbor_distances: The distance from each user to its nearest neighbor.

    Raises:
        InputError: No user, or every user, is noisy.
    """
    from sklearn.metrics import roc_auc_score

    user_ids = get_train_set(model).user_ids
    is_noisy = np.isin(np.arange(len(user_ids)), user_ids.get_indices(noisy_user_ids))
    noisy_count = int(is_noisy.sum())
    if noisy_count in (0, len(user_ids)):
        raise InputError(
            f"noisy contains {noisy_count:,} of the model's {len(user_ids):,} users. "
            "Detection requires at least one noisy and one regular user."
        )
    regular_positions = sample_rows(
        model.user_positions_[~is_noisy], MAX_HISTOGRAM_NODES, model.seed
    )
    noisy_positions = sample_rows(model.user_positions_[is_noisy], MAX_HISTOGRAM_NODES, model.seed)
    item_positions = sample_rows(model.item_positions_, MAX_HISTOGRAM_NODES, model.seed)
    edges, (user_density, noisy_density, item_density) = estimate_densities(
        [
            compute_pairwise_distances(regular_positions),
            compute_pairwise_distances(noisy_positions, regular_positions),
            compute_pairwise_distances(item_positions),
        ]
    )
    return Detection(
        users=noisy_count,
        auc=float(roc_auc_score(is_noisy, neighbor_distances)),
        found_in_top=_compute_r_precision(is_noisy, neighbor_distances),
        outlier_share=float(np.mean(neighbor_distances[is_noisy] > model.outlier_above)),
        edges=edges,
        user_density=user_density,
        noisy_density=noisy_density,
        item_density=item_density,
    )


def _compute_r_precision(is_noisy: np.ndarray, neighbor_distances: np.ndarray) -> float:
    """Return the R-precision of `neighbor_distances` as a ranking of the `is_noisy` users.

    The result is the expectation over random tie-breaking. Ties are common, because mutual nearest
    neighbors have the same distance.
    """
    noisy_count = int(is_noisy.sum())
    cutoff_distance = np.sort(neighbor_distances)[-noisy_count]
    is_above = neighbor_distances > cutoff_distance
    is_tied = neighbor_distances == cutoff_distance
    hit_count = is_noisy[is_above].sum() + (noisy_count - is_above.sum()) * is_noisy[is_tied].mean()
    return float(hit_count / noisy_count)
