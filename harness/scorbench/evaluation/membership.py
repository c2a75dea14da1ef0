"""The sweeps and experiments that use a run."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class SweepMembership:
    """The sweeps and experiments that use a run.

    It is derived from the sweeps' manifests when a run is read, and is never stored with the run.

    Attributes:
        sweeps: The command of each sweep, by sweep name.
        experiments: The command that executed each experiment, by experiment name.
    """

    sweeps: dict[str, str] = field(default_factory=dict)
    experiments: dict[str, str] = field(default_factory=dict)
