"""The split that tests users who were not trained on."""

from dataclasses import dataclass, replace
from typing import override

import numpy as np
import pandas as pd

from scorbench.data.dataset import Dataset
from scorbench.data.splits.base import (
    Split,
    SplitRows,
    compute_partial_sizes,
    compute_sample_size,
    shuffle_rows,
)
from scorbench_models.base.hyperparameters import setting
from scorbench_models.numerics.grouping import enumerate_within_groups


@dataclass(frozen=True, kw_only=True)
class UserHoldout(Split):
    """A hold-out of whole users. Some of their events are the query, and the others are tested.

    Attributes:
        user_share: The fraction of held-out users, among those with at least two interactions.
        history_share: The fraction of such a user's events in the query, rounded up. At least one
            event is tested.
        order: "time" puts the earliest events in the query, with ties in random order. "random"
            samples the user's items, as does "time" if the data has no timestamps.
    """

    user_share: float = setting(0.2, above=0, below=1)
    history_share: float = setting(0.8, above=0, below=1)
    order: str = setting("time", choices=("time", "random"))

    cuts_each_user = True

    @property
    @override
    def prediction_horizon(self) -> str:
        return "basket" if self.order == "time" else "none"

    @override
    def cuts_events(self, dataset: Dataset) -> bool:
        return self.order == "time" and dataset.ratings.timestamps is not None

    @override
    def create_validation_split(self, validation_share: float) -> Split:
        return replace(self, user_share=validation_share)

    @override
    def describe(self) -> str:
        history_text = f"{100 * self.history_share:.10g}% as history"
        if self.order == "random":
            history_text = f"a random {history_text}"
        return f"hold-out of {100 * self.user_share:.10g}% of users ({history_text})"

    @override
    def _select_rows(self, dataset: Dataset, rng: np.random.Generator, fold: int) -> SplitRows:
        ratings = dataset.ratings
        permutation = shuffle_rows(len(ratings), rng)
        shuffled_users = rng.permutation(pd.unique(ratings.users))
        eligible_users = shuffled_users[ratings.user_degrees[shuffled_users] > 1]
        held_out_count = compute_sample_size(len(eligible_users), self.user_share)
        is_held_out = np.zeros(ratings.n_users, dtype=bool)
        is_held_out[eligible_users[:held_out_count]] = True
        is_held_out_row = is_held_out[ratings.users[permutation]]
        held_out_rows = permutation[is_held_out_row]
        if self.cuts_events(dataset):
            held_out_rows = held_out_rows[ratings.take(held_out_rows).argsort_by_time()]
        user_indices = ratings.users[held_out_rows]
        history_sizes = compute_partial_sizes(ratings.user_degrees, self.history_share)
        is_history = enumerate_within_groups(user_indices) < history_sizes[user_indices]
        return SplitRows(
            train=permutation[~is_held_out_row],
            test=held_out_rows[~is_history],
            history=held_out_rows[is_history],
        )
