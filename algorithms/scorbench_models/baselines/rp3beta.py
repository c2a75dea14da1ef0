"""RP3beta, a three-step random walk on the user-item graph."""

from dataclasses import dataclass
from typing import override

import numpy as np
from scipy import sparse

from scorbench_models.base.hyperparameters import setting
from scorbench_models.base.query_scoring import SCORES_PER_BLOCK
from scorbench_models.baselines.linear import LinearModel
from scorbench_models.baselines.positive_feedback import BYTES_PER_RATING
from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.sparse_products import multiply_to_dense
from scorbench_models.numerics.top_k import select_top_k_positive
from scorbench_models.runtime.threads import split_into_chunks

BYTES_PER_WEIGHT = 24  # A weight and its column index, in three copies: per row, joined and stored.


@dataclass(kw_only=True, eq=False)
class RP3beta(LinearModel):
    """A three-step random walk with a popularity penalty (Paudel et al. 2016).

    ```
    B_ij = sum over users u of (P(i -> u) P(u -> j))^sharpness / popularity_j^popularity_discount
    B_ii = 0
    scores = X B
    ```

    The transition probabilities P are proportional to the positive feedback matrix X, which
    `liked_from` and `weight_power` define. irspack's version has no exponent on the probabilities.
    It also prunes B by columns, which retains the weights from rare items and is less accurate on
    sparse data.

    Args:
        neighbours: The number of largest weights to retain in each row of B.
        sharpness: The exponent of the transition probabilities: the paper's alpha.
        popularity_discount: The exponent of the popularity penalty: the paper's beta.
        normalise: Whether to scale each pruned row of B to a sum of 1.
    """

    neighbours: int = setting(200, low=1)
    sharpness: float = setting(0.7, low=0, high=4)
    popularity_discount: float = setting(0.35, low=0, high=2)
    normalise: bool = setting(True)

    fit_cost = 1
    _memory_hint = "Decrease the hyperparameter neighbours."

    @override
    def memory_needed(self, train: Ratings) -> int:
        weight_bytes = BYTES_PER_WEIGHT * train.n_items * min(self.neighbours, train.n_items)
        return BYTES_PER_RATING * len(train) + weight_bytes + 4 * SCORES_PER_BLOCK

    @override
    def learn(self, train: Ratings) -> None:
        feedback = self.build_feedback_matrix(train)
        item_to_user = self._compute_transition_weights(feedback.T.tocsr())
        user_to_item = self._compute_transition_weights(feedback)
        user_to_item.data /= self.popularity_[user_to_item.indices] ** self.popularity_discount
        indices_by_row = []
        weights_by_row = []
        items_per_block = max(1, SCORES_PER_BLOCK // train.n_items)
        for block in split_into_chunks(train.n_items, items_per_block):
            block_weights = multiply_to_dense(item_to_user[block], user_to_item)
            for item, row_weights in enumerate(block_weights, block.start):
                row_weights[item] = 0
                top_indices = select_top_k_positive(row_weights, self.neighbours)
                top_weights = row_weights[top_indices]
                if self.normalise:
                    top_weights /= top_weights.sum()
                indices_by_row.append(top_indices.astype(np.int32))
                weights_by_row.append(top_weights)
        indptr = np.cumsum([0, *map(len, indices_by_row)])
        item_weights = sparse.csr_array(
            (np.concatenate(weights_by_row), np.concatenate(indices_by_row), indptr),
            shape=(train.n_items, train.n_items),
        )
        self.store_operands(feedback, item_weights)

    def _compute_transition_weights(self, adjacency: sparse.csr_matrix) -> sparse.csr_matrix:
        """Return `adjacency` with L1-normalized rows, raised elementwise to `sharpness`."""
        transitions = adjacency.copy()
        row_sums = adjacency @ np.ones(adjacency.shape[1])
        transitions.data /= np.repeat(row_sums, np.diff(adjacency.indptr))
        transitions.data **= self.sharpness
        return transitions
