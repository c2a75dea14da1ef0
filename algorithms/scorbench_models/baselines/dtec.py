"""Dual training error based correction (DTEC) of another model's predictions."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, override

import numpy as np

from scorbench_models.base.prediction import predict_by_index
from scorbench_models.base.query_scoring import HistoriesNotSupportedError
from scorbench_models.base.recommender import Recommender
from scorbench_models.base.validation import validate_model
from scorbench_models.baselines.adjacency import Adjacency
from scorbench_models.baselines.fold_in import get_entry_rows, subtract_offsets
from scorbench_models.baselines.neighbor_means import (
    compute_item_neighbor_means,
    compute_neighbor_means,
    compute_user_neighbor_means,
)
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import MAX_RATING, MIN_RATING, Ratings
from scorbench_models.numerics.jit import fastmath_kernel, inlined, kernel
from scorbench_models.runtime.errors import Diverged, InputError

MIN_SQUARED_DISTANCE = 1e-9  # Relative to the mean squared norm of the centered embeddings.
# A node's weights are computed as a full row if it needs at least this fraction of them.
MIN_ROW_FRACTION = 1 / 4


def _create_default_base() -> Recommender:
    from scorbench_models.scor.scor import SCoR

    return SCoR()


@dataclass(kw_only=True, eq=False)
class DTEC(Recommender):
    """A correction of a base model by its training residuals (Panagiotakis et al. 2021).

    ```
    r = (clip(base + c_u) + clip(base + c_i)) / 2
    ```

    `c_u` is the mean of the user's residuals on their rated items j, weighted by
    `1 / |p_i - p_j|^2`. `c_i` is the corresponding mean over the users who rated the item.
    This is a reimplementation from a description.

    Args:
        base: The model to correct, whose positions or factors are the embeddings `p`. A copy of it
            is fitted, with this model's `seed` and `threads`.
    """

    base: Recommender = field(default_factory=_create_default_base)

    @property
    @override
    def accepts_histories(self) -> bool:
        return self.base.accepts_histories and hasattr(self.base, "fold_in_users")

    @override
    def _validate_configuration(self) -> None:
        super()._validate_configuration()
        if not (isinstance(self.base, Recommender) and self.base.predicts_ratings):
            raise InputError(
                f"DTEC: base must be a model that predicts ratings, not {self.base!r}."
            )
        validate_model(self.base)

    @override
    def memory_needed(self, train: Ratings) -> int:
        return self.base.memory_needed(train) + 48 * len(train)

    @override
    def learn(self, train: Ratings) -> None:
        self.base_ = replace(self.base, seed=self.seed, threads=self.threads).fit(train)
        self.iterations_ = self.base_.iterations_
        self.implementation_ = self.base_.implementation_
        self.untimed_seconds_ += self.base_.untimed_seconds_
        base_predictions = predict_by_index(self.base_, train.users, train.items)
        residuals = (train.values - base_predictions).astype(np.float32)
        self.by_user_ = Adjacency.from_edges(train.users, train.items, residuals)
        self.by_item_ = Adjacency.from_edges(train.items, train.users, residuals)
        user_embeddings = _get_embeddings(self.base_, "user")[: train.n_users]
        self.user_weights_ = InverseSquareWeights.from_embeddings(user_embeddings)
        item_embeddings = _get_embeddings(self.base_, "item")[: train.n_items]
        self.item_weights_ = InverseSquareWeights.from_embeddings(item_embeddings)

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        base_predictions = predict_by_index(self.base_, users, items)
        corrections = (
            self.item_weights_.compute_means(items, users, self.by_user_, self.threads),
            self.user_weights_.compute_means(users, items, self.by_item_, self.threads),
        )
        return _apply_corrections(base_predictions, corrections)

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        if not self.accepts_histories:
            raise HistoriesNotSupportedError(self.base)
        base: Any = self.base_
        ratings = queries.histories.to_matrix()
        base_predictions = np.clip(base.score_queries(queries), MIN_RATING, MAX_RATING)
        history_predictions = base_predictions[get_entry_rows(ratings), ratings.indices]
        residuals = subtract_offsets(ratings, history_predictions)
        query_embeddings, _ = base.fold_in_users(ratings)
        centroid = _get_embeddings(base, "user").mean(axis=0, dtype=np.float64)
        user_weights = self.user_weights_.with_queries(query_embeddings - centroid)
        corrections = (
            compute_item_neighbor_means(self.item_weights_.compute_rows, residuals),
            compute_user_neighbor_means(user_weights.compute_rows, len(queries), self.by_item_),
        )
        return _apply_corrections(base_predictions, corrections)

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        return self.base_.score_similar_items(item)


def _apply_corrections(predictions: np.ndarray, corrections: tuple[np.ndarray, ...]) -> np.ndarray:
    corrected_predictions = [
        np.clip(predictions + correction, MIN_RATING, MAX_RATING) for correction in corrections
    ]
    return np.mean(corrected_predictions, axis=0)


class InverseSquareWeights(NamedTuple):
    """Weights that are proportional to the inverse squared distance between two embeddings.

    `query_vectors[x] @ key_vectors[y]` is proportional to `|x|^2 + |y|^2 - 2 x . y`.

    Attributes:
        query_vectors: For each node, `[x, |x|^2, 1]` divided by the mean squared norm.
        key_vectors: For each node, `[-2 y, 1, |y|^2]`.
    """

    query_vectors: np.ndarray
    key_vectors: np.ndarray

    @classmethod
    def from_embeddings(cls, embeddings: np.ndarray) -> InverseSquareWeights:
        """Center `embeddings`, and augment each row with its squared norm.

        Args:
            embeddings: A nodes x dimensions matrix.

        Raises:
            Diverged: If an embedding is not finite.
        """
        centered_vectors = embeddings - embeddings.mean(axis=0, dtype=np.float64)
        squared_norms = (centered_vectors**2).sum(axis=1, keepdims=True)
        if not np.isfinite(squared_norms).all():
            raise Diverged(
                "DTEC diverged: the positions or factors of base contain NaN or infinite values."
            )
        ones = np.ones_like(squared_norms)
        return cls(
            query_vectors=np.hstack([centered_vectors, squared_norms, ones])
            / (squared_norms.mean() or 1),
            key_vectors=np.hstack([-2 * centered_vectors, ones, squared_norms]),
        )

    def compute_means(
        self,
        node_indices: np.ndarray,
        target_indices: np.ndarray,
        values_by_target: Adjacency,
        thread_count: int,
    ) -> np.ndarray:
        """Return the inverse-square-distance weighted mean of `values_by_target` for each pair.

        Args:
            node_indices: The node of each pair, from which the distances are measured.
            target_indices: The target of each pair, whose values are averaged.
            values_by_target: For each target, the adjacent nodes and their values.
            thread_count: The maximum number of threads.
        """
        target_degrees = np.diff(values_by_target.indptr)
        weight_counts = np.bincount(node_indices, target_degrees[target_indices])
        is_sparse = weight_counts[node_indices] < MIN_ROW_FRACTION * len(self.key_vectors)
        means = np.empty(len(node_indices))
        means[is_sparse] = _compute_pair_means(
            self.query_vectors,
            self.key_vectors,
            node_indices[is_sparse],
            target_indices[is_sparse],
            *values_by_target,
        )
        means[~is_sparse] = compute_neighbor_means(
            self.compute_rows,
            node_indices[~is_sparse],
            target_indices[~is_sparse],
            values_by_target,
            thread_count=thread_count,
        )
        return means

    def with_queries(self, centered_vectors: np.ndarray) -> InverseSquareWeights:
        """Return the weights from other embeddings to the same keys.

        Args:
            centered_vectors: The embeddings, minus the mean of those that `from_embeddings` got.
        """
        squared_norms = (centered_vectors**2).sum(axis=1, keepdims=True)
        query_vectors = np.hstack([centered_vectors, squared_norms, np.ones_like(squared_norms)])
        return self._replace(query_vectors=query_vectors * self.query_vectors[0, -1])

    def compute_rows(self, node_indices: np.ndarray) -> np.ndarray:
        """Return the float32 weights from some nodes to all keys.

        Args:
            node_indices: The row of `query_vectors` for each row of the result.
        """
        return _compute_weights(self.query_vectors[node_indices] @ self.key_vectors.T)


@kernel
def _compute_weights(squared_distances: np.ndarray) -> np.ndarray:
    weights = np.empty(squared_distances.shape, np.float32)
    for row in range(len(squared_distances)):
        for column in range(squared_distances.shape[1]):
            weights[row, column] = _compute_weight(squared_distances[row, column])
    return weights


@inlined
def _compute_weight(squared_distance: float) -> np.float32:
    return np.float32(1) / np.float32(max(squared_distance, MIN_SQUARED_DISTANCE))


@fastmath_kernel("reassoc", "contract")
def _compute_pair_means(
    query_vectors: np.ndarray,
    key_vectors: np.ndarray,
    node_indices: np.ndarray,
    target_indices: np.ndarray,
    target_indptr: np.ndarray,
    target_nodes: np.ndarray,
    target_values: np.ndarray,
) -> np.ndarray:
    means = np.empty(len(node_indices))
    for pair, target in enumerate(target_indices):
        query_vector = query_vectors[node_indices[pair]]
        weighted_sum = 0.0
        weight_sum = 0.0
        for entry in range(target_indptr[target], target_indptr[target + 1]):
            key_vector = key_vectors[target_nodes[entry]]
            squared_distance = 0.0
            for dimension in range(len(query_vector)):
                squared_distance += query_vector[dimension] * key_vector[dimension]
            weight = np.float64(_compute_weight(squared_distance))
            weighted_sum += weight * target_values[entry]
            weight_sum += weight
        means[pair] = weighted_sum / weight_sum
    return means


def _get_embeddings(base: Recommender, entity_type: Literal["user", "item"]) -> np.ndarray:
    positions_name = f"{entity_type}_positions_"
    factors_name = f"{entity_type}_factors_"
    for attribute_name in (positions_name, factors_name):
        if hasattr(base, attribute_name):
            return getattr(base, attribute_name)
    raise InputError(
        f"DTEC: base must learn {entity_type} positions or factors, but {type(base).__name__} has "
        f"neither {positions_name} nor {factors_name}."
    )
