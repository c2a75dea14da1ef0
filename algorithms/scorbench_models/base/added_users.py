"""The arguments of `add_user`, and its implementation for any model with `score_queries`."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from scorbench_models.base.fitted_state import (
    get_added_users,
    get_min_rating,
    get_train_set,
    get_user_ids,
)
from scorbench_models.base.prediction import convert_times
from scorbench_models.base.protocols import RecommenderProtocol
from scorbench_models.base.query_scoring import get_stored_histories
from scorbench_models.base.request_histories import check_same_time_axis
from scorbench_models.data.added_users import AddedUsers
from scorbench_models.data.extendable_ratings import UserHistory, concatenate_histories
from scorbench_models.data.ids import to_column
from scorbench_models.data.ratings import MAX_RATING, MIN_RATING
from scorbench_models.runtime.errors import InputError


def extend_added_users(
    model: RecommenderProtocol, user_id: Any, new_history: UserHistory
) -> AddedUsers:
    """Return the model's added users, with `new_history` merged into one user's history.

    Args:
        model: A fitted model that implements `score_queries`.
        user_id: A new or a known user id.
        new_history: A result of `parse_user_ratings`.
    """
    train = model.train_
    user_indices = get_user_ids(model).get_indices([user_id])
    stored_histories = get_stored_histories(model, user_indices)
    history = UserHistory(
        stored_histories.items, stored_histories.values, stored_histories.timestamps
    )
    if model.reads_events:
        check_same_time_axis(model, new_history.times, "times")
        history = _append_events(history, new_history, train.end_time)
    else:
        history = history.merge(new_history, should_sum=not train.rated)
    added_users = get_added_users(model) or AddedUsers.from_ids(train.user_ids)
    history = history._replace(values=history.values.astype(np.float32, copy=False))
    return added_users.with_user(user_id, int(user_indices[0]), history)


def parse_user_ratings(
    model: RecommenderProtocol, items: Any, ratings: Any, times: Any
) -> UserHistory:
    """Validate the arguments of `add_user`, and convert them to indices and the common scale.

    Unknown items, and all but the last rating of a repeated item, are dropped with a warning. If
    the model was trained with `min_rating`, lower ratings are dropped, and the others count as 1.

    Args:
        model: A fitted model.
        items: The item ids.
        ratings: Ratings on the data's scale or, for implicit feedback, counts or None.
        times: Unix seconds or dates, or None.

    Raises:
        InputError: A rating is missing or invalid, or no item is known.
    """
    train = get_train_set(model)
    min_rating = None if ratings is None else get_min_rating(model)
    item_indices = train.item_ids.get_indices(items)
    values = _parse_rating_values(model, ratings, len(item_indices))
    timestamps = convert_times(model, times, len(item_indices))
    is_known = item_indices >= 0
    if not is_known.any():
        raise InputError("items must contain at least one item id from the training data.")
    is_retained = is_known
    if train.rated or min_rating is not None:
        is_retained = is_known & ~pd.Index(item_indices).duplicated(keep="last")
    if not is_retained.all():
        warnings.warn(
            f"add_user ignored {(~is_known).sum():,} ratings of unknown items and "
            f"{(is_known & ~is_retained).sum():,} earlier ratings of repeated items.",
            stacklevel=3,
        )
    if train.rated:
        values = np.clip(model.scale_.to_common(values), MIN_RATING, MAX_RATING)
    elif min_rating is not None:
        is_retained = is_retained & (values >= np.float32(min_rating))
        values = np.ones_like(values)
        if not is_retained.any():
            raise InputError(
                f"The model was trained with min_rating={min_rating:g}, so ratings must contain "
                "at least one such rating of an item from the training data."
            )
    return UserHistory(item_indices[is_retained], values[is_retained], timestamps[is_retained])


def _append_events(history: UserHistory, new_events: UserHistory, end_time: float) -> UserHistory:
    """Return both histories in time order. Without a timestamp, a new event is the latest."""
    present_time = np.fmax.reduce(np.concatenate([[end_time], history.times, new_events.times]))
    new_times = np.where(np.isnan(new_events.times), present_time, new_events.times)
    items, values, times = concatenate_histories([history, new_events._replace(times=new_times)])
    order = np.argsort(np.nan_to_num(times, nan=-np.inf), kind="stable")
    return UserHistory(items[order], values[order], times[order])


def _parse_rating_values(model: RecommenderProtocol, ratings: Any, item_count: int) -> np.ndarray:
    """Validate `ratings`, and return `item_count` float32 values on the data's scale.

    For implicit feedback the values are counts, which default to 1.
    """
    has_ratings = model.train_.rated
    if ratings is None and has_ratings:
        raise InputError("ratings is required, because the model was fitted on explicit ratings.")
    raw_values = pd.Series(np.ones(item_count) if ratings is None else to_column(ratings))
    values = pd.to_numeric(raw_values, errors="coerce").to_numpy(np.float32, na_value=np.nan)
    if len(values) != item_count:
        raise InputError(
            f"items has length {item_count:,} and ratings has length {len(values):,}. "
            "The lengths must be equal."
        )
    if has_ratings:
        lowest_rating = np.float32(model.scale_.low)
        highest_rating = np.float32(model.scale_.high)
        is_valid = (values >= lowest_rating) & (values <= highest_rating)
        expected_description = f"a number from {lowest_rating:g} to {highest_rating:g}"
    elif get_min_rating(model) is not None:
        is_valid = np.isfinite(values)
        expected_description = "a rating"
    else:
        is_valid = np.isfinite(values) & (values > 0)
        expected_description = "a count above 0"
    if not is_valid.all():
        invalid_value = str(raw_values.iloc[np.argmin(is_valid)])
        raise InputError(f"ratings contains {invalid_value!r}, expected {expected_description}.")
    return values
