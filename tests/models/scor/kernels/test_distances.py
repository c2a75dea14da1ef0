import numpy as np
import pytest

from scorbench_models.scor.kernels.distances import compute_distance_matrix, compute_pair_distances


@pytest.mark.parametrize("dimension_count", [1, 7, 8, 40, 43])
def test_distance_kernels_match_numpy_far_from_the_origin(dimension_count):
    rng = np.random.default_rng(0)
    left = 1000 + 20 * rng.random((9, dimension_count), np.float32)
    right = 1000 + 20 * rng.random((21, dimension_count), np.float32)
    expected = np.linalg.norm(left[:, None] - right, axis=2)

    left_indices, right_indices = np.indices(expected.shape).reshape(2, -1)
    actual = compute_pair_distances(left, left_indices, right, right_indices)
    np.testing.assert_allclose(actual, expected.ravel(), rtol=1e-5)

    left_biases = rng.random(9, np.float32)
    right_biases = rng.random(21, np.float32)
    actual_matrix = compute_distance_matrix(left, right, -2, left_biases, right_biases)
    expected_matrix = -2 * expected + np.add.outer(left_biases, right_biases)
    np.testing.assert_allclose(actual_matrix, expected_matrix, atol=5e-3)


def test_compute_pair_distances_rejects_out_of_bounds_index():
    positions = np.zeros((3, 8), np.float32)
    with pytest.raises(IndexError):
        compute_pair_distances(positions, np.array([3]), positions, np.array([0]))
