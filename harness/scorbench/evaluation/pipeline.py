"""The stages of one run: split, tune, fit, predict, recommend and score."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from time import perf_counter, process_time

import numpy as np
import pandas as pd

from scorbench.data.dataset import Dataset
from scorbench.evaluation.context import SINGLE_CORE_CONTEXT, ExecutionContext, ProgressCallback
from scorbench.evaluation.curves import CONVERGENCE_TOLERANCE, LearningCurve, find_convergence_point
from scorbench.evaluation.metrics import Lists
from scorbench.evaluation.predictions import build_prediction_table, predict_test_set
from scorbench.evaluation.record import Run
from scorbench.evaluation.relevance import RelevanceJudgments
from scorbench.evaluation.requests import check_split_supported
from scorbench.evaluation.scorer import Scorer
from scorbench.evaluation.spec import Config, Spec
from scorbench.evaluation.top_n import generate_lists
from scorbench.fingerprint.object_hash import to_json_compatible
from scorbench.tuning.search import TuningResult, tune_hyperparameters
from scorbench_models import Recommender, Unavailable
from scorbench_models.base.top_n import select_top_items
from scorbench_models.base.training_callbacks import Iteration

INTERVAL_LEVEL = 0.9
PROGRESS_INTERVAL_SECONDS = 0.1
WARM_UP_RATING_COUNT = 200
WARM_UP_ITEM_COUNT = 10

# The model class, hyperparameters and `needs_lists` of each warm-up in this process.
_completed_warm_ups: set[tuple[type, str, bool]] = set()


def evaluate_run(
    spec: Spec, dataset: Dataset, context: ExecutionContext = SINGLE_CORE_CONTEXT
) -> Run:
    """Execute a run in the current process, and return it with its metrics and artifacts.

    Args:
        spec: The run's request.
        dataset: The loaded data set, before the protocol's filters.
        context: The callbacks for progress and for the core count.

    Raises:
        Unavailable: Memory, time or data is insufficient, or a dependency is not installed.
        Diverged: The fit, or every tuning trial, diverged.
    """
    spec = spec.with_preflight(has_ratings=spec.protocol.has_explicit_ratings(dataset))
    split_started_at = perf_counter()
    split = spec.protocol.divide(dataset, spec.seed, spec.fold, spec.algorithm.model.reads_events)
    split_seconds = perf_counter() - split_started_at
    check_split_supported(spec.algorithm.model, split)
    scorer = Scorer(spec, split)
    scorer.metrics["split_seconds"] = split_seconds
    with scorer.measure_time("compile"):
        _warm_up_model(spec)
    tuned_settings: Config = {}
    settings_at_bounds: list[str] = []
    if spec.tuning.space:
        tuning_result = _tune_model(scorer, context)
        tuned_settings = tuning_result.best_settings
        settings_at_bounds = tuning_result.settings_at_bounds

    # Unless the user has fixed `threads`, the final model uses the idle cores too.
    get_core_count = None if spec.threads else context.get_core_count
    spec = replace(spec, threads=spec.threads or context.get_core_count())
    scorer.spec = spec
    model = spec.create_model(tuned_settings)
    _fit_model(model, scorer, context.report_progress)
    if spec.predicts_ratings:
        scorer.score_predictions(_predict_test_set(model, scorer))
    remarks = []
    if spec.needs_lists:
        context.report_progress("top-N")
        try:
            _evaluate_top_n(model, scorer, get_core_count)
        except Unavailable as error:
            if not spec.predicts_ratings:
                raise
            remarks.append(str(error))
    if spec.annotations:
        from scorbench.evaluation.annotations import add_annotations

        context.report_progress("annotations")
        with scorer.measure_time("annotation"):
            add_annotations(model, dataset.titles, split.noisy, scorer)
    return scorer.build_run(
        tuned_settings=to_json_compatible(tuned_settings),
        settings_at_bounds=settings_at_bounds,
        implementation=model.implementation_,
        remarks=remarks,
    )


def _warm_up_model(spec: Spec) -> None:
    """Fit the model of `spec` on synthetic data, so no import or JIT compilation is timed."""
    warm_up_key = (type(spec.algorithm.model), repr(spec.algorithm.settings), spec.needs_lists)
    if warm_up_key in _completed_warm_ups:
        return
    _completed_warm_ups.add(warm_up_key)
    users, items = np.divmod(np.arange(WARM_UP_RATING_COUNT), WARM_UP_ITEM_COUNT)
    ratings = 1 + (users + users * items) % 5
    frame = pd.DataFrame({"user": users, "item": items, "rating": ratings, "timestamp": items})
    # A model that fails on these ratings may still fit the real data. If not, it fails there.
    with suppress(Exception, SystemExit):
        model = spec.create_model().fit(frame)
        if spec.needs_lists:
            select_top_items(model, items[:1], 1)
        model.predict(users, items, items)


def _tune_model(scorer: Scorer, context: ExecutionContext) -> TuningResult:
    with scorer.measure_time("tuning"):
        result = tune_hyperparameters(scorer.spec, scorer.train, context)
    scorer.details["trials"] = [to_json_compatible(trial) for trial in result.trials]
    scorer.series[f"trials/validation_{result.metric_name}"] = [
        (index, trial["value"]) for index, trial in enumerate(result.trials) if "value" in trial
    ]
    return result


def _fit_model(model: Recommender, scorer: Scorer, report_progress: ProgressCallback) -> None:
    curve = LearningCurve(model, scorer.split)
    last_report_seconds = 0.0

    def on_iteration(iteration: Iteration) -> None:
        nonlocal last_report_seconds
        if iteration.seconds > last_report_seconds + PROGRESS_INTERVAL_SECONDS:
            report_progress(f"iteration {iteration.number:,}")
            last_report_seconds = iteration.seconds
        curve.record_iteration(iteration)

    report_progress("fitting")
    wall_start_seconds = perf_counter()
    cpu_start_seconds = process_time()
    model.fit(scorer.train, on_iteration=on_iteration, will_score=curve.should_record_point)
    wall_seconds = perf_counter() - wall_start_seconds
    cpu_seconds = process_time() - cpu_start_seconds
    extra_thread_seconds = max(cpu_seconds - wall_seconds, 0) if scorer.spec.threads > 1 else 0
    scorer.metrics |= {
        "fit_seconds": model.fit_seconds_,
        "fit_core_seconds": model.fit_seconds_ + extra_thread_seconds,
        "curve_seconds": curve.overhead_seconds,
        "conversion_seconds": wall_seconds - model.fit_seconds_ - curve.overhead_seconds,
    }
    if model.iterations_:
        scorer.metrics["iterations"] = model.iterations_
    curve.record_final_point()
    if curve.points:
        _record_curve(curve, scorer)


def _record_curve(curve: LearningCurve, scorer: Scorer) -> None:
    scorer.details["curve"] = curve.points
    for partition in ("train", "test"):
        scorer.series[f"curve/{partition}_rmse"] = [
            (point["iteration"], point[partition]["all"]) for point in curve.points
        ]
    tolerance = CONVERGENCE_TOLERANCE * scorer.train.scale.common_unit
    convergence_point = find_convergence_point(curve.points, tolerance)
    scorer.metrics["settled"] = convergence_point is not None
    scorer.metrics["baseline_rmse"] = curve.compute_baseline_rmse()
    if convergence_point is not None:
        for cost_unit in ("iteration", "updates", "seconds"):
            scorer.metrics[f"converged_at/{cost_unit}"] = convergence_point[cost_unit]


def _predict_test_set(model: Recommender, scorer: Scorer) -> pd.DataFrame:
    with scorer.measure_time("predict"):
        predictions = predict_test_set(model, scorer.split)
    table = build_prediction_table(scorer.split, predictions)
    predict_interval = getattr(model, "predict_interval", None)
    if predict_interval and scorer.split.history is None:
        time_arguments = [scorer.test.timestamps] if model.reads_time else []
        lower_bounds, upper_bounds = predict_interval(
            table["user"], table["item"], INTERVAL_LEVEL, *time_arguments
        )
        table["low"] = np.float32(lower_bounds)
        table["high"] = np.float32(upper_bounds)
    return table


def _evaluate_top_n(
    model: Recommender, scorer: Scorer, get_core_count: Callable[[], int] | None
) -> None:
    spec = scorer.spec
    if model.needs_list_fit and not spec.uses_raw_order:
        with scorer.measure_time("list_fit"):
            model.fit_list_model()

    def generate(relevance: RelevanceJudgments) -> Lists:
        return generate_lists(
            model, relevance, max(spec.cutoffs), spec.uses_raw_order, get_core_count
        )

    with scorer.measure_time("top_n"):
        scorer.score_lists(generate(scorer.relevance))
        if scorer.new_user_relevance is not None:
            scorer.score_new_user_lists(generate(scorer.new_user_relevance))
