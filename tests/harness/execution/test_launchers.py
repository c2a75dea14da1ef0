import pytest

import scorbench
from commands import run_cli
from scorbench_models import InputError

SLURM_RUN_ARGUMENTS = ["run", "algorithm=p_mean", "hydra/launcher=submitit_slurm"]


@pytest.mark.parametrize("tracking_uri", ["", "sqlite:///runs.db", "file:///runs", "runs"])
def test_slurm_launcher_rejects_tracking_uri_that_is_not_a_server(
    tracking_uri, monkeypatch, tmp_path, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri)
    assert run_cli(*SLURM_RUN_ARGUMENTS) == 2
    assert "requires an MLflow server" in capsys.readouterr().err


def test_slurm_launcher_reports_commands_missing_from_path(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:1")  # It is never contacted.
    monkeypatch.setenv("PATH", str(tmp_path))
    assert run_cli(*SLURM_RUN_ARGUMENTS, "--results", tmp_path) == 2
    assert "missing from PATH: sbatch, srun, squeue" in capsys.readouterr().err


@pytest.mark.parametrize("cores", [-1, 1.5, "all", True, [1, 2]])
def test_compare_rejects_invalid_cores(cores):
    with pytest.raises(InputError, match="cores"):
        scorbench.compare("synthetic", "p_mean", cores=cores)
