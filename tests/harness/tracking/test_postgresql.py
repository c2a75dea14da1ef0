"""A test of a store in a real PostgreSQL database, accessed without an MLflow server."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import scorbench
from commands import PROCESS_TIMEOUT_SECONDS
from synthetic_ratings import make_ratings_frame
from tracking_server import find_free_port

pytestmark = pytest.mark.system


@pytest.fixture
def database_uri():
    debian_paths = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    pg_ctl_path = shutil.which("pg_ctl") or next(iter(debian_paths), None)
    if not pg_ctl_path:
        pytest.skip("PostgreSQL is not installed")
    user_name = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    port = find_free_port()
    with TemporaryDirectory() as directory:

        def run_pg_ctl(*arguments):
            command = [pg_ctl_path, "--pgdata", f"{directory}/data", *arguments]
            subprocess.run(
                command, cwd=directory, user=user_name, check=True, timeout=PROCESS_TIMEOUT_SECONDS
            )

        if user_name:
            shutil.chown(directory, user_name)
        run_pg_ctl("initdb", "-o", "--auth=trust --username=scorbench --no-sync --encoding=UTF8")
        run_pg_ctl("start", "--log", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        yield f"postgresql+psycopg://scorbench@127.0.0.1:{port}/postgres"
        run_pg_ctl("stop", "--mode", "immediate")


def test_compare_with_database_uri_writes_artifacts_to_results_directory(
    database_uri, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", database_uri)
    sweep = scorbench.compare(make_ratings_frame(), "p_mean", name="first", results="private")
    assert [path.name for path in tmp_path.iterdir()] == ["private"]
    assert Path("private/artifacts", sweep.records[0].id, "artifacts/predictions.parquet").is_file()
    assert repr(scorbench.open_results("private").select(sweep="first")) == repr(sweep)
