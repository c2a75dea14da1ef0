"""A counter-based random number generator, whose output is independent of thread scheduling."""

import numpy as np

from scorbench_models.numerics.jit import inlined


def draw_rng_key(rng: np.random.Generator) -> int:
    """Draw a key for `generate_random_bits`.

    Args:
        rng: The generator to draw from.
    """
    return int(rng.integers(2**62))


@inlined
def generate_random_bits(key: int, counter: int) -> np.uint64:
    """Return 64 random bits from the SplitMix64 generator.

    Args:
        key: The generator's initial state.
        counter: The index of the output in the generator's sequence.
    """
    bits = np.uint64(key) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def to_bounded_integer(random_bits: np.uint64, upper_bound: int) -> np.int64:
    """Convert the upper 32 of `random_bits` to a uniform integer in `range(upper_bound)`.

    Args:
        random_bits: An output of `generate_random_bits`.
        upper_bound: The exclusive upper bound.
    """
    return np.int64(((random_bits >> np.uint64(32)) * np.uint64(upper_bound)) >> np.uint64(32))


@inlined
def to_unit_float(random_bits: np.uint64) -> np.float32:
    """Convert the lower 24 of `random_bits` to a uniform float in [0, 1).

    Args:
        random_bits: An output of `generate_random_bits`.
    """
    return np.float32(np.int32(random_bits & np.uint64(2**24 - 1))) * np.float32(2.0**-24)
