"""The base class and helpers of models that score by biases and a dot product of factors."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import override

import numpy as np
from scipy import sparse

from scorbench_models.base.recommender import Recommender
from scorbench_models.baselines.fold_in import compute_cosines
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.jit import fastmath_kernel

# These flags let LLVM vectorize sums. Full fast-math also assumes that no value is NaN, which
# would hide divergence.
VECTORIZATION_FLAGS = {"reassoc", "contract", "arcp"}


@dataclass(kw_only=True, eq=False)
class FactorModel(Recommender):
    """The base class of latent factor models. A subclass calls `store_factors` in `learn`.

    ```
    score = b_u + b_i + p_u . q_i
    ```
    """

    thread_safe = True

    def store_factors(
        self,
        user_factors: np.ndarray,
        item_factors: np.ndarray,
        user_biases: np.ndarray | None = None,
        item_biases: np.ndarray | None = None,
    ) -> None:
        """Store the learned parameters that `score` and `score_all` read.

        Args:
            user_factors: A users x dimensions matrix.
            item_factors: An items x dimensions matrix.
            user_biases: The bias of each user, including any global mean. Defaults to zeros.
            item_biases: The bias of each item. Defaults to zeros.
        """
        self.user_factors_ = np.ascontiguousarray(user_factors)
        self.item_factors_ = np.ascontiguousarray(item_factors)
        self.user_biases_ = np.zeros(len(user_factors)) if user_biases is None else user_biases
        self.item_biases_ = np.zeros(len(item_factors)) if item_biases is None else item_biases

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        dot_products = compute_pair_products(self.user_factors_, self.item_factors_, users, items)
        with np.errstate(all="ignore"):
            return dot_products + self.user_biases_[users] + self.item_biases_[items]

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        return self._score_factors(self.user_factors_[users], self.user_biases_[users])

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        """Compute the cosine similarities of the item factors."""
        if not hasattr(self, "item_factors_"):  # An adapter whose algorithm has no factors.
            return super().score_similar_items(item)
        return compute_cosines(self.item_factors_, item)

    def _score_factors(self, user_factors: np.ndarray, user_biases: np.ndarray) -> np.ndarray:
        """Return the scores of all items for each row of `user_factors` and `user_biases`."""
        with np.errstate(all="ignore"):
            scores = user_factors @ self.item_factors_.T
            for biases in (user_biases[:, None], self.item_biases_):
                if biases.any():  # Models without biases skip two passes over the scores.
                    scores += biases.astype(scores.dtype)
        return scores


@dataclass(kw_only=True, eq=False)
class FoldInFactorModel(FactorModel):
    """The base class of the factor models that predict ratings, and fold in users."""

    @abstractmethod
    def fold_in_users(self, ratings: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Estimate users' parameters with the item parameters fixed, without changing the model.

        Args:
            ratings: A users x items matrix on the common scale.

        Returns:
            The user factors and the user biases, as `store_factors` takes them.
        """

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        user_factors, user_biases = self.fold_in_users(queries.histories.to_matrix())
        return self._score_factors(user_factors.astype(self.item_factors_.dtype), user_biases)

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        """Compute the cosine similarities of the item factors, after subtracting their mean.

        In a model without biases, that mean encodes the mean rating, and dominates the cosines.
        """
        return compute_cosines(self.item_factors_ - self.item_factors_.mean(axis=0), item)


def compute_factor_bytes(train: Ratings, dimension_count: int) -> int:
    """Return the size in bytes of one float32 vector per user and item of `train`.

    Args:
        train: The train set.
        dimension_count: The number of elements per vector.
    """
    return 4 * dimension_count * (train.n_users + train.n_items)


def initialize_factors(rng: np.random.Generator, init_std: float, *shape: int) -> np.ndarray:
    """Sample a float32 array from a zero-mean normal distribution.

    Args:
        rng: The generator to sample from.
        init_std: The standard deviation.
        *shape: The shape of the array.
    """
    return rng.standard_normal(shape, dtype=np.float32) * np.float32(init_std)


@fastmath_kernel(*VECTORIZATION_FLAGS)
def compute_pair_products(
    user_factors: np.ndarray,
    item_factors: np.ndarray,
    user_indices: np.ndarray,
    item_indices: np.ndarray,
) -> np.ndarray:
    """Return the dot product of the user's and the item's factors for each pair, in float64.

    Args:
        user_factors: A users x dimensions matrix.
        item_factors: An items x dimensions matrix.
        user_indices: The user of each pair.
        item_indices: The item of each pair.
    """
    dot_products = np.empty(len(user_indices))
    for pair in range(len(user_indices)):
        user_vector = user_factors[user_indices[pair]]
        item_vector = item_factors[item_indices[pair]]
        dot_product = 0.0
        for dimension in range(len(user_vector)):
            dot_product += user_vector[dimension] * item_vector[dimension]
        dot_products[pair] = dot_product
    return dot_products
