"""Tests of `scorbench list`."""

import subprocess
import sys

from commands import PROCESS_TIMEOUT_SECONDS, run_cli


def test_list_imports_no_heavy_library():
    script = "import sys; from scorbench.cli import main; main(['list']); print(*sys.modules)"
    command = [sys.executable, "-c", script]
    output = subprocess.check_output(command, text=True, timeout=PROCESS_TIMEOUT_SECONDS)
    output_tokens = set(output.split())
    assert {"ml_100k", "er_scor", "er_scor_paper"} <= output_tokens
    assert not {"mlflow", "numpy", "hydra"} & output_tokens


def test_list_includes_custom_dataset_with_files_key(tmp_path, capsys):
    (tmp_path / "dataset").mkdir()
    (tmp_path / "dataset" / "my_logs.yaml").write_text("_target_: custom.Logs\nfiles: [a.csv]")
    assert run_cli("list", "--config-dir", tmp_path) == 0
    assert "my_logs" in capsys.readouterr().out
