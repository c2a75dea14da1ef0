"""Tests of `Results`, on ratings, on implicit feedback and with a custom metric."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import scorbench
from commands import PROCESS_TIMEOUT_SECONDS
from scorbench.report.contents import compose_document
from scorbench.report.context import ReportContext
from scorbench_models import InputError, Recommender
from synthetic_ratings import make_ratings_frame


class WithinTolerance(scorbench.RatingMetric):
    name = "models"  # It collides with the name of one of the report's tables.
    label = "Tolerance"
    higher_is_better = True

    def per_pair(self, predictions):
        return (predictions["prediction"] - predictions["rating"]).abs() < 0.5


class LeastPopular(Recommender):
    predicts_ratings = False

    def learn(self, train):
        self.degrees_ = train.item_degrees

    def score(self, users, items):
        return -self.degrees_[items].astype(float)


@pytest.fixture(scope="module")
def rating_results():
    return scorbench.compare(
        {"films": make_ratings_frame()},
        ["p_mean", "er_scor"],
        seed=[0, 1, 2],
        top_n=True,
        cutoffs=[5, 10],
        metrics=[WithinTolerance()],
    )


@pytest.fixture(scope="module")
def implicit_results():
    datasets = {
        label: make_ratings_frame(seed=seed).query("rating >= 4")[["user", "item"]]
        for seed, label in enumerate("ab")
    }
    return scorbench.compare(
        datasets, ["popular", LeastPopular()], density=[1.0, 0.5], objective="recall_at_5"
    )


def compose_report(results):
    """Return the report document of `results`, and its tables and figures keyed by name."""
    document = compose_document(ReportContext(results.records, results.objective))
    blocks_by_name = {block.name: block for block in [*document.tables, *document.figures]}
    assert len(blocks_by_name) == len(document.tables) + len(document.figures)
    return document, blocks_by_name


def test_table_runs_and_breakdown_match_predictions(rating_results):
    predictions = rating_results.predictions("p_mean")
    errors = predictions["prediction"].astype(float) - predictions["rating"]
    predictions["squared_error"] = errors**2
    (model_label,) = set(predictions["model"])
    rmse_by_seed = predictions.groupby("seed")["squared_error"].mean() ** 0.5
    assert rating_results.table().loc[model_label, "films"] == pytest.approx(rmse_by_seed.mean())
    run_rows = rating_results.runs.query("algorithm == 'p_mean'")
    assert run_rows["rmse"].tolist() == pytest.approx(rmse_by_seed.tolist())

    rmse_by_rating_and_seed = predictions.groupby(["rating", "seed"])["squared_error"].mean() ** 0.5
    expected = rmse_by_rating_and_seed.groupby("rating").mean()
    actual = rating_results.breakdown("rating", algorithm="p_mean")
    assert actual["rmse"].tolist() == pytest.approx(expected.tolist())
    assert actual["class"].tolist() == list("12345")


def test_predictions_restores_integer_ids():
    frame = make_ratings_frame()
    frame["user"] = frame["user"].str[1:].astype(int)
    predictions = scorbench.compare(frame, "p_mean").predictions()
    assert len(predictions.merge(frame, on=["user", "item", "rating"])) == 600


@pytest.mark.parametrize("metric", ["rmse", "mae", "models", "ndcg_at_5", "map_at_10"])
def test_significance_matches_table_for_any_metric(rating_results, metric):
    results = rating_results.select(algorithm=["p_mean", "er_scor"])
    table = results.table(metric).sort_values("RANK")
    winner, runner_up = table.index
    expected_difference = table.loc[winner, "films"] - table.loc[runner_up, "films"]
    assert (expected_difference < 0) == (metric in ("rmse", "mae"))
    assert table["RANK"].tolist() == [1, 2]
    actual = results.significance(metric).set_index("model").loc[winner]
    assert actual["difference"] == pytest.approx(expected_difference)
    assert actual["low"] < actual["difference"] < actual["high"]
    assert actual["significant"] == (np.sign(actual["low"]) == np.sign(actual["high"]))


def test_significance_is_empty_for_metric_without_per_user_values(rating_results):
    assert rating_results.significance("coverage_at_10").empty


def test_select_accepts_split_name_or_description(rating_results):
    (split_description,) = set(rating_results.runs["split"])
    assert len(rating_results.select(split=split_description)) == len(rating_results)
    assert len(rating_results.select(split="holdout")) == len(rating_results)


def test_report_has_tables_for_custom_metric_and_all_cutoffs(rating_results):
    _, blocks = compose_report(rating_results)
    expected_names = {"metric-models", "models", "ndcg-at-5", "ndcg-at-10", "top-n", "top-n-at-5"}
    assert expected_names <= blocks.keys()
    assert "Test Tolerance" in blocks["metric-models"].caption
    assert "Higher is better" in blocks["metric-models"].caption


def test_report_on_implicit_feedback_has_all_blocks_for_objective(implicit_results):
    document, blocks = compose_report(implicit_results)
    prefixes = ["", "significance-", "rank-", "critical-difference-", "accuracy-against-time-"]
    suffixes = ["-by-user-degree", "-by-item-degree-table", "-by-density"]
    assert {f"{prefix}recall-at-5" for prefix in prefixes} <= blocks.keys()
    assert {f"recall-at-5{suffix}" for suffix in suffixes} <= blocks.keys()
    assert not [name for name in blocks if "rmse" in name or "rating" in name]
    assert document.sections[0].blocks[0].name == "recall-at-5"
    assert document.abstract.count("Popular is best with Recall@5") == 2


def test_lists_matches_hit_rate_in_table(implicit_results):
    lists = implicit_results.lists("popular", dataset="a", setting={"density": 1})
    expected = lists.query("rank <= 5").groupby("user", observed=True)["relevant"].any().mean()
    assert implicit_results.table("hit_rate_at_5").loc["Popular", "a"] == pytest.approx(expected)


def test_trials_returns_all_trials_including_best():
    results = scorbench.compare(make_ratings_frame(), ["p_mean"], trials=3)
    trials = results.trials()
    assert trials["trial"].tolist() == [0, 1, 2]
    best_damping = trials.loc[trials["value"].idxmin(), "settings.damping"]
    assert best_damping == results.records[0].tuned_settings["damping"]


def test_trials_predictions_and_breakdown_reject_runs_without_requested_data(
    rating_results, implicit_results
):
    with pytest.raises(InputError, match="Only tuned runs"):
        rating_results.trials()
    with pytest.raises(InputError, match="no predictions"):
        implicit_results.predictions()
    with pytest.raises(InputError, match="no recall_at_5 by rating"):
        implicit_results.breakdown("rating")
    with pytest.raises(InputError, match="Unknown breakdown"):
        rating_results.breakdown("user")


def test_write_sweep_report_writes_one_copy_per_sweep(tmp_path):
    for seed, name in enumerate(["first", "second"]):
        results = scorbench.compare(make_ratings_frame(), ["p_mean"], seed=seed, name=name)
        assert results.write_sweep_report(tmp_path) == tmp_path / "reports" / name
    directories = ("reports/first", "reports/second", "report")
    seeds = [pd.read_csv(tmp_path / directory / "runs.csv")["seed"][0] for directory in directories]
    assert seeds == [0, 1, 1]


def test_results_constructor_imports_no_slow_module():
    slow_modules = {"scipy.stats", "matplotlib", "mlflow", "scorbench.report.writer", "vl_convert"}
    script = "import sys, scorbench; scorbench.Results([]); print(*sys.modules)"
    imported_modules = subprocess.check_output(
        [sys.executable, "-c", script], text=True, timeout=PROCESS_TIMEOUT_SECONDS
    ).split()
    assert not slow_modules & set(imported_modules)
