"""Tests of the command line's error handling and startup."""

import subprocess
import sys

import pytest

from commands import PROCESS_TIMEOUT_SECONDS, run_cli


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --data missing.csv", "missing.csv"),
        ("run --test test.csv", "exactly one --data"),
        ("run algorithm=p_mean split=given", "requires a test file"),
        ("run algorithm=p_mean hydra/launcher=joblib hydra.launcher.n_jobs=0", "n_jobs"),
        ("report", "no results in"),
        ("ui", "no results in"),
        ("train --data r.csv --out m density=0.5", "train does not accept the override density"),
        ("run algorithm=p_mean objective=ndgc_at_10", "Did you mean ndcg_at_10"),
        ("run algorithm=p_mean top_n=true relevant_from=6", "Only 0.00% of the ratings"),
        ("run algorithm=popular dataset=synthetic_clicks objective=mae", "requires ratings"),
        ("split --out here density=1,0.5", "Only seed may be a list"),
        ("score here predictions.csv --name custom", "has no split.json"),
        ("train --data r.csv --out .", "is not a saved model"),
        ("train --data r.csv --out m seed=1,2", "accepts one value per override"),
        ("recommend missing --user 1", "missing"),
    ],
)
def test_main_prints_one_error_line_and_writes_nothing(
    command, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert run_cli(*command.split()) != 0
    error_output = capsys.readouterr().err
    assert message in error_output
    assert error_output.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "scorbench", "run", "--help"]
    process = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=PROCESS_TIMEOUT_SECONDS
    )
    assert "tuning.trials" in process.stdout
    assert not {"mlflow", "numpy", "hydra", "yaml"} & set(process.stderr.split())
