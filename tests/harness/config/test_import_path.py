"""Tests of the lifetime of the `sys.path` entries for a user's modules."""

import sys

import pytest

import scorbench
from scorbench.config.import_path import extend_import_path_temporarily
from synthetic_ratings import make_ratings_frame

MODEL_SOURCE = """
import numpy as np
from scorbench_models import Recommender

class LazyImportModel(Recommender):
    def learn(self, train):
        pass

    def score(self, users, items):
        from lazy_constants import RATING
        return np.full(len(users), RATING)
"""


@pytest.fixture(autouse=True)
def _restore_import_state(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("lazy_model", None)
    sys.modules.pop("lazy_constants", None)


def test_extend_import_path_temporarily_restores_path_after_error(tmp_path):
    expected = list(sys.path)
    with pytest.raises(KeyError), extend_import_path_temporarily([sys.path[0], str(tmp_path)]):
        assert sys.path == [*expected, str(tmp_path)]
        raise KeyError
    assert sys.path == expected


def test_extend_import_path_temporarily_keeps_entry_until_last_scope_exits(tmp_path):
    first_scope = extend_import_path_temporarily([str(tmp_path)])
    first_scope.__enter__()
    with extend_import_path_temporarily([str(tmp_path)]):
        first_scope.__exit__(None, None, None)
        assert str(tmp_path) in sys.path
    assert str(tmp_path) not in sys.path


def test_compare_restores_import_path_and_train_model_extends_it(tmp_path, monkeypatch):
    project_directory = tmp_path / "project"
    (project_directory / "conf" / "algorithm").mkdir(parents=True)
    config_path = project_directory / "conf" / "algorithm" / "lazy.yaml"
    config_path.write_text("_target_: lazy_model.LazyImportModel")
    (project_directory / "lazy_model.py").write_text(MODEL_SOURCE)
    (project_directory / "lazy_constants.py").write_text("RATING = 2.0")
    monkeypatch.chdir(project_directory)
    expected_path = list(sys.path)
    results = scorbench.compare(make_ratings_frame(), "lazy", config_dir="conf")
    assert results.runs["status"].tolist() == ["finished"]
    assert sys.path == expected_path

    monkeypatch.chdir(tmp_path)
    model = results.select(algorithm="lazy").train_model()
    del sys.modules["lazy_constants"]
    assert model.predict(["u1"], ["i1"]).tolist() == [2]
