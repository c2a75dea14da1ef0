"""User-based and item-based k-nearest-neighbor models."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, override

import numpy as np
from scipy import sparse

from scorbench_models.base.biases import Biases
from scorbench_models.base.hyperparameters import setting
from scorbench_models.base.recommender import Recommender
from scorbench_models.baselines.adjacency import Adjacency
from scorbench_models.baselines.correlations import Correlations
from scorbench_models.baselines.fold_in import (
    compute_bias_matrix,
    compute_residuals,
    fold_in_biases,
)
from scorbench_models.baselines.neighbor_means import (
    compute_item_neighbor_means,
    compute_neighbor_means,
    compute_user_neighbor_means,
)
from scorbench_models.baselines.surprise_data import BYTES_PER_RATING, build_rating_lists
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings

MAX_SURPRISE_NODES = 2_000  # For `implementation=auto`. Limits Surprise's matrices to 160 MB.
MAX_CACHED_ITEMS = 6_300  # Limits `ItemItem`'s cached similarity matrix to 160 MB.
SURPRISE_BYTES_PER_NODE_PAIR = 5 * 8  # Five float64 matrices.
MIN_RESIDUAL_MAGNITUDE = 1e-12


@dataclass(kw_only=True, eq=False)
class KNN(Recommender):
    """The base class of `UserUser` and `ItemItem`, with the defaults of `UserUser`.

    It is equivalent to Surprise's `KNNBaseline` with the `pearson_baseline` similarity. The nodes
    are the entities that are compared with each other, and the targets are the other entity type.

    Args:
        neighbours: The maximum number of neighbors per prediction.
        shrinkage: A similarity from n co-ratings is multiplied by `(n - 1) / (n - 1 + shrinkage)`.
        centre: The baseline: `biases` for the global mean plus user and item biases, or `mean` for
            the user's (`UserUser`) or the item's (`ItemItem`) mean rating.
        damping: The shrinkage of the biases, as in `PMean`.
        implementation: `surprise` stores all similarities, `blocked` computes them in blocks on
            demand, and `auto` selects by the user or item count. The predictions are the same.

    Attributes:
        is_user_based: Whether the nodes are users. Each subclass sets it.
    """

    neighbours: int = setting(60, low=1)
    shrinkage: float = setting(100.0, low=0)
    centre: str = setting("biases", choices=("biases", "mean"))
    damping: float = setting(3.0, low=0)
    implementation: str = setting("auto", choices=("auto", "surprise", "blocked"))

    is_user_based: ClassVar[bool]
    libraries = ("scikit-surprise",)
    _memory_hint = (
        "Set implementation=blocked, which does not allocate full similarity matrices. "
        "The predictions are identical."
    )

    @override
    def memory_needed(self, train: Ratings) -> int:
        if self._select_implementation(train) == "blocked":
            return 140 * len(train)
        matrix_bytes = SURPRISE_BYTES_PER_NODE_PAIR * self._get_node_count(train) ** 2
        return matrix_bytes + BYTES_PER_RATING * len(train)

    @override
    def learn(self, train: Ratings) -> None:
        self.implementation_ = self._select_implementation(train)
        self.biases_ = self._fit_baseline(train)
        node_indices, target_indices = self._swap_if_item_based(train.users, train.items)
        residuals = train.values - self.biases_.score(train.users, train.items)
        _replace_zero_residuals(residuals)
        self.residuals_ = Adjacency.from_edges(target_indices, node_indices, residuals)
        self.similarities_: Correlations | np.ndarray
        if self.implementation_ == "blocked":
            self.similarities_ = Correlations.from_edges(
                node_indices, target_indices, residuals, self.shrinkage
            )
        else:
            self.similarities_ = self._compute_surprise_similarities(train, residuals)

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        node_indices, target_indices = self._swap_if_item_based(users, items)
        return self.biases_.score(users, items) + compute_neighbor_means(
            self._get_similarity_rows,
            node_indices,
            target_indices,
            self.residuals_,
            max_neighbors=self.neighbours,
            thread_count=self.threads,
        )

    def _get_similarity_rows(self, node_indices: np.ndarray) -> np.ndarray:
        if isinstance(self.similarities_, Correlations):
            return self.similarities_.compute_rows(node_indices)
        return self.similarities_[node_indices]

    def _swap_if_item_based(
        self, first_array: np.ndarray, second_array: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `first_array` and `second_array`, swapped unless `is_user_based`.

        This converts between the orders (users, items) and (nodes, targets), in either direction.
        """
        return (first_array, second_array) if self.is_user_based else (second_array, first_array)

    def _get_node_count(self, train: Ratings) -> int:
        return train.n_users if self.is_user_based else train.n_items

    def _select_implementation(self, train: Ratings) -> str:
        if self.implementation != "auto":
            return self.implementation
        return "surprise" if self._get_node_count(train) <= MAX_SURPRISE_NODES else "blocked"

    def _fit_baseline(self, train: Ratings) -> Biases:
        if self.centre == "biases":
            return Biases.from_ratings(train, self.damping)
        node_indices, target_indices = self._swap_if_item_based(train.users, train.items)
        node_means = np.bincount(node_indices, train.values) / np.bincount(node_indices)
        target_biases = np.zeros(target_indices.max() + 1)
        return Biases(0.0, *self._swap_if_item_based(node_means, target_biases))

    def _fold_in_baseline(self, ratings: sparse.csr_array) -> tuple[np.ndarray, sparse.csr_array]:
        """Return the baseline of all items for each row of `ratings`, and the residuals from it."""
        if self.centre == "biases":
            biases = fold_in_biases(self.biases_, ratings, self.damping)
        elif self.is_user_based:
            biases = fold_in_biases(self.biases_, ratings, damping=0)
        else:
            biases = self.biases_._replace(users=np.zeros(ratings.shape[0]))
        residuals = compute_residuals(biases, ratings)
        _replace_zero_residuals(residuals.data)
        return compute_bias_matrix(biases), residuals

    def _compute_surprise_similarities(self, train: Ratings, residuals: np.ndarray) -> np.ndarray:
        with self.untimed():
            from surprise.similarities import pearson_baseline

            node_indices, target_indices = self._swap_if_item_based(train.users, train.items)
            # With sorted nodes, Surprise accesses its matrices without cache misses.
            order = np.argsort(node_indices)
            residuals_by_target = build_rating_lists(
                target_indices[order], node_indices[order], residuals[order]
            )
        zero_biases = self._swap_if_item_based(np.zeros(train.n_users), np.zeros(train.n_items))
        similarities = pearson_baseline(
            self._get_node_count(train), residuals_by_target, 1, 0, *zero_biases, self.shrinkage
        )
        return similarities.astype(np.float32)


@dataclass(kw_only=True, eq=False)
class UserUser(KNN):
    """User-based k-nearest neighbors on the residuals from a baseline (Koren 2010).

    ```
    r = b_ui + sum(s_uv (r_vi - b_vi)) / sum(s_uv)
    ```

    The sums run over the users v who rated item i and are most similar to u. The similarity `s` is
    the shrunk cosine of two users' residuals on their co-rated items.
    """

    is_user_based = True
    _correlation_cache = None  # It is not a learned attribute, so it is not saved.

    @override
    def learn(self, train: Ratings) -> None:
        self._correlation_cache = None
        super().learn(train)

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        baseline, residuals = self._fold_in_baseline(queries.histories.to_matrix())
        by_query = Adjacency(residuals.indptr.astype(np.int64), residuals.indices, residuals.data)
        return baseline + compute_user_neighbor_means(
            partial(self._get_correlations().compute_query_rows, by_query),
            len(queries),
            self.residuals_,
            max_neighbors=self.neighbours,
        )

    def _get_correlations(self) -> Correlations:
        """Return an index of the training residuals. Surprise's matrix has no row for a query."""
        if isinstance(self.similarities_, Correlations):
            return self.similarities_
        if self._correlation_cache is None:
            indptr, user_indices, residuals = self.residuals_
            item_indices = np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))
            self._correlation_cache = Correlations.from_edges(
                user_indices, item_indices, residuals, self.shrinkage
            )
        return self._correlation_cache


@dataclass(kw_only=True, eq=False)
class ItemItem(KNN):
    """Item-based k-nearest neighbors on the residuals from a baseline (Koren 2010).

    ```
    r = b_ui + sum(s_ij (r_uj - b_uj)) / sum(s_ij)
    ```

    The sums run over the items j that user u rated and that are most similar to i. The similarity
    `s` is the shrunk cosine of two items' residuals among the users who rated both.
    """

    neighbours: int = setting(40, low=1)
    damping: float = setting(10.0, low=0)

    is_user_based = False
    _similarity_cache = None  # It is not a learned attribute, so it is not saved.

    @override
    def learn(self, train: Ratings) -> None:
        self._similarity_cache = None
        super().learn(train)

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        self._fill_similarity_cache()
        return super().score_all(users)

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        self._fill_similarity_cache()
        baseline, residuals = self._fold_in_baseline(queries.histories.to_matrix())
        return baseline + compute_item_neighbor_means(
            self._get_similarity_rows, residuals, max_neighbors=self.neighbours
        )

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        return self._get_similarity_rows(np.array([item]))[0]

    def _fill_similarity_cache(self) -> None:
        """Cache a small similarity matrix, because every block of users needs most of it."""
        item_count = self.train_.n_items
        should_cache = self.implementation_ == "blocked" and item_count <= MAX_CACHED_ITEMS
        if should_cache and self._similarity_cache is None:
            self._similarity_cache = self._get_similarity_rows(np.arange(item_count))

    @override
    def _get_similarity_rows(self, node_indices: np.ndarray) -> np.ndarray:
        if self._similarity_cache is None:
            return super()._get_similarity_rows(node_indices)
        return self._similarity_cache[node_indices]


def _replace_zero_residuals(residuals: np.ndarray) -> None:
    """Set the `residuals` that are 0 up to rounding error to the same tiny value, in place.

    Surprise divides by zero if all of a node's co-rated residuals are 0, as for a user with
    constant ratings.
    """
    residuals[np.abs(residuals) < MIN_RESIDUAL_MAGNITUDE] = MIN_RESIDUAL_MAGNITUDE
