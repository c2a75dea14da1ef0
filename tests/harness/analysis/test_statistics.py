"""Tests of the paired test over users, seeds and windows, Holm's correction and Friedman's test."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from scorbench.analysis.statistics import (
    SIGNIFICANCE_LEVEL,
    ModelScores,
    apply_holm_correction,
    compare_with_competitors,
    run_friedman_test,
    summarize_runs,
)
from scorbench.evaluation.user_metrics import sum_by_user

USER_COUNT = 50
TRIAL_COUNT = 400
USER_INDEX = pd.RangeIndex(USER_COUNT)


def summarize_errors(user_ids, errors_by_run):
    """Return the `ModelScores` of RMSE for `errors_by_run`, whose arrays align with `user_ids`."""
    run_totals = [sum_by_user(pd.Series(user_ids), errors**2) for errors in errors_by_run]
    return summarize_runs(run_totals, 0.5)


def sample_model_scores(rng, seeds, user_std=1.0, seed_std=1.0):
    """Return random `ModelScores` with an expected mean of 0, and a run for each of `seeds`.

    `user_std` and `seed_std` are the standard deviations of the mean due to users and to seeds.
    """
    user_terms = rng.normal(0, user_std * USER_COUNT**0.5, USER_COUNT)
    seed_terms = rng.normal(0, seed_std, (max(seeds) + 1, 1))[seeds]
    noise = rng.normal(size=(len(seeds), USER_COUNT))
    user_scores = user_terms + seed_terms + noise  # Shape: (run count, user count).
    run_values = user_scores.mean(axis=1)
    user_effects = (run_values.mean() - user_scores.mean(axis=0)) / (USER_COUNT - 1)
    return ModelScores(run_values, pd.Series(user_effects, USER_INDEX))


def assert_rate_within_significance_level(is_false_positive):
    binomial_test = stats.binomtest(
        sum(is_false_positive), len(is_false_positive), SIGNIFICANCE_LEVEL, "greater"
    )
    assert binomial_test.pvalue > 0.05


def test_summarize_runs_returns_leave_one_user_out_changes_of_mean():
    first_totals = sum_by_user(pd.Series(["a", "b", "a"]), np.array([1.0, 4.0, 9.0]))
    second_totals = sum_by_user(pd.Series(["b", "c"]), np.array([1.0, 25.0]))
    scores = summarize_runs([first_totals, second_totals], 0.5)
    assert scores.run_values == pytest.approx(np.sqrt([14 / 3, 13]))
    actual_means = (scores.run_values.mean() + scores.user_effects).to_dict()
    expected_means = {
        "a": np.sqrt([4, 13]).mean(),
        "b": np.sqrt([5, 25]).mean(),
        "c": np.sqrt([14 / 3, 1]).mean(),
    }
    assert actual_means == pytest.approx(expected_means)


@pytest.mark.parametrize("seed_count", [3, 10])
def test_compare_with_competitors_equals_t_test_over_users_without_seed_variance(seed_count):
    model_values, competitor_values = np.random.default_rng(0).normal(size=(2, USER_COUNT))
    model, competitor = (
        summarize_runs([pd.DataFrame({"total": values, "count": 1})] * seed_count, 1)
        for values in (model_values, competitor_values)
    )
    (difference,) = compare_with_competitors(model, [competitor], range(seed_count))
    expected = stats.ttest_rel(model_values, competitor_values)
    assert difference.p_value == pytest.approx(expected.pvalue)
    assert (difference.low, difference.high) == pytest.approx(expected.confidence_interval())


@pytest.mark.parametrize("fold_count", [1, 5])
def test_compare_with_competitors_equals_t_test_over_seeds_without_user_variance(fold_count):
    model_values, competitor_values = np.random.default_rng(0).normal(size=(2, 4, fold_count))
    user_effects = pd.Series(np.zeros(30))
    model = ModelScores(model_values.ravel(), user_effects)
    competitor = ModelScores(competitor_values.ravel(), user_effects)
    (difference,) = compare_with_competitors(model, [competitor], np.repeat(range(4), fold_count))
    expected = stats.ttest_rel(model_values.mean(axis=1), competitor_values.mean(axis=1))
    assert difference.p_value == pytest.approx(expected.pvalue)
    assert (difference.low, difference.high) == pytest.approx(expected.confidence_interval())


def test_compare_with_competitors_reports_small_paired_difference_as_significant():
    user_ids = np.repeat(np.arange(300), 10)
    errors = np.random.default_rng(0).normal(size=3000)
    model = summarize_errors(user_ids, [errors] * 3)
    worse_model = summarize_errors(user_ids, [errors * 1.002] * 3)
    equal_model = summarize_errors(user_ids, [errors] * 3)
    margin, zero_margin = compare_with_competitors(model, [worse_model, equal_model], range(3))
    assert margin.value == pytest.approx(-0.002 * np.sqrt(np.mean(errors**2)))
    assert margin.low < margin.value < margin.high < 0
    assert margin.is_significant
    assert zero_margin == (0, 0, 0, 1)


@pytest.mark.parametrize("seeds", [[0], [0, 1], [7] * 5, [0, 0, 1, 1]])
def test_compare_with_competitors_returns_no_p_value_below_three_seeds(seeds):
    user_ids = np.arange(300)
    errors = np.random.default_rng(0).normal(size=300)
    model = summarize_errors(user_ids, [errors] * len(seeds))
    competitor = summarize_errors(user_ids, [errors * 2] * len(seeds))
    (difference,) = compare_with_competitors(model, [competitor], seeds)
    assert difference.low < difference.value < difference.high < 0
    assert not difference.is_tested
    assert not difference.is_significant


@pytest.mark.parametrize("seeds", [[0, 1, 2], [0, 1, 2, 3, 4], [0, 1, 2] * 5])
@pytest.mark.parametrize(("user_std", "seed_std"), [(1, 0), (1, 1), (1, 4), (0, 1)])
def test_compare_with_competitors_limits_false_positive_rate_for_equal_models(
    seeds, user_std, seed_std
):
    rng = np.random.default_rng(0)
    false_positives = []
    for _ in range(TRIAL_COUNT):
        model = sample_model_scores(rng, seeds, user_std, seed_std)
        competitor = sample_model_scores(rng, seeds, user_std, seed_std)
        (difference,) = compare_with_competitors(model, [competitor], seeds)
        false_positives.append(difference.is_significant)
    assert_rate_within_significance_level(false_positives)


def test_compare_with_competitors_limits_false_positive_rate_for_correlated_errors():
    rng = np.random.default_rng(1)
    user_ids = np.repeat(np.arange(100), 30)
    false_positive_count = 0
    for _ in range(40):
        model = summarize_errors(user_ids, [rng.normal(size=100)[user_ids]] * 3)
        competitor = summarize_errors(user_ids, [rng.normal(size=100)[user_ids]] * 3)
        (difference,) = compare_with_competitors(model, [competitor], range(3))
        false_positive_count += difference.is_significant
    # The expected count is 2. Treating the ratings of a user as independent would give about 29.
    assert false_positive_count <= 5


@pytest.mark.parametrize("model_count", [2, 3, 8])
@pytest.mark.parametrize("seed_std", [0, 4])
def test_compare_with_competitors_limits_false_positive_rate_after_selecting_best(
    model_count, seed_std
):
    rng = np.random.default_rng(0)
    seeds = [0, 1, 2]
    false_winner_flags = []
    false_exclusion_flags = []
    for _ in range(TRIAL_COUNT):
        models = [sample_model_scores(rng, seeds, seed_std=seed_std) for _ in range(model_count)]
        best_model = min(models, key=lambda model: model.run_values.mean())
        competitors = [model for model in models if model is not best_model]
        margins = compare_with_competitors(best_model, competitors, seeds)
        false_winner_flags.append(all(margin.is_significant for margin in margins))
        false_exclusion_flags.append(best_model is not models[0] and margins[0].is_significant)
    assert_rate_within_significance_level(false_winner_flags)
    assert_rate_within_significance_level(false_exclusion_flags)


def compare_backtest_with_zero(scores, windows=None):
    """Return the difference from 0 of `scores`, whose shape is (seeds, windows, users).

    The test receives `windows`, which by default is the window index of each run.
    """
    seed_count, window_count, user_count = scores.shape
    seeds = np.repeat(range(seed_count), window_count).tolist()
    run_windows = list(range(window_count)) * seed_count
    # For a mean, each user's effect has a closed form.
    effects = (scores.mean(axis=2, keepdims=True) - scores) / (user_count - 1)
    window_effects = effects.mean(axis=0) / window_count
    model = ModelScores(
        scores.mean(axis=2).ravel(),
        pd.Series(window_effects.sum(axis=0)),
        list(map(pd.Series, window_effects)),
    )
    zeros = pd.Series(np.zeros(user_count))
    competitor = ModelScores(np.zeros(len(seeds)), zeros, [zeros] * window_count)
    test_windows = run_windows if windows is None else windows
    return compare_with_competitors(model, [competitor], seeds, test_windows)[0]


def sample_backtest_scores(rng, window_std=0, user_std=0, seed_std=0):
    """Return per-user scores with an expected mean of 0, for three seeds and three windows."""
    return (
        rng.normal(0, window_std, (3, 1))
        + rng.normal(0, user_std, USER_COUNT)
        + rng.normal(0, seed_std, (3, 1, 1))
        + rng.normal(size=(3, USER_COUNT))
    )


def test_summarize_runs_splits_user_effects_by_window():
    early_totals = sum_by_user(pd.Series(["a", "b"]), np.array([1.0, 3.0]))
    late_totals = sum_by_user(pd.Series(["b", "c"]), np.array([0.0, 8.0]))
    scores = summarize_runs([late_totals, early_totals] * 2, 1, windows=[5, 2, 5, 2])
    actual_effects = [effects.to_dict() for effects in scores.window_user_effects]
    assert actual_effects == [{"a": 0.5, "b": -0.5}, {"b": 2, "c": -2}]
    assert scores.user_effects.to_dict() == {"a": 0.5, "b": 1.5, "c": -2}


def test_compare_with_competitors_equals_t_test_over_windows_if_they_share_no_noise():
    window_means = np.array([0.3, 0.1, 0.45, 0.2])
    scores = np.zeros((3, 4, 8)) + window_means[:, None]
    # The noise of each window is in its own users, so the window means already contain it.
    scores += 0.01 * np.kron(np.eye(4), [1, -1])
    difference = compare_backtest_with_zero(scores)
    expected = stats.ttest_1samp(window_means, 0)
    assert difference.p_value == pytest.approx(expected.pvalue)
    assert (difference.low, difference.high) == pytest.approx(expected.confidence_interval())


@pytest.mark.parametrize(("shape", "quantile"), [((USER_COUNT,), 2.009575), ((3, 1, 1), 4.302653)])
def test_compare_with_competitors_adds_users_and_seeds_that_all_windows_share(shape, quantile):
    window_means = np.array([0.3, 0.1, 0.5])
    shared_terms = np.random.default_rng(0).normal(size=shape)
    scores = np.zeros((3, 3, USER_COUNT)) + window_means[:, None] + shared_terms
    difference = compare_backtest_with_zero(scores)
    expected_half_width = np.hypot(
        4.302653 * stats.sem(window_means), quantile * stats.sem(shared_terms.ravel())
    )
    assert difference.high - difference.value == pytest.approx(expected_half_width)


def test_compare_with_competitors_keeps_user_interval_if_windows_agree_by_chance():
    scores = sample_backtest_scores(np.random.default_rng(0))
    scores += 0.05 - scores.mean(axis=2, keepdims=True)
    difference = compare_backtest_with_zero(scores)
    assert difference == compare_backtest_with_zero(scores, windows=[])
    assert not difference.is_significant


def test_compare_with_competitors_limits_false_positive_rate_if_lead_varies_by_window():
    rng = np.random.default_rng(0)
    trials = [sample_backtest_scores(rng, 0.5) for _ in range(TRIAL_COUNT)]
    assert_rate_within_significance_level(
        [compare_backtest_with_zero(scores).is_significant for scores in trials]
    )
    control_flags = [compare_backtest_with_zero(scores, []).is_significant for scores in trials]
    assert np.mean(control_flags) > 0.4


def test_compare_with_competitors_limits_false_positive_rate_with_all_sources_of_variance():
    rng = np.random.default_rng(0)
    trials = [sample_backtest_scores(rng, 0.3, 1.5, 0.3) for _ in range(TRIAL_COUNT)]
    assert_rate_within_significance_level(
        [compare_backtest_with_zero(scores).is_significant for scores in trials]
    )


@pytest.mark.parametrize("shape", [(3, 1), (3, 2), (1, 3), (2, 6)])
def test_compare_with_competitors_returns_no_p_value_below_three_windows_or_seeds(shape):
    difference = compare_backtest_with_zero(np.random.default_rng(0).normal(5, size=(*shape, 30)))
    assert 0 < difference.low < difference.high
    assert not difference.is_tested


def test_apply_holm_correction_returns_adjusted_p_values_in_input_order():
    actual = apply_holm_correction(np.array([0.04, 0.01, 0.03, 0.6]))
    assert actual == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_run_friedman_test_returns_p_value_and_critical_difference():
    result = run_friedman_test(np.tile([[1.0], [2.0], [3.0]], 6))
    # The chi-squared statistic is 12, with 2 degrees of freedom.
    assert result.p_value == pytest.approx(np.exp(-12 / 2))
    assert result.critical_difference == pytest.approx(2.343 * np.sqrt(12 / 36), abs=1e-3)
    assert result.has_enough_datasets


def test_run_friedman_test_returns_no_p_value_for_two_models():
    result = run_friedman_test(np.tile([[1.0], [2.0]], 4))
    assert result.p_value is None
    assert not result.has_enough_datasets
