import numpy as np
import pytest
from numba import njit

from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.bayes.chain import MOMENTUM, PRIOR_UPDATE_INTERVAL
from scorbench_models.scor.bayes.langevin import (
    MAX_STEP_SIZE,
    Eigenbasis,
    LangevinIntegrator,
    update_states,
    update_velocities,
)
from scorbench_models.scor.kernels.narrow_matmul import to_narrow_matrix

NODE_COUNT = 3000


@njit
def run_integrator_step(arrays, gradients, states, step_size, rng_key):
    update_velocities(arrays, gradients, step_size, 0, len(states))
    update_states(arrays, states, step_size, MOMENTUM, rng_key, 0, len(states))


def sample_gaussian_posterior(true_curvature, assumed_curvature, step_count):
    """Return the integrator and the states after `step_count` steps on a normal posterior.

    The prior is standard normal, and the likelihood has mean 1 and precision `true_curvature`. The
    mass matrices use `assumed_curvature`.
    """
    rng = np.random.default_rng(0)
    integrator = LangevinIntegrator(np.ones(NODE_COUNT), state_size=2)
    states = to_narrow_matrix(np.zeros((NODE_COUNT, 2)))
    prior_means = to_narrow_matrix(np.zeros((NODE_COUNT, 2)))
    basis = Eigenbasis.from_precision(np.eye(2), assumed_curvature)
    integrator.set_prior(basis, prior_means, states, ThreadPool(1))
    for step in range(step_count):
        gradients = to_narrow_matrix((1 - states[:, :2]) @ true_curvature)
        run_integrator_step(
            integrator.arrays, gradients, states, integrator.step_size, rng.integers(2**62)
        )
        if step % PRIOR_UPDATE_INTERVAL == 0:
            integrator.adapt_step_size()
    return integrator, states[:, :2]


@pytest.mark.parametrize("mass_divisor", [1, 50])
def test_integrator_matches_analytic_posterior_moments_with_underestimated_masses(mass_divisor):
    curvature = np.array([[30.0, 12.0], [12.0, 8.0]])
    _, states = sample_gaussian_posterior(curvature, curvature / mass_divisor, step_count=600)
    expected_covariance = np.linalg.inv(np.eye(2) + curvature)
    expected_mean = expected_covariance @ curvature.sum(axis=1)
    assert states.mean(axis=0) == pytest.approx(expected_mean, abs=0.03)
    assert np.cov(states.T) == pytest.approx(expected_covariance, rel=0.12)


def test_adapt_step_size_shrinks_step_at_high_temperature_and_then_restores_it():
    integrator, _ = sample_gaussian_posterior(np.eye(2), np.eye(2), step_count=30)
    initial_step_size = integrator.step_size
    integrator.arrays.velocities[:] *= 1.2
    integrator.adapt_step_size()
    assert integrator.step_size < initial_step_size
    assert np.mean(integrator.arrays.velocities[:, :2] ** 2) == pytest.approx(1, abs=1e-3)
    for _ in range(100):
        integrator.adapt_step_size()
    assert integrator.step_size == MAX_STEP_SIZE
