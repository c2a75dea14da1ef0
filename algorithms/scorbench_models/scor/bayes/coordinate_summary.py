"""ER-SCoR coordinates that approximate the Bayesian rating model, for use by the annotations."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scorbench_models.base.biases import Biases
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.threads import ThreadPool, split_into_chunks
from scorbench_models.scor.bayes.likelihood import PAIR_CHUNK_SIZE
from scorbench_models.scor.bayes.posterior import Posterior
from scorbench_models.scor.kernels.distances import compute_pair_distances

MIN_POSITION_SCALE = 0.01  # Preserves the geometry of positions that explain no variance.


class CoordinateSummary(NamedTuple):
    """Positions and beliefs in the papers' distance units.

    Attributes:
        position_scale: The factor from posterior positions to those units.
        user_positions: The scaled posterior mean position of each user.
        item_positions: The scaled posterior mean position of each item.
        beliefs: The global, user and item biases of the distance.
    """

    position_scale: float
    user_positions: np.ndarray
    item_positions: np.ndarray
    beliefs: Biases


def summarize_coordinates(
    posterior: Posterior,
    pairs: Ratings,
    predict_distances: Callable[[np.ndarray, np.ndarray], np.ndarray],
    thread_pool: ThreadPool,
) -> CoordinateSummary:
    """Fit `predicted distance = scale * |user position - item position| + beliefs`.

    Args:
        posterior: The source of the mean positions.
        pairs: The user-item pairs of the regression. Their values are ignored.
        predict_distances: Maps user and item indices to the target distance of the predicted
            rating.
        thread_pool: The threads that process the chunks of pairs.
    """
    user_positions, item_positions = posterior.compute_mean_positions()
    distances = np.empty(len(pairs), np.float32)
    target_distances = np.empty(len(pairs), np.float32)
    chunks = split_into_chunks(len(pairs), PAIR_CHUNK_SIZE)

    def fill_chunk(chunk: slice) -> None:
        user_indices = pairs.users[chunk]
        item_indices = pairs.items[chunk]
        distances[chunk] = compute_pair_distances(
            user_positions, user_indices, item_positions, item_indices
        )
        target_distances[chunk] = predict_distances(user_indices, item_indices)

    thread_pool.map(fill_chunk, chunks)
    distance_biases, target_biases = thread_pool.map(
        lambda values: Biases.from_ratings(replace(pairs, values=values), 0),
        [distances, target_distances],
    )

    def sum_residual_products(chunk: slice) -> np.ndarray:
        user_indices = pairs.users[chunk]
        item_indices = pairs.items[chunk]
        distance_residuals = distances[chunk] - distance_biases.score(user_indices, item_indices)
        target_residuals = target_distances[chunk] - target_biases.score(user_indices, item_indices)
        return np.array(
            [distance_residuals @ target_residuals, distance_residuals @ distance_residuals]
        )

    cross_product, sum_of_squares = thread_pool.map_sum(sum_residual_products, chunks)
    scale = max(float(cross_product / (sum_of_squares + 1e-9)), MIN_POSITION_SCALE)
    # Biases are linear in the values, so these are the biases of
    # `target_distances - scale * distances`.
    beliefs = Biases(
        target_biases.mean - scale * distance_biases.mean,
        target_biases.users - scale * distance_biases.users,
        target_biases.items - scale * distance_biases.items,
    )
    return CoordinateSummary(scale, scale * user_positions, scale * item_positions, beliefs)
