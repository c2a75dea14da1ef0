"""The split of an event log: the events are divided, and each partition is then aggregated."""

from dataclasses import replace

import numpy as np
import pandas as pd

from scorbench.data.dataset import Dataset
from scorbench.data.filters import find_interactions, find_k_core_rows, to_implicit_feedback
from scorbench.data.splits.base import Split, SplitRows
from scorbench.data.train_test_split import TrainTestSplit
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import InputError


def split_events(
    events: Dataset, split: Split, seed: int, fold: int, merge_rule: str, min_rating: float | None
) -> TrainTestSplit:
    """Split an event log, so that no event changes a partition other than its own.

    Args:
        events: One row per event, including returns and ratings below `min_rating`.
        split: The strategy that selects the rows.
        seed: The random seed.
        fold: The zero-based fold index.
        merge_rule: The value of `read.repeats`.
        min_rating: The lowest rating that is kept as implicit feedback, or None.

    Returns:
        The partitions. The test set may repeat pairs of the others.

    Raises:
        InputError: If the events cannot be split, or the train set has no interaction.
    """
    if split.shuffles_ties:
        tie_order = np.random.default_rng([seed, 1]).permutation(len(events.ratings))
        events = Dataset(events.ratings.take(tie_order))
    is_interaction = find_interactions(events.ratings, min_rating)
    if split.cuts_each_user and not is_interaction.all():
        rows = _split_interactions(events.ratings, is_interaction, split, seed, fold)
    else:
        rows = split.split_indices(events, seed, fold)

    def aggregate(row_indices: np.ndarray) -> Ratings:
        return _aggregate_rows(events.ratings, row_indices, merge_rule, min_rating)

    train = aggregate(rows.train)
    if len(train) < 2:
        raise InputError(
            f"Too few interactions to split: the {split.describe()} leaves {len(train)} for "
            "training, but at least 2 are required."
        )
    return TrainTestSplit(
        train=train,
        test=replace(aggregate(np.sort(rows.test)), events=None),
        history=aggregate(np.sort(rows.history)) if len(rows.history) else None,
        has_user_request_times=split.cuts_each_user,
        window=rows.window,
        tied_share=rows.tied_share,
    )


def restrict_to_k_core(split: TrainTestSplit, min_degree: int) -> TrainTestSplit:
    """Reduce the train set to its k-core, and drop the test pairs of the removed users and items.

    Args:
        split: A split with one cut for all users.
        min_degree: The k of the k-core.
    """
    try:
        train = split.train.take_with_events(find_k_core_rows(split.train, min_degree))
    except InputError as error:
        raise InputError(
            f"Under a split by time, k_core applies to the events before the cut: {error} With "
            "split=holdout, it applies to all events."
        ) from error
    is_removed_user = (split.train.user_degrees > 0) & (train.user_degrees == 0)
    is_removed_item = (split.train.item_degrees > 0) & (train.item_degrees == 0)
    is_removed = is_removed_user[split.test.users] | is_removed_item[split.test.items]
    return replace(split, train=train, test=split.test.take(~is_removed))


def resolve_repeats(split: TrainTestSplit, exclude_seen: bool) -> TrainTestSplit:
    """Measure the share of test pairs that are repeats, and remove them if `exclude_seen`.

    Args:
        split: The result of `split_events`.
        exclude_seen: Whether only the pairs that are new to their user are tested.

    Raises:
        InputError: If no test pair remains.
    """
    is_repeat = split.test.has_pairs_in(split.train)
    if split.history is not None:
        is_repeat |= split.test.has_pairs_in(split.history)
    if not len(is_repeat):
        raise InputError(
            "The test set has no interactions: all its events are returns, or are removed by "
            "min_rating or k_core."
        )
    if exclude_seen and is_repeat.all():
        raise InputError(
            f"All {len(is_repeat):,} test pairs repeat a training pair. To test them, set "
            "exclude_seen=false."
        )
    test = split.test.take(~is_repeat) if exclude_seen else split.test
    return replace(split, test=test, repeat_share=float(is_repeat.mean()))


def _split_interactions(
    events: Ratings, is_interaction: np.ndarray, split: Split, seed: int, fold: int
) -> SplitRows:
    """Split only the interactions, so that a return or a low rating is never a user's test event.

    Any other event joins the partition of the user's previous interaction, or else of their first.
    """
    interaction_rows = np.flatnonzero(is_interaction)
    rows = split.split_indices(Dataset(events.take(interaction_rows)), seed, fold)
    partitions = [interaction_rows[indices] for indices in (rows.train, rows.test, rows.history)]
    labels = np.full(len(events), np.nan, np.float32)
    for label, partition in enumerate(partitions):
        labels[partition] = label
    time_order = events.argsort_by_time()
    sorted_users = events.users[time_order]
    filled_labels = pd.Series(labels[time_order]).groupby(sorted_users).ffill()
    labels[time_order] = filled_labels.groupby(sorted_users).bfill().to_numpy()
    train, test, history = (
        np.concatenate([partition, np.flatnonzero(~is_interaction & (labels == label))])
        for label, partition in enumerate(partitions)
    )
    return rows._replace(train=train, test=test, history=history)


def _aggregate_rows(
    events: Ratings, row_indices: np.ndarray, merge_rule: str, min_rating: float | None
) -> Ratings:
    """Return the pairs of the events at `row_indices`, in that order, with their events."""
    sorted_rows = np.sort(row_indices)
    pairs, pair_positions = events.take(sorted_rows).aggregate_pairs(merge_rule)
    pair_rows = sorted_rows[pair_positions]
    partition_events = pairs.events
    if min_rating is not None:
        is_selected = pairs.values >= np.float32(min_rating)
        pairs = to_implicit_feedback(pairs.take(is_selected))
        pair_rows = pair_rows[is_selected]
        partition_events = pairs
    pair_index_by_row = np.full(len(events), -1, np.int32)
    pair_index_by_row[pair_rows] = np.arange(len(pairs))
    pair_order = pair_index_by_row[row_indices]
    return replace(pairs.take(pair_order[pair_order >= 0]), events=partition_events)
