"""Evaluation metrics. They score predictions or top-N recommendations, and never access a model."""

import re
from collections.abc import Iterable

from scorbench.evaluation.metrics.base import ListMetric, Lists, Metric, RatingMetric
from scorbench.evaluation.metrics.ranking import LIST_METRICS, NDCG, RECALL
from scorbench.evaluation.metrics.rating import MAE, RMSE
from scorbench.evaluation.record import Run

__all__ = ["MAE", "NDCG", "RECALL", "RMSE", "ListMetric", "Lists", "Metric", "RatingMetric"]

BUILTIN_METRICS: tuple[Metric, ...] = (RMSE, MAE, *LIST_METRICS)
# The prefix of a top-N metric's value on the users who have no training data and no history.
NEW_USER_PREFIX = "new_users/"
# Logged values that have no metric object. All other such values are better when lower.
HIGHER_IS_BETTER_NAMES = ("interval_coverage", "noisy_users/auc")


def split_metric_name(name: str) -> tuple[str, int]:
    """Return the base name and the cutoff of a metric name. This inverts `with_cutoff`.

    Args:
        name: A name such as "ndcg_at_10". Its cutoff is 0 unless it ends in one.
    """
    base_name, separator, suffix = name.rpartition("_at_")
    if not separator:
        return name, 0
    return base_name, int(suffix) if suffix.isdecimal() else 0


def find_metric(name: str, metrics: Iterable[Metric] = BUILTIN_METRICS) -> Metric | None:
    """Return the metric in `metrics` that is named `name`, or None if there is none.

    Args:
        name: The metric's name. That of a top-N metric must include its cutoff.
        metrics: The metrics to search, with top-N metrics not bound to a cutoff.
    """
    base_name, cutoff = split_metric_name(name)
    for metric in metrics:
        if not isinstance(metric, ListMetric):
            if metric.name == name:
                return metric
        elif metric.name == base_name and cutoff:
            return metric.with_cutoff(cutoff)
    return None


def resolve_metric(name: str, runs: Iterable[Run] = ()) -> Metric:
    """Return a metric object for the name of any logged value.

    Args:
        name: The name of a built-in metric, a custom metric, or one bin of a breakdown. Any other
            value, such as a duration, is better when lower.
        runs: The runs whose stored definitions describe the custom metrics.
    """
    if bin_match := re.fullmatch(r"(.+)_by_\w+/.+", name):
        overall_metric = resolve_metric(bin_match[1], runs)
        return Metric(name, higher_is_better=overall_metric.higher_is_better)
    if name.startswith(NEW_USER_PREFIX):
        known_user_metric = resolve_metric(name.removeprefix(NEW_USER_PREFIX), runs)
        return Metric(
            name,
            label=f"{known_user_metric.label} of new users",
            higher_is_better=known_user_metric.higher_is_better,
        )
    if name in HIGHER_IS_BETTER_NAMES:
        return Metric(name, higher_is_better=True)
    if builtin_metric := find_metric(name):
        return builtin_metric
    for run in runs:
        if name in run.metric_definitions:
            return Metric(name, **run.metric_definitions[name])
    return Metric(name)
