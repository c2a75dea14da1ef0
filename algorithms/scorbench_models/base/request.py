"""The arguments of `recommend`, converted to those of `select_top_items`."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scorbench_models.base.fitted_state import get_train_set, get_user_ids
from scorbench_models.base.option_validation import validate_boolean
from scorbench_models.base.prediction import convert_times, to_model_times
from scorbench_models.base.protocols import RecommenderProtocol
from scorbench_models.base.query_scoring import check_accepts_histories
from scorbench_models.base.request_histories import (
    RequestHistories,
    check_same_time_axis,
    parse_histories,
    select_feedback,
)
from scorbench_models.base.request_tables import (
    PACKAGE_DIRECTORY,
    describe_unknown_items,
    parse_candidates,
    parse_exclusions,
)
from scorbench_models.data.histories import Histories
from scorbench_models.data.ids import IdVocabulary, to_column
from scorbench_models.data.parsing.cells import parse_ids
from scorbench_models.data.parsing.errors import InvalidCellError, ReadOptionError
from scorbench_models.data.parsing.options import FrameOptions
from scorbench_models.data.ratings import Ratings
from scorbench_models.data.train_set import build_new_events
from scorbench_models.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Request:
    """A request for top-N recommendations, with one row per user.

    Attributes:
        user_ids: The id of each user, as it was passed.
        user_indices: The model's index of each user, or -1.
        is_single_user: Whether the request is for one user, as opposed to a column of users.
        exclude_seen: Whether the items in a user's history are excluded.
        new_events: The events that came with the request.
        times: The Unix time of each user's request.
        candidate_mask: True for each item that may be recommended.
        excluded_pairs: A users x items matrix with an entry for each excluded pair.
    """

    user_ids: pd.Index
    user_indices: np.ndarray
    is_single_user: bool
    exclude_seen: bool
    new_events: Histories | None = None
    times: np.ndarray | None = None
    candidate_mask: np.ndarray | None = None
    excluded_pairs: sparse.csr_array | None = None


def parse_request(
    model: RecommenderProtocol,
    users: Any,
    histories: Any,
    candidates: Any,
    exclude: Any,
    exclude_seen: bool | None,
    time: Any,
    read: Mapping[str, Any] | None,
) -> Request:
    """Validate the arguments of `Recommender.recommend`, and look up their ids.

    Args:
        model: A fitted model.
        users: One user id, a column of user ids, or None.
        histories: A table of events, or None.
        candidates: The ids of the items that may be recommended, or None.
        exclude: Item ids, a table of user-item pairs, or None.
        exclude_seen: Whether to exclude seen items. None means the model's `exclude_seen`.
        time: The time of the request, or None.
        read: The read options for the tables, or None.

    Raises:
        InputError: An argument is invalid, or does not match the model.
    """
    train = get_train_set(model)
    if exclude_seen is None:
        exclude_seen = model.exclude_seen
    validate_boolean("exclude_seen", exclude_seen)
    options = FrameOptions.from_mapping(read or {})
    try:
        parsed_histories = None if histories is None else parse_histories(model, histories, options)
        if users is None and histories is not None and parsed_histories is None:
            users = []
        request = _select_users(model, users, parsed_histories, exclude_seen)
        if parsed_histories is not None:
            request = _add_histories(model, request, parsed_histories)
        if candidates is not None:
            candidate_mask = parse_candidates(candidates, train.item_ids, options)
            request = replace(request, candidate_mask=candidate_mask)
        if exclude is not None:
            request = _add_exclusions(request, exclude, train, options)
    except ReadOptionError as error:
        raise ReadOptionError(
            f"{error} In Python, pass each read.NAME=VALUE in the read dict: "
            'recommend(..., read={"NAME": VALUE}).'
        ) from None
    if time is None:
        return request
    times = convert_times(model, time, len(request.user_ids), "time", "users")
    check_same_time_axis(model, times, "time")
    return replace(request, times=times)


def _select_users(
    model: RecommenderProtocol, users: Any, histories: RequestHistories | None, exclude_seen: bool
) -> Request:
    known_ids = get_user_ids(model)
    if users is not None:
        user_ids = pd.Index(to_column(users))
        is_single_user = not pd.api.types.is_list_like(users)
        return Request(user_ids, known_ids.get_indices(user_ids), is_single_user, exclude_seen)
    if histories is None:
        user_indices = np.arange(len(known_ids), dtype=np.int32)
        return Request(known_ids.values, user_indices, False, exclude_seen)
    if not histories.has_user_column:  # An anonymous user, whose id matches no other.
        return Request(pd.Index([""]), np.array([-1], np.int32), True, exclude_seen)
    user_indices = known_ids.get_indices(histories.user_ids)
    return Request(histories.user_ids, user_indices, False, exclude_seen)


def _add_histories(
    model: RecommenderProtocol, request: Request, histories: RequestHistories
) -> Request:
    check_accepts_histories(model)
    train = model.train_
    pairs = histories.pairs
    if histories.has_user_column:
        history_rows = pairs.user_ids.get_indices(request.user_ids)
    elif len(request.user_ids) == 1:
        history_rows = np.zeros(1, np.int32)
    else:
        raise ReadOptionError(
            f"histories has no user column, so it is the history of one user, but users has "
            f"{len(request.user_ids):,} ids. Add a user column, or set read.user=NAME."
        )
    if not len(pairs):
        return request
    item_indices = train.item_ids.get_indices(pairs.item_ids.values)[pairs.items]
    is_known = item_indices >= 0
    if not is_known.any():
        message = describe_unknown_items("histories", pairs.item_ids.values, train.item_ids)
        warnings.warn(message, skip_file_prefixes=(PACKAGE_DIRECTORY,))
    feedback = select_feedback(model, pairs)
    new_events = build_new_events(
        feedback, np.arange(pairs.n_users), pairs.n_users, train, model.scale_
    ).take(history_rows)
    new_events = replace(new_events, timestamps=to_model_times(model, new_events.timestamps))
    request = replace(request, new_events=new_events)
    if request.exclude_seen and len(feedback) < len(pairs):
        # An item that is rated below `min_rating` is no feedback, but the user has seen it.
        return _exclude_pairs(
            request, history_rows, pairs.users[is_known], item_indices[is_known], train.n_items
        )
    return request


def _add_exclusions(
    request: Request, exclude: Any, train: Ratings, options: FrameOptions
) -> Request:
    item_indices, user_column = parse_exclusions(exclude, train, options)
    if user_column is None:
        candidate_mask = np.ones(train.n_items, dtype=bool)
        candidate_mask[item_indices] = False
        if request.candidate_mask is not None:
            candidate_mask &= request.candidate_mask
        return replace(request, candidate_mask=candidate_mask)
    if not len(item_indices):
        return request
    user_ids, user_codes = _factorize_user_ids(user_column)
    request_codes = user_ids.get_indices(request.user_ids)
    return _exclude_pairs(request, request_codes, user_codes, item_indices, train.n_items)


def _factorize_user_ids(user_column: pd.Series) -> tuple[IdVocabulary, np.ndarray]:
    try:
        return parse_ids(user_column, "user", is_from_file=False)
    except InvalidCellError as error:
        raise InputError(f"exclude: {error.problem}.") from None


def _exclude_pairs(
    request: Request,
    request_codes: np.ndarray,
    user_codes: np.ndarray,
    item_indices: np.ndarray,
    item_count: int,
) -> Request:
    """Add the pairs of `user_codes` and `item_indices` to the exclusions of `request`.

    `request_codes` has the code of each row of the request, or -1 for a user without pairs.
    """
    # The last row is empty, so that the code -1 selects no pair.
    row_count = max(user_codes.max(initial=-1), request_codes.max(initial=-1)) + 2
    entries = (np.ones(len(user_codes), np.float32), (user_codes, item_indices))
    excluded_pairs = sparse.csr_array(entries, shape=(row_count, item_count))[request_codes]
    if request.excluded_pairs is not None:
        excluded_pairs = excluded_pairs + request.excluded_pairs
    return replace(request, excluded_pairs=excluded_pairs)
