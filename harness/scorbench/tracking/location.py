"""The location of the store. This module does not import MLflow, whose import takes seconds."""

import os
from pathlib import Path
from urllib.parse import urlsplit

DATABASE_FILE = "mlflow.db"
EXPERIMENT_NAME = "scorbench"


class StoreError(OSError):
    """A failure to read or write the store."""


def get_configured_tracking_uri() -> str:
    """Return `MLFLOW_TRACKING_URI`, or "" if it is not set.

    It replaces the database of the results directory, and may name a server, a database or a file.
    """
    return os.environ.get("MLFLOW_TRACKING_URI", "")


def is_shared_store(tracking_uri: str) -> bool:
    """Return whether several hosts can write to `tracking_uri`, unlike SQLite or a directory.

    Args:
        tracking_uri: An MLflow tracking URI, or a local path.
    """
    scheme, _, _ = urlsplit(tracking_uri).scheme.partition("+")  # As in "postgresql+psycopg".
    is_local_path = len(scheme) <= 1  # A single letter is a Windows drive.
    return tracking_uri == "databricks" or not (is_local_path or scheme in ("sqlite", "file"))


def is_tracking_server(tracking_uri: str) -> bool:
    """Return whether `tracking_uri` is an MLflow server, which sets the artifact location.

    Args:
        tracking_uri: An MLflow tracking URI.
    """
    scheme = urlsplit(tracking_uri).scheme
    return tracking_uri == "databricks" or scheme in ("http", "https", "databricks")


def get_artifact_root(results_directory: Path) -> Path:
    """Return the subdirectory of `results_directory` that contains the artifacts of all runs.

    Args:
        results_directory: The directory of the store.
    """
    return results_directory / "artifacts"
