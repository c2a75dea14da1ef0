"""The two-stage ranker that `ChoiceModel`, `BayesSCoR` and `TimedBayesSCoR` share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from scorbench_models.data.queries import Queries, build_queries, get_training_histories
from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.jit import kernel
from scorbench_models.numerics.top_k import argpartition_top_k
from scorbench_models.runtime.errors import TooLarge
from scorbench_models.runtime.memory import get_available_bytes
from scorbench_models.runtime.threads import ThreadPool, limit_blas_threads, split_into_chunks
from scorbench_models.two_stage.graph_filter import MAX_RANK
from scorbench_models.two_stage.reranker import DEFAULT_REGULARIZATION, Regularization, Reranker
from scorbench_models.two_stage.retriever import (
    CANDIDATE_COUNT,
    USER_BATCH_SIZE,
    Candidates,
    Retriever,
)
from scorbench_models.two_stage.sparse_rows import to_interaction_rows
from scorbench_models.two_stage.temporal.folds import MAX_STEP_REQUESTS
from scorbench_models.two_stage.temporal.horizon import Horizon
from scorbench_models.two_stage.temporal.retriever import TemporalRetriever
from scorbench_models.two_stage.temporal.training import fit_temporal_retriever
from scorbench_models.two_stage.training_lists import (
    FOLD_COUNT,
    MAX_LISTS_PER_FOLD,
    TARGET_LIST_COUNT,
    build_training_lists,
)

# Above either limit, the ranker is fitted on a random sample of users, to bound query latency.
MAX_USERS = 2**17
MAX_INTERACTIONS = 2**23
MAX_RELEVANCE_ITEMS = 512  # The relevance probability is predicted for this many items per user.
# The lists of a window share its few trending items, which a network would memorize.
WINDOW_REGULARIZATION = Regularization(ensemble_size=4, weight_decay=1.2)
MIN_HISTORY_SCORE = 1e-4  # Keeps the odds of a repeat positive, even without candidates.

# Maps paired row and item indices to the probability that each pair is relevant.
type RelevancePredictor = Callable[[np.ndarray, np.ndarray], np.ndarray]


class TwoStageRanker(NamedTuple):
    """A model of the probability that an item is a user's next interaction.

    Attributes:
        retriever: The first stage, which selects candidates and computes their features.
        reranker: The second stage, which assigns probabilities to the candidates.
    """

    retriever: Retriever | TemporalRetriever
    reranker: Reranker

    @classmethod
    def fit(
        cls,
        train: Ratings,
        seed: int,
        thread_count: int = 1,
        horizon: Horizon | None = None,
        exclude_seen: bool = True,
    ) -> TwoStageRanker:
        """Fit both stages.

        Args:
            train: The train set, with ratings or implicit feedback.
            seed: The seed of all randomness in the fit.
            thread_count: The number of threads. The result does not depend on it.
            horizon: The future events to predict from `train.events`. None means a random sample
                of each user's interactions, regardless of order and time.
            exclude_seen: With a `horizon`, whether repeats are neither candidates nor targets.

        Raises:
            TooLarge: The estimated memory use exceeds the available memory.
        """
        required_bytes = estimate_ranker_memory(train, horizon)
        available_bytes = get_available_bytes()
        if required_bytes > available_bytes:
            raise TooLarge(
                f"The two-stage ranker requires about {required_bytes / 1e9:,.1f} GB of memory, "
                f"but {available_bytes / 1e9:,.1f} GB is available. Use a smaller data set, "
                "or rank by predicted rating with raw=True."
            )
        rng = np.random.default_rng(seed)
        users = _sample_users(train, rng)
        retriever: Retriever | TemporalRetriever
        with limit_blas_threads(), ThreadPool(thread_count) as thread_pool:
            if horizon is None:
                rows = to_interaction_rows(train.get_user_rows(users), train.rated)
                retriever = Retriever.fit(rows, rng, thread_pool)
                training_lists = build_training_lists(rows, retriever, rng, thread_pool)
            else:
                histories = get_training_histories(train, users)
                histories = histories.take(np.flatnonzero(histories.lengths))
                retriever, training_lists = fit_temporal_retriever(
                    histories, horizon, exclude_seen, rng, thread_pool
                )
            regularization = select_regularization(horizon)
            return cls(retriever, Reranker.fit(training_lists, rng, thread_pool, regularization))

    def predict_probabilities(
        self, queries: Queries, predict_relevance: RelevancePredictor | None = None
    ) -> np.ndarray:
        """Return requests x all items next-interaction probabilities.

        They sum to 1 over a user's unseen items, and a history item gets the odds of a repeat on
        the same scale. If the ranker was trained on repeats, they sum to 1 over all items. An empty
        history gets the items' shares of the interactions.

        Args:
            queries: The requests. The users need not be in the train set.
            predict_relevance: If given, the result is multiplied by its relevance probabilities.
        """
        has_history = queries.histories.lengths > 0
        row_indices = np.flatnonzero(has_history)
        probabilities = np.empty((len(queries), queries.histories.n_items), np.float32)
        if not has_history.all():
            empty_rows = np.flatnonzero(~has_history)
            shares = np.tile(self.retriever.compute_item_shares(), (len(empty_rows), 1))
            probabilities[empty_rows] = _multiply_by_relevance(
                shares, empty_rows, predict_relevance
            )
        with limit_blas_threads():
            for batch in split_into_chunks(len(row_indices), self.retriever.batch_size):
                batch_indices = row_indices[batch]
                batch_queries = queries.take(batch_indices)
                candidates = self.retriever.retrieve_for_queries(batch_queries)
                probabilities[batch_indices] = _multiply_by_relevance(
                    self._predict_all_items(candidates), batch_indices, predict_relevance
                )
                if candidates.history_scores is None:
                    continue
                histories = batch_queries.histories
                rows = to_interaction_rows(histories.to_matrix(), histories.rated)
                seen_rows = np.repeat(batch_indices, np.diff(rows.indptr))
                repeat_odds = _compute_repeat_odds(rows, candidates, histories.rated)
                if predict_relevance is not None:
                    repeat_odds *= predict_relevance(seen_rows, rows.indices)
                probabilities[seen_rows, rows.indices] = repeat_odds
        return probabilities

    def predict_pair_probabilities(
        self,
        train: Ratings,
        user_indices: np.ndarray,
        item_indices: np.ndarray,
        thread_count: int = 1,
    ) -> np.ndarray:
        """Return the next-interaction probability of each user-item pair.

        Args:
            train: The source of the users' histories.
            user_indices: The user of each pair.
            item_indices: The item of each pair.
            thread_count: The number of threads. The result does not depend on it.
        """
        unique_users, row_indices = np.unique(user_indices, return_inverse=True)
        probabilities = np.empty(len(user_indices))

        def fill_batch(batch: slice) -> None:
            is_in_batch = (batch.start <= row_indices) & (row_indices < batch.stop)
            batch_probabilities = self.predict_probabilities(
                build_queries(train, unique_users[batch])
            )
            batch_rows = row_indices[is_in_batch] - batch.start
            probabilities[is_in_batch] = batch_probabilities[batch_rows, item_indices[is_in_batch]]

        with limit_blas_threads(), ThreadPool(thread_count) as thread_pool:
            thread_pool.map(fill_batch, split_into_chunks(len(unique_users), USER_BATCH_SIZE))
        return probabilities

    def validate_arrays(self, item_count: int) -> None:
        """Raise `ValueError` if an array of either stage would cause an out-of-bounds read.

        Args:
            item_count: The number of items in the train set.
        """
        self.retriever.validate_arrays(item_count)
        self.reranker.validate_arrays()

    def _predict_all_items(self, candidates: Candidates) -> np.ndarray:
        """Return users x all items probabilities, with 0 for excluded history items."""
        scores, item_indices, is_eligible, features, _ = candidates
        candidate_probabilities = self.reranker.predict_probabilities(
            features, is_eligible, self.retriever.residual_weight
        )
        candidate_probabilities = candidate_probabilities * is_eligible
        # All other items rank below the least probable candidate, in retrieval order.
        cutoff_scores = np.take_along_axis(scores, item_indices, axis=1).min(axis=1)
        probabilities = _extrapolate_probabilities(
            scores,
            np.where(np.isfinite(cutoff_scores), cutoff_scores, 0),
            candidate_probabilities.min(axis=1),
        )
        np.put_along_axis(probabilities, item_indices, candidate_probabilities, axis=1)
        probabilities /= probabilities.sum(axis=1, keepdims=True) + 1e-30
        return probabilities


def select_regularization(horizon: Horizon | None) -> Regularization:
    """Return the regularization that suits the reranker's training lists.

    Args:
        horizon: The argument of `TwoStageRanker.fit`.
    """
    has_windows = horizon is not None and horizon.has_period
    return WINDOW_REGULARIZATION if has_windows else DEFAULT_REGULARIZATION


def estimate_ranker_memory(train: Ratings, horizon: Horizon | None = None) -> int:
    """Return the approximate number of bytes that `TwoStageRanker.fit` allocates.

    Args:
        train: The train set.
        horizon: The argument of `TwoStageRanker.fit`.
    """
    user_count = min(train.n_users, MAX_USERS)
    interaction_count = min(len(train), MAX_INTERACTIONS)
    list_count = min(FOLD_COUNT * user_count, TARGET_LIST_COUNT + MAX_LISTS_PER_FOLD)
    candidate_count = list_count * min(CANDIDATE_COUNT, train.n_items)
    filter_bytes = MAX_RANK * (24 * user_count + 36 * train.n_items)
    if horizon is None:
        return 120 * interaction_count + filter_bytes + 460 * candidate_count
    event_count = len(train.events or train) * interaction_count // len(train)
    candidate_count = min(event_count, MAX_STEP_REQUESTS) * min(CANDIDATE_COUNT, train.n_items)
    sequence_bytes = 6000 * train.n_items
    return 400 * event_count + filter_bytes + sequence_bytes + 920 * candidate_count


def _sample_users(train: Ratings, rng: np.random.Generator) -> np.ndarray:
    """Return sorted indices of a random sample of the users in `train`.

    The sample contains all users, unless it reaches `MAX_USERS` or `MAX_INTERACTIONS`.
    """
    shuffled_users = rng.permutation(train.n_users)[:MAX_USERS]
    cumulative_degrees = np.cumsum(train.user_degrees[shuffled_users])
    sample_size = 1 + np.searchsorted(cumulative_degrees, MAX_INTERACTIONS)
    return np.sort(shuffled_users[:sample_size])


@kernel
def _extrapolate_probabilities(
    scores: np.ndarray, cutoff_scores: np.ndarray, min_probabilities: np.ndarray
) -> np.ndarray:
    """Convert the users x items `scores` to probabilities of at most `min_probabilities`.

    A probability decays with the fourth power of its score's distance below the row's entry in
    `cutoff_scores`.
    """
    probabilities = np.empty(scores.shape, np.float32)
    for row in range(len(probabilities)):
        cutoff_score = cutoff_scores[row]
        min_probability = min_probabilities[row]
        slope = np.float32(1) / max(cutoff_score, np.float32(1e-4))
        for item in range(probabilities.shape[1]):
            decay = np.float32(1) + slope * max(cutoff_score - scores[row, item], np.float32(0))
            probabilities[row, item] = min_probability / (decay * decay * decay * decay)
    return probabilities


def _compute_repeat_odds(
    rows: sparse.csr_array, candidates: Candidates, is_rated: bool
) -> np.ndarray:
    """Return the odds of a repeat, against any unseen item, for each stored entry of `rows`.

    ```
    odds = weight * share + (weight - 1) / the user's degree,  where weight = log2(1 + count)
    ```

    `share` is the item's share of the candidates' retrieval scores, as if it were one of them. The
    second term is absolute discounting, which is 0 for a single interaction.
    """
    assert candidates.history_scores is not None
    degrees = np.diff(rows.indptr)
    candidate_scores = np.take_along_axis(candidates.scores, candidates.item_indices, axis=1)
    candidate_scores = np.maximum(candidate_scores, 0)
    # An item that the rest of the history does not predict scores like the last candidate.
    min_scores = np.repeat(candidate_scores.min(axis=1) + MIN_HISTORY_SCORE, degrees)
    history_scores = np.maximum(candidates.history_scores, 0) + min_scores
    shares = history_scores / (history_scores + np.repeat(candidate_scores.sum(axis=1), degrees))
    if is_rated:
        return shares
    weights = rows.data / np.log(2)
    return weights * shares + np.maximum(weights - 1, 0) / np.repeat(degrees, degrees)


def _multiply_by_relevance(
    probabilities: np.ndarray,
    user_indices: np.ndarray,
    predict_relevance: RelevancePredictor | None,
) -> np.ndarray:
    """Return `probabilities` multiplied by the result of `predict_relevance`, if that is given.

    Only each user's `MAX_RELEVANCE_ITEMS` most probable items are predicted. All other items get
    the minimum of those predictions.
    """
    if predict_relevance is None:
        return probabilities
    item_indices = argpartition_top_k(probabilities, MAX_RELEVANCE_ITEMS)
    pair_users = np.repeat(user_indices, item_indices.shape[1])
    relevance = predict_relevance(pair_users, item_indices.ravel()).reshape(item_indices.shape)
    joint_probabilities = probabilities * relevance.min(axis=1, keepdims=True).astype(np.float32)
    top_probabilities = np.take_along_axis(probabilities, item_indices, axis=1)
    np.put_along_axis(joint_probabilities, item_indices, top_probabilities * relevance, axis=1)
    return joint_probabilities
