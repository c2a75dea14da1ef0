"""Parsing and formatting of Hydra overrides, and the grid that their value lists define."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Quote, QuotedString
from hydra.errors import HydraException

from scorbench.config.discovery import CONFIG_GROUPS, find_config_files
from scorbench_models import InputError

MAX_RUN_COUNT = 100_000
SWEEPER_PARAMS_PREFIX = "hydra.sweeper.params."

# The values to sweep for each override key. A key keeps its + or ~ prefix.
GridAxes = dict[str, list[Any]]
# One value for each override key.
OverrideValues = Mapping[str, Any]


def parse_overrides(overrides: Sequence[str], config_dir: Path | None = None) -> GridAxes:
    """Parse `overrides` into the list of values of each override key.

    A later override replaces an earlier one with the same key. `hydra.sweeper.params.KEY=` sets
    KEY unless KEY has its own override, as in Hydra.

    Args:
        overrides: Strings in Hydra's override grammar, such as "seed=0,1".
        config_dir: The user's config directory, in which `glob(...)` also matches names.

    Raises:
        InputError: If an override has invalid syntax, or is a continuous interval.
    """
    axes: GridAxes = {}
    for override in sorted(overrides, key=lambda override: not _is_sweeper_param(override)):
        try:
            key, values = _parse_override(override, config_dir)
        except HydraException as error:
            raise InputError(
                f"Cannot parse the override {override!r}: {str(error).splitlines()[0]}. Write "
                "key=value or key=a,b without spaces, and quote special characters: "
                "\"key='a (b)'\". Pass files with --data and --test."
            ) from error
        axes = {name: axes[name] for name in axes if strip_prefix(name) != strip_prefix(key)}
        axes[key] = values
    return axes


def parse_single_values(command: str, overrides: Sequence[str]) -> dict[str, Any]:
    """Parse `overrides` into one value per key, for a `command` that cannot sweep.

    Args:
        command: The name of the command, for the error message.
        overrides: Strings in Hydra's override grammar.

    Raises:
        InputError: If an override does not have exactly one value.
    """
    axes = parse_overrides(overrides)
    check_single_values(command, axes)
    return {key: values[0] for key, values in axes.items()}


def check_single_values(command: str, axes: GridAxes) -> None:
    """Raise `InputError` unless each key of `axes` has exactly one value.

    Args:
        command: The name of the command, for the error message.
        axes: The parsed overrides.
    """
    for key, values in axes.items():
        if len(values) != 1:
            raise InputError(
                f"scorbench {command} accepts one value per override, but {key} has "
                f"{len(values)}: {values}."
            )


def check_sections(command: str, overrides: Sequence[str], sections: Sequence[str]) -> None:
    """Raise `InputError` if the top-level key of one of `overrides` is not in `sections`.

    Args:
        command: The name of the command, for the error message.
        overrides: Strings in Hydra's override grammar.
        sections: The accepted top-level config keys.
    """
    for key in parse_overrides(overrides):
        if re.split("[.@]", strip_prefix(key))[0] not in sections:
            raise InputError(
                f"scorbench {command} does not accept the override {key}. "
                f"It accepts only {', '.join(sections)}."
            )


def normalize_key(key: str) -> str:
    """Return `key` without a `+` or `++` prefix that is redundant because the key always exists.

    The prefix matters only below a config group or `hydra`, as in `+algorithm.step`.

    Args:
        key: An override key.

    Raises:
        InputError: If `key` deletes a config group.
    """
    name = strip_prefix(key)
    if key.startswith("~"):
        if name in CONFIG_GROUPS:
            raise InputError(f"{key}: a config group cannot be removed. Use {name}=NAME instead.")
        return key
    section, separator = re.split("([.@])", f"{name}.")[:2]
    if name == section or section not in (*CONFIG_GROUPS, "hydra"):
        return name
    # Hydra has no ++ for a config group.
    return key.replace("++", "+", 1) if separator == "@" else key


def strip_prefix(key: str) -> str:
    """Return `key` without its `+`, `++` or `~` prefix.

    Args:
        key: An override key.
    """
    return key.lstrip("+~")


def get_config_group(key: str) -> str:
    """Return the config group in which `key` selects a file, or "" if `key` sets a value.

    Args:
        key: An override key.
    """
    group = strip_prefix(key).partition("@")[0]
    return group if group in CONFIG_GROUPS else ""


def format_override(key: str, value: Any) -> str:
    """Return the override that sets `key` to `value`, in Hydra's grammar.

    Args:
        key: An override key. One with a `~` prefix is returned without a value.
        value: A scalar, a list or a mapping.
    """
    return key if key.startswith("~") else f"{key}={_format_value(value)}"


def iterate_grid(axes: GridAxes) -> Iterator[dict[str, Any]]:
    """Yield each combination of values in the Cartesian product of `axes`.

    Args:
        axes: The values to sweep for each key.

    Raises:
        InputError: If there are more than `MAX_RUN_COUNT` combinations.
    """
    run_count = prod(map(len, axes.values()))
    if run_count > MAX_RUN_COUNT:
        raise InputError(
            f"The sweep has at least {run_count:,} runs; the limit is {MAX_RUN_COUNT:,}."
        )
    for values in product(*axes.values()):
        yield dict(zip(axes, values, strict=True))


def to_python_list(value: Any) -> list[Any]:
    """Return `value` as a list, with NumPy scalars converted to Python scalars.

    Args:
        value: A list, tuple, range or array. Any other value, even a set, is a single element.
    """
    if isinstance(value, np.ndarray):
        return value.tolist()
    elements = value if isinstance(value, list | tuple | range) else [value]
    return [element.item() if isinstance(element, np.generic) else element for element in elements]


def _format_value(value: Any) -> str:
    if isinstance(value, Mapping):
        entries = (f"{key}:{_format_value(entry)}" for key, entry in value.items())
        return "{" + ",".join(entries) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_format_value, value)) + "]"
    if value is None:
        return "null"
    if isinstance(value, int | float):
        return str(value)
    return QuotedString(str(value), Quote.single).with_quotes()


def _is_sweeper_param(override: str) -> bool:
    return override.lstrip("+").startswith(SWEEPER_PARAMS_PREFIX)


def _parse_override(override_text: str, config_dir: Path | None) -> tuple[str, list[Any]]:
    """Return the normalized key and the list of values of `override_text`."""
    parser = OverridesParser.create()
    override = parser.parse_override(override_text)
    key = normalize_key(override.get_key_element())
    value = override.value()
    if _is_sweeper_param(override_text):
        # Hydra parses the string of a sweeper parameter as a list, so '0,1' equals 0,1.
        value_text = value if isinstance(value, str) else override_text.partition("=")[2]
        swept_key = strip_prefix(key).removeprefix(SWEEPER_PARAMS_PREFIX)
        return _parse_override(f"{swept_key}={value_text}", config_dir)
    if not override.is_sweep_override():
        return key, [value]
    if isinstance(value, Glob):
        return key, value.filter(list(find_config_files(key, config_dir)))
    if not override.is_discrete_sweep():
        raise InputError(
            f"The override {override_text} must list its values. To search a continuous range, "
            "set tuning.trials."
        )
    if override.is_range_sweep():
        return key, list(islice(override.sweep_iterator(), MAX_RUN_COUNT + 1))
    value_texts = override.sweep_string_iterator()
    return key, [parser.parse_override(f"key={text}").value() for text in value_texts]
