import numpy as np

from scorbench_models.baselines.levels import discretize_ratings


def test_discretize_ratings_returns_nonempty_bins_above_max_level_count():
    level_indices, level_means = discretize_ratings(np.array([1.0, 1.5, 5.0, 4.5, 4.0]), 4)
    assert level_indices.tolist() == [0, 0, 1, 1, 1]
    assert level_means.tolist() == [1.25, 4.5]
