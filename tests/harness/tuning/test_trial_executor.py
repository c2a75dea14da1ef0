"""The result of tuning must not depend on whether worker processes evaluate its trials."""

import os
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from commands import SMALL_DATASET_OVERRIDES, plan_specs
from scorbench.evaluation.context import ExecutionContext
from scorbench.evaluation.spec import Tuning
from scorbench.execution import child_process
from scorbench.execution.pickling import register_user_code_by_value
from scorbench.tuning import trial_executor
from scorbench.tuning.search import tune_hyperparameters
from scorbench.tuning.trial_executor import TrialExecutor
from scorbench_models import Diverged, Recommender

TPE_TUNING = Tuning(trials=14, space={"level": {"low": 1.0, "high": 5.0}})
GRID_TUNING = Tuning(method="grid", space={"level": [1.0, 2.0, 3.0, 4.0]})


@dataclass(kw_only=True, eq=False)
class ProcessRecordingModel(Recommender):
    """A constant predictor that creates a file named after each process that fits it."""

    output_directory: str = ""
    level: float = 3.0
    max_level: float = 5.0
    required_process_id: int = 0

    def learn(self, train):
        if self.level > self.max_level:
            raise Diverged(f"level exceeds {self.max_level}.")
        if self.required_process_id and os.getpid() != self.required_process_id:
            os._exit(1)
        Path(self.output_directory, str(os.getpid())).touch()

    def score(self, users, items):
        return np.full(len(users), self.level)


@pytest.fixture(autouse=True)
def _immediate_workers(monkeypatch):
    monkeypatch.setattr(trial_executor, "WORKER_STARTUP_SECONDS", 0)


def tune_on_two_cores(tuning, output_directory, **hyperparameters):
    """Assert that `tuning` on two cores equals a serial search; return trials and process ids."""
    (spec,) = plan_specs("algorithm=p_mean", *SMALL_DATASET_OVERRIDES)
    model = ProcessRecordingModel(output_directory=str(output_directory), **hyperparameters)
    spec = replace(spec, algorithm=replace(spec.algorithm, model=model), tuning=tuning)
    train = spec.source.load().ratings
    with register_user_code_by_value():
        actual = tune_hyperparameters(spec, train, ExecutionContext(get_core_count=lambda: 2))
    process_ids = {int(path.name) for path in output_directory.iterdir()}
    assert actual == tune_hyperparameters(spec, train)
    return actual.trials, process_ids


def evaluate_with_mock_workers(monkeypatch, submit_trial, trial_count, core_count):
    """Return the outcomes of a batch of `trial_count` trials, and the number of workers created.

    Each mock worker returns the future `submit_trial(trial_index)` instead of starting a process.
    """
    workers = []

    class MockWorker:
        def __init__(self, *arguments):
            workers.append(self)

        def submit(self, function, hyperparameters):
            return submit_trial(hyperparameters["index"])

        def close(self):
            pass

    def wait_without_blocking(futures, return_when):
        if not wait(futures, 0, return_when).done:
            # The executor would catch an `AssertionError`, and fall back to serial trials.
            pytest.fail("The executor waits for a running trial while a worker is idle.")

    def evaluate_serially(hyperparameters):
        return "serial"

    monkeypatch.setattr(child_process, "ChildProcess", MockWorker)
    monkeypatch.setattr(trial_executor, "wait", wait_without_blocking)
    (spec,) = plan_specs("algorithm=p_mean")
    batch = [{"index": index} for index in range(trial_count)]
    with closing(TrialExecutor(spec, evaluate_serially, lambda: core_count)) as executor:
        return list(executor.evaluate_batch(batch)), len(workers)


def create_completed_future(result):
    future = Future()
    future.set_result(result)
    return future


@pytest.mark.parametrize(("core_count", "expected_worker_count"), [(2, 2), (64, 4)])
def test_evaluate_batch_creates_at_most_one_worker_per_core_and_per_trial(
    core_count, expected_worker_count, monkeypatch
):
    outcomes, worker_count = evaluate_with_mock_workers(
        monkeypatch, create_completed_future, trial_count=4, core_count=core_count
    )
    assert outcomes == [0, 1, 2, 3]
    assert worker_count == expected_worker_count


def test_evaluate_batch_resubmits_to_worker_whose_trial_completes_before_wait(monkeypatch):
    first_future = Future()

    def submit_trial(trial_index):
        # Trial 0 runs until the last trial is submitted. All others complete on submission.
        if trial_index == 0:
            return first_future
        if trial_index == 3:
            first_future.set_result(0)
        return create_completed_future(trial_index)

    outcomes, _ = evaluate_with_mock_workers(monkeypatch, submit_trial, trial_count=4, core_count=2)
    assert outcomes == [0, 1, 2, 3]


def test_parallel_tpe_search_matches_serial_search_including_diverged_trials(tmp_path):
    trials, process_ids = tune_on_two_cores(TPE_TUNING, tmp_path, max_level=4.0)
    assert len(process_ids) == 2
    assert any("error" in trial for trial in trials)


def test_parallel_grid_search_matches_serial_search(tmp_path):
    trials, process_ids = tune_on_two_cores(GRID_TUNING, tmp_path)
    assert len(process_ids) == 2
    assert not any("error" in trial for trial in trials)


def test_trial_executor_falls_back_to_serial_trials_if_workers_crash(tmp_path):
    trials, process_ids = tune_on_two_cores(TPE_TUNING, tmp_path, required_process_id=os.getpid())
    assert process_ids == {os.getpid()}
    assert not any("error" in trial for trial in trials)
