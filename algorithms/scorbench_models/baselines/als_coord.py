"""Matrix factorization by cyclic coordinate descent (CCD++)."""

from dataclasses import dataclass
from typing import override

import numpy as np
from scipy import sparse

from scorbench_models.base.hyperparameters import MAX_DIMENSIONS, MAX_ITERATIONS, setting
from scorbench_models.baselines.adjacency import Adjacency
from scorbench_models.baselines.factors import (
    VECTORIZATION_FLAGS,
    FoldInFactorModel,
    compute_factor_bytes,
    initialize_factors,
)
from scorbench_models.baselines.fold_in import solve_ridge_regressions
from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.jit import fastmath_kernel, kernel

# Regularization drives some factors to 0, and arithmetic on subnormal floats is slow.
MIN_FACTOR_MAGNITUDE = 1e-9


@dataclass(kw_only=True, eq=False)
class ALSCoord(FoldInFactorModel):
    """Least-squares matrix factorization by cyclic coordinate descent: CCD++ (Yu et al. 2012).

    ```
    r = p_u . q_i
    ```

    It refits one latent dimension of all users and items at a time.

    Args:
        dimensions: The number of latent factors per user and item.
        iterations: The number of passes over the latent dimensions.
        inner_iterations: The number of alternating user and item updates per dimension.
        penalty: The L2 regularization weight of the factors.
        weighted_penalty: Whether to multiply `penalty` by the degree of each user and item.
    """

    dimensions: int = setting(20, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(8, low=1, high=MAX_ITERATIONS)
    inner_iterations: int = setting(3, low=1, high=MAX_ITERATIONS)
    penalty: float = setting(0.1, above=0)
    weighted_penalty: bool = setting(True)

    @override
    def memory_needed(self, train: Ratings) -> int:
        return 40 * len(train) + 3 * compute_factor_bytes(train, self.dimensions)

    @override
    def learn(self, train: Ratings) -> None:
        # The user factors start at 0, so the initial residuals equal the ratings.
        residuals_by_user = Adjacency.from_edges(train.users, train.items, train.values)
        residuals_by_item = Adjacency.from_edges(train.items, train.users, train.values)
        rng = np.random.default_rng(self.seed)
        user_factors = np.zeros((self.dimensions, train.n_users), dtype=np.float32)
        item_factors = initialize_factors(rng, 0.1, self.dimensions, train.n_items)
        item_factors[0] = 1  # The first dimension then models the mean rating.
        user_regularization = self._compute_regularization(train.user_degrees)
        item_regularization = self._compute_regularization(train.item_degrees)
        for iteration in range(1, self.iterations + 1):
            for user_factor, item_factor in zip(user_factors, item_factors, strict=True):
                _add_rank_one_term(user_factor, item_factor, *residuals_by_user, 1)
                _add_rank_one_term(item_factor, user_factor, *residuals_by_item, 1)
                for _ in range(self.inner_iterations):
                    _solve_factor(user_factor, item_factor, *residuals_by_user, user_regularization)
                    _solve_factor(item_factor, user_factor, *residuals_by_item, item_regularization)
                _add_rank_one_term(user_factor, item_factor, *residuals_by_user, -1)
                _add_rank_one_term(item_factor, user_factor, *residuals_by_item, -1)
            self.store_factors(user_factors.T, item_factors.T)
            self.end_iteration(iteration)

    @override
    def fold_in_users(self, ratings: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        user_factors = solve_ridge_regressions(
            ratings,
            self.item_factors_,
            prior_precision=0 if self.weighted_penalty else self.penalty,
            regularization_per_rating=self.penalty if self.weighted_penalty else 0,
        )
        return user_factors, np.zeros(len(user_factors))

    def _compute_regularization(self, degrees: np.ndarray) -> np.ndarray:
        return self.penalty * (degrees if self.weighted_penalty else np.ones(len(degrees)))


@kernel
def _add_rank_one_term(
    row_factor: np.ndarray,
    column_factor: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    residuals: np.ndarray,
    sign: int,
) -> None:
    """Add `sign * outer(row_factor, column_factor)` to the observed entries of `residuals`."""
    for row in range(len(row_factor)):
        row_columns = indices[indptr[row] : indptr[row + 1]]
        row_residuals = residuals[indptr[row] : indptr[row + 1]]
        coefficient = np.float32(sign * row_factor[row])
        for entry in range(len(row_columns)):
            row_residuals[entry] += coefficient * column_factor[np.uint32(row_columns[entry])]


@fastmath_kernel(*VECTORIZATION_FLAGS)
def _solve_factor(
    row_factor: np.ndarray,
    column_factor: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    residuals: np.ndarray,
    regularization: np.ndarray,
) -> None:
    """Overwrite `row_factor` with each row's ridge fit of `residuals` on `column_factor`."""
    for row in range(len(row_factor)):
        row_columns = indices[indptr[row] : indptr[row + 1]]
        row_residuals = residuals[indptr[row] : indptr[row + 1]]
        dot_product = np.float32(0)
        squared_norm = np.float32(0)
        for entry in range(len(row_columns)):
            regressor = column_factor[np.uint32(row_columns[entry])]
            dot_product += row_residuals[entry] * regressor
            squared_norm += regressor * regressor
        solution = dot_product / (squared_norm + regularization[row])
        if abs(solution) < MIN_FACTOR_MAGNITUDE:
            solution = np.copysign(MIN_FACTOR_MAGNITUDE, solution)
        row_factor[row] = solution
