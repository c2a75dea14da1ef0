"""The optional measurements of a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Measurements:
    """The optional measurements on a fitted model. They are not part of the run's key.

    Attributes:
        extras: A subset of "top_n" and "annotations".
        cutoffs: The list lengths of the top-N metrics.
        extra_code_hashes: The code hash of each custom metric and of the annotations, by name.
    """

    extras: frozenset[str] = frozenset()
    cutoffs: frozenset[int] = frozenset()
    extra_code_hashes: Mapping[str, str] = field(default_factory=dict)

    def is_superset_of(self, other: Measurements) -> bool:
        """Return whether these measurements are a superset of `other`.

        Args:
            other: The measurements to test, typically those that a sweep requests.
        """
        return (
            other.extras <= self.extras
            and other.cutoffs <= self.cutoffs
            and other.extra_code_hashes.items() <= self.extra_code_hashes.items()
        )

    def merge(self, other: Measurements) -> Measurements:
        """Return the union of these measurements and `other`.

        Args:
            other: The measurements to add. Its code hash takes precedence for a shared name.
        """
        return Measurements(
            self.extras | other.extras,
            self.cutoffs | other.cutoffs,
            {**self.extra_code_hashes, **other.extra_code_hashes},
        )
