"""The first stage with order and time: the time-blind retriever, and further sources."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scorbench_models.base.fitted_state import validate_array
from scorbench_models.data.histories import Histories
from scorbench_models.data.queries import Queries
from scorbench_models.numerics.top_k import argpartition_top_k
from scorbench_models.two_stage.retriever import (
    CANDIDATE_COUNT,
    Candidates,
    Retriever,
    compute_log_ranks,
)
from scorbench_models.two_stage.temporal.history_features import (
    build_recency_rows,
    compute_decays,
    compute_repeat_features,
    compute_user_features,
)
from scorbench_models.two_stage.temporal.item_activity import ItemActivity
from scorbench_models.two_stage.temporal.sequence_ensemble import SequenceEnsemble
from scorbench_models.two_stage.temporal.time_axis import TimeAxis
from scorbench_models.two_stage.temporal.transitions import Transitions

REQUEST_BATCH_SIZE = 128  # Each batch reads the vectors of all items.
# The weight of the other sources in the retrieval of the next event. The sequence models have 1.
NEXT_EVENT_SOURCE_WEIGHT = 0.1
REPEAT_SOURCE_WEIGHT = 8.0  # Multiplies the share of the training events that are repeats.
REPEAT_HALF_LIFE = 1 / 8
LINEAR_TREND_POWER = 0.5
REPEAT_TREND_POWER = 0.3
RELATIVE_STATISTICS = (1, 2, 4)  # The decayed counts that are also given relative to the list's.
MIN_PROBABILITY = np.float32(1e-12)


class Selection(NamedTuple):
    """The candidates of a batch of requests, before their features are computed.

    Attributes:
        item_indices: Requests x candidates.
        scores: Requests x candidates retrieval scores, with -inf for excluded items that pad a row.
        source_scores: Requests x candidates x the transformed scores of the personalized sources.
        recency_rows: Requests x items: the histories, decayed from their last events.
    """

    item_indices: np.ndarray
    scores: np.ndarray
    source_scores: np.ndarray
    recency_rows: sparse.csr_array

    def take(self, rows: np.ndarray) -> Selection:
        """Return the candidates of some of the requests.

        Args:
            rows: Their indices.
        """
        return Selection(
            self.item_indices[rows],
            self.scores[rows],
            self.source_scores[rows],
            self.recency_rows[rows],
        )


class TemporalRetriever(NamedTuple):
    """The fitted first stage. A request is a history and a time, so new events need no refit.

    The retrieval score is a sum of distributions over the items: the sequence models', recent
    popularity, the linear models' on the decayed history, and the user's own items.

    Attributes:
        time_blind: The time-blind retriever, fitted on rows whose values are recencies.
        sequence_models: The next-item models, or None if they do not suit the prediction horizon.
        transitions: The counts of consecutive items, or None in the same case.
        activity: The popularity of the items over time.
        recent_shares: Each item's share of the latest events.
        repeat_rates: The log of each item's events per user.
        repeat_share: The share of the events that are repeats.
        time_axis: The map of timestamps.
        exclude_seen: Whether the items of a history are excluded from its candidates.
        is_next_event: Whether the horizon is one event. The sequence models then dominate, so the
            costly features of `time_blind` are left out.
    """

    time_blind: Retriever
    sequence_models: SequenceEnsemble | None
    transitions: Transitions | None
    activity: ItemActivity
    recent_shares: np.ndarray
    repeat_rates: np.ndarray
    repeat_share: float
    time_axis: TimeAxis
    exclude_seen: bool
    is_next_event: bool

    @property
    def batch_size(self) -> int:
        """The number of requests that are processed at once."""
        return REQUEST_BATCH_SIZE

    @property
    def residual_weight(self) -> float:
        """The scale of the reranker's output. Its training lists resemble the requests."""
        return 1.0

    def compute_item_shares(self) -> np.ndarray:
        """Return the probabilities of the items for an empty history."""
        return self.recent_shares

    def retrieve_for_queries(self, queries: Queries) -> Candidates:
        """Return the `CANDIDATE_COUNT` highest-scoring items of each request, with their features.

        Args:
            queries: Requests with at least one event each.
        """
        queries = self.time_axis.convert_queries(queries)
        scores, selection = self.select_candidates(queries)
        history_scores = None
        if self.exclude_seen:  # No source is trained on repeats, so their recency stands in.
            rows = selection.recency_rows
            history_scores = rows.data * np.repeat(
                selection.scores.max(axis=1), np.diff(rows.indptr)
            )
        features = self.compute_features(queries, selection)
        return Candidates(
            scores, selection.item_indices, np.isfinite(selection.scores), features, history_scores
        )

    def select_candidates(self, queries: Queries) -> tuple[np.ndarray, Selection]:
        """Return the retrieval scores of all items, and the best items.

        Args:
            queries: Requests on `time_axis`, with at least one event each.
        """
        histories = queries.histories
        weight = np.float32(NEXT_EVENT_SOURCE_WEIGHT if self.is_next_event else 1)
        scores = np.tile(weight * self.recent_shares, (len(histories), 1))
        recency_rows = build_recency_rows(histories, histories.last_timestamps[histories.rows])
        source_scores = []
        if self.sequence_models is not None:
            for probabilities in self.sequence_models.compute_weights(histories):
                scores += self._normalize(
                    probabilities, histories, 1 / len(self.sequence_models.models)
                )
                source_scores.append(probabilities)
        if not self.is_next_event:
            linear_weights = np.maximum(self.time_blind.compute_linear_scores(recency_rows)[1], 0)
            linear_weights *= linear_weights * self.recent_shares**LINEAR_TREND_POWER
            scores += self._normalize(linear_weights, histories, weight)
            source_scores.append(linear_weights)
        if self.exclude_seen:
            scores[histories.rows, histories.items] = -np.inf
        else:
            ages = histories.last_timestamps[histories.rows] - histories.timestamps
            repeat_weights = np.zeros_like(scores)
            np.add.at(
                repeat_weights,
                (histories.rows, histories.items),
                compute_decays(ages, REPEAT_HALF_LIFE),
            )
            repeat_weights *= repeat_weights * self.recent_shares**REPEAT_TREND_POWER
            scores += self._normalize(
                repeat_weights, histories, weight * REPEAT_SOURCE_WEIGHT * self.repeat_share
            )
        item_indices = argpartition_top_k(scores, CANDIDATE_COUNT)
        candidate_scores, *candidate_sources = (
            np.take_along_axis(values, item_indices, axis=1) for values in (scores, *source_scores)
        )
        log_sources = np.log(np.dstack(candidate_sources) + np.float32(1e-3 / histories.n_items))
        return scores, Selection(item_indices, candidate_scores, log_sources, recency_rows)

    def compute_features(self, queries: Queries, selection: Selection) -> np.ndarray:
        """Return requests x candidates x features. Feature 0 is the log of the retrieval score.

        Args:
            queries: The argument of `select_candidates`, or some of its rows.
            selection: Its result, or the same rows of it.
        """
        shape = selection.item_indices.shape
        feature_groups = self.compute_feature_groups(queries, selection).values()
        return np.concatenate(
            [np.broadcast_to(group, (*shape, group.shape[2])) for group in feature_groups],
            axis=2,
            dtype=np.float32,
        )

    def compute_feature_groups(
        self, queries: Queries, selection: Selection
    ) -> dict[str, np.ndarray]:
        """Return the features by group. A group of user features has one candidate per request.

        Saved rerankers depend on the order.

        Args:
            queries: The argument of `select_candidates`, or some of its rows.
            selection: Its result, or the same rows of it.
        """
        histories = queries.histories
        item_indices = selection.item_indices
        scores = np.maximum(selection.scores, MIN_PROBABILITY)
        list_features = np.log([histories.lengths, scores.max(axis=1), scores.sum(axis=1)]).T
        groups = {
            "retrieval": np.dstack(
                [np.log(scores), compute_log_ranks(scores), selection.source_scores]
            ),
            "list": list_features[:, None],
            "time_blind": self._compute_time_blind_features(selection),
            "popularity": self._compute_popularity_features(item_indices, queries.times),
            "user_timing": compute_user_features(queries)[:, None],
        }
        if self.sequence_models is not None:
            groups["sequence"] = self.sequence_models.compute_similarities(histories, item_indices)
        if self.transitions is not None:
            groups["transitions"] = self.transitions.compute_features(histories, item_indices)
        if not self.exclude_seen:
            groups["repeats"] = np.dstack(
                [compute_repeat_features(queries, item_indices), self.repeat_rates[item_indices]]
            )
        return groups

    def compute_contributions(self, histories: Histories, item_indices: np.ndarray) -> np.ndarray:
        """Return items x distinct history items: the terms of the personalized sources.

        Each source's positive terms have the sum 1 for each item. If repeats are candidates, an
        item of the history is one more source of its own score.

        Args:
            histories: The events of one user.
            item_indices: The items whose scores are decomposed.
        """
        histories = self.time_axis.convert_histories(histories)
        recency_row = build_recency_rows(histories, histories.timestamps.max())
        sources = []
        if not self.is_next_event:
            sources.append(
                self.time_blind.compute_contributions(histories, item_indices) * recency_row.data
            )
        if self.sequence_models is not None:
            event_terms = self.sequence_models.compute_contributions(histories, item_indices)
            context_items = histories.items[-event_terms.shape[1] :]
            sources.append(event_terms @ (context_items[:, None] == recency_row.indices))
        is_repeat = item_indices[:, None] == recency_row.indices
        sources = [np.maximum(source_terms, 0) * ~is_repeat for source_terms in sources]
        terms = np.array(sources if self.exclude_seen else [*sources, is_repeat])
        return np.sum(terms / (terms.sum(axis=2, keepdims=True) + MIN_PROBABILITY), axis=0)

    def compute_user_embeddings(self, rows: sparse.csr_array) -> np.ndarray:
        """Return the unit vectors of `Retriever.compute_user_embeddings`.

        Args:
            rows: The users' histories, users x items.
        """
        return self.time_blind.compute_user_embeddings(rows)

    def compute_item_embeddings(self) -> np.ndarray:
        """Return the unit vectors of `Retriever.compute_item_embeddings`."""
        return self.time_blind.compute_item_embeddings()

    def validate_arrays(self, item_count: int) -> None:
        """Raise `ValueError` if an array's dtype, shape or indices do not match `item_count`.

        Args:
            item_count: The number of items in the train set.
        """
        self.time_blind.validate_arrays(item_count)
        self.activity.validate_arrays(item_count)
        validate_array("recent_shares", self.recent_shares, np.float32, item_count)
        validate_array("repeat_rates", self.repeat_rates, np.float32, item_count)
        if self.sequence_models is not None:
            self.sequence_models.validate_arrays(item_count)
        if self.transitions is not None:
            self.transitions.validate_arrays(item_count)

    def _normalize(
        self, weights: np.ndarray, histories: Histories, total: float | np.floating
    ) -> np.ndarray:
        """Scale each row of `weights` in place, to the sum `total` over its candidate items."""
        if self.exclude_seen:
            weights[histories.rows, histories.items] = 0
        weights *= np.float32(total) / (weights.sum(axis=1, keepdims=True) + np.float32(1e-30))
        return weights

    def _compute_time_blind_features(self, selection: Selection) -> np.ndarray:
        rows = selection.recency_rows
        if self.is_next_event:
            return self.time_blind.compute_candidate_only_features(rows, selection.item_indices)
        return self.time_blind.compute_features(
            rows, selection.item_indices, np.isfinite(selection.scores)
        )

    def _compute_popularity_features(
        self, item_indices: np.ndarray, times: np.ndarray
    ) -> np.ndarray:
        # No event is known after the train set, so a later request sees the counts at its end.
        statistics = self.activity.compute_statistics(item_indices, np.minimum(times, 0))
        log_statistics = np.log(statistics + np.float32(0.1))
        log_counts = log_statistics[..., RELATIVE_STATISTICS]
        return np.dstack([log_statistics, log_counts - log_counts.max(axis=1, keepdims=True)])
