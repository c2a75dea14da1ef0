"""Quantization of ratings into ordinal levels, and statistics of distributions over the levels.

A distribution is given by its *exceedance* probabilities: an array of pairs x (levels - 1) whose
column k is the probability of a rating above level k.
"""

from typing import NamedTuple

import numpy as np

# More distinct ratings than these limits are binned.
MAX_LEVELS = 16
MAX_GRID_VALUES = 400
MISCOVERAGE_RATES = np.linspace(0, 1, 501)  # Prediction intervals are calibrated at these rates.


class RatingLevels(NamedTuple):
    """The ordinal levels that the model predicts, and a finer grid for interval bounds.

    Attributes:
        edges: The lowest rating of each level except the first.
        means: The mean rating of each level.
        grid_values: The distinct ratings, or their bin means if there are too many.
        grid_probabilities: Levels x grid values: the empirical distribution within each level.
    """

    edges: np.ndarray
    means: np.ndarray
    grid_values: np.ndarray
    grid_probabilities: np.ndarray

    @classmethod
    def from_ratings(cls, ratings: np.ndarray) -> RatingLevels:
        """Derive the levels from the empirical distribution of the ratings.

        Args:
            ratings: The training ratings.
        """
        unique_ratings, rating_counts = np.unique(ratings, return_counts=True)
        grid_starts = _find_bin_starts(rating_counts, MAX_GRID_VALUES)
        grid_counts = np.add.reduceat(rating_counts, grid_starts)
        grid_values = np.add.reduceat(unique_ratings * rating_counts, grid_starts) / grid_counts
        # A compromise between equal-frequency bins, which are coarse in the tails, and
        # equal-width bins, which are coarse near the mode.
        level_starts = _find_bin_starts(np.sqrt(grid_counts * np.gradient(grid_values)), MAX_LEVELS)
        grid_levels = np.digitize(np.arange(len(grid_values)), level_starts[1:])
        counts_by_level = grid_counts * (grid_levels == np.arange(len(level_starts))[:, None])
        grid_probabilities = counts_by_level / counts_by_level.sum(axis=1, keepdims=True)
        return cls(
            edges=unique_ratings[grid_starts[level_starts[1:]]],
            means=grid_probabilities @ grid_values,
            grid_values=grid_values,
            grid_probabilities=grid_probabilities,
        )

    def encode_ratings(self, ratings: np.ndarray) -> np.ndarray:
        """Return the uint8 level index of each rating.

        Args:
            ratings: Ratings on the scale of `edges`.
        """
        level_indices = np.zeros(len(ratings), np.uint8)
        for edge in self.edges:  # With few edges, this needs less time and memory than bisection.
            level_indices += ratings >= edge
        return level_indices

    def compute_mean(self, exceedance: np.ndarray) -> np.ndarray:
        """Return the expected rating of each pair.

        Args:
            exceedance: The pairs' exceedance probabilities.
        """
        return self.means[0] + exceedance @ np.diff(self.means)

    def compute_variance(self, exceedance: np.ndarray) -> np.ndarray:
        """Return the variance of the rating of each pair.

        Args:
            exceedance: The pairs' exceedance probabilities.
        """
        second_moments = self.means[0] ** 2 + exceedance @ np.diff(self.means**2)
        return np.maximum(second_moments - self.compute_mean(exceedance) ** 2, 0)

    def compute_mean_derivative(self, exceedance: np.ndarray) -> np.ndarray:
        """Return the derivative of the expected rating with respect to a shift of all logits.

        Args:
            exceedance: The pairs' exceedance probabilities.
        """
        return (exceedance * (1 - exceedance)) @ np.diff(self.means)

    def compute_relevance_probability(self, exceedance: np.ndarray, threshold: float) -> np.ndarray:
        """Return the probability that each pair's rating is at least `threshold`.

        Args:
            exceedance: The pairs' exceedance probabilities.
            threshold: The lowest relevant rating. It is capped at the highest training rating.
        """
        is_relevant = self.grid_values >= min(threshold, self.grid_values[-1]) - 1e-5
        level_relevance = self.grid_probabilities @ is_relevant
        return level_relevance[0] + exceedance @ np.diff(level_relevance)

    def calibrate_tails(self, exceedance: np.ndarray) -> np.ndarray:
        """Return the `tail` for `compute_interval` that attains each of `MISCOVERAGE_RATES`.

        Ratings are discrete, so the interval between the 5% and 95% quantiles covers far more than
        90%. The calibrated tail probability attains the rate on average over the pairs.

        Args:
            exceedance: The exceedance probabilities of the calibration pairs.
        """
        probabilities, mid_cdf = self._compute_grid_distribution(exceedance)
        tail_values, tail_indices = np.unique(
            np.minimum(mid_cdf, 1 - mid_cdf).ravel(), return_inverse=True
        )
        tail_masses = np.bincount(tail_indices, probabilities.ravel())
        attainable_rates = np.r_[0, np.cumsum(tail_masses)] / len(exceedance)
        # Few distinct pairs allow few miscoverage rates, so select the nearest attainable one.
        midpoints = (attainable_rates[1:] + attainable_rates[:-1]) / 2
        nearest_indices = np.searchsorted(midpoints, MISCOVERAGE_RATES)
        tail_bounds = np.r_[0, tail_values, 0.5]
        return (tail_bounds[nearest_indices] + tail_bounds[nearest_indices + 1]) / 2

    def compute_interval(self, exceedance: np.ndarray, tail: float | np.ndarray) -> np.ndarray:
        """Return 2 x pairs bounds around the grid values with a mid-CDF in `tail..1 - tail`.

        Args:
            exceedance: The pairs' exceedance probabilities.
            tail: The tail probability, for all pairs or per pair.
        """
        _, mid_cdf = self._compute_grid_distribution(exceedance)
        pair_indices = np.arange(len(exceedance))
        bounds = np.empty((2, len(exceedance)))
        for bound_index, quantile in enumerate((tail, 1 - tail)):
            lower_value_counts = (quantile > mid_cdf.T).T.sum(axis=1)
            upper_indices = np.clip(lower_value_counts, 1, len(self.grid_values) - 1)
            lower_cdf = mid_cdf[pair_indices, upper_indices - 1]
            upper_cdf = mid_cdf[pair_indices, upper_indices]
            upper_weights = np.clip(
                (quantile - lower_cdf) / np.maximum(upper_cdf - lower_cdf, 1e-12), 0, 1
            )
            lower_values = self.grid_values[upper_indices - 1]
            upper_values = self.grid_values[upper_indices]
            bounds[bound_index] = (1 - upper_weights) * lower_values + upper_weights * upper_values
        return bounds

    def _compute_grid_distribution(self, exceedance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Convert `exceedance` to each grid value's probability and mid-CDF.

        The mid-CDF of x is P(X < x) + P(X = x) / 2.
        """
        level_probabilities = np.maximum(-np.diff(exceedance, prepend=1.0, append=0.0), 0)
        probabilities = level_probabilities @ self.grid_probabilities
        return probabilities, np.cumsum(probabilities, axis=1) - probabilities / 2


def _find_bin_starts(weights: np.ndarray, max_bins: int) -> np.ndarray:
    """Return the start indices of at most `max_bins` contiguous bins of similar `weights` sum."""
    if len(weights) <= max_bins:
        return np.arange(len(weights))
    mid_cdf = (np.cumsum(weights) - weights / 2) / weights.sum()
    return np.unique((max_bins * mid_cdf).astype(int), return_index=True)[1]
