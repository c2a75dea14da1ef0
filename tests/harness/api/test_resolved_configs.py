"""Tests of `scorbench.resolve_configs`."""

import pytest

import scorbench
from scorbench_models import InputError


def test_resolve_configs_returns_one_config_for_all_folds():
    configs = scorbench.resolve_configs(["algorithm=er_scor", "seed=1,2", "split=kfold"])
    assert [config["seed"] for config in configs] == [1, 2]
    assert configs[0]["algorithm"]["dimensions"] == 40


def test_resolve_configs_rejects_unknown_node():
    with pytest.raises(InputError, match="node must be one of job, hydra, all"):
        scorbench.resolve_configs("algorithm=p_mean", node="jobs")
