"""Scoring of user-item pairs through `score_queries`, and the check that a model implements it."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from scorbench_models.base.fitted_state import get_added_users
from scorbench_models.base.protocols import RecommenderProtocol
from scorbench_models.data.histories import Histories
from scorbench_models.data.queries import Queries, build_queries, get_training_histories
from scorbench_models.numerics.grouping import enumerate_segments, sort_by_group
from scorbench_models.runtime.errors import InputError
from scorbench_models.runtime.threads import ThreadPool, limit_blas_threads, split_into_chunks

SCORES_PER_BLOCK = 2**20  # A block of this size stays in the CPU cache during selection.
HISTORY_ALGORITHMS = ("bayes_scor", "er_scor", "ease", "ials", "slim", "rp3beta")


class HistoriesNotSupportedError(InputError):
    """A request with histories for a model that scores only the users of its train set.

    Args:
        model: The model that received the request.
    """

    def __init__(self, model: object) -> None:
        super().__init__(
            f"{type(model).__name__} cannot score a user from a history, because it does not "
            "implement score_queries. Refit it, or use a model that does, such as "
            f"{format_alternatives(HISTORY_ALGORITHMS)}."
        )


def format_alternatives(names: Sequence[str]) -> str:
    """Return a text such as "a, b or c".

    Args:
        names: At least two names.
    """
    return f"{', '.join(names[:-1])} or {names[-1]}"


def check_accepts_histories(model: RecommenderProtocol) -> None:
    """Raise `HistoriesNotSupportedError` unless a model implements `score_queries`.

    Args:
        model: A fitted or unfitted model.
    """
    if not model.accepts_histories:
        raise HistoriesNotSupportedError(model)


def compute_users_per_block(item_count: int) -> int:
    """Return the number of users whose scores of all items are computed at once.

    Args:
        item_count: The number of items.
    """
    # Each block reads all item factors, so a large catalog gets more than `SCORES_PER_BLOCK`.
    large_catalog_block_size = min(64, 4 * SCORES_PER_BLOCK // item_count)
    return max(SCORES_PER_BLOCK // item_count, large_catalog_block_size, 16)


def process_in_blocks(
    model: RecommenderProtocol, process_rows: Callable[[np.ndarray], None], row_mask: np.ndarray
) -> None:
    """Call a function on blocks of the rows of a request, on the model's threads.

    Args:
        model: A fitted model.
        process_rows: A function of the row indices of one block.
        row_mask: True for each row to process.
    """
    rows = np.flatnonzero(row_mask)
    if not len(rows):
        return
    block_size = compute_users_per_block(model.train_.n_items)
    blocks = [rows[block] for block in split_into_chunks(len(rows), block_size)]
    thread_count = model.threads if model.thread_safe else 1
    with limit_blas_threads(), ThreadPool(thread_count) as thread_pool:
        # The first block runs alone, because a model may initialize state lazily.
        thread_pool.map(process_rows, blocks[:1])
        thread_pool.map(process_rows, blocks[1:])


class PairGroups:
    """User-item pairs grouped by query, to gather their scores from blocks of a score matrix.

    Args:
        query_rows: The query index of each pair.
        item_indices: The item index of each pair. An unknown item, -1, gets the lowest score of
            its query.
        query_count: The number of queries.

    Attributes:
        scores: The score of each pair, which `gather` writes.
        pair_counts: The number of pairs of each query.
    """

    def __init__(self, query_rows: np.ndarray, item_indices: np.ndarray, query_count: int) -> None:
        self._indptr, self._pair_order = sort_by_group(query_rows, query_count)
        self._item_indices = item_indices
        self.pair_counts = np.diff(self._indptr)
        self.scores = np.empty(len(query_rows))

    def gather(self, rows: np.ndarray, block_scores: np.ndarray) -> None:
        """Copy the scores of the pairs of some queries to `scores`.

        Args:
            rows: The query indices.
            block_scores: The scores of all items for each of those queries.
        """
        pair_counts = self.pair_counts[rows]
        positions = np.repeat(self._indptr[rows], pair_counts) + enumerate_segments(pair_counts)
        pairs = self._pair_order[positions]
        block_rows = np.repeat(np.arange(len(rows)), pair_counts)
        item_indices = self._item_indices[pairs]
        pair_scores = block_scores[block_rows, item_indices]
        if (item_indices < 0).any():
            lowest_scores = block_scores.min(axis=1)[block_rows]
            pair_scores = np.where(item_indices < 0, lowest_scores, pair_scores)
        self.scores[pairs] = pair_scores


def group_pairs_by_query(
    user_indices: np.ndarray, request_times: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Form one query for each distinct user and time.

    Args:
        user_indices: The user index of each pair.
        request_times: The Unix time of each pair in seconds, or None or NaN for the present.

    Returns:
        The query index of each pair, and the user index and the time of each query.
    """
    if request_times is None:
        request_times = np.full(len(user_indices), np.nan)
    time_codes, distinct_times = pd.factorize(request_times, use_na_sentinel=False)
    query_keys = user_indices.astype(np.int64) * len(distinct_times) + time_codes
    _, first_pairs, query_rows = np.unique(query_keys, return_index=True, return_inverse=True)
    return query_rows, user_indices[first_pairs], request_times[first_pairs]


def score_query_pairs(
    model: RecommenderProtocol,
    user_indices: np.ndarray,
    item_indices: np.ndarray,
    request_times: np.ndarray | None = None,
) -> np.ndarray:
    """Score pairs of training users and items, with one query per distinct user and time.

    Args:
        model: A fitted model that implements `score_queries`.
        user_indices: The user index of each pair, or -1 for an unknown user.
        item_indices: The item index of each pair. An unknown item, -1, gets the lowest score of
            its query.
        request_times: The Unix time of each pair in seconds, or None or NaN for the present.
    """
    query_rows, query_users, query_times = group_pairs_by_query(user_indices, request_times)
    return gather_query_scores(model, query_rows, item_indices, query_users, None, query_times)


def gather_query_scores(
    model: RecommenderProtocol,
    query_rows: np.ndarray,
    item_indices: np.ndarray,
    user_indices: np.ndarray,
    new_events: Histories | None = None,
    request_times: np.ndarray | None = None,
) -> np.ndarray:
    """Return selected entries of the result of `score_queries`, which is computed in blocks.

    Args:
        model: A fitted model that implements `score_queries`.
        query_rows: For each entry, the index of its query.
        item_indices: For each entry, its item index. An unknown item, -1, gets the lowest score of
            its query.
        user_indices: For each query, the user index, or -1 for an unknown user.
        new_events: For each query, the events that are not in the train set.
        request_times: For each query, its Unix time in seconds.
    """
    pair_groups = PairGroups(query_rows, item_indices, len(user_indices))

    def process_queries(rows: np.ndarray) -> None:
        queries = select_queries(model, rows, user_indices, new_events, request_times)
        pair_groups.gather(rows, model.score_queries(queries))

    process_in_blocks(model, process_queries, pair_groups.pair_counts > 0)
    return pair_groups.scores


def get_stored_histories(model: RecommenderProtocol, user_indices: np.ndarray) -> Histories:
    """Return the events that the model has of some users: from training, and from `add_user`.

    Args:
        model: A fitted model.
        user_indices: Indices into `get_user_ids(model)`, or -1.
    """
    histories = get_training_histories(model.train_, _to_train_indices(model, user_indices))
    added_users = get_added_users(model)
    return histories if added_users is None else added_users.override_rows(histories, user_indices)


def select_queries(
    model: RecommenderProtocol,
    rows: np.ndarray,
    user_indices: np.ndarray,
    new_events: Histories | None,
    request_times: np.ndarray | None,
) -> Queries:
    """Build the queries for some rows of a request.

    Args:
        model: A fitted model.
        rows: The indices of the rows.
        user_indices: The user index of each row of the request.
        new_events: The request's events, or None.
        request_times: The Unix time of each row of the request, or None.
    """
    return build_queries(
        model.train_,
        _to_train_indices(model, user_indices[rows]),
        None if new_events is None else new_events.take(rows),
        None if request_times is None else request_times[rows],
        get_stored_histories(model, user_indices[rows]),
    )


def _to_train_indices(model: RecommenderProtocol, user_indices: np.ndarray) -> np.ndarray:
    """Return `user_indices` with -1 for each user who is not in the train set."""
    return np.where(user_indices < model.train_.n_users, user_indices, -1)
