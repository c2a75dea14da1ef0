"""Execution of a sweep, and loading of stored results."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from scorbench.analysis.sweep_runs import merge_members
from scorbench.analysis.tables import sort_runs
from scorbench.api.paths import PathArgument, to_optional_path, to_path
from scorbench.api.results import Results
from scorbench.config.compare_arguments import build_axes, format_compare_call
from scorbench.config.import_path import extend_import_path_temporarily, get_import_directories
from scorbench.config.sweep import Sweep, plan_sweep_from_axes
from scorbench.evaluation.record import Run
from scorbench.execution.pool import ProgressTracker, ignore_progress
from scorbench.execution.sweep import SweepListener, run_sweep
from scorbench_models import InputError
from scorbench_models.base.option_validation import InvalidOptionError

# The overrides that `compare` rejects, each with its replacement.
_OVERRIDE_REPLACEMENTS = {
    "algorithm": "algorithms=",
    "dataset": "data=",
    "report": "Results.report",
}


def compare(
    data: Any = None,
    algorithms: Any = None,
    *,
    seed: Any = None,
    split: Any = None,
    trials: Any = None,
    search: Mapping[str, Any] | None = None,
    top_n: bool | None = None,
    objective: Any = None,
    metrics: Any = None,
    read: Mapping[str, Any] | None = None,
    test: Any = None,
    results: PathArgument | None = None,
    cores: int | None = None,
    config_dir: PathArgument | None = None,
    on_run: Callable[[Run], object] | None = None,
    **settings: Any,
) -> Results:
    """Split the data, tune and fit each algorithm, and evaluate all under the same protocol.

    This is `scorbench run` for Python: results are equal for the same data and seed. An argument
    that is a list is swept, and the sweep has a run for each combination of values. An argument
    that is None has the command line's default. A run that fails is recorded with its reason, and
    the other runs continue.

    Args:
        data: A DataFrame, the path of a data file or the name of a data set; or a list of them,
            or a dict of them by label. Each row has a user, an item and a rating, or no rating for
            implicit feedback. The default is a synthetic data set.
        algorithms: An algorithm name from `list_configs`, or an instance or class of
            `Recommender`, Surprise or Cornac; or a list of them, or a dict of them by label.
            Instances are cloned, and never fitted or modified. The default algorithms depend on
            whether the data has ratings.
        seed: The random seed of the split, the tuning and the models. It replaces a model's own.
        split: The name of a split, such as "kfold" or "rolling", or a `Split` instance. The
            default is a random hold-out, or a backtest for implicit feedback with real timestamps.
        trials: The number of hyperparameter search trials for each algorithm, evaluated on a
            validation set that is held out from the train set. By default nothing is tuned.
        search: Search spaces by algorithm label or name, in the format of an algorithm config's
            `search` key. They replace the default spaces, and require `trials` and `algorithms`.
        top_n: Whether to evaluate the top-N recommendations of rating models too. That adds the
            `popular` baseline, and `recent_popular` under a split by time.
        objective: The metric that tuning optimizes and that the leaderboard ranks by, as a name
            such as "ndcg_at_10", an instance or a class. The default is RMSE, or nDCG for implicit
            feedback.
        metrics: Custom `RatingMetric` and `ListMetric` instances or classes to compute as well.
        read: Read options for DataFrames and files, such as
            `{"user": "Customer", "scale": (1, 5)}`.
        test: The test set for a single DataFrame or file in `data`, of the same type. It implies
            `split="given"`.
        results: A results directory, in which runs are logged to MLflow and from which finished
            runs are reused. Without it, nothing is written and MLflow is not imported.
        cores: The maximum number of CPU cores; by default all. With 1, the runs execute
            sequentially in this process, unless `time_limit` is set.
        config_dir: A directory of your own configs, and of the modules that they name.
        on_run: A callback that receives each `Run` when it ends.
        **settings: Any other override, such as `cutoffs=[5, 20]`, `density=[1, 0.5]`,
            `experiment="tuned"` or `**{"algorithm.dimensions": [10, 40]}`.

    Returns:
        The runs of the sweep, including failed and skipped ones.

    Raises:
        InputError: If an argument or the data is invalid. It is raised before the first run.

    Examples:
        ```python
        results = scorbench.compare(frame, ["bayes_scor", "bias_sgd", "p_mean"], seed=[0, 1, 2])
        print(results)
        model = results.train_model()
        ```
    """
    _check_arguments(read, search, results, settings)
    overrides = {"seed": seed, "split": split, "tuning.trials": trials, "top_n": top_n}
    overrides |= {f"read.{name}": value for name, value in (read or {}).items()}
    overrides |= {"objective": objective, "metrics": metrics, "cores": cores, **settings}
    config_directory = to_optional_path(config_dir)
    with extend_import_path_temporarily(get_import_directories(config_directory)):
        axes = build_axes(data, test, algorithms, dict(search or {}), overrides, config_directory)
        sweep = plan_sweep_from_axes(axes, config_directory)
        command = format_compare_call(axes)
        return execute_sweep(
            sweep, command, config_directory, to_optional_path(results), on_run=on_run
        )


def open_results(results: PathArgument = "results") -> Results:
    """Load the runs that are stored in a results directory. Nothing is written.

    If the environment variable `MLFLOW_TRACKING_URI` is set, the runs are read from that server.

    Args:
        results: The directory that was passed as `results=` to `compare`, or as `--results` to
            `scorbench run`.

    Returns:
        The latest run of each configuration, over all sweeps. Its `select(sweep=NAME)` returns the
        runs of one sweep, including those that a later sweep has superseded.

    Raises:
        InputError: If the directory has no results, or they have a newer format than this version
            of scorbench can read.

    Examples:
        ```python
        results = scorbench.open_results("results")
        results.select(dataset="ml_100k").table("mae")
        ```
    """
    from scorbench.tracking.store import Store  # Importing MLflow takes seconds.

    catalog = Store(to_path(results)).read_catalog()
    return Results(sort_runs(catalog.current_runs), members=catalog.members)


def execute_sweep(
    sweep: Sweep,
    command: str,
    config_directory: Path | None,
    results_directory: Path | None,
    *,
    on_note: Callable[[str], object] | None = None,
    on_run: Callable[[Run], object] | None = None,
    track_progress: ProgressTracker = ignore_progress,
    isolate_runs: bool = False,
) -> Results:
    """Execute `sweep` and return its results, for both `compare` and `scorbench run`.

    Args:
        sweep: The planned sweep.
        command: The command line or the `compare` call, to store in the sweep's manifest.
        config_directory: The user's config directory.
        results_directory: The directory in which to store the runs, or None to store nothing.
        on_note: A callback for each message about the data and the plan, before the first run.
        on_run: A callback for each run when it ends.
        track_progress: Returns a context manager that reports the progress of a run in a worker.
        isolate_runs: Whether all runs must execute in worker processes.
    """
    notes: list[str] = []

    def record_note(note: str) -> None:
        notes.append(note)
        if on_note:
            on_note(note)

    listener = SweepListener(record_note, on_run or (lambda run: None), track_progress)
    members = run_sweep(sweep, command, config_directory, results_directory, listener, isolate_runs)
    return Results(
        merge_members(members),
        sweep.objective,
        notes,
        members=members,
        import_directories=get_import_directories(config_directory),
    )


def _check_arguments(
    read: object, search: object, results: object, settings: Mapping[str, Any]
) -> None:
    if not isinstance(read, Mapping | None):
        raise InvalidOptionError("read", "a dict", read)
    if not isinstance(search, Mapping | None):
        raise InvalidOptionError("search", "a dict", search)
    if not isinstance(results, str | PathLike | None):
        raise InvalidOptionError("results", "a directory path", results)
    if rejected_keys := settings.keys() & _OVERRIDE_REPLACEMENTS.keys():
        key = min(rejected_keys)
        raise InputError(f"compare does not accept {key}=. Use {_OVERRIDE_REPLACEMENTS[key]}.")
