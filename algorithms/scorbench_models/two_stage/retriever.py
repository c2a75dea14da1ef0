"""The first stage: candidate retrieval by two linear models, and the features for reranking."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from scorbench_models.base.fitted_state import validate_array
from scorbench_models.data.histories import Histories
from scorbench_models.data.queries import Queries
from scorbench_models.numerics.sparse_products import multiply_to_dense
from scorbench_models.numerics.top_k import argpartition_top_k
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.two_stage.graph_filter import EPSILON, GraphFilter
from scorbench_models.two_stage.item_weights import ItemWeights
from scorbench_models.two_stage.sparse_rows import center_rows, replace_values, to_interaction_rows
from scorbench_models.two_stage.spectral_features import (
    compute_filter_responses,
    compute_history_similarities,
    compute_item_log_norms,
)
from scorbench_models.two_stage.user_neighbors import UserNeighbors

CANDIDATE_COUNT = 128
USER_BATCH_SIZE = 32  # Large enough to fill SIMD vectors, and small enough for the CPU cache.
# The coefficient of `ItemWeights` in the retrieval score. That of `GraphFilter` is 1.
ITEM_WEIGHTS_COEFFICIENT = 0.5
ITEM_MEAN_DAMPING = 5.0
# Scales the reranker's output at inference. Training holds out random interactions, which resemble
# the user's history more than future interactions do.
RESIDUAL_WEIGHT = 0.8


class Candidates(NamedTuple):
    """The output of retrieval for a batch of users.

    Attributes:
        scores: Users x all items retrieval scores, with -inf for excluded history items.
        item_indices: Users x candidates.
        is_eligible: Users x candidates. False where history items pad a row.
        features: Users x candidates x features. Feature 0 is the log of the normalized score.
        history_scores: The retrieval score of each history item, given the user's other items.
            None if history items are candidates.
    """

    scores: np.ndarray
    item_indices: np.ndarray
    is_eligible: np.ndarray
    features: np.ndarray
    history_scores: np.ndarray | None


class Retriever(NamedTuple):
    """The fitted first stage. A query is a user's interaction row, so new users need no refit.

    Attributes:
        graph_filter: The low-rank term of the retrieval score.
        item_weights: The sparse term of the retrieval score.
        user_neighbors: The index of training users, which only provides features.
        item_features: Items x user-independent features. Feature 0 is the log of the degree.
    """

    graph_filter: GraphFilter
    item_weights: ItemWeights
    user_neighbors: UserNeighbors
    item_features: np.ndarray

    @classmethod
    def fit(
        cls, rows: sparse.csr_array, rng: np.random.Generator, thread_pool: ThreadPool
    ) -> Retriever:
        """Fit the linear models, and index the users.

        Args:
            rows: Users x items ratings, or any other values that measure preference.
            rng: The generator for the graph filter's randomized SVD.
            thread_pool: The threads that fit the linear models.
        """
        interactions = replace_values(rows, 1)
        centered_rows, _ = center_rows(rows)
        graph_filter = GraphFilter.fit(interactions, rng, thread_pool)
        item_weights = ItemWeights.fit(interactions, thread_pool)
        projections = graph_filter.project_rows(interactions)
        return cls(
            graph_filter,
            item_weights,
            UserNeighbors.from_rows(centered_rows, graph_filter, projections),
            _compute_item_features(interactions, centered_rows, graph_filter, item_weights),
        )

    @property
    def batch_size(self) -> int:
        """The number of requests that are processed at once."""
        return USER_BATCH_SIZE

    @property
    def residual_weight(self) -> float:
        """The scale of the reranker's output."""
        return RESIDUAL_WEIGHT

    def compute_item_shares(self) -> np.ndarray:
        """Return the probabilities of the items for an empty history."""
        return softmax(self.item_features[:, 0])

    def retrieve_for_queries(self, queries: Queries) -> Candidates:
        """Call `retrieve_candidates` on the histories of requests, ignoring order and time.

        Args:
            queries: Requests with at least one event each.
        """
        histories = queries.histories
        return self.retrieve_candidates(to_interaction_rows(histories.to_matrix(), histories.rated))

    def retrieve_candidates(self, rows: sparse.csr_array) -> Candidates:
        """Return the `CANDIDATE_COUNT` highest-scoring items of each user, with their features.

        Args:
            rows: The users' histories, users x items.
        """
        projections, scores = self.compute_linear_scores(replace_values(rows, 1))
        history_scores = self._compute_leave_one_out_scores(rows, scores)
        scores[_get_entry_rows(rows), rows.indices] = -np.inf
        item_indices = argpartition_top_k(scores, CANDIDATE_COUNT)
        candidate_scores = np.take_along_axis(scores, item_indices, axis=1)
        is_eligible = np.isfinite(candidate_scores)
        candidate_scores[~is_eligible] = 0
        features = self._compute_features(
            rows, projections, history_scores, item_indices, candidate_scores, is_eligible
        )
        return Candidates(scores, item_indices, is_eligible, features, history_scores)

    def compute_linear_scores(self, rows: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows' projections by the graph filter, and their users x items scores.

        Args:
            rows: The weights of the history items, users x items.
        """
        projections = self.graph_filter.project_rows(rows)
        scores = self.graph_filter.compute_scores(projections)
        scores += multiply_to_dense(
            replace_values(rows, ITEM_WEIGHTS_COEFFICIENT * rows.data),
            self.item_weights.mean_weight_matrix,
        )
        return projections, scores

    def compute_features(
        self, rows: sparse.csr_array, item_indices: np.ndarray, is_eligible: np.ndarray
    ) -> np.ndarray:
        """Return the features of `retrieve_candidates` for candidates from another source.

        Args:
            rows: The users' histories, users x items.
            item_indices: Users x candidates.
            is_eligible: Users x candidates. False where excluded items pad a row.
        """
        projections, scores = self.compute_linear_scores(replace_values(rows, 1))
        history_scores = self._compute_leave_one_out_scores(rows, scores)
        candidate_scores = np.take_along_axis(scores, item_indices, axis=1) * is_eligible
        return self._compute_features(
            rows, projections, history_scores, item_indices, candidate_scores, is_eligible
        )

    def compute_candidate_only_features(
        self, rows: sparse.csr_array, item_indices: np.ndarray
    ) -> np.ndarray:
        """Return the features that need no pass over all items or users.

        Args:
            rows: The users' histories, users x items.
            item_indices: Users x candidates.
        """
        projections = self.graph_filter.project_rows(replace_values(rows, 1))
        responses = compute_filter_responses(self.graph_filter, projections, [], item_indices)
        responses = np.dstack([responses, responses.sum(axis=2)])
        score_scales = np.abs(responses[..., -1:]).mean(axis=1, keepdims=True) + 1e-6
        return np.dstack(
            [
                np.arcsinh(responses / score_scales),
                self.item_features[item_indices],
                self.item_weights.compute_features(rows, rows.data[:, None], item_indices),
            ]
        )

    def compute_contributions(self, histories: Histories, item_indices: np.ndarray) -> np.ndarray:
        """Return the items x distinct history items terms whose row sums are the retrieval scores.

        Args:
            histories: The events of one user.
            item_indices: The items whose scores are decomposed.
        """
        history_items = np.unique(histories.items)
        weights = self.item_weights.mean_weight_matrix[history_items][:, item_indices].toarray().T
        filter_terms = self.graph_filter.compute_contributions(history_items, item_indices)
        is_other_item = item_indices[:, None] != history_items  # No item explains itself.
        return (filter_terms + ITEM_WEIGHTS_COEFFICIENT * weights) * is_other_item

    def compute_user_embeddings(self, rows: sparse.csr_array) -> np.ndarray:
        """Return one unit vector per row. Users with similar histories get similar vectors.

        Args:
            rows: The users' histories, users x items.
        """
        projections = self.graph_filter.project_rows(replace_values(rows, 1))
        return self.graph_filter.compute_embeddings(projections)

    def compute_item_embeddings(self) -> np.ndarray:
        """Return one unit vector per item. Items with similar users get similar vectors."""
        projections = self.graph_filter.eigenvectors * np.sqrt(self.graph_filter.eigenvalues)
        return self.graph_filter.compute_embeddings(projections)

    def validate_arrays(self, item_count: int) -> None:
        """Raise `ValueError` if an array's dtype, shape or indices do not match `item_count`.

        Args:
            item_count: The number of items in the train set.
        """
        graph_filter = self.graph_filter
        centered_rows = self.user_neighbors.centered_rows
        weight_matrix = self.item_weights.mean_weight_matrix
        user_count = centered_rows.shape[0]
        rank = len(graph_filter.eigenvalues)
        validate_csr("centered_rows", centered_rows, (user_count, item_count))
        validate_csr("item_user_matrix", graph_filter.item_user_matrix, (item_count, user_count))
        validate_csr("mean_weight_matrix", weight_matrix, (item_count, item_count))
        validate_array("eigenvectors", graph_filter.eigenvectors, np.float32, item_count, rank)
        validate_array("eigenvalues", graph_filter.eigenvalues, np.float32, rank)
        self.item_weights.validate_arrays(item_count)
        self.user_neighbors.validate_arrays(rank)

    def _compute_leave_one_out_scores(
        self, rows: sparse.csr_array, scores: np.ndarray
    ) -> np.ndarray:
        """Return the score of each history item, given only the user's other history items."""
        leverages = self.graph_filter.leverages[rows.indices]
        return scores[_get_entry_rows(rows), rows.indices] - leverages / (1 - leverages)

    def _compute_features(
        self,
        rows: sparse.csr_array,
        projections: np.ndarray,
        leave_one_out_scores: np.ndarray,
        item_indices: np.ndarray,
        candidate_scores: np.ndarray,
        is_eligible: np.ndarray,
    ) -> np.ndarray:
        """Return the users x candidates x features of `item_indices` for the histories `rows`.

        Saved rerankers depend on the feature order.
        """
        graph_filter = self.graph_filter
        interactions = replace_values(rows, 1)
        degrees = np.diff(rows.indptr)
        eligible_counts = np.maximum(is_eligible.sum(axis=1), 1)
        mean_magnitudes = np.abs(candidate_scores).sum(axis=1) / eligible_counts
        score_scales = (mean_magnitudes + 1e-6).astype(np.float32)

        votes, neighbor_values = self.user_neighbors.compute_votes(
            graph_filter.compute_overlaps(interactions),
            graph_filter.compute_embeddings(projections),
            item_indices,
        )
        scores = np.maximum(np.dstack([candidate_scores, votes]), 0) * is_eligible[..., None]
        log_scores = np.log(scores / (scores.mean(axis=1, keepdims=True) + EPSILON) + 0.02)

        # Both linear models also propagate three signals per history item: its centered value,
        # how typical it is of the user, and how atypical.
        centered_rows, mean_values = center_rows(rows)
        typicality = np.maximum(leave_one_out_scores, 0) / np.repeat(score_scales, degrees)
        signals = np.column_stack(
            [centered_rows.data, np.tanh(typicality / 2), np.exp(-3 * typicality)]
        )
        signal_projections = [
            graph_filter.project_rows(replace_values(rows, signal)) for signal in signals.T
        ]
        responses = compute_filter_responses(
            graph_filter, projections, signal_projections, item_indices
        )

        mean_log_popularity = interactions @ self.item_features[:, 0] / degrees
        user_features = np.column_stack(
            [np.log(score_scales + 1e-3), np.log(degrees), mean_log_popularity, mean_values]
        )
        return np.dstack(
            [
                log_scores,
                neighbor_values,
                np.arcsinh(responses / score_scales[:, None, None]),
                compute_history_similarities(graph_filter, rows, item_indices),
                np.repeat(user_features[:, None].astype(np.float32), item_indices.shape[1], axis=1),
                self.item_features[item_indices],
                self.item_weights.compute_features(rows, signals, item_indices),
                compute_log_ranks(candidate_scores),
            ]
        )


def compute_log_ranks(scores: np.ndarray) -> np.ndarray:
    """Return the log of each candidate's rank in its row, which is 1 for the highest score.

    Args:
        scores: Users x candidates.
    """
    return np.log1p(np.argsort(np.argsort(-scores, axis=1), axis=1), dtype=np.float32)


def _get_entry_rows(rows: sparse.csr_array) -> np.ndarray:
    return np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))


def _compute_item_features(
    interactions: sparse.csr_array,
    centered_rows: sparse.csr_array,
    graph_filter: GraphFilter,
    item_weights: ItemWeights,
) -> np.ndarray:
    user_degrees = np.maximum(interactions.sum(axis=1), 1)
    item_degrees = np.maximum(interactions.sum(axis=0), 1)
    log_norms = compute_item_log_norms(graph_filter)
    weight_matrix = item_weights.mean_weight_matrix
    predicted_degrees = weight_matrix.T @ item_degrees
    features = (
        np.log(item_degrees),
        interactions.T @ np.log(user_degrees) / item_degrees,
        graph_filter.leverages,
        centered_rows.sum(axis=0) / (item_degrees + ITEM_MEAN_DAMPING),
        log_norms[:, :-1] - log_norms[:, -1:],
        log_norms[:, -1],
        np.log(weight_matrix.sum(axis=1) + 0.05),
        np.log((predicted_degrees + 1) / (item_degrees + 1)),
    )
    return np.column_stack(features).astype(np.float32)


def validate_csr(
    matrix_name: str, matrix: sparse.csr_array, expected_shape: tuple[int, int]
) -> None:
    """Raise `ValueError` unless a loaded matrix is a valid CSR matrix of the expected shape.

    Args:
        matrix_name: Its name, for the error message.
        matrix: The loaded value.
        expected_shape: The number of rows and of columns.
    """
    if matrix.format != "csr" or matrix.shape != expected_shape:
        raise ValueError(
            f"{matrix_name} has format {matrix.format} and shape {matrix.shape}, "
            f"expected csr and {expected_shape}."
        )
    matrix.check_format(full_check=True)
