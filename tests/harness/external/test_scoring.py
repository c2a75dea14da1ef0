"""Tests of `scorbench split` and `scorbench score`, with a model that reads only the files."""

import pandas as pd
import pytest

import scorbench
from commands import run_cli
from scorbench.external.scoring import score_file
from scorbench_models import ERSCoR, InputError
from scorbench_models.baselines import PMean
from synthetic_ratings import make_ratings_frame

RATINGS_FRAME = make_ratings_frame().replace({"u1": "=1+1", "i1": "007"})
METRIC_SOURCE = """
import scorbench

class WithinTolerance(scorbench.RatingMetric):
    name = "within_tolerance"

    def per_pair(self, predictions):
        return (predictions["prediction"] - predictions["rating"]).abs() < 0.5
"""


def read_table(path):
    return pd.read_csv(path, dtype={"user": str, "item": str})


def compute_predictions(split_directory, model):
    test = read_table(split_directory / "test.csv")
    model.fit(read_table(split_directory / "train.csv"))
    return test.assign(prediction=model.predict(test["user"], test["item"]))


def compute_recommendations(split_directory, model):
    user_ids = read_table(split_directory / "test.csv")["user"].unique().tolist()
    recommendations = model.fit(read_table(split_directory / "train.csv")).recommend(user_ids)
    return recommendations.loc[~recommendations["cold"], ["user", "item", "rank"]]


@pytest.fixture(scope="module")
def export_directory(tmp_path_factory):
    """A directory with ratings.csv, and its splits in seed-0 and seed-1."""
    directory = tmp_path_factory.mktemp("export")
    data_path = directory / "ratings.csv"
    RATINGS_FRAME.to_csv(data_path, index=False)
    assert run_cli("split", "seed=0,1", "--data", data_path, "--out", directory) == 0
    return directory


@pytest.fixture
def submission_path(tmp_path):
    return tmp_path / "submission.csv"


def test_split_omits_test_ratings_and_escapes_formulas(export_directory):
    assert list(read_table(export_directory / "seed-1" / "test.csv")) == ["user", "item"]
    assert "\n=1+1" not in (export_directory / "seed-1" / "train.csv").read_text()


def test_split_omits_test_items_of_implicit_feedback(tmp_path):
    RATINGS_FRAME[["user", "item"]].to_csv(tmp_path / "clicks.csv", index=False)
    assert run_cli("split", "--data", tmp_path / "clicks.csv", "--out", tmp_path) == 0
    assert list(read_table(tmp_path / "test.csv")) == ["user"]


def test_split_rejects_overwriting_user_file(tmp_path, capsys):
    data_path = tmp_path / "train.csv"
    RATINGS_FRAME.to_csv(data_path, index=False)
    assert run_cli("split", "--data", data_path, "--out", tmp_path) == 2
    assert "did not write" in capsys.readouterr().err
    assert len(read_table(data_path)) == len(RATINGS_FRAME)


def test_score_matches_rmse_of_run_and_compare(
    export_directory, submission_path, results, tmp_path, capsys
):
    split_directory = export_directory / "seed-1"
    predictions = compute_predictions(split_directory, ERSCoR(seed=1))
    predictions.sample(frac=1, random_state=0).to_csv(submission_path, index=False)
    run_flags = ["--data", export_directory / "ratings.csv", "--results", results]
    assert run_cli("run", "algorithm=er_scor,p_mean", "seed=1", "report=false", *run_flags) == 0
    score_flags = ["--name", "external", "--results", results]
    for _ in range(2):  # The second call must not add another row.
        assert run_cli("score", split_directory, submission_path, *score_flags) == 0
    expected_label = "external (made outside)"
    assert expected_label in capsys.readouterr().out

    stored_results = scorbench.open_results(results)
    rmse = stored_results.runs.set_index("algorithm")["rmse"]
    assert rmse["external"] == rmse["er_scor"] != rmse["p_mean"]
    in_memory_results = scorbench.compare(RATINGS_FRAME, "er_scor", seed=1)
    assert rmse["external"] == in_memory_results.runs["rmse"].item()
    assert sorted(stored_results.table("rmse")["RANK"]) == [1.5, 1.5, 3]
    assert expected_label in stored_results.significance().to_string()
    stored_results.report(tmp_path / "report")
    assert expected_label in (tmp_path / "report" / "report.html").read_text()


def test_score_ranks_external_run_on_custom_metric(
    export_directory, submission_path, results, tmp_path, monkeypatch
):
    (tmp_path / "external_metric.py").write_text(METRIC_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    data_path = export_directory / "ratings.csv"
    shared_arguments = ["metrics=[external_metric.WithinTolerance]", "--data", data_path]
    run_arguments = ["algorithm=p_mean", "report=false", "--results", results]
    assert run_cli("run", *run_arguments, *shared_arguments) == 0
    assert run_cli("split", *shared_arguments, "--out", tmp_path) == 0
    compute_predictions(tmp_path, PMean()).to_csv(submission_path, index=False)
    flags = ["--name", "external", "--results", results]
    assert run_cli("score", tmp_path, submission_path, *flags) == 0
    assert scorbench.open_results(results).table("within_tolerance")["RANK"].tolist() == [1.5, 1.5]


def test_score_file_matches_top_n_metrics_of_compare(export_directory, submission_path):
    recommendations = compute_recommendations(export_directory / "seed-0", PMean())
    recommendations["rank"] *= 10
    recommendations[::-1].to_csv(submission_path, index=False)
    (run,) = score_file(export_directory / "seed-0", submission_path, "external")
    actual = {name: value for name, value in run.metrics.items() if "irregular/" not in name}
    expected = scorbench.compare(RATINGS_FRAME, "p_mean", top_n=True).records[0].metrics
    assert "ndcg_at_10" in actual
    assert actual.items() <= expected.items()


@pytest.mark.parametrize(
    ("corrupt_rows", "message"),
    [
        (lambda rows: rows[1:], "is missing pairs of test.csv: 1,"),
        (lambda rows: pd.concat([rows, rows[:2]]), "has duplicate pairs: 2,"),
        (lambda rows: rows.replace("u2", "unknown"), "not in test.csv.*'unknown'"),
        (lambda rows: rows.assign(prediction=1e999), "finite"),
        (lambda rows: rows.assign(rank=1), "one of the columns"),
    ],
)
def test_score_file_rejects_invalid_predictions(
    export_directory, submission_path, corrupt_rows, message
):
    predictions = compute_predictions(export_directory / "seed-0", PMean())
    corrupt_rows(predictions).to_csv(submission_path, index=False)
    with pytest.raises(InputError, match=message):
        score_file(export_directory / "seed-0", submission_path, "external")


def test_score_file_rejects_predictions_for_other_split(export_directory, submission_path):
    compute_predictions(export_directory / "seed-1", PMean()).to_csv(submission_path, index=False)
    with pytest.raises(InputError, match="another split"):
        score_file(export_directory / "seed-0", submission_path, "external")


def test_score_file_counts_seen_items_in_lists_for_other_split(export_directory, submission_path):
    recommendations = compute_recommendations(export_directory / "seed-1", PMean())
    recommendations.to_csv(submission_path, index=False)
    (run,) = score_file(export_directory / "seed-0", submission_path, "external")
    assert run.metrics["irregular/seen_items"] > 0


def test_score_file_scores_each_seed_from_seed_column(export_directory, submission_path):
    predictions = [
        compute_predictions(export_directory / f"seed-{seed}", PMean()).assign(seed=seed)
        for seed in (1, 0)
    ]
    pd.concat(predictions).to_csv(submission_path, index=False)
    runs = score_file(export_directory, submission_path, "external")
    expected_runs = scorbench.compare(RATINGS_FRAME, "p_mean", seed=[0, 1]).records
    assert {run.seed: run.metrics["rmse"] for run in runs} == pytest.approx(
        {run.seed: run.metrics["rmse"] for run in expected_runs}
    )


def test_score_file_rejects_data_edited_after_export(tmp_path):
    data_path = tmp_path / "ratings.csv"
    RATINGS_FRAME.to_csv(data_path, index=False)
    assert run_cli("split", "--data", data_path, "--out", tmp_path / "split") == 0
    RATINGS_FRAME[1:].to_csv(data_path, index=False)
    with pytest.raises(InputError, match="data has changed"):
        score_file(tmp_path / "split", data_path, "external")
