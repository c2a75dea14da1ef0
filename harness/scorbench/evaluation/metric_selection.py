"""Selection of a run's metrics and tuning objective, and validation of custom metric names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from scorbench.evaluation.cutoffs import DEFAULT_CUTOFF, sort_cutoffs
from scorbench.evaluation.metrics import (
    BUILTIN_METRICS,
    NDCG,
    RMSE,
    ListMetric,
    Metric,
    find_metric,
)
from scorbench_models import InputError
from scorbench_models.runtime.errors import create_unknown_name_error

# The names of a run's tags, columns and built-in measurements.
RESERVED_NAME_PATTERN = re.compile(
    r"_(at|by)_|_(seconds|users|degree)$|^(n|rmse|interval)_|^("
    r"algorithm|artifacts|at_edge|baseline_rmse|changed|cold_share|credit|cutoffs|dataset"
    r"|dataset_label|definitions|experiments|extra_code|extras|fingerprint|fold|id|implementation"
    r"|iterations|key|label|metrics|note|outside|params|peak_memory_mb|protocol|reading|reads_time"
    r"|reason|remarks|repeat_share|reused|run_id|seed|series|settings|settled|source|split|status"
    r"|sweeps|synthetic|threads|tied_share|tuned|tuning|used_at|user|versions|window_end|window_start)$"
)


@dataclass(frozen=True)
class MetricSelection:
    """The metrics that a run computes, and the one that it is tuned on.

    Attributes:
        custom_metrics: The user's metrics, in addition to the built-in ones.
        requested_objective: The metric that `objective` names, or None for the default.
        cutoffs: The list lengths of the top-N metrics.
        predicts_ratings: Whether the run predicts ratings, or only ranks items.
    """

    custom_metrics: Sequence[Metric]
    requested_objective: Metric | None
    cutoffs: Sequence[int]
    predicts_ratings: bool

    @property
    def requests_list_metric(self) -> bool:
        """Whether the objective or a custom metric is a top-N metric."""
        requested_metrics = (self.requested_objective, *self.custom_metrics)
        return any(isinstance(metric, ListMetric) for metric in requested_metrics)

    @property
    def list_objective(self) -> ListMetric:
        """The primary top-N metric: the objective, or else nDCG at the primary cutoff."""
        if isinstance(self.requested_objective, ListMetric):
            return self.requested_objective
        return NDCG.with_cutoff(sort_cutoffs(self.cutoffs)[0])

    @property
    def tuning_metric(self) -> Metric:
        """The metric that tuning optimizes. It is a top-N metric if the run only ranks items."""
        if self.predicts_ratings:
            return self.requested_objective or RMSE
        return self.list_objective

    @property
    def has_default_tuning_metric(self) -> bool:
        """Whether `tuning_metric` is the same as without `objective` and `cutoffs`."""
        default_metric = RMSE if self.predicts_ratings else NDCG.with_cutoff(DEFAULT_CUTOFF)
        return self.tuning_metric.name == default_metric.name

    def list_applicable_metrics(self, has_ratings: bool) -> list[Metric]:
        """Return the built-in and custom metrics, with each top-N metric at every cutoff.

        Args:
            has_ratings: Whether the data has ratings. If not, metrics that need them are omitted.
        """
        metrics: list[Metric] = []
        for metric in (*BUILTIN_METRICS, *self.custom_metrics):
            if metric.needs_ratings and not has_ratings:
                continue
            if isinstance(metric, ListMetric):
                metrics += [metric.with_cutoff(cutoff) for cutoff in self.cutoffs]
            else:
                metrics.append(metric)
        return metrics

    def is_custom(self, metric: Metric) -> bool:
        """Return whether a metric is one of `custom_metrics`.

        Args:
            metric: The metric to test. A top-N metric must have its cutoff.
        """
        return find_metric(metric.name, self.custom_metrics) is not None


def resolve_objective(objective_name: str, custom_metrics: Sequence[Metric]) -> Metric | None:
    """Return the metric named `objective_name`, or None if that is empty.

    Args:
        objective_name: A metric name such as "mae" or "ndcg_at_10".
        custom_metrics: The user's metrics, which are searched after the built-in ones.

    Raises:
        InputError: No metric has that name.
    """
    metrics = (*BUILTIN_METRICS, *custom_metrics)
    objective = find_metric(objective_name, metrics)
    if objective or not objective_name:
        return objective
    valid_names = [
        metric.with_cutoff(DEFAULT_CUTOFF).name if isinstance(metric, ListMetric) else metric.name
        for metric in metrics
    ]
    raise create_unknown_name_error("objective", objective_name, valid_names)


def validate_metric_names(custom_metrics: Sequence[Metric]) -> None:
    """Raise `InputError` if a custom metric's name is a duplicate, malformed or reserved.

    Args:
        custom_metrics: The user's metrics.
    """
    all_names = [metric.name for metric in (*BUILTIN_METRICS, *custom_metrics)]
    for metric in custom_metrics:
        if (
            all_names.count(metric.name) > 1
            or not re.fullmatch(r"[A-Za-z]\w*", metric.name)
            or RESERVED_NAME_PATTERN.search(metric.name)
        ):
            raise InputError(
                f"Invalid metric name {metric.name!r}. Use a unique name of letters, digits and "
                "underscores that is not a column of runs.csv and contains neither _at_ nor _by_."
            )
