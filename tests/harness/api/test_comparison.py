"""Tests of `scorbench.compare` and `scorbench.open_results`."""

import os
import subprocess
import sys
from dataclasses import dataclass

import cornac
import hydra
import numpy as np
import pandas as pd
import pytest
import surprise

import scorbench
from commands import PROCESS_TIMEOUT_SECONDS, run_cli
from scorbench.config.compare_arguments import build_axes
from scorbench.config.sweep import plan_sweep_from_axes
from scorbench.data.splits import KFold
from scorbench.evaluation.metrics import resolve_metric
from scorbench.evaluation.record import LISTS_FILE, PREDICTIONS_FILE
from scorbench.evaluation.user_metrics import compute_user_totals
from scorbench.execution.preflight import prepare_specs
from scorbench_models import ERSCoR, InputError, Recommender, setting
from scorbench_models.baselines import PMean
from synthetic_ratings import make_ratings_frame

RATINGS_FRAME = make_ratings_frame()
IMPLICIT_FRAME = RATINGS_FRAME[RATINGS_FRAME["rating"] >= 3][["user", "item"]]


@dataclass(kw_only=True, eq=False)
class ItemMean(Recommender):
    damping: float = setting(5.0, low=0)

    def learn(self, train):
        rating_sums = np.bincount(train.items, train.values) + self.damping * train.values.mean()
        self.means_ = rating_sums / (train.item_degrees + self.damping)

    def score(self, users, items):
        return self.means_[items]


class FitLoggingModel(ItemMean):
    """A model whose `learn` appends to `train_sizes`, and fails if that list was not empty."""

    def __init__(self, train_sizes):
        super().__init__()
        self.train_sizes = train_sizes

    def learn(self, train):
        self.train_sizes.append(len(train))
        assert len(self.train_sizes) == 1
        super().learn(train)


class WithinTolerance(scorbench.RatingMetric):
    name = "within_tolerance"
    higher_is_better = True

    def per_pair(self, predictions):
        return (predictions["prediction"] - predictions["rating"]).abs() < 0.5


class InversePopularity(scorbench.ListMetric):
    name = "inverse_popularity"

    def per_user(self, lists):
        return (1 / lists.item_degrees[lists.items]).mean(axis=1)


def get_runs_by_algorithm(results):
    return {run.algorithm: run for run in results.records}


def prepare_default_specs(frame, algorithms):
    axes = build_axes(frame, None, algorithms, {}, {}, None)
    return prepare_specs(plan_sweep_from_axes(axes, None), print, {})


def test_compare_without_results_writes_and_prints_nothing(tmp_path):
    RATINGS_FRAME.to_csv(tmp_path / "ratings.csv", index=False)
    script = (
        "import sys, pandas, scorbench\n"
        "results = scorbench.compare(pandas.read_csv('ratings.csv'), ['p_mean'], seed=[0, 1])\n"
        "print(results.table('rmse').shape[0], len(results.runs), 'mlflow' in sys.modules)"
    )
    process = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        capture_output=True,
        timeout=PROCESS_TIMEOUT_SECONDS,
    )
    assert (process.stdout, process.stderr) == (b"1 2 False\n", b"")
    assert [path.name for path in tmp_path.iterdir()] == ["ratings.csv"]


def test_compare_accepts_names_instances_classes_and_third_party_models():
    svd = surprise.SVD(n_factors=3)
    models = ["p_mean", PMean(damping=50), ItemMean, svd, cornac.models.MF(k=2)]
    runs = scorbench.compare(RATINGS_FRAME, models, seed=3).records
    assert [(run.algorithm, run.changed_settings, run.status) for run in runs] == [
        ("p_mean", {}, "finished"),
        ("p_mean", {"damping": 50}, "finished"),
        ("ItemMean", {}, "finished"),
        ("surprise.SVD", {"n_factors": 3}, "finished"),
        ("cornac.MF", {"k": 2}, "finished"),
    ]
    assert len({run.metrics["rmse"] for run in runs}) == 5
    assert not hasattr(svd, "pu")


def test_compare_returns_equal_rmse_for_third_party_config_and_instance(tmp_path):
    (tmp_path / "algorithm").mkdir()
    (tmp_path / "algorithm" / "svd.yaml").write_text("_target_: surprise.SVD\nn_factors: 3")
    results = scorbench.compare(
        RATINGS_FRAME,
        ["svd", surprise.SVD(n_factors=3)],
        config_dir=tmp_path,
        **{"algorithm.n_epochs": [2, 9]},
    )
    runs = sorted(results.records, key=lambda run: run.settings["n_epochs"])
    config_run, instance_run, longer_run, _ = runs
    assert config_run.metrics["rmse"] == instance_run.metrics["rmse"] != longer_run.metrics["rmse"]


def test_compare_accepts_frames_files_and_dataset_names(tmp_path):
    shop_frame = RATINGS_FRAME.set_axis(["Buyer", "Thing", "Stars given"], axis=1)
    shop_frame.to_csv(tmp_path / "shop.csv", index=False)
    read_options = {"user": "Buyer", "item": "Thing", "rating": "Stars given", "scale": (1, 5)}
    datasets = {"frame": shop_frame, "file": tmp_path / "shop.csv", "built in": "synthetic"}
    runs = scorbench.compare(datasets, "p_mean", read=read_options).records
    frame_run, file_run, named_run = runs
    assert [run.dataset_label for run in runs] == list(datasets)
    assert frame_run.metrics["rmse"] == file_run.metrics["rmse"] != named_run.metrics["rmse"]
    assert frame_run.read_options["user"] == "Buyer"


def test_compare_evaluates_on_test_frame():
    shuffled_frame = RATINGS_FRAME.sample(frac=1, random_state=0)
    train = shuffled_frame[:2500]
    test = shuffled_frame[2500:]
    (run,) = scorbench.compare(train, "p_mean", test=test).records
    errors = PMean().fit(train).predict(test["user"], test["item"]) - test["rating"]
    assert run.metrics["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_compare_accepts_split_instance():
    fold_runs = scorbench.compare(RATINGS_FRAME, "p_mean", split=KFold(folds=3)).records
    assert sum(run.metrics["n_test"] for run in fold_runs) == len(RATINGS_FRAME)


def test_compare_tunes_within_search_space_of_argument_class_or_config():
    class WithSearchSpace(ItemMean):
        search = {"damping": {"choices": [7.0]}}  # noqa: RUF012

    models = {"a": ItemMean(), "b": WithSearchSpace(), "c": ERSCoR(iterations=5, dimensions=4)}
    search = {"a": {"damping": {"low": 100.0, "high": 200.0}}}
    runs = get_runs_by_algorithm(scorbench.compare(RATINGS_FRAME, models, trials=2, search=search))
    assert 100 <= runs["a"].tuned_settings["damping"] <= 200
    assert runs["b"].tuned_settings == {"damping": 7.0}
    assert runs["c"].tuned_settings.keys() == {"step", "offset"}


def test_compare_accepts_numpy_search_space_by_label():
    search = {"P-Mean": {"damping": {"choices": np.arange(7, 9)}}}
    (run,) = scorbench.compare(RATINGS_FRAME, "p_mean", trials=2, search=search).records
    assert run.tuned_settings["damping"] > 6


@pytest.mark.parametrize(
    ("objective", "expected_damping"), [("rmse", 5), ("ndcg_at_5", None), (WithinTolerance, None)]
)
def test_compare_selects_best_trial_for_builtin_or_custom_objective(objective, expected_damping):
    search = {"ItemMean": {"damping": {"choices": [5, 10_000]}}}
    results = scorbench.compare(
        RATINGS_FRAME, ItemMean, trials=6, search=search, objective=objective
    )
    run = get_runs_by_algorithm(results)["ItemMean"]
    objective_name = getattr(objective, "name", objective)
    scores = {trial["settings"]["damping"]: trial["value"] for trial in run.details["trials"]}
    assert len(set(scores.values())) == 2
    assert run.tuned_settings["damping"] == (expected_damping or max(scores, key=scores.get))
    assert run.tuning.get("objective", "rmse") == objective_name
    assert f"trials/validation_{objective_name}" in run.series
    assert scorbench.Results(results.records).objective == objective_name


def test_open_results_ranks_custom_metrics_without_their_classes(results):
    metrics = [WithinTolerance, InversePopularity()]
    scorbench.compare(RATINGS_FRAME, ["p_mean", ItemMean()], metrics=metrics, results=results)
    stored_results = scorbench.open_results(results)
    runs = get_runs_by_algorithm(stored_results)
    p_mean_run = runs["p_mean"]
    predictions = p_mean_run.read_table(PREDICTIONS_FILE)
    expected = ((predictions["prediction"] - predictions["rating"]).abs() < 0.5).mean()
    assert p_mean_run.metrics["within_tolerance"] == expected
    assert expected > runs["ItemMean"].metrics["within_tolerance"]
    ranks = stored_results.table("within_tolerance")["RANK"]
    assert ranks.to_dict() == {"P-Mean": 1, "ItemMean": 2}
    for name in ("within_tolerance", "inverse_popularity_at_10", "rmse", "ndcg_at_10"):
        metric = resolve_metric(name, stored_results.records)
        total, count = compute_user_totals(p_mean_run, metric).sum()
        assert (total / count) ** metric.power == pytest.approx(p_mean_run.metrics[name])
    assert compute_user_totals(p_mean_run, resolve_metric("gini_at_10")) is None


def test_open_results_sorts_runs_by_seed_not_completion_order(results):
    scorbench.compare(RATINGS_FRAME, "p_mean", seed=[1, 0], results=results)
    assert scorbench.open_results(results).predictions()["seed"].unique().tolist() == [0, 1]


def test_open_results_keeps_custom_metric_after_rerun_and_separates_definitions(results):
    class WithinWideTolerance(WithinTolerance):
        def per_pair(self, predictions):
            return (predictions["prediction"] - predictions["rating"]).abs() < 1.5

    scorbench.compare(RATINGS_FRAME, "p_mean", metrics=[WithinTolerance], results=results)
    scorbench.compare(RATINGS_FRAME, "p_mean", top_n=True, results=results)
    run = get_runs_by_algorithm(scorbench.open_results(results))["p_mean"]
    total, count = compute_user_totals(run, resolve_metric("within_tolerance", [run])).sum()
    assert total / count == pytest.approx(run.metrics["within_tolerance"])
    scorbench.compare(RATINGS_FRAME, ItemMean, metrics=[WithinWideTolerance], results=results)
    assert scorbench.open_results(results).table("within_tolerance").index.tolist() == ["ItemMean"]


@pytest.mark.parametrize("raw_order", [False, True])
def test_compare_evaluates_same_lists_as_recommend(raw_order):
    row_order = np.random.default_rng(0).permutation(len(RATINGS_FRAME))
    model = PMean().fit(RATINGS_FRAME.iloc[row_order[:2400]])
    results = scorbench.compare(RATINGS_FRAME, "p_mean", cutoffs=[3, 7], raw_order=raw_order)
    run = get_runs_by_algorithm(results)["p_mean"]
    actual = run.read_table(LISTS_FILE)
    expected = model.recommend(actual["user"].unique().tolist(), 7, raw_order)
    assert actual["item"].tolist() == expected["item"].tolist()
    assert run.changed_settings == ({"raw_order": True} if raw_order else {})
    hits = actual.query("rank <= 3")["relevant"]
    assert run.metrics["precision_at_3"] == pytest.approx(hits.mean())
    assert run.metrics["list_users"] == actual["user"].nunique() < run.metrics["test_users"]


def test_compare_evaluates_each_relevant_from_in_rating_units_as_separate_protocol():
    doubled_frame = RATINGS_FRAME.assign(rating=2 * RATINGS_FRAME["rating"])
    runs = scorbench.compare(doubled_frame, "popular", relevant_from=[None, 8, 6]).records
    default_recall, recall_from_8, recall_from_6 = (run.metrics["recall_at_10"] for run in runs)
    assert default_recall == recall_from_8 != recall_from_6
    assert runs[2].conditions == ["relevant from 6"]


def test_compare_on_implicit_feedback_skips_rating_models_and_adds_popular():
    results = scorbench.compare(IMPLICIT_FRAME, ["bias_sgd", "rp3beta"], trials=2)
    runs = get_runs_by_algorithm(results)
    assert {name: run.status for name, run in runs.items()} == {
        "bias_sgd": "skipped",
        "rp3beta": "finished",
        "popular": "finished",
    }
    assert "ratings" in runs["bias_sgd"].reason
    assert runs["rp3beta"].tuned_settings.keys() & {"neighbours", "liked_from"} == {"neighbours"}
    assert not {"rmse", "disliked_at_10"} & runs["rp3beta"].metrics.keys()


def test_compare_on_implicit_feedback_defaults_to_top_n_algorithms():
    runs = get_runs_by_algorithm(scorbench.compare(IMPLICIT_FRAME))
    assert {"popular", "ease", "ials", "rp3beta"} <= runs.keys()
    assert {run.status for run in runs.values()} == {"finished"}


def test_prepare_specs_skips_oversized_default_algorithm_unless_requested():
    row_indices = np.arange(60_000)
    sparse_frame = pd.DataFrame({"user": row_indices // 2, "item": row_indices % 30_000})
    default_specs = prepare_default_specs(sparse_frame, None)
    skip_reasons = {spec.algorithm.name: spec.preflight.skip_reason for spec in default_specs}
    assert "set algorithm=ease" in skip_reasons.pop("ease")
    assert skip_reasons == dict.fromkeys(["bayes_scor", "ials", "rp3beta", "popular"], "")
    requested_specs = prepare_default_specs(sparse_frame, "ease")
    assert not any(spec.preflight.skip_reason for spec in requested_specs)


def test_compare_stores_runs_that_run_command_reuses(results, tmp_path, capsys):
    data_path = tmp_path / "ratings.csv"
    RATINGS_FRAME.to_csv(data_path, index=False)
    (run,) = scorbench.compare(data_path, PMean(), results=results).records
    flags = ["--data", data_path, "--results", results]
    assert run_cli("run", "algorithm=p_mean", "report=false", *flags) == 0
    expected = f"reused   p_mean on ratings, seed 0: rmse {run.metrics['rmse']:.4f}"
    assert expected in capsys.readouterr().out


def test_compare_executes_local_class_in_workers():
    class ConstantModel(Recommender):
        fit_cost = 1e6

        def __init__(self, rating):
            self.rating = rating

        def learn(self, train):
            self.implementation_ = str(os.getpid())

        def score(self, users, items):
            return np.full(len(users), self.rating)

    models = [ConstantModel(2.0), ConstantModel(3.0)]
    serial_results = scorbench.compare(RATINGS_FRAME, models, cores=1)
    parallel_results = scorbench.compare(RATINGS_FRAME, models, cores=2)
    pd.testing.assert_series_equal(serial_results.runs["rmse"], parallel_results.runs["rmse"])
    assert serial_results.runs["rmse"].nunique() == 2
    assert str(os.getpid()) not in {run.implementation for run in parallel_results.records}


def test_compare_preserves_hydra_state_of_caller(tmp_path):
    (tmp_path / "caller.yaml").write_text("value: 42")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert len(scorbench.compare(RATINGS_FRAME, "p_mean").runs) == 1
        assert hydra.compose("caller").value == 42


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": RATINGS_FRAME.to_numpy()}, "not ndarray"),
        ({"data": "ml100k"}, "Did you mean ml_100k"),
        ({"data": "missing.csv"}, "missing.csv"),
        ({"algorithms": [object()]}, "is not a model"),
        ({"algorithms": []}, "no values"),
        ({"algorithms": [ItemMean, type("ItemMean", (ItemMean,), {})]}, "Two classes"),
        ({"algorithm": "p_mean"}, "Use algorithms="),
        ({"seeds": 1}, "Did you mean seed"),
        ({"search": {"p_mean": {}}}, "requires .* trials"),
        ({"search": {"pmean": {}}, "trials": 2}, "algorithm in search"),
        ({"search": {"p_mean": ["damping"]}, "trials": 2}, "dict keyed by hyperparameter"),
        ({"objective": InversePopularity, "cutoffs": []}, "cutoffs must be positive integers"),
        ({"metrics": [len]}, "is not a scorbench.RatingMetric"),
        ({"metrics": [WithinTolerance("rmse")]}, "Invalid metric name"),
        ({"metrics": [WithinTolerance("seed")]}, "Invalid metric name"),
        ({"results": True}, "must be a directory path"),
        ({"cutoffs": [0]}, "cutoffs must be positive integers"),
        ({"test": "test.csv"}, "of the same type"),
    ],
)
def test_compare_rejects_invalid_argument(arguments, message):
    with pytest.raises(InputError, match=message):
        scorbench.compare(**{"data": RATINGS_FRAME, "algorithms": ["p_mean"]} | arguments)


def test_compare_copies_mutable_hyperparameters_per_run():
    model = FitLoggingModel([])
    results = scorbench.compare(RATINGS_FRAME, model, seed=[0, 1])
    assert set(results.runs["status"]) == {"finished"}
    assert model.train_sizes == []


def test_compare_rejects_model_that_cannot_be_cloned():
    class KeywordArgumentsModel(ItemMean):
        def __init__(self, **hyperparameters):
            super().__init__(**hyperparameters)

    class ScaledArgumentModel(ItemMean):
        def __init__(self, damping):
            super().__init__(damping=10 * damping)

    extended_model = ItemMean()
    extended_model.extra = [1]
    for model, attribute_name in [
        (KeywordArgumentsModel(damping=9), "damping"),
        (ScaledArgumentModel(5), "damping"),
        (extended_model, "extra"),
    ]:
        with pytest.raises(InputError, match=f"attribute {attribute_name} would differ"):
            scorbench.compare(RATINGS_FRAME, model)


def test_compare_fails_run_whose_metric_mutates_lists():
    class MutatingMetric(InversePopularity):
        def per_user(self, lists):
            lists.hits[:] = False

    results = scorbench.compare(IMPLICIT_FRAME, "popular", metrics=MutatingMetric)
    assert "Popular on data: failed. ValueError" in str(results)


def test_compare_accepts_constructor_with_unresolvable_annotation():
    class AnnotatedModel(ItemMean):
        def __init__(self, damping: NotImported = 2.0):  # noqa: F821
            super().__init__(damping=damping)

    models = {"annotated": AnnotatedModel, "unannotated": ItemMean(damping=2.0)}
    assert scorbench.compare(RATINGS_FRAME, models).runs["rmse"].value_counts().tolist() == [2]
