import numpy as np
import pytest

from scorbench_models.scor.bayes.levels import MAX_LEVELS, MISCOVERAGE_RATES, RatingLevels


def test_from_ratings_assigns_one_level_per_discrete_rating():
    ratings = np.float32([1, 5, 5, 2.5, 5, 1])
    levels = RatingLevels.from_ratings(ratings)
    assert levels.means[levels.encode_ratings(ratings)] == pytest.approx(ratings)


@pytest.mark.parametrize("distribution", ["normal", "uniform", "exponential", "lognormal"])
def test_from_ratings_quantizes_continuous_ratings_with_small_error(distribution):
    ratings = getattr(np.random.default_rng(0), distribution)(size=20_000).astype(np.float32)
    ratings[:8000] = np.median(ratings)
    levels = RatingLevels.from_ratings(ratings)
    quantization_errors = levels.means[levels.encode_ratings(ratings)] - ratings
    assert len(levels.means) <= MAX_LEVELS
    assert np.var(quantization_errors) < 0.06 * ratings.var()


@pytest.mark.parametrize(
    ("target_coverage", "expected_coverage"), [(0.9, 0.94), (0.8, 0.79), (0.99, 1)]
)
def test_calibrate_tails_selects_nearest_attainable_coverage(target_coverage, expected_coverage):
    ratings = np.repeat([1, 2, 3, 4, 5], [15, 20, 30, 29, 6])
    levels = RatingLevels.from_ratings(ratings)
    exceedance = np.array([[0.85, 0.65, 0.35, 0.06]] * 3)
    tail = np.interp(1 - target_coverage, MISCOVERAGE_RATES, levels.calibrate_tails(exceedance))
    lower_bounds, upper_bounds = levels.compute_interval(exceedance, tail)
    assert np.mean((lower_bounds[0] <= ratings) & (ratings <= upper_bounds[0])) == expected_coverage
