"""The config of one run as dicts and lists: its valid keys, overrides and structure."""

from copy import deepcopy
from dataclasses import dataclass, fields
from typing import Any, Self

from omegaconf import OmegaConf

from scorbench.config.composition import to_container
from scorbench.config.instantiation import build_model, flatten_config, import_target_class
from scorbench.config.overrides import OverrideValues, strip_prefix
from scorbench.data.protocol import Protocol
from scorbench.data.reading.options import ReadOptions
from scorbench.evaluation.spec import Config, Spec, Tuning
from scorbench.fingerprint.object_hash import to_json_compatible
from scorbench_models import InputError
from scorbench_models.base.hyperparameters import get_setting_defaults
from scorbench_models.base.introspection import get_signature
from scorbench_models.runtime.errors import create_unknown_name_error

CONFIG_SECTIONS = ("dataset", "algorithm", "split", "read", "tuning")
TOP_N_KEYS = ("cutoffs", "relevant_from", "raw_order")  # Setting one implies top_n=true.
SWEEP_CONFIG_KEYS = ("name", "rerun", "report", "cores", "note", "parts")
SPEC_DEFAULTS = get_setting_defaults(Spec) | {
    key: getattr(Spec, key) for key in (*TOP_N_KEYS, "metrics")
}
PROTOCOL_DEFAULTS = get_setting_defaults(Protocol)
_RUN_DEFAULTS: Config = SPEC_DEFAULTS | PROTOCOL_DEFAULTS | {"read": {}}


@dataclass(frozen=True)
class RunConfig:
    """The composed config files of a run, before value overrides are applied.

    Attributes:
        values: The config, with unresolved interpolations.
        config_names: The config name selected in each config group.
        python_objects: The objects that were passed instead of a config, by key.
        dataset_config: The resolved `dataset` section.
        hyperparameters: The model's hyperparameters, JSON-compatible, by dotted key.
        valid_keys: The dotted keys that an override can set: those of the files, and the
            parameters of the classes that they name.
    """

    values: Config
    config_names: Config
    python_objects: OverrideValues
    dataset_config: Config
    hyperparameters: Config
    valid_keys: set[str]

    @classmethod
    def from_composed_values(
        cls, composed_values: Config, config_names: Config, python_objects: OverrideValues
    ) -> Self:
        """Add the defaults to `composed_values`, and collect the valid override keys.

        Args:
            composed_values: The composed config, without its `hydra` node.
            config_names: The config name selected in each config group.
            python_objects: The objects that replace a section of the config, by key.
        """
        values = dict(_RUN_DEFAULTS)
        for key, node in composed_values.items():
            values[key] = {} if key in python_objects else node
        config = apply_overrides(values, {})
        config_names = dict(config_names)

        # The dataclass, or dataclass instance, whose fields are the keys of each section.
        schemas: dict[str, Any] = {
            "split": python_objects.get("split") or import_target_class(config["split"])
        }
        if source := python_objects.get("dataset"):
            config_names["dataset"] = source.label or config_names["dataset"]
            if hasattr(source, "options"):
                schemas["read"] = ReadOptions
        else:
            schemas["dataset"] = import_target_class(config["dataset"])

        if algorithm := python_objects.get("algorithm"):
            config_names["algorithm"] = algorithm.name or config_names["algorithm"]
            model = algorithm.model
            constructor_parameters = []
        else:
            model = build_model(config["algorithm"])
            model_class = import_target_class(config["algorithm"])
            constructor_parameters = list(get_signature(model_class).parameters)
        hyperparameters = model.get_settings()

        valid_keys = set(flatten_config({key: config[key] for key in config if key != "read"}))
        for section, schema in schemas.items():
            valid_keys.update(f"{section}.{field.name}" for field in fields(schema))
        valid_keys.update(f"tuning.{name}" for name in get_setting_defaults(Tuning))
        valid_keys.update(f"algorithm.{name}" for name in hyperparameters)
        valid_keys.update(f"algorithm.{name}" for name in constructor_parameters)
        return cls(
            values=values,
            config_names=config_names,
            python_objects=python_objects,
            dataset_config=config["dataset"],
            hyperparameters=to_json_compatible(hyperparameters),
            valid_keys=valid_keys,
        )


def apply_overrides(values: Config, overrides: OverrideValues) -> Config:
    """Return a copy of `values` with `overrides` applied and interpolations resolved.

    Args:
        values: A composed config.
        overrides: The value of each dotted key. A key with a `~` prefix is deleted.

    Raises:
        InputError: If the result has an unknown key, or is missing a required one.
    """
    config = deepcopy(values)
    for key, value in overrides.items():
        *parent_keys, leaf_key = strip_prefix(key).split(".")
        node = config
        for parent_key in parent_keys:
            if not isinstance(node.get(parent_key), dict):
                node[parent_key] = {}
            node = node[parent_key]
        if key.startswith("~"):
            node.pop(leaf_key, None)
        elif isinstance(value, dict) and isinstance(node.get(leaf_key), dict):
            node[leaf_key] = to_container(OmegaConf.merge(node[leaf_key], value), resolve=False)
        else:
            node[leaf_key] = value
    if "${" in repr(config):  # Otherwise OmegaConf would dominate a large sweep's planning time.
        config = to_container(OmegaConf.create(config))
    _check_structure(config)
    return config


def _check_structure(config: Config) -> None:
    """Raise `InputError` if `config` has an unknown or missing key, or a non-mapping section.

    An experiment file, a `+` override or a `~` override can cause each of these.
    """
    if "experiment" in config:
        raise InputError("An experiment config must start with the line: # @package _global_")
    expected_keys = {*CONFIG_SECTIONS, *_RUN_DEFAULTS, *SWEEP_CONFIG_KEYS}
    if unknown_keys := config.keys() - expected_keys:
        raise create_unknown_name_error("config key", min(unknown_keys), expected_keys)
    if missing_keys := expected_keys - config.keys():
        raise InputError(f"The config key {min(missing_keys)} cannot be removed.")
    sections = {key: config[key] for key in CONFIG_SECTIONS}
    if isinstance(config["algorithm"], dict):
        for key in ("search", "grid"):
            sections[f"algorithm.{key}"] = config["algorithm"].get(key) or {}
    for key, section in sections.items():
        if not isinstance(section, dict):
            raise InputError(f"The config key {key} must be a mapping, not {section!r}.")
