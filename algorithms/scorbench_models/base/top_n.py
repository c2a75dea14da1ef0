"""Top-N recommendation: the scores by which items are ranked, and each user's best items."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from scorbench_models.base.fitted_state import get_added_users, get_train_set, get_user_ids
from scorbench_models.base.option_validation import validate_integer
from scorbench_models.base.prediction import create_divergence_error
from scorbench_models.base.protocols import RecommenderProtocol
from scorbench_models.base.query_scoring import (
    PairGroups,
    check_accepts_histories,
    group_pairs_by_query,
    process_in_blocks,
    select_queries,
)
from scorbench_models.data.histories import Histories
from scorbench_models.data.ratings import MAX_RATING
from scorbench_models.runtime.errors import InputError

POPULARITY_WEIGHT = 1.5  # Tuned on validation data by benchmarks/list_rule.py.

# Its arguments are row indices, their scores of all items, and a getter of their seen items.
type ScoreConsumer = Callable[[np.ndarray, np.ndarray, Callable[[], sparse.csr_array]], None]


def select_top_items(
    model: RecommenderProtocol,
    user_indices: np.ndarray,
    n: int,
    raw: bool = False,
    *,
    new_events: Histories | None = None,
    request_times: np.ndarray | None = None,
    candidate_mask: np.ndarray | None = None,
    exclude_seen: bool | None = None,
    excluded_pairs: sparse.csr_array | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Select each user's top `n` items. Both evaluation and serving call this.

    Args:
        model: A fitted model.
        user_indices: The users' indices. An index of -1 is an unknown user, who gets popular items
            unless they have `new_events`.
        n: The number of items per user.
        raw: Whether to rank by `score_all` instead of `list_scores`.
        new_events: The events to add to the users' training events, with a row for each user.
        request_times: The Unix time of each user's request. None or NaN means the present.
        candidate_mask: True for each item that may be recommended. None allows all items.
        exclude_seen: Whether to exclude the items in each user's history. None means the model's
            `exclude_seen`.
        excluded_pairs: A users x items matrix with an entry for each item to exclude for a user.

    Returns:
        The item indices, best first and padded with -1, and their scores. Each array has one row
        per user.

    Raises:
        InputError: There are `new_events`, and the model does not implement `score_queries`.
        Diverged: A score is not finite.
    """
    # Imported here because it loads numba.
    from scorbench_models.numerics.score_matrix import to_score_matrix
    from scorbench_models.numerics.top_k import select_top_unseen

    validate_integer("n", n, minimum=1)
    validate_integer("threads", model.threads, minimum=1)  # It may be reassigned after the fit.
    train = get_train_set(model)
    user_indices = np.asarray(user_indices)
    user_count = len(get_user_ids(model))
    if (user_indices >= user_count).any():
        raise InputError(
            f"User index {user_indices.max()} is out of range for {user_count:,} users. "
            "To pass user ids, call recommend()."
        )
    if exclude_seen is None:
        exclude_seen = model.exclude_seen
    excluded_items = np.flatnonzero([] if candidate_mask is None else ~candidate_mask)
    top_items = np.empty((len(user_indices), min(n, train.n_items)), dtype=np.int32)
    top_scores = np.empty(top_items.shape)

    def select_rows(
        rows: np.ndarray, scores: np.ndarray, get_seen_items: Callable[[], sparse.csr_array] | None
    ) -> None:
        if get_seen_items is not None and exclude_seen:
            seen_items = get_seen_items()
        else:
            seen_items = sparse.csr_array((len(rows), train.n_items))
        if excluded_pairs is not None:
            seen_items = sparse.csr_array(seen_items.astype(bool) + excluded_pairs[rows])
        block_items = top_items[rows]
        block_scores = top_scores[rows]
        are_scores_finite = select_top_unseen(
            to_score_matrix(scores, len(rows), train.n_items),
            seen_items.indptr,
            seen_items.indices,
            excluded_items,
            block_items,
            block_scores,
        )
        if not are_scores_finite:
            raise create_divergence_error(model)
        top_items[rows] = block_items
        top_scores[rows] = block_scores

    is_cold = _process_scores(model, user_indices, raw, new_events, request_times, select_rows)
    if is_cold.any():
        cold_scores = _compute_cold_start_scores(model)[None]
        has_exclusions = np.zeros(len(user_indices), dtype=bool)
        if excluded_pairs is not None:
            has_exclusions = np.diff(excluded_pairs.indptr) > 0

        def select_cold_rows(rows: np.ndarray) -> None:
            select_rows(rows, np.repeat(cold_scores, len(rows), axis=0), None)

        process_in_blocks(model, select_cold_rows, is_cold & has_exclusions)
        equal_rows = np.flatnonzero(is_cold & ~has_exclusions)
        select_cold_rows(equal_rows[:1])
        top_items[equal_rows] = top_items[equal_rows[:1]]
        top_scores[equal_rows] = top_scores[equal_rows[:1]]
    return top_items, top_scores


def gather_list_scores(
    model: RecommenderProtocol,
    user_indices: np.ndarray,
    item_indices: np.ndarray,
    request_times: np.ndarray | None = None,
) -> np.ndarray:
    """Return the score of each user-item pair, as `select_top_items` computes it.

    Args:
        model: A fitted model.
        user_indices: The user index of each pair. An unknown user, -1, gets the cold-start scores.
        item_indices: The item index of each pair. An unknown item, -1, gets NaN.
        request_times: The Unix time of each pair. None or NaN means the present.

    Raises:
        Diverged: A score is not finite.
    """
    # Imported here because it loads numba.
    from scorbench_models.numerics.score_matrix import to_score_matrix

    is_known = item_indices >= 0
    known_items = item_indices[is_known]
    query_rows, query_users, query_times = group_pairs_by_query(
        user_indices[is_known], None if request_times is None else request_times[is_known]
    )
    pair_groups = PairGroups(query_rows, known_items, len(query_users))

    def gather_rows(rows: np.ndarray, block_scores: np.ndarray, _: object) -> None:
        pair_groups.gather(rows, to_score_matrix(block_scores, len(rows), model.train_.n_items))

    is_cold = _process_scores(model, query_users, False, None, query_times, gather_rows)[query_rows]
    if is_cold.any():
        pair_groups.scores[is_cold] = _compute_cold_start_scores(model)[known_items[is_cold]]
    if not np.isfinite(pair_groups.scores).all():
        raise create_divergence_error(model)
    scores = np.full(len(item_indices), np.nan)
    scores[is_known] = pair_groups.scores
    return scores


def add_popularity_bonus(model: RecommenderProtocol, predicted_ratings: np.ndarray) -> np.ndarray:
    """Return `min(rating, 5) + POPULARITY_WEIGHT * ln(item degree)` for each user and item.

    Args:
        model: A fitted model.
        predicted_ratings: A users x items array of ratings on the common scale.
    """
    # Imported here because it loads numba.
    from scorbench_models.numerics.score_matrix import add_bonuses_to_capped_scores, to_score_matrix

    scores = to_score_matrix(predicted_ratings, len(predicted_ratings), model.train_.n_items)
    item_bonuses = POPULARITY_WEIGHT * np.log(model.train_.item_degrees, dtype=scores.dtype)
    return add_bonuses_to_capped_scores(scores, MAX_RATING, item_bonuses)


def add_item_titles(model: RecommenderProtocol, table: pd.DataFrame) -> pd.DataFrame:
    """Add a `title` column in place if the model has item titles, and return `table`.

    Args:
        model: A fitted model.
        table: A table with item ids in its `item` column.
    """
    if hasattr(model, "item_titles_"):
        table["title"] = model.item_titles_[model.train_.item_ids.get_indices(table["item"])]
    return table


def _compute_cold_start_scores(model: RecommenderProtocol) -> np.ndarray:
    """Return each item's ranking score for an unknown user."""
    if not model.train_.rated:
        return model.train_.item_degrees
    item_means = model.fallback_.mean + model.fallback_.items[None]
    return add_popularity_bonus(model, item_means)[0]


def _process_scores(
    model: RecommenderProtocol,
    user_indices: np.ndarray,
    raw: bool,
    new_events: Histories | None,
    request_times: np.ndarray | None,
    consume_scores: ScoreConsumer,
) -> np.ndarray:
    """Pass the users' scores to `consume_scores` in blocks.

    Returns:
        A mask of the users who were skipped, because they get the cold-start scores.
    """

    def process_training_users(rows: np.ndarray) -> None:
        compute_scores = model.score_all if raw else model.list_scores
        scores = compute_scores(user_indices[rows])
        consume_scores(rows, scores, lambda: model.train_.get_user_rows(user_indices[rows]))

    def process_queries(rows: np.ndarray) -> None:
        queries = select_queries(model, rows, user_indices, new_events, request_times)
        compute_scores = model.score_queries if raw else model.score_query_lists
        consume_scores(rows, compute_scores(queries), queries.histories.to_matrix)

    is_query = _find_query_rows(model, user_indices, new_events)
    process_in_blocks(model, process_training_users, ~is_query & (user_indices >= 0))
    process_in_blocks(model, process_queries, is_query)
    return ~is_query & (user_indices < 0)


def _find_query_rows(
    model: RecommenderProtocol, user_indices: np.ndarray, new_events: Histories | None
) -> np.ndarray:
    """Return a mask of the users who are scored by `score_queries` instead of by their index."""
    is_query = np.zeros(len(user_indices), dtype=bool)
    if model.reads_events:
        is_query |= (user_indices >= 0) | model.answers_cold
    added_users = get_added_users(model)
    if added_users is not None:
        is_query |= added_users.get_user_mask(user_indices)
    if new_events is not None:
        check_accepts_histories(model)
        is_query |= new_events.lengths > 0
    return is_query
