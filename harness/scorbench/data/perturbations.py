"""The changes that a protocol makes to a train set: subsampling, and users with random ratings."""

from dataclasses import replace

import numpy as np
import pandas as pd

from scorbench.data.splits.base import compute_sample_size
from scorbench.data.train_test_split import TrainTestSplit
from scorbench_models.data.ids import IdVocabulary
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import InputError

RATINGS_PER_NOISY_USER = 100


def subsample_pairs(train: Ratings, density: float, rng: np.random.Generator) -> Ratings:
    """Return a random fraction of the pairs, with their events.

    The sample is a prefix of one permutation, so the samples of all densities are nested.

    Args:
        train: The train set.
        density: The fraction to keep.
        rng: The random number generator.

    Raises:
        InputError: If fewer than two pairs remain.
    """
    sample_size = compute_sample_size(len(train), density)
    if sample_size < 2:
        raise InputError(
            f"density={density} keeps {sample_size} of {len(train):,} training ratings, but "
            "at least 2 are required. Increase density."
        )
    return train.take_with_events(rng.permutation(len(train))[:sample_size])


def add_noisy_users(
    split: TrainTestSplit, user_count: int, rng: np.random.Generator
) -> TrainTestSplit:
    """Add users to the train set, with items, values and times sampled at random from it.

    Args:
        split: The split to extend.
        user_count: The number of users to add.
        rng: The random number generator.
    """
    train = split.train
    train_items = pd.unique(train.items)
    items_per_user = min(RATINGS_PER_NOISY_USER, len(train_items))
    item_indices = np.concatenate(
        [rng.choice(train_items, items_per_user, replace=False) for _ in range(user_count)]
    )
    user_indices = np.repeat(np.arange(user_count, dtype=np.int32) + train.n_users, items_per_user)
    # Most distinct counts are extreme, so weights are sampled from their empirical distribution.
    value_pool = np.unique(train.values) if train.rated else train.values
    values = rng.choice(value_pool, len(item_indices))
    timestamps = None
    if train.timestamps is not None:
        timestamps = rng.choice(train.timestamps, len(item_indices))

    id_prefix = "noisy-"
    while any(user_id.startswith(id_prefix) for user_id in train.user_ids.text):
        id_prefix += "-"
    noisy_ids = tuple(f"{id_prefix}{index + 1}" for index in range(user_count))
    user_ids = IdVocabulary(np.array([*train.user_ids.values, *noisy_ids], dtype=object))

    noise = Ratings(user_indices, item_indices, values, user_ids, train.item_ids, timestamps)
    noisy_train = _append_rows(train, noise)
    noisy_train = noisy_train.take(rng.permutation(len(noisy_train)))
    if train.events is not None:
        noisy_train = replace(noisy_train, events=_append_rows(train.events, noise))
    return replace(
        split,
        train=noisy_train,
        test=_replace_user_ids(split.test, user_ids),
        history=split.history and _replace_user_ids(split.history, user_ids),
        noisy=noisy_ids,
    )


def _append_rows(ratings: Ratings, new_rows: Ratings) -> Ratings:
    """Return `ratings` followed by `new_rows`, whose user vocabulary extends that of `ratings`."""
    timestamps = None
    if ratings.timestamps is not None and new_rows.timestamps is not None:
        timestamps = np.concatenate([ratings.timestamps, new_rows.timestamps])
    return replace(
        ratings,
        users=np.concatenate([ratings.users, new_rows.users]),
        items=np.concatenate([ratings.items, new_rows.items]),
        values=np.concatenate([ratings.values, new_rows.values]),
        timestamps=timestamps,
        user_ids=new_rows.user_ids,
    )


def _replace_user_ids(ratings: Ratings, user_ids: IdVocabulary) -> Ratings:
    events = ratings.events and replace(ratings.events, user_ids=user_ids)
    return replace(ratings, user_ids=user_ids, events=events)
