"""The store of runs, in a results directory or at `MLFLOW_TRACKING_URI`."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import time_ns
from typing import override

import mlflow.entities as mlflow
import pandas as pd

from scorbench.analysis.sweep_runs import Catalog
from scorbench.evaluation.record import DETAILS_FILE, PREDICTIONS_FILE, Run
from scorbench.tracking import encoding
from scorbench.tracking.encoding import (
    FORMAT_VERSION,
    MAX_NAME_LENGTH,
    MLFLOW_STATUSES,
    RUN_KEY_PARAM,
    TAGS_FILE,
)
from scorbench.tracking.experiment import (
    ExperimentClient,
    MetricPoint,
    RunPayload,
    is_artifact_missing,
    is_complete,
)
from scorbench.tracking.location import StoreError
from scorbench.tracking.manifests import lock_manifests, read_manifests, write_manifest
from scorbench.tracking.migrations import decode_run, derive_manifests
from scorbench.tracking.ui.run_page import build_curve_series, copy_primary_metrics, render_pages
from scorbench.tracking.ui.summaries import update_summaries


class Store(ExperimentClient):
    """The runs and sweeps that scorbench has stored in MLflow.

    ```python
    store = Store(Path("results"))
    for run in store.runs():
        print(run.title, run.metrics)
    ```

    Args:
        results (Path): The results directory. If `MLFLOW_TRACKING_URI` is set, the runs are stored
            at that URI instead.
        create (bool): Whether to create the store if it does not exist.
    """

    def runs(self) -> list[Run]:
        """Return the current runs, oldest first, without superseded or partially written ones."""
        return self.read_catalog().current_runs

    def predictions(self, run: Run, columns: list[str] | None = None) -> pd.DataFrame:
        """Read the predictions of `run` on its test set.

        Args:
            run: A finished run of a model that predicts ratings.
            columns: The columns to read. By default all are read.

        Returns:
            A row for each test rating, with the columns `user`, `item`, `rating`, `prediction`,
            `user_degree` and `item_degree`.
        """
        return run.read_table(PREDICTIONS_FILE, columns)

    def read_catalog(self) -> Catalog:
        """Return every completely written run and every sweep, without modifying the store."""
        stored_runs = [self._decode_run(mlflow_run) for mlflow_run in self._search_complete_runs()]
        stored_runs.sort(key=lambda run: run.used_at)
        # A stored manifest overrides the derived manifest of the same name.
        candidate_manifests = [*derive_manifests(self, stored_runs), *read_manifests(self)]
        manifests_by_name = {manifest.name: manifest for manifest in candidate_manifests}
        manifests = [manifest for manifest in manifests_by_name.values() if manifest.entries]
        return Catalog(stored_runs, sorted(manifests, key=lambda manifest: manifest.executed_at))

    def migrate_sweeps(self) -> Catalog:
        """Store the manifests that are derived from older formats, and return the catalog.

        A derived manifest would change with the tags of its runs and with each deleted run. The
        caller must hold `lock_manifests`.
        """
        catalog = self.read_catalog()
        stored_names = {manifest.name for manifest in read_manifests(self)}
        for manifest in catalog.manifests:
            if manifest.name not in stored_names:
                write_manifest(self, manifest)
        return catalog

    def attach_artifacts(self, run: Run, run_info: mlflow.RunInfo | None = None) -> Run:
        """Return a copy of `run` that reads its artifacts from this store on demand.

        Args:
            run: A run of this store.
            run_info: Its MLflow metadata, which is otherwise fetched on the first read.
        """
        return replace(run, artifacts=_LazyArtifacts(self, run.id, run_info))

    def find_finished_runs(self, key: str) -> list[Run]:
        """Return the finished runs with `key` whose `DETAILS_FILE` exists, newest first.

        Args:
            key: The `key` of a run.
        """
        query = f"params.{RUN_KEY_PARAM} = '{key}' AND attributes.status = 'FINISHED'"
        runs = [
            self._decode_run(mlflow_run)
            for mlflow_run in self.search_mlflow_runs(query)
            if not is_artifact_missing(mlflow_run.info, DETAILS_FILE)
        ]
        return sorted(runs, key=lambda run: run.used_at, reverse=True)

    def count_runs(self, key: str) -> int:
        """Return the number of stored runs with `key`, of any status.

        Args:
            key: The `key` of a run.
        """
        return len(self.search_mlflow_runs(f"params.{RUN_KEY_PARAM} = '{key}'"))

    def add_run(self, run: Run) -> Run:
        """Write `run` to the store, without modifying any other completely written run.

        Args:
            run: The run to store. The caller must hold `lock_key(run.key)`.

        Returns:
            The run with its `id` and `used_at`, and with artifacts that are read from the store.
        """
        run = replace(run, used_at=time_ns())
        self.delete_incomplete_runs(run.key)
        payload = _build_run_payload(run)
        run_info = self.create_mlflow_run(
            run.title,
            run.key,
            payload,
            status=MLFLOW_STATUSES[run.status],
            duration_seconds=run.metrics.get("fit_seconds", 0),
        )
        # The summaries of the sweep read the details of every run, so those stay in memory.
        cached_files = {}
        if DETAILS_FILE in payload.files:
            cached_files[DETAILS_FILE] = payload.files[DETAILS_FILE]
        artifacts = _LazyArtifacts(self, run_info.run_id, run_info, cached_files)
        return replace(run, id=run_info.run_id, series={}, artifacts=artifacts)

    def refresh_ui(self) -> None:
        """Restore edited run tags, and write any missing or outdated UI views and summary rows."""
        with lock_manifests(self):
            catalog = self.migrate_sweeps()
        for mlflow_run in filter(_needs_repair, self._search_complete_runs()):
            run = self._decode_run(mlflow_run)
            payload = _build_tags_payload(run)
            payload.params = {RUN_KEY_PARAM: run.key}
            payload.metrics = copy_primary_metrics(run)
            with suppress(StoreError):  # The artifacts of the run may have been deleted.
                payload.files |= render_pages(run)
            self.log_payload(mlflow_run.info, payload)
        update_summaries(self, catalog.members)

    def _search_complete_runs(self) -> list[mlflow.Run]:
        return [
            mlflow_run
            for mlflow_run in self.search_mlflow_runs("params.trials LIKE '%'")
            if is_complete(mlflow_run) and encoding.is_evaluation_run(mlflow_run)
        ]

    def _decode_run(self, mlflow_run: mlflow.Run) -> Run:
        tags = mlflow_run.data.tags
        if RUN_KEY_PARAM in mlflow_run.data.params and not encoding.has_valid_checksum(tags):
            tags = self._read_tags_backup(mlflow_run.info)
        return self.attach_artifacts(decode_run(mlflow_run, tags), mlflow_run.info)

    def _read_tags_backup(self, run_info: mlflow.RunInfo) -> dict[str, str]:
        try:
            return json.loads(self.read_artifact(run_info, TAGS_FILE))
        except StoreError as error:
            delete_command = self.format_mlflow_command(f"runs delete --run-id {run_info.run_id}")
            raise StoreError(
                f"{error}. The tags of run {run_info.run_id} ({run_info.run_name}) were modified, "
                f"and {TAGS_FILE} is their backup. Restore that file, or delete the run with:\n"
                f"  {delete_command}"
            ) from error


def _needs_repair(mlflow_run: mlflow.Run) -> bool:
    is_format_1 = RUN_KEY_PARAM not in mlflow_run.data.params
    return is_format_1 or not encoding.has_valid_checksum(mlflow_run.data.tags)


def _build_tags_payload(run: Run) -> RunPayload:
    """Return a payload with the tags of `run`, and with `TAGS_FILE` as their backup."""
    tags = encoding.encode_tags(run)
    return RunPayload(tags, files={TAGS_FILE: json.dumps(tags, indent=0).encode()})


def _build_run_payload(run: Run) -> RunPayload:
    payload = _build_tags_payload(run)
    payload.tags |= {"kind": "run", "format": str(FORMAT_VERSION), "complete": "true"}
    payload.params = encoding.encode_params(run)
    payload.metrics = copy_primary_metrics(run) | run.metrics
    for name, points in run.series.items():
        payload.series[name] = [MetricPoint(step, value) for step, value in points]
    payload.series |= build_curve_series(run)
    payload.files = {**run.artifacts, **payload.files, **render_pages(run)}
    if run.fingerprint:  # This fills the Dataset column and filter of the UI.
        dataset_name = run.dataset[:MAX_NAME_LENGTH]
        payload.dataset = mlflow.Dataset(dataset_name, run.fingerprint, "code", '{"tags": {}}')
    return payload


@dataclass(eq=False)
class _LazyArtifacts(Mapping[str, bytes]):
    """The artifacts of the run `run_id`, keyed by file name and read from `store` on access."""

    store: ExperimentClient
    run_id: str
    prefetched_info: mlflow.RunInfo | None = None
    cached_files: Mapping[str, bytes] = field(default_factory=dict)

    @cached_property
    def _run_info(self) -> mlflow.RunInfo:
        with self.store.translate_errors():
            return self.prefetched_info or self.store.client.get_run(self.run_id).info

    @override
    def __getitem__(self, file_name: str) -> bytes:
        cached_content = self.cached_files.get(file_name)
        return cached_content or self.store.read_artifact(self._run_info, file_name)

    @override
    def __contains__(self, file_name: object) -> bool:
        return file_name in self._list_file_names()

    @override
    def __iter__(self) -> Iterator[str]:
        return iter(self._list_file_names())

    @override
    def __len__(self) -> int:
        return len(self._list_file_names())

    def _list_file_names(self) -> list[str]:
        return [file_info.path for file_info in self.store.client.list_artifacts(self.run_id)]
