"""The properties of a run that are determined after planning and before execution."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class PreflightResult:
    """The properties of a run that depend on its data and on the installed code.

    Attributes:
        fingerprint: A hash of the data's content, or "" if the data has not been read.
        has_ratings: Whether the protocol's data has explicit ratings.
        skip_reason: Why the run is skipped, usually because the data is unavailable; or "".
        estimated_seconds: A rough estimate of the run's duration, used only for scheduling.
        estimated_bytes: An estimate of the peak memory of the process that executes the run.
        versions: The library versions and code hashes that can change the result, by name.
        extra_code_hashes: The hashes of the code that only adds measurements, by name.
    """

    fingerprint: str = ""
    has_ratings: bool = True
    skip_reason: str = ""
    estimated_seconds: float = 0.0
    estimated_bytes: int = 0
    versions: dict[str, str] = field(default_factory=dict)
    extra_code_hashes: dict[str, str] = field(default_factory=dict)

    def with_versions(
        self, versions: dict[str, str], extra_code_hashes: dict[str, str]
    ) -> PreflightResult:
        """Return a copy with `versions` and `extra_code_hashes` replaced.

        Args:
            versions: The library versions and code hashes that enter the run's key.
            extra_code_hashes: The code hashes of the custom metrics and the annotations.
        """
        return replace(self, versions=versions, extra_code_hashes=extra_code_hashes)
