"""Training of a final model on a whole data set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from scorbench.api.final_train_set import build_final_train_set
from scorbench.api.paths import PathArgument, to_optional_path
from scorbench.config.compare_arguments import build_axes
from scorbench.config.overrides import (
    check_sections,
    check_single_values,
    parse_overrides,
    to_python_list,
)
from scorbench.config.sweep import DEFAULT_TIMED_ALGORITHM, Sweep, plan_sweep_from_axes
from scorbench.data.dataset import Dataset
from scorbench.evaluation.context import ExecutionContext
from scorbench.evaluation.record import Run
from scorbench.evaluation.spec import Spec
from scorbench.execution.costs import estimate_costs
from scorbench.execution.launchers import allocate_cores
from scorbench.execution.preflight import bind_dataset
from scorbench.execution.protocol_resolver import ProtocolResolver
from scorbench.tuning.search import tune_hyperparameters
from scorbench_models import Ratings, Recommender
from scorbench_models.base.durations import has_real_times
from scorbench_models.base.training_callbacks import Iteration

DEFAULT_ALGORITHM = "bayes_scor"
_TRAINING_KEYS = ("algorithm", "read", "seed", "threads", "cores", "min_rating", "exclude_seen")
_TUNING_KEYS = ("tuning", "split", "objective", "cutoffs", "relevant_from", "metrics")


@dataclass(frozen=True)
class TrainingPlan:
    """The inputs of a final fit, with the data already loaded.

    Attributes:
        spec: The model, the seed, the thread count and the search space.
        train: The whole data set with its events, after the protocol's filters.
        titles: The item titles, by item id.
        core_count: The number of cores for tuning, and for the fit if `spec.threads` is 0.
        tuned_values: The hyperparameters that replace those of the spec's model.
        differences: A message for each difference between this model and the evaluated one.
        run: The run that evaluated this model, if it is the winner of a sweep.
    """

    spec: Spec
    train: Ratings
    titles: Mapping[str, str]
    core_count: int
    tuned_values: Mapping[str, Any] = field(default_factory=dict)
    differences: Sequence[str] = ()
    run: Run | None = None

    @property
    def needs_tuning(self) -> bool:
        """Whether `spec` has a search space, so that `run_tuning` must precede `fit_model`."""
        return bool(self.spec.tuning.space)

    def run_tuning(self, on_progress: Callable[[str], Any] = lambda text: None) -> TrainingPlan:
        """Return this plan with the best hyperparameters of a search on a validation set.

        Args:
            on_progress: A callback that receives a short progress message after each trial.
        """
        context = ExecutionContext(on_progress, lambda: self.core_count)
        search_result = tune_hyperparameters(self.spec, self.train, context)
        return replace(self, tuned_values=search_result.best_settings)

    def fit_model(self, on_iteration: Callable[[Iteration], Any] | None = None) -> Recommender:
        """Fit the model of `spec` on `train`, and return it with its titles and `min_rating`.

        Args:
            on_iteration: A callback that is called after each training iteration.
        """
        spec = replace(self.spec, threads=self.spec.threads or self.core_count)
        model = spec.create_model(self.tuned_values)
        model.fit(self.train, on_iteration=on_iteration, will_score=lambda _: False)
        if self.titles:
            model.name_items(self.titles)
        if spec.protocol.min_rating is not None:
            # The model applies it to the ratings of a request.
            model.min_rating_ = float(spec.protocol.min_rating)
        return model


def train_model(
    data: Any, overrides: str | Sequence[str] = (), *, config_dir: PathArgument | None = None
) -> Recommender:
    """Fit one algorithm on all of the data, as `scorbench train --data` does.

    To fit the winner of a sweep with its tuned hyperparameters, use `Results.train_model`.

    Args:
        data: A DataFrame, the path of a data file or the name of a data set.
        overrides: Hydra overrides with one value each, such as
            `["algorithm=er_scor", "tuning.trials=20"]`. The default algorithm is
            `bayes_scor_time` if the data has real timestamps, and otherwise `bayes_scor`.
            With `tuning.trials`, the hyperparameters are first tuned on a validation set of
            the kind that `compare` uses, such as the latest window of a backtest.
            `exclude_seen=false` tunes and returns a model that also recommends repeats.
        config_dir: A directory of your own configs. It stays on `sys.path`, as does the working
            directory, because the returned model may import from them.

    Returns:
        The fitted model.

    Raises:
        InputError: If an override or the data is invalid.

    Examples:
        ```python
        model = scorbench.train_model("ratings.csv", ["algorithm=er_scor", "tuning.trials=20"])
        model.save("model.npz")
        ```
    """
    plan = plan_training(data, to_python_list(overrides), to_optional_path(config_dir))
    if plan.needs_tuning:
        plan = plan.run_tuning()
    return plan.fit_model()


def plan_training(
    data: Any,
    overrides: Sequence[str],
    config_directory: Path | None,
    on_note: Callable[[str], object] = lambda note: None,
) -> TrainingPlan:
    """Load the data, and return the plan to fit the model that `overrides` describe.

    Args:
        data: A DataFrame, the path of a data file or the name of a data set.
        overrides: Hydra overrides with one value each.
        config_directory: The user's config directory.
        on_note: A callback for each message about the data and the overrides.

    Raises:
        InputError: If an override or the data is invalid.
    """
    check_sections("train", overrides, (*_TRAINING_KEYS, *_TUNING_KEYS))
    data_axes = build_axes(data, None, None, {}, {}, config_directory)

    def plan_sweep(default_algorithm: str) -> Sweep:
        axes = parse_overrides([f"algorithm={default_algorithm}", *overrides], config_directory)
        axes |= data_axes
        sweep = allocate_cores(plan_sweep_from_axes(axes, config_directory), False)
        if sum(spec.fold == 0 for spec in sweep.specs) > 1:
            check_single_values("train", axes)
        return sweep

    # `bayes_scor_time` has all hyperparameters of `bayes_scor`, so its plan checks the overrides.
    sweep = plan_sweep(DEFAULT_TIMED_ALGORITHM)
    dataset = sweep.specs[0].source.load()
    timestamps = dataset.event_log.ratings.timestamps
    if timestamps is None or not has_real_times(timestamps):
        sweep = plan_sweep(DEFAULT_ALGORITHM)
    for note in (*dataset.notes, *sweep.notes):
        on_note(note)
    spec = _resolve_protocol(bind_dataset(sweep.specs[0], dataset), dataset, on_note)
    train = build_final_train_set(spec.protocol, dataset, spec.seed)
    spec = estimate_costs(spec, train, len(dataset.event_log.ratings))
    return TrainingPlan(spec, train, dataset.titles, sweep.cores)


def _resolve_protocol(spec: Spec, dataset: Dataset, on_note: Callable[[str], object]) -> Spec:
    """Return `spec` with the split and the first task that a sweep would select for `dataset`."""
    is_task_unspecified = spec.protocol.exclude_seen is None
    resolver = ProtocolResolver(dataset)  # Its notes describe a sweep.
    # Without a selected split, the model is not restricted to the horizon of the default one.
    resolved_spec = resolver.resolve_splits([spec])[0]
    spec = (
        replace(resolved_spec, algorithm=spec.algorithm)
        if spec.has_default_split
        else resolved_spec
    )
    if spec.tuning.space:
        spec = resolver.expand_tasks([spec])[0]
        validation = spec.protocol.split.create_validation_split(spec.tuning.validation_share)
        on_note(f"Validation for tuning: {validation.describe()}")
    if is_task_unspecified and not spec.protocol.excludes_seen:
        on_note("All test pairs would be repeats, so the model has exclude_seen=false.")
    elif is_task_unspecified and dataset.events is not None and not dataset.ratings.rated:
        on_note("The model excludes each user's seen items. For repeats, set exclude_seen=false.")
    return spec
