"""Significance tests for differences between models, within a data set and across data sets."""

from collections.abc import Iterable, Sequence
from math import exp, hypot, isnan, log, nan, sqrt
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

SIGNIFICANCE_LEVEL = 0.05
MIN_USERS = 20  # With fewer, the variance over users is too uncertain for a confidence interval.
MIN_SEEDS = 3  # Two seeds leave one degree of freedom, with which a test has almost no power.
MIN_WINDOWS = 3  # Of a backtest, for the same reason.
MIN_P_VALUE = 1e-16
# With fewer, Friedman's statistic is far from its reference distribution, and has no power.
MIN_DATASETS = 5


class Difference(NamedTuple):
    """The score of one model minus that of another, with an uncorrected 95% confidence interval.

    The interval covers the `variance_sources` of the runs' `Design`.

    Attributes:
        value: The difference of the two mean scores.
        low: The lower bound of the interval.
        high: The upper bound of the interval.
        p_value: The two-sided p-value after Holm's correction over the competitors passed to
            `compare_with_competitors`, or NaN unless the design `is_testable`.
    """

    value: float
    low: float
    high: float
    p_value: float

    @property
    def is_tested(self) -> bool:
        """Whether there were enough seeds and windows to compute `p_value`."""
        return not isnan(self.p_value)

    @property
    def is_significant(self) -> bool:
        """Whether `p_value` is below `SIGNIFICANCE_LEVEL`."""
        return self.p_value < SIGNIFICANCE_LEVEL


class Design(NamedTuple):
    """The replicates of a comparison, which determine the variance that can be estimated.

    Attributes:
        seeds: The seed of each run. The folds or windows of one seed repeat it.
        windows: The window index of each run of a backtest. Empty for any other split.
    """

    seeds: Sequence[int]
    windows: Sequence[int] = ()

    @property
    def has_enough_seeds(self) -> bool:
        """Whether there are at least `MIN_SEEDS` distinct seeds."""
        return len(set(self.seeds)) >= MIN_SEEDS

    @property
    def has_enough_windows(self) -> bool:
        """Whether there are at least `MIN_WINDOWS` distinct windows."""
        return len(set(self.windows)) >= MIN_WINDOWS

    @property
    def is_testable(self) -> bool:
        """Whether every source of variance can be estimated, as a p-value requires."""
        return self.has_enough_seeds and (self.has_enough_windows or not len(self.windows))

    @property
    def variance_sources(self) -> list[str]:
        """The sources that a confidence interval covers, among "users", "seeds" and "windows"."""
        sources = ["users"]
        if self.has_enough_seeds:
            sources.append("seeds")
        if self.has_enough_windows:
            sources.append("windows")
        return sources


class ModelScores(NamedTuple):
    """The runs of one model, reduced to the inputs of a paired test.

    Attributes:
        run_values: The metric of each run. A table cell is their mean.
        user_effects: The leave-one-user-out change in that mean, indexed by user id.
        window_user_effects: For each window of a backtest, its term of `user_effects`.
    """

    run_values: np.ndarray
    user_effects: pd.Series
    window_user_effects: Sequence[pd.Series] = ()


class FriedmanResult(NamedTuple):
    """The result of Friedman's test and of Nemenyi's post-hoc test.

    Attributes:
        p_value: Friedman's p-value, or None with fewer than three models, fewer than two data
            sets, or only ties.
        critical_difference: Nemenyi's critical difference, in units of RANK.
        has_enough_datasets: Whether there are at least `MIN_DATASETS` data sets.
    """

    p_value: float | None
    critical_difference: float
    has_enough_datasets: bool


class _StandardError(NamedTuple):
    """The standard error of a difference from one source: the users, seeds or windows."""

    value: float
    degrees_of_freedom: int


def summarize_runs(
    run_totals: Iterable[pd.DataFrame], power: float, windows: Sequence[int] = ()
) -> ModelScores:
    """Return the metric of each run, and the leave-one-user-out changes of their mean.

    Args:
        run_totals: For each run, the `total` and `count` of each of at least two users.
        power: The exponent in the metric of a run, `(sum(total) / sum(count)) ** power`.
        windows: The window index of each run of a backtest. Empty for any other split.
    """
    run_values = []
    run_effects = []
    for totals in run_totals:
        user_totals = totals["total"].to_numpy(np.float64)
        user_counts = totals["count"].to_numpy()
        run_total = user_totals.sum()
        sample_count = user_counts.sum()
        run_value = (run_total / sample_count) ** power
        values_without_user = ((run_total - user_totals) / (sample_count - user_counts)) ** power
        run_values.append(run_value)
        run_effects.append(pd.Series(values_without_user - run_value, totals.index))
    run_count = len(run_values)
    window_user_effects = [
        _sum_user_effects([run_effects[index] for index in run_indices]) / run_count
        for run_indices in _group_run_indices(windows)
    ]
    user_effects = _sum_user_effects(run_effects) / run_count
    return ModelScores(np.array(run_values), user_effects, window_user_effects)


def compare_with_competitors(
    model: ModelScores,
    competitors: Sequence[ModelScores],
    seeds: Sequence[int],
    windows: Sequence[int] = (),
) -> list[Difference]:
    """Return `model` minus each of `competitors`, with Holm's correction over those comparisons.

    Args:
        model: The scores of the model under test.
        competitors: The scores of other models, with runs on the same splits in the same order.
        seeds: The seed of each run. The folds or windows of one seed repeat it.
        windows: The window index of each run of a backtest, as passed to `summarize_runs`.
    """
    design = Design(seeds, windows)
    differences = [_compare_pair(model, competitor, design) for competitor in competitors]
    p_values = apply_holm_correction(np.array([difference.p_value for difference in differences]))
    return [
        difference._replace(p_value=float(p_value))
        for difference, p_value in zip(differences, p_values, strict=True)
    ]


def apply_holm_correction(p_values: np.ndarray) -> np.ndarray:
    """Return the p-values adjusted by Holm's step-down method, in their original order.

    Args:
        p_values: The unadjusted p-values of one family of tests.
    """
    sort_indices = np.argsort(p_values)
    multipliers = np.arange(len(p_values), 0, -1)
    adjusted_p_values = np.empty(len(p_values))
    adjusted_p_values[sort_indices] = np.maximum.accumulate(p_values[sort_indices] * multipliers)
    return np.minimum(adjusted_p_values, 1)


def run_friedman_test(scores: np.ndarray) -> FriedmanResult:
    """Test whether the ranks of the models differ across data sets.

    Args:
        scores: The scores of two or more models (rows) on distinct data sets (columns).
    """
    from scipy import stats  # Slow to import.

    model_count, dataset_count = scores.shape
    is_testable = model_count >= 3 and dataset_count >= 2 and np.ptp(scores, axis=0).any()
    p_value = float(stats.friedmanchisquare(*scores).pvalue) if is_testable else None
    quantile = stats.studentized_range.ppf(1 - SIGNIFICANCE_LEVEL, model_count, np.inf) / np.sqrt(2)
    rank_standard_error = np.sqrt(model_count * (model_count + 1) / (6 * dataset_count))
    return FriedmanResult(
        p_value, float(quantile * rank_standard_error), dataset_count >= MIN_DATASETS
    )


def _sum_user_effects(run_effects: Sequence[pd.Series]) -> pd.Series:
    """Sum `run_effects` by user id: a user who recurs in several splits is one sampling unit."""
    user_id_indexes = [effects.index for effects in run_effects]
    user_indices, user_ids = user_id_indexes[0].append(user_id_indexes[1:]).factorize()
    return pd.Series(np.bincount(user_indices, np.concatenate(run_effects)), user_ids).sort_index()


def _group_run_indices(windows: Sequence[int]) -> list[np.ndarray]:
    """Return the indices of each window's runs, in ascending order of the window."""
    return [np.flatnonzero(np.equal(windows, window)) for window in sorted(set(windows))]


def _compare_pair(model: ModelScores, competitor: ModelScores, design: Design) -> Difference:
    run_differences = model.run_values - competitor.run_values
    mean_difference = float(run_differences.mean())
    user_error = _estimate_user_error(model.user_effects, competitor.user_effects)
    standard_errors = [user_error]
    if design.has_enough_seeds:
        standard_errors.append(_estimate_cluster_error(run_differences, design.seeds))
    decompositions = [standard_errors]
    if design.has_enough_windows:
        # A few windows can agree by chance, so the wider of the two intervals applies.
        decompositions.append(_estimate_backtest_errors(model, competitor, design, user_error))
    half_width = max(_compute_half_width(errors, SIGNIFICANCE_LEVEL) for errors in decompositions)
    p_value = nan
    if design.is_testable:
        p_value = max(_compute_p_value(mean_difference, errors) for errors in decompositions)
    return Difference(
        mean_difference, mean_difference - half_width, mean_difference + half_width, p_value
    )


def _estimate_user_error(model_effects: pd.Series, competitor_effects: pd.Series) -> _StandardError:
    """Return the jackknife standard error of a difference, from leave-one-user-out effects."""
    effects = model_effects.sub(competitor_effects, fill_value=0).to_numpy()
    return _StandardError(sqrt((len(effects) - 1) * np.var(effects)), len(effects) - 1)


def _estimate_cluster_error(run_differences: np.ndarray, clusters: Sequence[int]) -> _StandardError:
    """Return the standard error of the mean of `run_differences`, clustered by seed or window.

    The folds of one seed share their model seed, so they are not independent replicates.
    """
    _, cluster_indices = np.unique(clusters, return_inverse=True)
    residual_sums = np.bincount(cluster_indices, run_differences - run_differences.mean())
    cluster_count = len(residual_sums)
    correction = cluster_count / (cluster_count - 1)
    variance = correction * np.sum(residual_sums**2) / len(run_differences) ** 2
    return _StandardError(sqrt(variance), cluster_count - 1)


def _estimate_backtest_errors(
    model: ModelScores, competitor: ModelScores, design: Design, user_error: _StandardError
) -> list[_StandardError]:
    """Return the standard errors from the windows, and from what different windows share.

    The variance of a mean over windows is their sample variance over their count, plus the mean
    covariance of two windows. The first term contains all noise that is specific to one window.
    Users and seeds therefore add only the covariance that they cause by recurring.
    """
    run_differences = model.run_values - competitor.run_values
    window_user_errors = map(
        _estimate_user_error, model.window_user_effects, competitor.window_user_effects, strict=True
    )
    window_user_variances = [error.value**2 for error in window_user_errors]
    standard_errors = [
        _estimate_cluster_error(run_differences, design.windows),
        _extract_shared_error(user_error, window_user_variances),
    ]
    if design.has_enough_seeds:
        residuals = run_differences.copy()
        run_groups = _group_run_indices(design.windows)
        for run_indices in run_groups:
            residuals[run_indices] -= residuals[run_indices].mean()
        seed_error = _estimate_cluster_error(residuals, design.seeds)
        scale = (1 + 1 / seed_error.degrees_of_freedom) / len(residuals) ** 2
        window_seed_variances = [scale * np.sum(residuals[indices] ** 2) for indices in run_groups]
        standard_errors.append(_extract_shared_error(seed_error, window_seed_variances))
    return standard_errors


def _extract_shared_error(
    total_error: _StandardError, window_variances: Sequence[float]
) -> _StandardError:
    """Return the square root of the mean covariance of two windows, or 0 if it is negative.

    `total_error` is that of the sum of the windows' terms, whose variances are `window_variances`.
    """
    window_count = len(window_variances)
    covariance_sum = total_error.value**2 - sum(window_variances)
    mean_covariance = covariance_sum * window_count / (window_count - 1)
    return total_error._replace(value=sqrt(max(mean_covariance, 0)))


def _compute_half_width(standard_errors: Sequence[_StandardError], level: float) -> float:
    """Return the half-width of Banerjee's interval at the significance level `level`.

    Each of `standard_errors` has its own t quantile. With Welch's pooled degrees of freedom, the
    false positive rate would exceed `level` when three seeds agree by chance.
    """
    return hypot(
        *(error.value * stdtrit(error.degrees_of_freedom, level / 2) for error in standard_errors)
    )


def _compute_p_value(mean_difference: float, standard_errors: Sequence[_StandardError]) -> float:
    """Return the two-sided significance level at which the half-width is `abs(mean_difference)`."""
    from scipy.optimize import brentq  # Slow to import.

    def compute_excess_width(log_level: float) -> float:
        return _compute_half_width(standard_errors, exp(log_level)) - abs(mean_difference)

    if compute_excess_width(0) >= 0:
        return 1.0
    if compute_excess_width(log(MIN_P_VALUE)) <= 0:
        return MIN_P_VALUE
    return exp(brentq(compute_excess_width, log(MIN_P_VALUE), 0))
