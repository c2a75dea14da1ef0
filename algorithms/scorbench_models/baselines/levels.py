"""Discretization of ratings into ordinal levels, for models that predict a distribution."""

import numpy as np

from scorbench_models.data.ratings import MAX_RATING, MIN_RATING


def discretize_ratings(ratings: np.ndarray, max_level_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Assign each of `ratings` to one of at most `max_level_count` ordinal levels.

    Args:
        ratings: Ratings on the common scale. Each distinct value becomes a level.
        max_level_count: If there are more distinct values than this, the levels are instead the
            non-empty bins among this many equal-width bins.

    Returns:
        The level index of each rating, and the mean rating of each level.
    """
    distinct_ratings, level_indices = np.unique(ratings, return_inverse=True)
    if len(distinct_ratings) > max_level_count:
        bin_edges = np.linspace(MIN_RATING, MAX_RATING, max_level_count + 1)[1:-1]
        bin_indices = np.digitize(distinct_ratings, bin_edges)
        _, level_by_distinct_rating = np.unique(bin_indices, return_inverse=True)
        level_indices = level_by_distinct_rating[level_indices]
    level_means = np.bincount(level_indices, ratings) / np.bincount(level_indices)
    return level_indices.astype(np.int32), level_means


def find_nearest_levels(ratings: np.ndarray, level_means: np.ndarray) -> np.ndarray:
    """Return the int32 index of the level whose mean is nearest to each of `ratings`.

    Args:
        ratings: Ratings on the common scale, which need not occur in the train set.
        level_means: The ascending level means from `discretize_ratings`.
    """
    return np.searchsorted((level_means[:-1] + level_means[1:]) / 2, ratings).astype(np.int32)
