"""TIFU-KNN, which predicts the next basket from decayed item frequencies."""

from dataclasses import dataclass
from typing import override

import numpy as np
import pandas as pd
from scipy import sparse

from scorbench_models.base.fitted_state import validate_array
from scorbench_models.base.hyperparameters import setting
from scorbench_models.base.sequential import SequentialRecommender
from scorbench_models.baselines.positive_feedback import PositiveFeedbackModel
from scorbench_models.baselines.temporal import count_events
from scorbench_models.data.baskets import compute_basket_indices
from scorbench_models.data.histories import Histories
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.sparse_products import multiply_to_dense
from scorbench_models.runtime.threads import split_into_chunks

BYTES_PER_EVENT = 160
DISTANCES_PER_CHUNK = 2**20


@dataclass(kw_only=True, eq=False)
class TIFUKNN(SequentialRecommender, PositiveFeedbackModel):
    """TIFU-KNN (Hu et al. 2020): a user's decayed item frequencies, mixed with their neighbors'.

    ```
    group  = mean over its baskets of basket_decay^(later baskets) basket
    user   = mean over their groups of group_decay^(later groups) group
    scores = personal_weight user + (1 - personal_weight) mean over the neighbors of neighbor
    ```

    A basket is the binary vector of a user's positive events at one timestamp. The neighbors are
    the other training users at the smallest Euclidean distance. Cornac's `TIFUKNN` averages their
    vectors to a scalar, so that they do not affect its ranking.

    Args:
        neighbours: The number of nearest neighbors.
        basket_decay: The factor by which a basket's weight decreases with each later basket.
        group_decay: The factor by which a group's weight decreases with each later group.
        groups: The maximum number of groups of consecutive baskets. Their sizes differ by at most
            1, and the later groups are the larger.
        personal_weight: The weight of the user's own vector.
    """

    neighbours: int = setting(300, low=1)
    basket_decay: float = setting(0.9, above=0, high=1)
    group_decay: float = setting(0.7, above=0, high=1)
    groups: int = setting(7, low=1, high=1_000_000)
    personal_weight: float = setting(0.7, low=0, below=1)

    thread_safe = True
    fit_cost = 1

    @override
    def memory_needed(self, train: Ratings) -> int:
        return BYTES_PER_EVENT * count_events(train)

    @override
    def learn(self, train: Ratings) -> None:
        self.build_feedback_matrix(train)
        self.user_vectors_ = self.build_user_vectors(train.histories)
        self.item_vectors_ = self.user_vectors_.T.tocsr()
        self.squared_norms_ = self.user_vectors_.power(2).sum(axis=1)

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        query_vectors = self.build_user_vectors(queries.histories)
        scores = np.float32(self.personal_weight) * query_vectors.toarray()
        chunk_size = max(DISTANCES_PER_CHUNK // self.train_.n_users, 1)
        for chunk in split_into_chunks(len(queries), chunk_size):
            neighbor_weights = self._find_neighbors(query_vectors[chunk], queries.users[chunk])
            neighbor_means = multiply_to_dense(neighbor_weights, self.user_vectors_)
            scores[chunk] += np.float32(1 - self.personal_weight) * neighbor_means
        return scores

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        norms = np.sqrt(self.item_vectors_.power(2).sum(axis=1))
        products = self.item_vectors_ @ self.item_vectors_[[item]].toarray()[0]
        return products / np.maximum(norms * norms[item], np.finfo(np.float32).tiny)

    def build_user_vectors(self, histories: Histories) -> sparse.csr_array:
        """Return the decayed item frequencies of each history, as a float32 matrix.

        Args:
            histories: Events in time order.
        """
        histories = histories.filter_events(histories.values >= self.min_positive_value_)
        baskets = compute_basket_indices(histories)
        positions = baskets - baskets[histories.indptr[histories.rows]]
        basket_counts = positions[histories.indptr[histories.rows + 1] - 1] + 1
        group_counts = np.minimum(basket_counts, self.groups)
        later_baskets = basket_counts - 1 - positions

        small_sizes, large_group_counts = np.divmod(basket_counts, group_counts)
        is_in_large_group = later_baskets < large_group_counts * (small_sizes + 1)
        group_sizes = small_sizes + is_in_large_group
        later_groups = (later_baskets - large_group_counts * ~is_in_large_group) // group_sizes
        weights = self.basket_decay**later_baskets * self.group_decay**later_groups
        weights = (weights / (group_sizes * group_counts)).astype(np.float32)

        is_first = ~pd.Index(baskets * histories.n_items + histories.items).duplicated()
        coordinates = (histories.rows[is_first], histories.items[is_first])
        return sparse.csr_array(
            (weights[is_first], coordinates), (len(histories), histories.n_items)
        )

    @override
    def _validate_learned_state(self) -> None:
        super()._validate_learned_state()
        shape = (self.train_.n_users, self.train_.n_items)
        validate_array("user_vectors_", self.user_vectors_, np.float32, *shape)
        validate_array("item_vectors_", self.item_vectors_, np.float32, *reversed(shape))
        validate_array("squared_norms_", self.squared_norms_, np.float32, shape[0])

    def _find_neighbors(
        self, query_vectors: sparse.csr_array, user_indices: np.ndarray
    ) -> sparse.csr_array:
        """Return a queries x users matrix that averages over each query's nearest neighbors."""
        # The query's squared norm is omitted from the distances, as it is constant in each row.
        distances = multiply_to_dense(query_vectors, self.item_vectors_)
        distances *= -2
        distances += np.where(self.squared_norms_ > 0, self.squared_norms_, np.inf)
        known_rows = np.flatnonzero(user_indices >= 0)
        distances[known_rows, user_indices[known_rows]] = np.inf
        last_rank = min(self.neighbours, self.train_.n_users) - 1
        radii = np.partition(distances, last_rank, axis=1)[:, last_rank, None]
        # Users who tie with the last neighbor are included, so that their order does not matter.
        neighbors = sparse.csr_array(distances <= np.minimum(radii, np.finfo(np.float32).max))
        neighbor_counts = np.diff(neighbors.indptr)
        weights = np.repeat(1 / np.maximum(neighbor_counts, 1), neighbor_counts).astype(np.float32)
        return sparse.csr_array((weights, neighbors.indices, neighbors.indptr), distances.shape)
