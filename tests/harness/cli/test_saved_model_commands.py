"""Tests of `scorbench train`, `scorbench recommend` and `scorbench predict`."""

import os
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from commands import run_cli
from project_paths import PROJECT_ROOT
from scorbench_models.baselines import BiasSGD
from synthetic_ratings import make_ratings_frame

RATINGS_FRAME = make_ratings_frame().replace({"u1": "=1+1"})


@pytest.fixture(scope="module")
def data_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "ratings.csv"
    RATINGS_FRAME.assign(title="The " + RATINGS_FRAME["item"]).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def model_path(data_path):
    path = data_path.parent / "new_directory" / "model"
    assert run_cli("train", "--data", data_path, "--out", path, "algorithm=bias_sgd", "seed=2") == 0
    return path


@pytest.fixture(scope="module")
def reference_model():
    return BiasSGD(seed=2).fit(RATINGS_FRAME)


def test_recommend_prints_top_n_of_single_user(model_path, reference_model, capsys):
    assert run_cli("recommend", "-n", 3, "--user", "u7", model_path) == 0
    actual = [line.split() for line in capsys.readouterr().out.splitlines()[-3:]]
    top_items = reference_model.recommend("u7", 3)
    assert actual == [[item, f"{rating:.2f}", "The", item] for item, rating in top_items.values]


def test_recommend_writes_all_users_to_parquet(model_path, reference_model, tmp_path):
    output_path = tmp_path / "all.parquet"
    assert run_cli("recommend", model_path, "--all", "--raw", "--out", output_path) == 0
    columns = ["user", "item", "rank"]
    actual = pd.read_parquet(output_path)[columns]
    expected = reference_model.recommend(raw=True)[columns]
    assert actual.values.tolist() == expected.values.tolist()


def test_recommend_escapes_formulas_and_marks_cold_users_in_csv(model_path, tmp_path):
    flags = ["--user", "=1+1", "unknown", "-n", 1, "--out", tmp_path / "lists.csv"]
    for _ in range(2):  # The second call overwrites the first call's output.
        assert run_cli("recommend", model_path, *flags) == 0
    actual = pd.read_csv(tmp_path / "lists.csv")
    assert actual[["user", "cold"]].values.tolist() == [["'=1+1", False], ["unknown", True]]


def test_predict_preserves_order_and_marks_cold_pairs(model_path, reference_model, tmp_path):
    (tmp_path / "pairs.csv").write_text("userId;movieId\nu3;i2\nnew;i2\nu3;new\nu3;i2\n")
    flags = ["--data", tmp_path / "pairs.csv", "--out", tmp_path / "out.csv"]
    assert run_cli("predict", model_path, *flags) == 0
    actual = pd.read_csv(tmp_path / "out.csv")
    expected = reference_model.predict(actual["user"], actual["item"])
    assert actual["cold"].tolist() == [False, True, True, False]
    assert actual["prediction"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("override", "message"),
    [("read.path=a", "Unknown read option"), ("read.user=1,2", "one value")],
)
def test_predict_rejects_invalid_read_option(model_path, data_path, capsys, override, message):
    assert run_cli("predict", model_path, "--data", data_path, override) == 2
    assert message in capsys.readouterr().err


def test_train_predict_and_recommend_reject_overwriting_user_file(model_path, data_path, tmp_path):
    weather_path = tmp_path / "weather.csv"
    weather_path.write_text("day,hot,cold")
    assert run_cli("recommend", model_path, "--all", "--out", weather_path) == 2
    expected_data = data_path.read_bytes()
    expected_model = model_path.read_bytes()
    assert run_cli("train", "--data", data_path, "--out", data_path) == 2
    assert run_cli("predict", model_path, "--data", data_path, "--out", data_path) == 2
    assert run_cli("recommend", model_path, "--all", "--out", model_path) == 2
    assert data_path.read_bytes() == expected_data
    assert model_path.read_bytes() == expected_model


def test_recommend_requires_allow_pickle_for_third_party_model(data_path, tmp_path, capsys):
    (tmp_path / "algorithm").mkdir()
    (tmp_path / "algorithm" / "third_party.yaml").write_text("_target_: surprise.BaselineOnly")
    model_path = tmp_path / "model"
    flags = ["--data", data_path, "--config-dir", tmp_path, "--out", model_path]
    assert run_cli("train", "algorithm=third_party", *flags) == 0
    assert run_cli("recommend", model_path, "--user", "u7") == 2
    assert "--allow-pickle" in capsys.readouterr().err
    assert run_cli("recommend", model_path, "--user", "u7", "--allow-pickle") == 0


@pytest.mark.real_data
def test_released_shop_example_commands_recommend_ten_items_per_customer(tmp_path, monkeypatch):
    source_path = Path(os.environ["SCORBENCH_DATA"], "online-retail.tsv.gz").resolve()
    (tmp_path / source_path.name).symlink_to(source_path)
    monkeypatch.chdir(tmp_path)
    guide = (PROJECT_ROOT / "tests/fixtures/released_docs/0.2.0.md").read_text()
    shell_blocks = re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)
    script = next(block for block in shell_blocks if f"train --data {source_path.name}" in block)
    commands = [shlex.split(line)[1:] for line in script.replace("\\\n", "").splitlines()]
    assert [arguments[0] for arguments in commands] == ["run", "train", "recommend"]
    assert [run_cli(*arguments) for arguments in commands] == [0, 0, 0]
    recommendations = pd.read_csv("lists.csv", dtype=str)
    assert recommendations["user"].nunique() > 4300
    assert set(recommendations.groupby("user")["item"].nunique()) == {10}
