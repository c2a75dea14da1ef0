"""Functions that write to and read from the store of a results directory."""

from dataclasses import asdict, replace
from time import time_ns

from mlflow import MlflowClient

from scorbench.analysis.sweep_runs import create_member
from scorbench.evaluation.manifest import Manifest, ManifestEntry
from scorbench.tracking.deletion import execute_deletion, plan_deletion
from scorbench.tracking.store import Store
from scorbench.tracking.sweeps import record_sweep_end

COST_METRIC_SUFFIXES = ("seconds", "peak_memory_mb")
# The names of the `Run` attributes in versions 0.1.0 and 0.2.0, by their current names.
RELEASED_ATTRIBUTE_NAMES = {
    "source_hash": "source",
    "read_options": "reading",
    "is_synthetic": "synthetic",
    "changed_settings": "changed",
    "extra_code_hashes": "extra_code",
    "is_external": "outside",
    "tuned_settings": "tuned",
    "settings_at_bounds": "at_edge",
    "metric_definitions": "definitions",
    "is_reused": "reused",
}


def list_mlflow_runs(results_directory):
    """Return the active MLflow runs in `results_directory`, including partially written runs."""
    store = Store(results_directory)
    return MlflowClient(store.uri).search_runs([store.experiment_id])


def get_reproducible_scores(results_directory):
    """Return `(name, kind, status, metrics)` for each run in `results_directory`, sorted.

    Time and memory metrics, whose names end with `COST_METRIC_SUFFIXES`, are omitted.
    """
    scores = []
    for run in list_mlflow_runs(results_directory):
        metrics = sorted(
            (name, value)
            for name, value in run.data.metrics.items()
            if not name.endswith(COST_METRIC_SUFFIXES)
        )
        kind = run.data.params.get("kind", "run")
        scores.append((run.info.run_name, kind, run.info.status, metrics))
    return sorted(scores)


def to_released_fields(run):
    """Return the fields of `run` under their released names, with empty `artifacts`."""
    field_values = asdict(replace(run, artifacts={}))
    field_values |= field_values.pop("membership")
    return {RELEASED_ATTRIBUTE_NAMES.get(name, name): value for name, value in field_values.items()}


def record_sweep(store, name, runs, command="command", objective=""):
    """Store a sweep of `runs`, which are already in `store`, and return its members."""
    entries = tuple(ManifestEntry.from_run(run, "default") for run in runs)
    manifest = Manifest(name, command, entries, objective, time_ns())
    members = [
        create_member(manifest, entry, run) for entry, run in zip(entries, runs, strict=True)
    ]
    record_sweep_end(store, members)
    return members


def delete_matching_runs(store, **filters):
    """Delete the runs in `store` that match `filters`, without a confirmation prompt."""
    execute_deletion(store, filters, plan_deletion(store.read_catalog(), filters))
