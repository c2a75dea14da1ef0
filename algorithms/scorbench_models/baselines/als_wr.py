"""Alternating least squares with biases and degree-weighted regularization (ALS-WR)."""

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
from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.jit import fastmath_kernel
from scorbench_models.runtime.threads import ThreadPool


@dataclass(kw_only=True, eq=False)
class ALSWR(FoldInFactorModel):
    """Alternating least squares with weighted regularization (Zhou et al. 2008), plus biases.

    ```
    r = mean + b_u + b_i + p_u . q_i
    regularizer of a user or item = (penalty * degree + damping) |factors|^2 + damping * bias^2
    ```

    Args:
        dimensions: The number of latent factors per user and item.
        iterations: The number of iterations, each of which solves for all users, then all items.
        penalty: The L2 regularization weight of the factors, per rating.
        damping: The constant L2 regularization weight of the factors and biases.
    """

    dimensions: int = setting(31, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(10, low=1, high=MAX_ITERATIONS)
    penalty: float = setting(0.07, low=0)
    damping: float = setting(3.0, above=0)

    @override
    def memory_needed(self, train: Ratings) -> int:
        return 40 * len(train) + 3 * compute_factor_bytes(train, self.dimensions + 1)

    @override
    def learn(self, train: Ratings) -> None:
        global_mean = self.fallback_.mean
        centered_ratings = train.values - np.float32(global_mean)
        ratings_by_user = Adjacency.from_edges(train.users, train.items, centered_ratings)
        ratings_by_item = Adjacency.from_edges(train.items, train.users, centered_ratings)
        # Each row contains the factors, followed by the bias.
        rng = np.random.default_rng(self.seed)
        user_parameters = np.zeros((train.n_users, self.dimensions + 1), dtype=np.float32)
        item_parameters = initialize_factors(rng, 0.1, train.n_items, self.dimensions + 1)
        item_parameters[:, -1] = self.fallback_.items
        with ThreadPool(self.threads) as thread_pool:
            for iteration in range(1, self.iterations + 1):
                self._solve_rows(user_parameters, item_parameters, ratings_by_user, thread_pool)
                self._solve_rows(item_parameters, user_parameters, ratings_by_item, thread_pool)
                self.store_factors(
                    user_factors=user_parameters[:, :-1],
                    item_factors=item_parameters[:, :-1],
                    user_biases=global_mean + user_parameters[:, -1],
                    item_biases=item_parameters[:, -1],
                )
                self.end_iteration(iteration)

    @override
    def fold_in_users(self, ratings: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        global_mean = self.fallback_.mean
        centered_ratings = ratings.data - np.float32(global_mean)
        parameters = np.zeros((ratings.shape[0], self.dimensions + 1), dtype=np.float32)
        self._solve_rows(
            parameters,
            np.column_stack([self.item_factors_, self.item_biases_]),
            Adjacency(ratings.indptr.astype(np.int64), ratings.indices, centered_ratings),
            ThreadPool(1),
        )
        return parameters[:, :-1], global_mean + parameters[:, -1]

    def _solve_rows(
        self,
        parameters: np.ndarray,
        fixed_parameters: np.ndarray,
        ratings: Adjacency,
        thread_pool: ThreadPool,
    ) -> None:
        """Update each row of `parameters` by ridge regression on `fixed_parameters`."""

        def solve_shard(shard_index: int) -> None:
            _solve_ridge_regressions(
                np.arange(shard_index, len(parameters), self.threads),
                parameters,
                fixed_parameters,
                *ratings,
                float(self.penalty),
                float(self.damping),
            )

        thread_pool.run_tasks(solve_shard, self.threads)


@fastmath_kernel(*VECTORIZATION_FLAGS)
def _solve_ridge_regressions(
    node_indices: np.ndarray,
    parameters: np.ndarray,
    fixed_parameters: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    ratings: np.ndarray,
    regularization_per_rating: float,
    constant_regularization: float,
) -> None:
    """Overwrite the rows `node_indices` of `parameters` with ridge regression coefficients.

    Each node's `ratings` are regressed on the adjacent rows of `fixed_parameters` and an intercept.
    """
    factor_count = parameters.shape[1] - 1  # Also the column index of the bias.
    for node in node_indices:
        start = indptr[node]
        degree = indptr[node + 1] - indptr[node]
        design_matrix = np.empty((degree, factor_count + 1), dtype=np.float32)
        targets = np.empty(degree, dtype=np.float32)
        for row in range(degree):
            adjacent_parameters = fixed_parameters[indices[start + row]]
            for column in range(factor_count):
                design_matrix[row, column] = adjacent_parameters[column]
            design_matrix[row, factor_count] = 1
            targets[row] = ratings[start + row] - adjacent_parameters[factor_count]
        gram = design_matrix.T @ design_matrix
        for column in range(factor_count):
            gram[column, column] += regularization_per_rating * degree + constant_regularization
        gram[factor_count, factor_count] += constant_regularization
        solution = targets @ design_matrix
        _solve_positive_definite_system(gram, solution)
        for column in range(factor_count + 1):
            parameters[node, column] = solution[column]


@fastmath_kernel(*VECTORIZATION_FLAGS)
def _solve_positive_definite_system(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Overwrite `vector` with the solution of `matrix @ x = vector`, and overwrite `matrix` too.

    Gaussian elimination needs no pivoting, because `matrix` is positive definite. `np.linalg.solve`
    takes seconds to compile, and its call overhead exceeds this function's run time.
    """
    equation_count = len(vector)
    for pivot in range(equation_count):
        pivot_row = matrix[pivot]
        for row in range(pivot + 1, equation_count):
            target_row = matrix[row]
            multiplier = pivot_row[row] / pivot_row[pivot]
            for column in range(equation_count):
                target_row[column] -= multiplier * pivot_row[column]
            vector[row] -= multiplier * vector[pivot]
    for pivot in range(equation_count - 1, -1, -1):
        vector[pivot] /= matrix[pivot, pivot]
        for row in range(pivot):
            vector[row] -= matrix[row, pivot] * vector[pivot]
