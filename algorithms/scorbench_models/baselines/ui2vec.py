"""An item-based neighborhood model on a joint skip-gram embedding of users and items."""

from dataclasses import dataclass
from itertools import pairwise
from typing import override

import numpy as np

from scorbench_models.base.biases import DEFAULT_DAMPING
from scorbench_models.base.hyperparameters import MAX_DIMENSIONS, MAX_ITERATIONS, setting
from scorbench_models.base.recommender import Recommender
from scorbench_models.baselines.adjacency import Adjacency
from scorbench_models.baselines.factors import compute_factor_bytes
from scorbench_models.baselines.fold_in import (
    compute_bias_matrix,
    compute_residuals,
    fold_in_biases,
)
from scorbench_models.baselines.neighbor_means import (
    compute_item_neighbor_means,
    compute_neighbor_means,
)
from scorbench_models.baselines.skip_gram import run_skip_gram_epoch
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.grouping import enumerate_segments, sort_by_group
from scorbench_models.runtime.errors import Diverged

MAX_ITEMS_PER_SENTENCE = 20  # A longer history is split, and each sentence repeats the user token.


@dataclass(kw_only=True, eq=False)
class UI2vec(Recommender):
    """An item-based neighborhood model on a joint skip-gram embedding of users and items.

    ```
    r = b_ui + sum(cos_ij (r_uj - b_uj)) / (sum(cos_ij) + damping)
    ```

    `b` is the bias baseline, and the sums run over the user's items j that are most similar to i.
    A training sentence is a user token, followed in random order by either items that the user
    rated above `b` or items rated below it. This is a reimplementation from a description of the
    ER-SCoR paper's baseline.

    Args:
        dimensions: The embedding size.
        iterations: The number of epochs over the sentences.
        step: The initial learning rate, which decays linearly to 1% of this value.
        window: The maximum distance between a token and its context.
        negatives: The number of negative samples per context token.
        neighbours: The maximum number of neighbors per prediction.
        damping: Shrinks a prediction with few or dissimilar neighbors toward `b`.
    """

    dimensions: int = setting(16, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(5, low=1, high=MAX_ITERATIONS)
    step: float = setting(0.05, above=0, high=1)
    window: int = setting(3, low=1, high=MAX_ITEMS_PER_SENTENCE)
    negatives: int = setting(3, low=1, high=1000)
    neighbours: int = setting(30, low=1)
    damping: float = setting(3.0, low=0)

    @override
    def memory_needed(self, train: Ratings) -> int:
        return 120 * len(train) + 4 * compute_factor_bytes(train, self.dimensions)

    @override
    def learn(self, train: Ratings) -> None:
        residuals = train.values - self.fallback_.score(train.users, train.items)
        self.residuals_ = Adjacency.from_edges(train.users, train.items, residuals)
        item_vectors = self._train_embeddings(train, residuals > 0)[: train.n_items]
        # Skip-gram vectors share a large mean component, which would make every cosine nearly 1.
        centered_vectors = item_vectors - item_vectors.mean(axis=0, dtype=np.float64)
        norms = np.linalg.norm(centered_vectors, axis=1, keepdims=True)
        if not np.isfinite(norms).all():
            raise Diverged(
                f"UI2vec diverged with step={self.step}: the item embeddings contain NaN or "
                "infinite values."
            )
        self.item_factors_ = centered_vectors / np.where(norms > 0, norms, 1)
        self.iterations_ = self.iterations

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.fallback_.score(users, items) + compute_neighbor_means(
            self._compute_similarity_rows,
            items,
            users,
            self.residuals_,
            max_neighbors=self.neighbours,
            damping=self.damping,
            thread_count=self.threads,
        )

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        ratings = queries.histories.to_matrix()
        biases = fold_in_biases(self.fallback_, ratings, DEFAULT_DAMPING)
        return compute_bias_matrix(biases) + compute_item_neighbor_means(
            self._compute_similarity_rows,
            compute_residuals(biases, ratings),
            max_neighbors=self.neighbours,
            damping=self.damping,
        )

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        return self._compute_similarity_rows(np.array([item]))[0]

    def _compute_similarity_rows(self, item_indices: np.ndarray) -> np.ndarray:
        return self.item_factors_[item_indices] @ self.item_factors_.T

    def _train_embeddings(self, train: Ratings, is_positive: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng(self.seed)
        tokens, sentence_bounds = _build_sentences(train, is_positive, rng)
        embedding_shape = (train.n_items + train.n_users, self.dimensions)
        input_vectors = (2 * rng.random(embedding_shape, np.float32) - 1) / self.dimensions
        output_vectors = np.zeros_like(input_vectors)
        learning_rate_schedule = np.linspace(self.step, self.step / 100, self.iterations + 1)
        for initial_rate, final_rate in pairwise(learning_rate_schedule):
            run_skip_gram_epoch(
                tokens,
                sentence_bounds,
                input_vectors,
                output_vectors,
                self.window,
                self.negatives,
                np.linspace(initial_rate, final_rate, len(sentence_bounds)),
                rng,
            )
        return input_vectors


def _build_sentences(
    train: Ratings, is_positive: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenated tokens of `train`, and the shuffled bounds of its sentences.

    The ratings of a sentence have the same user and the same value of `is_positive`.
    Item i has the token i, and user u has the token `n_items + u`.
    """
    permutation = rng.permutation(len(train))
    # Group 2u + 1 contains the positive ratings of user u, and group 2u the remainder.
    group_indices = (2 * train.users + is_positive)[permutation]
    indptr, order = sort_by_group(group_indices)
    positions_in_group = enumerate_segments(np.diff(indptr))
    first_item_indices = np.flatnonzero(positions_in_group % MAX_ITEMS_PER_SENTENCE == 0)
    rating_order = permutation[order]
    user_tokens = train.n_items + train.users[rating_order[first_item_indices]]
    tokens = np.insert(train.items[rating_order], first_item_indices, user_tokens)
    sentence_starts = first_item_indices + np.arange(len(first_item_indices))
    sentence_stops = np.append(sentence_starts[1:], len(tokens))
    return tokens, rng.permutation(np.column_stack([sentence_starts, sentence_stops]))
