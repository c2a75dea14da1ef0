"""Learning curves of train and test RMSE. They are only reported, and never affect training."""

from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation.breakdowns import ErrorBreakdown
from scorbench.evaluation.metrics import RMSE
from scorbench.evaluation.predictions import ModelInputs, get_model_inputs
from scorbench_models import Ratings, Recommender
from scorbench_models.base.biases import Biases
from scorbench_models.base.prediction import predict_by_index
from scorbench_models.base.training_callbacks import Iteration

MAX_TEST_SAMPLE_SIZE = 400_000
MIN_TRAIN_SAMPLE_SIZE = 10_000
MAX_TRAIN_SAMPLE_SIZE = 50_000
CONVERGENCE_TOLERANCE = 0.002  # In RMSE on the common 1-5 scale.
PAPER_ITERATIONS = (50, 700)  # The SCoR paper reports its accuracy after these iterations.

# "iteration", "updates", "seconds", and the RMSE by bin under "train" and "test".
CurvePoint = dict[str, Any]


class _EvaluationSample(NamedTuple):
    model_inputs: ModelInputs
    ratings: np.ndarray
    breakdown: ErrorBreakdown


class LearningCurve:
    """A recorder of the RMSE on fixed samples of the train and test sets during a fit.

    Args:
        model: The model that is being fitted.
        split: The train set and the test set. If it has histories, no point is recorded.

    Attributes:
        points: The recorded points, in iteration order.
        overhead_seconds: The time that `record_iteration` has spent on evaluation.
    """

    def __init__(self, model: Recommender, split: TrainTestSplit) -> None:
        self.points: list[CurvePoint] = []
        self.overhead_seconds = 0.0
        self._model = model
        self._train = split.train
        self._test = split.test
        self._has_histories = split.history is not None
        self._last_iteration: Iteration | None = None
        self._samples: dict[str, _EvaluationSample] = {}

    def should_record_point(self, iteration_number: int) -> bool:
        """Return whether to evaluate at `iteration_number`. Points are spaced geometrically.

        Args:
            iteration_number: The iteration, counted from 1.
        """
        if self._has_histories or not (self._model.predicts_ratings and self._train.rated):
            return False
        if iteration_number in PAPER_ITERATIONS:
            return True
        previous_number = self.points[-1]["iteration"] if self.points else 0
        return iteration_number >= self._model.curve_spacing * previous_number

    def record_iteration(self, iteration: Iteration) -> None:
        """Add a point for `iteration` if `should_record_point`. This is the `on_iteration` hook.

        Args:
            iteration: The iteration that has just completed.
        """
        self._last_iteration = iteration
        if self.should_record_point(iteration.number):
            started_at = perf_counter()
            self._add_point(iteration)
            self.overhead_seconds += perf_counter() - started_at

    def record_final_point(self) -> None:
        """Evaluate the fitted model as the last point: it may change after its last iteration."""
        if self._last_iteration and self.points:
            last_number = self._last_iteration.number
            self.points = [point for point in self.points if point["iteration"] < last_number]
            self._add_point(self._last_iteration._replace(seconds=self._model.fit_seconds_))

    def compute_baseline_rmse(self) -> float:
        """Return the bias baseline's RMSE on the test sample, as a model-independent target."""
        sample = _sample_interactions(self._test, MAX_TEST_SAMPLE_SIZE)
        predictions = Biases.from_ratings(self._train).score(sample.users, sample.items)
        return RMSE.from_errors(np.clip(predictions, *self._train.scale) - sample.values)

    def _add_point(self, iteration: Iteration) -> None:
        if not self._samples:
            train_size = min(MAX_TRAIN_SAMPLE_SIZE, max(len(self._test), MIN_TRAIN_SAMPLE_SIZE))
            self._samples["train"] = self._create_sample(self._train, train_size)
            self._samples["test"] = self._create_sample(self._test, MAX_TEST_SAMPLE_SIZE)
        point: CurvePoint = {
            "iteration": int(iteration.number),
            "updates": int(iteration.updates),
            "seconds": iteration.seconds,
        }
        for partition, sample in self._samples.items():
            errors = predict_by_index(self._model, *sample.model_inputs) - sample.ratings
            rmse_by_bin = sample.breakdown.compute_rmse(errors)
            point[partition] = {"all": RMSE.from_errors(errors), **rmse_by_bin}
        self.points.append(point)

    def _create_sample(self, interactions: Ratings, max_size: int) -> _EvaluationSample:
        sample = _sample_interactions(interactions, max_size)
        model_inputs = get_model_inputs(self._model, sample)
        return _EvaluationSample(model_inputs, sample.values, ErrorBreakdown(self._train, sample))


def find_convergence_point(points: list[CurvePoint], tolerance: float) -> CurvePoint | None:
    """Return the first point from which no doubling of the iterations changes the test RMSE.

    The distance to the final RMSE is not used, as it reaches zero in any run, however short.

    Args:
        points: The learning curve.
        tolerance: The largest change of the test RMSE that counts as no change.

    Returns:
        The point, or None if the curve has not converged.
    """
    iteration_numbers = np.array([point["iteration"] for point in points])
    test_rmses = np.array([point["test"]["all"] for point in points])
    convergence_point = None
    for start_index in np.flatnonzero(2 * iteration_numbers <= iteration_numbers[-1])[::-1]:
        end_index = np.searchsorted(iteration_numbers, 2 * iteration_numbers[start_index])
        if np.ptp(test_rmses[start_index : end_index + 1]) > tolerance:
            break
        convergence_point = points[start_index]
    return convergence_point


def _sample_interactions(interactions: Ratings, max_size: int) -> Ratings:
    if len(interactions) <= max_size:
        return interactions
    rng = np.random.default_rng(0)
    return interactions.take(rng.choice(len(interactions), max_size, replace=False))
