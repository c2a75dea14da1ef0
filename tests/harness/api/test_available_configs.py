"""Tests of `scorbench.list_configs`."""

import pytest

import scorbench


def test_list_configs_returns_descriptions_of_builtin_and_user_configs(tmp_path):
    (tmp_path / "algorithm").mkdir()
    (tmp_path / "algorithm" / "custom.yaml").write_text("_target_: a.B\nnote: A custom model")
    configs = scorbench.list_configs(str(tmp_path))
    assert list(configs) == ["dataset", "algorithm", "split", "experiment"]
    assert configs["dataset"]["synthetic"] == "built in"
    assert configs["algorithm"]["custom"] == "A custom model"
    assert "er_scor" in configs["algorithm"]


def test_list_configs_rejects_missing_directory(tmp_path):
    with pytest.raises(NotADirectoryError, match="absent"):
        scorbench.list_configs(tmp_path / "absent")


def test_list_configs_rejects_invalid_yaml_with_file_path(tmp_path):
    (tmp_path / "dataset").mkdir()
    (tmp_path / "dataset" / "invalid.yaml").write_text("files: [")
    with pytest.raises(OSError, match=r"invalid\.yaml"):
        scorbench.list_configs(tmp_path)
