"""Tests that each Hydra override and flag takes effect, or is rejected with its alternative."""

import pytest
import yaml

from commands import plan_specs, run_cli
from scorbench.config.compare_arguments import build_axes
from scorbench.config.composition import to_container
from scorbench.config.instantiation import flatten_config
from scorbench.config.overrides import format_override, parse_overrides
from scorbench.config.sweep import plan_sweep, plan_sweep_from_axes
from scorbench_models import InputError

UNSUPPORTED_SETTINGS = [
    ("hydra.run.dir", "out", "--results"),
    ("hydra.sweep.dir", "out", "--results"),
    ("hydra.sweep.subdir", "out", "--results"),
    ("hydra.output_subdir", "out", "--results"),
    ("hydra.verbose", True, "--cfg job"),
    ("hydra.job_logging.root.level", "DEBUG", "--cfg job"),
    ("hydra.job.name", "custom", "name="),
    ("hydra.job.chdir", True, "--results"),
    ("hydra.job.env_set.KEY", "1", "Export the variable"),
    ("hydra.job.config.override_dirname.kv_sep", "-", "name="),
    ("hydra.mode", "RUN", "always sweeps"),
    ("hydra.sweeper.max_batch_size", 2, "cores="),
    ("hydra.callbacks.log._target_", "my.Callback", "on_run="),
    ("hydra.help.header", "Custom", "--help"),
]


def write_config(config_directory, group, config):
    (config_directory / group).mkdir()
    text = f"# @package _global_\n{yaml.safe_dump(config)}"
    (config_directory / group / "custom.yaml").write_text(text)


def build_nested_config(dotted_key, value):
    for key in reversed(dotted_key.split(".")):
        value = {key: value}
    return value


def get_printed_configs(capsys, *arguments):
    assert run_cli("run", *arguments) == 0
    return list(yaml.safe_load_all(capsys.readouterr().out))


@pytest.mark.parametrize("prefix", ["+", "++"])
def test_plan_sweep_ignores_plus_prefix_on_existing_key(prefix):
    overrides = ["experiment=offset", "dataset=synthetic", "algorithm=scor", "split=kfold"]
    overrides += ["tuning=paper_grid", "seed=4", "name=custom", "rerun=true", "report=false"]
    overrides += ["cores=3", "hydra/launcher=joblib"]
    sweep = plan_sweep([prefix + override for override in overrides])
    assert repr(sweep.specs) == repr(plan_sweep(overrides).specs)
    assert (sweep.experiment, sweep.name, sweep.launcher) == ("offset", "custom", "joblib")
    assert (sweep.rerun, sweep.report, sweep.cores) == (True, False, 3)


def test_plan_sweep_keeps_last_override_regardless_of_prefix():
    overrides = ["algorithm.dimensions=1", "++algorithm.dimensions=2", "algorithm.dimensions=3"]
    (spec,) = plan_specs("algorithm=scor", *overrides)
    assert spec.create_model().dimensions == 3


@pytest.mark.parametrize(
    ("overrides", "expected_seeds"),
    [
        ("+hydra.sweeper.params.seed=0,1", [0, 1]),
        ("++hydra.sweeper.params.seed='4,5'", [4, 5]),
        ("hydra.sweeper.params.seed=range(3)", [0, 1, 2]),
        ("+hydra.sweeper.params={seed:'6,7'}", [6, 7]),
        ("seed=9 +hydra.sweeper.params.seed=0,1", [9]),
        ("experiment=top_n dataset=synthetic hydra.sweeper.params.seed=7", [7]),
        ("experiment=top_n dataset=synthetic ~hydra.sweeper.params.seed", [0]),
    ],
)
def test_plan_sweep_creates_one_spec_per_seed_in_sweeper_params(overrides, expected_seeds):
    specs = plan_specs("algorithm=p_mean", *overrides.split())
    assert [spec.seed for spec in specs] == expected_seeds


def test_plan_sweep_accepts_dotted_key_in_sweeper_params():
    specs = plan_specs("algorithm=scor", "+hydra.sweeper.params.algorithm.dimensions=3,4")
    assert [spec.create_model().dimensions for spec in specs] == [3, 4]


@pytest.mark.parametrize(("key", "value", "alternative"), UNSUPPORTED_SETTINGS)
def test_plan_sweep_rejects_unsupported_setting_from_any_source(tmp_path, key, value, alternative):
    message = f"{key} is not supported.*{alternative}"
    for prefix in "", "+", "++":
        with pytest.raises(InputError, match=message):
            plan_sweep([format_override(prefix + key, value)])
    with pytest.raises(InputError, match=message):
        plan_sweep_from_axes({key: [value]}, None)
    write_config(tmp_path, "experiment", build_nested_config(key, value))
    with pytest.raises(InputError, match=message):
        plan_sweep(["experiment=custom"], config_dir=tmp_path)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("hydra.searchpath=[custom]", "--config-dir"),
        ("hydra.runtime.cwd=x", "only the launcher"),
        ("hydra/job_logging=disabled", "Remove it"),
        ("hydra/sweeper=optuna", "tuning.trials="),
        ("~hydra/launcher", "cannot be removed"),
        ("hydra.job.env_copy=[UNSET_KEY]", "Export the variable"),
        ("+hydra.launcher.n_jobs=2", "hydra/launcher=joblib"),
        ("~algorithm", "algorithm=NAME"),
        ("~cores", "cannot be removed"),
        ("hydra/launcher=joblib hydra.launcher.timeout=3", "time_limit="),
        ("hydra/launcher=joblib hydra.launcher._target_=x.Y", "hydra/launcher=NAME"),
        ("hydra/launcher=submitit_slurm hydra.launcher.nodes=2", "threads="),
        ("hydra/launcher=submitit_slurm hydra.launcher.max_num_timeout=2", "timeout_min"),
    ],
)
def test_plan_sweep_rejects_unsupported_override_with_hint(overrides, message):
    with pytest.raises(InputError, match=message):
        plan_sweep(overrides.split())


@pytest.mark.parametrize(
    ("group", "config", "message"),
    [
        ("experiment", {"defaults": [{"override /hydra/job_logging": "none"}]}, "Remove it"),
        (
            "experiment",
            build_nested_config("hydra.job.env_copy", ["UNSET_KEY"]),
            "Export the variable",
        ),
        (
            "experiment",
            build_nested_config("hydra.sweeper.params.cores", 1),
            "cores applies to the whole",
        ),
        ("experiment", {"parts": [{"hydra.run.dir": "out"}]}, "dir applies to the whole"),
        ("split", build_nested_config("hydra.run.dir", "out"), "split=custom sets hydra.run.dir"),
    ],
)
def test_plan_sweep_rejects_ineffective_setting_in_config_file(tmp_path, group, config, message):
    write_config(tmp_path, group, config)
    with pytest.raises(InputError, match=message):
        plan_sweep([f"{group}=custom"], config_dir=tmp_path)


def test_plan_sweep_accepts_settings_that_match_fixed_behavior(tmp_path):
    hydra_node = {"mode": "MULTIRUN", "job": {"chdir": False}, "output_subdir": None}
    write_config(tmp_path, "experiment", {"hydra": hydra_node, "seed": 5})
    overrides = [
        "experiment=custom",
        "algorithm=p_mean",
        "hydra.mode=MULTIRUN",
        "hydra.verbose=false",
    ]
    assert [spec.seed for spec in plan_specs(*overrides, config_dir=tmp_path)] == [5]


def test_build_axes_preserves_launcher_name_and_settings():
    settings = {"hydra/launcher": "joblib", "hydra.launcher.n_jobs": 3}
    sweep = plan_sweep_from_axes(build_axes(None, None, "p_mean", {}, settings, None), None)
    assert (sweep.launcher, sweep.hydra.launcher.n_jobs) == ("joblib", 3)


def test_plan_sweep_accepts_experiment_n_jobs_only_with_joblib_launcher(tmp_path):
    write_config(tmp_path, "experiment", build_nested_config("hydra.launcher.n_jobs", 3))
    overrides = ["experiment=custom", "algorithm=scor"]
    sweep = plan_sweep([*overrides, "hydra/launcher=joblib"], config_dir=tmp_path)
    assert sweep.hydra.launcher.n_jobs == 3
    with pytest.raises(InputError, match=r"hydra\.launcher\.n_jobs"):
        plan_sweep(overrides, config_dir=tmp_path)


def test_plan_sweep_preserves_nested_launcher_values():
    overrides = ["hydra.launcher.setup=['module load a,b',\"echo 'c'\"]"]
    overrides += ["+hydra.launcher.additional_parameters={nice:5,exclusive:true}"]
    launcher = plan_sweep(
        ["algorithm=p_mean", "hydra/launcher=submitit_slurm", *overrides]
    ).hydra.launcher
    assert to_container(launcher.setup) == ["module load a,b", "echo 'c'"]
    assert to_container(launcher.additional_parameters) == {"nice": 5, "exclusive": True}


def test_plan_sweep_rejects_name_over_200_utf8_bytes():
    assert plan_sweep(["algorithm=p_mean", f"name='{'é' * 100}'"]).name == "é" * 100
    with pytest.raises(InputError, match=r"200 bytes in UTF-8.*has 201"):
        plan_sweep(["algorithm=p_mean", f"name='{'語' * 67}'"])


def test_run_cfg_job_prints_distinct_configs_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    overrides = ["algorithm=scor", "seed=1,2", "split=kfold", "algorithm.dimensions=${seed}"]
    configs = get_printed_configs(
        capsys, *overrides, "--cfg", "job", "--resolve", "--data", "absent.csv"
    )
    assert [config["algorithm"]["dimensions"] for config in configs] == [1, 2]
    assert configs[0]["split"]["folds"] == 5
    assert configs[0]["dataset"]["path"] == str(tmp_path / "absent.csv")
    assert "hydra" not in configs[0]
    assert not list(tmp_path.iterdir())


def test_run_cfg_job_prints_valid_overrides(capsys):
    (config,) = get_printed_configs(capsys, "algorithm=dtec", "--cfg", "job")
    values = {key: value for key, value in flatten_config(config).items() if "_target_" not in key}
    overrides = [format_override(key, value) for key, value in values.items()]
    assert parse_overrides(overrides) == {key: [value] for key, value in values.items()}
    (spec,) = plan_specs("algorithm=dtec", *overrides)
    assert spec.algorithm.settings == plan_specs("algorithm=dtec")[0].algorithm.settings


def test_run_cfg_prints_only_requested_node_or_package(capsys):
    overrides = ["algorithm=scor,p_mean", "hydra/launcher=submitit_slurm", "--results", "out"]
    (config,) = get_printed_configs(capsys, *overrides, "--cfg", "hydra")
    assert config["hydra"]["launcher"]["submitit_folder"] == "out/launcher/.submitit/%j"
    assert {"hydra", "seed"} <= get_printed_configs(capsys, *overrides, "--cfg", "all")[1].keys()
    package_flags = ["-c", "job", "-p", "algorithm.dimensions"]
    assert get_printed_configs(capsys, *overrides, *package_flags) == [40]
    assert run_cli("run", *overrides, "--cfg", "job", "--package", "algoritm") == 2
    assert "Did you mean algorithm" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flag", "alternative"),
    [
        ("--config-name=a", "experiment=NAME"),
        ("-cp", "--config-dir"),
        ("--resolve", "require --cfg"),
    ],
)
def test_run_rejects_unsupported_flag_with_hint(flag, alternative, capsys):
    with pytest.raises(SystemExit, match="2"):
        run_cli("run", flag)
    assert alternative in capsys.readouterr().err
