"""Sweeps as real processes: killed, interrupted, concurrent, on a full disk, and with a server."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from threading import Timer

import psutil
import pytest

from commands import (
    PROCESS_TIMEOUT_SECONDS,
    SCORBENCH_COMMAND,
    SMALL_DATASET_OVERRIDES,
    run_cli_process,
    start_cli_process,
)
from polling import wait_until
from project_paths import FAULTY_CONFIG_DIRECTORY
from scorbench.tracking.store import Store
from stored_runs import get_reproducible_scores, list_mlflow_runs

pytestmark = pytest.mark.system

RUN_COUNT = 20
SWEEP_ARGUMENTS = [
    "run",
    "algorithm=er_scor,p_mean",
    f"seed=range({RUN_COUNT // 2})",
    "report=false",
    *SMALL_DATASET_OVERRIDES,
]
# The kind, occurrence and stage of each kill point, in the order in which a sweep reaches them.
# A run's second occurrence lets each process complete one run, which the next process reuses.
KILL_POINTS = [
    ("run", 2, "run_created"),
    ("run", 2, "first_artifact_written"),
    ("run", 2, "dataset_logged"),
    ("run", 2, "metrics_uncommitted"),
    ("run", 2, "batch_logged"),
    # The final manifest is complete, but the initial one has not been deleted.
    ("manifest", 1, "run_terminated"),
    ("summary", 2, "batch_logged"),
]
NETWORK_GUARD_SOURCE = """
import os, sys
def exit_on_network_access(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("network:", event, details, file=sys.stderr, flush=True)
        os._exit(9)
sys.addaudithook(exit_on_network_access)
"""


@pytest.fixture(scope="module")
def expected_scores(tmp_path_factory):
    """The stored metrics of a sweep without faults."""
    results_directory = tmp_path_factory.mktemp("reference")
    exit_status, output = run_cli_process(*SWEEP_ARGUMENTS, "--results", results_directory)
    assert exit_status == 0, output
    scores = get_reproducible_scores(results_directory)
    # The other six are the sweep, its manifest, and each model's score and summary.
    assert len(scores) == RUN_COUNT + 6
    return scores


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def read_output(process, stop_prefixes=()):
    """Return the output of `process` through the first line with one of `stop_prefixes`.

    Without `stop_prefixes`, read to the end. Unlike `communicate`, this also returns the lines that
    an earlier call has buffered. The process is killed after `PROCESS_TIMEOUT_SECONDS`.
    """
    timeout_timer = Timer(PROCESS_TIMEOUT_SECONDS, process.kill)
    timeout_timer.start()
    output = ""
    try:
        for line in process.stdout:
            output += line
            if line.startswith(stop_prefixes):
                return output
    finally:
        timeout_timer.cancel()
    assert not stop_prefixes, f"No output line starts with one of {stop_prefixes}:\n{output}"
    return output


@contextmanager
def suspend_sweep(results_directory, kind, occurrence, stage, *overrides):
    """Yield a serial sweep's process, suspended at `stage` of write `occurrence` of `kind`."""
    command = [sys.executable, "-P", FAULTY_CONFIG_DIRECTORY / "suspend_at_write.py"]
    command += [kind, str(occurrence), stage, *SWEEP_ARGUMENTS, "cores=1", *overrides]
    command += ["--results", results_directory]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            get_status = psutil.Process(process.pid).status
            wait_until(lambda: get_status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE))
            assert get_status() == psutil.STATUS_STOPPED, process.stdout.read()
            yield process
        finally:
            process.kill()


def kill_sweep(results_directory, kind, occurrence, stage):
    """Kill a sweep at `stage` of write `occurrence` of `kind`; wait for its children to exit."""
    with suspend_sweep(results_directory, kind, occurrence, stage) as process:
        children = psutil.Process(process.pid).children()
        process.kill()
        assert process.wait(PROCESS_TIMEOUT_SECONDS) == -signal.SIGKILL
    assert children
    wait_until(lambda: all(map(has_exited, children)))


def test_sweep_resumes_with_same_results_after_kill_at_each_write_stage(
    expected_scores, tmp_path, tmp_path_factory, monkeypatch
):
    # A killed process cannot remove its temporary directories.
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("temporary")))
    kill_sweep(tmp_path, "run", 1, "database_created")
    assert not (tmp_path / "mlflow.db").exists()
    for kind, occurrence, stage in KILL_POINTS:
        kill_sweep(tmp_path, kind, occurrence, stage)
        statuses = [run.info.status for run in list_mlflow_runs(tmp_path)]
        expected_incomplete_count = 0 if stage == "run_terminated" else 1
        assert statuses.count("RUNNING") == expected_incomplete_count, (kind, stage)
    exit_status, output = run_cli_process(*SWEEP_ARGUMENTS, "--results", tmp_path)
    assert exit_status == 0, output
    assert get_reproducible_scores(tmp_path) == expected_scores


def test_sweep_with_four_workers_creates_store_and_matches_reference_scores(
    expected_scores, tmp_path
):
    results_directory = tmp_path / "it's (new), é"
    overrides = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=4", "threads=2"]
    exit_status, output = run_cli_process(
        *SWEEP_ARGUMENTS, *overrides, "--results", results_directory, cwd=tmp_path
    )
    assert exit_status == 0, output
    assert get_reproducible_scores(results_directory) == expected_scores
    assert list(tmp_path.iterdir()) == [results_directory]
    if os.cpu_count() < 8:
        assert {run.threads for run in Store(results_directory).runs()} == {1}


def test_concurrent_sweeps_execute_each_run_once(expected_scores, tmp_path):
    # The first sweep has stored one run, and holds the lock of the next, which it is writing.
    with (
        suspend_sweep(tmp_path, "run", 2, "run_created", "report=true") as first_process,
        start_cli_process(*SWEEP_ARGUMENTS, "report=true", "--results", tmp_path) as second_process,
    ):
        try:
            second_output = read_output(second_process, stop_prefixes=("finished", "reused"))
            assert psutil.Process(first_process.pid).status() == psutil.STATUS_STOPPED
            assert second_process.poll() is None, second_output
            first_process.send_signal(signal.SIGCONT)
            first_output = read_output(first_process)
            second_output += read_output(second_process)
            assert first_process.wait(PROCESS_TIMEOUT_SECONDS) == 0, first_output
            assert second_process.wait(PROCESS_TIMEOUT_SECONDS) == 0, second_output
        finally:
            second_process.kill()
    output_lines = (first_output + second_output).splitlines()
    assert sum(line.startswith("finished") for line in output_lines) == RUN_COUNT
    assert get_reproducible_scores(tmp_path) == expected_scores


def emulate_foreground_job():
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background jobs ignore SIGINT.


@pytest.mark.parametrize("launcher_overrides", [[], ["hydra/launcher=joblib"]])
def test_sweep_on_sigint_stops_all_processes_and_prints_resume_hint(results, launcher_overrides):
    flags = ["--config-dir", FAULTY_CONFIG_DIRECTORY, "--results", results]
    overrides = ["algorithm=faulty", "algorithm.fault=none,hangs", *SMALL_DATASET_OVERRIDES]
    process = start_cli_process(
        "run", *flags, *overrides, *launcher_overrides, preexec_fn=emulate_foreground_job
    )
    read_output(process, stop_prefixes=("finished",))
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    output, _ = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "same command again" in output
    assert "Traceback" not in output
    wait_until(lambda: all(map(has_exited, children)), 30)
    assert [run.status for run in Store(results).runs()] == ["finished"]


def test_sweep_stops_on_full_disk_and_resumes(expected_scores, tmp_path):
    mount_command = ["mount", "-t", "tmpfs", "-o", "size=1700k", "tmpfs", tmp_path]
    if subprocess.run(
        mount_command, capture_output=True, timeout=PROCESS_TIMEOUT_SECONDS
    ).returncode:
        pytest.skip("mounting a tmpfs requires root")
    try:
        exit_status, output = run_cli_process(*SWEEP_ARGUMENTS, "--results", tmp_path)
        assert exit_status == 1
        assert "finished er_scor" in output
        assert "disk is full" in output or "No space left" in output
        assert "resume" in output
        remount_command = ["mount", "-o", "remount,size=100m", tmp_path]
        subprocess.run(remount_command, check=True, timeout=PROCESS_TIMEOUT_SECONDS)
        exit_status, output = run_cli_process(*SWEEP_ARGUMENTS, "--results", tmp_path)
        assert exit_status == 0
        assert "reused   er_scor" in output
        assert get_reproducible_scores(tmp_path) == expected_scores
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True, timeout=PROCESS_TIMEOUT_SECONDS)


def test_sweep_stops_on_server_outage_and_resumes_with_joblib(
    expected_scores, server, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")  # Retry without waiting.
        with suspend_sweep(tmp_path, "run", 2, "run_created") as process:
            server.stop()
            process.send_signal(signal.SIGCONT)
            output, _ = process.communicate(timeout=PROCESS_TIMEOUT_SECONDS)
    server.start()
    assert process.returncode == 1
    assert f"Cannot access the store at {server.url}" in output
    assert "Traceback" not in output

    exit_status, output = run_cli_process(
        *SWEEP_ARGUMENTS, "hydra/launcher=joblib", "report=true", "--results", tmp_path
    )
    assert exit_status == 0, output
    assert "reused   er_scor" in output
    assert get_reproducible_scores(tmp_path) == expected_scores
    assert not (tmp_path / "mlflow.db").exists()


def test_submitit_sweep_logs_to_server(expected_scores, server, tmp_path):
    overrides = ["seed=0", "hydra/launcher=submitit_local"]
    exit_status, output = run_cli_process(
        *SWEEP_ARGUMENTS, *overrides, "--results", tmp_path / "out", cwd=tmp_path
    )
    assert exit_status == 0, output
    assert "2 finished" in output
    actual = [row for row in get_reproducible_scores(tmp_path) if row[1] == "run"]
    assert actual == [row for row in expected_scores if row[0].endswith("seed 0")]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_sweep_and_report_do_not_access_network(tmp_path):
    """An audit hook terminates any Python process before its first network call."""
    (tmp_path / "sitecustomize.py").write_text(NETWORK_GUARD_SOURCE)
    # Omit the variables by which MLflow detects a test, and then disables its telemetry by itself.
    environment = {"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    probe_command = [sys.executable, "-c", "import socket; socket.getaddrinfo('127.0.0.1', 80)"]
    probe_process = subprocess.run(
        probe_command, env=environment, capture_output=True, timeout=PROCESS_TIMEOUT_SECONDS
    )
    assert probe_process.returncode == 9
    overrides = ["algorithm=er_scor,als", "tuning.trials=2", *SMALL_DATASET_OVERRIDES]
    completed_process = subprocess.run(
        [*SCORBENCH_COMMAND, "run", *overrides],
        env=environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=PROCESS_TIMEOUT_SECONDS,
    )
    assert completed_process.returncode == 0, completed_process.stdout + completed_process.stderr
