"""The representation in a model file of the users that `Recommender.add_user` has stored."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from scorbench_models.base.fitted_state import validate_array, validate_indices
from scorbench_models.data.added_users import AddedUsers
from scorbench_models.data.extendable_ratings import UserHistory, concatenate_histories
from scorbench_models.data.ids import IdVocabulary
from scorbench_models.data.ratings import Ratings
from scorbench_models.persistence.id_encoding import decode_ids, encode_ids

# The new ids, and then the columns of the events, which are grouped by user.
ADDED_USER_STATE_NAMES = (
    "added_user_ids",
    "added_users",
    "added_items",
    "added_ratings",
    "added_timestamps",
)


def encode_added_users(added_users: AddedUsers) -> dict[str, Any]:
    """Return the values of `ADDED_USER_STATE_NAMES`.

    Args:
        added_users: The state of a model with at least one added or updated user.
    """
    histories = list(added_users.histories.values())
    user_indices = np.array(list(added_users.histories), np.int32)
    new_ids = IdVocabulary(np.array(added_users.user_ids.added_ids, dtype=object))
    values = (
        encode_ids(new_ids),
        np.repeat(user_indices, [len(history.items) for history in histories]),
        *concatenate_histories(histories),
    )
    return dict(zip(ADDED_USER_STATE_NAMES, values, strict=True))


def decode_added_users(state: Mapping[str, Any], train: Ratings) -> AddedUsers:
    """Reconstruct the added users, and validate them, because kernels do not check array bounds.

    Args:
        state: The stored values of a model, by stored name.
        train: The model's train set.

    Raises:
        ValueError: The arrays are inconsistent.
    """
    new_ids, users, items, values, timestamps = (state[name] for name in ADDED_USER_STATE_NAMES)
    added_users = AddedUsers.from_ids(train.user_ids, decode_ids(new_ids).values)
    user_count = len(added_users.user_ids)
    event_count = len(users)
    validate_indices("added_user", users, user_count, event_count)
    validate_indices("added_item", items, train.n_items, event_count)
    validate_array("added_ratings", values, np.float32, event_count)
    validate_array("added_timestamps", timestamps, np.float64, event_count)
    if not np.isin(np.arange(train.n_users, user_count), users).all():
        raise ValueError("added_user_ids contains a user without an event in added_users.")
    boundaries = [*np.flatnonzero(np.diff(users, prepend=-1)), event_count]
    histories = {
        int(users[start]): UserHistory(items[start:end], values[start:end], timestamps[start:end])
        for start, end in pairwise(boundaries)
    }
    return AddedUsers(added_users.user_ids, histories)
