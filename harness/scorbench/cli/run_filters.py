"""Parsing of the flags that filter stored runs."""

from argparse import Namespace
from typing import Any

from scorbench.analysis.selection import RUN_SELECTORS
from scorbench_models import InputError


def parse_run_filters(args: Namespace) -> dict[str, Any]:
    """Return the run filters that are set in `args`, as keyword arguments of `Results.select`.

    Args:
        args: The parsed arguments of `scorbench report` or `scorbench delete`.

    Raises:
        InputError: If a `--setting` has no value.
    """
    setting_values = {}
    for argument in args.setting or ():
        name, _, values_text = argument.partition("=")
        if not values_text:
            raise InputError(f"--setting must be NAME=VALUE or NAME=A,B, not {argument!r}.")
        setting_values[name] = [_parse_setting_value(text) for text in values_text.split(",")]
    run_filters = {name: getattr(args, name) for name in (*RUN_SELECTORS, "tuned")}
    run_filters["setting"] = setting_values or None
    return {name: value for name, value in run_filters.items() if value is not None}


def _parse_setting_value(text: str) -> bool | float | str:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return float(text)
    except ValueError:
        return text
