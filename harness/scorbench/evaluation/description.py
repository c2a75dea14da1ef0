"""The JSON-compatible description of a run, and the keys that identify it."""

from dataclasses import dataclass, field
from typing import Any

from scorbench.evaluation.hashing import to_canonical_json
from scorbench.evaluation.measurements import Measurements
from scorbench.evaluation.titles import format_conditions, format_model, format_protocol

# These entries of `versions` are recorded, but cannot change a result by themselves.
INFORMATIONAL_VERSIONS = ("scorbench", "python")


@dataclass(frozen=True, kw_only=True, eq=False)
class RunDescription:
    """The inputs of a run, which are known before it is executed.

    Attributes:
        dataset: The data set's name.
        dataset_label: The data set's display name.
        source_hash: A hash of the data's location and read options.
        read_options: The non-default `read` options.
        fingerprint: A hash of the data's content, or "" if the data was unavailable.
        credit: The data set's attribution.
        is_synthetic: Whether the data was generated.
        protocol: The split's class name and settings, and the filters such as `k_core`.
        split: The split's description, such as "80/20 hold-out".
        seed: The random seed of the split, the tuning and the model.
        fold: The index of the cross-validation fold.
        algorithm: The algorithm's name.
        label: The algorithm's display name.
        note: The algorithm's one-line description.
        settings: The model's hyperparameters before tuning.
        changed_settings: The hyperparameters that differ from the algorithm's YAML file.
        tuning: The tuning method, trial count and search space. Empty if the run is not tuned.
        reads_time: Whether the model uses timestamps.
        key: A hash of the configuration, the data and the code, by which sweeps reuse the run.
        threads: The thread count of the final fit.
        extras: The optional measurements: "top_n", "annotations", both or neither.
        cutoffs: The list lengths of the top-N metrics.
        extra_code_hashes: The code hash of each custom metric and of the annotations, by name.
        is_external: Whether another program computed the predictions or recommendations.
        versions: The library versions and code hashes, by name.
    """

    dataset: str
    dataset_label: str
    source_hash: str
    read_options: dict[str, Any] = field(default_factory=dict)
    fingerprint: str = ""
    credit: str = ""
    is_synthetic: bool = False

    protocol: dict[str, Any]
    split: str
    seed: int
    fold: int = 0

    algorithm: str
    label: str
    note: str = ""
    settings: dict[str, Any]
    changed_settings: dict[str, Any] = field(default_factory=dict)
    tuning: dict[str, Any] = field(default_factory=dict)
    reads_time: bool = False

    key: str = ""
    threads: int = 1
    extras: list[str] = field(default_factory=list)
    cutoffs: list[int] = field(default_factory=list)
    extra_code_hashes: dict[str, str] = field(default_factory=dict)
    is_external: bool = False
    versions: dict[str, str] = field(default_factory=dict)

    @property
    def variant_key(self) -> str:
        """The JSON of `algorithm`, `settings` and `tuning`, which identifies a table row."""
        return to_canonical_json([self.algorithm, self.settings, self.tuning])

    @property
    def configuration_key(self) -> str:
        """The JSON of `dataset`, `protocol`, `seed`, `fold` and `variant_key`."""
        return to_canonical_json(
            [self.dataset, self.protocol, self.seed, self.fold, self.variant_key]
        )

    @property
    def code_key(self) -> str:
        """The JSON of `versions`, without the entries in `INFORMATIONAL_VERSIONS`."""
        relevant_versions = {
            name: version
            for name, version in self.versions.items()
            if name not in INFORMATIONAL_VERSIONS
        }
        return to_canonical_json(relevant_versions)

    @property
    def measurements(self) -> Measurements:
        """The run's `extras`, `cutoffs` and `extra_code_hashes`, as one object."""
        return Measurements(frozenset(self.extras), frozenset(self.cutoffs), self.extra_code_hashes)

    @property
    def title(self) -> str:
        """The run's name in the terminal and in MLflow: its model, data set and protocol."""
        model_text = format_model(self.algorithm, self.changed_settings, bool(self.tuning))
        protocol_text = format_protocol(self.split, self.protocol, self.seed, self.fold)
        return f"{model_text} on {self.dataset}, {protocol_text}"

    @property
    def conditions(self) -> list[str]:
        """A phrase for each non-default protocol setting other than the split."""
        return format_conditions(self.protocol)
