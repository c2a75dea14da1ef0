"""The predefined split of a data set that has a test file."""

from dataclasses import dataclass
from typing import override

import numpy as np

from scorbench.data.dataset import Dataset
from scorbench.data.splits.base import (
    Split,
    TwoWaySplit,
)
from scorbench.data.splits.random_pairs import Holdout
from scorbench.data.splits.temporal import Temporal
from scorbench_models.runtime.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Given(TwoWaySplit):
    """The predefined split of a data set that has a test file."""

    is_random = False

    @override
    def cuts_events(self, dataset: Dataset) -> bool:
        # Pairs have no test mask if the test file repeats some of them.
        return self.is_temporal or dataset.test_mask is None

    @override
    def create_validation_split(self, validation_share: float) -> Split:
        return Holdout(test_share=validation_share)

    @override
    def describe(self) -> str:
        return "given split"

    @override
    def _select_test_rows(
        self, dataset: Dataset, permutation: np.ndarray, rng: np.random.Generator, fold: int
    ) -> np.ndarray:
        if dataset.test_mask is None:
            raise InputError(
                "split=given requires a test file, but the data set has none. Pass one with --test "
                "FILE, or select another split."
            )
        return dataset.test_mask[permutation]


@dataclass(frozen=True, kw_only=True)
class TemporalGiven(Given):
    """A predefined split whose test events all follow the training events.

    A sweep uses it in place of `Given` wherever `is_test_set_later` holds.
    """

    is_temporal = True

    @override
    def create_validation_split(self, validation_share: float) -> Split:
        return Temporal(test_share=validation_share)

    @override
    def describe(self) -> str:
        return "given split by time"


@dataclass(frozen=True, kw_only=True)
class EventHoldout(Holdout):
    """A random hold-out of events. It validates a predefined split whose repeats are tested."""

    @override
    def cuts_events(self, dataset: Dataset) -> bool:
        return True


def is_test_set_later(dataset: Dataset) -> bool:
    """Return whether a predefined test set follows a train set that can be split by time.

    Args:
        dataset: The unfiltered data set.
    """
    events = dataset.event_log
    timestamps = events.ratings.timestamps
    if events.test_mask is None or timestamps is None:
        return False
    if not timestamps[events.test_mask].min() >= timestamps[~events.test_mask].max():
        return False
    try:
        Temporal(test_share=0.1).split_indices(Dataset(events.ratings.take(~events.test_mask)), 0)
    except InputError:
        return False
    return True
