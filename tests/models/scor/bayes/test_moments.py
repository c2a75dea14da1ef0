import numpy as np

from scorbench_models.scor.bayes.moments import StateMoments


def test_merge_returns_moments_of_all_steps():
    states = np.random.default_rng(0).normal(np.arange(12)[:, None, None], 1, (12, 5, 3))
    first_half_moments, second_half_moments = (
        StateMoments.from_variances(2, half_states.mean(axis=0), half_states.var(axis=0))
        for half_states in np.split(states, 2)
    )
    actual = first_half_moments.merge(second_half_moments)
    variances = states.var(axis=0)
    assert np.allclose(actual.means, states.mean(axis=0))
    assert np.allclose(actual.node_variances.T, [variances[:, :2].sum(axis=1), variances[:, 2]])
    assert np.allclose(actual.column_variances, variances.mean(axis=0))
