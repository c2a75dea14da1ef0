"""Splits that sample user-item pairs at random."""

from dataclasses import dataclass
from typing import override

import numpy as np
import pandas as pd

from scorbench.data.dataset import Dataset
from scorbench.data.splits.base import (
    Split,
    TwoWaySplit,
    compute_partial_sizes,
    compute_sample_size,
    format_ratio,
)
from scorbench_models.base.hyperparameters import setting
from scorbench_models.numerics.grouping import enumerate_within_groups
from scorbench_models.runtime.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Holdout(TwoWaySplit):
    """A uniformly random hold-out split.

    Attributes:
        test_share: The fraction of the ratings in the test set, rounded up to a row count.
    """

    test_share: float = setting(0.2, above=0, below=1)

    @override
    def create_validation_split(self, validation_share: float) -> Split:
        return Holdout(test_share=validation_share)

    @override
    def describe(self) -> str:
        return f"{format_ratio(self.test_share)} hold-out"

    @override
    def _select_test_rows(
        self, dataset: Dataset, permutation: np.ndarray, rng: np.random.Generator, fold: int
    ) -> np.ndarray:
        row_count = len(permutation)
        test_size = compute_sample_size(row_count, self.test_share)
        return _create_range_mask(row_count - test_size, row_count, row_count)


@dataclass(frozen=True, kw_only=True)
class KFold(TwoWaySplit):
    """K-fold cross-validation, in which each rating is in the test set of exactly one fold.

    Attributes:
        folds: The number of folds. Each fold is a separate run.
    """

    folds: int = setting(5, low=2, high=1000)

    @property
    @override
    def n_folds(self) -> int:
        return self.folds

    @override
    def create_validation_split(self, validation_share: float) -> Split:
        return Holdout(test_share=validation_share)

    @override
    def describe(self) -> str:
        return f"{self.folds}-fold cross-validation"

    @override
    def _select_test_rows(
        self, dataset: Dataset, permutation: np.ndarray, rng: np.random.Generator, fold: int
    ) -> np.ndarray:
        row_count = len(permutation)
        if row_count < self.folds:
            raise InputError(
                f"Too few ratings to split: split.folds={self.folds} exceeds the {row_count:,} "
                "ratings. Decrease split.folds."
            )
        start = row_count * fold // self.folds
        stop = row_count * (fold + 1) // self.folds
        return _create_range_mask(start, stop, row_count)


@dataclass(frozen=True, kw_only=True)
class PerUser(TwoWaySplit):
    """A random hold-out split stratified by user. Each user keeps at least one training rating.

    Attributes:
        test_share: The fraction of each user's ratings in the test set, rounded up to a row count.
    """

    test_share: float = setting(0.2, above=0, below=1)

    @override
    def create_validation_split(self, validation_share: float) -> Split:
        return PerUser(test_share=validation_share)

    @override
    def describe(self) -> str:
        return f"{format_ratio(self.test_share)} hold-out within each user"

    @override
    def _select_test_rows(
        self, dataset: Dataset, permutation: np.ndarray, rng: np.random.Generator, fold: int
    ) -> np.ndarray:
        test_size_by_user = compute_partial_sizes(dataset.ratings.user_degrees, self.test_share)
        user_indices = dataset.ratings.users[permutation]
        return enumerate_within_groups(user_indices) < test_size_by_user[user_indices]


@dataclass(frozen=True, kw_only=True)
class ColdStart(TwoWaySplit):
    """A user cold-start split, in which a sample of users keeps only a few training ratings.

    The other ratings of those users are the test set.

    Attributes:
        ratings_left: The number of randomly sampled training ratings of each cold-start user.
        user_share: The fraction of cold-start users, among the users with more than
            `ratings_left` ratings.
    """

    ratings_left: int = setting(5, low=0)
    user_share: float = setting(0.2, above=0, high=1)

    @override
    def create_validation_split(self, validation_share: float) -> Split:
        if self.user_share != 1:
            return ColdStart(ratings_left=self.ratings_left, user_share=validation_share)
        # Every user in the train set is already a cold-start user.
        if self.ratings_left > 1:
            return PerUser(test_share=validation_share)
        return Holdout(test_share=validation_share)

    @override
    def describe(self) -> str:
        return f"cold start ({self.ratings_left} left for {100 * self.user_share:.10g}% of users)"

    @override
    def _select_test_rows(
        self, dataset: Dataset, permutation: np.ndarray, rng: np.random.Generator, fold: int
    ) -> np.ndarray:
        ratings = dataset.ratings
        shuffled_users = rng.permutation(pd.unique(ratings.users))
        eligible_users = shuffled_users[ratings.user_degrees[shuffled_users] > self.ratings_left]
        if not len(eligible_users):
            raise InputError(
                "Too few ratings to split: no user has more than "
                f"split.ratings_left={self.ratings_left} ratings. Decrease split.ratings_left."
            )
        cold_user_count = compute_sample_size(len(eligible_users), self.user_share)
        is_cold_user = np.zeros(ratings.n_users, dtype=bool)
        is_cold_user[eligible_users[:cold_user_count]] = True
        user_indices = ratings.users[permutation]
        is_cold_row = is_cold_user[user_indices]
        rank_within_user = enumerate_within_groups(user_indices[is_cold_row])
        is_test = np.zeros(len(permutation), dtype=bool)
        is_test[is_cold_row] = rank_within_user >= self.ratings_left
        return is_test


def _create_range_mask(start: int, stop: int, length: int) -> np.ndarray:
    mask = np.zeros(length, dtype=bool)
    mask[start:stop] = True
    return mask
