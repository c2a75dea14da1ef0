"""Instantiation of the classes that configs name in `_target_`."""

import inspect
from annotationlib import Format, get_annotations
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from scorbench.evaluation.error_text import reject_exit
from scorbench.evaluation.metrics import ListMetric, Metric, RatingMetric
from scorbench.evaluation.spec import Config
from scorbench_models import InputError, Recommender
from scorbench_models.adapters import adapt
from scorbench_models.base.introspection import get_signature
from scorbench_models.runtime.errors import create_unknown_name_error

# The keys of an algorithm config that are not hyperparameters.
ALGORITHM_METADATA_KEYS = ("label", "note", "search", "grid")


def import_target_class(config: Config) -> type:
    """Import and return the class at the import path `config["_target_"]`.

    Args:
        config: A config whose `_target_` is an import path.

    Raises:
        InputError: If `_target_` is missing, cannot be imported or is not a concrete class.
    """
    target_path = config.get("_target_")
    if not target_path:
        raise InputError(
            f"The config {config} is missing the key _target_, the import path of its class."
        )
    try:
        with reject_exit(f"Cannot import the _target_ {target_path}"):
            target_class = resolve_name(str(target_path))
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        message = f"Cannot import the _target_ {target_path}: {error}"
        if isinstance(error, ModuleNotFoundError) and error.name == "cornac":
            message += '. Install it with pip install ".[cornac]".'
        raise InputError(message) from error
    if not inspect.isclass(target_class):
        raise InputError(f"The _target_ {target_path} is not a class. Write it as module.Class.")
    if abstract_methods := sorted(getattr(target_class, "__abstractmethods__", ())):
        raise InputError(f"The class {target_path} must define {' and '.join(abstract_methods)}.")
    return target_class


def build_object(config: Config, target_class: type | None = None) -> Any:
    """Instantiate a class with the values of `config` as keyword arguments.

    Hydra's `instantiate` is not used, because it hides the cause of an error and does not suggest
    the closest parameter name.

    Args:
        config: The constructor arguments. Lists are passed as tuples.
        target_class: The class; by default the `_target_` of `config`.

    Raises:
        InputError: If the arguments do not match the constructor's signature.
    """
    target_class = target_class or import_target_class(config)
    arguments = {
        key: convert_lists_to_tuples(value) for key, value in config.items() if key != "_target_"
    }
    _check_arguments(target_class, arguments)
    return target_class(**arguments)


def build_model(config: Config) -> Recommender:
    """Instantiate the unfitted model that the algorithm `config` defines.

    Args:
        config: The `_target_` and the hyperparameters. A hyperparameter that has its own
            `_target_` is a wrapped model.

    Raises:
        InputError: If the class is not a model, or the hyperparameters do not match its signature.
    """
    model_class = import_target_class(config)
    arguments = {
        key: build_model(value) if _has_target(value) else convert_lists_to_tuples(value)
        for key, value in config.items()
        if key not in ("_target_", *ALGORITHM_METADATA_KEYS)
    }
    _check_arguments(model_class, arguments)
    return clone_model(adapt(model_class, **arguments))


def clone_model(model: Recommender) -> Recommender:
    """Return a new instance with the hyperparameters of `model`, as each run constructs one.

    Args:
        model: The model to clone. It is not modified.

    Raises:
        InputError: If a public attribute of the clone is missing or has a different value.
    """
    class_name = type(model).__name__
    with reject_exit(f"Cannot construct {class_name}"):
        clone = model.with_settings()
    for name, value in model.__dict__.items():
        if name.startswith("_") or name.endswith("_"):
            continue
        # Other objects, such as a random number generator, may differ between instances.
        is_scalar = isinstance(value, bool | int | float | str | None)
        if not hasattr(clone, name) or (is_scalar and repr(value) != repr(getattr(clone, name))):
            raise InputError(
                f"Each run constructs a new {class_name} from its arguments, and the attribute "
                f"{name} would differ. Declare each hyperparameter in the constructor, without "
                "**kwargs, store it unchanged in an attribute of the same name, and compute all "
                "other state in learn."
            )
    return clone


def build_metric(metric_source: object) -> Metric:
    """Return the metric instance that `metric_source` describes.

    Args:
        metric_source: A metric instance, a metric class or the import path of one.

    Raises:
        InputError: If the result is neither a `RatingMetric` nor a `ListMetric`.
    """
    metric = metric_source
    if isinstance(metric, str):
        metric = import_target_class({"_target_": metric})
    if inspect.isclass(metric) and issubclass(metric, Metric):
        metric = build_object({}, metric)
    if not isinstance(metric, RatingMetric | ListMetric):
        raise InputError(
            f"The metric {metric_source!r} is not a scorbench.RatingMetric or a "
            "scorbench.ListMetric."
        )
    return metric


def convert_lists_to_tuples(value: Any) -> Any:
    """Return `value` with lists converted to tuples, recursively.

    Args:
        value: A config value.
    """
    return tuple(map(convert_lists_to_tuples, value)) if isinstance(value, list) else value


def flatten_config(config: Mapping[str, Any], prefix: str = "") -> Config:
    """Return the leaf values of the nested mapping `config`, by dotted key.

    Args:
        config: The nested mapping.
        prefix: A string to prepend to every key.
    """
    flat_config: Config = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            flat_config |= flatten_config(value, f"{prefix}{key}.")
        else:
            flat_config[f"{prefix}{key}"] = value
    return flat_config


def _has_target(value: object) -> bool:
    return isinstance(value, dict) and "_target_" in value


def _check_arguments(target_class: type, arguments: Config) -> None:
    """Raise `InputError` unless `arguments` match the signature of `target_class`."""
    signature = get_signature(target_class)
    class_name = target_class.__name__
    try:
        signature.bind(**arguments)
    except TypeError as error:
        unknown_keys = arguments.keys() - signature.parameters.keys()
        if not unknown_keys:
            raise InputError(f"Cannot construct {class_name}: {error}.") from error
        key = min(unknown_keys)
        if key in get_annotations(target_class, format=Format.FORWARDREF):
            raise InputError(
                f"{class_name} requires @dataclass(kw_only=True) to accept the parameter {key}."
            ) from error
        raise create_unknown_name_error(
            f"parameter of {class_name}", key, signature.parameters
        ) from error
