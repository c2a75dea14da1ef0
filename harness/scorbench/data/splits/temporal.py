"""Splits that hold out the latest events, overall or of each user."""

from dataclasses import dataclass
from typing import override

import numpy as np
import pandas as pd

from scorbench.data.dataset import Dataset
from scorbench.data.splits.base import (
    Split,
    TwoWaySplit,
    compute_sample_size,
    format_ratio,
)
from scorbench_models.base.hyperparameters import setting
from scorbench_models.runtime.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Temporal(TwoWaySplit):
    """A global temporal split, in which every test rating is later than every training rating.

    Attributes:
        test_share: The fraction of the ratings in the test set, as far as tied timestamps allow.
    """

    test_share: float = setting(0.2, above=0, below=1)

    is_temporal = True
    is_random = False

    @override
    def create_validation_split(self, validation_share: float) -> Split:
        return Temporal(test_share=validation_share)

    @override
    def describe(self) -> str:
        return f"{format_ratio(self.test_share)} split by time"

    @override
    def _select_test_rows(
        self, dataset: Dataset, permutation: np.ndarray, rng: np.random.Generator, fold: int
    ) -> np.ndarray:
        timestamps = require_timestamps(dataset)
        row_count = len(permutation)
        test_size = compute_sample_size(row_count, self.test_share)
        train_size = row_count - test_size
        cutoff_timestamp = np.partition(timestamps, train_size)[train_size]

        def compute_size_error(test_mask: np.ndarray) -> int:
            return abs(int(test_mask.sum()) - test_size)

        # Ratings that are tied at the cutoff all go to the set that better matches `test_share`.
        is_test = min(
            timestamps >= cutoff_timestamp, timestamps > cutoff_timestamp, key=compute_size_error
        )
        if compute_size_error(is_test) > min(test_size, train_size) / 2:
            raise InputError(
                f"A temporal split cannot hold out split.test_share={self.test_share}: "
                f"{np.count_nonzero(timestamps == cutoff_timestamp):,} of {row_count:,} timestamps "
                "are equal at the cutoff. Change split.test_share, or select another split."
            )
        return is_test[permutation]


@dataclass(frozen=True, kw_only=True)
class Last(TwoWaySplit):
    """A leave-last-out split, which holds out the latest ratings of each user.

    Ratings with the same timestamp, such as a basket, stay together. Those with a user's earliest
    timestamp are always in the train set.

    Attributes:
        moments: The number of each user's latest distinct timestamps that are held out.
    """

    moments: int = setting(1, low=1)

    is_temporal = True
    is_random = False
    cuts_each_user = True

    @property
    @override
    def prediction_horizon(self) -> str:
        return "basket"

    @override
    def create_validation_split(self, validation_share: float) -> Split:
        return self

    @override
    def describe(self) -> str:
        period = "last moment" if self.moments == 1 else f"last {self.moments} moments"
        return f"hold-out of each user's {period}"

    @override
    def _select_test_rows(
        self, dataset: Dataset, permutation: np.ndarray, rng: np.random.Generator, fold: int
    ) -> np.ndarray:
        timestamps = pd.Series(require_timestamps(dataset))
        timestamps_by_user = timestamps.groupby(dataset.ratings.users)
        is_recent = timestamps_by_user.rank(method="dense", ascending=False) <= self.moments
        is_after_first = timestamps > timestamps_by_user.transform("min")
        return (is_recent & is_after_first).to_numpy()[permutation]


def require_timestamps(dataset: Dataset) -> np.ndarray:
    """Return the timestamps of `dataset`.

    Args:
        dataset: The events to split by time.

    Raises:
        InputError: If any timestamp is missing, or all are equal.
    """
    timestamps = dataset.ratings.timestamps
    if timestamps is None:
        raise InputError(
            "A temporal split requires timestamps, but the data set has none. For a ratings file, "
            "select the timestamp column with read.timestamp=COLUMN."
        )
    row_count = len(timestamps)
    missing_count = np.count_nonzero(np.isnan(timestamps))
    if missing_count:
        raise InputError(
            f"A temporal split requires a timestamp in every row, but {missing_count:,} of "
            f"{row_count:,} are missing or invalid. For a ratings file, set the date format with "
            "read.time_format."
        )
    if timestamps.min() == timestamps.max():
        raise InputError(
            f"A temporal split requires distinct timestamps, but all {row_count:,} timestamps are "
            "equal. Select another split."
        )
    return timestamps
