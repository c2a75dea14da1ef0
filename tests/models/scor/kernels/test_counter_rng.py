import numpy as np
from numba import njit

from scorbench_models.scor.kernels.counter_rng import (
    generate_random_bits,
    to_bounded_integer,
    to_unit_float,
)


def test_generate_random_bits_matches_splitmix64_and_is_uniform():
    @njit
    def draw_samples(bounded_integers, unit_floats):
        for index in range(len(bounded_integers)):
            random_bits = generate_random_bits(0, index + 1)
            bounded_integers[index] = to_bounded_integer(random_bits, 7)
            unit_floats[index] = to_unit_float(random_bits)
        return generate_random_bits(0, 1)

    bounded_integers = np.empty(70_000, np.int64)
    unit_floats = np.empty(70_000, np.float32)
    first_output = draw_samples(bounded_integers, unit_floats)
    assert first_output == 0xE220A8397B1DCDAF
    np.testing.assert_allclose(np.bincount(bounded_integers), [10_000] * 7, rtol=0.04)
    np.testing.assert_allclose(np.histogram(unit_floats, 7, (0, 1))[0], 10_000, rtol=0.04)
