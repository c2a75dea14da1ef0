"""Tests of the `--out` checks, of written tables, and of printing ids in any locale."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from commands import PROCESS_TIMEOUT_SECONDS
from scorbench.cli import main
from scorbench.cli.output import emit_table
from scorbench_models.baselines.p_mean import PMean

PAIRS_CSV = "user,item,cold\nZoë,Mug,false\n"  # It has the columns of an output file.


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"user": ["Zoë", "Bo"], "item": ["Mug", "Crème 茶"], "rating": [1, 5]})
    PMean().fit(frame).save("model")
    Path("partitions").mkdir()
    Path("pairs.csv").write_text(PAIRS_CSV, encoding="utf-8")
    Path("symbolic.csv").symlink_to("pairs.csv")
    Path("hard.csv").hardlink_to("pairs.csv")
    Path("partitions/part-0.csv").symlink_to(tmp_path / "pairs.csv")


@pytest.mark.parametrize(
    ("input_path", "output_path"),
    [
        ("pairs.csv", "pairs.csv"),
        ("pairs.csv", "partitions/../pairs.csv"),
        ("pairs.csv", "absent/../pairs.csv"),
        ("pairs.csv", "symbolic.csv"),
        ("symbolic.csv", "pairs.csv"),
        ("pairs.csv", "hard.csv"),
        ("pairs.csv", "model"),
        ("partitions", "pairs.csv"),
        ("partitions", "partitions/new.csv"),
    ],
)
def test_predict_rejects_output_that_is_an_input(capsys, input_path, output_path):
    assert main(["predict", "model", "--data", input_path, "--out", output_path]) == 2
    assert "the input" in capsys.readouterr().err
    assert Path("pairs.csv").read_text(encoding="utf-8") == PAIRS_CSV


def test_recommend_rejects_output_that_is_the_model(capsys):
    assert main(["recommend", "model", "--all", "--out", "./model"]) == 2
    assert "would overwrite the input model" in capsys.readouterr().err


@pytest.mark.parametrize("output_path", ["symbolic.csv", "absent/../pairs.csv"])
def test_train_rejects_output_that_is_the_data(capsys, output_path):
    assert main(["train", "--data", "pairs.csv", "--out", output_path]) == 2
    assert "would overwrite the input pairs.csv" in capsys.readouterr().err


def test_recommend_rejects_unnormalized_output_path_of_existing_file():
    Path("notes.csv").write_text("a,b\n1,2\n")
    assert main(["recommend", "model", "--all", "--out", "absent/../notes.csv"]) == 2
    assert Path("notes.csv").read_text() == "a,b\n1,2\n"


def test_predict_overwrites_previous_output():
    for _ in range(2):
        assert main(["predict", "model", "--data", "pairs.csv", "--out", "new.csv"]) == 0
    assert pd.read_csv("new.csv")["user"].tolist() == ["Zoë"]


@pytest.mark.parametrize(
    ("user_id", "expects_quotes"),
    [("simple", False), ("a,b", True), ('a "b"', True), ("two\nlines", True)],
)
def test_emit_table_quotes_text_only_if_necessary(user_id, expects_quotes):
    table = pd.DataFrame({"user": [user_id, "é"], "score": [0.1, 3.0], "cold": [True, False]})
    output_path = Path("out.csv")
    emit_table(table, output_path, "2 rows")
    pd.testing.assert_frame_equal(pd.read_csv(output_path), table)
    assert ('"' in output_path.read_text()) == expects_quotes


@pytest.mark.parametrize(
    ("environment", "expected"),
    [({}, "Crème 茶".encode()), ({"PYTHONIOENCODING": "latin-1"}, b"Cr\xe8me \\u8336")],
)
def test_recommend_prints_ids_in_any_locale(environment, expected):
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = subprocess.check_output(
        [sys.executable, "-m", "scorbench", "recommend", "model", "--user", "Zoë".encode()],
        env=os.environ | ascii_locale | environment,
        timeout=PROCESS_TIMEOUT_SECONDS,
    )
    assert expected in output
    assert b"cold" not in output
