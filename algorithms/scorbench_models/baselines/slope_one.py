"""Slope One, which is trained by Surprise and scored from the learned arrays."""

from dataclasses import dataclass
from typing import override

import numpy as np

from scorbench_models.base.recommender import Recommender
from scorbench_models.baselines.surprise_data import (
    BYTES_PER_RATING,
    INTEGER_UNITS_PER_POINT,
    SLOPE_ONE_BYTES_PER_ITEM_PAIR,
    build_trainset,
)
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.jit import fastmath_kernel, kernel


@dataclass(kw_only=True, eq=False)
class SlopeOne(Recommender):
    """Slope One (Lemire and Maclachlan 2005), from Surprise. It has no hyperparameters.

    ```
    r = the user's mean rating + mean over the user's items j of deviation(i, j)
    ```

    The deviation is the mean rating difference between two items, over the users who rated both.
    """

    libraries = ("scikit-surprise",)
    _memory_hint = "SlopeOne allocates two dense items x items matrices. Use item_item."

    @override
    def memory_needed(self, train: Ratings) -> int:
        return SLOPE_ONE_BYTES_PER_ITEM_PAIR * train.n_items**2 + BYTES_PER_RATING * len(train)

    @override
    def learn(self, train: Ratings) -> None:
        with self.untimed():
            import surprise

            # With each user's items sorted, Surprise accesses its matrices without cache misses.
            trainset = build_trainset(
                train.take(np.argsort(train.items)), units_per_point=INTEGER_UNITS_PER_POINT
            )
        estimator = surprise.SlopeOne().fit(trainset)
        self.user_means_ = np.array(estimator.user_mean) / INTEGER_UNITS_PER_POINT
        self.deviations_ = estimator.dev
        self.deviations_[estimator.freq == 0] = np.nan
        self.deviations_ /= INTEGER_UNITS_PER_POINT

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        ratings = self.train_.matrix
        pair_order = np.argsort(items)  # Consecutive pairs then reuse a cached row of deviations.
        mean_deviations = _average_pair_deviations(
            self.deviations_, ratings.indptr, ratings.indices, users, items, pair_order
        )
        return self.user_means_[users] + mean_deviations

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        ratings = self.train_.matrix
        mean_deviations = _average_all_deviations(
            self.deviations_, ratings.indptr, ratings.indices, users
        )
        return self.user_means_[users, None] + mean_deviations

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        ratings = queries.histories.to_matrix()
        user_means = ratings.astype(np.float64).sum(axis=1) / np.diff(ratings.indptr).clip(min=1)
        rows = np.arange(len(queries), dtype=np.int32)
        mean_deviations = _average_all_deviations(
            self.deviations_, ratings.indptr, ratings.indices, rows
        )
        return user_means[:, None] + mean_deviations


@fastmath_kernel("reassoc")
def _average_pair_deviations(
    deviations: np.ndarray,
    indptr: np.ndarray,
    rated_items: np.ndarray,
    user_indices: np.ndarray,
    item_indices: np.ndarray,
    pair_order: np.ndarray,
) -> np.ndarray:
    mean_deviations = np.empty(len(user_indices))
    for pair in pair_order:
        item_deviations = deviations[item_indices[pair]]
        user = user_indices[pair]
        history_items = rated_items[indptr[user] : indptr[user + 1]]
        deviation_sum = 0.0
        deviation_count = 0
        for entry in range(len(history_items)):
            deviation = item_deviations[np.uint32(history_items[entry])]
            deviation_sum += 0.0 if np.isnan(deviation) else deviation
            deviation_count += not np.isnan(deviation)
        mean_deviations[pair] = deviation_sum / max(deviation_count, 1)
    return mean_deviations


@kernel
def _average_all_deviations(
    deviations: np.ndarray, indptr: np.ndarray, rated_items: np.ndarray, user_indices: np.ndarray
) -> np.ndarray:
    """Return the mean deviation of every item from the rated items of each of `user_indices`.

    `deviations` is antisymmetric, so subtracting the rated items' rows adds their columns.
    """
    item_count = len(deviations)
    means = np.empty((len(user_indices), item_count))
    for row, user in enumerate(user_indices):
        deviation_sums = np.zeros(item_count)
        deviation_counts = np.zeros(item_count)
        for rated_item in rated_items[indptr[user] : indptr[user + 1]]:
            item_deviations = deviations[rated_item]
            for item in range(len(item_deviations)):
                deviation = item_deviations[item]
                deviation_sums[item] -= 0.0 if np.isnan(deviation) else deviation
                deviation_counts[item] += 0.0 if np.isnan(deviation) else 1.0
        for item in range(item_count):
            means[row, item] = deviation_sums[item] / max(deviation_counts[item], 1.0)
    return means
