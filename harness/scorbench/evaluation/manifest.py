"""A sweep's manifest: its command, its requested measurements, and the keys of its runs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scorbench.evaluation.measurements import Measurements
from scorbench.evaluation.record import Run


@dataclass(frozen=True)
class ManifestEntry:
    """A sweep's reference to one run.

    Attributes:
        key: The run's key.
        measurements: The measurements that the sweep requested. The run may have more.
        experiment: The experiment under which the run is selected, or "".
        run_id: The stored run that the sweep executed or reused, or "" until the sweep has ended.
            If it is empty or that run is deleted, a finished run with the same key is used.
    """

    key: str
    measurements: Measurements
    experiment: str
    run_id: str = ""

    @classmethod
    def from_run(cls, run: Run, experiment: str) -> ManifestEntry:
        """Create an entry that requests all measurements of a run.

        Args:
            run: The run to refer to.
            experiment: The experiment under which the run is selected, or "".
        """
        return cls(run.key, run.measurements, experiment, run.id)


@dataclass(frozen=True, eq=False)
class Manifest:
    """The definition of a sweep. With its runs, it determines the sweep's tables and report.

    Attributes:
        name: The sweep's name, unique in a store.
        command: The command line or the `compare` call, as text.
        entries: Its runs, in the sweep's order. A deleted sweep has none.
        objective: The primary metric, or "" for the default.
        executed_at: When the sweep was last executed, in nanoseconds since the epoch.
        data_files: The absolute paths of each data set that is a user's file, by data set name:
            the data file, then the test file if there is one.
        read_options: The `read` options that were set, by data set name. A reused run has those
            of the sweep that executed it, which may have read the same data from another file.
        config_directory: The absolute path of the user's configs, if any.
    """

    name: str
    command: str
    entries: tuple[ManifestEntry, ...]
    objective: str = ""
    executed_at: int = 0
    data_files: dict[str, list[Path]] = field(default_factory=dict)
    read_options: dict[str, dict[str, Any]] = field(default_factory=dict)
    config_directory: Path | None = None
