"""Tests of `scorbench run`, whose results are read back from a real MLflow store."""

import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

from commands import SMALL_DATASET_OVERRIDES, run_cli
from project_paths import FAULTY_CONFIG_DIRECTORY
from scorbench.api.comparison import execute_sweep
from scorbench.tracking.store import Store
from scorbench_models import ERSCoR, Recommender
from stored_runs import list_mlflow_runs
from synthetic_events import make_event_frame
from synthetic_ratings import make_ratings_frame

P_MEAN_OVERRIDES = ["algorithm=p_mean", *SMALL_DATASET_OVERRIDES]
FAULTY_ARGUMENTS = ["--config-dir", FAULTY_CONFIG_DIRECTORY, "algorithm=faulty"]


def execute_sweep_in_process(*arguments, **options):
    return execute_sweep(*arguments, **options | {"isolate_runs": False})


@pytest.fixture
def run_command(results, capsys):
    """A function that calls `scorbench run`, checks its exit status and returns its output.

    Starting a worker takes seconds, so runs execute in this process unless `use_workers` is set.
    """

    def run_command(*arguments, expected_status=0, results_directory=results, use_workers=False):
        with pytest.MonkeyPatch.context() as patch:
            if not use_workers:
                patch.setattr("scorbench.cli.run.execute_sweep", execute_sweep_in_process)
            status = run_cli("run", "report=false", "--results", results_directory, *arguments)
        output = "".join(capsys.readouterr())
        assert status == expected_status, output
        return output

    return run_command


@pytest.fixture
def data_path(tmp_path):
    path = tmp_path / "my ratings, été.csv"
    make_ratings_frame().to_csv(path, index=False)
    return path


def test_run_logs_complete_sweep_and_reuses_finished_runs(run_command, results, data_path):
    arguments = ["algorithm=er_scor,p_mean", "--data", data_path, "-m", "seed=0,1"]
    assert "4 finished, 0 reused" in run_command(*arguments, "report=true", use_workers=True)
    assert (results / "report" / "report.pdf").exists()
    assert "0 finished, 4 reused" in run_command(*arguments, use_workers=True)

    store = Store(results)
    client = MlflowClient(store.uri)
    mlflow_runs = list_mlflow_runs(results)
    mlflow_runs_by_name = {run.info.run_name: run for run in mlflow_runs}
    # Four runs, the sweep and its manifest, two score rows and two summary rows.
    assert len(mlflow_runs) == 4 + 2 + 2 + 2
    (sweep_name,) = store.runs()[0].membership.sweeps
    assert mlflow_runs_by_name[f"ER-SCoR in {sweep_name}"].data.metrics["rank"] == 1
    assert mlflow_runs_by_name[f"P-Mean in {sweep_name}"].data.metrics["rank"] == 2
    artifacts = client.list_artifacts(mlflow_runs_by_name[sweep_name].info.run_id)
    assert {artifact.path for artifact in artifacts} == {"report.html", "report.pdf", "runs.csv"}

    mlflow_run = mlflow_runs_by_name["er_scor on my ratings, été, seed 0"]
    assert mlflow_run.data.params["algorithm.dimensions"] == "40"
    run = next(run for run in store.runs() if run.id == mlflow_run.info.run_id)
    assert {"algorithm_code", "protocol_code", "numba"} <= run.versions.keys()

    frame = make_ratings_frame()
    row_order = np.random.default_rng(0).permutation(len(frame))
    train = frame.iloc[row_order[:2400]]
    test = frame.iloc[np.sort(row_order[2400:])]
    expected = ERSCoR().fit(train).predict(test["user"], test["item"])
    actual = store.predictions(run)
    assert actual["user"].tolist() == test["user"].tolist()
    np.testing.assert_allclose(actual["prediction"], expected, rtol=1e-6)
    errors = expected - test["rating"]
    assert run.metrics["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert run.metrics["mae"] == pytest.approx(np.mean(np.abs(errors)))
    assert run.metrics["count_by_rating/5"] == (test["rating"] == 5).sum()
    assert run.metrics["cold_share"] == 0
    learning_curve = client.get_metric_history(run.id, "curve/test_rmse")
    assert len(learning_curve) > 10
    last_point = max(learning_curve, key=lambda point: point.step)
    assert last_point.value == pytest.approx(run.metrics["rmse"])


def test_run_reexecutes_on_edited_data_and_supersedes_old_run(run_command, results, data_path):
    arguments = ["algorithm=p_mean", "--data", data_path]
    original_text = data_path.read_text()
    run_command(*arguments)
    (first_run,) = Store(results).runs()
    data_path.write_text(original_text + "new,i1,5\n")
    assert "1 finished" in run_command(*arguments)
    (second_run,) = Store(results).runs()
    assert second_run.fingerprint != first_run.fingerprint
    data_path.write_text(original_text)
    assert "1 reused" in run_command(*arguments)
    assert [run.id for run in Store(results).runs()] == [first_run.id]


def test_run_reexecutes_only_for_additional_measurements_or_rerun(run_command, results):
    overrides = ["algorithm=er_scor", *SMALL_DATASET_OVERRIDES]
    assert "popular on synthetic" in run_command(*overrides, "top_n=true")
    assert "1 reused" in run_command(*overrides, "threads=2")
    assert "1 finished" in run_command(*overrides, "annotations=true")
    assert "1 finished" in run_command(*overrides, "rerun=true")
    assert "2 finished" in run_command(*overrides, "cutoffs=[3]")
    (run,) = [run for run in Store(results).runs() if run.algorithm == "er_scor"]
    assert {"ndcg_at_3", "ndcg_at_10", "users/outlier_share"} <= run.metrics.keys()
    # Each sweep still references the runs that it ended with.
    all_runs = Store(results).read_catalog().all_runs
    assert len({name for run in all_runs for name in run.membership.sweeps}) == 4
    assert sum(run.data.tags["kind"] == "run" for run in list_mlflow_runs(results)) == 4 + 2


def test_run_fails_or_skips_only_faulty_runs(run_command, results):
    faults = "algorithm.fault=raises,killed,allocates,none,diverges,too_large"
    output = run_command(
        *FAULTY_ARGUMENTS, *SMALL_DATASET_OVERRIDES, faults, expected_status=1, use_workers=True
    )
    assert "2 finished, 0 reused, 1 skipped, 3 failed" in output
    assert output.index("injected fault") < output.index("fault=killed")
    runs = {run.settings["fault"]: run for run in Store(results).runs()}
    for fault, expected_status, expected_reason in [
        ("raises", "failed", "KeyError: 'injected fault' (faulty_models.py"),
        ("killed", "failed", "memory"),
        ("diverges", "failed", "diverged"),
        ("too_large", "skipped", "1,000,000.0 GB"),
    ]:
        assert runs[fault].status == expected_status
        assert expected_reason in runs[fault].reason
        assert "rmse" not in runs[fault].metrics
    baseline_peak = runs["none"].metrics["peak_memory_mb"]
    assert runs["allocates"].metrics["peak_memory_mb"] - baseline_peak > 300


def test_run_continues_after_run_exceeds_time_limit(run_command, results):
    overrides = [*SMALL_DATASET_OVERRIDES, "algorithm.fault=hangs", "seed=0,1", "time_limit=0.5"]
    output = run_command(*FAULTY_ARGUMENTS, *overrides, expected_status=1, use_workers=True)
    assert "0 finished, 0 reused, 0 skipped, 2 failed" in output
    runs = Store(results).runs()
    assert [run.status for run in runs] == ["failed", "failed"]
    for run in runs:
        assert "time limit of 0.5 s" in run.reason
        assert "rmse" not in run.metrics


def test_run_skips_missing_dataset_with_reason(run_command, results, monkeypatch, tmp_path):
    monkeypatch.setenv("SCORBENCH_DATA", str(tmp_path))
    overrides = [*P_MEAN_OVERRIDES, "dataset=small_netflix,synthetic"]
    run_command(*overrides)
    assert "1 reused, 1 skipped" in run_command(*overrides)
    mlflow_runs = list_mlflow_runs(results)
    (skipped_run,) = [run for run in mlflow_runs if run.data.tags.get("status") == "skipped"]
    assert "smallnetflix_mm" in skipped_run.data.tags["reason"]


def test_run_logs_summary_curve_over_swept_option(run_command, results):
    run_command(*P_MEAN_OVERRIDES, "density=0.25,1", "algorithm.damping=1,5")
    store = Store(results)
    summaries = store.search_mlflow_runs("params.swept = 'density'")
    (summary,) = [summary for summary in summaries if "damping=1" in summary.info.run_name]
    history = MlflowClient(store.uri).get_metric_history(
        summary.info.run_id, "rmse_by_density_x100/synthetic"
    )
    expected = {
        100 * run.protocol["density"]: run.metrics["rmse"]
        for run in store.runs()
        if run.settings["damping"] == 1
    }
    assert {point.step: point.value for point in history} == expected


def test_run_and_report_accept_moved_results_directory(run_command, results, tmp_path):
    run_command(*P_MEAN_OVERRIDES)
    moved_directory = results.rename(tmp_path / "where? 100%20 é")
    output = run_command(*P_MEAN_OVERRIDES, "seed=0,1", results_directory=moved_directory)
    assert "1 finished, 1 reused" in output
    assert not results.exists()
    store = Store(moved_directory)
    for run in store.runs():
        artifacts = MlflowClient(store.uri).list_artifacts(run.id)
        assert {artifact.path for artifact in artifacts} >= {"details.json", "predictions.parquet"}
    assert run_cli("report", "--results", moved_directory, "--algorithm", "p_mean") == 0
    assert len(pd.read_csv(moved_directory / "report" / "runs.csv")) == 2


def test_run_replaces_partially_written_run(run_command, results):
    run_command(*P_MEAN_OVERRIDES)
    store = Store(results)
    MlflowClient(store.uri).update_run(store.runs()[0].id, status="RUNNING")
    assert store.runs() == []
    assert "1 finished" in run_command(*P_MEAN_OVERRIDES)
    # The run, the sweep, its manifest, a score row and a summary row.
    assert len(list_mlflow_runs(results)) == 5


def test_run_reexecutes_run_whose_artifacts_were_deleted(run_command, results):
    run_command(*P_MEAN_OVERRIDES)
    shutil.rmtree(results / "artifacts")
    assert "1 finished" in run_command(*P_MEAN_OVERRIDES)


def test_run_rejects_test_file_with_other_rating_scale(run_command, tmp_path):
    frame = make_ratings_frame()
    frame[:2500].to_csv(tmp_path / "train.csv", index=False)
    frame.assign(rating=2 * frame["rating"])[2500:].to_csv(tmp_path / "test.csv", index=False)
    flags = ["--data", tmp_path / "train.csv", "--test", tmp_path / "test.csv"]
    assert "the range 2..10" in run_command("algorithm=p_mean", *flags, expected_status=2)


def test_run_prints_working_train_command_for_each_task(run_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_event_frame().to_csv("events.csv", index=False)
    overrides = ["algorithm=popular", "split=rolling", "split.window_count=1"]
    commands = re.findall(r"scorbench (train .*)", run_command("--data", "events.csv", *overrides))
    for command, expected_exclude_seen in zip(commands, (True, False), strict=True):
        assert run_cli(*shlex.split(command)) == 0
        assert Recommender.load("model.npz").exclude_seen == expected_exclude_seen
