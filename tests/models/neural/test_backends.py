import numpy as np
import pytest
from scipy import sparse

from scorbench_models.neural.backends import NUMPY_BACKEND, TorchBackend

pytest.importorskip("torch")

RNG = np.random.default_rng(0)
MATRIX = RNG.standard_normal((5, 8), dtype=np.float32)
MATRIX[2] = 0


@pytest.mark.parametrize("method_name", ["normalize", "softmax", "relu", "tanh", "apply_dropout"])
def test_elementwise_and_row_operations_agree_between_backends(method_name):
    backend = TorchBackend("cpu", dropout=0, seed=0)
    actual = getattr(NUMPY_BACKEND, method_name)(MATRIX)
    assert actual.dtype == np.float32
    expected = getattr(backend, method_name)(backend.convert(MATRIX)).numpy()
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_multiply_sparse_matches_dense_product_in_both_backends():
    pattern = sparse.csr_matrix([[0, 1, 0, 1, 0], [0, 0, 0, 0, 0], [1, 0, 0, 0, 0], [0] * 5])
    values = np.float32([2, 3, 4])
    expected = [2 * MATRIX[1] + 3 * MATRIX[3], np.zeros(8), 4 * MATRIX[0], np.zeros(8)]
    for backend in (NUMPY_BACKEND, TorchBackend("cpu", dropout=0, seed=0)):
        actual = backend.multiply_sparse(pattern, backend.convert(values), backend.convert(MATRIX))
        np.testing.assert_allclose(actual.tolist(), expected, atol=1e-6)


def test_apply_dropout_zeroes_given_fraction_and_preserves_mean():
    backend = TorchBackend("cpu", dropout=0.2, seed=0)
    actual = backend.apply_dropout(backend.convert(np.ones(20_000, np.float32))).numpy()
    assert np.mean(actual == 0) == pytest.approx(0.2, abs=0.01)
    assert actual.mean() == pytest.approx(1, abs=0.02)
