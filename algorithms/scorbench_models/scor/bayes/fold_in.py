"""Fold-in for Bayesian SCoR: a short Langevin chain per window, with all items held fixed."""

from typing import NamedTuple

import numpy as np

from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.bayes.chain import MarkovChain
from scorbench_models.scor.bayes.features import NODES_PER_FEATURE, compute_degree_weights
from scorbench_models.scor.bayes.gradients import GradientAccumulator, accumulate_gradients
from scorbench_models.scor.bayes.langevin import Eigenbasis
from scorbench_models.scor.bayes.layout import StateLayout
from scorbench_models.scor.bayes.moments import MomentAccumulator
from scorbench_models.scor.bayes.nodes import NodeSet
from scorbench_models.scor.bayes.trace import Window
from scorbench_models.scor.bayes.user_ratings import UserRatings
from scorbench_models.scor.kernels.narrow_matmul import to_narrow_matrix
from scorbench_models.scor.kernels.scheduler import create_block_counter
from scorbench_models.scor.kernels.vectors import to_aligned_rows

STEP_COUNT = 36
BURN_IN_STEP_COUNT = 8
MOMENTUM = 0.9


class FoldInPrior(NamedTuple):
    """A prior for any user, from a regression of the training users' states on their histories.

    Attributes:
        projection: Items x rank: the leading columns of `SpectralEmbedding.projection`.
        degree_range: The minimum and maximum degree of the training users.
        weights: The regression coefficients, windows x predictors x state columns.
        precision_cholesky: The lower Cholesky factor of the precision of the residuals.
        curvature: The curvature matrix of one rating's log-likelihood.
        variance_gain: The variance of a distance per unit of position variance.
    """

    projection: np.ndarray
    degree_range: np.ndarray
    weights: np.ndarray
    precision_cholesky: np.ndarray
    curvature: np.ndarray
    variance_gain: float

    @classmethod
    def fit(cls, chain: MarkovChain, windows: list[Window]) -> FoldInPrior:
        """Fit one least-squares regression per window.

        Args:
            chain: The chain after its last step.
            windows: The windows after burn-in.
        """
        users = chain.users
        max_rank = len(users.degrees) // NODES_PER_FEATURE
        predictors = _build_predictors(users.degrees, chain.embedding.users[:, :max_rank])
        pseudoinverse = np.linalg.pinv(predictors, rcond=1e-4)
        weights = np.array([pseudoinverse @ window.users.means for window in windows])
        covariance = 1e-6 * np.eye(users.layout.state_size)
        for window, window_weights in zip(windows, weights, strict=True):
            residuals = window.users.means - predictors @ window_weights
            residual_covariance = residuals.T @ residuals / len(residuals)
            window_covariance = residual_covariance + np.diag(window.users.column_variances)
            covariance += window_covariance / len(windows)
        item_positions = windows[-1].items.means[
            chain.items.sample_indices, : chain.dimension_count
        ]
        variance_gains = [window.estimate_variance_gain(chain) for window in windows]
        return cls(
            projection=np.ascontiguousarray(chain.embedding.projection[:, :max_rank]),
            degree_range=np.array([users.degrees.min(), users.degrees.max()]),
            weights=weights,
            precision_cholesky=np.linalg.cholesky(np.linalg.inv(covariance)),
            curvature=users.layout.estimate_curvature(item_positions),
            variance_gain=float(np.mean(variance_gains)),
        )

    def sample_user_rows(
        self,
        layout: StateLayout,
        item_indices: np.ndarray,
        item_rows: np.ndarray,
        level_indices: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return one user's posterior rows, windows x columns.

        Each window is sampled as a separate node that rates that window's copy of the items.

        Args:
            layout: The meaning of a user's columns.
            item_indices: The items that the user rated.
            item_rows: The rows of those items, items x columns x padded windows.
            level_indices: The level of each of the user's ratings.
            rng: The generator for the integrator's noise.
        """
        window_count = len(self.weights)
        degree = len(item_indices)
        prior_means = self._predict_prior_means(item_indices)
        nodes = NodeSet(layout, prior_means, np.full(window_count, degree), rng)
        basis = Eigenbasis.from_precision(self.precision_cholesky, self.curvature)
        nodes.integrator.set_prior(
            basis, to_narrow_matrix(prior_means), nodes.states, ThreadPool(1)
        )

        rows_by_window = item_rows.transpose(2, 0, 1)[:window_count]
        fixed_rows = to_aligned_rows(rows_by_window.reshape(-1, item_rows.shape[1]))
        ratings = UserRatings(
            indptr=np.arange(window_count + 1) * degree,
            item_indices=np.arange(len(fixed_rows), dtype=np.uint32),
            level_indices=np.tile(level_indices, window_count),
        )
        unused_item_gradients = GradientAccumulator.allocate(1, fixed_rows, max_degree=1)
        accumulator = MomentAccumulator(nodes.states.shape)
        for step in range(STEP_COUNT):
            accumulate_gradients(
                create_block_counter(),
                0,
                ratings,
                nodes.rows,
                fixed_rows,
                nodes.row_gradients,
                unused_item_gradients,
                layout.dimension_count,
            )
            update_nodes = nodes.create_update_task(MOMENTUM)
            update_nodes()
            if step >= BURN_IN_STEP_COUNT:
                accumulator.add_sample(nodes.states)
        sample_count = STEP_COUNT - BURN_IN_STEP_COUNT
        moments = accumulator.compute_moments(
            sample_count, layout.dimension_count, layout.state_size
        )
        return layout.convert_moments_to_rows(
            moments.means, moments.node_variances, self.variance_gain
        )

    def _predict_prior_means(self, item_indices: np.ndarray) -> np.ndarray:
        """Return the windows x state columns prior means of a user who rated `item_indices`."""
        degrees = np.array([len(item_indices)])
        projection_sum = self.projection[item_indices].sum(axis=0, keepdims=True)
        embedding = compute_degree_weights(degrees) * projection_sum
        return _build_predictors(np.clip(degrees, *self.degree_range), embedding)[0] @ self.weights


def _build_predictors(degrees: np.ndarray, embedding: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(degrees)), np.log(degrees), embedding]).astype(np.float32)
