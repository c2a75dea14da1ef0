import numpy as np

from scorbench_models.scor.bayes.timeline import Timeline


def test_compute_decayed_sums_matches_reference_formula():
    rng = np.random.default_rng(0)
    time_scales = np.array([0.5, 10])
    node_indices = rng.integers(4, size=60)
    times = rng.integers(20, size=60).astype(float)
    values = rng.random(60)
    query_nodes = rng.integers(-1, 5, size=40)
    query_times = rng.integers(-3, 25, size=40).astype(float)
    times[0] = np.nan
    query_times[0] = np.nan

    timeline = Timeline.from_entries(node_indices, 5, times, values[:, None])
    actual = timeline.compute_decayed_sums(query_nodes, query_times, time_scales)

    time_differences = np.abs(query_times[:, None] - times)
    weights = np.nan_to_num(np.exp(-time_differences / time_scales[:, None, None]))
    expected = weights * (query_nodes[:, None] == node_indices) @ values
    np.testing.assert_allclose(actual[0].T, expected, atol=1e-6)
