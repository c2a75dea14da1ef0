"""A restricted Boltzmann machine for collaborative filtering."""

from dataclasses import dataclass
from typing import override

import numpy as np
from numba import njit
from scipy.special import expit, softmax

from scorbench_models.base.hyperparameters import MAX_DIMENSIONS, MAX_ITERATIONS, setting
from scorbench_models.base.recommender import Recommender
from scorbench_models.baselines.adjacency import Adjacency
from scorbench_models.baselines.factors import VECTORIZATION_FLAGS, initialize_factors
from scorbench_models.baselines.fold_in import compute_cosines
from scorbench_models.baselines.levels import discretize_ratings, find_nearest_levels
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.jit import fastmath_kernel, kernel

# Smooths each item's initial level distribution toward the global distribution.
PSEUDO_RATING_COUNT = 10


@dataclass(kw_only=True, eq=False)
class RBM(Recommender):
    """A restricted Boltzmann machine with softmax visible units (Salakhutdinov et al. 2007).

    ```
    h = sigmoid(c + sum over the user's items j of W[j, level(r_uj)])
    P(level l) = softmax over l of (b[i, l] + W[i, l] . h)
    r = the expected rating under P
    ```

    It is trained by one-step contrastive divergence (CD-1), with one update per user.

    Args:
        dimensions: The number of hidden units.
        iterations: The number of epochs over the users.
        step: The initial learning rate.
        decay: The factor by which the learning rate is multiplied after each epoch.
        penalty: The L2 regularization weight of an item's weights, applied at each of its ratings.
        spread: The standard deviation of the initial weight component that all items share.
        levels: The maximum number of rating levels. Ratings with more distinct values are
            discretized into this many equal-width bins.
    """

    dimensions: int = setting(64, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(30, low=1, high=MAX_ITERATIONS)
    step: float = setting(0.02, above=0)
    decay: float = setting(0.9, above=0, high=1)
    penalty: float = setting(0.005, low=0)
    spread: float = setting(0.15, low=0)
    levels: int = setting(5, low=2, high=256)

    @override
    def memory_needed(self, train: Ratings) -> int:
        return 40 * len(train) + 8 * self.dimensions * (self.levels * train.n_items + train.n_users)

    @override
    def learn(self, train: Ratings) -> None:
        rng = np.random.default_rng(self.seed)
        level_indices, self.level_ratings_ = discretize_ratings(train.values, self.levels)
        level_count = len(self.level_ratings_)
        self.by_user_ = Adjacency.from_edges(train.users, train.items, level_indices)
        pseudo_counts = PSEUDO_RATING_COUNT * np.bincount(level_indices) / len(level_indices)
        rating_counts = np.tile(pseudo_counts, (train.n_items, 1))
        np.add.at(rating_counts, (train.items, level_indices), 1)
        level_probabilities = rating_counts / rating_counts.sum(axis=1, keepdims=True)
        self.visible_biases_ = np.log(level_probabilities, dtype=np.float32)
        self.hidden_biases_ = np.zeros(self.dimensions, dtype=np.float32)
        self.weights_ = initialize_factors(rng, 0.01, train.n_items, level_count, self.dimensions)
        # A component that all items share lets a user's rating bias apply to rare items too.
        shared_weights = initialize_factors(rng, self.spread, level_count, self.dimensions)
        self.weights_ += shared_weights - shared_weights.mean(axis=1, keepdims=True)
        for epoch in range(self.iterations):
            _run_contrastive_divergence_epoch(
                rng.permutation(train.n_users),
                *self.by_user_,
                (self.weights_, self.visible_biases_, self.hidden_biases_),
                np.float32(self.step * self.decay**epoch),
                np.float32(self.penalty),
                rng,
            )
            self.end_iteration(epoch + 1)

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        distinct_users, row_indices = np.unique(users, return_inverse=True)
        hidden_probabilities = self._compute_hidden_probabilities(distinct_users, self.by_user_)
        logits = _compute_pair_logits(hidden_probabilities, row_indices, items, self.weights_)
        return self._compute_expected_ratings((logits + self.visible_biases_[items]).T)

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        return self._score_rows(users, self.by_user_)

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        ratings = queries.histories.to_matrix()
        level_indices = find_nearest_levels(ratings.data, self.level_ratings_)
        levels = Adjacency(ratings.indptr.astype(np.int64), ratings.indices, level_indices)
        return self._score_rows(np.arange(len(queries), dtype=np.int32), levels)

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        """Compute the cosine similarities of the hidden units' effects on the items' ratings."""
        effects = (self.level_ratings_ - self.level_ratings_.mean()) @ self.weights_
        return compute_cosines(effects - effects.mean(axis=0), item)

    def _score_rows(self, rows: np.ndarray, levels: Adjacency) -> np.ndarray:
        """Return the expected ratings of all items for the users `rows` of `levels`."""
        with np.errstate(all="ignore"):
            hidden_probabilities = self._compute_hidden_probabilities(rows, levels)
            logits = hidden_probabilities @ self.weights_.transpose(1, 2, 0)
            logits += self.visible_biases_.T[:, None]
        return self._compute_expected_ratings(logits)

    def _compute_hidden_probabilities(self, rows: np.ndarray, levels: Adjacency) -> np.ndarray:
        hidden_inputs = _compute_hidden_inputs(rows, *levels, self.weights_)
        return expit(hidden_inputs + self.hidden_biases_)

    def _compute_expected_ratings(self, logits: np.ndarray) -> np.ndarray:
        """Return the expectation of `level_ratings_` under `softmax(logits, axis=0)`.

        The levels are the first axis, because NumPy reduces a short last axis slowly.
        """
        with np.errstate(all="ignore"):
            return np.tensordot(self.level_ratings_, softmax(logits, axis=0), axes=1)


@fastmath_kernel(*VECTORIZATION_FLAGS)
def _run_contrastive_divergence_epoch(
    user_order: np.ndarray,
    indptr: np.ndarray,
    item_indices: np.ndarray,
    level_indices: np.ndarray,
    parameters: tuple[np.ndarray, np.ndarray, np.ndarray],
    learning_rate: np.float32,
    regularization: np.float32,
    rng: np.random.Generator,
) -> None:
    """Update `parameters` in place, with one CD-1 step per user in `user_order`.

    A step samples the hidden units, and then resamples the levels of the rated items.
    """
    weights, visible_biases, hidden_biases = parameters
    _, level_count, unit_count = weights.shape
    logits = np.empty(level_count, np.float32)
    hidden_states = np.empty(unit_count, np.float32)
    weight_decay = learning_rate * regularization
    flat_weights = weights.reshape(len(weights), -1)
    for user in user_order:
        rated_items = item_indices[indptr[user] : indptr[user + 1]]
        observed_levels = level_indices[indptr[user] : indptr[user + 1]]
        positive_activations = _apply_sigmoid(
            _sum_weights(rated_items, observed_levels, weights) + hidden_biases
        )
        for unit in range(unit_count):
            hidden_states[unit] = rng.random() < positive_activations[unit]
        sampled_levels = np.empty_like(observed_levels)
        for entry, item in enumerate(rated_items):
            for level in range(level_count):
                logits[level] = visible_biases[item, level] + _compute_dot_product(
                    weights[item, level], hidden_states
                )
            sampled_levels[entry] = _sample_level(logits, rng.random())
        negative_activations = _apply_sigmoid(
            _sum_weights(rated_items, sampled_levels, weights) + hidden_biases
        )
        for entry, item in enumerate(rated_items):
            item_weights = flat_weights[item]
            for index in range(len(item_weights)):
                item_weights[index] -= weight_decay * item_weights[index]
            _add_scaled_vector(
                weights[item, observed_levels[entry]], learning_rate, positive_activations
            )
            _add_scaled_vector(
                weights[item, sampled_levels[entry]], -learning_rate, negative_activations
            )
            visible_biases[item, observed_levels[entry]] += learning_rate
            visible_biases[item, sampled_levels[entry]] -= learning_rate
        _add_scaled_vector(
            hidden_biases, learning_rate, positive_activations - negative_activations
        )


@njit(inline="always")
def _sample_level(logits: np.ndarray, uniform_sample: float) -> int:
    """Sample from `softmax(logits)`. Overwrites `logits` with the unnormalized cumulative sums."""
    max_logit = logits[0]
    cumulative_sum = np.float32(0)
    for level in range(len(logits)):
        max_logit = max(max_logit, logits[level])
    for level in range(len(logits)):
        cumulative_sum += np.exp(logits[level] - max_logit)
        logits[level] = cumulative_sum
    sampled_level = 0
    for level in range(len(logits) - 1):
        sampled_level += logits[level] < uniform_sample * cumulative_sum
    return sampled_level


@njit(inline="always")
def _sum_weights(
    item_indices: np.ndarray, level_indices: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    weight_sum = np.zeros(weights.shape[2], dtype=np.float32)
    for entry, item in enumerate(item_indices):
        _add_scaled_vector(weight_sum, np.float32(1), weights[item, level_indices[entry]])
    return weight_sum


@kernel
def _compute_hidden_inputs(
    user_indices: np.ndarray,
    indptr: np.ndarray,
    item_indices: np.ndarray,
    level_indices: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    hidden_inputs = np.empty((len(user_indices), weights.shape[2]), dtype=np.float32)
    for row, user in enumerate(user_indices):
        user_entries = slice(indptr[user], indptr[user + 1])
        weight_sum = _sum_weights(item_indices[user_entries], level_indices[user_entries], weights)
        for unit in range(len(weight_sum)):
            hidden_inputs[row, unit] = weight_sum[unit]
    return hidden_inputs


@fastmath_kernel(*VECTORIZATION_FLAGS)
def _compute_pair_logits(
    hidden_probabilities: np.ndarray,
    row_indices: np.ndarray,
    item_indices: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    logits = np.empty((len(item_indices), weights.shape[1]), dtype=np.float32)
    for pair, item in enumerate(item_indices):
        for level in range(weights.shape[1]):
            logits[pair, level] = _compute_dot_product(
                weights[item, level], hidden_probabilities[row_indices[pair]]
            )
    return logits


@njit(inline="always")
def _apply_sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.float32(1) / (np.float32(1) + np.exp(-logits))


@njit(inline="always")
def _compute_dot_product(left: np.ndarray, right: np.ndarray) -> np.float32:
    product = np.float32(0)
    for index in range(len(left)):
        product += left[index] * right[index]
    return product


@njit(inline="always")
def _add_scaled_vector(target: np.ndarray, scale: np.float32, vector: np.ndarray) -> None:
    for index in range(len(target)):
        target[index] += scale * vector[index]
