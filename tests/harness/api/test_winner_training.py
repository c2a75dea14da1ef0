"""Tests of `scorbench train --sweep` and `Results.train_model`."""

import numpy as np
import pandas as pd
import pytest

import scorbench
import scorbench_models
from commands import run_cli
from scorbench_models import ERSCoR, InputError, Recommender
from scorbench_models.base.fitted_state import get_train_set
from scorbench_models.baselines import PMean
from synthetic_ratings import make_ratings_frame

pytestmark = pytest.mark.filterwarnings("error:.*has changed since the sweep")

RATINGS_FRAME = make_ratings_frame()
SWEEP_NAME = "my_sweep"
READ_OPTIONS = {"rating": "q7"}


class TransformedMean(Recommender):
    def __init__(self, transform=np.floor):
        self.transform = transform

    def learn(self, train):
        self.mean_ = float(self.transform(train.values.mean()))

    def score(self, users, items):
        return np.full(len(users), self.mean_)


def assert_same_predictions(actual, expected):
    pairs = RATINGS_FRAME["user"], RATINGS_FRAME["item"]
    np.testing.assert_array_equal(actual.predict(*pairs), expected.predict(*pairs))


def store_sweep(results_directory, data, algorithms, **arguments):
    """Compare `algorithms` on `data`, and return the sweep as read from `results_directory`."""
    scorbench.compare(data, algorithms, name=SWEEP_NAME, results=results_directory, **arguments)
    return scorbench.open_results(results_directory).select(sweep=SWEEP_NAME)


def train_from_sweep(results_directory, *arguments):
    model_path = results_directory.parent / "model.npz"
    flags = ["--sweep", SWEEP_NAME, "--results", results_directory, "--out", model_path]
    assert run_cli("train", *flags, *arguments) == 0
    return scorbench_models.load(model_path)


@pytest.fixture
def data_path(tmp_path):
    """A CSV file whose rating column is found only with `READ_OPTIONS`."""
    RATINGS_FRAME.rename(columns={"rating": "q7"}).to_csv(tmp_path / "ratings.csv", index=False)
    return tmp_path / "ratings.csv"


def test_train_saves_winner_with_tuned_hyperparameters(results, data_path, monkeypatch):
    monkeypatch.chdir(data_path.parent)
    overrides = ["algorithm=p_mean,er_scor", "algorithm.iterations=30", "tuning.trials=4"]
    overrides += ["seed=3,4", "read.rating=q7", f"name={SWEEP_NAME}", "report=false"]
    assert run_cli("run", *overrides, "--data", data_path.name, "--results", results) == 0
    sweep_results = scorbench.open_results(results).select(sweep=SWEEP_NAME)
    assert sweep_results.table().index[0].startswith("ER-SCoR")

    monkeypatch.chdir(results)
    (winning_run,) = sweep_results.select(algorithm="er_scor", seed=3).records
    assert winning_run.params != winning_run.settings
    saved_model = train_from_sweep(results)
    assert_same_predictions(saved_model, ERSCoR(**winning_run.params, seed=3).fit(RATINGS_FRAME))
    assert_same_predictions(sweep_results.train_model(), saved_model)
    (p_mean_run,) = sweep_results.select(algorithm="p_mean", seed=4).records
    p_mean_model = train_from_sweep(results, "algorithm=p_mean", "seed=4")
    assert p_mean_model.get_settings() == p_mean_run.params


def test_train_does_not_retune_winner_whose_config_enables_tuning(results, tmp_path, capsys):
    config_directory = tmp_path / "conf"
    (config_directory / "algorithm").mkdir(parents=True)
    (config_directory / "algorithm" / "custom.yaml").write_text(
        "# @package _global_\n"
        "algorithm:\n"
        "  _target_: scorbench_models.baselines.PMean\n"
        "  search: {damping: {low: 1.0, high: 100.0}}\n"
        "tuning: {trials: 5}\n"
    )
    overrides = {"algorithm.damping": 500.0}  # Outside the search space, so tuning cannot find it.
    store_sweep(results, None, "custom", config_dir=config_directory, **overrides)
    assert train_from_sweep(results).get_settings()["damping"] == 500
    assert "Tuned:" not in capsys.readouterr().out


def test_train_selects_winner_by_objective_and_filters_data_by_min_rating(results, data_path):
    overrides = {"algorithm.penalty": 7, "min_rating": 4, "objective": "popularity_at_10"}
    store_sweep(results, data_path, "ease", read=READ_OPTIONS, **overrides)
    model = train_from_sweep(results)  # Lower popularity is better, so Popular loses.
    assert model.get_settings()["penalty"] == 7
    assert len(get_train_set(model)) == (RATINGS_FRAME["rating"] >= 4).sum()


def test_train_fits_other_data_and_reports_changed_data(results, data_path, capsys):
    store_sweep(results, data_path, "p_mean", read=READ_OPTIONS, **{"algorithm.damping": 9})
    other_path = data_path.with_name("other.csv")
    pd.read_csv(data_path)[:2000].to_csv(other_path, index=False)
    expected = PMean(damping=9).fit(RATINGS_FRAME[:2000])
    assert_same_predictions(train_from_sweep(results, "--data", other_path), expected)
    assert "has changed" not in capsys.readouterr().out
    other_path.replace(data_path)
    assert_same_predictions(train_from_sweep(results), expected)
    assert "The data of ratings has changed" in capsys.readouterr().out


def test_train_uses_read_options_of_sweep_when_run_is_reused(results, data_path):
    store_sweep(results, data_path, "p_mean", read=READ_OPTIONS)
    RATINGS_FRAME.assign(q7=6 - RATINGS_FRAME["rating"]).to_csv(data_path, index=False)
    (run,) = store_sweep(results, data_path, "p_mean").records
    assert run.read_options == READ_OPTIONS
    assert_same_predictions(train_from_sweep(results), PMean().fit(RATINGS_FRAME))


def test_train_restores_wrapped_model(results, data_path):
    overrides = {"algorithm@algorithm.base": "als_wr", "algorithm.base.dimensions": 3}
    (run,) = store_sweep(results, data_path, "dtec", read=READ_OPTIONS, **overrides).records
    assert train_from_sweep(results).get_settings() == run.params


@pytest.mark.parametrize("label", ["custom", "ease"])
def test_train_model_fits_python_objects_and_frames(results, label):
    algorithms = {label: TransformedMean(np.ceil)}
    sweep_results = scorbench.compare(RATINGS_FRAME, algorithms, results=results)
    expected = TransformedMean(np.ceil).fit(RATINGS_FRAME)
    assert_same_predictions(sweep_results.train_model(), expected)
    with pytest.raises(InputError, match=r"Call scorbench\.compare again"):
        scorbench.open_results(results).train_model(data=RATINGS_FRAME)


def test_train_model_requires_data_if_stored_sweep_used_frame(results):
    stored_results = store_sweep(results, RATINGS_FRAME, PMean(damping=9))
    with pytest.raises(InputError, match="data= in Python"):
        stored_results.train_model()
    expected = PMean(damping=9).fit(RATINGS_FRAME)
    assert_same_predictions(stored_results.train_model(data=RATINGS_FRAME), expected)


def test_train_model_warns_if_frame_changed_since_sweep():
    frame = RATINGS_FRAME.copy()
    sweep_results = scorbench.compare(frame, "p_mean")
    frame["rating"] = 6 - frame["rating"]
    with pytest.warns(UserWarning, match="has changed since the sweep"):
        assert_same_predictions(sweep_results.train_model(), PMean().fit(frame))


def test_train_model_requires_single_dataset():
    sweep_results = scorbench.compare({"a": RATINGS_FRAME, "b": RATINGS_FRAME[:2000]}, "p_mean")
    with pytest.raises(InputError, match="2 winners"):
        sweep_results.train_model()
    expected = PMean().fit(RATINGS_FRAME[:2000])
    assert_same_predictions(sweep_results.train_model(dataset="b"), expected)


def test_train_model_rejects_named_dataset_that_differs_from_sweep(results):
    overrides = {"dataset.users": 150, "dataset.ratings": 3000}
    stored_results = store_sweep(results, None, "p_mean", **overrides)
    with pytest.raises(InputError, match="differs from the data of the sweep"):
        stored_results.train_model()
