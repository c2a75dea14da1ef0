"""Tests of `score_queries` and `score_similar_items` in the rating baselines."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from scorbench_models import BayesSCoR, ERSCoR, InputError
from scorbench_models.baselines.als_coord import ALSCoord
from scorbench_models.baselines.als_wr import ALSWR
from scorbench_models.baselines.bias_sgd2 import BiasSGD2
from scorbench_models.baselines.dtec import DTEC
from scorbench_models.baselines.enriched_ae import EnrichedAE
from scorbench_models.baselines.fold_in import solve_ridge_regressions
from scorbench_models.baselines.knn import ItemItem, UserUser
from scorbench_models.baselines.myfm_fold_in import compute_expected_latent_scores
from scorbench_models.baselines.myfm_svdpp import MyFM, TimedMyFM
from scorbench_models.baselines.p_mean import PMean
from scorbench_models.baselines.rbm import RBM
from scorbench_models.baselines.slope_one import SlopeOne
from scorbench_models.baselines.surprise_factors import NMF, SGD, SVDPP, BiasSGD
from scorbench_models.baselines.ui2vec import UI2vec
from scorbench_models.data.queries import build_queries
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame(150, 40, 25).assign(timestamp=lambda frame: 100 * frame.index)
IS_HELD_OUT = FRAME["user"].str[1:].astype(int) < 30
IS_TEST = IS_HELD_OUT & (FRAME.groupby("user").cumcount() >= 17)
DUPLICATE_ITEM_RATINGS = FRAME[~IS_HELD_OUT & (FRAME["item"] == "i7")].assign(item="duplicate")
TRAIN = pd.concat([FRAME[~IS_HELD_OUT], DUPLICATE_ITEM_RATINGS])
HISTORIES = FRAME[IS_HELD_OUT & ~IS_TEST]
TEST = FRAME[IS_TEST]

# These compute a training user's scores from the history alone, so their fold-in is exact.
EXACT_MODELS = {
    "p_mean": PMean(),
    "p_mean_undamped": PMean(damping=0),
    "user_user": UserUser(neighbours=20),
    "user_user_blocked_mean": UserUser(implementation="blocked", centre="mean"),
    "item_item": ItemItem(neighbours=10),
    "item_item_blocked_mean": ItemItem(implementation="blocked", centre="mean"),
    "slope_one": SlopeOne(),
    "rbm": RBM(iterations=10),
    "enriched_ae": EnrichedAE(),
    "ui2vec": UI2vec(neighbours=10),
}
ESTIMATED_MODELS = {
    "als_wr": ALSWR(),
    "als_coord": ALSCoord(),
    "als_coord_unweighted": ALSCoord(weighted_penalty=False, penalty=3, dimensions=4),
    "sgd": SGD(),
    "bias_sgd": BiasSGD(),
    "bias_sgd2": BiasSGD2(),
    "svdpp": SVDPP(dimensions=8),
    "nmf": NMF(),
    "dtec": DTEC(base=ERSCoR(iterations=50)),
    "dtec_als_wr": DTEC(base=ALSWR()),
    "dtec_bayes_scor": DTEC(base=BayesSCoR(tolerance=0.05)),
    "myfm": MyFM(iterations=30, dimensions=4, burn_in=0.5),
    "myfm_probit": MyFM(iterations=30, dimensions=4, burn_in=0.5, ordered_probit=True),
    "myfm_time": TimedMyFM(iterations=30, dimensions=4, burn_in=0.5),
}
MODELS = EXACT_MODELS | ESTIMATED_MODELS


@cache
def get_fitted_model(name):
    if name.startswith("myfm"):
        pytest.importorskip("myfm")
    return MODELS[name].with_settings().fit(TRAIN)


def compute_fold_in_rmse(model):
    predictions = model.recommend(n=100, raw=True, histories=HISTORIES)
    pairs = TEST.merge(predictions, on=["user", "item"], suffixes=("", "_predicted"))
    assert len(pairs) == len(TEST)
    return np.sqrt(np.mean((pairs["rating"] - pairs["rating_predicted"]) ** 2))


@pytest.mark.parametrize("name", EXACT_MODELS)
def test_score_queries_equals_score_all_for_training_histories(name):
    model = get_fitted_model(name)
    users = np.arange(40, dtype=np.int32)
    actual = model.score_queries(build_queries(model.train_, users))
    expected = model.score_all(users)
    # On their seen items, training users are their own neighbors, without shrinkage.
    is_compared = (model.train_.matrix[users].toarray() == 0) | (not isinstance(model, UserUser))
    np.testing.assert_allclose(actual[is_compared], expected[is_compared], atol=1e-4)


@pytest.mark.parametrize("name", ESTIMATED_MODELS)
def test_recommend_from_histories_approaches_rmse_of_refit(name):
    fold_in_rmse = compute_fold_in_rmse(get_fitted_model(name))
    refitted_model = MODELS[name].with_settings().fit(pd.concat([TRAIN, HISTORIES]))
    errors = refitted_model.predict(TEST["user"], TEST["item"]) - TEST["rating"]
    assert fold_in_rmse < 1.1 * np.sqrt(np.mean(errors**2))
    assert fold_in_rmse < 0.9 * compute_fold_in_rmse(get_fitted_model("p_mean"))


@pytest.mark.parametrize("name", MODELS)
def test_score_queries_is_finite_and_independent_of_other_queries(name):
    model = get_fitted_model(name)
    users = np.array([3, -1, 5, 7], np.int32)  # The unknown user has an empty history.
    batch_scores = model.score_queries(build_queries(model.train_, users))
    assert np.isfinite(batch_scores).all()
    for row in (1, 2):
        row_scores = model.score_queries(build_queries(model.train_, users[row : row + 1]))
        np.testing.assert_allclose(row_scores[0], batch_scores[row], atol=1e-4)


@pytest.mark.parametrize("name", ["user_user", "myfm"])
def test_fit_discards_cache_of_score_queries(name):
    expected = compute_fold_in_rmse(get_fitted_model(name))
    model = MODELS[name].with_settings().fit(TRAIN[:1000])
    compute_fold_in_rmse(model)
    assert compute_fold_in_rmse(model.fit(TRAIN)) == expected


@pytest.mark.parametrize(
    ("name", "attribute_name", "tolerance"),
    [("enriched_ae", "encoder_", 0), ("svdpp", "implicit_factors_", 0.03)],
)
def test_recommend_from_histories_works_without_state_that_version_2_lacks(
    name, attribute_name, tolerance
):
    model = MODELS[name].with_settings().fit(TRAIN)
    expected = compute_fold_in_rmse(model)
    delattr(model, attribute_name)
    assert compute_fold_in_rmse(model) == pytest.approx(expected, abs=tolerance)


def test_fold_in_users_returns_non_negative_nmf_factors():
    model = get_fitted_model("nmf")
    user_factors, _ = model.fold_in_users(model.train_.matrix[:20])
    assert user_factors.min() == 0


def test_dtec_add_user_rejects_base_without_fold_in_users():
    model = DTEC(base=ItemItem())
    assert not model.accepts_histories
    with pytest.raises(InputError, match="cannot score a user from a history"):
        model.add_user("new", ["i1"], [5])


@pytest.mark.parametrize(
    "name", [*ESTIMATED_MODELS, "item_item", "item_item_blocked_mean", "rbm", "enriched_ae"]
)
def test_similar_items_ranks_duplicate_item_among_nearest(name):
    assert "duplicate" in get_fitted_model(name).similar_items("i7", n=3)["item"].tolist()


def test_similar_items_returns_items_of_same_user_group_in_ui2vec():
    user_groups = FRAME["user"].str[1:].astype(int) % 2
    model = UI2vec().fit(FRAME.assign(item=FRAME["item"] + user_groups.map({0: "a", 1: "b"})))
    assert model.similar_items("i7a", n=10)["item"].str.endswith("a").all()


@pytest.mark.parametrize("name", ["p_mean", "user_user", "slope_one"])
def test_similar_items_rejects_model_without_item_representation(name):
    with pytest.raises(InputError, match="similar"):
        get_fitted_model(name).similar_items("i7")


def test_solve_ridge_regressions_returns_zero_gradient_or_prior_mean():
    rng = np.random.default_rng(0)
    regressors = rng.normal(size=(6, 3))
    precision = np.cov(rng.normal(size=(3, 10)))
    prior_mean = rng.normal(size=3)
    items = [0, 2, 3, 5]
    values = np.array([1.5, 0, -2, 1])  # A stored zero is an observation.
    targets = sparse.csr_array((values, items, [0, 0, 4]), shape=(2, 6))
    coefficients = solve_ridge_regressions(targets, regressors, precision, prior_mean, 0.3)
    np.testing.assert_array_equal(coefficients[0], prior_mean)
    solution = coefficients[1]
    gradient = (regressors[items] @ solution - values) @ regressors[items]
    gradient += precision @ (solution - prior_mean) + 0.3 * len(items) * solution
    np.testing.assert_allclose(gradient, 0, atol=1e-10)


def test_compute_expected_latent_scores_matches_scipy_even_in_tails():
    means, levels = (grid.ravel() for grid in np.meshgrid([-40, -1, 0.3, 40], [0, 1, 2]))
    edges = np.array([-np.inf, -0.5, 1, np.inf])
    expected = stats.truncnorm.mean(edges[levels] - means, edges[levels + 1] - means, loc=means)
    actual = compute_expected_latent_scores(means, levels, edges[1:-1])
    np.testing.assert_allclose(actual, expected, atol=1e-6)
