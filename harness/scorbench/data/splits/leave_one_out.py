"""The leave-one-out split of next-item prediction."""

from dataclasses import dataclass, replace
from typing import override

import numpy as np

from scorbench.data.dataset import Dataset
from scorbench.data.splits.base import (
    Split,
    SplitRows,
)
from scorbench.data.splits.temporal import require_timestamps
from scorbench_models.base.hyperparameters import setting
from scorbench_models.numerics.grouping import sort_by_group


@dataclass(frozen=True, kw_only=True)
class LeaveOneOut(Split):
    """A split that tests each user's last event. A tested user keeps at least one training event.

    Attributes:
        ties: The order of the events that share a timestamp: "file" or "random".
        strict: Whether the event before the last is only in the query, and is not trained on.
            That is the protocol of the papers, which use it for validation and do not refit.
    """

    ties: str = setting("file", choices=("file", "random"))
    strict: bool = setting(False)

    is_temporal = True
    is_random = False
    cuts_each_user = True

    @property
    @override
    def shuffles_ties(self) -> bool:
        return self.ties == "random"

    @property
    @override
    def prediction_horizon(self) -> str:
        return "event"

    @override
    def create_validation_split(self, validation_share: float) -> Split:
        return replace(self, ties="file")  # The training events are already in their final order.

    @override
    def describe(self) -> str:
        name = "strict leave-one-out" if self.strict else "leave-one-out"
        return f"{name} with random ties" if self.shuffles_ties else name

    @override
    def _select_rows(self, dataset: Dataset, rng: np.random.Generator, fold: int) -> SplitRows:
        events = dataset.ratings
        timestamps = require_timestamps(dataset)
        time_order = events.argsort_by_time()
        indptr, user_order = sort_by_group(events.users[time_order], events.n_users)
        sorted_rows = time_order[user_order]
        min_event_count = 3 if self.strict else 2
        end_positions = indptr[1:][np.diff(indptr) >= min_event_count]
        test_rows = sorted_rows[end_positions - 1]
        previous_rows = sorted_rows[end_positions - 2]
        history_rows = previous_rows if self.strict else previous_rows[:0]
        is_train = np.ones(len(events), dtype=bool)
        is_train[test_rows] = False
        is_train[history_rows] = False
        tied_count = np.count_nonzero(timestamps[test_rows] == timestamps[previous_rows])
        return SplitRows(
            train=rng.permutation(np.flatnonzero(is_train)),
            test=test_rows,
            history=history_rows,
            tied_share=tied_count / max(len(test_rows), 1),
        )
