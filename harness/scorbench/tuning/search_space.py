"""Search ranges: their bounds, their validation, and bounds that follow the relevance threshold.

An Optuna range is `{"choices": [...]}` or `{"low": ..., "high": ..., "log": ...}`. A grid's range
is a list of values.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from scorbench_models import InputError

THRESHOLD_BOUND = "relevant_from"  # As `low` or `high`: the threshold, on the common scale.
BOUND_MARGIN = 0.03  # The fraction of a range, at each end, that counts as being at the bound.

SearchRange = Mapping[str, Any] | list[Any]


def resolve_threshold_bounds(
    space: Mapping[str, Any], relevance_threshold: float
) -> dict[str, Any]:
    """Return a search space with each bound `THRESHOLD_BOUND` replaced by its value.

    Args:
        space: The range of each hyperparameter.
        relevance_threshold: The relevance threshold, on the common 1-5 scale.
    """
    resolved_space = dict(space)
    for name, search_range in space.items():
        if isinstance(search_range, Mapping):
            resolved_space[name] = {
                key: relevance_threshold if value == THRESHOLD_BOUND else value
                for key, value in search_range.items()
            }
    return resolved_space


def get_boundary_values(name: str, search_range: object, is_grid: bool) -> Sequence[Any]:
    """Validate a range, and return its two bounds or all of its discrete values.

    Args:
        name: The hyperparameter's name, for the error message.
        search_range: The range as the user has configured it.
        is_grid: Whether the range belongs to a grid search.

    Raises:
        InputError: The range is malformed.
    """
    match search_range:
        case [_, *_] if is_grid:
            return search_range
        case _ if is_grid:
            raise InputError(f"grid.{name} must be a non-empty list of values, not {search_range}.")
        case {"choices": [_, *_] as choices, **other_keys} if not other_keys:
            return choices
        case {"low": int() | float() as low, "high": int() | float() as high, **other_keys}:
            is_scale_valid = low > 0 or not other_keys.get("log")
            if other_keys.keys() <= {"log"} and low <= high and is_scale_valid:
                return low, high
    raise InputError(
        f"search.{name} must define either choices, or low <= high (with low > 0 if log is true), "
        f"not {search_range}."
    )


def is_in_range(value: object, search_range: Mapping[str, Any]) -> bool:
    """Return whether an Optuna range contains a value.

    Args:
        value: The hyperparameter's value.
        search_range: A valid Optuna range.
    """
    if "choices" in search_range:
        return value in search_range["choices"]
    return isinstance(value, int | float) and search_range["low"] <= value <= search_range["high"]


def is_at_bound(value: Any, search_range: SearchRange) -> bool:
    """Return whether a value is at or near a bound, so that the optimum may lie outside the range.

    Args:
        value: The selected value.
        search_range: A valid range. Choices, and a grid's non-numeric values, have no bounds.
    """
    if isinstance(search_range, list):
        numeric_values = [number for number in search_range if type(number) in (int, float)]
        return len(numeric_values) > 1 and value in (min(numeric_values), max(numeric_values))
    if "choices" in search_range:
        return False
    transform = math.log if search_range.get("log") else float
    low = transform(search_range["low"])
    high = transform(search_range["high"])
    transformed_value = transform(value)
    return min(transformed_value - low, high - transformed_value) < BOUND_MARGIN * (high - low)
