"""Tests of `scorbench.export_splits` and `scorbench.score_external`."""

import pandas as pd
import pytest

import scorbench
from commands import run_cli
from exported_splits import make_purchase_frame, recommend_popular
from scorbench_models import InputError
from scorbench_models.baselines import PMean
from synthetic_ratings import make_ratings_frame


def test_score_external_ranks_run_with_stored_runs_on_exported_split(results, tmp_path, capsys):
    data_path = tmp_path / "ratings.csv"
    make_ratings_frame().to_csv(data_path, index=False)
    (expected_run,) = scorbench.compare(data_path, "p_mean", seed=1, results=results).records
    (directory,) = scorbench.export_splits(str(tmp_path / "split"), "seed=1", data=str(data_path))
    model = PMean().fit(pd.read_csv(directory / "train.csv"))
    scorbench.predict_file(model, directory / "test.csv").to_csv(tmp_path / "out.csv", index=False)

    evaluation = scorbench.score_external(directory, tmp_path / "out.csv", "other", results=results)
    assert evaluation.run.is_external
    assert evaluation.run.metrics["rmse"] == pytest.approx(expected_run.metrics["rmse"])
    assert set(evaluation.leaderboard.runs["algorithm"]) == {"p_mean", "other"}
    assert capsys.readouterr().out == ""


def test_score_external_joins_backtest_column_once_all_windows_are_scored(
    results, tmp_path, capsys
):
    data_path = tmp_path / "purchases.csv"
    make_purchase_frame().to_csv(data_path, index=False)
    overrides = ["split=rolling", "split.window_count=2"]
    directories = scorbench.export_splits(tmp_path / "split", overrides, data=data_path)
    for number, directory in enumerate(directories, 1):
        lists = recommend_popular(directory, exclude_seen=False)
        lists.to_csv(tmp_path / f"lists-{number}.csv", index=False)
    path_template = tmp_path / "lists-{window}.csv"
    score_arguments = [tmp_path / "split", path_template, "--name", "full", "--results", results]
    assert run_cli("score", *score_arguments) == 0
    assert capsys.readouterr().out.count("seen items: ") == 3  # For two windows, and their table.

    evaluation = scorbench.score_external(directories[0], path_template, "part", results=results)
    assert len(evaluation.runs) == 2
    with pytest.raises(InputError, match="read runs instead"):
        _ = evaluation.run
    assert "it has 1 of 2 windows" in str(evaluation.leaderboard)
    partial_table = evaluation.leaderboard.table("ndcg_at_10")
    evaluation = scorbench.score_external(directories[1], path_template, "part", results=results)
    table = evaluation.leaderboard.table("ndcg_at_10")
    assert partial_table.index.tolist() == ["full (made outside)"]
    column = "purchases, with repeats"
    assert table.loc["part (made outside)", column] == partial_table[column].item() > 0


def test_export_splits_rejects_frame(tmp_path):
    with pytest.raises(InputError, match="data must be a path or a list of paths, not DataFrame"):
        scorbench.export_splits(tmp_path, data=make_ratings_frame())
