"""The assignment of runs to processes, and that no result depends on it."""

import os
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from threading import Condition
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import scorbench
from commands import SMALL_DATASET_OVERRIDES
from polling import wait_until
from scorbench.evaluation.pipeline import WARM_UP_RATING_COUNT
from scorbench.execution import launchers, pool, scheduler
from scorbench_models import Recommender

DATASET_OPTIONS = {
    key: int(value) for key, value in (override.split("=") for override in SMALL_DATASET_OVERRIDES)
}
SCHEDULER_WAIT_FILE = "scheduler_wait"
CONSTANT_MODEL_SOURCE = """
import os, numpy, my_constants, scorbench_models

class ConstantModel(scorbench_models.Recommender):
    fit_cost = 1e4

    def learn(self, train):
        self.implementation_ = str(os.getpid())

    def score(self, users, items):
        return numpy.full(len(users), my_constants.LEVEL)
"""


@dataclass(kw_only=True, eq=False)
class FitLoggingModel(Recommender):
    """A constant predictor that logs each fit's process id, start time and end time.

    Its `fit_cost` is high, so that `compare` uses worker processes.

    Args:
        log_directory: The directory of the log and marker files, which a pair of models shares.
        level: The predicted rating, which also identifies the model in file names.
        required_bytes: The result of `memory_needed`.
        fails_first_attempt: Whether to raise `MemoryError` once, after the other fit has started.
        waits_for_other_run: Whether the fit blocks until the other fit has started or the scheduler
            has blocked a run. The fits therefore always overlap if the scheduler admits both.
    """

    log_directory: str = ""
    level: float = 3.0
    required_bytes: int = 0
    fails_first_attempt: bool = False
    waits_for_other_run: bool = False

    fit_cost: ClassVar[float] = 1e4

    def memory_needed(self, train):
        return self.required_bytes

    def learn(self, train):
        if len(train) <= WARM_UP_RATING_COUNT:
            return
        directory = Path(self.log_directory)
        failure_marker = directory / "out_of_memory"
        if self.fails_first_attempt and not failure_marker.exists():
            wait_until(lambda: count_started_fits(directory) == 1)
            failure_marker.touch()
            raise MemoryError
        started_at = time.time()
        (directory / f"{self.level}.started").touch()
        if self.waits_for_other_run:
            wait_marker = directory / SCHEDULER_WAIT_FILE
            wait_until(lambda: wait_marker.exists() or count_started_fits(directory) == 2)
        log_line = f"{os.getpid()} {started_at} {time.time()}"
        (directory / f"{self.level}-{os.getpid()}.log").write_text(log_line)

    def score(self, users, items):
        return np.full(len(users), self.level)


@pytest.fixture
def _scheduler_wait_marker(tmp_path, monkeypatch):
    """Create `SCHEDULER_WAIT_FILE` in `tmp_path` when the scheduler blocks a run."""

    class WaitRecordingCondition(Condition):
        def wait(self, timeout=None):
            (tmp_path / SCHEDULER_WAIT_FILE).touch()
            return super().wait(timeout)

    monkeypatch.setattr(scheduler, "Condition", WaitRecordingCondition)


def count_started_fits(log_directory):
    return len(list(log_directory.glob("*.started")))


def create_model_pair(log_directory, model_class=FitLoggingModel, **hyperparameters):
    return [
        model_class(log_directory=str(log_directory), level=level, **hyperparameters)
        for level in (2.0, 3.0)
    ]


def read_fit_log(log_directory):
    rows = [path.read_text().split() for path in log_directory.glob("*.log")]
    return pd.DataFrame(rows, columns=["process_id", "start", "end"]).astype(float)


def read_process_ids(log_directory):
    return set(read_fit_log(log_directory)["process_id"])


def assert_fits_do_not_overlap(log_directory):
    fits = read_fit_log(log_directory).sort_values("start")
    assert fits["end"].iloc[0] < fits["start"].iloc[1]


def compare_models(models, **options):
    return scorbench.compare("synthetic", models, **DATASET_OPTIONS, **options)


def test_compare_uses_all_cores_by_default_and_matches_serial_results(
    tmp_path_factory, monkeypatch
):
    monkeypatch.setattr(launchers, "cpu_count", lambda: 2)
    parallel_directory = tmp_path_factory.mktemp("parallel")
    serial_directory = tmp_path_factory.mktemp("serial")
    parallel_results = compare_models(
        [*create_model_pair(parallel_directory), "er_scor"], top_n=True
    )
    serial_results = compare_models(
        [*create_model_pair(serial_directory), "er_scor"], top_n=True, cores=1
    )
    columns = ["rmse", "ndcg_at_10"]
    pd.testing.assert_frame_equal(
        parallel_results.runs[columns], serial_results.runs[columns], check_exact=True
    )
    assert len(read_process_ids(parallel_directory) - {os.getpid()}) == 2
    assert read_process_ids(serial_directory) == {os.getpid()}


def test_compare_sets_threads_of_single_run_to_idle_core_count():
    serial_run = compare_models("er_scor", cores=1).runs.iloc[0]
    threaded_run = compare_models("er_scor", cores=3).runs.iloc[0]
    fixed_run = compare_models("er_scor", cores=3, threads=1).runs.iloc[0]
    assert (serial_run.threads, threaded_run.threads, fixed_run.threads) == (1, 3, 1)
    assert serial_run.rmse == threaded_run.rmse
    assert serial_run.fit_core_seconds == serial_run.fit_seconds
    assert threaded_run.fit_core_seconds >= threaded_run.fit_seconds


def test_compare_executes_short_runs_in_calling_process(tmp_path, monkeypatch):
    monkeypatch.setattr("scorbench.execution.in_process.perf_counter", lambda: 0.0)

    class FastModel(FitLoggingModel):
        fit_cost = 1

    results = compare_models(create_model_pair(tmp_path, FastModel), cores=2)
    assert set(results.runs["status"]) == {"finished"}
    assert read_process_ids(tmp_path) == {os.getpid()}


def test_compare_executes_unpicklable_models_in_calling_process(tmp_path):
    with closing(sqlite3.connect(":memory:")) as connection:

        class UnpicklableModel(FitLoggingModel):
            def _validate_configuration(self):
                connection.execute("SELECT 1")

        results = compare_models(create_model_pair(tmp_path, UnpicklableModel), cores=2)
    assert set(results.runs["status"]) == {"finished"}
    assert read_process_ids(tmp_path) == {os.getpid()}


def test_compare_sends_user_modules_to_workers_by_value(project_directory):
    (project_directory / "my_constants.py").write_text("LEVEL = 1.0")
    (project_directory / "my_constant_model.py").write_text(CONSTANT_MODEL_SOURCE)
    model_class = import_module("my_constant_model").ConstantModel
    import_module("my_constants").LEVEL = 4.0
    results = compare_models(model_class, seed=[0, 1], cores=2)
    assert results.predictions()["prediction"].median() == 4
    assert str(os.getpid()) not in {run.implementation for run in results.records}


@pytest.mark.usefixtures("_scheduler_wait_marker")
def test_worker_pool_serializes_runs_that_exceed_memory_together(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "get_available_bytes", lambda: 2 * 10**9)
    large_models = create_model_pair(tmp_path, required_bytes=10**9, waits_for_other_run=True)
    results = compare_models([*large_models, "p_mean"], cores=2)
    assert set(results.runs["status"]) == {"finished"}
    assert_fits_do_not_overlap(tmp_path)


@pytest.mark.usefixtures("_scheduler_wait_marker")
def test_worker_pool_retries_out_of_memory_run_exclusively(tmp_path):
    models = [
        FitLoggingModel(log_directory=str(tmp_path), level=2.0, fails_first_attempt=True),
        FitLoggingModel(log_directory=str(tmp_path), level=3.0, waits_for_other_run=True),
    ]
    assert set(compare_models(models, cores=2).runs["status"]) == {"finished"}
    assert_fits_do_not_overlap(tmp_path)
