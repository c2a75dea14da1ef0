"""Tests of `scorbench.register_model` and `scorbench train --register`, without a server."""

import importlib
import sys
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

import scorbench
from commands import run_cli
from scorbench.tracking.store import Store
from scorbench_models import InputError
from scorbench_models.baselines import EASE, PMean
from synthetic_ratings import make_ratings_frame

RATINGS_FRAME = make_ratings_frame()


@pytest.fixture(autouse=True)
def _isolated_process_state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # MLflow prepends a loaded model's code.


def get_model_directory(results_directory, name, version=1):
    client = Store(results_directory).client
    return Path.from_uri(client.get_model_version_download_uri(name, version))


def request_recommendations(model_directory, **request):
    (rows,) = mlflow.pyfunc.load_model(str(model_directory)).predict([request])
    return pd.DataFrame([row.model_dump() for row in rows])


def test_register_model_adds_a_version_for_each_call_and_no_run(results, tmp_path):
    models = [PMean(damping=damping).fit(RATINGS_FRAME) for damping in (1, 50)]
    for expected_version, model in enumerate(models, 1):
        registered = scorbench.register_model(model, "films.v2", results, tags={"week": 7})
        assert registered.uri == f"models:/films.v2/{expected_version}"
    for version, model in enumerate(models, 1):
        model_directory = get_model_directory(results, "films.v2", version)
        actual = request_recommendations(model_directory, users=["u1", "new"], n=4)
        expected = model.recommend(["u1", "new"], 4)
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False, check_exact=True)

    store = Store(results)
    assert store.client.get_model_version("films.v2", 1).tags == {"class": "PMean", "week": "7"}
    assert store.search_mlflow_runs("") == []
    assert [path.name for path in tmp_path.iterdir()] == ["results"]  # No mlflow.db or mlruns.


def test_registered_model_returns_integer_ids_as_text(results):
    frame = pd.DataFrame({"user": [1, 1, 2, 2], "item": [10, 20, 20, 30], "rating": [5, 4, 3, 1]})
    scorbench.register_model(PMean().fit(frame), "films", results)
    table = request_recommendations(get_model_directory(results, "films"), users=["1"])
    assert table[["user", "item", "cold"]].to_numpy().tolist() == [["1", "30", False]]


def test_registered_model_reads_returns_and_omitted_weights(results):
    model = EASE().fit(RATINGS_FRAME[["user", "item"]])
    scorbench.register_model(model, "shop", results)
    events = [
        {"user": "new", "item": "i1", "timestamp": 1_000_000_000},
        {"user": "new", "item": "i2", "weight": 3, "timestamp": 1_000_000_060},
        {"user": "new", "item": "i2", "weight": -3, "timestamp": 1_000_000_120},
    ]
    actual = request_recommendations(get_model_directory(results, "shop"), histories=events)
    assert actual["score"].tolist() == model.recommend("new", histories=["i1"])["score"].tolist()


def test_registered_model_rejects_invalid_requests_with_status_400(results):
    scorbench.register_model(PMean().fit(RATINGS_FRAME), "films", results)
    served_model = mlflow.pyfunc.load_model(str(get_model_directory(results, "films")))
    for request, message in [
        ({"users": ["u1"], "candidate": ["i1"]}, "candidate: Extra inputs are not permitted"),
        ({"users": ["u1"], "exclude_seen": "false"}, "exclude_seen: Input should be a valid"),
        ({"users": [7]}, "users.0: Input should be a valid string"),
        ({"histories": [{"user": "u1"}]}, "histories.0.item: Field required"),
        ({"n": 3}, "requires users or histories"),
        ({"users": ["u1"], "n": 0}, "^n must be"),
    ]:
        with pytest.raises(MlflowException, match=message) as error:
            served_model.predict([request])
        assert error.value.get_http_status_code() == 400


def test_register_model_bundles_code_that_no_index_provides(results, tmp_path, monkeypatch):
    package_directory = tmp_path / "shop_models"
    package_directory.mkdir()
    (package_directory / "__init__.py").write_text("")
    (package_directory / "unrelated.py").write_text("")
    (package_directory / "constants.py").write_text("import tqdm\nDAMPING = 3\n")
    (package_directory / "damped.py").write_text(
        "from scorbench_models.baselines import PMean\n"
        "from shop_models.constants import DAMPING\n"
        "class Damped(PMean):\n"
        "    libraries = ('scorbench',)\n"
    )
    for file_name in ("uv.lock", "pyproject.toml"):  # MLflow would install a uv project instead.
        (tmp_path / file_name).write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    model = importlib.import_module("shop_models.damped").Damped().fit(RATINGS_FRAME)
    scorbench.register_model(model, "films", results)

    model_directory = get_model_directory(results, "films")
    requirements = (model_directory / "requirements.txt").read_text()
    assert f"tqdm=={importlib.metadata.version('tqdm')}" in requirements.splitlines()
    for file_name in ("requirements.txt", "conda.yaml", "python_env.yaml"):
        content = (model_directory / file_name).read_text()
        assert "scorbench" not in content
        assert "shop" not in content
    assert not (model_directory / "uv.lock").exists()
    code_directory = model_directory / "code"
    assert {path.name for path in code_directory.iterdir()} == {"scorbench_models", "shop_models"}
    bundled_names = {path.name for path in (code_directory / "shop_models").iterdir()}
    assert bundled_names == {"__init__.py", "constants.py", "damped.py"}
    assert len(request_recommendations(model_directory, users=["u1"])) == 10


def test_train_registers_winner_that_survives_deletion_and_a_move(results, tmp_path, capsys):
    RATINGS_FRAME.to_csv("ratings.csv", index=False)
    (run,) = scorbench.compare("ratings.csv", "p_mean", name="first", results=results).records
    assert run_cli("train", "--sweep", "first", "--register", "films") == 0
    assert "mlflow models serve -m models:/films/1 " in capsys.readouterr().out
    assert len(scorbench.open_results(results)) == 1
    tags = Store(results).client.get_model_version("films", 1).tags
    assert tags.items() >= {"sweep": "first", "evaluated_run_id": run.id}.items()

    scorbench.plan_deletion(results).execute()
    moved_results = results.rename(tmp_path / "moved 100%")
    model_directory = get_model_directory(moved_results, "films")
    assert model_directory.is_relative_to(moved_results)
    actual = request_recommendations(model_directory, users=["u1"])
    assert actual["item"].tolist() == PMean().fit(RATINGS_FRAME).recommend("u1")["item"].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--register", "films@live"], "Invalid model name 'films@live'"),
        (["--register", ""], "Invalid model name ''"),
        ([], "requires --out MODEL, --register NAME, or both"),
    ],
)
def test_train_rejects_invalid_output_before_the_fit(arguments, message, tmp_path, capsys):
    RATINGS_FRAME.to_csv("ratings.csv", index=False)
    assert run_cli("train", "--data", "ratings.csv", "algorithm=p_mean", *arguments) == 2
    output = capsys.readouterr()
    assert message in output.err
    assert "Fitted" not in output.out
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("model", "message"), [(PMean(), "not fitted"), ("model.npz", "must be a fitted Recommender")]
)
def test_register_model_rejects_anything_but_a_fitted_model(model, message, results):
    with pytest.raises(InputError, match=message):
        scorbench.register_model(model, "films", results)
    assert not MlflowClient(Store(results).uri).search_registered_models()
