"""The hierarchical prior of one partition's states, updated by Gibbs sampling."""

import numpy as np

from scorbench_models.runtime.threads import ThreadPool, split_evenly
from scorbench_models.scor.bayes.features import NodeFeatures
from scorbench_models.scor.kernels.narrow_matmul import (
    allocate_narrow_matrix,
    multiply_narrow,
    multiply_transposed_narrow,
    to_narrow_matrix,
)

OVERRELAXATION = 0.8  # Consecutive samples of the weights are anticorrelated by this factor.
INITIAL_SHRINKAGE = 0.2
INTERCEPT_VARIANCE = 25.0  # The prior variance of the partition's mean, relative to a node's.


class HierarchicalPrior:
    """A multivariate normal prior with mean `features @ weights` and a full precision matrix.

    Each row of the weights is normal, with that precision times the shrinkage of its feature group.
    The precision has a Wishart hyperprior.

    Args:
        features: The design matrix of the prior mean.
        variances: The hyperprior's variance for each state column.
        pseudo_counts: The weight of each of `variances`, as a number of nodes.
        rng: The generator for the Gibbs samples.
    """

    def __init__(
        self,
        features: NodeFeatures,
        variances: np.ndarray,
        pseudo_counts: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        node_count, feature_count = features.columns.shape
        self.features = features
        self.rng = rng
        self.hyperprior_scatter = np.diag(variances * pseudo_counts)
        self.degrees_of_freedom = node_count + feature_count + len(variances) + pseudo_counts.mean()
        self.precision_cholesky = np.diag(variances**-0.5)  # Lower triangular.
        self.weights = np.zeros((feature_count, len(variances)))
        self.shrinkage = np.full(feature_count, INITIAL_SHRINKAGE)
        self.shrinkage[0] = 1 / (INTERCEPT_VARIANCE * node_count)

    def sample_means(
        self, states: np.ndarray, thread_pool: ThreadPool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Sample the weights from their conditional posterior.

        Args:
            states: The current states, as a narrow matrix.
            thread_pool: The threads that process the blocks of nodes.

        Returns:
            The prior mean of each node as a narrow matrix, and the scatter matrix of the states
            around those means.
        """
        state_size = len(self.precision_cholesky)
        columns = self.features.columns
        node_blocks = split_evenly(len(states))
        projections = thread_pool.map_sum(
            lambda block: multiply_transposed_narrow(columns[block], states[block]), node_blocks
        )
        # The columns are orthonormal, so the ridge regression is diagonal.
        variance_factors = 1 / (1 + self.shrinkage[:, None])
        mean_weights = variance_factors * projections[:, :state_size]
        noise = self.rng.standard_normal(mean_weights.shape) @ np.linalg.inv(
            self.precision_cholesky
        )
        noise *= np.sqrt(variance_factors * (1 - OVERRELAXATION**2))
        self.weights = mean_weights + OVERRELAXATION * (mean_weights - self.weights) + noise

        prior_means = allocate_narrow_matrix(*states.shape)
        narrow_weights = to_narrow_matrix(self.weights)

        def compute_block_scatter(block: slice) -> np.ndarray:
            block_means = multiply_narrow(columns[block], narrow_weights, prior_means[block])
            residuals = states[block] - block_means
            return multiply_transposed_narrow(residuals, residuals)

        scatter = thread_pool.map_sum(compute_block_scatter, node_blocks)
        return prior_means, scatter[:state_size, :state_size]

    def sample_precision(self, residual_scatter: np.ndarray) -> None:
        """Sample the precision matrix, and then the shrinkage of each feature group.

        Args:
            residual_scatter: The scatter matrix from `sample_means`.
        """
        state_size = len(self.precision_cholesky)
        scatter = self.hyperprior_scatter + residual_scatter
        scatter += self.weights.T @ (self.shrinkage[:, None] * self.weights)
        bartlett_factor = np.tril(self.rng.standard_normal((state_size, state_size)), -1)
        chi_squares = self.rng.chisquare(self.degrees_of_freedom - np.arange(state_size))
        np.fill_diagonal(bartlett_factor, np.sqrt(chi_squares))
        self.precision_cholesky = np.linalg.cholesky(np.linalg.inv(scatter)) @ bartlett_factor

        group_indices = self.features.group_indices
        squared_norms = np.square(self.weights @ self.precision_cholesky).sum(axis=1)
        group_squared_norms = np.bincount(group_indices, squared_norms)
        group_sizes = np.bincount(group_indices)
        group_shrinkage = self.rng.chisquare(1 + state_size * group_sizes) / (
            1 + group_squared_norms
        )
        self.shrinkage[1:] = group_shrinkage[group_indices[1:]]
