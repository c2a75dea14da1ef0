"""The base class of models whose scores are a matrix product with at least one sparse operand."""

from dataclasses import dataclass
from typing import override

import numpy as np
from scipy import sparse

from scorbench_models.base.query_scoring import SCORES_PER_BLOCK
from scorbench_models.baselines.positive_feedback import (
    TIE_BREAK_WEIGHT,
    WeightedPositiveFeedbackModel,
)
from scorbench_models.data.queries import Queries
from scorbench_models.numerics.sparse_products import (
    Matrix,
    create_indicator_row,
    multiply_to_dense,
)
from scorbench_models.runtime.threads import split_into_chunks


@dataclass(kw_only=True, eq=False)
class LinearModel(WeightedPositiveFeedbackModel):
    """A model with the scores `left_operand_ @ right_operand_`.

    The operands are usually the feedback matrix X and an item-item weight matrix. Items with a
    score of 0 are ranked by popularity.
    """

    thread_safe = True

    def store_operands(self, left_operand: Matrix, right_operand: Matrix) -> None:
        """Store the two matrices whose product is the users x items score matrix.

        Args:
            left_operand: A matrix with one row per user.
            right_operand: A matrix with one column per item. At least one operand must be sparse.
        """
        self.left_operand_ = _convert_sparse_to_csr(left_operand)
        self.right_operand_ = _convert_sparse_to_csr(right_operand)

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        distinct_users, row_indices = np.unique(users, return_inverse=True)
        scores = np.empty(len(users))
        users_per_block = max(1, SCORES_PER_BLOCK // self.train_.n_items)
        for block in split_into_chunks(len(distinct_users), users_per_block):
            is_in_block = (row_indices >= block.start) & (row_indices < block.stop)
            block_scores = self.score_all(distinct_users[block])
            block_rows = row_indices[is_in_block] - block.start
            scores[is_in_block] = block_scores[block_rows, items[is_in_block]]
        return scores

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        return self._break_ties(multiply_to_dense(self.left_operand_[users], self.right_operand_))

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        feedback = self.convert_to_feedback(queries.histories.to_matrix())
        return self._break_ties(self._multiply_by_item_weights(feedback))

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        indicator = create_indicator_row(item, self.train_.n_items)
        return self._break_ties(self._multiply_by_item_weights(indicator))[0]

    def _multiply_by_item_weights(self, feedback: sparse.csr_matrix) -> np.ndarray:
        """Return `feedback @ B`. Override it unless `right_operand_` is the weight matrix B."""
        return multiply_to_dense(feedback, self.right_operand_)

    def _break_ties(self, scores: np.ndarray) -> np.ndarray:
        scores += TIE_BREAK_WEIGHT * self.popularity_
        return scores


def _convert_sparse_to_csr(matrix: Matrix) -> Matrix:
    return sparse.csr_array(matrix, dtype=np.float32) if sparse.issparse(matrix) else matrix
