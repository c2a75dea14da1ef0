import numpy as np
import pytest

from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.bayes.features import NodeFeatures
from scorbench_models.scor.bayes.prior import HierarchicalPrior
from scorbench_models.scor.kernels.narrow_matmul import to_narrow_matrix


def test_sample_precision_recovers_covariance_and_shrinks_irrelevant_features():
    rng = np.random.default_rng(0)
    columns = np.linalg.qr(np.c_[np.ones(4000), rng.normal(size=(4000, 20))])[0].astype(np.float32)
    expected_means = columns[:, 1:11] @ rng.normal(0, 20, (10, 2))
    expected_covariance = np.array([[1.0, 0.6], [0.6, 2.0]])
    states = expected_means + rng.multivariate_normal([0, 0], expected_covariance, 4000)
    features = NodeFeatures(columns, group_indices=np.repeat([0, 1, 2], [1, 10, 10]))
    prior = HierarchicalPrior(features, np.ones(2), np.full(2, 4.0), rng)
    for _ in range(60):
        actual_means, scatter = prior.sample_means(to_narrow_matrix(states), ThreadPool(1))
        prior.sample_precision(scatter)
    actual_covariance = np.linalg.inv(prior.precision_cholesky @ prior.precision_cholesky.T)
    assert actual_covariance == pytest.approx(expected_covariance, abs=0.15)
    assert np.std(actual_means[:, :2] - expected_means) < 0.15 * np.std(expected_means)
    assert prior.shrinkage[-1] > 20 * prior.shrinkage[1]
