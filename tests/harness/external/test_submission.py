"""Tests of how the rows of a file are assigned to the windows of a backtest."""

import pandas as pd
import pytest

import scorbench
from exported_splits import make_purchase_frame, recommend_popular
from scorbench.external.scoring import score_file
from scorbench_models import InputError
from scorbench_models.baselines import PMean


@pytest.fixture(scope="module")
def backtest_directory(tmp_path_factory):
    """A directory with two windows of ratings, each with lists.csv, and all.csv for both."""
    directory = tmp_path_factory.mktemp("backtest")
    data_path = directory / "ratings.csv"
    make_purchase_frame().rename(columns={"count": "rating"}).to_csv(data_path, index=False)
    overrides = ["split=rolling", "split.window_count=2", "exclude_seen=true", "top_n=true"]
    window_lists = []
    for number, window in enumerate(
        scorbench.export_splits(directory, overrides, data=data_path), 1
    ):
        lists = recommend_popular(window)
        lists.to_csv(window / "lists.csv", index=False)
        window_lists.append(lists.assign(window=number))
    pd.concat(window_lists).to_csv(directory / "all.csv", index=False)
    return directory


def test_score_file_gives_same_runs_for_column_placeholder_and_single_window(backtest_directory):
    def get_keys(directory, file_name):
        runs = score_file(
            backtest_directory / directory, backtest_directory / file_name, "external"
        )
        return [(run.key, run.metrics) for run in runs]

    expected = get_keys(".", "window-{window}/lists.csv")
    assert len(expected) == 2
    assert get_keys(".", "all.csv") == expected
    assert get_keys("window-2", "all.csv") == expected[1:]
    assert get_keys("window-2", "window-2/lists.csv") == expected[1:]


@pytest.mark.parametrize(
    ("corrupt_rows", "message"),
    [
        (lambda rows: rows.drop(columns="window"), "several windows, but .* has no column window"),
        (lambda rows: rows.query("window == 1"), "has no rows for window 2"),
        (lambda rows: rows.assign(window=rows["window"] - 1), "window 0, .* from 1 to 2"),
        (lambda rows: rows.rename(columns={"rank": "prediction"}), "exported with top_n=true"),
        (lambda rows: rows.replace({"item": {"i0": ""}}), "missing.* takes no read options"),
    ],
)
def test_score_file_rejects_file_that_does_not_fit_windows(
    backtest_directory, tmp_path, corrupt_rows, message
):
    rows = corrupt_rows(pd.read_csv(backtest_directory / "all.csv"))
    rows.to_csv(tmp_path / "lists.csv", index=False)
    with pytest.raises(InputError, match=message):
        score_file(backtest_directory, tmp_path / "lists.csv", "external")


def test_score_file_matches_rmse_of_each_window(backtest_directory, tmp_path):
    data_path = backtest_directory / "ratings.csv"
    for directory in scorbench.export_splits(tmp_path, "split=rolling", data=data_path):
        model = PMean().fit(pd.read_csv(directory / "train.csv"))
        predictions = scorbench.predict_file(model, directory / "test.csv")
        predictions.to_csv(directory / "predictions.csv", index=False)
    runs = score_file(tmp_path, tmp_path / "window-{window}" / "predictions.csv", "external")
    expected_runs = scorbench.compare(data_path, "p_mean", split="rolling").records
    assert {run.fold: run.metrics["rmse"] for run in runs} == pytest.approx(
        {run.fold: run.metrics["rmse"] for run in expected_runs}
    )
