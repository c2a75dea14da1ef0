"""Tests that only rerunning a sweep, or deleting it or one of its runs, changes the sweep."""

import random

import numpy as np
import pandas as pd
import pytest

import scorbench
from commands import run_cli
from scorbench.tracking.store import Store
from scorbench.tracking.ui.summaries import REPORT_FILES
from scorbench.tracking.ui.views import VIEWS
from scorbench_models import InputError, Recommender
from stored_runs import delete_matching_runs
from synthetic_ratings import make_ratings_frame

RATINGS_FRAMES = [make_ratings_frame(30, 25, 12, seed=seed) for seed in (0, 1)]
RANDOM_ACTION_COUNT = 14


def define_model(damping):
    """Return a new `ItemMean` class, as after a code edit. Its fit raises if `damping < 0`."""

    class ItemMean(Recommender):
        def learn(self, train):
            if damping < 0:
                raise ValueError("negative damping")
            rating_sums = np.bincount(train.items, train.values, train.n_items)
            self.means_ = (rating_sums + 3 * damping) / (train.item_degrees + damping)

        def score(self, users, items):
            return self.means_[items]

    return ItemMean


def define_metric(tolerance):
    class WithinTolerance(scorbench.RatingMetric):
        name = "close"

        def per_pair(self, predictions):
            return (predictions["prediction"] - predictions["rating"]).abs() < tolerance

    return WithinTolerance


def run_sweep(results, name, algorithms=("p_mean",), frame=RATINGS_FRAMES[0], **overrides):
    return scorbench.compare(frame, list(algorithms), name=name, results=results, **overrides)


def run_random_sweep(results, name, rng):
    model_class = define_model(rng.choice([1, 1, 20, -1]))
    algorithms = ["p_mean", model_class][: rng.choice([1, 2, 2])]
    frame = rng.choice([RATINGS_FRAMES[0], *RATINGS_FRAMES])
    seed = rng.choice([0, 0, [0, 1]])
    rerun = rng.random() < 0.25
    measurement_options = [
        {},
        {"top_n": True},
        {"objective": "ndcg_at_3", "cutoffs": [3]},
        {"metrics": [define_metric(rng.choice([0.5, 1]))]},
    ]
    overrides = rng.choice(measurement_options)
    return run_sweep(results, name, algorithms, frame, seed=seed, rerun=rerun, **overrides)


def serialize_sweep(sweep):
    """Return `repr(sweep)`, and `sweep.runs` as CSV with all columns, including times and ids."""
    runs = sweep.runs.sort_values("run_id").sort_index(axis=1)
    return repr(sweep), runs.to_csv(index=False)


def open_sweep(results, name):
    return scorbench.open_results(results).select(sweep=name)


def serialize_stored_sweeps(results):
    stored_results = scorbench.open_results(results)
    names = {member.manifest.name for member in stored_results.members}
    return {name: serialize_sweep(stored_results.select(sweep=name)) for name in names}


def read_ui_row_ids(store, name):
    rows = store.search_mlflow_runs(f"params.sweep = '{name}' AND params.sweep_key LIKE '%'")
    return sorted(row.info.run_id for row in rows)


def read_stored_run_ids(results):
    return [run.id for run in Store(results).read_catalog().stored_runs]


@pytest.mark.parametrize("seed", range(3))
def test_random_sweeps_edits_and_deletions_leave_other_sweeps_unchanged(results, seed):
    rng = random.Random(seed)
    store = Store(results)
    expected_sweeps = {}
    # The keys of the runs that were deleted explicitly, and rejoin the sweep if executed again.
    deleted_keys_by_sweep = {}
    comparison_count = 0
    for _ in range(RANDOM_ACTION_COUNT):
        (action,) = rng.choices(["run", "delete_sweep", "delete_runs"], [6, 1, 1])
        name = rng.choice("abcd")
        changed_names = {name}
        if action == "run" or name not in expected_sweeps:
            sweep = run_random_sweep(results, name, rng)
            actual_sweeps = serialize_stored_sweeps(results)
            assert actual_sweeps[name] == serialize_sweep(sweep)
            deleted_keys_by_sweep[name] = set()
            executed_keys = {run.key for run in sweep.records if not run.is_reused}
            for other_name, deleted_keys in deleted_keys_by_sweep.items():
                if deleted_keys & executed_keys:
                    changed_names.add(other_name)
        elif action == "delete_sweep":
            delete_matching_runs(store, sweep=name)
            actual_sweeps = serialize_stored_sweeps(results)
            assert name not in actual_sweeps
            del deleted_keys_by_sweep[name]
        else:
            catalog = store.read_catalog()
            algorithm = rng.choice([run.algorithm for run in catalog.stored_runs])
            delete_matching_runs(store, algorithm=algorithm)
            actual_sweeps = serialize_stored_sweeps(results)
            members = [member for member in catalog.members if member.run.algorithm == algorithm]
            changed_names = {member.manifest.name for member in members}
            for member in members:
                deleted_keys_by_sweep[member.manifest.name].add(member.run.key)

        for other_name in expected_sweeps.keys() - changed_names:
            assert actual_sweeps[other_name] == expected_sweeps[other_name]
            comparison_count += 1
        expected_sweeps = actual_sweeps
    assert comparison_count > 5


def test_compare_with_other_objective_leaves_earlier_sweep_and_ui_rows_unchanged(results):
    store = Store(results)
    first_sweep = run_sweep(results, "first", ["p_mean", define_model(1)])
    expected_row_ids = read_ui_row_ids(store, "first")
    run_sweep(results, "later", objective="ndcg_at_10")
    run_sweep(results, "tuned", objective="ndcg_at_10", trials=2)
    store.refresh_ui()
    reopened_sweep = open_sweep(results, "first")
    assert reopened_sweep.objective == "rmse"
    assert serialize_sweep(reopened_sweep) == serialize_sweep(first_sweep)
    assert read_ui_row_ids(store, "first") == expected_row_ids
    assert open_sweep(results, "later").objective == "ndcg_at_10"


def test_compare_returns_only_requested_measurements_of_reused_run(results):
    all_measurements = {"cutoffs": [3, 5], "annotations": True, "metrics": [define_metric(0.5)]}
    run_sweep(results, "superset", ["er_scor"], **all_measurements)
    for overrides in ({}, {"cutoffs": [3]}):
        reusing_sweep = run_sweep(results, "subset", ["er_scor"], **overrides)
        unstored_sweep = run_sweep(None, "subset", ["er_scor"], **overrides)
        reused_run = reusing_sweep.records[0]
        unstored_run = unstored_sweep.records[0]
        assert reused_run.is_reused
        # MLflow also returns each series as a metric.
        assert reused_run.metrics.keys() == unstored_run.metrics.keys() | unstored_run.series.keys()
        assert repr(reusing_sweep) == repr(unstored_sweep)
    assert reusing_sweep.lists("er_scor")["rank"].max() == 3


def test_run_with_top_n_retains_report_of_earlier_sweep_in_ui(results, tmp_path):
    data_path = tmp_path / "ratings.csv"
    RATINGS_FRAMES[0].to_csv(data_path, index=False)
    arguments = ["run", "algorithm=p_mean", "--data", data_path, "--results", results]
    assert run_cli(*arguments) == 0
    store = Store(results)
    (first_row,) = store.search_mlflow_runs(VIEWS["sweeps"].query)
    assert run_cli(*arguments, "top_n=true", "report=false") == 0
    store.refresh_ui()
    row_ids = [row.info.run_id for row in store.search_mlflow_runs(VIEWS["sweeps"].query)]
    assert row_ids[1:] == [first_row.info.run_id]
    actual_files = {file_info.path for file_info in store.client.list_artifacts(row_ids[1])}
    assert actual_files == set(REPORT_FILES)


def test_compare_with_edited_model_leaves_ndcg_table_of_earlier_sweep_unchanged(results):
    top_n_sweep = run_sweep(results, "top_n", [define_model(1)], top_n=True)
    edited_sweep = run_sweep(results, "edited", [define_model(20)])
    original_rmse = top_n_sweep.table().loc["ItemMean", "data"]
    assert edited_sweep.table().loc["ItemMean", "data"] != original_rmse
    actual_table = open_sweep(results, "top_n").table("ndcg_at_10")
    pd.testing.assert_frame_equal(actual_table, top_n_sweep.table("ndcg_at_10"))


def test_compare_generates_distinct_sweep_names_for_data_read_options_and_objective(
    results, tmp_path
):
    def run_unnamed_sweep(data, **overrides):
        sweep = scorbench.compare(data, "p_mean", results=results, **overrides)
        (name,) = sweep.records[0].membership.sweeps
        return name, serialize_sweep(sweep)

    data_paths = [tmp_path / month / "ratings.csv" for month in ("jan", "feb")]
    for path, frame in zip(data_paths, RATINGS_FRAMES, strict=True):
        path.parent.mkdir()
        frame.assign(stars=6 - frame["rating"]).to_csv(path, index=False)
    sweep_arguments = [
        *((path, {"read": {"rating": "rating"}}) for path in data_paths),
        (data_paths[0], {"read": {"rating": "stars"}}),
        *((frame, {}) for frame in RATINGS_FRAMES),
        (RATINGS_FRAMES[0], {"objective": "mae"}),
    ]
    expected_sweeps = dict(
        run_unnamed_sweep(data, **overrides) for data, overrides in sweep_arguments
    )
    assert len(expected_sweeps) == len(sweep_arguments)
    assert serialize_stored_sweeps(results) == expected_sweeps
    repeated_name, _ = run_unnamed_sweep(RATINGS_FRAMES[0])
    assert repeated_name in expected_sweeps


def test_delete_sweep_removes_only_listed_unshared_runs(results, capsys):
    # Rerunning "scratch" below leaves this run in the store, in no sweep.
    run_sweep(results, "scratch", [define_model(5)], seed=1)
    paper_sweep = run_sweep(results, "paper", ["p_mean", define_model(1)])
    scratch_sweep = run_sweep(results, "scratch", ["p_mean", define_model(20)])
    original_ids = set(read_stored_run_ids(results))
    assert run_cli("delete", "--sweep", "scratch", "--yes", "--results", results) == 0
    output_lines = capsys.readouterr().out.splitlines()
    assert [line.split()[:3] for line in output_lines[:3]] == [
        ["delete", "finished", "ItemMean"],
        ["keep", "finished", "p_mean"],
        ["delete", "the", "sweep"],
    ]
    assert original_ids - set(read_stored_run_ids(results)) == {scratch_sweep.records[1].id}
    assert serialize_sweep(open_sweep(results, "paper")) == serialize_sweep(paper_sweep)
    delete_matching_runs(Store(results), sweep="paper")
    assert len(read_stored_run_ids(results)) == 1


def test_delete_with_sweep_and_algorithm_changes_only_that_sweep(results):
    paper_sweep = run_sweep(results, "paper", ["p_mean", define_model(1)])
    run_sweep(results, "scratch", ["p_mean", define_model(1)])
    delete_matching_runs(Store(results), sweep="scratch", algorithm="p_mean")
    assert open_sweep(results, "scratch").runs["algorithm"].tolist() == ["ItemMean"]
    assert serialize_sweep(open_sweep(results, "paper")) == serialize_sweep(paper_sweep)


def test_compare_restores_deleted_run_to_earlier_sweep_when_executed_again(results):
    paper_sweep = run_sweep(results, "paper")
    delete_matching_runs(Store(results), algorithm="p_mean")
    assert not serialize_stored_sweeps(results)
    run_sweep(results, "scratch", top_n=True)
    assert repr(open_sweep(results, "paper")) == repr(paper_sweep)
    delete_matching_runs(Store(results), sweep="scratch")
    assert repr(open_sweep(results, "paper")) == repr(paper_sweep)


def test_delete_aborts_if_store_changes_before_confirmation(results, monkeypatch, capsys):
    def run_sweep_and_confirm(prompt):
        run_sweep(results, "later", seed=1)
        return "y"

    run_sweep(results, "first")
    monkeypatch.setattr("builtins.input", run_sweep_and_confirm)
    assert run_cli("delete", "--algorithm", "p_mean", "--results", results) == 2
    assert "nothing was deleted" in capsys.readouterr().err
    assert len(Store(results).runs()) == 2


def test_rerun_deletes_only_runs_that_no_sweep_uses(results):
    first_sweep = run_sweep(results, "first")
    for _ in range(2):
        second_sweep = run_sweep(results, "second", rerun=True)
    assert read_stored_run_ids(results) == [first_sweep.records[0].id, second_sweep.records[0].id]


def test_compare_retains_finished_runs_after_keyboard_interrupt(results):
    def raise_interrupt(run):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_sweep(results, "interrupted", seed=[0, 1], on_run=raise_interrupt)
    assert open_sweep(results, "interrupted").runs["seed"].tolist() == [0]


def test_compare_stores_long_sweep_name_with_spaces(results):
    name = "a b " * 24 + "cdef"
    sweep = run_sweep(results, name)
    assert serialize_sweep(open_sweep(results, name)) == serialize_sweep(sweep)


def test_select_returns_intersection_of_chained_sweep_and_algorithm_filters(results):
    run_sweep(results, "old", ["p_mean", define_model(1)], top_n=True)
    run_sweep(results, "new", ["p_mean", define_model(20)])
    stored_results = scorbench.open_results(results)
    (old_run,) = stored_results.select(algorithm="ItemMean").select(sweep="old").records
    assert old_run.membership.sweeps.keys() == {"old"}
    assert "ndcg_at_10" in old_run.metrics
    merged_sweeps = stored_results.select(sweep=["old", "new"])
    assert sorted(merged_sweeps.runs["algorithm"]) == ["ItemMean", "p_mean", "popular"]
    shared_run = merged_sweeps.select(algorithm="p_mean").records[0]
    assert shared_run.membership.sweeps.keys() == {"old", "new"}
    with pytest.raises(InputError, match="Unknown sweep"):
        stored_results.select(sweep="old").select(sweep="new")
