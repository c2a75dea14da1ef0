"""iALS and SLIM, which are trained by irspack and scored from the learned arrays."""

from dataclasses import dataclass
from typing import override

import numpy as np
from scipy import sparse

from scorbench_models.base.hyperparameters import MAX_DIMENSIONS, MAX_ITERATIONS, setting
from scorbench_models.baselines.factors import compute_factor_bytes
from scorbench_models.baselines.implicit_fold_in import FeedbackFactorModel
from scorbench_models.baselines.linear import LinearModel
from scorbench_models.baselines.positive_feedback import (
    BYTES_PER_RATING,
    WeightedPositiveFeedbackModel,
)
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import Diverged

BYTES_PER_WEIGHT = 64  # irspack collects float64 triplets, and copies them into sparse matrices.


@dataclass(kw_only=True, eq=False)
class IALS(WeightedPositiveFeedbackModel, FeedbackFactorModel):
    """Implicit alternating least squares as formulated by Rendle et al. 2022, from irspack.

    ```
    score = p_u . q_i
    loss = sum over positive pairs of X_ui (score - 1)^2
         + unobserved_weight * sum over all pairs of score^2
         + c * sum over users of (degree_u + unobserved_weight * n_items) |p_u|^2
         + c * sum over items of (degree_i + unobserved_weight * n_users) |q_i|^2
    ```

    X is the positive feedback matrix, which `liked_from` and `weight_power` define.

    Args:
        dimensions: The number of latent factors per user and item.
        iterations: The number of iterations, each of which solves for all users, then all items.
        unobserved_weight: The loss weight of unobserved pairs: the paper's alpha_0.
        penalty: The regularization strength. It sets `c`, the paper's lambda, so that the squared
            norm of an average user or item has the weight `penalty * sqrt(degree)`. The noise in X
            grows at the same rate, so one value suits most data sets. Averages are geometric means
            of the user average and the item average.
    """

    dimensions: int = setting(192, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(8, low=1, high=MAX_ITERATIONS)
    unobserved_weight: float = setting(0.1, above=0)
    penalty: float = setting(0.7, above=0)

    libraries = ("irspack",)

    @override
    def memory_needed(self, train: Ratings) -> int:
        factor_bytes = 3 * compute_factor_bytes(train, self.dimensions)
        gram_bytes = 20 * self.dimensions**2
        return 2 * BYTES_PER_RATING * len(train) + factor_bytes + gram_bytes

    @override
    def learn(self, train: Ratings) -> None:
        with self.untimed():
            from irspack import IALSRecommender

            feedback = self.build_feedback_matrix(train)
        self.regularization_ = self._compute_regularization(feedback.nnz)
        estimator = IALSRecommender(
            feedback,
            n_components=self.dimensions,
            alpha0=self.unobserved_weight,
            reg=self.regularization_,
            random_seed=self.seed,
            n_threads=1,  # The thread count would change the summation order.
        )
        estimator.start_learning()  # `estimator.learn` would print a progress bar.
        for iteration in range(1, self.iterations + 1):
            try:
                estimator.run_epoch()
            except RuntimeError as error:
                raise Diverged(f"IALS diverged: {error}") from error
            if iteration == self.iterations or self.is_scored(iteration):
                self.store_factors(
                    estimator.get_user_embedding().copy(), estimator.get_item_embedding().copy()
                )
            self.end_iteration(iteration)

    @override
    def fold_in_feedback(self, feedback: sparse.csr_matrix) -> np.ndarray:
        if not hasattr(self, "regularization_"):  # Files of format version 2 do not have it.
            positive_count = self.convert_to_feedback(self.train_.matrix).nnz
            self.regularization_ = self._compute_regularization(positive_count)
        frequencies = np.diff(feedback.indptr) + self.unobserved_weight * self.train_.n_items
        return self.solve_user_factors(
            feedback, feedback.data, self.unobserved_weight, self.regularization_ * frequencies
        )

    def _compute_regularization(self, positive_count: int) -> float:
        """Return `c` for a train set with `positive_count` nonzeros in X."""
        mean_node_count = np.sqrt(self.train_.n_users * self.train_.n_items)
        mean_degree = positive_count / mean_node_count
        mean_frequency = mean_degree + self.unobserved_weight * mean_node_count
        return float(self.penalty * np.sqrt(mean_degree) / mean_frequency)


@dataclass(kw_only=True, eq=False)
class SLIM(LinearModel):
    """A sparse linear item-item model (Ning and Karypis 2011), from irspack.

    ```
    scores = X B,  where B >= 0 and diag(B) = 0
    loss = |X - X B|^2 / 2 + penalty |B|^2 / 2 + sparsity_penalty sum(B)
    ```

    X is the positive feedback matrix, which `liked_from` and `weight_power` define.

    Args:
        penalty: The L2 regularization weight of B.
        sparsity_penalty: The L1 regularization weight of B. Two items with a lower co-occurrence
            count get the weight 0.
        iterations: The maximum number of coordinate descent passes.
        neighbours: The number of largest weights to retain per item.
    """

    penalty: float = setting(120.0, above=0)
    sparsity_penalty: float = setting(0.3, low=0)
    iterations: int = setting(5, low=1, high=MAX_ITERATIONS)
    neighbours: int = setting(500, low=1)

    libraries = ("irspack",)
    fit_cost = 20
    _memory_hint = "Decrease the hyperparameter neighbours."

    @override
    def memory_needed(self, train: Ratings) -> int:
        weight_count = train.n_items * min(self.neighbours, train.n_items)
        return 2 * BYTES_PER_RATING * len(train) + BYTES_PER_WEIGHT * weight_count

    @override
    def learn(self, train: Ratings) -> None:
        with self.untimed():
            from irspack import SLIMRecommender

            feedback = self.build_feedback_matrix(train)
        total_regularization = self.penalty + self.sparsity_penalty
        estimator = SLIMRecommender(
            feedback,
            alpha=total_regularization / train.n_users,
            l1_ratio=self.sparsity_penalty / total_regularization,
            n_iter=self.iterations,
            top_k=min(self.neighbours, train.n_items),
            n_threads=1,  # With more threads, the result depends on how items are scheduled.
        )
        self.store_operands(feedback, estimator.learn().W)
        self.iterations_ = self.iterations
