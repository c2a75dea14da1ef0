"""Fold-in for myFM: the conditional posterior mean of a user's vector in one Gibbs sample."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr

from scorbench_models.baselines.fold_in import solve_ridge_regressions

COVARIANCE_JITTER = 1e-4  # With fewer users than dimensions, the covariance is singular.


class UserPrior(NamedTuple):
    """The normal prior of a user's factors and bias, which include their implicit features.

    Attributes:
        mean: The mean of the factors, followed by that of the bias.
        precision: The inverse covariance, multiplied by the noise variance of a latent score.
    """

    mean: np.ndarray
    precision: np.ndarray

    @classmethod
    def from_users(cls, user_parameters: np.ndarray, noise_variance: float) -> UserPrior:
        """Estimate the prior from the training users, whose parameters are posterior draws.

        Args:
            user_parameters: A users x (dimensions + 1) matrix.
            noise_variance: The variance of a latent score.
        """
        covariance = np.cov(user_parameters, rowvar=False, bias=True)
        covariance += COVARIANCE_JITTER * np.eye(len(covariance))
        precision = max(noise_variance, COVARIANCE_JITTER) * np.linalg.inv(covariance)
        return cls(user_parameters.mean(axis=0), precision)

    def estimate_parameters(self, targets: sparse.csr_array, regressors: np.ndarray) -> np.ndarray:
        """Return the posterior mean of each user's factors and bias.

        Args:
            targets: A users x items matrix of latent scores, minus the item biases.
            regressors: For each item, the factors and 1.
        """
        return solve_ridge_regressions(targets, regressors, self.precision, self.mean)


def compute_expected_latent_scores(
    means: np.ndarray, level_indices: np.ndarray, cutpoints: np.ndarray
) -> np.ndarray:
    """Return the mean of each unit-variance normal, truncated to the interval of its level.

    Args:
        means: The mean of each latent score before its level is observed.
        level_indices: The observed level of each score.
        cutpoints: The ascending thresholds between the levels.
    """
    edges = np.concatenate([[-np.inf], cutpoints, [np.inf]])
    lower = edges[level_indices] - means
    upper = edges[level_indices + 1] - means
    # The distribution function is precise in the left tail, so right intervals are reflected.
    is_reflected = lower > 0
    left = np.where(is_reflected, -upper, lower)
    right = np.where(is_reflected, -lower, upper)
    log_masses = log_ndtr(right) + np.log1p(-np.exp(log_ndtr(left) - log_ndtr(right)))
    density_ratios = np.exp(-(lower**2) / 2 - log_masses) - np.exp(-(upper**2) / 2 - log_masses)
    return means + density_ratios / np.sqrt(2 * np.pi)
