"""The tables that `recommend` and `predict_pairs` return."""

from typing import Any

import numpy as np
import pandas as pd

from scorbench_models.base.prediction import (
    can_predict_ratings,
    convert_times,
    convert_to_ratings,
    get_pair_indices,
    predict_by_index,
)
from scorbench_models.base.protocols import RecommenderProtocol
from scorbench_models.base.query_scoring import gather_query_scores
from scorbench_models.base.request import Request
from scorbench_models.base.request_histories import check_same_time_axis
from scorbench_models.base.top_n import add_item_titles, gather_list_scores, select_top_items
from scorbench_models.data.ids import to_column


def build_recommendation_table(
    model: RecommenderProtocol, request: Request, n: int, raw: bool
) -> pd.DataFrame:
    """Return the table that `Recommender.recommend` documents.

    Args:
        model: A fitted model.
        request: The users, and the other arguments of `recommend`.
        n: The number of items per user.
        raw: Whether to rank by `score_all` instead of `list_scores`.
    """
    top_items, top_scores = select_top_items(
        model,
        request.user_indices,
        n,
        raw,
        new_events=request.new_events,
        request_times=request.times,
        candidate_mask=request.candidate_mask,
        exclude_seen=request.exclude_seen,
        excluded_pairs=request.excluded_pairs,
    )
    has_new_events = np.zeros(len(request.user_ids), dtype=bool)
    if request.new_events is not None:
        has_new_events = request.new_events.lengths > 0
    row_indices, rank_indices = np.nonzero(top_items >= 0)
    item_indices = top_items[row_indices, rank_indices]
    columns = {
        "user": request.user_ids[row_indices],
        "item": model.train_.item_ids.values[item_indices],
        "rank": rank_indices + 1,
    }
    if can_predict_ratings(model):
        columns["rating"] = _predict_ratings(
            model, request, row_indices, item_indices, has_new_events
        )
    else:
        columns["score"] = top_scores[row_indices, rank_indices]
    columns["cold"] = ((request.user_indices < 0) & ~has_new_events)[row_indices]
    if request.is_single_user:
        del columns["user"], columns["rank"]
        if not columns["cold"].any():
            del columns["cold"]
    return add_item_titles(model, pd.DataFrame(columns))


def build_pair_table(
    model: RecommenderProtocol, users: Any, items: Any, times: Any
) -> pd.DataFrame:
    """Return the table that `Recommender.predict_pairs` documents.

    Args:
        model: A fitted model.
        users: The user id of each pair, or one id for all pairs.
        items: The item id of each pair, or one id for all pairs.
        times: The time of each pair, one time for all pairs, or None.
    """
    user_ids = pd.Index(to_column(users))
    item_ids = pd.Index(to_column(items))
    user_indices, item_indices = get_pair_indices(model, user_ids, item_ids)
    pair_count = len(user_indices)
    timestamps = None
    if times is not None and (model.reads_time or model.reads_events):
        timestamps = convert_times(model, times, pair_count)
        check_same_time_axis(model, timestamps, "times")
    columns = {
        "user": user_ids if len(user_ids) == pair_count else user_ids.repeat(pair_count),
        "item": item_ids if len(item_ids) == pair_count else item_ids.repeat(pair_count),
    }
    if can_predict_ratings(model):
        columns["prediction"] = predict_by_index(model, user_indices, item_indices, timestamps)
    else:
        columns["score"] = gather_list_scores(model, user_indices, item_indices, timestamps)
    columns["cold"] = (user_indices < 0) | (item_indices < 0)
    return pd.DataFrame(columns)


def _predict_ratings(
    model: RecommenderProtocol,
    request: Request,
    row_indices: np.ndarray,
    item_indices: np.ndarray,
    has_new_events: np.ndarray,
) -> np.ndarray:
    """Predict the rating of each recommended item, from the request's events if there are any."""
    ratings = np.empty(len(row_indices))
    is_query = has_new_events[row_indices]
    other_rows = row_indices[~is_query]
    ratings[~is_query] = predict_by_index(
        model,
        request.user_indices[other_rows],
        item_indices[~is_query],
        None if request.times is None else request.times[other_rows],
    )
    if is_query.any():
        scores = gather_query_scores(
            model,
            row_indices[is_query],
            item_indices[is_query],
            request.user_indices,
            request.new_events,
            request.times,
        )
        ratings[is_query] = convert_to_ratings(model, scores)
    return ratings
