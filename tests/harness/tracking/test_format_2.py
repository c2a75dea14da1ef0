"""Tests on a results directory that version 0.2.0 wrote: see tests/fixtures/results."""

import hashlib
import json
import tarfile
from dataclasses import fields, make_dataclass

import pandas as pd
import pytest

import scorbench
from commands import run_cli
from project_paths import PROJECT_ROOT
from scorbench.evaluation.record import Run
from scorbench.tracking import encoding
from scorbench.tracking.location import StoreError
from scorbench.tracking.store import Store
from scorbench.tracking.ui.views import VIEWS
from stored_runs import delete_matching_runs, to_released_fields

# Version 0.2.0 also assigned a run to the sweeps and experiments of the runs that it superseded.
# It never stored `lacked_memory`, which is no longer a field.
UNCOMPARED_FIELDS = ("sweeps", "experiments", "lacked_memory")


@pytest.fixture
def fixture_directory(tmp_path):
    with tarfile.open(PROJECT_ROOT / "tests/fixtures/results/format_2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def store(fixture_directory):
    return Store(fixture_directory / "results")


def serialize_run(run):
    artifact_hashes = {
        file_name: hashlib.sha256(content).hexdigest()
        for file_name, content in run.artifacts.items()
        if file_name != "tags.json"
    }
    return to_released_fields(run) | {"artifacts": artifact_hashes}


def drop_uncompared_fields(serialized_run):
    return {name: value for name, value in serialized_run.items() if name not in UNCOMPARED_FIELDS}


def read_sweeps(store):
    results = scorbench.open_results(store.results_directory)
    sweep_names = {member.manifest.name for member in results.members}
    return {name: results.select(sweep=name) for name in sweep_names}


def get_run_ids_by_sweep(sweeps):
    return {name: sorted(run.id for run in sweep.records) for name, sweep in sweeps.items()}


@pytest.mark.parametrize("is_refreshed", [False, True])
def test_store_reads_every_run_and_sweep(fixture_directory, store, is_refreshed):
    expected = json.loads((fixture_directory / "expected.json").read_text())
    if is_refreshed:
        store.refresh_ui()
    actual_runs = [drop_uncompared_fields(serialize_run(run)) for run in store.runs()]
    assert actual_runs == [drop_uncompared_fields(run) for run in expected["runs"]]
    assert len(actual_runs) == 15

    sweeps = read_sweeps(store)
    # Version 0.2.0 also listed the run of the edited model in the sweeps that preceded the edit.
    (edited_id,) = expected["sweeps"]["edited"]
    (original_run,) = sweeps["lists"].select(algorithm="item_mean").records
    expected_ids = {}
    for name, run_ids in expected["sweeps"].items():
        expected_ids[name] = sorted(
            original_run.id if run_id == edited_id else run_id for run_id in run_ids
        )
    expected_ids["edited"] = [edited_id]
    assert get_run_ids_by_sweep(sweeps) == expected_ids
    assert sweeps["first"].objective == "rmse"
    assert sweeps["later"].objective == "ndcg_at_5"
    for metric_name in ("ndcg_at_10", "close"):
        assert "item_mean" in sweeps["lists"].table(metric_name).index
    results = scorbench.open_results(store.results_directory)
    assert len(results.select(experiment="offset")) == 2
    assert results.select(experiment="outside").runs["algorithm"].tolist() == ["constant"]


def test_report_reproduces_released_runs_csv(fixture_directory):
    output_directory = fixture_directory / "new report"
    results_directory = fixture_directory / "results"
    assert run_cli("report", "--results", results_directory, "--out", output_directory) == 0
    expected, actual = (
        pd.read_csv(directory / "runs.csv", index_col="run_id").sort_index()
        for directory in (fixture_directory / "report", output_directory)
    )
    # Version 0.2.0 wrote the validation score of the last trial instead of the best trial.
    columns = [name for name in expected if name != "sweeps" and "validation" not in name]
    pd.testing.assert_frame_equal(actual[columns], expected[columns])


def test_open_results_does_not_modify_store(store):
    expected_runs = [run.to_dictionary() for run in store.search_mlflow_runs("")]
    read_sweeps(store)
    assert [run.to_dictionary() for run in store.search_mlflow_runs("")] == expected_runs


def test_refresh_ui_retains_up_to_date_sweep_rows(store):
    """A sweep row stores the report of its sweep, which rewriting the row would discard."""

    def read_row_ids():
        sweep_rows = store.search_mlflow_runs(VIEWS["sweeps"].query)
        return {row.info.run_name: row.info.run_id for row in sweep_rows}

    old_ids = read_row_ids()
    store.refresh_ui()
    new_ids = read_row_ids()
    assert new_ids.keys() == old_ids.keys()
    # In version 0.2.0, the sweep "later" replaced a run of "first", whose row is thus outdated.
    assert [name for name in old_ids if new_ids[name] != old_ids[name]] == ["first"]


def test_compare_and_deletion_leave_other_stored_sweeps_unchanged(fixture_directory, store):
    old_ids = get_run_ids_by_sweep(read_sweeps(store))
    data_path = fixture_directory / "ratings.csv"
    scorbench.compare(data_path, "p_mean", trials=3, name="new", results=store.results_directory)
    delete_matching_runs(store, sweep=["later", "edited"])
    new_ids = get_run_ids_by_sweep(read_sweeps(store))
    assert new_ids.keys() == old_ids.keys() - {"later", "edited"} | {"new"}
    assert all(new_ids[name] == old_ids[name] for name in new_ids.keys() - {"new"})


def test_run_tags_has_one_entry_for_each_stored_attribute():
    untagged_attributes = {"id", "metrics", "series", "artifacts", "is_reused", "membership"}
    expected_attributes = {field.name for field in fields(Run)} - untagged_attributes
    actual_attributes = [field.attribute for field in encoding.RUN_TAGS.values()]
    assert sorted(actual_attributes) == sorted(expected_attributes)


def test_build_run_reads_renamed_attribute_from_original_tag(store, monkeypatch):
    run = next(run for run in store.runs() if run.tuned_settings)
    mlflow_run = store.client.get_run(run.id)
    monkeypatch.setitem(encoding.RUN_TAGS, "tuned", encoding.StoredField("best_values", True))
    attributes = ["id", "metrics", *(field.attribute for field in encoding.RUN_TAGS.values())]
    monkeypatch.setattr(encoding, "Run", make_dataclass("RenamedRun", attributes))
    renamed_run = encoding.build_run(mlflow_run, encoding.decode_tags(mlflow_run.data.tags))
    assert renamed_run.best_values == run.tuned_settings
    assert encoding.encode_tags(renamed_run)["tuned"] == mlflow_run.data.tags["tuned"]


def test_build_run_rejects_missing_tag_instead_of_using_default(store, monkeypatch):
    monkeypatch.setitem(encoding.RUN_TAGS, "best_values", encoding.RUN_TAGS["tuned"])
    with pytest.raises(StoreError, match="missing tags best_values"):
        store.runs()
