import numpy as np
import pytest
from numba import njit

from scorbench_models.scor.kernels import vectors


def test_vector_intrinsics_match_numpy():
    @njit
    def apply_intrinsics(values, signs, out):
        left = vectors.load_vector(values, 0)
        right = vectors.load_vector(values, 11)
        left += 2
        quotient = (left * right - 3) / vectors.sqrt(1 + right * right)
        vectors.store_vector(out, 0, quotient + vectors.broadcast(0.5))
        selected = vectors.select_where_positive(vectors.load_vector(signs, 1), right, 0)
        vectors.store_vector(out, 8, selected)
        vectors.store_vector(out, 16, vectors.sum_eight_vectors(values, 8))
        return vectors.sum_lanes(right)

    values = np.random.default_rng(0).normal(size=72).astype(np.float32)
    signs = np.array([1, -1, 0] * 3, np.int8)
    actual = np.empty((3, 8), np.float32)
    actual_sum = apply_intrinsics(values, signs, actual)

    left = values[:8] + 2
    right = values[11:19]
    expected = [
        (left * right - 3) / np.sqrt(1 + right * right) + 0.5,
        np.where(signs[1:] > 0, right, 0),
        values[8:].reshape(8, 8).sum(axis=1),
    ]
    assert actual_sum == pytest.approx(right.sum(), abs=1e-5)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("lane_count", [16, 40])
def test_wide_vector_intrinsics_match_numpy(lane_count):
    @njit
    def apply_intrinsics(values, width, accumulator):
        vector = vectors.load_vector(values, 3, width)
        rounded = vectors.rint(100 * vector + vectors.broadcast(0.25, width))
        vectors.accumulate_int32(accumulator, 1, rounded)
        return vectors.sum_lanes(vector), vectors.sum_lanes(vectors.fold_lanes(vector * vector))

    values = np.random.default_rng(0).normal(size=50).astype(np.float32)
    accumulator = np.full(lane_count + 2, 7, np.int32)
    actual_sums = apply_intrinsics(values, vectors.encode_width(lane_count), accumulator)

    vector = values[3 : 3 + lane_count]
    assert actual_sums == pytest.approx((vector.sum(), vector @ vector), abs=1e-4)
    assert accumulator.tolist() == [7, *(7 + np.rint(100 * vector + 0.25)), 7]


def test_to_aligned_rows_aligns_and_pads_with_zeros():
    aligned_rows = vectors.to_aligned_rows(np.ones((5, 11)))
    assert aligned_rows.ctypes.data % 64 == 0
    assert aligned_rows.tolist() == [[1] * 11 + [0] * 5] * 5
