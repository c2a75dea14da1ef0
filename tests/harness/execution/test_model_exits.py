"""A model's exit or crash fails only its run, and its subprocesses are killed with its worker."""

import signal
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import scorbench
from commands import SMALL_DATASET_OVERRIDES, plan_specs, start_cli_process
from polling import wait_until
from scorbench.evaluation.context import SINGLE_CORE_CONTEXT
from scorbench.execution.preflight import bind_dataset
from scorbench.tuning import trial_executor
from scorbench_models import InputError
from scorbench_models.baselines import PMean

MODEL_SOURCE = """
import os, signal, subprocess, sys, time
from pathlib import Path
import numpy as np
from scorbench_models import Recommender, setting
from dataclasses import dataclass

@dataclass(kw_only=True, eq=False)
class ExitingModel(Recommender):
    level: float = setting(3.0)

    def learn(self, train):
        if len(train) > 200:  # Not in the warm-up.
            on_fit()

    def score(self, users, items):
        return np.full(len(users), self.level)

def start_subprocesses():
    process_ids = [
        subprocess.Popen(["sleep", "600"], close_fds=False).pid,
        subprocess.Popen(["/bin/sleep", "600"], env={}).pid,
        subprocess.Popen(["sleep", "600"], start_new_session=True).pid,
        int(subprocess.check_output("sleep 600 >/dev/null & echo $!", shell=True)),
    ]
    if not (forked_process_id := os.fork()):
        time.sleep(600)
        os._exit(0)
    Path("process_ids.partial").write_text(" ".join(map(str, [*process_ids, forked_process_id])))
    Path("process_ids.partial").rename("process_ids.txt")
"""
DATASET_OPTIONS = {
    key: int(value) for key, value in (override.split("=") for override in SMALL_DATASET_OVERRIDES)
}


def write_model(on_fit="pass", on_import=""):
    Path("algorithm/exiting.yaml").write_text("_target_: exiting_model.ExitingModel")
    Path("exiting_model.py").write_text(f"{MODEL_SOURCE}\ndef on_fit(): {on_fit}\n{on_import}")


def create_spec(*overrides):
    (spec,) = plan_specs(
        "algorithm=exiting", *SMALL_DATASET_OVERRIDES, *overrides, config_dir=Path.cwd()
    )
    return bind_dataset(spec, spec.source.load())


def execute_spec(worker, spec):
    return worker.execute(spec, SINGLE_CORE_CONTEXT).run


def is_running(process_id):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE
    return False


def assert_subprocesses_exit():
    process_ids = list(map(int, Path("process_ids.txt").read_text().split()))
    assert len(process_ids) == 5
    wait_until(lambda: not any(map(is_running, process_ids)), 60)


def test_worker_fails_run_on_sys_exit_and_finishes_next_run(worker):
    write_model("sys.exit(3)", on_import="if Path('exit_on_import').exists(): sys.exit(4)")
    spec = create_spec()
    Path("exit_on_import").touch()
    assert "sys.exit(4) was called (exiting_model.py" in execute_spec(worker, spec).reason
    Path("exit_on_import").unlink()
    assert "sys.exit(3) was called (exiting_model.py" in execute_spec(worker, spec).reason
    assert execute_spec(worker, create_spec("algorithm=p_mean")).status == "finished"


@pytest.mark.parametrize("method_name", ["learn", "score", "memory_needed"])
@pytest.mark.parametrize("trial_count", [0, 2])
def test_compare_fails_only_the_run_that_calls_sys_exit(method_name, trial_count):
    class_attributes = {
        method_name: lambda *_: sys.exit(3),
        "search": {"damping": {"low": 1, "high": 9}},
    }
    models = [type("ExitingModel", (PMean,), class_attributes), "p_mean"]
    results = scorbench.compare("synthetic", models, trials=trial_count, cores=1, **DATASET_OPTIONS)
    assert [run.status for run in results.records] == ["failed", "finished"]
    assert "sys.exit(3) was called (test_model_exits.py" in results.records[0].reason


def test_compare_fails_run_on_sys_exit_in_tuning_worker(project_directory, monkeypatch):
    monkeypatch.setattr(trial_executor, "WORKER_STARTUP_SECONDS", 0)
    write_model("Path(f'{os.getpid()}.pid').touch(); sys.exit(3)")
    options = {"search": {"exiting": {"level": {"low": 1.0, "high": 5.0}}}, "trials": 2, "cores": 2}
    results = scorbench.compare(
        "synthetic", "exiting", config_dir=".", **options, **DATASET_OPTIONS
    )
    assert "sys.exit(3) was called" in results.records[0].reason
    assert len(list(project_directory.glob("*.pid"))) > 1


@pytest.mark.parametrize(
    "statement",
    ["sys.exit(3)", "ExitingModel._validate_configuration = lambda self: sys.exit(3)", "exit(3)"],
)
def test_plan_sweep_reports_location_of_sys_exit(project_directory, statement, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)  # The built-in `exit` would close it.
    write_model(on_import=statement)
    with pytest.raises(InputError, match=r"sys\.exit\(3\) was called \(exiting_model\.py, line"):
        create_spec()


@pytest.mark.parametrize(
    ("fatal_statement", "expected_reason", "is_out_of_memory"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", "killed", True),
        ("os._exit(7)", "terminated with exit code 7", False),
    ],
    ids=["sigkill", "exit_code"],
)
def test_worker_crash_reports_cause_and_kills_subprocesses(
    worker, fatal_statement, expected_reason, is_out_of_memory
):
    write_model(f"start_subprocesses(); {fatal_statement}")
    attempt = worker.execute(create_spec("time_limit=600"), SINGLE_CORE_CONTEXT)
    assert expected_reason in attempt.run.reason
    assert attempt.is_out_of_memory == is_out_of_memory
    assert_subprocesses_exit()


def test_worker_timeout_kills_subprocesses_and_next_run_finishes(worker):
    # Shortening the timer of `time_limit` here ensures that the subprocesses start first.
    write_model("start_subprocesses(); signal.setitimer(signal.ITIMER_REAL, 0.01); time.sleep(600)")
    attempt = worker.execute(create_spec("time_limit=600"), SINGLE_CORE_CONTEXT)
    assert "time limit" in attempt.run.reason
    assert not attempt.is_out_of_memory
    assert_subprocesses_exit()

    next_run = execute_spec(worker, create_spec("algorithm=p_mean", "time_limit=600"))
    assert (next_run.algorithm, next_run.status) == ("p_mean", "finished")


def test_worker_close_kills_subprocesses(worker):
    write_model("start_subprocesses()")
    assert execute_spec(worker, create_spec()).status == "finished"
    worker.close()
    assert_subprocesses_exit()


@pytest.mark.system
def test_killed_sweep_leaves_no_subprocesses(project_directory, results):
    write_model("start_subprocesses(); time.sleep(600)")
    arguments = ["run", "--config-dir", ".", "--results", results, "algorithm=exiting"]
    with start_cli_process(*arguments, *SMALL_DATASET_OVERRIDES) as sweep_process:
        wait_until(Path("process_ids.txt").exists)
        sweep_process.send_signal(signal.SIGKILL)
        assert_subprocesses_exit()
