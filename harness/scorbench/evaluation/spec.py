"""The validated request for one run: its data source, protocol, algorithm and options."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

from scorbench.data.dataset import Source
from scorbench.data.protocol import Protocol
from scorbench.evaluation.cutoffs import DEFAULT_CUTOFF, MAX_CUTOFF
from scorbench.evaluation.metric_selection import (
    MetricSelection,
    resolve_objective,
    validate_metric_names,
)
from scorbench.evaluation.metrics import ListMetric, Metric
from scorbench.evaluation.preflight_result import PreflightResult
from scorbench.fingerprint.object_hash import to_json_compatible
from scorbench_models import Recommender, setting
from scorbench_models.base.hyperparameters import validate_settings
from scorbench_models.base.option_validation import InvalidOptionError, is_finite_number
from scorbench_models.base.relevance import DEFAULT_RELEVANCE_THRESHOLD, get_threshold_defaults

Config = dict[str, Any]


@dataclass(frozen=True)
class Algorithm:
    """An unfitted model with its names and search spaces.

    Attributes:
        name: The algorithm's name in configs and stored runs.
        label: The display name.
        note: A one-line description.
        model: The unfitted model, which each run copies.
        changed_settings: The hyperparameters that differ from the defaults.
        search_spaces: The ranges for Optuna under "search", and the grid values under "grid".
    """

    name: str
    label: str
    note: str
    model: Recommender
    changed_settings: Config = field(default_factory=dict)
    search_spaces: Config = field(default_factory=dict)

    @cached_property
    def settings(self) -> Config:
        """The JSON-compatible hyperparameters, cached so that all processes compute one key."""
        return to_json_compatible(self.model.get_settings())

    @cached_property
    def default_threshold_settings(self) -> Config:
        """`settings`, with threshold-dependent defaults resolved at the default threshold."""
        return self.settings | get_threshold_defaults(self.model, DEFAULT_RELEVANCE_THRESHOLD)


@dataclass(frozen=True)
class Tuning:
    """The options of a hyperparameter search on a validation split of the train set.

    Attributes:
        method: "optuna" for TPE sampling, or "grid" for an exhaustive search.
        trials: The number of Optuna trials.
        validation_share: The fraction of the train set that is held out for validation.
        space: The range or values of each hyperparameter. Empty if the run is not tuned.
    """

    method: str = setting("optuna", choices=("optuna", "grid"))
    trials: int = setting(0, low=0, high=100_000)
    validation_share: float = setting(0.1, above=0, below=1)
    space: Config = field(default_factory=dict)

    def __post_init__(self) -> None:
        validate_settings(self)

    @cached_property
    def options(self) -> Config:
        """The JSON-compatible value of each field."""
        return to_json_compatible(
            {option.name: getattr(self, option.name) for option in fields(self)}
        )

    @property
    def is_enabled(self) -> bool:
        """Whether a grid search or at least one trial is requested."""
        return self.method == "grid" or self.trials > 0


@dataclass(frozen=True)
class Spec:
    """The request for one run. The fields from `seed` to `metrics` are overrides of a sweep.

    Attributes:
        dataset: The data set's name.
        source: The loader of the data set.
        protocol: The filters and the split.
        algorithm: The model to evaluate.
        tuning: The hyperparameter search.
        fold: The index of the cross-validation fold.
        seed: The random seed of the split, the tuning and the model.
        threads: The thread count of each fit, or 0 for one thread plus any idle cores.
        top_n: Whether to evaluate top-N recommendations even if the model predicts ratings.
        annotations: Whether to compute the annotations of a coordinate model.
        time_limit: The timeout of the run in seconds, or 0 for none.
        objective: The name of the metric to tune on and rank by, or "" for the default.
        raw_order: Whether to rank items by predicted rating instead of by `list_scores`.
        cutoffs: The list lengths of the top-N metrics. They are sorted and deduplicated, and the
            objective's cutoff is added.
        relevant_from: The lowest relevant rating in the data's units, or None for the default.
        metrics: The custom metrics.
        has_default_split: Whether no split was selected, so that a sweep selects one for the data.
        preflight: The properties that depend on the data and the installed code.
    """

    dataset: str
    source: Source
    protocol: Protocol
    algorithm: Algorithm
    tuning: Tuning = field(default_factory=Tuning)
    fold: int = 0
    seed: int = setting(0, low=0, below=2**31)
    threads: int = setting(0, low=0, high=1024)
    top_n: bool = setting(False)
    annotations: bool = setting(False)
    time_limit: float = setting(0.0, low=0)
    objective: str = setting("")
    raw_order: bool = setting(False)
    cutoffs: tuple[int, ...] = (DEFAULT_CUTOFF,)
    relevant_from: float | None = None
    metrics: tuple[Metric, ...] = ()
    has_default_split: bool = False
    preflight: PreflightResult = field(default_factory=PreflightResult)

    def __post_init__(self) -> None:
        validate_settings(self)
        are_cutoffs_valid = all(type(cutoff) is int and cutoff >= 1 for cutoff in self.cutoffs)
        if not (self.cutoffs and are_cutoffs_valid):
            raise InvalidOptionError("cutoffs", "positive integers", list(self.cutoffs))
        if self.relevant_from is not None and not is_finite_number(self.relevant_from):
            raise InvalidOptionError("relevant_from", "a finite number", self.relevant_from)
        validate_metric_names(self.metrics)
        cutoffs = set(self.cutoffs)
        objective = resolve_objective(self.objective, self.metrics)
        if isinstance(objective, ListMetric):
            cutoffs.add(objective.cutoff)
        if max(cutoffs) > MAX_CUTOFF:
            raise InvalidOptionError("cutoffs", f"at most {MAX_CUTOFF:,}", max(cutoffs))
        object.__setattr__(self, "cutoffs", tuple(sorted(cutoffs)))

    @property
    def predicts_ratings(self) -> bool:
        """Whether the data has ratings and the model predicts them."""
        return self.preflight.has_ratings and self.algorithm.model.predicts_ratings

    @property
    def needs_lists(self) -> bool:
        """Whether the run generates and scores top-N recommendations."""
        return self.top_n or not self.predicts_ratings or self.metric_selection.requests_list_metric

    @property
    def uses_raw_order(self) -> bool:
        """Whether recommendations are ranked by predicted rating."""
        return self.raw_order and self.predicts_ratings

    @property
    def metric_selection(self) -> MetricSelection:
        """The metrics that the run computes, and its tuning objective."""
        objective = resolve_objective(self.objective, self.metrics)
        return MetricSelection(self.metrics, objective, self.cutoffs, self.predicts_ratings)

    def create_model(self, hyperparameters: Mapping[str, Any] = {}) -> Recommender:
        """Return a new unfitted model with the run's seed, threads, threshold and candidate rule.

        Args:
            hyperparameters: The values to override. A dotted name addresses a wrapped model.
        """
        return self.algorithm.model.with_settings(
            seed=self.seed,
            threads=self.threads or 1,
            relevant_from=self.relevant_from,
            exclude_seen=self.protocol.excludes_seen,
            **hyperparameters,
        )

    def with_preflight(self, **field_values: Any) -> Self:
        """Return a copy with updated fields of `preflight`.

        Args:
            **field_values: The new values, by field name of `PreflightResult`.
        """
        return replace(self, preflight=replace(self.preflight, **field_values))
