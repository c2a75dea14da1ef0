import numpy as np
from scipy import sparse

from scorbench_models.numerics.linear_algebra import compute_randomized_svd
from scorbench_models.runtime.threads import ThreadPool


def test_compute_randomized_svd_matches_full_svd():
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(2000, 30)) * 0.7 ** np.arange(30)).astype(np.float32)
    actual_values, actual_vectors = compute_randomized_svd(
        sparse.csr_array(matrix), 10, 3, rng, ThreadPool(1)
    )
    _, expected_values, expected_vectors = np.linalg.svd(matrix, full_matrices=False)
    np.testing.assert_allclose(actual_values[:5], expected_values[:5], rtol=1e-3)
    cosines = expected_vectors[:5] @ actual_vectors[:, :5]
    np.testing.assert_allclose(np.abs(cosines), np.eye(5), atol=1e-2)
