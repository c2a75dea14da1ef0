"""Fold-in for the factor models of positive feedback: user factors, with the items held fixed."""

from abc import abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import override

import numpy as np
from scipy import sparse

from scorbench_models.baselines.factors import VECTORIZATION_FLAGS, FactorModel
from scorbench_models.baselines.positive_feedback import PositiveFeedbackModel
from scorbench_models.data.queries import Queries
from scorbench_models.numerics.jit import fastmath_kernel


@dataclass(kw_only=True, eq=False)
class FeedbackFactorModel(PositiveFeedbackModel, FactorModel):
    """The base class of the factor models that only rank items, and fold in users."""

    @abstractmethod
    def fold_in_feedback(self, feedback: sparse.csr_matrix) -> np.ndarray:
        """Estimate users' factors with the item factors fixed, as a users x dimensions matrix.

        Args:
            feedback: The users' rows of the positive feedback matrix X.
        """

    @override
    def store_factors(
        self,
        user_factors: np.ndarray,
        item_factors: np.ndarray,
        user_biases: np.ndarray | None = None,
        item_biases: np.ndarray | None = None,
    ) -> None:
        super().store_factors(user_factors, item_factors, user_biases, item_biases)
        self.gram_eigenpairs_: tuple[np.ndarray, np.ndarray] | None = None

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        feedback = self.convert_to_feedback(queries.histories.to_matrix())
        user_factors = self.fold_in_feedback(feedback).astype(self.item_factors_.dtype)
        return self._score_factors(user_factors, np.zeros(len(queries)))

    def solve_user_factors(
        self,
        feedback: sparse.csr_matrix,
        entry_weights: np.ndarray,
        unobserved_weight: float,
        regularization: np.ndarray,
    ) -> np.ndarray:
        """Perform the user step of implicit alternating least squares exactly.

        ```
        (unobserved_weight Q'Q + regularization I + sum of entry_weight_i q_i q_i') p
            = sum of feedback_i q_i
        ```

        The first two terms are diagonal in the eigenbasis of Q'Q, so a user with fewer items than
        dimensions needs only a system with one unknown per item.

        Args:
            feedback: A users x items matrix. The sums are over the stored entries of a row.
            entry_weights: One value per stored entry.
            unobserved_weight: The weight of the Gram matrix of the item factors Q.
            regularization: The L2 regularization weight of each user.
        """
        eigenvalues, eigenvectors = self._get_gram_eigenpairs()
        dimension_count = len(eigenvalues)
        user_factors = np.zeros((feedback.shape[0], dimension_count))
        for row, (start, stop) in enumerate(pairwise(feedback.indptr.tolist())):
            scales = (unobserved_weight * eigenvalues + regularization[row]) ** -0.5
            whitened = self.item_factors_[feedback.indices[start:stop]] @ eigenvectors * scales
            weighted = entry_weights[start:stop, None] * whitened
            targets = feedback.data[start:stop]
            if len(targets) < dimension_count:
                gram = np.eye(len(targets)) + weighted @ whitened.T
                solution = np.linalg.solve(gram, targets) @ whitened
            else:
                gram = np.eye(dimension_count) + weighted.T @ whitened
                solution = np.linalg.solve(gram, targets @ whitened)
            user_factors[row] = eigenvectors @ (scales * solution)
        return user_factors

    def _get_gram_eigenpairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the eigenvalues and eigenvectors of Q'Q, which are computed on first use."""
        eigenpairs = getattr(self, "gram_eigenpairs_", None)
        if eigenpairs is None:
            item_factors = self.item_factors_.astype(np.float64)
            eigenvalues, eigenvectors = np.linalg.eigh(item_factors.T @ item_factors)
            eigenpairs = (np.maximum(eigenvalues, 0), eigenvectors)
            self.gram_eigenpairs_ = eigenpairs
        return eigenpairs


@fastmath_kernel(*VECTORIZATION_FLAGS)
def descend_bpr_loss(
    indptr: np.ndarray,
    positive_items: np.ndarray,
    item_factors: np.ndarray,
    negative_items: np.ndarray,
    epoch_count: int,
    learning_rate: float,
    regularization: float,
) -> np.ndarray:
    """Return each user's factors after BPR's stochastic gradient descent, started from 0.

    Args:
        indptr: The row pointers of a CSR matrix of positive feedback.
        positive_items: The column indices of that matrix.
        item_factors: An items x dimensions matrix. Its last column contains the item biases, for
            which each user's factor is fixed at 1.
        negative_items: A random sample of items, through which each user cycles from its start.
            A user's own positive items are skipped.
        epoch_count: The number of steps per positive item.
        learning_rate: The step size.
        regularization: The L2 regularization weight, applied at each step.
    """
    user_factors = np.zeros((len(indptr) - 1, item_factors.shape[1]), np.float32)
    user_factors[:, -1] = 1
    is_positive = np.zeros(len(item_factors), np.bool_)
    decay = np.float32(1 - learning_rate * regularization)
    for row, user_vector in enumerate(user_factors):
        items = positive_items[indptr[row] : indptr[row + 1]]
        is_positive[items] = True
        for step in range(epoch_count * len(items)):
            negative_item = negative_items[step % len(negative_items)]
            if is_positive[negative_item]:
                continue
            positive_vector = item_factors[items[step % len(items)]]
            negative_vector = item_factors[negative_item]
            margin = np.float32(0)
            for dimension in range(len(user_vector)):
                difference = positive_vector[dimension] - negative_vector[dimension]
                margin += user_vector[dimension] * difference
            step_size = np.float32(learning_rate / (1 + np.exp(margin)))
            for dimension in range(len(user_vector) - 1):
                difference = positive_vector[dimension] - negative_vector[dimension]
                user_vector[dimension] = decay * user_vector[dimension] + step_size * difference
        is_positive[items] = False
    return user_factors
