"""Validation of named options, shared by hyperparameters, read options and sweep configs.

Every failure raises `InvalidOptionError`, with the message "NAME must be EXPECTED, not VALUE."
"""

import math
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

from scorbench_models.runtime.errors import InputError, create_unknown_name_error


class InvalidOptionError(InputError):
    """An option whose value has the wrong type or is out of range.

    Args:
        option_name: The option as the user writes it, such as `cores` or `read.scale`.
        expected: A description of the valid values, such as "true or false".
        value: The rejected value.
    """

    def __init__(self, option_name: str, expected: str, value: object) -> None:
        super().__init__(f"{option_name} must be {expected}, not {value!r}.")
        self.option_name = option_name
        self.expected = expected
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        # The default passes the message as the only argument, which cannot be unpickled.
        return type(self), (self.option_name, self.expected, self.value)


def is_integer(value: object) -> bool:
    """Return whether `value` is a Python or NumPy integer, and not a boolean.

    Args:
        value: Any value.
    """
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_finite_number(value: object) -> bool:
    """Return whether `value` is a real number, and not a boolean, NaN or infinite.

    Args:
        value: Any value.
    """
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    # `math.isfinite` overflows on a huge integer.
    return isinstance(value, Integral) or math.isfinite(value)


def validate_integer(
    option_name: str, value: Any, *, minimum: float = -math.inf, maximum: float = math.inf
) -> None:
    """Raise `InvalidOptionError` unless `value` is an integer within the bounds.

    Args:
        option_name: The option's name, for the error message.
        value: The value to validate.
        minimum: The inclusive lower bound.
        maximum: The inclusive upper bound.
    """
    if not (is_integer(value) and minimum <= value <= maximum):
        expected = describe_range("an integer", low=minimum, high=maximum)
        raise InvalidOptionError(option_name, expected, value)


def validate_boolean(option_name: str, value: object) -> None:
    """Raise `InvalidOptionError` unless `value` is a `bool`.

    Args:
        option_name: The option's name, for the error message.
        value: The value to validate.
    """
    if not isinstance(value, bool):
        raise InvalidOptionError(option_name, "true or false", value)


def validate_choice(option_name: str, value: object, choices: Sequence[object]) -> None:
    """Raise `InvalidOptionError` unless `value` is one of `choices`.

    Args:
        option_name: The option's name, for the error message.
        value: The value to validate.
        choices: The valid values.
    """
    if value not in choices:
        raise InvalidOptionError(option_name, "one of " + ", ".join(map(str, choices)), value)


def validate_option_names(
    category: str, option_names: Iterable[str], valid_names: Collection[str]
) -> None:
    """Raise `InputError`, with the closest valid names, if an option name is unknown.

    Args:
        category: What the names denote, such as "read option", for the error message.
        option_names: The names to validate.
        valid_names: The accepted names.
    """
    unknown_names = [name for name in option_names if name not in valid_names]
    if unknown_names:
        raise create_unknown_name_error(category, unknown_names[0], valid_names)


def describe_range(
    type_description: str,
    *,
    low: float = -math.inf,
    above: float = -math.inf,
    high: float = math.inf,
    below: float = math.inf,
) -> str:
    """Return a description such as "an integer, at least 1, at most 1,024".

    Args:
        type_description: The expected type, such as "an integer".
        low: The inclusive lower bound. Infinite bounds are omitted.
        above: The exclusive lower bound.
        high: The inclusive upper bound.
        below: The exclusive upper bound.
    """
    bounds = {"at least": low, "above": above, "at most": high, "below": below}
    constraints = [
        f"{relation} {bound:,.10g}" for relation, bound in bounds.items() if math.isfinite(bound)
    ]
    return ", ".join([type_description, *constraints])
