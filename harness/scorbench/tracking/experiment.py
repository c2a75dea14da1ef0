"""Access to the MLflow experiment, in a results directory or at `MLFLOW_TRACKING_URI`."""

import shlex
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

import mlflow.entities as mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from scorbench.tracking.encoding import MAX_NAME_LENGTH, MAX_VALUE_LENGTH, sanitize_name
from scorbench.tracking.location import (
    EXPERIMENT_NAME,
    StoreError,
    get_artifact_root,
    get_configured_tracking_uri,
    is_tracking_server,
)
from scorbench.tracking.results_directory import create_file_lock, open_results_directory
from scorbench_models import InputError

LOCK_KEY_TAG = "written_for"


class MetricPoint(NamedTuple):
    """One point in the history of an MLflow metric.

    Attributes:
        step: The x coordinate, such as an iteration.
        value: The value of the metric.
        elapsed_seconds: The time since the start of the run.
    """

    step: int
    value: float
    elapsed_seconds: float = 0


@dataclass
class RunPayload:
    """The data to log to one MLflow run.

    Attributes:
        tags: The tags, keyed by name.
        params: The parameters, keyed by name. They are logged as strings.
        metrics: The metrics with a single value, keyed by name.
        series: The metrics with a history, keyed by name. They override `metrics`.
        files: The content of each artifact, keyed by file name.
        dataset: The input data set, if any.
    """

    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    series: dict[str, list[MetricPoint]] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    dataset: mlflow.Dataset | None = None


class ExperimentClient:
    """A thread-safe client that searches, writes and deletes the MLflow runs of the experiment.

    Args:
        results: The results directory. It contains the lock files, and also the database and the
            artifacts unless `MLFLOW_TRACKING_URI` is set.
        create: Whether to create the database and the experiment if they do not exist.

    Attributes:
        results_directory: The absolute path of `results`.
        configured_uri: The value of `MLFLOW_TRACKING_URI`, or "" if it is not set.
        uri: The tracking URI in use.
        client: The underlying MLflow client.
        experiment_id: The id of the MLflow experiment.

    Raises:
        InputError: If the experiment does not exist or was deleted.
        StoreError: If the store cannot be opened.
    """

    def __init__(self, results: Path, create: bool = False) -> None:
        self.results_directory = Path(results).resolve()
        self.configured_uri = get_configured_tracking_uri()
        with self.translate_errors():
            self.uri = self.configured_uri or open_results_directory(self.results_directory, create)
            self.client = MlflowClient(self.uri)
            experiment = self.client.get_experiment_by_name(EXPERIMENT_NAME)
            if create and not experiment:
                self._create_experiment()
                experiment = self.client.get_experiment_by_name(EXPERIMENT_NAME)
        if not experiment:
            raise InputError(
                f"{self.display_location} has no MLflow experiment named {EXPERIMENT_NAME}."
            )
        self.experiment_id: str = experiment.experiment_id
        if experiment.lifecycle_stage != "active":
            restore_command = self.format_mlflow_command(
                f"experiments restore --experiment-id {self.experiment_id}"
            )
            raise InputError(
                f"The experiment {EXPERIMENT_NAME} in {self.display_location} was deleted, but its "
                "runs are still stored. Use another store, or restore the experiment with:\n"
                f"  {restore_command}"
            )

    @property
    def display_location(self) -> str:
        """The results directory or the configured tracking URI, without any credentials."""
        credentials, separator, _ = urlsplit(self.configured_uri).netloc.rpartition("@")
        redacted_uri = self.configured_uri.replace(credentials + separator, "", 1)
        return redacted_uri or str(self.results_directory)

    def format_mlflow_command(self, arguments: str) -> str:
        """Return a shell command that runs the `mlflow` program on this store.

        Args:
            arguments: The arguments of `mlflow`, quoted for a shell.
        """
        if self.configured_uri:
            return f"mlflow {arguments}"
        return f"MLFLOW_TRACKING_URI={shlex.quote(self.uri)} mlflow {arguments}"

    @contextmanager
    def lock_key(self, key: str) -> Iterator[None]:
        """Hold the lock `key` exclusively across threads and processes, for a `with` block.

        The lock is also released if the process is killed.

        Args:
            key: The name of the lock, such as the key of a run.
        """
        file_lock = create_file_lock(self.results_directory, key)
        with self.translate_errors():
            file_lock.acquire()
        try:
            yield
        finally:
            file_lock.release()

    def search_mlflow_runs(self, query: str) -> list[mlflow.Run]:
        """Return all active MLflow runs that match `query`, newest first.

        Args:
            query: An MLflow filter string. It is not escaped, so it must contain only constants
                and hashes, never user input.
        """
        with self.translate_errors():
            page = self.client.search_runs([self.experiment_id], query)
            mlflow_runs = list(page)
            while page.token:
                page = self.client.search_runs([self.experiment_id], query, page_token=page.token)
                mlflow_runs.extend(page)
        return mlflow_runs

    def create_mlflow_run(
        self,
        name: str,
        key: str,
        payload: RunPayload,
        status: str = "FINISHED",
        duration_seconds: float = 0,
    ) -> mlflow.RunInfo:
        """Create an MLflow run, whose status is RUNNING until `payload` is completely written.

        Args:
            name: The display name of the run.
            key: The key by which `delete_incomplete_runs` finds the run. The caller must hold a
                lock that excludes other writers of this key.
            payload: The data to log.
            status: The final MLflow status.
            duration_seconds: The duration that the UI shows. The run ends now.
        """
        end_time = time()
        start_time_ms = int(1000 * (end_time - duration_seconds))
        with self.translate_errors():
            run_info = self.client.create_run(
                self.experiment_id, start_time_ms, {LOCK_KEY_TAG: key}, name[:MAX_NAME_LENGTH]
            ).info
            self.log_payload(run_info, payload)
            self.client.set_terminated(run_info.run_id, status, int(1000 * end_time))
        return run_info

    def log_payload(self, run_info: mlflow.RunInfo, payload: RunPayload) -> None:
        """Log the artifacts, data set, metrics, parameters and tags of `payload` to `run_info`.

        Args:
            run_info: The run to write to.
            payload: The data to log.
        """
        metrics = _build_metrics(payload, run_info.start_time)
        params = [
            mlflow.Param(sanitize_name(name), str(value)[:MAX_VALUE_LENGTH])
            for name, value in payload.params.items()
        ]
        tags = [mlflow.RunTag(name, value) for name, value in payload.tags.items()]
        with self.translate_errors():
            self._write_artifacts(run_info, payload.files)
            if payload.dataset:
                # MLflow's lookup and insertion of a data set are not atomic, so workers would race.
                with self.lock_key("inputs"):
                    self.client.log_inputs(run_info.run_id, [mlflow.DatasetInput(payload.dataset)])
            self.client.log_batch(run_info.run_id, metrics, params, tags)

    def delete_incomplete_runs(self, key: str) -> None:
        """Delete the runs of `key` that a killed process left with the status RUNNING.

        They may have no parameters yet, so they are found by a tag that is set on creation.

        Args:
            key: The key that was passed to `create_mlflow_run`.
        """
        query = f"tags.{LOCK_KEY_TAG} = '{key}' AND attributes.status = 'RUNNING'"
        self.delete_mlflow_runs(self.search_mlflow_runs(query))

    def delete_mlflow_runs(self, mlflow_runs: Sequence[mlflow.Run]) -> None:
        """Mark `mlflow_runs` as deleted, by passing their ids to `delete_runs`.

        Args:
            mlflow_runs: The runs, in the order in which to delete them.
        """
        self.delete_runs(mlflow_run.info.run_id for mlflow_run in mlflow_runs)

    def delete_runs(self, run_ids: Iterable[str]) -> None:
        """Mark the runs with `run_ids` as deleted. MLflow retains their data until `mlflow gc`.

        Args:
            run_ids: The MLflow run ids.
        """
        with self.translate_errors():
            for run_id in run_ids:
                self.client.delete_run(run_id)

    def read_artifact(self, run_info: mlflow.RunInfo, file_name: str) -> bytes:
        """Return the content of the artifact `file_name` of the run `run_info`.

        Args:
            run_info: The run that has the artifact.
            file_name: The name of the artifact.
        """
        with self.translate_errors():
            # MLflow would copy a local file before reading it.
            if local_path := _get_local_artifact_path(run_info, file_name):
                return local_path.read_bytes()
            with TemporaryDirectory() as directory:
                path = self.client.download_artifacts(run_info.run_id, file_name, directory)
                return Path(path).read_bytes()

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert MLflow, database and I/O errors to a `StoreError` that names the root cause."""
        try:
            yield
        except StoreError:
            raise
        except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
            reason = self._describe_root_cause(error)
            message = f"Cannot access the store at {self.display_location}: {reason}"
            raise StoreError(message) from error

    def _create_experiment(self) -> None:
        # Without an explicit location, a database store would write the artifacts to ./mlruns.
        artifact_location = None
        if not is_tracking_server(self.uri):
            artifact_location = get_artifact_root(self.results_directory).as_uri()
        with suppress(MlflowException):  # Another worker may have created it concurrently.
            self.client.create_experiment(EXPERIMENT_NAME, artifact_location)

    def _write_artifacts(self, run_info: mlflow.RunInfo, files: Mapping[str, bytes]) -> None:
        # MLflow caches artifact locations, which are stale after the results directory is moved.
        if local_directory := _get_local_artifact_path(run_info, ""):
            _write_files(local_directory, files)
        elif files:
            with TemporaryDirectory() as directory:
                _write_files(Path(directory), files)
                self.client.log_artifacts(run_info.run_id, directory)

    def _describe_root_cause(self, error: BaseException) -> str:
        root_cause = error
        while cause := root_cause.__cause__ or root_cause.__context__:
            root_cause = cause
        reason, _, _ = str(root_cause).partition("\n")
        # MLflow has no exception type or error code for a schema mismatch.
        if "mlflow db upgrade" in reason:
            uri = '"$MLFLOW_TRACKING_URI"' if self.configured_uri else shlex.quote(self.uri)
            return (
                "the database schema is from another version of MLflow. If that version is newer, "
                f"install it. Otherwise back up the database, and run:\n  mlflow db upgrade {uri}"
            )
        if self.configured_uri:
            return reason.replace(self.configured_uri, self.display_location)
        return reason


def is_complete(mlflow_run: mlflow.Run) -> bool:
    """Return whether `mlflow_run` is completely written, that is, its status is not RUNNING.

    Args:
        mlflow_run: Any run of the experiment.
    """
    return mlflow_run.info.status != "RUNNING"


def is_artifact_missing(run_info: mlflow.RunInfo, file_name: str) -> bool:
    """Return whether the local artifact `file_name` is missing. A remote one is not checked.

    Args:
        run_info: The run that had the artifact.
        file_name: The name of the artifact.
    """
    local_path = _get_local_artifact_path(run_info, file_name)
    return local_path is not None and not local_path.exists()


def _build_metrics(payload: RunPayload, start_time_ms: int) -> list[mlflow.Metric]:
    scalar_series = {name: [MetricPoint(0, value)] for name, value in payload.metrics.items()}
    metrics = []
    for name, points in (scalar_series | payload.series).items():
        metric_name = sanitize_name(name)
        for point in points:
            timestamp_ms = start_time_ms + int(1000 * point.elapsed_seconds)
            metrics.append(mlflow.Metric(metric_name, float(point.value), timestamp_ms, point.step))
    return metrics


def _get_local_artifact_path(run_info: mlflow.RunInfo, file_name: str) -> Path | None:
    """Return the path of the artifact `file_name`, or None unless `run_info` has a `file:` URI."""
    url = urlsplit(run_info.artifact_uri)
    return Path(url2pathname(url.path), file_name) if url.scheme == "file" else None


def _write_files(directory: Path, files: Mapping[str, bytes]) -> None:
    for file_name, content in files.items():
        directory.mkdir(parents=True, exist_ok=True)
        (directory / file_name).write_bytes(content)
