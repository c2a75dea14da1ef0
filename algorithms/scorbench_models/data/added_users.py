"""The users whom `Recommender.add_user` has added or updated, kept apart from the train set."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scorbench_models.data.extendable_ratings import (
    ExtendableIds,
    UserHistory,
    concatenate_histories,
)
from scorbench_models.data.histories import Histories
from scorbench_models.data.ids import IdVocabulary


@dataclass(frozen=True, eq=False)
class AddedUsers:
    """An immutable overlay of a train set. The model's state and the train set stay unchanged.

    Attributes:
        user_ids: The ids of the train set, followed by those of the new users.
        histories: The complete history of each new or updated user, by index into `user_ids`.
    """

    user_ids: ExtendableIds
    histories: dict[int, UserHistory]

    @classmethod
    def from_ids(cls, train_user_ids: IdVocabulary, new_ids: Iterable[Any] = ()) -> AddedUsers:
        """Create an overlay without histories.

        Args:
            train_user_ids: The user vocabulary of the train set.
            new_ids: The ids to append to it.
        """
        user_ids = ExtendableIds(train_user_ids)
        for new_id in new_ids:
            user_ids.append(new_id)
        return cls(user_ids, {})

    def with_user(self, user_id: Any, user_index: int, history: UserHistory) -> AddedUsers:
        """Return a copy in which one user has a new history.

        Args:
            user_id: The user's id.
            user_index: The index of that id in `user_ids`, or -1 to append it.
            history: The user's complete history.
        """
        user_ids = self.user_ids
        if user_index < 0:
            user_index = len(user_ids)
            user_ids = copy(user_ids)
            user_ids.append(user_id)
        return AddedUsers(user_ids, self.histories | {user_index: history})

    def get_user_mask(self, user_indices: np.ndarray) -> np.ndarray:
        """Return a mask of the users who have a history in this overlay.

        Args:
            user_indices: Indices into `user_ids`, or -1.
        """
        unique_indices, inverse = np.unique(user_indices, return_inverse=True)
        return np.array([index in self.histories for index in unique_indices.tolist()], bool)[
            inverse
        ]

    def override_rows(self, histories: Histories, user_indices: np.ndarray) -> Histories:
        """Return `histories` with the rows of this overlay's users replaced.

        Args:
            histories: The training events of some users.
            user_indices: For each row of `histories`, an index into `user_ids`, or -1.
        """
        is_added = self.get_user_mask(user_indices)
        if not is_added.any():
            return histories
        added_histories = [self.histories[index] for index in user_indices[is_added].tolist()]
        lengths = np.zeros(len(histories), np.int64)
        lengths[is_added] = [len(history.items) for history in added_histories]
        items, values, timestamps = concatenate_histories(added_histories)
        added_rows = replace(
            histories,
            indptr=np.concatenate([[0], np.cumsum(lengths)]),
            items=items,
            values=values,
            timestamps=timestamps,
        )
        return histories.filter_events(~is_added[histories.rows]).concatenate_rows(added_rows)
