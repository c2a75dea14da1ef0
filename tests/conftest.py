import os
import shutil
import sqlite3
import tarfile

import pytest
from sqlalchemy import Engine, event

import scorbench.tracking  # noqa: F401  (disables MLflow's telemetry before any test imports it)
from tracking_server import TrackingServer

# Unlike `page.route`, these block other hosts without disabling Chromium's HTTP cache.
LOOPBACK_ONLY_ARGUMENTS = [
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@event.listens_for(Engine, "connect")
def _disable_sqlite_fsync(connection, _connection_record):
    """Skip fsync, which dominates the time of a write to an MLflow store, in this process only."""
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = OFF")


def pytest_collection_modifyitems(items):
    """Start with the files that have slow tests, so that no worker is left with one at the end."""
    slow_paths = {
        item.path
        for item in items
        if item.get_closest_marker("system") or item.get_closest_marker("real_data")
    }
    items.sort(key=lambda item: item.path not in slow_paths)


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("SCORBENCH_DATA"):
        pytest.skip("SCORBENCH_DATA is not set")


@pytest.fixture(autouse=True, scope="session")
def _isolated_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCORBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture(autouse=True)
def _single_core_limit(request, monkeypatch):
    """Limit quick tests to one core by default, because they run in parallel with each other."""
    if not request.node.get_closest_marker("system"):
        monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


@pytest.fixture
def results(tmp_path):
    """A results directory with an empty store."""
    from scorbench.tracking.store import Store

    return Store(tmp_path / "results", create=True).results_directory


@pytest.fixture
def format_1_results(tmp_path, request):
    """The store and report that version 0.1.0 wrote, extracted to a different path."""
    with tarfile.open(request.config.rootpath / "tests/fixtures/results/format_1.tar.xz") as files:
        files.extractall(tmp_path / "a released store", filter="data")
    return tmp_path / "a released store"


@pytest.fixture
def server(tmp_path_factory, monkeypatch):
    server = TrackingServer(tmp_path_factory.mktemp("server"))
    server.start()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
    yield server
    server.stop()


@pytest.fixture
def browser_page():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=LOOPBACK_ONLY_ARGUMENTS)
        page = browser.new_page(viewport={"width": 1600, "height": 1100})
        yield page
        browser.close()
