"""Recovery of a third-party model's constructor arguments, and their JSON-compatible form."""

import math
from collections.abc import Mapping
from inspect import Parameter
from statistics import mode
from typing import Any

import cloudpickle
import numpy as np

from scorbench_models.base.introspection import get_signature
from scorbench_models.runtime.file_hash import hash_bytes

NO_DEFAULT = Parameter.empty  # The placeholder for a parameter that has no default.


def get_parameter_defaults(cls: type) -> dict[str, Any]:
    """Return the default of each constructor parameter, or `NO_DEFAULT` if it has none.

    A constructor that takes `**kwargs` also has the parameters of the next one in the MRO.

    Args:
        cls: The class to inspect.
    """
    defaults: dict[str, Any] = {}
    for base_class in cls.__mro__[:-1]:
        constructor = base_class.__dict__.get("__init__")
        if constructor is None:
            continue
        _, *parameters = get_signature(constructor).parameters.values()
        for parameter in parameters:
            if parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
                defaults.setdefault(parameter.name, parameter.default)
        if not any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters):
            break
    return defaults


def get_stored_arguments(model: Any, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return the constructor arguments that an instance stores under their parameter names.

    Surprise copies `lr_all` to `lr_bu`, `lr_bi` and so on, and stores only the copies. Their most
    common value is moved back to `lr_all`, so that a change to `lr_all` still affects them.

    Args:
        model: An instance of a third-party model.
        defaults: The default of each constructor parameter.
    """
    arguments = {name: getattr(model, name) for name in defaults if hasattr(model, name)}
    for group_name in defaults:
        if not group_name.endswith("_all") or group_name in arguments:
            continue
        prefix = group_name.removesuffix("all")
        member_names = [name for name in arguments if name.startswith(prefix)]
        if not member_names:
            continue
        arguments[group_name] = mode(arguments[name] for name in member_names)
        for name in member_names:
            if arguments[name] == arguments[group_name]:
                arguments[name] = defaults[name]
    return arguments


def flatten_arguments(arguments: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the arguments as JSON-compatible values, with dotted keys for nested mappings.

    Args:
        arguments: The constructor arguments by name.
        prefix: The prefix of each key.
    """
    flat_arguments: dict[str, Any] = {}
    for name, value in arguments.items():
        if isinstance(value, Mapping):
            flat_arguments |= flatten_arguments(value, f"{prefix}{name}.")
        else:
            flat_arguments[f"{prefix}{name}"] = _to_json_compatible(value)
    return flat_arguments


def _to_json_compatible(value: Any) -> Any:
    """Return `value`, with any non-JSON object replaced by its type name and pickle hash."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [_to_json_compatible(element) for element in value]
    if isinstance(value, set | frozenset):  # A set's iteration order differs between processes.
        return sorted(map(_to_json_compatible, value), key=repr)
    return f"{type(value).__name__} {hash_bytes(cloudpickle.dumps(value))[:12]}"
