"""Conversion of data to a model's indices and scale: its train set, and the events of a request."""

from dataclasses import replace

import numpy as np

from scorbench_models.data.histories import Histories
from scorbench_models.data.ratings import COMMON_SCALE, Ratings, Scale


def build_train_set(ratings: Ratings, keeps_events: bool) -> Ratings:
    """Return the argument of `learn`: `ratings` without unused ids, and on the common scale.

    Args:
        ratings: One row per user-item pair. The weights of implicit feedback are not rescaled.
        keeps_events: Whether the result has `events`: the interactions of its pairs, sorted by
            time. If `ratings` has none, each row is an event.
    """
    events = None
    if keeps_events:
        events = ratings if ratings.events is None else ratings.select_interactions()
        events = _convert_to_common_scale(events.take(events.argsort_by_time()), ratings.scale)
    return _convert_to_common_scale(replace(ratings, events=events).compact_ids(), ratings.scale)


def build_new_events(
    interactions: Ratings, rows: np.ndarray, row_count: int, train: Ratings, scale: Scale
) -> Histories:
    """Return the `new_events` of a request. Items that are not in `train` are dropped.

    Args:
        interactions: One row per user-item pair, in the data's units and with its own ids. A model
            that reads events gets its `events`, if it has any. Otherwise each row is an event, so
            that returns and repeated ratings are aggregated as in training.
        rows: For each user of `interactions`, the row of the request, or -1 to drop that user.
        row_count: The number of rows of the request.
        train: The train set of a fitted model.
        scale: The rating scale of that model's data.
    """
    events = interactions
    if train.events is not None and interactions.events is not None:
        events = interactions.select_interactions()
    order = events.argsort_by_time()
    item_indices = train.item_ids.get_indices(events.item_ids.values)
    order = order[(rows[events.users[order]] >= 0) & (item_indices[events.items[order]] >= 0)]
    events = _convert_to_common_scale(events.take(order), scale)
    return Histories.from_events(
        rows[events.users],
        item_indices[events.items],
        events.values,
        events.timestamps,
        (row_count, train.n_items),
        train.rated,
    )


def _convert_to_common_scale(ratings: Ratings, scale: Scale) -> Ratings:
    if not ratings.rated:
        return ratings
    values = np.clip(scale.to_common(ratings.values), *COMMON_SCALE)
    return replace(ratings, values=values, declared_scale=COMMON_SCALE)
