"""Conversion of the arguments of `compare` into the grid axes that overrides would produce."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from scorbench.config.custom_algorithms import build_custom_algorithm
from scorbench.config.discovery import find_config_files
from scorbench.config.instantiation import build_metric
from scorbench.config.overrides import GridAxes, to_python_list
from scorbench.config.sweep import LIST_VALUED_KEYS, build_file_sources, plan_sweep_from_axes
from scorbench.data.dataset import Source
from scorbench.data.user_frame import UserFrame
from scorbench.evaluation.cutoffs import DEFAULT_CUTOFF, sort_cutoffs
from scorbench.evaluation.metrics import BUILTIN_METRICS, ListMetric, Metric
from scorbench.evaluation.spec import Algorithm, Config, Spec
from scorbench_models import InputError
from scorbench_models.data.parsing.foreign_frames import (
    FRAME_TYPES,
    describe_type,
    is_frame,
    to_pandas_frame,
)
from scorbench_models.runtime.errors import create_unknown_name_error

# Pairs of an optional label and a data set or an algorithm.
_LabelledValues = list[tuple[str | None, Any]]


def build_axes(
    data: object,
    test: object,
    algorithms: object,
    search: Config,
    overrides: Config,
    config_dir: Path | None,
) -> GridAxes:
    """Convert the arguments of `compare` to the values to sweep for each override key.

    Args:
        data: The `data` argument of `compare`, or None for the default data set.
        test: The `test` argument of `compare`.
        algorithms: The `algorithms` argument of `compare`, or None for the defaults.
        search: Search spaces by algorithm label or name.
        overrides: The other arguments, by override key. None selects the default.
        config_dir: The user's config directory.

    Raises:
        InputError: If an argument has an unsupported type, or conflicts with another.
    """
    overrides = {key: value for key, value in overrides.items() if value is not None}
    metrics = [build_metric(metric) for metric in to_python_list(overrides.pop("metrics", []))]
    if not isinstance(overrides.get("objective", ""), str | list):
        objective = build_metric(overrides["objective"])
        metrics = _add_objective_metric(metrics, objective)
        overrides["objective"] = _get_objective_name(
            objective, overrides.get("cutoffs", DEFAULT_CUTOFF)
        )
    axes = {key: _to_axis_values(key, value) for key, value in overrides.items()}
    if metrics:
        axes["metrics"] = [tuple(metrics)]
    if data is not None:
        axes["dataset"] = _build_sources(_to_labelled_values(data), test, config_dir)
    if test is not None:
        axes.setdefault("split", ["given"])
    if search and (algorithms is None or not any(axes.get("tuning.trials", ()))):
        raise InputError("search requires algorithms= and a trial count, such as trials=20.")
    if algorithms is not None:
        axes["algorithm"] = _build_algorithms(_to_labelled_values(algorithms), search, config_dir)
    return axes


def format_compare_call(axes: GridAxes) -> str:
    """Return a summary of `axes`, which the report and MLflow display as the sweep's command.

    Args:
        axes: The result of `build_axes`.
    """
    leading_keys = [key for key in ("dataset", "algorithm") if key in axes]
    other_keys = [key for key in axes if key not in (*leading_keys, "rerun", "cores")]
    arguments = []
    for key in [*leading_keys, *other_keys]:
        values = [getattr(value, "label", value) for value in axes[key]]
        arguments.append(f"{key}={values if len(values) > 1 else values[0]!r}")
    return f"scorbench.compare with {', '.join(arguments)}"


def _add_objective_metric(metrics: list[Metric], objective: Metric) -> list[Metric]:
    """Return `metrics` with a custom `objective`, which replaces other instances of its class."""
    if any(metric is objective for metric in (*metrics, *BUILTIN_METRICS)):
        return metrics
    other_metrics = [metric for metric in metrics if type(metric) is not type(objective)]
    return [*other_metrics, objective]


def _get_objective_name(objective: Metric, cutoffs: object) -> str:
    if not isinstance(objective, ListMetric):
        return objective.name
    # An empty list is rejected later, by `Spec`.
    cutoff_values = to_python_list(cutoffs) or [DEFAULT_CUTOFF]
    return objective.with_cutoff(sort_cutoffs(cutoff_values)[0]).name


def _to_axis_values(key: str, value: Any) -> list[Any]:
    """Return `value` as the values to sweep. A list is one value if `key` is list-valued."""
    if key in LIST_VALUED_KEYS and np.ndim(value):
        return [to_python_list(value)]
    return to_python_list(value)


def _to_labelled_values(argument: object) -> _LabelledValues:
    if isinstance(argument, Mapping):
        return [(str(label), value) for label, value in argument.items()]
    if isinstance(argument, list | tuple):
        return [(None, value) for value in argument]
    return [(None, argument)]


def _is_file_path(value: object, dataset_names: Collection[str]) -> bool:
    if not isinstance(value, str):
        return isinstance(value, PathLike)
    is_path_like = "." in value or "/" in value or Path(value).exists()
    return is_path_like and value not in dataset_names


def _check_test_argument(
    datasets: _LabelledValues, test: object, dataset_names: Collection[str]
) -> None:
    if len(datasets) == 1:
        _, data = datasets[0]
        if _is_file_path(test, dataset_names) and _is_file_path(data, dataset_names):
            return
        if is_frame(test) and is_frame(data):
            return
    raise InputError(
        "test requires data to be one DataFrame or one file, and must be of the same type. "
        f"test has the type {describe_type(test)}, and data has {len(datasets)} data set(s)."
    )


def _build_sources(
    datasets: _LabelledValues, test: Any, config_dir: Path | None
) -> list[Source | str]:
    """Return the `dataset` axis for `datasets`. An unlabelled config name remains a string."""
    dataset_names = find_config_files("dataset", config_dir)
    if test is not None:
        _check_test_argument(datasets, test, dataset_names)
    paths = [Path(data).expanduser() for _, data in datasets if _is_file_path(data, dataset_names)]
    test_path = Path(test).expanduser() if _is_file_path(test, dataset_names) else None
    file_sources = iter(build_file_sources(paths, test_path))
    sources = []
    for dataset_number, (label, data) in enumerate(datasets, start=1):
        source = data
        if is_frame(data):
            default_label = f"data {dataset_number}" if len(datasets) > 1 else "data"
            test_frame = None if test is None else to_pandas_frame(test)
            source = UserFrame(label=default_label, frame=to_pandas_frame(data), test=test_frame)
        elif _is_file_path(data, dataset_names):
            source = next(file_sources)
        elif not isinstance(data, str | Source):
            raise InputError(
                "data must be a DataFrame, a path or a data set's name, not "
                f"{describe_type(data)}. The DataFrame can be {FRAME_TYPES}."
            )
        elif label and isinstance(data, str):
            axes = {"dataset": [data], "algorithm": ["p_mean"]}
            source = _plan_first_spec(axes, config_dir).source
        sources.append(replace(source, label=label) if label else source)
    return sources


def _build_algorithms(
    models: _LabelledValues, search: Config, config_dir: Path | None
) -> list[Algorithm | str]:
    """Return the `algorithm` axis for `models`.

    A config name remains a string if it has no label and `search` is empty.
    """
    axis_values: list[Algorithm | str] = []
    for label, model in models:
        if not isinstance(model, str):
            axis_values.append(build_custom_algorithm(model, label))
        elif label or search:
            algorithm = _plan_first_spec({"algorithm": [model]}, config_dir).algorithm
            axis_values.append(replace(algorithm, name=label, label=label) if label else algorithm)
        else:
            axis_values.append(model)
    algorithms = [value for value in axis_values if isinstance(value, Algorithm)]
    _check_search_names(search, algorithms)
    _check_class_names(algorithms)
    return [
        _apply_search_space(value, search) if isinstance(value, Algorithm) else value
        for value in axis_values
    ]


def _check_search_names(search: Config, algorithms: list[Algorithm]) -> None:
    valid_names = {name for algorithm in algorithms for name in (algorithm.name, algorithm.label)}
    if unknown_names := search.keys() - valid_names:
        raise create_unknown_name_error("algorithm in search", min(unknown_names), valid_names)


def _check_class_names(algorithms: list[Algorithm]) -> None:
    name_class_pairs = {
        (algorithm.name, getattr(algorithm.model, "wrapped_class", type(algorithm.model)))
        for algorithm in algorithms
    }
    for name, class_count in Counter(name for name, _ in name_class_pairs).items():
        if class_count > 1:
            raise InputError(
                f"Two classes in algorithms are named {name}. Pass a dict with a label for each, "
                "as in {'my_model': model}."
            )


def _apply_search_space(algorithm: Algorithm, search: Config) -> Algorithm:
    search_space = search.get(algorithm.label) or search.get(algorithm.name)
    if not search_space:
        return algorithm
    if not isinstance(search_space, Mapping):
        raise InputError(
            f"search[{algorithm.label!r}] must be a dict keyed by hyperparameter name, "
            f"not {search_space!r}."
        )
    return replace(algorithm, search_spaces={"search": _convert_numpy_values(search_space)})


def _convert_numpy_values(value: Any) -> Any:
    """Return `value` with NumPy arrays and scalars converted to lists and Python scalars."""
    if isinstance(value, Mapping):
        return {key: _convert_numpy_values(entry) for key, entry in value.items()}
    elements = to_python_list(value)
    return elements if isinstance(value, list | tuple | range | np.ndarray) else elements[0]


def _plan_first_spec(axes: GridAxes, config_dir: Path | None) -> Spec:
    return plan_sweep_from_axes(axes, config_dir).specs[0]
