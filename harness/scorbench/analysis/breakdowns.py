"""The scores of a cell by rating class or degree class, averaged over its splits."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from scorbench.analysis.comparison import Cell
from scorbench.evaluation.record import Run

BREAKDOWN_NAMES = ("rating", "user_degree", "item_degree")
RATING_BIN_COUNT = 5  # The number of equal-width bins of a continuous rating scale.


class ClassScore(NamedTuple):
    """The value of a metric on one rating class or degree class.

    Attributes:
        name: A rating, a rating bin, or "low", "middle", "high", "bottom_tenth" or "top_tenth".
        position: The mean rating or mean degree of the class.
        sample_count: The number of test samples in the class.
        value: The value of the metric on those samples.
    """

    name: str
    position: float
    sample_count: float
    value: float


def compute_breakdown(
    cell: Cell, metric_name: str, breakdown_name: str
) -> dict[str | int, ClassScore]:
    """Average the per-class scores of the runs in `cell`.

    Args:
        cell: The runs of one model on one data set.
        metric_name: The metric to break down.
        breakdown_name: One of `BREAKDOWN_NAMES`.

    Returns:
        The scores in ascending order of `position`, under keys that are equal for all models.
        The result is empty if the breakdown was not measured.
    """
    run_scores_by_class = defaultdict(list)
    for run in cell.runs:
        for run_score in _read_class_scores(run, metric_name, breakdown_name):
            run_scores_by_class[_get_class_key(run, run_score.name)].append(run_score)
    mean_scores = {key: _average_scores(scores) for key, scores in run_scores_by_class.items()}
    return dict(sorted(mean_scores.items(), key=lambda pair: pair[1].position))


def _read_class_scores(run: Run, metric_name: str, breakdown_name: str) -> list[ClassScore]:
    rating_records = {
        class_path: record | {"value": record[metric_name]}
        for class_path, record in run.details.get("breakdowns", {}).items()
        if metric_name in record
    }
    records = rating_records or run.details.get("list_breakdowns", {}).get(metric_name, {})
    scores = []
    for class_path, record in records.items():
        stored_breakdown_name, _, class_name = class_path.partition("/")
        if stored_breakdown_name == breakdown_name:
            scores.append(
                ClassScore(class_name, record["position"], record["count"], record["value"])
            )
    return scores


def _average_scores(scores: list[ClassScore]) -> ClassScore:
    numeric_fields = [(score.position, score.sample_count, score.value) for score in scores]
    return ClassScore(scores[0].name, *np.mean(numeric_fields, axis=0).tolist())


def _get_class_key(run: Run, class_name: str) -> str | int:
    """Return the bin index if `class_name` is a rating bin of `run`, and else `class_name`.

    A continuous scale, and therefore the bounds of its bins, can differ between splits. The stored
    format has those bounds only in the key of the bin, as "<lower bound> to <upper bound>".
    """
    lower_bound, separator, _ = class_name.partition(" to ")
    if not separator:
        return class_name
    min_rating, max_rating = run.details["data"]["scale"]
    return round(RATING_BIN_COUNT * (float(lower_bound) - min_rating) / (max_rating - min_rating))
