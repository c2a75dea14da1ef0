"""The base classes of split strategies, and the rows that a split selects."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar, NamedTuple, override

import numpy as np

from scorbench.data.dataset import Dataset
from scorbench.data.time_window import TimeWindow
from scorbench_models.base.hyperparameters import validate_settings
from scorbench_models.base.option_validation import InvalidOptionError, validate_integer
from scorbench_models.runtime.errors import InputError


class SplitRows(NamedTuple):
    """The row indices of each partition. A row may be in none.

    Attributes:
        train: The training rows, shuffled so that no model can exploit the file order.
        test: The test rows.
        history: The rows that a model receives with its queries, but is not trained on.
        window: The period of the test rows, in a backtest.
        tied_share: The share of the test events that have the timestamp of the user's previous
            event, if the split separates such events.
    """

    train: np.ndarray
    test: np.ndarray
    history: np.ndarray = np.empty(0, np.int32)
    window: TimeWindow | None = None
    tied_share: float | None = None


@dataclass(frozen=True, kw_only=True)
class Split(ABC):
    """The base class of split strategies. A subclass selects the rows of each partition.

    Attributes:
        is_temporal: Whether the test rows are selected by timestamp, as the latest ones.
        is_random: Whether the test rows are a random sample, which depends on the seed.
        cuts_each_user: Whether each user's events are cut at a time of their own. That user's
            recommendations are then requested at the time of their last known event.
    """

    is_temporal: ClassVar[bool] = False
    is_random: ClassVar[bool] = True
    cuts_each_user: ClassVar[bool] = False

    def __post_init__(self) -> None:
        validate_settings(self)

    @property
    def n_folds(self) -> int:
        """The number of train-test partitions for one seed."""
        return 1

    @property
    def shuffles_ties(self) -> bool:
        """Whether events with equal timestamps are put in random order before the split."""
        return False

    @property
    def prediction_horizon(self) -> str:
        """The events that are to be predicted, as the model hyperparameter of that name."""
        return "auto" if self.is_temporal else "none"

    def cuts_events(self, dataset: Dataset) -> bool:
        """Return whether the split divides the event log, instead of the user-item pairs.

        Args:
            dataset: The data set to split.
        """
        return self.is_temporal

    def split_indices(self, dataset: Dataset, seed: int, fold: int = 0) -> SplitRows:
        """Return the row indices of each partition.

        Args:
            dataset: The pairs to split or, if `cuts_events`, the events.
            seed: A non-negative random seed.
            fold: The zero-based fold index, below `n_folds`.

        Raises:
            InputError: If `seed` or `fold` is invalid, or the data set cannot be split.
        """
        validate_integer("seed", seed, minimum=0)
        if fold not in range(self.n_folds):
            raise InvalidOptionError("fold", f"an integer from 0 to {self.n_folds - 1}", fold)
        rows = self._select_rows(dataset, np.random.default_rng(seed), fold)
        if len(rows.train) < 2 or len(rows.test) < 1:
            raise InputError(
                f"Too few ratings to split: of {len(dataset.ratings):,}, the {self.describe()} "
                f"yields {len(rows.train):,} training and {len(rows.test):,} test ratings, but at "
                "least 2 and 1 are required."
            )
        return rows

    @abstractmethod
    def create_validation_split(self, validation_share: float) -> Split:
        """Return the split that tuning applies to the train set, to mimic the test task.

        Args:
            validation_share: The fraction of the train set to hold out for validation.
        """

    @abstractmethod
    def describe(self) -> str:
        """Return a short description for tables and run names. Stored runs are compared by it."""

    @abstractmethod
    def _select_rows(self, dataset: Dataset, rng: np.random.Generator, fold: int) -> SplitRows:
        """Return the rows of each partition."""


@dataclass(frozen=True, kw_only=True)
class TwoWaySplit(Split):
    """A split in which every row is in the train set or in the test set."""

    @override
    def _select_rows(self, dataset: Dataset, rng: np.random.Generator, fold: int) -> SplitRows:
        permutation = shuffle_rows(len(dataset.ratings), rng)
        is_test = self._select_test_rows(dataset, permutation, rng, fold)
        return SplitRows(permutation[~is_test], permutation[is_test])

    @abstractmethod
    def _select_test_rows(
        self, dataset: Dataset, permutation: np.ndarray, rng: np.random.Generator, fold: int
    ) -> np.ndarray:
        """Return a mask over `permutation` that is true for the test rows."""


def shuffle_rows(row_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `rng.permutation(row_count)`, in half the memory.

    Args:
        row_count: The number of rows.
        rng: The random number generator.
    """
    permutation = np.arange(row_count, dtype=np.int32)
    rng.shuffle(permutation)
    return permutation


def compute_sample_size(population_size: int, fraction: float) -> int:
    """Return `population_size * fraction`, rounded up.

    The fraction is taken as its decimal representation: 0.07 of 100 is 7, although
    `0.07 * 100 > 7` in floating point.

    Args:
        population_size: The number of rows or users to sample from.
        fraction: The fraction to sample.
    """
    return math.ceil(population_size * Fraction(str(fraction)))


def compute_partial_sizes(user_degrees: np.ndarray, fraction: float) -> np.ndarray:
    """Return `fraction` of each user's rows, rounded up, but leaving at least one row.

    Args:
        user_degrees: The number of rows of each user.
        fraction: The fraction to sample.
    """
    degrees, degree_indices = np.unique(user_degrees, return_inverse=True)
    sizes = [min(compute_sample_size(degree, fraction), degree - 1) for degree in degrees.tolist()]
    return np.array(sizes)[degree_indices]


def format_ratio(test_share: float) -> str:
    """Format `test_share` as train and test percentages, such as "80/20" for 0.2.

    Args:
        test_share: The fraction of the rows in the test set.
    """
    return f"{100 - 100 * test_share:.10g}/{100 * test_share:.10g}"
