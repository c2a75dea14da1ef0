"""The train set of a final model: all of the data, prepared as the train set of a run is."""

from dataclasses import dataclass
from typing import override

import numpy as np

from scorbench.data.dataset import Dataset
from scorbench.data.event_split import restrict_to_k_core, split_events
from scorbench.data.protocol import Protocol
from scorbench.data.splits import Rolling
from scorbench.data.splits.base import SplitRows, shuffle_rows
from scorbench_models import Ratings


@dataclass(frozen=True, kw_only=True)
class _NextWindow(Rolling):
    """The window of a backtest that starts after the last event, so that its test set is empty."""

    @override
    def split_indices(self, dataset: Dataset, seed: int, fold: int = 0) -> SplitRows:
        train_rows = shuffle_rows(len(dataset.ratings), np.random.default_rng(seed))
        return SplitRows(train_rows, train_rows[:0])


def build_final_train_set(protocol: Protocol, dataset: Dataset, seed: int) -> Ratings:
    """Return all pairs of `dataset` that pass the filters of `protocol`, with their events.

    For a backtest, the result equals the train set of a window that follows the data, including
    the order of its rows. That order determines the ranking of tied items, and a seeded fit.

    Args:
        protocol: A protocol with its final split.
        dataset: The unfiltered data set.
        seed: The seed of the run.

    Raises:
        InputError: If the filters remove all rows.
    """
    if not isinstance(protocol.split, Rolling):
        return protocol.filter_dataset(dataset).ratings
    split = split_events(
        dataset.event_log, _NextWindow(), seed, 0, dataset.merge_rule, protocol.min_rating
    )
    if protocol.k_core > 1:
        split = restrict_to_k_core(split, protocol.k_core)
    return split.train
