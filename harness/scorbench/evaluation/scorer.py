"""The scorer that converts a split's predictions and recommendations to a finished run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation.breakdowns import (
    HISTOGRAM_EDGES,
    ErrorBreakdown,
    bin_by_degree,
    compute_error_distribution,
    summarize_bins,
)
from scorbench.evaluation.data_summary import summarize_data
from scorbench.evaluation.description_builder import build_description
from scorbench.evaluation.metrics import (
    NEW_USER_PREFIX,
    RECALL,
    RMSE,
    ListMetric,
    Lists,
    Metric,
    RatingMetric,
)
from scorbench.evaluation.metrics.base import validate_finite
from scorbench.evaluation.metrics.rating import compute_errors
from scorbench.evaluation.record import (
    DETAILS_FILE,
    LISTS_FILE,
    NEW_USER_LISTS_FILE,
    PREDICTIONS_FILE,
    USERS_FILE,
    Run,
)
from scorbench.evaluation.relevance import RelevanceJudgments
from scorbench.evaluation.spec import Spec
from scorbench.evaluation.user_metrics import sum_by_user
from scorbench_models import InputError

DICTIONARY_ENCODED_COLUMNS = ["user", "item", "rating"]


class Scorer:
    """A collector of the metrics, curves and artifacts of one run.

    Args:
        spec: The run's request.
        split: The train set, the test set and any histories.

    Attributes:
        metrics: The value of each metric so far, by name.
        series: The (step, value) points of each curve, by name.
        details: The content of `details.json`.
    """

    def __init__(self, spec: Spec, split: TrainTestSplit) -> None:
        train = split.train
        test = split.test
        self.spec = spec
        self.split = split
        self.train = train
        self.test = test
        has_cold_user = (split.user_degrees == 0)[test.users]
        has_cold_item = (train.item_degrees == 0)[test.items]
        self._cold_mask = has_cold_user | has_cold_item
        self.metrics: dict[str, float] = {
            "n_train": len(train),
            "n_test": len(test),
            "cold_share": self._cold_mask.mean(),
        }
        if split.history is not None:
            self.metrics["n_history"] = len(split.history)
        if split.repeat_share is not None:
            self.metrics["repeat_share"] = split.repeat_share
        if split.tied_share is not None:
            self.metrics["tied_share"] = split.tied_share
        self.series: dict[str, list[tuple[int, float]]] = {}
        self.details: dict[str, Any] = {"data": summarize_data(train, test)}
        if split.window is not None:
            self.details["window"] = split.window._asdict()
        self._metric_definitions: dict[str, Any] = {}
        self._user_values: dict[str, pd.Series] = {}
        self._artifacts: dict[str, bytes] = {}

    @cached_property
    def relevance(self) -> RelevanceJudgments:
        """The ground truth of the top-N metrics."""
        return RelevanceJudgments(self.split, self.spec.relevant_from)

    @cached_property
    def new_user_relevance(self) -> RelevanceJudgments | None:
        """The ground truth for the new users, or None if there are none or the split is random."""
        if self.spec.protocol.split.is_random:
            return None
        relevance = RelevanceJudgments(self.split, self.spec.relevant_from, for_new_users=True)
        return relevance if len(relevance.users) else None

    @contextmanager
    def measure_time(self, stage_name: str) -> Iterator[None]:
        """Record the block's wall time as the metric `<stage_name>_seconds`, unless it raises.

        Args:
            stage_name: The prefix of the metric's name.
        """
        started_at = perf_counter()
        yield
        self.metrics[f"{stage_name}_seconds"] = perf_counter() - started_at

    def score_predictions(self, predictions: pd.DataFrame) -> None:
        """Record the rating metrics and their breakdowns, and store the predictions.

        Args:
            predictions: A table from `build_prediction_table`, optionally with the bounds `low`
                and `high` of each prediction interval.
        """
        errors = compute_errors(predictions)
        metric_selection = self.spec.metric_selection
        for metric in metric_selection.list_applicable_metrics(self.train.rated):
            if not isinstance(metric, RatingMetric):
                continue
            pair_values = metric.per_pair(predictions.copy(deep=False))
            self._record_metric(metric, metric.aggregate_values(pair_values))
            # Per-user values of a built-in metric can be recomputed from the stored predictions.
            if metric_selection.is_custom(metric):
                pair_values = _to_row_values(pair_values, len(predictions), metric)
                user_totals = sum_by_user(predictions["user"], pair_values)
                self._user_values[metric.name] = user_totals["total"] / user_totals["count"]
        self._record_error_breakdowns(errors)
        if "low" in predictions:
            is_covered = predictions["rating"].between(predictions["low"], predictions["high"])
            self.metrics["interval_coverage"] = is_covered.mean()
            self.metrics["interval_width"] = np.mean(predictions["high"] - predictions["low"])
        self._artifacts[PREDICTIONS_FILE] = predictions.to_parquet(
            index=False, use_dictionary=DICTIONARY_ENCODED_COLUMNS
        )

    def score_lists(self, lists: Lists) -> None:
        """Record the top-N metrics and their breakdowns, and store the recommendations.

        Args:
            lists: The recommendations for `relevance.users`, at the largest cutoff.
        """
        user_indices = self.relevance.users
        self.metrics["list_users"] = len(user_indices)
        self.metrics["test_users"] = int(np.count_nonzero(self.test.user_degrees))
        user_binnings = bin_by_degree("user_degree", self.split.user_degrees, user_indices)
        metric_selection = self.spec.metric_selection
        breakdowns = {}
        for metric in metric_selection.list_applicable_metrics(self.train.rated):
            if not isinstance(metric, ListMetric):
                continue
            value, user_values = metric.evaluate_lists(lists)
            self._record_metric(metric, value)
            if user_values is not None:
                user_values = _to_row_values(user_values, len(user_indices), metric)
                user_ids = self.train.user_ids.text[user_indices]
                self._user_values[metric.name] = pd.Series(user_values, user_ids)
                breakdowns[metric.name] = summarize_bins(user_binnings, user_values, metric.power)
        for cutoff, item_breakdown in self._compute_recall_by_item_degree(lists):
            breakdowns[RECALL.with_cutoff(cutoff).name] |= item_breakdown
        self.details["list_breakdowns"] = breakdowns
        objective_name = metric_selection.list_objective.name
        for bin_key, bin_summary in breakdowns.get(objective_name, {}).items():
            self.metrics[f"{objective_name}_by_{bin_key}"] = bin_summary["value"]
        self._artifacts[LISTS_FILE] = self.relevance.to_frame(lists).to_parquet(index=False)

    def score_new_user_lists(self, lists: Lists) -> None:
        """Record the top-N metrics of the new users, apart from those of the known users.

        Args:
            lists: The recommendations for `new_user_relevance.users`, at the largest cutoff.
        """
        relevance = self.new_user_relevance
        assert relevance is not None
        self.metrics[f"{NEW_USER_PREFIX}count"] = len(relevance.users)
        for metric in self.spec.metric_selection.list_applicable_metrics(self.train.rated):
            # A custom metric may be undefined for a user without a history.
            if isinstance(metric, ListMetric) and np.isfinite(value := metric(lists)):
                self.metrics[NEW_USER_PREFIX + metric.name] = value
        self._artifacts[NEW_USER_LISTS_FILE] = relevance.to_frame(lists).to_parquet(index=False)

    def build_run(self, **field_values: Any) -> Run:
        """Return the finished run with the recorded metrics, series and artifacts.

        Args:
            **field_values: Values for further fields of `Run`, such as `tuned_settings`.
        """
        artifacts = {DETAILS_FILE: json.dumps(self.details).encode(), **self._artifacts}
        if self._user_values:
            artifacts[USERS_FILE] = self._build_user_table().to_parquet(index=False)
        return Run.from_description(
            build_description(self.spec),
            metrics={name: float(value) for name, value in self.metrics.items()},
            metric_definitions=self._metric_definitions,
            series=self.series,
            artifacts=artifacts,
            **field_values,
        )

    def _record_metric(self, metric: Metric, value: float) -> None:
        validate_finite(metric, value)
        self.metrics[metric.name] = value
        if self.spec.metric_selection.is_custom(metric):
            self._metric_definitions[metric.name] = metric.get_definition()

    def _record_error_breakdowns(self, errors: np.ndarray) -> None:
        for subset_name, mask in (("warm", ~self._cold_mask), ("cold", self._cold_mask)):
            if mask.any():
                self.metrics[f"rmse_{subset_name}"] = RMSE.from_errors(errors[mask])
        bin_summaries = ErrorBreakdown(
            self.train, self.test, self.split.user_degrees
        ).summarize_errors(errors)
        for bin_key, bin_summary in bin_summaries.items():
            self.metrics[f"rmse_by_{bin_key}"] = bin_summary["rmse"]
            self.metrics[f"count_by_{bin_key}"] = bin_summary["count"]
        distribution = compute_error_distribution(errors, self.train.scale)
        for lower_edge, share in zip(HISTOGRAM_EDGES[:-1], distribution["histogram"], strict=True):
            self.metrics[f"error_share/from_{lower_edge:g}"] = share
        self.details["breakdowns"] = bin_summaries
        self.details["errors"] = distribution

    def _compute_recall_by_item_degree(
        self, lists: Lists
    ) -> Iterator[tuple[int, dict[str, dict[str, float]]]]:
        """Yield each cutoff, with the recall of `lists` over the pairs in each item degree bin."""
        relevant_interactions = self.relevance.relevant_interactions
        relevant_pairs = relevant_interactions.get_pair_keys()
        item_binnings = bin_by_degree(
            "item_degree", self.train.item_degrees, relevant_interactions.items
        )
        user_offsets = self.relevance.users[:, None] * self.train.n_items
        for cutoff in self.spec.cutoffs:
            recommended_pairs = user_offsets + lists.items[:, :cutoff]
            is_recommended = np.isin(relevant_pairs, recommended_pairs[lists.hits[:, :cutoff]])
            yield cutoff, summarize_bins(item_binnings, is_recommended)

    def _build_user_table(self) -> pd.DataFrame:
        degree_columns = {"user_degree": self.split.user_degrees, "n_test": self.test.user_degrees}
        test_users = pd.DataFrame(degree_columns, self.train.user_ids.text).query("n_test > 0")
        return test_users.assign(**self._user_values).rename_axis("user").reset_index()


def _to_row_values(values: ArrayLike, row_count: int, metric: Metric) -> np.ndarray:
    """Return `values` as floats, or raise `InputError` unless their shape is `(row_count,)`."""
    if np.shape(values) != (row_count,):
        raise InputError(
            f"The metric {metric.name} must return one value for each of its {row_count:,} rows, "
            f"not an array of shape {np.shape(values)}."
        )
    return np.asarray(values, dtype=float)
