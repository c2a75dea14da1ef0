"""Tests on a results directory that version 0.1.0 wrote: see tests/fixtures/results."""

import hashlib
import json
from pathlib import Path

import pandas as pd
import pytest

from commands import run_cli
from scorbench.tracking.store import Store
from scorbench.tracking.ui.views import VIEW_TAG_PREFIX, VIEWS
from stored_runs import to_released_fields

FINISHED_RUN_COUNT = 12


def serialize_runs(store, field_names):
    """Return `field_names` of each run in `store`, with "predictions" as a SHA-256 hash."""
    serialized_runs = []
    for run in store.runs():
        field_values = to_released_fields(run)
        serialized_run = {name: field_values[name] for name in field_names if name != "predictions"}
        if "rmse" in run.metrics:
            predictions_csv = store.predictions(run).to_csv(index=False)
            serialized_run["predictions"] = hashlib.sha256(predictions_csv.encode()).hexdigest()
        serialized_runs.append(serialized_run)
    return serialized_runs


def test_store_reads_every_field_before_and_after_refresh_ui(format_1_results):
    expected_runs = json.loads((format_1_results / "expected.json").read_text())
    field_names = list(expected_runs[0])
    assert [run["status"] for run in expected_runs] == ["finished"] * FINISHED_RUN_COUNT + [
        "failed"
    ]
    store = Store(format_1_results / "results")
    assert serialize_runs(store, field_names) == expected_runs
    runs = store.runs()
    assert sum("annotations" in run.details for run in runs[:FINISHED_RUN_COUNT]) == 2
    sweeps_by_run = [run.membership.sweeps for run in runs]
    assert len(set().union(*sweeps_by_run)) == 4

    store.refresh_ui()
    assert serialize_runs(Store(format_1_results / "results"), field_names) == expected_runs
    assert [run.membership.sweeps for run in store.runs()] == sweeps_by_run
    assert not Path("/moved").exists()  # The artifact location that is stored in the archive.


def test_report_reproduces_released_runs_csv(format_1_results):
    output_directory = format_1_results / "new report"
    results_directory = format_1_results / "results"
    assert run_cli("report", "--results", results_directory, "--out", output_directory) == 0
    expected, actual = (
        pd.read_csv(directory / "runs.csv", index_col="run_id").sort_index()
        for directory in (format_1_results / "report", output_directory)
    )
    pd.testing.assert_frame_equal(actual[expected.columns], expected)
    html = (output_directory / "report.html").read_text()
    for expected_text in ("BiasSGD (tuned)", "nDCG@10", "diverged", "density", "is synthetic"):
        assert expected_text in html
    assert (output_directory / "report.pdf").read_bytes().startswith(b"%PDF")


def test_refresh_ui_adds_views_summaries_and_run_pages(format_1_results):
    store = Store(format_1_results / "results")
    store.refresh_ui()
    experiment_tags = store.client.get_experiment(store.experiment_id).tags
    assert {VIEW_TAG_PREFIX + view_key for view_key in VIEWS} <= experiment_tags.keys()
    sweep_rows = store.search_mlflow_runs(VIEWS["sweeps"].query)
    assert [row.data.params["runs"] for row in sweep_rows] == ["1", "2", "4", "6"]
    assert len(store.search_mlflow_runs(VIEWS["leaderboard"].query)) == 1 + 4 + 2 * 3
    assert len(store.search_mlflow_runs(VIEWS["swept"].query)) == 2
    assert len(store.search_mlflow_runs(VIEWS["failures"].query)) == 1
    assert not store.search_mlflow_runs("tags.kind = 'summary' AND tags.format = '1'")
    assert all("charts.html" in run.artifacts for run in store.runs()[:FINISHED_RUN_COUNT])


@pytest.mark.parametrize("is_refreshed", [False, True])
def test_store_preserves_run_identities_after_tags_are_deleted(format_1_results, is_refreshed):
    store = Store(format_1_results / "results")
    if is_refreshed:
        store.refresh_ui()

    def read_identities():
        return {
            run.id: (run.configuration_key, run.split, run.status, run.metrics)
            for run in store.runs()
        }

    expected_identities = read_identities()
    for run in store.runs():
        retained_tags = {"mlflow.runName"}
        if run.tuning and not is_refreshed:
            # In format 1, only these two tags record the configuration of a tuned run.
            retained_tags |= {"settings", "tuning"}
        for tag_name in store.client.get_run(run.id).data.tags.keys() - retained_tags:
            store.client.delete_tag(run.id, tag_name)
    assert read_identities() == expected_identities
