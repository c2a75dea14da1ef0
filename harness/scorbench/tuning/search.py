"""Hyperparameter search on a validation split of the train set. It never reads the test set."""

import math
from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple

from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation.context import SINGLE_CORE_CONTEXT, ExecutionContext, ProgressCallback
from scorbench.evaluation.metrics import ListMetric, Metric, RatingMetric
from scorbench.evaluation.metrics.base import validate_finite
from scorbench.evaluation.predictions import build_prediction_table, predict_test_set
from scorbench.evaluation.relevance import RelevanceJudgments
from scorbench.evaluation.requests import check_split_supported
from scorbench.evaluation.spec import Config, Spec
from scorbench.evaluation.top_n import generate_lists
from scorbench.tuning.samplers import run_grid_search, run_tpe_search
from scorbench.tuning.search_space import get_boundary_values, is_at_bound, resolve_threshold_bounds
from scorbench.tuning.trial_executor import TrialExecutor, TrialFunction
from scorbench_models import Diverged, Ratings, Unavailable
from scorbench_models.base.relevance import compute_relevance_threshold, get_threshold_defaults


class TuningResult(NamedTuple):
    """The result of a hyperparameter search.

    Attributes:
        best_settings: The hyperparameters of the first trial with the best validation score.
        settings_at_bounds: The names of those that are at or near a bound of their range.
        metric_name: The name of the optimized metric.
        trials: Each trial's "settings", with its score as "value" or its failure as "error".
    """

    best_settings: Config
    settings_at_bounds: list[str]
    metric_name: str
    trials: list[dict[str, Any]]


def tune_hyperparameters(
    spec: Spec, train: Ratings, context: ExecutionContext = SINGLE_CORE_CONTEXT
) -> TuningResult:
    """Search a run's hyperparameter space for the best validation score.

    Args:
        spec: The run, with its search space, objective and seed.
        train: The train set, from which the validation set is held out.
        context: The callbacks for progress and for the core count, which never affects the result.

    Raises:
        InputError: A range is invalid under the run's relevance threshold.
        Unavailable: Every trial raised `Unavailable`, for example for insufficient memory.
        Diverged: Every trial failed, and at least one diverged.
    """
    model = spec.algorithm.model
    split = spec.protocol.divide_train_set(
        train, spec.tuning.validation_share, spec.seed, model.reads_events
    )
    check_split_supported(model, split)
    threshold = compute_relevance_threshold(spec.relevant_from, train.scale)
    space = _resolve_space(spec, train, threshold)
    metric = spec.metric_selection.tuning_metric
    trial_function = _create_trial_function(spec, split)
    with closing(TrialExecutor(spec, trial_function, context.get_core_count)) as executor:
        history = _TrialHistory(executor, metric, context.report_progress)
        if spec.tuning.method == "grid":
            run_grid_search(space, history.evaluate_batch)
        else:
            defaults = spec.algorithm.settings | get_threshold_defaults(model, threshold)
            run_tpe_search(space, spec.tuning.trials, spec.seed, defaults, history.evaluate_batch)
    best_settings = history.get_best_settings()
    settings_at_bounds = [name for name in space if is_at_bound(best_settings[name], space[name])]
    return TuningResult(best_settings, settings_at_bounds, metric.name, history.trials)


class _TrialHistory:
    """A recorder of the trials of one search. A failed trial has an infinite loss."""

    def __init__(
        self, executor: TrialExecutor, metric: Metric, report_progress: ProgressCallback
    ) -> None:
        self.trials: list[dict[str, Any]] = []
        self._executor = executor
        self._metric = metric
        self._report_progress = report_progress
        self._losses: list[float] = []
        self._errors: list[Exception] = []

    def evaluate_batch(self, batch: Sequence[Config]) -> list[float]:
        """Evaluate and record trials, and return their losses.

        Args:
            batch: The hyperparameters of each trial.
        """
        first_index = len(self.trials)
        outcomes = self._executor.evaluate_batch(batch)
        for hyperparameters in batch:
            self._report_progress(f"trial {len(self.trials) + 1}")
            outcome = next(outcomes)
            if isinstance(outcome, Exception):
                self.trials.append({"settings": hyperparameters, "error": str(outcome)})
                self._errors.append(outcome)
                self._losses.append(math.inf)
            else:
                validate_finite(self._metric, outcome)
                self.trials.append({"settings": hyperparameters, "value": outcome})
                self._losses.append(-outcome if self._metric.higher_is_better else outcome)
        return self._losses[first_index:]

    def get_best_settings(self) -> Config:
        """Return the hyperparameters of the first best trial, or raise if all trials failed."""
        best_index = self._losses.index(min(self._losses))
        if len(self._errors) < len(self.trials):
            return self.trials[best_index]["settings"]
        if all(isinstance(error, Unavailable) for error in self._errors):
            raise self._errors[0]
        raise Diverged(f"All {len(self.trials)} trials failed. First error: {self._errors[0]}")


def _resolve_space(spec: Spec, train: Ratings, relevance_threshold: float) -> Config:
    """Return the ranges of `spec` that affect a fit on `train`, with threshold bounds resolved."""
    inactive_names = spec.algorithm.model.idle_settings(train)
    active_space = {
        name: search_range
        for name, search_range in spec.tuning.space.items()
        if name not in inactive_names
    }
    space = resolve_threshold_bounds(active_space, relevance_threshold)
    # Validate again, because the threshold may have moved one bound past the other.
    for name, search_range in space.items():
        get_boundary_values(name, search_range, is_grid=spec.tuning.method == "grid")
    return space


def _create_trial_function(spec: Spec, split: TrainTestSplit) -> TrialFunction:
    metric = spec.metric_selection.tuning_metric
    if isinstance(metric, ListMetric):
        relevance = RelevanceJudgments(split, spec.relevant_from)

        def score_recommendations(hyperparameters: Config) -> float:
            model = spec.create_model(hyperparameters).fit(split.train)
            return metric(generate_lists(model, relevance, metric.cutoff, spec.uses_raw_order))

        return score_recommendations
    assert isinstance(metric, RatingMetric)

    def score_predictions(hyperparameters: Config) -> float:
        model = spec.create_model(hyperparameters).fit(split.train)
        predictions = predict_test_set(model, split)
        return metric(build_prediction_table(split, predictions))

    return score_predictions
