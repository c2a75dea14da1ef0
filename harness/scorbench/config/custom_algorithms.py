"""Algorithms that are passed as Python objects or classes instead of config names."""

from contextlib import suppress

import yaml

from scorbench.config.discovery import BUILTIN_CONFIG_DIRECTORY, find_config_files
from scorbench.config.instantiation import ALGORITHM_METADATA_KEYS, clone_model, import_target_class
from scorbench.evaluation.spec import Algorithm, Config
from scorbench.fingerprint.object_hash import to_json_compatible
from scorbench_models import InputError, Recommender
from scorbench_models.adapters import Adapter, adapt


def build_custom_algorithm(model_or_class: object, label: str | None = None) -> Algorithm:
    """Return the `Algorithm` for `model_or_class`, with a clone of the model.

    A built-in model class keeps the name, the label and the search spaces of its config.

    Args:
        model_or_class: An instance or class of `Recommender`, Surprise or Cornac.
        label: The name to use in tables; by default the config's label or the class name.

    Raises:
        InputError: If `model_or_class` is not a model, or cannot be cloned.
    """
    model = clone_model(adapt(model_or_class))
    model_class = model.wrapped_class if isinstance(model, Adapter) else type(model)
    name, config = _find_builtin_config(model_class) or (model_class.__name__, {})
    if isinstance(model, Adapter) and model.is_library_class(model_class):
        name = f"{model.package_name}.{name}"
    changed_settings = _find_non_default_values(model, model_class)
    search_spaces = {
        "search": _remove_fixed_hyperparameters(
            config.get("search", model.search), changed_settings
        )
    }
    if "grid" in config:
        search_spaces["grid"] = _remove_fixed_hyperparameters(config["grid"], changed_settings)
    note = config.get("note") or _get_docstring_summary(model_class)
    if label is None:
        return Algorithm(
            name, config.get("label", name), note, model, changed_settings, search_spaces
        )
    # A label replaces the list of changed hyperparameters, unless it could be mistaken for the
    # name of a built-in algorithm.
    displayed_settings = changed_settings if label in find_config_files("algorithm") else {}
    return Algorithm(label, label, note, model, displayed_settings, search_spaces)


def _find_non_default_values(model: Recommender, model_class: type) -> Config:
    """Return the hyperparameters of `model` that differ from the defaults of `model_class`.

    A replaced wrapped model is represented by its class name.
    """
    default_values: Config = {}
    with suppress(TypeError, InputError):  # A class with a required argument has no defaults.
        default_values = to_json_compatible(adapt(model_class).get_settings())
    changed_values: Config = {}
    changed_classes: Config = {}
    for key, value in to_json_compatible(model.get_settings()).items():
        if value == default_values.get(key):
            continue
        if key.endswith("._target_"):
            changed_classes[key.removesuffix("._target_")] = value.rpartition(".")[2]
        elif "_target_" not in key:
            changed_values[key] = value
    return changed_values | changed_classes


def _remove_fixed_hyperparameters(search_space: Config, fixed_values: Config) -> Config:
    return {key: domain for key, domain in search_space.items() if key not in fixed_values}


def _get_docstring_summary(model_class: type) -> str:
    summary = (model_class.__doc__ or "").strip().partition("\n")[0]
    # A dataclass without a docstring gets its signature as one.
    return "" if summary.startswith(f"{model_class.__name__}(") else summary


def _find_builtin_config(model_class: type) -> tuple[str, Config] | None:
    """Return the name and content of the config of `model_class` with its defaults, or None."""
    for path in sorted((BUILTIN_CONFIG_DIRECTORY / "algorithm").glob("*.yaml")):
        yaml_text = path.read_text("utf-8")
        if f".{model_class.__name__}\n" not in yaml_text:  # Avoids parsing and importing the rest.
            continue
        config = yaml.safe_load(yaml_text)
        has_default_values = config.keys() <= {"_target_", "defaults", *ALGORITHM_METADATA_KEYS}
        if has_default_values and import_target_class(config) is model_class:
            return path.stem, config
    return None
