"""Biased matrix factorization with a sigmoid link function."""

from dataclasses import dataclass
from typing import override

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from scorbench_models.base.hyperparameters import MAX_DIMENSIONS, MAX_ITERATIONS, setting
from scorbench_models.baselines.factors import (
    VECTORIZATION_FLAGS,
    FoldInFactorModel,
    compute_factor_bytes,
    initialize_factors,
)
from scorbench_models.baselines.fold_in import get_entry_rows
from scorbench_models.data.ratings import MAX_RATING, MIN_RATING, Ratings
from scorbench_models.numerics.jit import fastmath_kernel
from scorbench_models.runtime.threads import split_into_chunks

LOSSES = ("logistic", "absolute", "square")
LOGISTIC_LOSS_INDEX = LOSSES.index("logistic")
ABSOLUTE_LOSS_INDEX = LOSSES.index("absolute")
RATING_RANGE = MAX_RATING - MIN_RATING
FOLD_IN_CHUNK_SIZE = 4096  # In ratings. Their copies of the item factors fit in the CPU cache.


@dataclass(kw_only=True, eq=False)
class BiasSGD2(FoldInFactorModel):
    """Biased matrix factorization with a sigmoid link, trained by stochastic gradient descent.

    ```
    r = 1 + 4 sigmoid(mean + b_u + b_i + p_u . q_i)
    ```

    This is GraphChi's BIASSGD2, a baseline in the SCoR paper.

    Args:
        dimensions: The number of latent factors per user and item.
        iterations: The number of epochs.
        step: The initial learning rate.
        decay: The factor by which the learning rate is multiplied after each epoch.
        penalty: The L2 regularization weight of the factors and biases, applied at each rating.
        spread: The standard deviation of the initial factors.
        loss: `logistic`, `absolute` or `square`. They are scaled to have the same gradient for an
            error of one rating point in the middle of the scale.
    """

    dimensions: int = setting(64, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(40, low=1, high=MAX_ITERATIONS)
    step: float = setting(0.02, above=0)
    decay: float = setting(0.95, above=0, high=1)
    penalty: float = setting(0.055, low=0)
    spread: float = setting(0.02, above=0)
    loss: str = setting("logistic", choices=LOSSES)

    @override
    def memory_needed(self, train: Ratings) -> int:
        return 20 * len(train) + compute_factor_bytes(train, self.dimensions)

    @override
    def learn(self, train: Ratings) -> None:
        rng = np.random.default_rng(self.seed)
        user_factors = initialize_factors(rng, self.spread, train.n_users, self.dimensions)
        item_factors = initialize_factors(rng, self.spread, train.n_items, self.dimensions)
        user_biases = np.zeros(train.n_users)
        item_biases = np.zeros(train.n_items)
        shuffled_train = train.take(rng.permutation(len(train)))
        global_bias = self._get_global_bias()
        for epoch in range(self.iterations):
            self._run_epoch(
                epoch,
                (shuffled_train.users, shuffled_train.items, shuffled_train.values),
                (user_factors, item_factors, user_biases, item_biases),
            )
            self.store_factors(user_factors, item_factors, global_bias + user_biases, item_biases)
            self.end_iteration(epoch + 1)

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return _apply_sigmoid_link(super().score(users, items))

    @override
    def fold_in_users(self, ratings: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Run the fit's epochs on `ratings`, and discard the updates of the item parameters."""
        user_factors = np.zeros((ratings.shape[0], self.dimensions), np.float32)
        user_biases = np.zeros(ratings.shape[0])
        entry_rows = get_entry_rows(ratings)
        for epoch in range(self.iterations):
            for chunk in split_into_chunks(ratings.nnz, FOLD_IN_CHUNK_SIZE):
                items = ratings.indices[chunk]
                self._run_epoch(
                    epoch,
                    (entry_rows[chunk], np.arange(len(items), dtype=np.int32), ratings.data[chunk]),
                    (
                        user_factors,
                        self.item_factors_[items],
                        user_biases,
                        self.item_biases_[items],
                    ),
                )
        return user_factors, self._get_global_bias() + user_biases

    @override
    def _score_factors(self, user_factors: np.ndarray, user_biases: np.ndarray) -> np.ndarray:
        return _apply_sigmoid_link(super()._score_factors(user_factors, user_biases))

    def _get_global_bias(self) -> float:
        return logit((self.fallback_.mean - MIN_RATING) / RATING_RANGE)

    def _run_epoch(
        self, epoch: int, rating_columns: tuple[np.ndarray, ...], parameters: tuple[np.ndarray, ...]
    ) -> None:
        _run_sgd_epoch(
            rating_columns,
            parameters,
            self._get_global_bias(),
            LOSSES.index(self.loss),
            float(self.step * self.decay**epoch),
            float(self.penalty),
        )


def _apply_sigmoid_link(logits: np.ndarray) -> np.ndarray:
    """Map `logits` to the 1..5 scale, preserving non-finite values for divergence detection."""
    ratings = MIN_RATING + RATING_RANGE * expit(logits, dtype=np.float64)
    return np.where(np.isfinite(logits), ratings, logits)


@fastmath_kernel(*VECTORIZATION_FLAGS)
def _run_sgd_epoch(
    rating_columns: tuple[np.ndarray, np.ndarray, np.ndarray],
    parameters: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    global_bias: float,
    loss_index: int,
    learning_rate: float,
    regularization: float,
) -> None:
    """Update `parameters` in place, once per rating. `loss_index` is an index into `LOSSES`."""
    user_indices, item_indices, ratings = rating_columns
    user_factors, item_factors, user_biases, item_biases = parameters
    shrink_factor = np.float32(1 - learning_rate * regularization)
    for row in range(len(ratings)):
        user = user_indices[row]
        item = item_indices[row]
        user_vector = user_factors[user]
        item_vector = item_factors[item]
        dot_product = np.float32(0)
        for dimension in range(len(user_vector)):
            dot_product += user_vector[dimension] * item_vector[dimension]
        sigmoid = 1 / (
            1 + np.exp(-(global_bias + user_biases[user] + item_biases[item] + dot_product))
        )
        negative_gradient = ratings[row] - MIN_RATING - RATING_RANGE * sigmoid
        if loss_index != LOGISTIC_LOSS_INDEX:
            if loss_index == ABSOLUTE_LOSS_INDEX:
                negative_gradient = np.sign(negative_gradient)
            negative_gradient = negative_gradient * RATING_RANGE * sigmoid * (1 - sigmoid)
        update_scale = np.float32(learning_rate * negative_gradient)
        user_biases[user] = shrink_factor * user_biases[user] + update_scale
        item_biases[item] = shrink_factor * item_biases[item] + update_scale
        for dimension in range(len(user_vector)):
            old_user_value = user_vector[dimension]
            user_vector[dimension] = (
                shrink_factor * old_user_value + update_scale * item_vector[dimension]
            )
            item_vector[dimension] = (
                shrink_factor * item_vector[dimension] + update_scale * old_user_value
            )
