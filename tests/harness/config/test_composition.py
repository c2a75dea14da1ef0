"""Tests of the composition of a user's experiment with the built-in configs."""

import pytest
from omegaconf import OmegaConf

from commands import plan_specs
from scorbench.config import composition
from scorbench.config.composition import ConfigComposer


@pytest.fixture
def config_directory(tmp_path):
    """A config directory whose name needs quoting in Hydra's override grammar."""
    directory = tmp_path / "user's (configs)"
    (directory / "experiment").mkdir(parents=True)
    (directory / "experiment" / "custom.yaml").write_text(
        "# @package _global_\n"
        "defaults: [override /split: kfold, override /hydra/launcher: joblib]\n"
        "seed: 3\n"
        "split: {folds: 2}\n"
        "algorithm: {dimensions: '${seed}'}\n"
    )
    return directory


@pytest.mark.parametrize("experiment_choice", [{}, {"experiment": "custom"}])
@pytest.mark.parametrize(
    "group_choices",
    [
        {"algorithm": "dtec", "dataset": "jester", "split": "temporal", "tuning": "paper_grid"},
        {"algorithm": "dtec", "algorithm@algorithm.base": "bias_sgd", "dataset": "ml_1m"},
    ],
)
def test_compose_values_equals_single_hydra_composition(
    config_directory, experiment_choice, group_choices
):
    composer = ConfigComposer(config_directory)
    expected = OmegaConf.to_container(composer.compose(experiment_choice | group_choices))
    del expected["hydra"]
    actual, _ = composer.compose_values(experiment_choice, group_choices)
    assert actual == expected


def test_compose_sweep_returns_copy_of_cached_config():
    ConfigComposer().compose_sweep({}, {}).hydra.sweep.dir = "modified"
    assert "modified" not in repr(ConfigComposer().compose_sweep({}, {}))


def test_compose_rereads_edited_builtin_config(tmp_path, monkeypatch):
    monkeypatch.setattr(composition, "BUILTIN_CONFIG_DIRECTORY", tmp_path)
    for seed in (1, 22):
        (tmp_path / "config.yaml").write_text(f"seed: {seed}")
        assert ConfigComposer().compose({}).seed == seed


def test_plan_sweep_resolves_interpolation_after_overrides(config_directory):
    overrides = ["experiment=custom", "algorithm=scor", "seed=7,8"]
    specs = plan_specs(*overrides, config_dir=config_directory)
    expected = [({"dimensions": seed}, fold) for seed in (7, 8) for fold in (0, 1)]
    assert [(spec.algorithm.changed_settings, spec.fold) for spec in specs] == expected
