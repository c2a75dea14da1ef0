"""Summary statistics of a run's data. They are stored with the run, as reports never load data."""

from typing import Any

import numpy as np

from scorbench.evaluation.breakdowns import MAX_DISCRETE_LEVELS
from scorbench_models import Ratings

HISTOGRAM_BIN_COUNT = 30


def summarize_data(train: Ratings, test: Ratings) -> dict[str, Any]:
    """Return the sizes of a split, and the rating and degree distributions of its train set.

    Args:
        train: The train set.
        test: The test set.
    """
    summary: dict[str, Any] = {
        "users": int(np.count_nonzero(train.user_degrees + test.user_degrees)),
        "items": int(np.count_nonzero(train.item_degrees + test.item_degrees)),
        "train": len(train),
        "test": len(test),
        "rated": train.rated,
    }
    if train.rated:
        summary["scale"] = list(train.scale)
        summary["ratings"] = _compute_rating_distribution(train)
    summary["user_degree"] = _compute_degree_distribution(train.user_degrees)
    summary["item_degree"] = _compute_degree_distribution(train.item_degrees)
    return summary


def _compute_rating_distribution(train: Ratings) -> dict[str, Any]:
    rating_values = train.levels.index.to_numpy()
    rating_counts = train.levels.to_numpy()
    is_discrete = len(rating_values) <= MAX_DISCRETE_LEVELS
    if not is_discrete:
        rating_counts, edges = np.histogram(
            rating_values, HISTOGRAM_BIN_COUNT, train.scale, weights=rating_counts
        )
        rating_values = (edges[1:] + edges[:-1]) / 2
    return {
        "discrete": is_discrete,
        "at": rating_values.tolist(),
        "shares": (rating_counts / len(train)).tolist(),
    }


def _compute_degree_distribution(degrees: np.ndarray) -> dict[str, Any]:
    """Return the moments and histogram of the nonzero `degrees`, in half-open log-spaced bins."""
    degrees = degrees[degrees > 0]
    edges = np.geomspace(degrees.min(), degrees.max() + 1, HISTOGRAM_BIN_COUNT + 1)
    edges = np.unique(edges.round())
    node_counts, _ = np.histogram(degrees, edges)
    return {
        "mean": float(degrees.mean()),
        "spread": float(degrees.std()),
        "edges": edges.tolist(),
        "shares": (node_counts / len(degrees)).tolist(),
    }
