import numpy as np
import pytest

from scorbench_models.scor.kernels.narrow_matmul import (
    allocate_narrow_matrix,
    multiply_narrow,
    multiply_transposed_narrow,
    to_narrow_matrix,
)


@pytest.mark.parametrize(
    ("row_count", "inner_size", "column_count"), [(1, 1, 1), (13, 50, 33), (6, 7, 80)]
)
def test_multiply_narrow_and_transposed_variant_match_numpy_matmul(
    row_count, inner_size, column_count
):
    rng = np.random.default_rng(0)
    left = rng.random((row_count, inner_size), np.float32)
    right = rng.random((inner_size, column_count))
    expected = left @ right

    out = allocate_narrow_matrix(row_count, column_count)
    actual = multiply_narrow(left, to_narrow_matrix(right), out)
    np.testing.assert_allclose(actual[:, :column_count], expected, rtol=1e-5)
    actual = multiply_transposed_narrow(left.T.copy(), to_narrow_matrix(right))
    np.testing.assert_allclose(actual[:, :column_count], expected, rtol=1e-5)
