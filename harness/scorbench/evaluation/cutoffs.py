"""The list lengths at which top-N metrics are computed."""

from collections.abc import Iterable

DEFAULT_CUTOFF = 10
MAX_CUTOFF = 1000


def sort_cutoffs(cutoffs: Iterable[int]) -> list[int]:
    """Return the cutoffs with the primary one first: `DEFAULT_CUTOFF`, or else the smallest.

    Args:
        cutoffs: The list lengths, in any order.
    """
    return sorted(cutoffs, key=lambda cutoff: (cutoff != DEFAULT_CUTOFF, cutoff))
