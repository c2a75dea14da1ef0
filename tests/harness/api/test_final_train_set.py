"""The model that is shipped after a backtest is the model that was evaluated."""

import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import scorbench
import scorbench_models
from commands import run_cli
from scorbench_models import InputError

pytestmark = pytest.mark.filterwarnings("error:.*has changed since the sweep")

DAY_SECONDS = 86_400
READ_OPTIONS = {"returns": "subtract"}
BACKTEST = {"split": "rolling", "split.horizon": "10d", "split.window_count": 2, "cores": 1}


def make_purchases(event_count=3000):
    """Return 100 days of events with counts, repeats and returns, not sorted by time."""
    rng = np.random.default_rng(0)
    users = rng.integers(100, size=event_count)
    items = (5 * (users % 8) + rng.geometric(0.15, event_count)) % 50
    return pd.DataFrame(
        {
            "user": [f"u{user}" for user in users],
            "item": [f"i{item}" for item in items],
            "quantity": rng.choice([-1, 1, 1, 1, 2, 12], event_count),
            "timestamp": 1_600_000_000 + rng.integers(100 * DAY_SECONDS, size=event_count),
        }
    )


PURCHASES = make_purchases()


def select_events_before(frame, run):
    return frame[frame["timestamp"] < run.details["window"]["start"]]


def assert_recommends_evaluated_lists(model, run):
    columns = ["user", "item", "rank"]
    expected = scorbench.Results([run]).lists()[columns]
    actual = model.recommend(expected["user"].unique().tolist())[columns]
    assert len(expected) > 300
    assert actual.to_numpy().tolist() == expected.to_numpy().tolist()


@pytest.mark.parametrize(
    ("algorithm", "overrides"),
    [
        ("ease", {"algorithm.weight_power": 1.0, "exclude_seen": True}),
        ("ease_time", {"algorithm.weight_power": 1.0, "exclude_seen": False, "k_core": 8}),
        ("ials", {"exclude_seen": False, "seed": 3}),  # Its initialization depends on the order.
        ("bayes_scor_time", {"exclude_seen": False}),  # It has the horizon of the backtest.
        ("popular", {"exclude_seen": True}),  # It has ties.
    ],
)
def test_train_model_on_events_before_cut_recommends_evaluated_lists(algorithm, overrides):
    results = scorbench.compare(PURCHASES, algorithm, read=READ_OPTIONS, **BACKTEST, **overrides)
    (run,) = results.select(algorithm=algorithm, setting={"fold": 1}).records
    model = results.train_model(algorithm, data=select_events_before(PURCHASES, run))
    assert model.exclude_seen is overrides["exclude_seen"]
    assert model.train_.values.max() > 12  # The sum of several quantities.
    assert_recommends_evaluated_lists(model, run)


def test_train_model_ships_hyperparameters_of_latest_window_and_first_seed():
    results = scorbench.compare(
        PURCHASES, "ease", read=READ_OPTIONS, seed=[2, 1], exclude_seen=True, **BACKTEST
    )
    runs = [
        replace(run, tuned_settings={"penalty": 10 * run.seed + run.fold})
        for run in results.select(algorithm="ease").records
    ]
    # The table then compares the models on the first window only.
    runs += results.select(algorithm="popular", setting={"fold": 0}).records
    model = scorbench.Results(runs).train_model(data=PURCHASES)
    assert (model.penalty, model.seed) == (11, 1)


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_train_tunes_weight_power_as_the_default_backtest_does(exclude_seen, tmp_path, capsys):
    config_directory = tmp_path / "conf"
    (config_directory / "algorithm").mkdir(parents=True)
    (config_directory / "algorithm" / "weighted.yaml").write_text(
        "_target_: scorbench_models.baselines.EASE\n"
        "weight_power: 8.0\n"
        "search: {weight_power: {low: 0.0, high: 3.0}}\n"
    )
    arguments = {"read": READ_OPTIONS, "config_dir": config_directory, "cores": 1}
    results = scorbench.compare(
        PURCHASES, "weighted", trials=4, exclude_seen=exclude_seen, **arguments
    ).select(algorithm="weighted", setting={"fold": 2})
    assert results.trials()["value"].nunique() == 4  # Validation sees the counts.

    (run,) = results.records
    select_events_before(PURCHASES, run).to_csv(tmp_path / "past.csv", index=False)
    overrides = ["algorithm=weighted", "tuning.trials=4", "read.returns=subtract", "cores=1"]
    overrides += [] if exclude_seen else ["exclude_seen=false"]
    flags = ["--data", tmp_path / "past.csv", "--out", tmp_path / "model.npz"]
    assert run_cli("train", *overrides, *flags, "--config-dir", config_directory) == 0
    horizon = run.protocol["horizon"]
    assert f"Validation for tuning: backtest (1 × {horizon})" in capsys.readouterr().out
    model = scorbench_models.load(tmp_path / "model.npz")
    assert model.weight_power == run.tuned_settings["weight_power"] != 8
    assert model.exclude_seen is exclude_seen
    assert_recommends_evaluated_lists(model, run)


def test_train_names_winner_and_command_of_each_task(results, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    PURCHASES.to_csv("purchases.csv", index=False)
    arguments = BACKTEST | {"split.window_count": 1, "name": "shop", "results": results}
    sweep_results = scorbench.compare("purchases.csv", "ease", read=READ_OPTIONS, **arguments)
    with pytest.raises(InputError, match=r"(?s)\(exclude_seen=True\).*\(exclude_seen=False\)"):
        sweep_results.train_model()

    assert run_cli("train", "--sweep", "shop", "--out", "my model.npz") == 2
    _, *lines = capsys.readouterr().err.splitlines()
    for exclude_seen, task, command in zip((True, False), lines[::2], lines[1::2], strict=True):
        task_results = sweep_results.select(exclude_seen=exclude_seen)
        best_run = max(task_results.records, key=lambda run: run.metrics["ndcg_at_10"])
        assert task.endswith(f": {best_run.label}")
        assert run_cli(*shlex.split(command)[1:]) == 0
        model = scorbench_models.load("my model.npz")
        assert (model.get_settings(), model.exclude_seen) == (best_run.params, exclude_seen)


def test_train_model_rejects_task_that_was_not_evaluated():
    results = scorbench.compare(PURCHASES[["user", "item"]], "popular", cores=1)
    with pytest.raises(InputError, match="Unknown value of exclude_seen"):
        results.train_model(exclude_seen=False)


def test_train_model_with_min_rating_ignores_served_low_rating(tmp_path):
    frame = PURCHASES.drop(columns="quantity")
    frame["rating"] = np.random.default_rng(1).integers(1, 6, len(frame))
    results = scorbench.compare(frame, "ease", min_rating=4, exclude_seen=True, **BACKTEST)
    (run,) = results.select(algorithm="ease", setting={"fold": 1}).records
    results.train_model("ease", data=select_events_before(frame, run)).save(tmp_path / "model.npz")
    winner = scorbench_models.load(tmp_path / "model.npz")
    assert_recommends_evaluated_lists(winner, run)

    for model in (winner, scorbench.train_model(frame, ["algorithm=ease", "min_rating=4"])):

        def recommend_scores(rating, model=model):
            histories = pd.DataFrame({"user": "new", "item": ["i3", "i30"], "rating": [5, rating]})
            table = model.recommend(["new"], histories=histories, exclude=["i30"])
            return table["score"].tolist()

        expected = model.recommend(["new"], histories=["i3"], exclude=["i30"])["score"].tolist()
        assert recommend_scores(1) == expected
        assert recommend_scores(4) != expected
