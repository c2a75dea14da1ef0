"""Queries: what a model knows about each user for whom it is asked to score items."""

from dataclasses import dataclass, replace

import numpy as np

from scorbench_models.data.histories import Histories
from scorbench_models.data.ratings import Ratings


@dataclass(frozen=True, eq=False)
class Queries:
    """A batch of requests for scores. Each request has one entry or row in every attribute.

    Attributes:
        users: The user's index in the train set, or -1 for a user who is not in it.
        histories: The user's training events, and any events that came with the request. If the
            model sets `reads_events`, they are all in time order. Otherwise the training events are
            one per item, without order or timestamps, and precede the others.
        times: The Unix time of the request in seconds, or NaN if it is unknown. It is never the
            time of an event that is to be predicted.
    """

    users: np.ndarray
    histories: Histories
    times: np.ndarray

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: np.ndarray) -> Queries:
        """Return some of the requests.

        Args:
            rows: Their indices.
        """
        return Queries(self.users[rows], self.histories.take(rows), self.times[rows])


def build_queries(
    train: Ratings,
    user_indices: np.ndarray,
    new_events: Histories | None = None,
    request_times: np.ndarray | None = None,
    stored_histories: Histories | None = None,
) -> Queries:
    """Combine the users' training events with the events of a request.

    An event that is in both counts once, so a request may contain a user's complete history.

    Args:
        train: The train set of a fitted model.
        user_indices: The index of each user, or -1 for a user who is not in `train`.
        new_events: The events that came with the request, with a row for each user.
        request_times: The Unix time of each request. None or NaN means the present: the time of the
            latest event in `train` or in the user's history.
        stored_histories: The events to use instead of the users' training events.
    """
    histories = stored_histories
    if histories is None:
        histories = get_training_histories(train, user_indices)
    if new_events is not None and train.events is None:
        histories = _add_to_pairs(histories, new_events)
    elif new_events is not None:
        histories = _add_to_events(histories, new_events, train.end_time)
    times = np.full(len(histories), np.nan if train.events is None else train.end_time)
    if train.events is None:  # These rows are not in time order.
        np.fmax.at(times, histories.rows, histories.timestamps)
    else:
        times = np.fmax(times, histories.last_timestamps)
    if request_times is not None:
        times = np.where(np.isnan(request_times), times, request_times)
    return Queries(user_indices, histories, times)


def get_training_histories(train: Ratings, user_indices: np.ndarray) -> Histories:
    """Return the training events of some users, in the form that `Queries.histories` documents.

    Args:
        train: The train set of a fitted model.
        user_indices: The index of each user, or -1 for an empty history.
    """
    if train.events is not None:
        # A user who was appended to `train` has no row.
        return train.histories.take(np.where(user_indices < len(train.histories), user_indices, -1))
    is_known = user_indices >= 0
    lengths = np.zeros(len(user_indices), np.int64)
    items = np.empty(0, np.int32)
    values = np.empty(0, np.float32)
    if is_known.any():
        matrix = train.get_user_rows(user_indices[is_known])
        lengths[is_known] = np.diff(matrix.indptr)
        items = matrix.indices.astype(np.int32, copy=False)
        values = matrix.data.astype(np.float32, copy=False)
    indptr = np.concatenate([[0], np.cumsum(lengths)])
    return Histories(indptr, items, values, np.full(len(items), np.nan), train.n_items, train.rated)


def _add_to_events(histories: Histories, new_events: Histories, end_time: float) -> Histories:
    """Merge `new_events` into `histories` by time. Without a timestamp, a new event is the latest.

    A new event replaces at most one old event: one with the same item and timestamp. If it has a
    timestamp, it keeps that event's position among the events of that timestamp.
    """
    old_count = len(histories.items)
    present_times = np.fmax(histories.last_timestamps, end_time)
    np.fmax.at(present_times, new_events.rows, new_events.timestamps)
    is_undated = np.isnan(new_events.timestamps)
    new_times = np.where(is_undated, present_times[new_events.rows], new_events.timestamps)

    old_positions = _match_events(histories, new_events)
    is_repeated = old_positions >= 0
    is_retained = np.ones(old_count + len(new_times), dtype=bool)
    is_retained[old_positions[is_repeated]] = False
    new_positions = old_count + np.arange(len(new_times))
    new_positions = np.where(is_repeated & ~is_undated, old_positions, new_positions)
    new_positions[is_undated] += len(new_times)

    rows = np.concatenate([histories.rows, new_events.rows])
    timestamps = np.concatenate([histories.timestamps, new_times])
    positions = np.concatenate([np.arange(old_count), new_positions])
    order = np.lexsort((positions, np.nan_to_num(timestamps, nan=-np.inf), rows))
    order = order[is_retained[order]]
    return Histories.from_events(
        rows[order],
        np.concatenate([histories.items, new_events.items])[order],
        np.concatenate([histories.values, new_events.values])[order],
        timestamps[order],
        (len(histories), histories.n_items),
        histories.rated,
    )


def _match_events(histories: Histories, new_events: Histories) -> np.ndarray:
    """Return the position in `histories` of each new event, or -1. No position occurs twice."""
    old_count = len(histories.items)
    pair_keys = np.concatenate([histories.get_pair_keys(), new_events.get_pair_keys()])
    timestamps = np.nan_to_num(
        np.concatenate([histories.timestamps, new_events.timestamps]), nan=-1
    )
    # The sort is stable, so the old events come first in each run of equal events.
    order = np.lexsort((timestamps, pair_keys))
    is_run_start = np.ones(len(order), dtype=bool)
    is_run_start[1:] = (np.diff(pair_keys[order]) != 0) | (np.diff(timestamps[order]) != 0)
    run_starts = np.flatnonzero(is_run_start)
    runs = np.cumsum(is_run_start) - 1
    old_counts = np.bincount(runs[order < old_count], minlength=len(run_starts))[runs]
    ranks = np.arange(len(order)) - run_starts[runs]
    matches = np.flatnonzero((ranks >= old_counts) & (ranks < 2 * old_counts))
    old_positions = np.full(len(new_events.items), -1)
    old_positions[order[matches] - old_count] = order[matches - old_counts[matches]]
    return old_positions


def _add_to_pairs(histories: Histories, new_events: Histories) -> Histories:
    """Append `new_events` to `histories`, which has only the aggregate of each training pair.

    A new rating replaces the old one. A new count may include the training events, which have no
    timestamps to tell, so a pair gets the larger of its two counts.
    """
    if not len(histories.items) or not len(new_events.items):
        return histories if len(histories.items) else new_events
    pair_keys = histories.get_pair_keys()
    new_keys, new_key_indices = np.unique(new_events.get_pair_keys(), return_inverse=True)
    positions = np.minimum(np.searchsorted(new_keys, pair_keys), len(new_keys) - 1)
    is_retained = new_keys[positions] != pair_keys
    if not histories.rated:
        new_weights = np.bincount(new_key_indices, new_events.values).astype(np.float32)
        remaining_weights = histories.values - np.where(is_retained, 0, new_weights[positions])
        histories = replace(histories, values=remaining_weights)
        is_retained = remaining_weights > 0
    return histories.filter_events(is_retained).concatenate_rows(new_events)
