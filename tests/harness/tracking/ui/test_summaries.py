"""Tests of the rows, views and pages that sweeps and runs log for the MLflow UI."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import pandas as pd
import pytest
from filelock import Timeout

from scorbench.analysis.tables import build_ranked_tables
from scorbench.evaluation.hashing import hash_json
from scorbench.tracking.results_directory import create_file_lock
from scorbench.tracking.store import Store
from scorbench.tracking.ui.summaries import REPORT_FILES, log_report
from scorbench.tracking.ui.views import VIEW_TAG_PREFIX, VIEWS
from stored_runs import delete_matching_runs, record_sweep
from synthetic_runs import make_run_record

# Keyed by (algorithm, data set).
RMSE_VALUES = {
    ("a", "x"): 0.9,
    ("b", "x"): 0.8,
    ("c", "x"): 1.0,
    ("a", "y"): 0.5,
    ("b", "y"): 0.6,
    ("c", "y"): 0.7,
}
BARRIER_TIMEOUT_SECONDS = 180


@pytest.fixture
def store(results):
    return Store(results)


@pytest.fixture
def sweep_runs(store):
    """The runs of the stored sweep "s", with `RMSE_VALUES` and half of those as nDCG."""
    runs = [
        add_run(store, algorithm, dataset, rmse, metrics={"rmse": rmse, "ndcg_at_10": rmse / 2})
        for (algorithm, dataset), rmse in RMSE_VALUES.items()
    ]
    record_sweep(store, "s", runs)
    return runs


def add_run(store, algorithm, dataset, rmse, density=1.0, details=(), files=(), **fields):
    run = make_run_record(algorithm, dataset, rmse, **fields)
    run = replace(run, protocol=run.protocol | {"density": density})
    artifacts = {"details.json": json.dumps(dict(details)).encode(), **dict(files)}
    return store.add_run(replace(run, key=hash_json(run.configuration_key), artifacts=artifacts))


def read_view(store, view_key, *column_names):
    """Return the run name and the values of `column_names` for each row of `VIEWS[view_key]`."""
    rows = []
    for mlflow_run in store.search_mlflow_runs(VIEWS[view_key].query):
        values = mlflow_run.data.params | mlflow_run.data.metrics
        rows.append((mlflow_run.info.run_name, *map(values.get, column_names)))
    return rows


def test_leaderboard_view_orders_rows_by_metric_dataset_and_score(store, sweep_runs):
    rows = read_view(store, "leaderboard", "data set", "metric", "score")
    assert "".join(row[0] for row in rows) == "bac" + "abc" + "cab" + "cba"
    assert rows[0] == ("b", "x", "rmse", 0.8)
    assert rows[6] == ("c", "x", "ndcg_at_10", 0.5)
    record_sweep(store, "s", sweep_runs, objective="ndcg_at_10")
    store.refresh_ui()
    assert read_view(store, "leaderboard", "data set", "metric", "score") == rows[6:] + rows[:6]


def test_rank_view_matches_ranked_tables(store, sweep_runs):
    rows = read_view(store, "rank", "rank", "top_n_rank")
    assert rows == [("a in s", 1.5, 2.5), ("b in s", 1.5, 2.5), ("c in s", 3, 1)]
    for column_index, metric_name in ((1, "rmse"), (2, "ndcg_at_10")):
        (table,) = build_ranked_tables(sweep_runs, metric_name)
        expected_ranks = {f"{row.label} in s": rank for row, rank in table.mean_ranks.items()}
        assert {row[0]: row[column_index] for row in rows} == expected_ranks


def test_record_sweep_logs_no_rank_for_single_model(store):
    record_sweep(store, "s", [add_run(store, "a", "x", 0.9)])
    assert read_view(store, "leaderboard", "score", "rank") == [("a", 0.9, None)]
    assert not read_view(store, "rank")


def test_record_sweep_logs_density_series_and_one_rank(store):
    rmse_by_algorithm = {"a": {1: 0.8, 0.5: 1.0, 0.05: 1.2}, "b": {1: 0.9, 0.5: 0.95, 0.05: 1.1}}
    runs = []
    for algorithm, rmse_by_density in rmse_by_algorithm.items():
        for density, rmse in rmse_by_density.items():
            runs.append(add_run(store, algorithm, "x", rmse, density))
    record_sweep(store, "s", runs)
    assert read_view(store, "rank", "rank") == [("a in s", 1), ("b in s", 2)]
    assert len(read_view(store, "leaderboard")) == 6
    variation_rows = store.search_mlflow_runs("params.swept = 'density'")
    assert len(variation_rows) == 2
    for row in variation_rows:
        points = store.client.get_metric_history(row.info.run_id, "rmse_by_density_x100/x")
        actual = {point.step / 100: point.value for point in points}
        assert actual == rmse_by_algorithm[row.data.params["algorithm"]]


def test_refresh_ui_retains_logged_report_until_runs_of_sweep_change(store, sweep_runs, tmp_path):
    def list_report_files():
        (sweep_row,) = store.search_mlflow_runs(VIEWS["sweeps"].query)
        return {file_info.path for file_info in store.client.list_artifacts(sweep_row.info.run_id)}

    def list_row_ids():
        return [row.info.run_id for row in store.search_mlflow_runs("params.sweep_key LIKE '%'")]

    overview = read_view(store, "sweeps", "command", "data sets", "algorithms", "seeds", "outcome")
    assert overview == [("s", "command", "x, y", "a, b, c", "0", "6 finished")]
    for file_name in REPORT_FILES:
        (tmp_path / file_name).write_text(file_name)
    log_report(store, "s", sweep_runs[1:], tmp_path)
    assert not list_report_files()
    log_report(store, "s", sweep_runs, tmp_path)
    expected_row_ids = list_row_ids()
    record_sweep(store, "s", sweep_runs)
    store.refresh_ui()
    assert list_row_ids() == expected_row_ids

    store.delete_mlflow_runs(store.search_mlflow_runs(VIEWS["leaderboard"].query)[:1])
    store.refresh_ui()
    assert len(read_view(store, "leaderboard")) == 12
    assert list_report_files() == set(REPORT_FILES)

    delete_matching_runs(store, algorithm="a")
    assert read_view(store, "rank", "rank") == [("b in s", 1), ("c in s", 2)]
    assert read_view(store, "sweeps", "algorithms") == [("s", "b, c")]
    assert not list_report_files()
    delete_matching_runs(store)
    assert not store.search_mlflow_runs("")


def test_record_sweep_replaces_sweep_of_same_name(store, sweep_runs):
    record_sweep(store, "s", sweep_runs[:2], "fewer")
    store.refresh_ui()
    assert read_view(store, "sweeps", "command", "runs") == [("s", "fewer", "2")]


@pytest.mark.usefixtures("sweep_runs")
def test_refresh_ui_restores_deleted_view_and_retains_edited_view(store):
    store.client.delete_experiment_tag(store.experiment_id, VIEW_TAG_PREFIX + "rank")
    store.client.set_experiment_tag(store.experiment_id, VIEW_TAG_PREFIX + "runs", "edited")
    store.refresh_ui()
    tags = store.client.get_experiment(store.experiment_id).tags
    assert json.loads(tags[VIEW_TAG_PREFIX + "rank"])["name"] == "RANK"
    assert tags[VIEW_TAG_PREFIX + "runs"] == "edited"


def test_add_run_timestamps_curve_points_with_elapsed_fit_time(store):
    curve = [
        {
            "iteration": iteration,
            "seconds": iteration / 4,
            "train": {"all": 1 / iteration},
            "test": {"all": 2 / iteration},
        }
        for iteration in (1, 2, 8)
    ]
    run = add_run(store, "a", "x", 0.25, details={"curve": curve}, metrics={"fit_seconds": 2})
    run_info = store.client.get_run(run.id).info
    points = store.client.get_metric_history(run.id, "curve/test_rmse")
    assert [point.timestamp - run_info.start_time for point in points] == [250, 500, 2000]
    assert run_info.end_time - run_info.start_time == pytest.approx(2000, abs=1)


def test_run_page_and_summaries_escape_markup_in_names(store):
    name = "<b>it's</b> [x](y) `a`/../"
    predictions = pd.DataFrame({"user": [name], "prediction": [3.25]})
    details = {"breakdowns": {"rating/1": {"rmse": 1.5, "count": 7, "position": 1}}}
    files = {"predictions.parquet": predictions.to_parquet()}
    run = add_run(store, name, name, 0.9, details=details, files=files)
    record_sweep(store, name, [run], "c")
    html = run.artifacts["charts.html"].decode()
    assert "<b>it" not in html
    assert all(text in html for text in ("&lt;b&gt;it", "3.25", "1.5000"))
    (row,) = store.search_mlflow_runs(VIEWS["leaderboard"].query)
    assert row.info.run_name == name
    assert not {"<", "`"} & set(row.data.tags["mlflow.note.content"])
    assert store.runs()[0].membership.sweeps == {name: "c"}
    store.refresh_ui()
    assert read_view(store, "sweeps") == [(name,)]


def test_record_sweep_saves_each_view_once_when_called_concurrently(store, monkeypatch):
    runs = [add_run(store, "a", "x", 0.9)]
    set_experiment_tag = store.client.set_experiment_tag
    saved_tag_names = []
    start_barrier = Barrier(2, timeout=BARRIER_TIMEOUT_SECONDS)

    def record_tag(experiment_id, tag_name, value):
        saved_tag_names.append(tag_name)
        if tag_name.removeprefix(VIEW_TAG_PREFIX) in VIEWS:
            # This detects a missing lock even if the threads happen not to interleave.
            with pytest.raises(Timeout):
                create_file_lock(store.results_directory, "views").acquire(blocking=False)
        set_experiment_tag(experiment_id, tag_name, value)

    def record_sweep_concurrently(sweep_name):
        start_barrier.wait()
        record_sweep(store, sweep_name, runs)

    monkeypatch.setattr(store.client, "set_experiment_tag", record_tag)
    with ThreadPoolExecutor(2) as thread_pool:
        list(thread_pool.map(record_sweep_concurrently, ["s", "t"]))
    assert len(saved_tag_names) == len(set(saved_tag_names)) > len(VIEWS)
