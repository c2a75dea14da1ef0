"""Matrix factorization models that are trained by Surprise and scored from the learned arrays."""

from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import Any, override

import numpy as np
from scipy import sparse

from scorbench_models.base.hyperparameters import MAX_DIMENSIONS, MAX_ITERATIONS, setting
from scorbench_models.baselines.factors import (
    FoldInFactorModel,
    compute_factor_bytes,
    compute_pair_products,
)
from scorbench_models.baselines.fold_in import (
    append_intercept,
    get_entry_rows,
    solve_ridge_regressions,
    subtract_offsets,
)
from scorbench_models.baselines.surprise_data import (
    BYTES_PER_RATING,
    build_trainset,
    extract_factors,
    sum_implicit_factors,
)
from scorbench_models.data.ratings import Ratings


@dataclass(kw_only=True, eq=False)
class SurpriseFactors(FoldInFactorModel):
    """The base class of Surprise's matrix factorization models, with the defaults of `BiasSGD`.

    Args:
        dimensions: The number of latent factors per user and item.
        iterations: The number of epochs.
        penalty: The L2 regularization weight, applied at each rating.
    """

    dimensions: int = setting(50, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(40, low=1, high=MAX_ITERATIONS)
    penalty: float = setting(0.06, low=0)

    libraries = ("scikit-surprise",)

    @override
    def memory_needed(self, train: Ratings) -> int:
        return BYTES_PER_RATING * len(train) + 2 * compute_factor_bytes(train, self.dimensions)

    def _fit_algorithm(
        self, class_name: str, train: Ratings, *, with_item_ratings: bool = False, **options: object
    ) -> Any:
        """Fit and return Surprise's algorithm `class_name`, and store its factors."""
        with self.untimed():
            import surprise

            trainset = build_trainset(train, with_item_ratings=with_item_ratings)
            # Every epoch iterates over `all_ratings`. A zip of lists is faster than its generator.
            columns = [list(map(itemgetter(index), trainset.all_ratings())) for index in range(3)]
            trainset.all_ratings = lambda: zip(*columns, strict=True)
        algorithm = getattr(surprise, class_name)(
            n_factors=self.dimensions, n_epochs=self.iterations, random_state=self.seed, **options
        )
        algorithm.fit(trainset)
        self.iterations_ = self.iterations
        self.store_factors(*extract_factors(algorithm, train))
        return algorithm


@dataclass(kw_only=True, eq=False)
class SurpriseDescent(SurpriseFactors):
    """The base class of the Surprise models that are trained by stochastic gradient descent.

    Args:
        step: The learning rate.
        spread: The standard deviation of the initial factors.
    """

    step: float = setting(0.01, above=0)
    spread: float = setting(0.02, above=0)

    def _fit_by_sgd(self, class_name: str, train: Ratings, **options: object) -> Any:
        return self._fit_algorithm(
            class_name,
            train,
            with_item_ratings=False,
            lr_all=self.step,
            reg_all=self.penalty,
            init_std_dev=self.spread,
            **options,
        )

    def _solve_user_objectives(
        self, targets: sparse.csr_array, regressors: np.ndarray, initial_value: float = 0.0
    ) -> np.ndarray:
        """Return the coefficients that minimize the training loss of each row of `targets`.

        Gradient descent stops before it converges, which acts as L2 regularization toward
        `initial_value`, with the inverse of the summed learning rates as its weight.
        """
        return solve_ridge_regressions(
            targets,
            regressors,
            prior_precision=1 / (self.step * self.iterations),
            prior_means=initial_value,
            regularization_per_rating=self.penalty,
        )

    def _fold_in_with_biases(self, ratings: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        global_mean = self.fallback_.mean
        targets = subtract_offsets(ratings, global_mean + self.item_biases_[ratings.indices])
        parameters = self._solve_user_objectives(targets, append_intercept(self.item_factors_))
        return parameters[:, :-1], global_mean + parameters[:, -1]


@dataclass(kw_only=True, eq=False)
class SGD(SurpriseDescent):
    """Matrix factorization by stochastic gradient descent (Koren et al. 2009), from Surprise.

    ```
    r = p_u . q_i
    ```

    Args:
        dimensions: The number of latent factors per user and item.
        iterations: The number of epochs.
        penalty: The L2 regularization weight of the factors, applied at each rating.
        step: The learning rate.
        spread: The standard deviation of the initial factors.
    """

    @override
    def learn(self, train: Ratings) -> None:
        self._fit_by_sgd("SVD", train, biased=False, init_mean=self._get_init_mean())

    @override
    def fold_in_users(self, ratings: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        factors = self._solve_user_objectives(ratings, self.item_factors_, self._get_init_mean())
        return factors, np.zeros(len(factors))

    def _get_init_mean(self) -> float:
        # Initial scores equal the mean rating. From 0, a rare user or item would never reach it.
        return np.sqrt(self.fallback_.mean / self.dimensions)


@dataclass(kw_only=True, eq=False)
class BiasSGD(SurpriseDescent):
    """Biased matrix factorization (Koren 2008), from Surprise, where it is named `SVD`.

    ```
    r = mean + b_u + b_i + p_u . q_i
    ```

    Args:
        dimensions: The number of latent factors per user and item.
        iterations: The number of epochs.
        penalty: The L2 regularization weight of the factors and biases, applied at each rating.
        step: The learning rate.
        spread: The standard deviation of the initial factors.
    """

    @override
    def learn(self, train: Ratings) -> None:
        self._fit_by_sgd("SVD", train)

    @override
    def fold_in_users(self, ratings: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        return self._fold_in_with_biases(ratings)


@dataclass(kw_only=True, eq=False)
class SVDPP(SurpriseDescent):
    """SVD++ (Koren 2008): biased matrix factorization with implicit feedback, from Surprise.

    ```
    r = mean + b_u + b_i + (p_u + sum over the user's items j of y_j / sqrt(degree_u)) . q_i
    ```

    Args:
        dimensions: The number of latent factors per user and item.
        iterations: The number of epochs.
        penalty: The L2 regularization weight of the factors and biases, applied at each rating.
        step: The learning rate.
        spread: The standard deviation of the initial factors.
    """

    dimensions: int = setting(50, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(20, low=1, high=MAX_ITERATIONS)
    penalty: float = setting(0.08, low=0)
    step: float = setting(0.015, above=0)
    spread: float = setting(0.05, above=0)

    fit_cost = 300

    @override
    def learn(self, train: Ratings) -> None:
        self.implicit_factors_ = self._fit_by_sgd("SVDpp", train, cache_ratings=True).yj

    @override
    def fold_in_users(self, ratings: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        if hasattr(self, "implicit_factors_"):
            implicit_terms = sum_implicit_factors(ratings, self.implicit_factors_)
        else:  # Files of format version 2 do not contain them.
            implicit_terms = np.tile(self.user_factors_.mean(axis=0), (ratings.shape[0], 1))
        implicit_scores = compute_pair_products(
            implicit_terms, self.item_factors_, get_entry_rows(ratings), ratings.indices
        )
        factors, biases = self._fold_in_with_biases(subtract_offsets(ratings, implicit_scores))
        return factors + implicit_terms, biases


@dataclass(kw_only=True, eq=False)
class NMF(SurpriseFactors):
    """Non-negative matrix factorization by multiplicative updates (Luo et al. 2014), from Surprise.

    ```
    r = p_u . q_i,  where p_u >= 0 and q_i >= 0
    ```

    Args:
        dimensions: The number of latent factors per user and item.
        iterations: The number of epochs.
        penalty: The L2 regularization weight of the factors, applied at each rating.
    """

    dimensions: int = setting(20, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(80, low=1, high=MAX_ITERATIONS)
    penalty: float = setting(0.1, low=0)

    fit_cost = 15

    @override
    def memory_needed(self, train: Ratings) -> int:
        return 2 * BYTES_PER_RATING * len(train) + 6 * compute_factor_bytes(train, self.dimensions)

    @override
    def learn(self, train: Ratings) -> None:
        # Surprise updates users and items simultaneously, so scores that start too high oscillate.
        # With factors that are uniform on [0, init_high], they start at the mean rating.
        init_high = 2 * np.sqrt(self.fallback_.mean / self.dimensions)
        self._fit_algorithm(
            "NMF",
            train,
            with_item_ratings=True,
            reg_pu=self.penalty,
            reg_qi=self.penalty,
            init_high=init_high,
        )

    @override
    def fold_in_users(self, ratings: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Minimize each user's training loss by non-negative least squares."""
        from scipy.optimize import nnls  # Imported here because it is slow to load.

        user_factors = np.zeros((ratings.shape[0], self.dimensions))
        identity = np.eye(self.dimensions)
        for row, (start, stop) in enumerate(pairwise(ratings.indptr.tolist())):
            item_factors = self.item_factors_[ratings.indices[start:stop]]
            regularizer = np.sqrt(self.penalty * (stop - start)) * identity
            targets = np.append(ratings.data[start:stop], np.zeros(self.dimensions))
            user_factors[row], _ = nnls(np.vstack([item_factors, regularizer]), targets)
        return user_factors, np.zeros(len(user_factors))
