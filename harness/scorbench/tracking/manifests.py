"""The storage of sweep manifests, each as an MLflow run of kind `manifest` with one JSON file."""

import json
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from scorbench.evaluation.hashing import hash_json
from scorbench.evaluation.manifest import Manifest, ManifestEntry
from scorbench.evaluation.measurements import Measurements
from scorbench.tracking.encoding import FORMAT_VERSION, check_format_version
from scorbench.tracking.experiment import (
    ExperimentClient,
    RunPayload,
    is_artifact_missing,
    is_complete,
)
from scorbench.tracking.ui.views import DESCRIPTION_TAG

MANIFEST_FILE = "manifest.json"
MANIFEST_KEY_PARAM = "manifest_key"
MANIFEST_DESCRIPTION = (
    "This run is the manifest of a sweep. Deleting it deletes the sweep, but not the sweep's runs."
)


def lock_manifests(store: ExperimentClient) -> AbstractContextManager[None]:
    """Return the lock to hold while writing a manifest or deleting unreferenced runs.

    Args:
        store: The store of the manifests.
    """
    return store.lock_key("manifests")


def read_manifests(store: ExperimentClient, sweep_name: str | None = None) -> list[Manifest]:
    """Return the newest manifest of each sweep in `store`, or of `sweep_name` only.

    Args:
        store: The store to read from.
        sweep_name: The only sweep to read. By default all sweeps are read.
    """
    condition = "LIKE '%'" if sweep_name is None else f"= '{_get_manifest_key(sweep_name)}'"
    manifests_by_name: dict[str, Manifest] = {}
    # The newest comes first. A process that is killed in `write_manifest` can leave an older one.
    for mlflow_run in store.search_mlflow_runs(f"params.{MANIFEST_KEY_PARAM} {condition}"):
        if is_complete(mlflow_run) and not is_artifact_missing(mlflow_run.info, MANIFEST_FILE):
            manifest_json = json.loads(store.read_artifact(mlflow_run.info, MANIFEST_FILE))
            check_format_version(str(manifest_json["format"]), mlflow_run.info.run_id)
            manifests_by_name.setdefault(manifest_json["name"], _decode_manifest(manifest_json))
    return list(manifests_by_name.values())


def write_manifest(store: ExperimentClient, manifest: Manifest) -> None:
    """Write `manifest` to `store`, and then delete the previous manifests of its sweep.

    Args:
        store: The store to write to. The caller must hold `lock_manifests`.
        manifest: The new manifest.
    """
    key = _get_manifest_key(manifest.name)
    store.delete_incomplete_runs(key)
    previous_runs = store.search_mlflow_runs(f"params.{MANIFEST_KEY_PARAM} = '{key}'")
    payload = RunPayload(
        tags={
            "kind": "manifest",
            "format": str(FORMAT_VERSION),
            DESCRIPTION_TAG: MANIFEST_DESCRIPTION,
        },
        params={"kind": "manifest", "sweep": manifest.name, MANIFEST_KEY_PARAM: key},
        files={MANIFEST_FILE: json.dumps(_encode_manifest(manifest)).encode()},
    )
    store.create_mlflow_run(f"Manifest of {manifest.name}", key, payload)
    store.delete_mlflow_runs(previous_runs)


def delete_manifest(store: ExperimentClient, sweep_name: str) -> None:
    """Delete every manifest of the sweep `sweep_name` from `store`.

    Args:
        store: The store to delete from. The caller must hold `lock_manifests`.
        sweep_name: The name of the sweep.
    """
    query = f"params.{MANIFEST_KEY_PARAM} = '{_get_manifest_key(sweep_name)}'"
    # The oldest is deleted first, so that an interruption cannot expose an outdated manifest.
    store.delete_mlflow_runs(store.search_mlflow_runs(query)[::-1])


def _get_manifest_key(sweep_name: str) -> str:
    return hash_json(["manifest", sweep_name])


def _encode_manifest(manifest: Manifest) -> dict[str, Any]:
    config_directory = manifest.config_directory
    return {
        "format": FORMAT_VERSION,
        "name": manifest.name,
        "command": manifest.command,
        "objective": manifest.objective,
        "executed_at": manifest.executed_at,
        "data_files": {name: list(map(str, paths)) for name, paths in manifest.data_files.items()},
        "read_options": manifest.read_options,
        "config_directory": str(config_directory) if config_directory else None,
        "runs": [_encode_entry(entry) for entry in manifest.entries],
    }


def _encode_entry(entry: ManifestEntry) -> dict[str, Any]:
    return {
        "key": entry.key,
        "run_id": entry.run_id,
        "experiment": entry.experiment,
        "extras": sorted(entry.measurements.extras),
        "cutoffs": sorted(entry.measurements.cutoffs),
        "extra_code": dict(entry.measurements.extra_code_hashes),
    }


def _decode_manifest(manifest_json: dict[str, Any]) -> Manifest:
    config_directory = manifest_json["config_directory"]
    return Manifest(
        name=manifest_json["name"],
        command=manifest_json["command"],
        objective=manifest_json["objective"],
        executed_at=manifest_json["executed_at"],
        data_files={
            name: list(map(Path, paths)) for name, paths in manifest_json["data_files"].items()
        },
        read_options=manifest_json["read_options"],
        config_directory=Path(config_directory) if config_directory else None,
        entries=tuple(map(_decode_entry, manifest_json["runs"])),
    )


def _decode_entry(entry_json: dict[str, Any]) -> ManifestEntry:
    return ManifestEntry(
        key=entry_json["key"],
        run_id=entry_json["run_id"],
        experiment=entry_json["experiment"],
        measurements=Measurements(
            extras=frozenset(entry_json["extras"]),
            cutoffs=frozenset(entry_json["cutoffs"]),
            extra_code_hashes=entry_json["extra_code"],
        ),
    )
