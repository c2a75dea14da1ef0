"""Tests of `Store`, including edited tags, foreign databases and other schema versions."""

import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from commands import PROCESS_TIMEOUT_SECONDS
from scorbench.tracking.location import StoreError, is_shared_store
from scorbench.tracking.store import Store
from scorbench_models import InputError
from stored_runs import delete_matching_runs, record_sweep
from synthetic_runs import make_run_record

SCHEMA_VERSION_QUERY = "SELECT * FROM alembic_version"


def add_run(store, key, algorithm="a", **fields):
    run = make_run_record(algorithm, key=key, artifacts={"details.json": b"{}"}, **fields)
    return store.add_run(run)


def get_field_values(runs):
    return [asdict(replace(run, artifacts={})) for run in runs]


def get_suggested_command(error):
    return str(error).splitlines()[-1]


def run_shell_command(command):
    """Run `command` in a shell, with the directory of `sys.executable` first on `PATH`."""
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(
        command, shell=True, env=environment, check=True, timeout=PROCESS_TIMEOUT_SECONDS
    )


def execute_sql(database_path, statement):
    with closing(sqlite3.connect(database_path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_execute_deletion_by_algorithm_also_deletes_superseded_runs(results):
    store = Store(results)
    add_run(store, "old")
    add_run(store, "new")
    other_run = add_run(store, "other", "b")
    delete_matching_runs(store, algorithm="a")
    assert [run.id for run in store.runs()] == [other_run.id]


def test_runs_retains_finished_run_after_failure_and_omits_incomplete_run(results):
    store = Store(results)
    finished_run = add_run(store, "key")
    add_run(store, "key", status="failed", metrics={})
    store.client.update_run(add_run(store, "other", "b").id, status="RUNNING")
    assert [run.status for run in store.runs()] == ["finished", "failed"]
    assert [run.id for run in store.find_finished_runs("key")] == [finished_run.id]
    assert store.find_finished_runs("other") == []


def test_lock_key_prevents_duplicate_runs_across_threads(results):
    store = Store(results)
    key_count = 12

    def get_or_add_run(task_index):
        seed = task_index % key_count
        key = str(seed)
        with store.lock_key(key):
            finished_runs = store.find_finished_runs(key)
            return finished_runs[0] if finished_runs else add_run(store, key, seed=seed)

    with ThreadPoolExecutor(6) as thread_pool:
        runs = list(thread_pool.map(get_or_add_run, range(3 * key_count)))
    assert len({run.id for run in runs}) == len(store.runs()) == key_count


def test_store_reads_run_unchanged_after_any_tag_is_deleted_or_edited(results):
    store = Store(results)
    run = add_run(store, "key", tuning={"method": "optuna", "trials": 3}, note="")
    expected = get_field_values([run])
    original_tags = store.client.get_run(run.id).data.tags
    assert {"note", "used_at", "format", "kind", "complete"} <= original_tags.keys()
    for tag_name, value in original_tags.items():
        store.client.delete_tag(run.id, tag_name)
        assert get_field_values(store.find_finished_runs("key")) == expected, tag_name
        store.client.set_tag(run.id, tag_name, "{ edited")
        assert get_field_values(store.runs()) == expected, tag_name
        store.client.set_tag(run.id, tag_name, value)

    store.client.delete_tag(run.id, "tuning")
    store.client.set_tag(run.id, "user_tag", "value")
    store.refresh_ui()
    assert store.client.get_run(run.id).data.tags == original_tags | {"user_tag": "value"}


def test_add_run_preserves_hyperparameters_longer_than_tag_limit(results):
    hyperparameters = {"weights": list(range(3000))}
    add_run(Store(results), "key", settings=hyperparameters)
    assert Store(results).find_finished_runs("key")[0].settings == hyperparameters


def test_runs_rejects_newer_format_version(results):
    store = Store(results)
    store.client.set_tag(add_run(store, "key").id, "format", "4")
    with pytest.raises(InputError, match="Upgrade scorbench"):
        store.runs()


def test_store_creates_database_without_path_of_previous_project(tmp_path, monkeypatch):
    monkeypatch.setenv("SCORBENCH_CACHE", str(tmp_path / "cache"))
    for project_name in ("confidential", "public"):
        (tmp_path / project_name).mkdir()
        monkeypatch.chdir(tmp_path / project_name)
        store = Store(Path("results"), create=True)
        add_run(store, project_name)
        assert len(list(tmp_path.glob("cache/stores/*.db"))) == 1
    assert [run.key for run in store.runs()] == ["public"]
    assert b"confidential" not in Path("results/mlflow.db").read_bytes()


def test_store_leaves_existing_files_in_directory_unchanged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file_names = ["draft.db", "draft.db.bak", "locks/store", "locks/inputs", "artifacts/notes.txt"]
    for file_name in file_names:
        Path(file_name).parent.mkdir(exist_ok=True)
        Path(file_name).write_text(file_name)
    store = Store(tmp_path, create=True)
    record_sweep(store, "one", [add_run(store, "key")])
    delete_matching_runs(store, sweep="one")
    assert [Path(file_name).read_text() for file_name in file_names] == file_names
    expected_names = {"draft.db", "draft.db.bak", "locks", "artifacts", "mlflow.db"}
    assert {path.name for path in tmp_path.iterdir()} == expected_names


def test_store_modifies_foreign_database_only_through_tracking_uri(results, monkeypatch):
    database_path = results / "mlflow.db"
    execute_sql(database_path, "UPDATE experiments SET name = 'foreign' WHERE name = 'scorbench'")
    # A missing table simulates an older schema, which MLflow would migrate on opening.
    execute_sql(database_path, "DROP TABLE webhook_events")
    original_content = database_path.read_bytes()
    with pytest.raises(InputError, match="another directory with --results") as error_info:
        Store(results, create=True)
    assert database_path.read_bytes() == original_content

    (assignment,) = [word for word in str(error_info.value).split() if word.startswith("MLFLOW_")]
    variable_name, tracking_uri = shlex.split(assignment.rstrip("."))[0].split("=", 1)
    monkeypatch.setenv(variable_name, tracking_uri)
    store = Store(results, create=True)
    added_run = add_run(store, "key")
    assert (results / "artifacts" / added_run.id).is_dir()
    assert store.client.get_experiment_by_name("foreign")
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert [run.id for run in Store(results).runs()] == [added_run.id]


@pytest.mark.parametrize("content", [b"", b"my notes, which are no database" * 9])
def test_store_rejects_non_database_file_without_modifying_it(tmp_path, content):
    (tmp_path / "mlflow.db").write_bytes(content)
    with pytest.raises(InputError, match="not an MLflow database"):
        Store(tmp_path, create=True)
    assert (tmp_path / "mlflow.db").read_bytes() == content


@pytest.mark.system
def test_store_error_for_deleted_experiment_suggests_working_restore_command(results):
    results = results.rename(results.with_name("it's quoted"))
    store = Store(results)
    run = add_run(store, "key")
    store.client.delete_experiment(store.experiment_id)
    with pytest.raises(InputError, match="was deleted") as error_info:
        Store(results, create=True)
    run_shell_command(get_suggested_command(error_info.value))
    assert get_field_values(Store(results).runs()) == get_field_values([run])


def test_store_opens_older_mlflow_schema(results):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    store = Store(results)
    run = add_run(store, "key")
    current_version = execute_sql(results / "mlflow.db", SCHEMA_VERSION_QUERY)
    command.downgrade(_get_alembic_config(store.uri), "-1")
    downgraded_results = shutil.copytree(results, results.with_name("downgraded"))
    assert execute_sql(downgraded_results / "mlflow.db", SCHEMA_VERSION_QUERY) != current_version
    assert get_field_values(Store(downgraded_results).runs()) == get_field_values([run])


@pytest.mark.system
def test_store_error_for_unknown_schema_suggests_working_upgrade_command(results):
    results = results.rename(results.with_name("it's quoted"))
    database_path = results / "mlflow.db"
    ((current_version,),) = execute_sql(database_path, SCHEMA_VERSION_QUERY)
    execute_sql(database_path, "UPDATE alembic_version SET version_num = 'unknown'")
    with pytest.raises(StoreError, match="back up the database") as error_info:
        Store(results)
    execute_sql(database_path, f"UPDATE alembic_version SET version_num = '{current_version}'")
    upgrade_command = get_suggested_command(error_info.value)
    assert shlex.split(upgrade_command)[-1] == Store(results).uri
    run_shell_command(upgrade_command)


def test_is_shared_store_returns_true_only_for_network_uris():
    file_uris = ["", "sqlite:///a.db", "SQLITE:///a.db", "sqlite+pysqlite:///a.db", "file:///a"]
    local_paths = ["mlruns", "./a", "/a", "~/a", r"C:\a"]
    assert not any(map(is_shared_store, [*file_uris, *local_paths]))
    assert all(map(is_shared_store, ["http://a:5000", "https://a", "postgresql+psycopg://a/b"]))
