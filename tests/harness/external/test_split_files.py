"""Tests that an export has what a sweep's models receive, and nothing of the test set."""

import json

import pandas as pd
import pytest

import scorbench
from commands import plan_specs, run_cli
from exported_splits import DAY_SECONDS, START_TIME, make_purchase_frame, recommend_popular
from scorbench.evaluation.pipeline import evaluate_run
from scorbench.execution.preflight import bind_dataset
from scorbench.execution.protocol_resolver import ProtocolResolver
from scorbench.external.scoring import score_file
from scorbench_models import InputError

PURCHASES = make_purchase_frame()


def list_files(directory):
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return sorted(str(path.relative_to(directory)) for path in paths)


def assert_popular_matches_harness(tmp_path, overrides, expected_run_count, data, test=None):
    """Score the pandas program on each split and task, and compare with the harness's `popular`."""
    directories = scorbench.export_splits(tmp_path / "split", overrides, data=data, test=test)
    for number, directory in enumerate(directories, 1):
        for exclude_seen in (True, False):
            path = tmp_path / f"{number}-{str(exclude_seen).lower()}.csv"
            recommend_popular(directory, exclude_seen).to_csv(path, index=False)
    file_name = "{window}-{exclude_seen}.csv" if len(directories) > 1 else "1-{exclude_seen}.csv"
    runs = score_file(tmp_path / "split", tmp_path / file_name, "external")

    specs = plan_specs(*overrides, "algorithm=popular", data=[data], test=test)
    dataset = specs[0].source.load()
    resolver = ProtocolResolver(dataset)
    specs = resolver.resolve_splits(bind_dataset(spec, dataset) for spec in specs)
    expected_runs = [evaluate_run(spec, dataset) for spec in resolver.expand_tasks(specs)]
    assert len(runs) == expected_run_count
    for run, expected_run in zip(runs, expected_runs, strict=True):
        for name in ("dataset", "fingerprint", "protocol", "seed", "fold"):
            assert getattr(run, name) == getattr(expected_run, name)
        actual = {name: value for name, value in run.metrics.items() if "irregular/" not in name}
        timings = {name for name in expected_run.metrics if name.endswith("_seconds")}
        assert actual == {
            name: expected_run.metrics[name] for name in expected_run.metrics.keys() - timings
        }
        assert run.metrics["irregular/seen_items"] == run.metrics["irregular/missing_users"] == 0
        assert 0 < actual["ndcg_at_10"] < 1
    return runs


@pytest.mark.parametrize(
    ("overrides", "expected_run_count"),
    [
        ("split=rolling split.window_count=2 split.horizon=10d exclude_seen=false", 2),
        ("split=leave_one_out exclude_seen=true", 1),
        ("split=leave_one_out split.strict=true split.ties=random", 2),
        ("split=user_holdout seed=3", 2),
        ("split=user_holdout split.order=random noisy_users=2", 1),
        ("split=holdout", 1),
    ],
)
def test_export_splits_lets_pandas_reproduce_popular(
    tmp_path, purchases_path, overrides, expected_run_count
):
    assert_popular_matches_harness(tmp_path, overrides.split(), expected_run_count, purchases_path)


def test_export_splits_defaults_to_backtest_with_both_tasks_and_new_users(tmp_path, purchases_path):
    runs = assert_popular_matches_harness(tmp_path, [], 6, purchases_path)
    assert runs[0].protocol["split"] == "Rolling"
    assert any(run.metrics.get("new_users/ndcg_at_10") for run in runs)


@pytest.mark.parametrize(
    ("columns", "split_name"), [(list(PURCHASES), "TemporalGiven"), (["user", "item"], "Given")]
)
def test_export_splits_accepts_test_file_with_repeats(tmp_path, columns, split_name):
    is_test = PURCHASES["timestamp"] >= START_TIME + 80 * DAY_SECONDS
    PURCHASES.loc[~is_test, columns].to_csv(tmp_path / "old.csv", index=False)
    PURCHASES.loc[is_test, columns].to_csv(tmp_path / "new.csv", index=False)
    runs = assert_popular_matches_harness(
        tmp_path, [], 2, tmp_path / "old.csv", tmp_path / "new.csv"
    )
    assert runs[0].protocol["split"] == split_name


def test_split_writes_earlier_events_and_users_of_each_window(tmp_path, purchases_path, capsys):
    overrides = [
        "split=rolling",
        "split.window_count=2",
        "split.horizon=10d",
        "split.end=2020-12-01",
    ]
    assert run_cli("split", *overrides, "--data", purchases_path, "--out", tmp_path / "split") == 0
    assert "window-1, for 2020-11-11 to 2020-11-21" in capsys.readouterr().out
    directory = tmp_path / "split" / "window-1"
    assert list_files(directory) == ["split.json", "test.csv", "train.csv", "train_events.csv"]
    window = json.loads((directory / "split.json").read_text())["window"]
    assert (window["number"], window["start_date"]) == (1, "2020-11-11")

    timestamps = PURCHASES["timestamp"]
    expected_events = PURCHASES[timestamps < window["start"]].sort_values(
        "timestamp", kind="stable"
    )
    actual_events = pd.read_csv(directory / "train_events.csv")
    pd.testing.assert_frame_equal(actual_events, expected_events.reset_index(drop=True))
    is_in_window = timestamps.between(window["start"], window["end"], inclusive="left")
    expected_users = sorted(set(PURCHASES["user"][is_in_window]))
    assert pd.read_csv(directory / "test.csv").to_dict("list") == {"user": expected_users}
    assert set(expected_users) - set(expected_events["user"])


@pytest.mark.parametrize("rating_overrides", [["read.rating=false"], ["top_n=true"]])
def test_export_splits_does_not_depend_on_test_items_and_times(tmp_path, rating_overrides):
    events = PURCHASES.rename(columns={"count": "rating"})
    events = events.drop_duplicates(["user", "timestamp"]).sort_values("timestamp")
    is_last = ~events["user"].duplicated(keep="last")
    is_test = is_last & (events.groupby("user")["user"].transform("size") >= 3)
    edited_events = events.copy()
    edited_events.loc[is_test, "item"] = "other"
    edited_events.loc[is_test, "timestamp"] += DAY_SECONDS
    overrides = [
        "split=leave_one_out",
        "split.strict=true",
        "exclude_seen=false",
        *rating_overrides,
    ]
    for name, frame in (("original", events), ("edited", edited_events)):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
        scorbench.export_splits(tmp_path / name, overrides, data=tmp_path / f"{name}.csv")
    for name in ("train.csv", "train_events.csv", "history.csv", "test.csv"):
        assert (tmp_path / "edited" / name).read_text() == (
            tmp_path / "original" / name
        ).read_text()
    assert len(pd.read_csv(tmp_path / "edited" / "history.csv")) == is_test.sum()


def test_export_splits_removes_replaced_splits_and_keeps_user_files(tmp_path, purchases_path):
    directory = tmp_path / "split"

    def export_splits(*overrides):
        scorbench.export_splits(directory, overrides, data=purchases_path)
        return {
            name.removesuffix("/split.json") for name in list_files(directory) if ".json" in name
        }

    assert export_splits("split=user_holdout") == {"split.json"}
    assert export_splits("split=rolling") == {"window-1", "window-2", "window-3"}
    assert not list(directory.glob("*.csv"))
    (directory / "window-3" / "lists.csv").write_text("mine")
    assert export_splits("split=rolling", "split.window_count=1") == {"window-1"}
    assert list_files(directory / "window-3") == ["lists.csv"]
    assert export_splits("split=rolling", "split.window_count=1", "seed=0,1") == {
        "seed-0/window-1",
        "seed-1/window-1",
    }


def test_export_splits_rejects_overwriting_user_file_beside_earlier_export(
    tmp_path, purchases_path
):
    scorbench.export_splits(tmp_path, "split=holdout", data=purchases_path)
    (tmp_path / "history.csv").write_text("mine")
    with pytest.raises(InputError, match=r"history\.csv exists, and scorbench did not write it"):
        scorbench.export_splits(tmp_path, "split=user_holdout", data=purchases_path)
    assert (tmp_path / "history.csv").read_text() == "mine"
    assert (tmp_path / "train.csv").exists()


def test_export_splits_rejects_several_protocols(tmp_path, purchases_path):
    with pytest.raises(InputError, match="Only seed may be a list"):
        scorbench.export_splits(tmp_path, "split=rolling,holdout", data=purchases_path)
