"""The fully resolved configs of a sweep, as `scorbench run --cfg` prints them."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

from scorbench.api.paths import PathArgument, to_data_paths, to_optional_path, to_path
from scorbench.config.composition import to_container
from scorbench.config.import_path import extend_import_path_temporarily, get_import_directories
from scorbench.config.overrides import to_python_list
from scorbench.config.run_config import PROTOCOL_DEFAULTS, SPEC_DEFAULTS
from scorbench.config.sweep import SWEEP_OPTION_KEYS, Sweep, plan_sweep
from scorbench.evaluation.spec import Config, Spec
from scorbench.execution.launchers import get_launcher_settings
from scorbench.fingerprint.object_hash import to_json_compatible
from scorbench_models.base.option_validation import validate_choice


def resolve_configs(
    overrides: str | Sequence[str] = (),
    *,
    data: PathArgument | Sequence[PathArgument] | None = None,
    test: PathArgument | None = None,
    config_dir: PathArgument | None = None,
    results: PathArgument = "results",
    node: Literal["job", "hydra", "all"] = "job",
) -> list[dict[str, Any]]:
    """Resolve the configs of a sweep, as `scorbench run --cfg` does.

    No data is read, no run is started and nothing is written.

    Args:
        overrides: Hydra overrides, as on the command line, such as `["seed=0,1"]`.
        data: The path of a data file, or a list of them.
        test: The path of the test set for a single `data` file.
        config_dir: A directory of your own configs.
        results: The results directory, which appears in the launcher's settings.
        node: "job" for the runs' configs, "hydra" for the Hydra settings that take effect, or
            "all" for both.

    Returns:
        Each distinct config as nested dicts, with every default filled in. Its keys are those of
        the overrides.

    Raises:
        InputError: If an override or a config file is invalid.

    Examples:
        ```python
        (config,) = scorbench.resolve_configs(["algorithm=er_scor"])
        config["algorithm"]["dimensions"]
        ```
    """
    validate_choice("node", node, ("job", "hydra", "all"))
    config_directory = to_optional_path(config_dir)
    with extend_import_path_temporarily(get_import_directories(config_directory)):
        sweep = plan_sweep(
            to_python_list(overrides), to_data_paths(data), to_optional_path(test), config_directory
        )
        hydra_config = {} if node == "job" else _build_hydra_config(sweep, to_path(results))
        if node == "hydra":
            return [hydra_config]
        configs = [hydra_config | _build_job_config(sweep, spec) for spec in sweep.specs]
    # The folds of a cross-validation have equal configs.
    return list({repr(config): config for config in configs}.values())


def _build_hydra_config(sweep: Sweep, results_directory: Path) -> Config:
    """Return the launcher and sweeper settings of `sweep`, nested under the key `hydra`."""
    launcher_settings = get_launcher_settings(sweep, results_directory)
    sweeper_settings = {"params": to_container(sweep.hydra.sweeper.params)}
    return {"hydra": {"launcher": launcher_settings, "sweeper": sweeper_settings}}


def _build_job_config(sweep: Sweep, spec: Spec) -> Config:
    """Return the options of `spec` and `sweep` by override key, including class defaults."""
    model = spec.algorithm.model
    algorithm_config = {
        "_target_": _get_import_path(getattr(model, "wrapped_class", type(model))),
        "label": spec.algorithm.label,
        **_expand_dotted_keys(spec.algorithm.settings),
    }
    if spec.tuning.space:
        space_key = "grid" if spec.tuning.method == "grid" else "search"
        algorithm_config[space_key] = to_json_compatible(spec.tuning.space)
    config: Config = {
        "dataset": _build_target_config(spec.source, excluded_fields=["options"]),
        "algorithm": algorithm_config,
        "split": _build_target_config(spec.protocol.split),
        "tuning": _get_field_values(spec.tuning, excluded_fields=["space"]),
    }
    if read_options := getattr(spec.source, "options", None):
        config["read"] = _get_field_values(read_options)
    config |= {key: to_json_compatible(getattr(spec.protocol, key)) for key in PROTOCOL_DEFAULTS}
    config |= {key: to_json_compatible(getattr(spec, key)) for key in SPEC_DEFAULTS}
    config["metrics"] = [_get_import_path(type(metric)) for metric in spec.metrics]
    return config | {key: getattr(sweep, key) for key in SWEEP_OPTION_KEYS}


def _build_target_config(instance: object, excluded_fields: Collection[str] = ()) -> Config:
    class_path = _get_import_path(type(instance))
    return {"_target_": class_path} | _get_field_values(instance, excluded_fields)


def _get_field_values(instance: Any, excluded_fields: Collection[str] = ()) -> Config:
    field_names = [field.name for field in fields(instance) if field.name not in excluded_fields]
    return {name: to_json_compatible(getattr(instance, name)) for name in field_names}


def _expand_dotted_keys(hyperparameters: Config) -> Config:
    """Return `hyperparameters` with the dotted keys of a wrapped model as nested mappings."""
    nested_config: Config = {}
    for dotted_key, value in hyperparameters.items():
        *parent_keys, leaf_key = dotted_key.split(".")
        node = nested_config
        for parent_key in parent_keys:
            node = node.setdefault(parent_key, {})
        node[leaf_key] = value
    return nested_config


def _get_import_path(target_class: type) -> str:
    return f"{target_class.__module__}.{target_class.__qualname__}"
