"""The results directory: an SQLite database, the artifacts and the lock files.

This module has the only SQL on MLflow's tables, which is why pyproject.toml caps MLflow's version.
MLflow has no API that inspects a database without migrating it, and none that relocates artifacts.
"""

import shlex
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from filelock import FileLock
from mlflow import MlflowClient
from mlflow import __version__ as mlflow_version

from scorbench.data.file_cache import load_cached_bytes
from scorbench.evaluation.hashing import hash_json
from scorbench.tracking.location import DATABASE_FILE, EXPERIMENT_NAME, get_artifact_root
from scorbench_models import InputError
from scorbench_models.persistence.atomic_write import write_atomically

BUSY_TIMEOUT_SECONDS = 60


def open_results_directory(results_directory: Path, create: bool) -> str:
    """Return the tracking URI of `results_directory`, and update artifact URIs after a move.

    Args:
        results_directory: An absolute path.
        create: Whether to create the database if it does not exist.

    Raises:
        InputError: If the database does not exist, or scorbench did not create it.
    """
    database_path = results_directory / DATABASE_FILE
    if not database_path.exists():
        if not create:
            raise InputError(
                f"There are no results in {results_directory}: {DATABASE_FILE} does not exist. "
                "Specify the results directory with --results."
            )
        with create_file_lock(results_directory, DATABASE_FILE):
            if not database_path.exists():
                _create_database(database_path)
    connection = sqlite3.connect(database_path, timeout=BUSY_TIMEOUT_SECONDS)
    with closing(connection), connection:
        experiment_id, artifact_location = _read_experiment(connection, database_path)
        artifact_root = get_artifact_root(results_directory)
        _update_artifact_uris(connection, experiment_id, artifact_location, artifact_root)
    return _to_tracking_uri(database_path)


def create_file_lock(results_directory: Path, lock_name: str) -> FileLock:
    """Create an unacquired lock named `lock_name`, which excludes other threads and processes.

    Args:
        results_directory: The directory whose `locks/` subdirectory contains the lock file.
        lock_name: Any string. The file name is its hash, which cannot collide with a user's file.
    """
    return FileLock(results_directory / "locks" / hash_json(lock_name))


def _to_tracking_uri(database_path: Path) -> str:
    return f"sqlite:///{quote(database_path.as_posix())}"


def _create_database(database_path: Path) -> None:
    """Create `database_path` atomically, because MLflow cannot open an incomplete database."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        temporary_path = Path(directory, DATABASE_FILE)
        cache_name = f"stores/mlflow-{mlflow_version}.db"
        temporary_path.write_bytes(load_cached_bytes(cache_name, _build_empty_database))
        artifact_location = get_artifact_root(database_path.parent).as_uri()
        client = MlflowClient(_to_tracking_uri(temporary_path))
        client.create_experiment(EXPERIMENT_NAME, artifact_location)
        with write_atomically(database_path) as database_file:
            database_file.write(temporary_path.read_bytes())


def _build_empty_database() -> bytes:
    """Return the bytes of an SQLite file with MLflow's schema, whose migrations take seconds."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        database_path = Path(directory, DATABASE_FILE)
        MlflowClient(_to_tracking_uri(database_path))
        with closing(sqlite3.connect(database_path)) as connection:
            # The default experiment contains the working directory. MLflow recreates it on opening.
            connection.executescript("DELETE FROM experiments; VACUUM")
        return database_path.read_bytes()


def _read_experiment(connection: sqlite3.Connection, database_path: Path) -> tuple[int, str]:
    """Return the id and the artifact location of `EXPERIMENT_NAME`, read through `connection`.

    This uses SQL, because opening a user's own database with MLflow would migrate its schema.
    """
    query = "SELECT experiment_id, artifact_location FROM experiments WHERE name = ?"
    try:
        experiment_row = connection.execute(query, [EXPERIMENT_NAME]).fetchone()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname not in ("SQLITE_ERROR", "SQLITE_NOTADB"):
            raise
        raise InputError(
            f"{database_path} is not an MLflow database. Specify another directory with --results."
        ) from error
    if not experiment_row:
        tracking_uri = shlex.quote(_to_tracking_uri(database_path))
        raise InputError(
            f"{database_path} has no experiment named {EXPERIMENT_NAME}, and was not modified. "
            "Specify another directory with --results, or store the runs in this database by "
            f"setting MLFLOW_TRACKING_URI={tracking_uri}. If you renamed the experiment, restore "
            "its name in `mlflow ui`."
        )
    return experiment_row


def _update_artifact_uris(
    connection: sqlite3.Connection, experiment_id: int, stored_location: str, artifact_root: Path
) -> None:
    """Replace the prefix `stored_location` of the artifact URIs with the URI of `artifact_root`.

    The two differ after the results directory is moved. A custom location is not modified.
    """
    current_location = artifact_root.as_uri()
    is_default_layout = stored_location.startswith("file:") and stored_location.endswith(
        f"/{artifact_root.name}"
    )
    if stored_location == current_location or not is_default_layout:
        return
    experiment_condition = "AND experiment_id = :id"
    # A registered version belongs to no experiment, so only the prefix identifies it.
    for table_name, column_name, condition in (
        ("runs", "artifact_uri", experiment_condition),
        ("experiments", "artifact_location", experiment_condition),
        ("logged_models", "artifact_location", experiment_condition),
        ("model_versions", "source", ""),
        ("model_versions", "storage_location", ""),
    ):
        connection.execute(
            f"UPDATE {table_name} "
            f"SET {column_name} = :new || substr({column_name}, length(:old) + 1) "
            f"WHERE substr({column_name}, 1, length(:old)) = :old {condition}",
            {"id": experiment_id, "old": stored_location, "new": current_location},
        )
