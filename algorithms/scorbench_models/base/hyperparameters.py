"""Declaration, validation and cloning of hyperparameters, which the API calls settings."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import Field, field, fields
from typing import Any, Self

from scorbench_models.base.introspection import get_class_path, get_constructor_arguments
from scorbench_models.base.option_validation import (
    InvalidOptionError,
    describe_range,
    is_finite_number,
    is_integer,
    validate_boolean,
    validate_choice,
)
from scorbench_models.runtime.errors import create_unknown_name_error

MAX_DIMENSIONS = 4096
MAX_ITERATIONS = 10_000_000
# The caller sets these for a whole run, and a model propagates them to the models that it wraps.
SHARED_HYPERPARAMETERS = ("seed", "threads", "relevant_from", "exclude_seen")


def setting[T](
    default: T,
    *,
    low: float = -math.inf,
    above: float = -math.inf,
    high: float = math.inf,
    below: float = math.inf,
    choices: Sequence[T] = (),
) -> T:
    """Declare a hyperparameter: a dataclass field whose value is validated before each fit.

    ```python
    damping: float = setting(5.0, low=0)
    ```

    Args:
        default: The default value, which also fixes the type. With None, the value is a number
            or None.
        low: The inclusive lower bound.
        above: The exclusive lower bound.
        high: The inclusive upper bound.
        below: The exclusive upper bound.
        choices: The valid values. If any are given, they replace the type check and the bounds.

    Returns:
        The dataclass field.
    """
    # A model file embeds a script-defined dataclass with this metadata. Its keys are therefore
    # stored names, and its values must not refer to a class of this package.
    bounds = {"at least": low, "above": above, "at most": high, "below": below}
    return field(default=default, metadata={"bounds": bounds, "choices": choices})


def validate_settings(instance: Any) -> None:
    """Raise `InvalidOptionError` for the first `setting` field that has an invalid value.

    Args:
        instance: A dataclass instance.
    """
    for setting_field in _get_setting_fields(instance):
        _validate_value(
            option_name=f"{type(instance).__name__}: {setting_field.name}",
            value=getattr(instance, setting_field.name),
            default=setting_field.default,
            bounds=setting_field.metadata["bounds"],
            choices=setting_field.metadata["choices"],
        )


def get_setting_defaults(cls: type) -> dict[str, Any]:
    """Return the default value of each `setting` field, by name.

    Args:
        cls: A dataclass.
    """
    return {setting_field.name: setting_field.default for setting_field in _get_setting_fields(cls)}


class HyperparameterMixin:
    """The methods of `Recommender` that read its hyperparameters and clone it.

    The hyperparameters are the constructor's arguments, stored in attributes of the same names.
    """

    def get_settings(self) -> dict[str, Any]:
        """Return the hyperparameters by name, except those that the base class defines.

        Those of a wrapped model have dotted keys, such as `base.dimensions`.
        """
        hyperparameters: dict[str, Any] = {}
        for name, value in get_constructor_arguments(self).items():
            if isinstance(value, HyperparameterMixin):
                # An adapter is identified by the class that it adapts.
                target_class = getattr(value, "wrapped_class", type(value))
                hyperparameters[f"{name}._target_"] = get_class_path(target_class)
                for nested_name, nested_value in value.get_settings().items():
                    hyperparameters[f"{name}.{nested_name}"] = nested_value
            elif name not in SHARED_HYPERPARAMETERS:
                hyperparameters[name] = value
        return hyperparameters

    def with_settings(self, **changes: Any) -> Self:
        """Return an unfitted clone with the hyperparameters in `changes` replaced.

        Args:
            **changes: The new values by name. A dotted key, such as `base.dimensions`, addresses
                a wrapped model. Those that the base class defines apply to wrapped models too.

        Raises:
            InputError: A key is not the name of a hyperparameter.
        """
        shared_values = {
            name: changes.pop(name, getattr(self, name)) for name in SHARED_HYPERPARAMETERS
        }
        arguments = {}
        for name, current_value in get_constructor_arguments(self).items():
            value = changes.pop(name, current_value)
            if isinstance(value, HyperparameterMixin):
                nested_changes = _pop_nested_changes(changes, name)
                arguments[name] = value.with_settings(**shared_values | nested_changes)
            elif name in shared_values:
                arguments[name] = shared_values[name]
            else:
                arguments[name] = _copy_argument(value)
        if changes:
            valid_names = [name for name in self.get_settings() if not name.endswith("_target_")]
            raise create_unknown_name_error(
                f"hyperparameter of {type(self).__name__}",
                min(changes),
                [*valid_names, *SHARED_HYPERPARAMETERS],
            )
        clone = type(self)(**arguments)
        # A custom `__init__` need not accept the shared hyperparameters.
        for name, value in shared_values.items():
            setattr(clone, name, value)
        return clone


def get_wrapped_models(model: object) -> dict[str, Any]:
    """Return the constructor arguments that are models themselves, by parameter name.

    Args:
        model: The wrapping model.
    """
    arguments = get_constructor_arguments(model)
    return {
        name: value for name, value in arguments.items() if isinstance(value, HyperparameterMixin)
    }


def _get_setting_fields(class_or_instance: Any) -> list[Field]:
    return [
        dataclass_field
        for dataclass_field in fields(class_or_instance)
        if "bounds" in dataclass_field.metadata
    ]


def _validate_value(
    option_name: str, value: Any, default: Any, bounds: Mapping[str, float], choices: Sequence[Any]
) -> None:
    if value is None and default is None:
        return
    if choices:
        validate_choice(option_name, value, choices)
    elif isinstance(default, bool):
        validate_boolean(option_name, value)
    elif isinstance(default, str):
        if not isinstance(value, str):
            raise InvalidOptionError(option_name, "a string", value)
    else:
        _validate_number(option_name, value, bounds, requires_integer=isinstance(default, int))


def _validate_number(
    option_name: str, value: Any, bounds: Mapping[str, float], requires_integer: bool
) -> None:
    low, above, high, below = bounds.values()
    has_valid_type = is_integer(value) if requires_integer else is_finite_number(value)
    if not (has_valid_type and low <= value <= high and above < value < below):
        type_description = "an integer" if requires_integer else "a number"
        expected = describe_range(type_description, low=low, above=above, high=high, below=below)
        raise InvalidOptionError(option_name, expected, value)


def _pop_nested_changes(changes: dict[str, Any], parameter_name: str) -> dict[str, Any]:
    """Remove the keys `PARAMETER_NAME.KEY` from `changes`, and return their values by `KEY`."""
    prefix = f"{parameter_name}."
    nested_keys = [key for key in changes if key.startswith(prefix)]
    return {key.removeprefix(prefix): changes.pop(key) for key in nested_keys}


def _copy_argument(value: Any) -> Any:
    """Deep-copy `value`, because a fit may mutate an argument such as an inner estimator."""
    try:
        return deepcopy(value)
    except TypeError:  # Modules, locks and connections cannot be copied, so they are shared.
        return value
