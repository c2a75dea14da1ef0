import sys
from contextlib import closing

import pytest

from scorbench.execution.worker import Worker


@pytest.fixture
def project_directory(tmp_path, monkeypatch):
    """An importable working directory, whose modules are unloaded after the test."""
    (tmp_path / "algorithm").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


@pytest.fixture
def worker(project_directory):
    """A worker process that can import modules from `project_directory`."""
    with closing(Worker(thread_count=1)) as worker:
        yield worker
