"""Breakdowns of a metric by rating, user degree and item degree, and the error distribution."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scorbench_models import Ratings
from scorbench_models.data.ratings import MAX_RATING, MIN_RATING, Scale

MAX_DISCRETE_LEVELS = 11
RATING_BIN_COUNT = 5
HISTOGRAM_EDGES = (0, 0.5, 1, 1.5, 2, np.inf)  # The SCoR paper's bins, on the common 1-5 scale.
DENSITY_BIN_COUNT = 80


class Binning(NamedTuple):
    """An assignment of rows to named bins.

    Attributes:
        breakdown_name: "rating", "user_degree" or "item_degree".
        bin_names: The name of each bin.
        bin_indices: Each row's bin, or `len(bin_names)` for a row that is in no bin.
        binned_values: Each row's rating or degree, whose mean positions a bin on a plot's axis.
    """

    breakdown_name: str
    bin_names: tuple[str, ...]
    bin_indices: np.ndarray
    binned_values: np.ndarray

    def sum_by_bin(self, values: np.ndarray | None = None) -> np.ndarray:
        """Return the sum of `values` in each bin.

        Args:
            values: A value for each row, or None to count the rows.
        """
        bin_count = len(self.bin_names)
        return np.bincount(self.bin_indices, values, bin_count)[:bin_count]


class ErrorBreakdown:
    """The RMSE of fixed interactions by rating, and by user and item degree in the train set.

    Args:
        train: The train set, which defines the degrees and the rating scale.
        interactions: The interactions whose prediction errors are broken down.
        user_degrees: The degrees of the users, if they differ from those in `train`.
    """

    def __init__(
        self, train: Ratings, interactions: Ratings, user_degrees: np.ndarray | None = None
    ) -> None:
        if user_degrees is None:
            user_degrees = train.user_degrees
        rating_levels = np.union1d(train.levels.index, interactions.levels.index)
        self._binnings = [
            bin_by_rating(interactions.values, rating_levels, train.scale),
            *bin_by_degree("user_degree", user_degrees, interactions.users),
            *bin_by_degree("item_degree", train.item_degrees, interactions.items),
        ]
        self._row_counts = [binning.sum_by_bin() for binning in self._binnings]

    def compute_rmse(self, errors: np.ndarray) -> dict[str, float]:
        """Return the RMSE of each non-empty bin, keyed by "breakdown/bin".

        Args:
            errors: The prediction error of each interaction.
        """
        squared_errors = np.square(errors, dtype=np.float64)
        rmse_by_bin = {}
        for binning, row_counts in zip(self._binnings, self._row_counts, strict=True):
            error_sums = binning.sum_by_bin(squared_errors)
            for name, error_sum, row_count in zip(
                binning.bin_names, error_sums, row_counts, strict=True
            ):
                if row_count:
                    rmse = float(error_sum / row_count) ** 0.5
                    rmse_by_bin[f"{binning.breakdown_name}/{name}"] = rmse
        return rmse_by_bin

    def summarize_errors(self, errors: np.ndarray) -> dict[str, dict[str, float]]:
        """Return the "rmse", "count" and "position" of each non-empty bin, by "breakdown/bin".

        Args:
            errors: The prediction error of each interaction.
        """
        summaries = summarize_bins(self._binnings, np.square(errors, dtype=np.float64), power=0.5)
        return {
            bin_key: {
                "rmse": summary["value"],
                "count": summary["count"],
                "position": summary["position"],
            }
            for bin_key, summary in summaries.items()
        }


def summarize_bins(
    binnings: list[Binning], values: np.ndarray, power: float = 1
) -> dict[str, dict[str, float]]:
    """Return the mean of `values` in each non-empty bin, raised to `power`.

    Args:
        binnings: The binnings of the same rows.
        values: A value for each row.
        power: The exponent that is applied to each mean, such as 0.5 for a root mean.

    Returns:
        A dict keyed by "breakdown/bin", with the mean as "value", the row count as "count", and
        the mean rating or degree as "position".
    """
    summaries = {}
    for binning in binnings:
        row_counts = binning.sum_by_bin()
        value_sums = binning.sum_by_bin(np.asarray(values, dtype=float))
        position_sums = binning.sum_by_bin(binning.binned_values)
        for name, row_count, value_sum, position_sum in zip(
            binning.bin_names, row_counts, value_sums, position_sums, strict=True
        ):
            if row_count:
                summaries[f"{binning.breakdown_name}/{name}"] = {
                    "value": float(value_sum / row_count) ** power,
                    "count": int(row_count),
                    "position": float(position_sum / row_count),
                }
    return summaries


def bin_by_rating(ratings: np.ndarray, rating_levels: np.ndarray, scale: Scale) -> Binning:
    """Bin ratings by level, or into equal-width bins if there are over `MAX_DISCRETE_LEVELS`.

    Args:
        ratings: The rating of each row.
        rating_levels: The sorted distinct ratings.
        scale: The rating scale.
    """
    if len(rating_levels) <= MAX_DISCRETE_LEVELS:
        bin_names = tuple(np.format_float_positional(level, trim="-") for level in rating_levels)
        bin_indices = np.searchsorted(rating_levels, ratings)
    else:
        edges = np.linspace(*scale, RATING_BIN_COUNT + 1)
        bin_names = tuple(f"{lower:.10g} to {upper:.10g}" for lower, upper in pairwise(edges))
        bin_indices = np.searchsorted(edges[1:-1].astype(ratings.dtype), ratings, side="right")
    return Binning("rating", bin_names, bin_indices.astype(np.int8), ratings)


def bin_by_degree(
    breakdown_name: str, degrees: np.ndarray, node_indices: np.ndarray
) -> list[Binning]:
    """Bin rows by the degree of their user or item. A cold-start node is in the lowest bins.

    Args:
        breakdown_name: "user_degree" or "item_degree".
        degrees: The number of training interactions of each user or item.
        node_indices: The user or item index of each row.

    Returns:
        The binning by tercile, and the binning by bottom and top decile.
    """
    cold_count = int((degrees == 0).sum())
    warm_count = len(degrees) - cold_count
    ranks = np.empty(len(degrees), dtype=np.int64)
    ranks[np.argsort(degrees, kind="stable")] = np.maximum(np.arange(len(degrees)) - cold_count, 0)
    terciles = (3 * ranks // warm_count).astype(np.int8)
    is_bottom_decile = 10 * ranks < warm_count
    is_top_decile = 10 * (warm_count - 1 - ranks) < warm_count
    deciles = np.select([is_bottom_decile, is_top_decile], [0, 1], 2).astype(np.int8)
    row_degrees = degrees.astype(np.int32)[node_indices]
    return [
        Binning(breakdown_name, ("low", "middle", "high"), terciles[node_indices], row_degrees),
        Binning(breakdown_name, ("bottom_tenth", "top_tenth"), deciles[node_indices], row_degrees),
    ]


def compute_error_distribution(errors: np.ndarray, scale: Scale) -> dict[str, list[float]]:
    """Return the distribution of the absolute errors on the common 1-5 scale.

    Args:
        errors: The prediction errors, in the data's units.
        scale: The data's rating scale.

    Returns:
        The fraction of errors in each bin of `HISTOGRAM_EDGES` as "histogram", and a finer
        probability density as "density" and "density_edges".
    """
    absolute_errors = np.abs(errors) / scale.common_unit
    error_count = len(absolute_errors)
    max_error = MAX_RATING - MIN_RATING
    histogram_counts, _ = np.histogram(absolute_errors, HISTOGRAM_EDGES)
    density_counts, density_edges = np.histogram(
        np.minimum(absolute_errors, max_error), DENSITY_BIN_COUNT, (0, max_error)
    )
    return {
        "histogram": (histogram_counts / error_count).tolist(),
        "density_edges": density_edges.tolist(),
        "density": (density_counts / error_count / np.diff(density_edges)).tolist(),
    }
