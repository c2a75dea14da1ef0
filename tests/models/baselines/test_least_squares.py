"""Tests of `ALS`, `ALSWR` and `ALSCoord` against dense least-squares references."""

import numpy as np
import pytest

from scorbench_models.baselines import ALS, ALSWR, ALSCoord
from scorbench_models.baselines.factors import initialize_factors
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame()


def solve_ridge_regression(design_matrix, targets, regularization):
    gram = design_matrix.T @ design_matrix + np.diag(regularization)
    return np.linalg.solve(gram, design_matrix.T @ targets)


def test_als_item_factors_satisfy_explicit_normal_equations():
    """`ALS` relies on undocumented behavior: `implicit` does not merge duplicate CSR entries."""
    model = ALS(dimensions=4, penalty=2.0).fit(FRAME)
    train = model.train_
    # The stored user factors absorb the full rescaling, which the loss splits between both.
    user_factors = model.user_factors_ / np.sqrt(5)
    item_factors = model.item_factors_ * np.sqrt(5)
    for item in range(train.n_items):
        item_mask = train.items == item
        design_matrix = user_factors[train.users[item_mask]]
        expected = solve_ridge_regression(design_matrix, train.values[item_mask], [2.0] * 4)
        np.testing.assert_allclose(item_factors[item], expected, atol=1e-3)


def test_als_wr_item_parameters_satisfy_normal_equations():
    model = ALSWR(dimensions=5, iterations=3, penalty=0.05, damping=2.0, threads=2).fit(FRAME)
    train = model.train_
    for item in range(train.n_items):
        item_mask = train.items == item
        users = train.users[item_mask]
        expected = solve_ridge_regression(
            np.column_stack([model.user_factors_[users], np.ones(len(users))]),
            train.values[item_mask] - model.user_biases_[users],
            [0.05 * len(users) + 2] * 5 + [2],
        )
        actual = [*model.item_factors_[item], model.item_biases_[item]]
        np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("weighted_penalty", [True, False])
def test_als_coord_matches_dense_coordinate_descent(weighted_penalty):
    model = ALSCoord(
        dimensions=3,
        iterations=2,
        inner_iterations=2,
        penalty=0.1,
        weighted_penalty=weighted_penalty,
    ).fit(FRAME)
    ratings = model.train_.matrix.toarray()
    is_rated = ratings > 0
    user_count, item_count = ratings.shape
    user_factors = np.zeros((3, user_count))
    item_factors = initialize_factors(np.random.default_rng(0), 0.1, 3, item_count).astype(float)
    item_factors[0] = 1
    user_regularization = 0.1 * is_rated.sum(axis=1) if weighted_penalty else 0.1
    item_regularization = 0.1 * is_rated.sum(axis=0) if weighted_penalty else 0.1
    for dimension in [0, 1, 2] * 2:
        user_factor = user_factors[dimension]
        item_factor = item_factors[dimension]
        errors = ratings - user_factors.T @ item_factors
        residuals = is_rated * (errors + np.outer(user_factor, item_factor))
        for _ in range(2):
            user_curvatures = is_rated @ item_factor**2 + user_regularization
            user_factor[:] = residuals @ item_factor / user_curvatures
            item_curvatures = user_factor**2 @ is_rated + item_regularization
            item_factor[:] = user_factor @ residuals / item_curvatures
    actual = model.score_all(np.arange(user_count))
    np.testing.assert_allclose(actual, user_factors.T @ item_factors, atol=1e-3)
