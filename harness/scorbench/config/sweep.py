"""Planning of a sweep: conversion of overrides and an experiment into validated run specs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from omegaconf import DictConfig

from scorbench.config.composition import ConfigComposer, to_container
from scorbench.config.import_path import extend_import_path, get_import_directories
from scorbench.config.overrides import GridAxes, normalize_key, parse_overrides, strip_prefix
from scorbench.config.planner import DEFAULT_SPLIT, SpecPlanner
from scorbench.data.user_file import UserFile
from scorbench.evaluation.error_text import reject_exit
from scorbench.evaluation.spec import Spec
from scorbench_models import InputError
from scorbench_models.base.option_validation import validate_boolean, validate_integer

SWEEP_OPTION_KEYS = ("name", "rerun", "report", "cores")
# A list under one of these keys is a single value, not a sweep.
LIST_VALUED_KEYS = {"cutoffs", "metrics", "read.scale", "read.unrated", "read.keep_events"}
MAX_CORE_COUNT = 4096
MAX_NAME_LENGTH = 100
MAX_NAME_BYTES = 200  # The name becomes part of a directory name, which may have 255 bytes.
# Used if no algorithm is specified. Those that need ratings are dropped on implicit feedback.
DEFAULT_ALGORITHMS = ["bayes_scor", "er_scor", "scor", "bias_sgd", "als_wr", "p_mean"]
DEFAULT_TIMED_ALGORITHM = "bayes_scor_time"  # One more default under a split by time.
# Setting one of these without a split selects split=rolling.
BACKTEST_KEYS = {"split.horizon", "split.window_count", "split.end"}


@dataclass(frozen=True)
class Sweep:
    """A validated plan of runs, before any data is loaded.

    Attributes:
        experiment: The name of the experiment config, or "default".
        name: The value of the `name` override, or "".
        specs: The runs, grouped by data set.
        uses_default_algorithms: Whether neither an override nor the experiment names an algorithm.
        plan_baseline: Returns the runs of a named algorithm under each protocol of the sweep. Which
            baselines to add is known only after the data is loaded.
        rerun: Whether to execute finished runs again.
        report: Whether to write the report after the last run.
        cores: The maximum number of cores, or 0 for all.
        notes: Messages to display before the first run.
        launcher: The name of the Hydra launcher.
        hydra: The `hydra` config node, which includes the launcher's settings.
    """

    experiment: str
    name: str
    specs: list[Spec]
    uses_default_algorithms: bool
    plan_baseline: Callable[[str], list[Spec]]
    rerun: bool
    report: bool
    cores: int
    notes: list[str]
    launcher: str
    hydra: DictConfig

    @property
    def objective(self) -> str | None:
        """The name of the requested primary metric, or None for the default."""
        return self.specs[0].objective or None


def plan_sweep(
    overrides: Sequence[str],
    data: Sequence[Path] = (),
    test: Path | None = None,
    config_dir: Path | None = None,
) -> Sweep:
    """Return the sweep that the command line's `overrides` and data files describe.

    Args:
        overrides: Strings in Hydra's override grammar.
        data: The user's data files, each of which is a data set.
        test: The test set for a single file in `data`.
        config_dir: The user's config directory.

    Raises:
        InputError: For any invalid input that is detectable without loading the data.
    """
    axes = parse_overrides(overrides, config_dir)
    if test and len(data) != 1:
        raise InputError(f"--test requires exactly one --data file, but got {len(data)}.")
    if test:
        axes.setdefault("split", ["given"])
    if data:
        axes["dataset"] = [*axes.get("dataset", ()), *build_file_sources(data, test)]
    return plan_sweep_from_axes(axes, config_dir)


def plan_sweep_from_axes(axes: GridAxes, config_dir: Path | None) -> Sweep:
    """Return the sweep over the Cartesian product of `axes`.

    The specs can only be executed while the user's modules are importable, so this adds the
    working directory and `config_dir` to `sys.path`. A caller that knows when the specs are no
    longer used wraps both steps in `extend_import_path_temporarily`.

    Args:
        axes: The values to sweep for each override key.
        config_dir: The user's config directory.

    Raises:
        InputError: For any invalid input that is detectable without loading the data.
    """
    axes = {normalize_key(key): values for key, values in axes.items()}
    _check_value_counts(axes)
    sweep_values = {key: values[0] for key, values in axes.items() if _is_sweep_key(key)}
    run_axes = {key: values for key, values in axes.items() if key not in sweep_values}

    composer = ConfigComposer(config_dir, sweep_values.get("hydra/launcher"))
    extend_import_path(get_import_directories(config_dir))
    experiment_choice = {key: value for key, value in sweep_values.items() if key == "experiment"}
    hydra_values = {key: value for key, value in sweep_values.items() if _is_hydra_key(key)}
    config = composer.compose_sweep(experiment_choice, hydra_values)
    sweep_options = {key: sweep_values.get(key, config[key]) for key in SWEEP_OPTION_KEYS}
    validate_integer("cores", sweep_options["cores"], minimum=0, maximum=MAX_CORE_COUNT)
    validate_boolean("rerun", sweep_options["rerun"])
    validate_boolean("report", sweep_options["report"])
    _check_sweep_name(str(sweep_options["name"]))

    grids = list(_generate_grids(config, run_axes, config_dir))
    if config.hydra.runtime.choices["split"] == DEFAULT_SPLIT:
        grids = [_add_implied_split(grid) for grid in grids]
    uses_default_algorithms = "algorithm" not in grids[0]
    planner = SpecPlanner(composer, experiment_choice)
    specs = _plan_specs(planner, ({"algorithm": DEFAULT_ALGORITHMS} | grid for grid in grids))
    planner.check_unapplied_keys()

    @cache
    def plan_baseline(name: str) -> list[Spec]:
        # An experiment's part has no algorithms if the overrides exclude all of them.
        baseline_grids = [
            _build_baseline_grid(grid, name, uses_default_algorithms)
            for grid in grids
            if grid.get("algorithm") != []
        ]
        return _plan_specs(planner, baseline_grids)

    return Sweep(
        experiment=experiment_choice.get("experiment", "default"),
        name=str(sweep_options["name"]),
        specs=specs,
        uses_default_algorithms=uses_default_algorithms,
        plan_baseline=plan_baseline,
        rerun=sweep_options["rerun"],
        report=sweep_options["report"],
        cores=sweep_options["cores"],
        notes=planner.format_notes(),
        launcher=config.hydra.runtime.choices["hydra/launcher"],
        hydra=config.hydra,
    )


def build_file_sources(data_paths: Sequence[Path], test_path: Path | None) -> list[UserFile]:
    """Return a source for each of `data_paths`, labelled by its stem or a unique path suffix.

    Args:
        data_paths: The user's data files.
        test_path: The file with the test set, if there is one.

    Raises:
        InputError: If two of `data_paths` resolve to the same path.
    """
    paths = [path.resolve() for path in data_paths]
    for path in paths:
        if paths.count(path) > 1:
            raise InputError(f"The data file {path} is passed more than once.")
    labels = [path.stem for path in paths]
    component_count = 0
    while len(set(labels)) < len(labels):
        component_count += 1
        labels = ["/".join(path.parts[-component_count:]) for path in paths]
    return [
        UserFile(label=label, path=path, test=test_path.resolve() if test_path else None)
        for label, path in zip(labels, paths, strict=True)
    ]


def _is_hydra_key(key: str) -> bool:
    return strip_prefix(key).startswith(("hydra.", "hydra/"))


def _is_sweep_key(key: str) -> bool:
    """Return whether `key` has one value for the whole sweep."""
    return key == "experiment" or key in SWEEP_OPTION_KEYS or _is_hydra_key(key)


def _check_value_counts(axes: GridAxes) -> None:
    for key, values in axes.items():
        if not values:
            raise InputError(f"{key} has no values. Pass at least one.")
        if len(values) > 1 and _is_sweep_key(key):
            raise InputError(
                f"{key} accepts one value for the whole sweep, but has {len(values)}: {values}."
            )


def _check_sweep_name(name: str) -> None:
    has_valid_characters = all(character.isalnum() or character in "_- " for character in name)
    if len(name) > MAX_NAME_LENGTH or not has_valid_characters:
        raise InputError(
            f"name must be at most {MAX_NAME_LENGTH} letters, digits, spaces, _ and -, "
            f"not {name!r}."
        )
    byte_count = len(name.encode())
    if byte_count > MAX_NAME_BYTES:
        raise InputError(
            f"name is used as a directory name, so its limit is {MAX_NAME_BYTES} bytes in UTF-8, "
            f"but {name!r} has {byte_count}."
        )


def _plan_specs(planner: SpecPlanner, grids: Iterable[GridAxes]) -> list[Spec]:
    """Return the distinct specs of `grids`, grouped by data set so that a worker loads it once."""
    distinct_specs: dict[tuple[str, str], Spec] = {}
    with reject_exit("Cannot construct or check a model"):
        for grid in grids:
            for spec in planner.generate_specs(grid):
                distinct_specs[repr(spec), repr(spec.algorithm.settings)] = spec
    sources = dict.fromkeys(spec.source for spec in distinct_specs.values())
    source_indices = {source: index for index, source in enumerate(sources)}
    return sorted(distinct_specs.values(), key=lambda spec: source_indices[spec.source])


def _add_implied_split(grid: GridAxes) -> GridAxes:
    """Return `grid` with `split=rolling` if it has no split, but an option of a backtest."""
    if grid.get("split", [DEFAULT_SPLIT]) != [DEFAULT_SPLIT] or BACKTEST_KEYS.isdisjoint(grid):
        return grid
    return grid | {"split": ["rolling"]}


def _build_baseline_grid(grid: GridAxes, name: str, uses_default_algorithms: bool) -> GridAxes:
    """Return `grid` with its algorithms replaced by the baseline `name`."""
    if not uses_default_algorithms:
        grid = {key: values for key, values in grid.items() if "algorithm" not in key}
    return grid | {"algorithm": [name]}


def _generate_grids(
    config: DictConfig, override_axes: GridAxes, config_dir: Path | None
) -> Iterator[GridAxes]:
    """Yield the main grid of `config` and one per `parts` entry, updated by `override_axes`."""
    main_grid = _parse_grid(config.hydra.sweeper.params, config_dir)
    yield main_grid | override_axes
    for subgrid_config in config.parts:
        subgrid = _parse_grid(subgrid_config, config_dir)
        # An override filters the data sets or algorithms that a part lists. It cannot add any.
        intersections = {
            key: [name for name in subgrid[key] if name in override_axes[key]]
            for key in ("dataset", "algorithm")
            if key in subgrid and key in override_axes
        }
        yield main_grid | subgrid | override_axes | intersections


def _parse_grid(grid_config: DictConfig | None, config_dir: Path | None) -> GridAxes:
    """Parse `grid_config`: `hydra.sweeper.params`, or one entry of an experiment's `parts`."""
    grid_values = to_container(grid_config or {})
    for key, value in grid_values.items():
        if isinstance(value, list) and key not in LIST_VALUED_KEYS:
            raise InputError(
                f"The experiment sets {key} to the list {value}. Write the values to sweep with "
                "no brackets, as in seed: 0,1,2"
            )
    grid = parse_overrides([f"{key}={value}" for key, value in grid_values.items()], config_dir)
    if misplaced_keys := [key for key in grid if _is_sweep_key(key)]:
        raise InputError(
            f"{misplaced_keys[0]} applies to the whole sweep, so it cannot be in "
            "hydra.sweeper.params or parts. Set it at the top level of the experiment, or on "
            "the command line."
        )
    return grid
