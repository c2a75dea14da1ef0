"""Construction of a prepared sweep's manifest and default name."""

from collections.abc import Sequence
from pathlib import Path
from time import time_ns

from scorbench.config.sweep import Sweep
from scorbench.data.user_file import UserFile
from scorbench.evaluation.description import RunDescription
from scorbench.evaluation.description_builder import build_description
from scorbench.evaluation.hashing import hash_json, to_canonical_json
from scorbench.evaluation.manifest import Manifest, ManifestEntry
from scorbench.evaluation.spec import Spec

MAX_NAME_PREFIX_LENGTH = 40
NAME_HASH_LENGTH = 6


def build_manifest(sweep: Sweep, command: str, config_directory: Path | None) -> Manifest:
    """Return the manifest of a sweep, without run ids.

    Args:
        sweep: The prepared sweep.
        command: The command line or the `compare` call, as text.
        config_directory: The directory of the user's configs, if any.
    """
    config_directory = config_directory.resolve() if config_directory else None
    descriptions = [build_description(spec) for spec in sweep.specs]
    entries = tuple(
        ManifestEntry(description.key, description.measurements, sweep.experiment)
        for description in descriptions
    )
    data_files = {}
    for spec in sweep.specs:
        if isinstance(spec.source, UserFile):
            paths = (spec.source.path, spec.source.test)
            data_files[spec.dataset] = [path for path in paths if path]
    return Manifest(
        name=sweep.name or _build_default_name(sweep, descriptions, config_directory),
        command=command,
        entries=entries,
        objective=sweep.objective or "",
        executed_at=time_ns(),
        data_files=data_files,
        read_options={
            description.dataset: description.read_options for description in descriptions
        },
        config_directory=config_directory,
    )


def _build_default_name(
    sweep: Sweep, descriptions: Sequence[RunDescription], config_directory: Path | None
) -> str:
    """Return `<prefix>-<hash>`, where the hash identifies the specs and data of `sweep`.

    Code and library versions are excluded, so that rerunning after an edit updates the sweep.
    """
    dataset_names = list(dict.fromkeys(spec.dataset for spec in sweep.specs))
    base_name = "_".join(dataset_names[:2]) if sweep.experiment == "default" else sweep.experiment
    base_name = base_name[:MAX_NAME_PREFIX_LENGTH]
    prefix = "".join(character if character.isalnum() else "_" for character in base_name)
    requests = sorted(map(_serialize_request, sweep.specs, descriptions, strict=True))
    request_hash = hash_json([sweep.experiment, config_directory, requests])
    return f"{prefix}-{request_hash[:NAME_HASH_LENGTH]}"


def _serialize_request(spec: Spec, description: RunDescription) -> str:
    return to_canonical_json(
        {
            "configuration": description.configuration_key,
            "model_class": type(spec.algorithm.model).__name__,
            "fingerprint": description.fingerprint,
            "reading": description.read_options,
            "objective": spec.objective,
            "extras": description.extras,
            "cutoffs": description.cutoffs,
            "metrics": sorted(metric.name for metric in spec.metrics),
        }
    )
