"""Slurm sweeps, against the mock Slurm commands in tests/support/faulty_config/slurm."""

import pickle
import shutil
import sys
import zlib

import pytest
from submitit import SlurmJob

from commands import SMALL_DATASET_OVERRIDES, run_cli
from project_paths import FAULTY_CONFIG_DIRECTORY
from scorbench.evaluation.record import PREDICTIONS_FILE
from scorbench.execution import job_monitor, job_submission, launchers
from scorbench.tracking.store import Store


@pytest.fixture(autouse=True)
def queue_directory(tmp_path, monkeypatch):
    """The state directory of the mock Slurm commands, which are prepended to PATH."""
    directory = tmp_path / "queue"
    directory.mkdir()
    monkeypatch.setenv("QUEUE_DIRECTORY", str(directory))
    monkeypatch.setenv("PATH", str(FAULTY_CONFIG_DIRECTORY / "slurm"), prepend=":")
    # SQLite is safe here, because all tasks run on one machine.
    monkeypatch.setattr(launchers, "_validate_slurm_environment", lambda: None)
    monkeypatch.setattr(job_monitor, "MIN_POLL_SECONDS", 0.02)
    return directory


def run_on_slurm(results_directory, *overrides, config_directory=FAULTY_CONFIG_DIRECTORY):
    flags = ["--config-dir", config_directory, "--results", results_directory]
    base_overrides = ["algorithm=faulty", "hydra/launcher=submitit_slurm", "report=false"]
    return run_cli("run", *flags, *base_overrides, *SMALL_DATASET_OVERRIDES, *overrides)


def test_slurm_sweep_stores_lost_tasks_as_failed_runs(results, monkeypatch):
    monkeypatch.setenv("TASK_STATES", "TIMEOUT,UNLISTED,FAILED")
    monkeypatch.setenv("TASK_MESSAGE", "python: No such file or directory")
    assert run_on_slurm(results, "seed=range(3)") == 1
    runs = sorted(Store(results).runs(), key=lambda run: run.seed)
    assert [run.status for run in runs] == ["failed"] * 3
    assert "exceeded hydra.launcher.timeout_min" in runs[0].reason
    assert "cancelled" in runs[1].reason
    assert "failed. Last log message: python: No such file or directory." in runs[2].reason


def test_slurm_sweep_requests_no_signal_before_timeout(results, monkeypatch):
    """Slurm sends no signal for `USR2@0`. submitit's default would end the job prematurely."""
    monkeypatch.setenv("TASK_STATES", "CANCELLED")
    assert run_on_slurm(results, "time_limit=100", "hydra.launcher.timeout_min=3") == 1
    (script_path,) = results.rglob("*_submission.sh")
    script_lines = script_path.read_text().splitlines()
    assert "#SBATCH --signal=USR2@0" in script_lines
    assert "#SBATCH --time=3" in script_lines


def test_slurm_sweep_reports_cause_after_controller_outage(queue_directory, results, monkeypatch):
    monkeypatch.setenv("TASK_STATES", "OUT_OF_MEMORY")
    monkeypatch.setenv("TASK_MESSAGE", "slurmstepd: error: Detected 1 oom-kill event\nA warning")
    for index in range(3):
        (queue_directory / f".outage{index}").touch()
    assert run_on_slurm(results) == 1
    (run,) = Store(results).runs()
    assert "mem_gb. Last log message: slurmstepd: error: Detected 1 oom-kill event." in run.reason


def test_read_slurm_states_returns_final_sacct_state_for_purged_job(queue_directory, tmp_path):
    (queue_directory / "7_0").write_text("PENDING")
    (queue_directory / ".accounting").write_text("7_1|CANCELLED by 0\n7_2|RUNNING\n")
    jobs = [SlurmJob(tmp_path, f"7_{index}") for index in range(3)]
    assert job_monitor.read_slurm_states(jobs, None) == {"7_0": "PENDING", "7_1": "CANCELLED"}


def test_slurm_sweep_reports_cause_of_rejected_submission(results, capsys):
    assert run_on_slurm(results, "seed=range(4)") == 1
    assert "Invalid job array specification" in capsys.readouterr().err
    assert run_on_slurm(results, "+hydra.launcher.partitoin=cpu") == 2
    assert "partitoin" in capsys.readouterr().err


@pytest.mark.system
def test_slurm_task_fails_on_edited_code_and_restores_changed_globals(
    results, tmp_path, monkeypatch, capsys
):
    config_directory = shutil.copytree(FAULTY_CONFIG_DIRECTORY, tmp_path / "config")
    (config_directory / "algorithm/faulty.yaml").write_text("_target_: queued_model.FaultyModel")
    level_path = tmp_path / "level.txt"
    level_path.write_text("3.0")
    template_source = (FAULTY_CONFIG_DIRECTORY / "faulty_models.py").read_text()
    original_source = template_source.replace("else 3.0", "else LEVEL")
    original_source += f"LEVEL = float(np.loadtxt({str(level_path)!r}))\n"
    model_path = config_directory / "queued_model.py"
    model_path.write_text(original_source)
    edited_path = tmp_path / "edited.py"
    edited_path.write_text(original_source.replace("else LEVEL", "else 1.0"))
    monkeypatch.setenv("BEFORE_TASK", f"cp {edited_path} {model_path}")
    assert run_on_slurm(results, config_directory=config_directory) == 1
    assert f"{model_path} changed" in capsys.readouterr().out

    # If only a global differs on import, the task receives its original value.
    model_path.write_text(original_source)
    monkeypatch.setenv("BEFORE_TASK", f"echo 2.0 >{level_path}")
    monkeypatch.setenv("TASK_STATES", "COMPLETED,UNLISTED")
    assert run_on_slurm(results, "seed=0,1", config_directory=config_directory) == 1
    assert "1 finished, 0 reused, 0 skipped, 1 failed" in capsys.readouterr().out
    (run,) = [run for run in Store(results).runs() if run.status == "finished"]
    assert level_path.read_text() == "2.0\n"
    assert run.read_table(PREDICTIONS_FILE)["prediction"].median() == 3


@pytest.mark.system
def test_slurm_sweep_limits_array_size_and_sends_one_spec_per_task(
    results, monkeypatch, capsys, tmp_path_factory
):
    # A task includes sys.path, to which each earlier test's sweep has added its working directory.
    test_root = str(tmp_path_factory.getbasetemp())
    monkeypatch.setattr(sys, "path", [path for path in sys.path if not path.startswith(test_root)])
    monkeypatch.setattr(job_submission, "MAX_ARRAY_SIZE", 2)
    assert run_on_slurm(results, "seed=range(3)", "hydra.launcher.partition=cpu") == 0
    assert "3 finished" in capsys.readouterr().out
    scripts = [path.read_text() for path in results.rglob("*_submission.sh")]
    assert len(scripts) == 2
    assert all("--partition=cpu" in script for script in scripts)
    task_paths = list(results.rglob("*_submitted.pkl"))
    tasks = [pickle.loads(path.read_bytes()) for path in task_paths]
    specs = [pickle.loads(zlib.decompress(task.args[0])) for task in tasks]
    assert sorted(spec.seed for spec in specs) == [0, 1, 2]
    assert max(path.stat().st_size for path in task_paths) < 10_000
