"""Reconstruction of the model and the data of a sweep's winner, for a final fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from loky import cpu_count

from scorbench.analysis.split_types import is_backtest
from scorbench.analysis.sweep_runs import SweepMember
from scorbench.analysis.winner import select_winner
from scorbench.api.final_train_set import build_final_train_set
from scorbench.api.training import TrainingPlan
from scorbench.config.compare_arguments import build_axes
from scorbench.config.discovery import find_config_files
from scorbench.config.instantiation import build_model, convert_lists_to_tuples
from scorbench.config.overrides import GridAxes
from scorbench.config.sweep import plan_sweep_from_axes
from scorbench.data.splits import Rolling
from scorbench.evaluation.record import Run
from scorbench.evaluation.spec import Spec, Tuning
from scorbench.execution.preflight import bind_dataset
from scorbench.fingerprint.object_hash import has_hash_placeholder, to_json_compatible
from scorbench.fingerprint.versions import VersionResolver
from scorbench_models import InputError, Recommender

# The protocol options that apply to a final model. The others affect only its evaluation.
_FINAL_PROTOCOL_KEYS = ("k_core", "min_rating", "relevant_from", "exclude_seen")
_CALL_COMPARE_HINT = (
    "Call scorbench.compare again with the same arguments and results=, which reuses the runs, "
    "and call train_model on its return value."
)
_PASS_DATA_HINT = "Pass the data with --data, or data= in Python."


class _RecordedData(NamedTuple):
    """The files and read options that a sweep recorded for a data set."""

    paths: Sequence[Path]  # The data file, then any test file. Empty unless the data is a file.
    read_options: Mapping[str, Any]


def plan_winner_training(
    runs: Sequence[Run],
    objective: str | None,
    members: Sequence[SweepMember],
    *,
    data: Any = None,
    read: Mapping[str, Any] | None = None,
    config_directory: Path | None = None,
    thread_count: int | None = None,
    on_note: Callable[[str], object] = lambda note: None,
) -> TrainingPlan:
    """Load the data, and return the plan to fit the best of `runs` as it was evaluated.

    Args:
        runs: The candidates, on one data set and protocol.
        objective: The name of the metric that determines the winner.
        members: The sweep members, which record the config and the data of each run.
        data: A DataFrame, a path or a data set's name; by default the winner's data.
        read: Read options that replace the winner's.
        config_directory: The user's config directory; by default that of the sweep.
        thread_count: The number of threads for the fit; by default one for each core.
        on_note: A callback for each message about the data and the selected run.

    Raises:
        InputError: If there is no unique winner, or its model or data cannot be reconstructed.
    """
    run = select_winner(runs, objective)
    if run.is_external:
        raise InputError(
            f"{run.label} is an external program's run, so scorbench cannot train it. "
            "Specify another algorithm."
        )
    # The latest sweep comes first. A sweep of `scorbench score` has no files and no configs.
    run_members = [member for member in reversed(members) if member.run.key == run.key]
    executed_spec = next((member.spec for member in run_members if member.spec), None)
    sweep_directories = (member.manifest.config_directory for member in run_members)
    config_directory = config_directory or next(filter(None, sweep_directories), None)
    recorded_data = _find_recorded_data(run, run_members)

    uses_sweep_data = data is None
    test_path = None
    if uses_sweep_data and executed_spec:
        data = executed_spec.source
    elif uses_sweep_data:
        data, test_path = _locate_data(run, recorded_data.paths, config_directory)
    read_options = {**recorded_data.read_options, **(read or {})}
    overrides = {f"read.{name}": value for name, value in read_options.items()}
    overrides |= {key: run.protocol.get(key) for key in _FINAL_PROTOCOL_KEYS}
    overrides |= {"seed": run.seed, "threads": thread_count or cpu_count()}
    axes = build_axes(data, test_path, None, {}, overrides, config_directory)
    if executed_spec:
        axes["algorithm"] = [executed_spec.algorithm]
        spec = plan_sweep_from_axes(axes, config_directory).specs[0]
    else:
        spec = _plan_configured_algorithm(run, axes, config_directory)
    algorithm = replace(spec.algorithm, model=_restore_model(spec, run))
    # The algorithm's config may enable tuning, which would replace the restored hyperparameters.
    spec = replace(spec, algorithm=algorithm, tuning=Tuning())
    if is_backtest(run):
        spec = replace(spec, protocol=replace(spec.protocol, split=Rolling()))

    dataset = spec.source.load()
    differences = _describe_model_differences(spec, run)
    if uses_sweep_data and dataset.fingerprint != run.fingerprint:
        if isinstance(data, str):
            raise InputError(
                f"dataset={run.dataset} differs from the data of the sweep, {run.dataset_label}. "
                f"{_PASS_DATA_HINT}"
            )
        differences.append(f"The data of {run.dataset_label} has changed since the sweep.")
    for note in (*dataset.notes, f"Hyperparameters and seed: those of {run.title}"):
        on_note(note)
    return TrainingPlan(
        bind_dataset(spec, dataset),
        build_final_train_set(spec.protocol, dataset, spec.seed),
        dataset.titles,
        spec.threads,
        differences=differences,
        run=run,
    )


def _find_recorded_data(run: Run, members: Sequence[SweepMember]) -> _RecordedData:
    """Return the first record of `run.dataset` in `members`, preferring one with file paths."""
    records = [
        _RecordedData(
            member.manifest.data_files.get(run.dataset, ()),
            member.manifest.read_options[run.dataset],
        )
        for member in members
        if run.dataset in member.manifest.read_options
    ]
    records.append(_RecordedData((), run.read_options))
    return next((record for record in records if record.paths), records[0])


def _locate_data(
    run: Run, recorded_paths: Sequence[Path], config_directory: Path | None
) -> tuple[Path | str, Path | None]:
    """Return the data of `run` as a path or a data set name, and its test file path or None."""
    if recorded_paths:
        test_path = recorded_paths[1] if len(recorded_paths) > 1 else None
        return recorded_paths[0], test_path
    if run.dataset in find_config_files("dataset", config_directory):
        return run.dataset, None
    raise InputError(
        f"The results do not record a file for the data set {run.dataset!r}. {_PASS_DATA_HINT}"
    )


def _plan_configured_algorithm(run: Run, axes: GridAxes, config_directory: Path | None) -> Spec:
    """Return the spec of `axes` with the algorithm of `run`, which a config must define."""
    if run.algorithm in find_config_files("algorithm", config_directory):
        sweep = plan_sweep_from_axes(axes | {"algorithm": [run.algorithm]}, config_directory)
        spec = sweep.specs[0]
        # `compare` names an object by its label, which may equal the name of an unrelated config.
        is_labelled_object = run.label == run.algorithm and run.label != spec.algorithm.label
        if not is_labelled_object:
            return spec
    raise InputError(
        f"No config defines the model {run.label!r} of the sweep. Pass its directory with "
        f"--config-dir. If it was a Python object or had a label: {_CALL_COMPARE_HINT}"
    )


def _describe_model_differences(spec: Spec, run: Run) -> list[str]:
    differences = []
    if evaluated_code_hash := run.versions.get("algorithm_code"):
        current_versions = VersionResolver().attach_versions(spec).preflight.versions
        if current_versions["algorithm_code"] != evaluated_code_hash:
            differences.append(f"The code of {run.label} has changed since the sweep.")
    if run.settings.get("raw_order"):
        differences.append("The sweep evaluated raw_order=true: recommend with --raw, or raw=True.")
    return differences


def _restore_model(spec: Spec, run: Run) -> Recommender:
    """Return the model of `spec` with the hyperparameters that `run` was fitted with."""
    stored_values = {name: value for name, value in run.params.items() if name != "raw_order"}
    model = spec.algorithm.model
    # Wrapped models are restored first, because each has its own hyperparameters.
    for name in sorted(stored_values, key=lambda name: not name.endswith("._target_")):
        value = stored_values[name]
        current_values = to_json_compatible(model.get_settings())
        if name in current_values and current_values[name] == value:
            continue
        if name.endswith("._target_"):
            changed_values = {name.removesuffix("._target_"): build_model({"_target_": value})}
        else:
            changed_values = {name: _restore_value(name, value, spec)}
        model = model.with_settings(**changed_values)
    return model


def _restore_value(name: str, stored_value: Any, spec: Spec) -> Any:
    """Return the hyperparameter value that `stored_value` encodes.

    A hash placeholder is resolved among the choices for `name` in the search space of `spec`.
    """
    if not has_hash_placeholder(stored_value):
        return convert_lists_to_tuples(stored_value)
    domain = (spec.algorithm.search_spaces.get("search") or {}).get(name, {})
    for choice in domain.get("choices", ()):
        if to_json_compatible(choice) == stored_value:
            return choice
    raise InputError(
        f"Cannot restore the hyperparameter {name}: it was a Python object, and only its hash "
        f"is stored ({stored_value}). {_CALL_COMPARE_HINT}"
    )
