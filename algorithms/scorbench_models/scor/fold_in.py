"""Fold-in: the coordinates of one user, estimated while all other nodes stay fixed."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from scorbench_models.scor.kernels.distances import SQUARED_DISTANCE_EPSILON

GAUSS_NEWTON_ITERATION_COUNT = 6
GAUSS_NEWTON_STEP_SIZE = 0.6


def iterate_rows(ratings: sparse.csr_array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the item indices and the values of each row.

    Args:
        ratings: A users x items matrix.
    """
    for start, stop in pairwise(ratings.indptr.tolist()):
        yield ratings.indices[start:stop], ratings.data[start:stop]


def estimate_user_coordinates(
    sample_positions: np.ndarray,
    sample_beliefs: np.ndarray,
    item_positions: np.ndarray,
    target_distances: np.ndarray,
    noise_variance: float,
) -> tuple[np.ndarray, float]:
    """Return the MAP position and belief for `|position - item| + belief = target distance`.

    A few ratings do not determine all coordinates, so a normal prior is fitted to a sample of
    existing users. The problem is solved by damped Gauss-Newton steps.

    Args:
        sample_positions: The positions of a sample of existing users.
        sample_beliefs: The beliefs of those users.
        item_positions: The positions of the items that the user rated.
        target_distances: For each of those items, the distance that predicts its rating, minus the
            global and item beliefs.
        noise_variance: The variance of a target distance.
    """
    centroid = sample_positions.mean(axis=0, dtype=np.float64)
    centered_users = sample_positions - centroid
    centered_items = item_positions - centroid
    # The centroid is closer to the items than a real user is, and the belief compensates for that.
    item_squared_norm = float(np.sum(centered_items**2, axis=1).sum() / max(len(item_positions), 1))
    typical_distances = np.sqrt(item_squared_norm + np.sum(centered_users**2, axis=1))
    effective_beliefs = sample_beliefs + typical_distances - np.sqrt(item_squared_norm)
    prior_mean = np.append(np.zeros(len(centroid)), effective_beliefs.mean())
    deviations = np.column_stack([centered_users, effective_beliefs - effective_beliefs.mean()])
    prior_covariance = deviations.T @ deviations / len(centered_users)

    parameters = prior_mean.copy()  # The centered position, followed by the belief.
    for _ in range(GAUSS_NEWTON_ITERATION_COUNT):
        differences = parameters[:-1] - centered_items
        distances = np.sqrt(np.sum(differences**2, axis=1) + SQUARED_DISTANCE_EPSILON)
        jacobian = np.column_stack([differences / distances[:, None], np.ones(len(distances))])
        residuals = target_distances - distances - parameters[-1]
        # The normal equations are multiplied by the prior covariance, which may be singular.
        scaled_jacobian = prior_covariance @ jacobian.T
        hessian = scaled_jacobian @ jacobian + noise_variance * np.eye(len(parameters))
        gradient = scaled_jacobian @ residuals + noise_variance * (prior_mean - parameters)
        parameters += GAUSS_NEWTON_STEP_SIZE * np.linalg.solve(hessian, gradient)
    return centroid + parameters[:-1], float(parameters[-1])
