"""The run filters of `Results.select`, `scorbench report` and `scorbench delete`."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from scorbench.analysis.split_types import has_predefined_split, has_repeats
from scorbench.evaluation.hashing import to_canonical_json
from scorbench.evaluation.record import Run
from scorbench_models.runtime.errors import create_unknown_name_error

# For each filter name, a function that returns the values that match a run.
RUN_SELECTORS: dict[str, Callable[[Run], Collection[str | int]]] = {
    "dataset": lambda run: [run.dataset, run.dataset_label],
    "algorithm": lambda run: [run.algorithm, run.label],
    "experiment": lambda run: run.membership.experiments,
    "sweep": lambda run: run.membership.sweeps,
    "split": lambda run: _list_split_names(run),
    "seed": lambda run: [run.seed],
    "status": lambda run: [run.status],
}


def select_runs(
    runs: Sequence[Run],
    setting: Mapping[str, Any] | None = None,
    tuned: bool | None = None,
    **filters: Any,
) -> list[Run]:
    """Return the `runs` that match `setting`, `tuned` and every one of `filters`.

    Args:
        runs: The candidate runs.
        setting: The accepted value, or a list of values, of each hyperparameter or protocol option.
        tuned: Whether to select tuned or untuned runs. None selects both.
        **filters: The accepted value, or a list of values, for keys of `RUN_SELECTORS`. None
            accepts any value.

    Raises:
        InputError: If a name or a value occurs in none of `runs`, which is probably a typo.
    """
    selected_runs = [run for run in runs if tuned is None or bool(run.tuning) == tuned]
    for filter_name, values in filters.items():
        if filter_name not in RUN_SELECTORS:
            raise create_unknown_name_error(
                "run filter", filter_name, [*RUN_SELECTORS, "setting", "tuned"]
            )
        if values is not None:
            matching_runs = _match_selector(runs, filter_name, to_list(values))
            selected_runs = [run for run in selected_runs if run in matching_runs]
    for setting_name, values in (setting or {}).items():
        matching_runs = _match_setting(runs, setting_name, to_list(values))
        selected_runs = [run for run in selected_runs if run in matching_runs]
    return selected_runs


def to_list(value: Any) -> list[Any]:
    """Return the elements of a collection, or a list with `value` as its only element.

    Args:
        value: A scalar or a collection. A string is a scalar.
    """
    return list(value) if isinstance(value, Collection) and not isinstance(value, str) else [value]


def _match_selector(runs: Sequence[Run], filter_name: str, values: list[Any]) -> set[Run]:
    requested_values = set(map(str, values))
    values_by_run = {run: set(map(str, RUN_SELECTORS[filter_name](run))) for run in runs}
    _check_known_values(filter_name, requested_values, set().union(*values_by_run.values()))
    return {run for run, run_values in values_by_run.items() if requested_values & run_values}


def _match_setting(runs: Sequence[Run], setting_name: str, values: list[Any]) -> set[Run]:
    settings_by_run = {run: _collect_settings(run) for run in runs}
    _check_known_values("setting", {setting_name}, set().union(*settings_by_run.values()))
    value_by_run = {
        run: _normalize_value(settings[setting_name])
        for run, settings in settings_by_run.items()
        if setting_name in settings
    }
    requested_values = set(map(_normalize_value, values))
    _check_known_values(f"value of {setting_name}", requested_values, set(value_by_run.values()))
    return {run for run, value in value_by_run.items() if value in requested_values}


def _check_known_values(category: str, requested_values: set[str], known_values: set[str]) -> None:
    if unknown_values := requested_values - known_values:
        raise create_unknown_name_error(
            f"{category} in these results:", min(unknown_values), known_values
        )


def _collect_settings(run: Run) -> dict[str, Any]:
    """Return the settings of `run` under their bare names and their dotted override names."""
    options_by_group = {
        "tuning": run.tuning,
        "algorithm": run.settings,
        "split": run.protocol,
        "read": run.read_options,
    }
    dotted_settings = {}
    for group, options in options_by_group.items():
        for name, value in options.items():
            dotted_settings[f"{group}.{name}"] = value
    derived_settings = {"fold": run.fold, "exclude_seen": not has_repeats(run)}
    return dotted_settings | run.settings | run.protocol | derived_settings


def _normalize_value(value: Any) -> str:
    """Return `value` as a canonical string, equal for 1, 1.0, "1" and `numpy.int64(1)`."""
    builtin_value = value.item() if hasattr(value, "item") else value
    return to_canonical_json(builtin_value).strip('"').removesuffix(".0")


def _list_split_names(run: Run) -> list[str]:
    """Return the config name and the description of the split of `run`."""
    names = [_to_config_name(run.protocol["split"]), run.split]
    return [*names, "given"] if has_predefined_split(run) else names


def _to_config_name(split_class_name: str) -> str:
    """Convert `split_class_name`, such as "ColdStart", to its config name, "cold_start"."""
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", split_class_name).lower()
