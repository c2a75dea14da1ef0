"""Tests of `plan_sweep`, which converts overrides into run specs."""

from pathlib import Path

import pytest

from commands import plan_specs
from scorbench.config.discovery import find_config_files
from scorbench.data.splits import Given, Holdout
from scorbench_models import InputError


def test_plan_sweep_creates_one_spec_per_combination_and_fold():
    specs = plan_specs("algorithm=er_scor,p_mean", "seed=range(2)", "split=kfold", "split.folds=3")
    assert len({(spec.algorithm.name, spec.seed, spec.fold) for spec in specs}) == len(specs) == 12


def test_plan_sweep_sets_hyperparameter_only_on_algorithms_that_have_it():
    specs = plan_specs("algorithm=er_scor,p_mean", "algorithm.dimensions=10,40")
    assert [(spec.algorithm.name, spec.algorithm.changed_settings) for spec in specs] == [
        ("er_scor", {"dimensions": 10}),
        ("er_scor", {}),
        ("p_mean", {}),
    ]


def test_plan_sweep_excludes_overridden_hyperparameter_from_search_space():
    (default_spec,) = plan_specs("algorithm=bias_sgd", "tuning.trials=5")
    (overridden_spec,) = plan_specs("algorithm=bias_sgd", "tuning.trials=5", "algorithm.step=0.01")
    assert default_spec.tuning.space.keys() - overridden_spec.tuning.space.keys() == {"step"}


def test_plan_sweep_uses_grid_of_algorithm_for_paper_grid_tuning():
    sgd_spec, scor_spec = plan_specs("algorithm=sgd,scor", "tuning=paper_grid")
    assert sgd_spec.tuning.space["step"] == [1e-5, 1e-4, 1e-3, 1e-2]
    assert not scor_spec.tuning.space


def test_plan_sweep_replaces_wrapped_model():
    (spec,) = plan_specs("algorithm=dtec", "algorithm@algorithm.base=er_scor", "seed=3")
    wrapped_model = spec.create_model().base
    assert (type(wrapped_model).__name__, wrapped_model.seed) == ("ERSCoR", 3)
    assert spec.algorithm.changed_settings == {"base": "ER-SCoR"}


def test_plan_sweep_ignores_wrapped_model_overrides_for_standalone_algorithm():
    base_override = "algorithm@algorithm.base=bias_sgd"
    specs = plan_specs("algorithm=dtec,bias_sgd", base_override, "algorithm.base.penalty=0.3,0.2")
    assert [(spec.algorithm.name, spec.algorithm.changed_settings) for spec in specs] == [
        ("dtec", {"base": "BiasSGD", "base.penalty": 0.3}),
        ("dtec", {"base": "BiasSGD", "base.penalty": 0.2}),
        ("bias_sgd", {}),
    ]


def test_plan_sweep_combines_data_files_with_named_datasets():
    data_paths = [Path("a b/é, 1.csv"), Path("c/é, 1.csv")]
    specs = plan_specs("algorithm=p_mean", "dataset=synthetic", "read.scale=[1,5]", data=data_paths)
    assert [spec.dataset for spec in specs] == ["synthetic", "a b/é, 1.csv", "c/é, 1.csv"]
    assert specs[1].source.options.scale == (1, 5)


def test_plan_sweep_uses_given_split_for_test_file():
    (spec,) = plan_specs("algorithm=p_mean", data=[Path("train.csv")], test=Path("test.csv"))
    assert (spec.dataset, spec.protocol.split) == ("train", Given())


def test_plan_sweep_selects_split_per_dataset_in_scor_paper_experiment():
    specs = plan_specs("experiment=scor_paper", "algorithm=p_mean")
    assert {spec.dataset: spec.protocol.split for spec in specs} == {
        **dict.fromkeys(["ml_1m", "jester", "jester2"], Holdout(test_share=0.13)),
        "small_netflix": Given(),
    }
    assert len(plan_specs("experiment=scor_paper", "algorithm=p_mean", "dataset=jester")) == 1


@pytest.mark.parametrize("name", sorted(find_config_files("experiment")))
def test_plan_sweep_returns_multiple_algorithms_for_builtin_experiment(name):
    specs = plan_specs(f"experiment={name}", "dataset=synthetic", "seed=0")
    assert len({spec.algorithm.name for spec in specs}) > 1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("algorithm=er_scorr", "Did you mean er_scor"),
        ("dataset=ml100k", "Did you mean ml_100k"),
        ("experiment=densty", "Did you mean density"),
        ("algorithm=er_scor algorithm.dimension=3", r"Did you mean algorithm\.dimensions"),
        ("algorithm=er_scor ++algorithm.dimension=3", "Did you mean dimensions"),
        ("algorithm=p_mean +tuning.trails=3", "Did you mean trials"),
        ("algorithm=p_mean ++sede=3", "Did you mean seed"),
        ("algorithm=p_mean datset=ml_1m", "Did you mean dataset"),
        ("algorithm=er_scor algorithm.dimensions=1000000000", "at most 4,096"),
        ("algorithm=er_scor algorithm.dimensions=ten", "an integer"),
        ("algorithm=er_scor +algorithm.seed=1", "for the whole run"),
        ("algorithm=p_mean seed=-1", "seed must be"),
        ("algorithm=p_mean density=2", "density must be"),
        ("algorithm=p_mean top_n=maybe", "true or false"),
        ("seed=range(1000000000)", "the limit is 100,000"),
        ("seed=interval(0,1)", "must list its values"),
        ("ratings.csv", "--data"),
        ("experiment=density,offset", "one value"),
        ("hydra/launcher=nothing", "nothing"),
        ("hydra.launcher.n_jobs=2", "hydra/launcher=joblib"),
        ("dataset=ratings.csv", "--data ratings.csv"),
        ("algorithm=p_mean read.scale=[1,2]", "only applies to a file"),
        ("algorithm=p_mean split.folds=3", "split=auto"),
        ("algorithm=dtec algorithm.base=sgd", "write algorithm@algorithm.base=sgd"),
        ("algorithm=p_mean algorithm@algorithm.base=sgd", "Unknown config key of algorithm=p_mean"),
        ("algorithm=p_mean ~seed", "cannot be removed"),
        ("algorithm=p_mean algorithm.search=3", "must be a mapping"),
    ],
)
def test_plan_sweep_rejects_invalid_override(overrides, message):
    with pytest.raises(InputError, match=message):
        plan_specs(*overrides.split())


@pytest.mark.parametrize(
    ("name", "yaml_text", "message"),
    [
        ("er_scor", "_target_: x.Y", "name of a built-in config"),
        ("custom", "_target_: no_such_module.Model", "Cannot import the _target_"),
        ("custom", "_target_: fractions.Fraction", "is not a model"),
        ("custom", "_target_: [", "custom.yaml"),
        ("custom", "label: Custom", "missing the key _target_"),
        ("custom", "- a list", "must be a mapping"),
        ("custom", "_target_: fractions", "not a class"),
        ("custom", "_target_: scorbench_models.Recommender", "must define learn and score"),
        ("custom", "_target_: scorbench_models.ERSCoR\nsearch: {step: [0.1, 0.2]}", "choices"),
        (
            "custom",
            "_target_: scorbench_models.SCoR\nsearch: {offset: {low: 2, high: 1}}",
            "low <= high",
        ),
        ("custom", "_target_: scorbench_models.ERSCoR\nsearch: {step: {low: 1}}", "low <= high"),
    ],
)
def test_plan_sweep_rejects_invalid_algorithm_config(tmp_path, name, yaml_text, message):
    (tmp_path / "algorithm").mkdir()
    (tmp_path / "algorithm" / f"{name}.yaml").write_text(yaml_text)
    with pytest.raises(InputError, match=message):
        plan_specs(f"algorithm={name}", "tuning.trials=2", config_dir=tmp_path)


@pytest.mark.parametrize(
    ("yaml_text", "message"),
    [
        ("seed: 7", "@package _global_"),
        ("# @package _global_\nsede: 7", "seed"),
        ("# @package _global_\nhydra: {sweeper: {params: {algorithm: [sgd, als]}}}", "no brackets"),
    ],
)
def test_plan_sweep_rejects_ineffective_experiment_config(tmp_path, yaml_text, message):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "custom.yaml").write_text(yaml_text)
    with pytest.raises(InputError, match=message):
        plan_specs("experiment=custom", config_dir=tmp_path)


def test_plan_sweep_rejects_config_file_with_yml_suffix(tmp_path):
    (tmp_path / "algorithm").mkdir()
    (tmp_path / "algorithm" / "custom.yml").write_text("_target_: scorbench_models.ERSCoR")
    with pytest.raises(InputError, match=r"custom\.yml must end in \.yaml"):
        plan_specs("algorithm=custom", config_dir=tmp_path)


def test_plan_sweep_creates_one_dataset_per_swept_read_option():
    specs = plan_specs("algorithm=p_mean", "read.rating=taste,price", data=[Path("r.csv")])
    assert [spec.dataset for spec in specs] == ["r (read.rating=taste)", "r (read.rating=price)"]
    with pytest.raises(InputError, match="dataset=r"):
        plan_specs("algorithm=p_mean", "dataset.users=5", data=[Path("r.csv")])
