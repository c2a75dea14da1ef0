import numpy as np
import pytest
from implicit.cpu.als import AlternatingLeastSquares

from scorbench_models.baselines import ALS, IALS, ImplicitALS, ImplicitBPR
from scorbench_models.data.queries import build_queries
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame(60, 25, 10)
USERS = np.arange(60)


def score_histories(model):
    return model.score_queries(build_queries(model.train_, USERS))


@pytest.mark.filterwarnings("ignore:OpenBLAS is configured")
@pytest.mark.parametrize("dimension_count", [2, 16], ids=["long_history", "short_history"])
def test_fold_in_feedback_matches_implicit_library(dimension_count):
    model = ImplicitALS(dimensions=dimension_count, penalty=2, confidence=3, weight_power=1)
    feedback = model.fit(FRAME).convert_to_feedback(model.train_.matrix)
    reference = AlternatingLeastSquares(dimension_count, regularization=2, alpha=3)
    reference.item_factors = model.item_factors_
    expected = reference.recalculate_user(USERS, feedback)
    np.testing.assert_allclose(model.fold_in_feedback(feedback), expected, atol=1e-5)


@pytest.mark.parametrize(
    "model", [IALS(dimensions=3, iterations=100), ALS(dimensions=2, iterations=100)], ids=type
)
def test_score_queries_matches_score_all_after_convergence(model):
    model.fit(FRAME)
    np.testing.assert_allclose(score_histories(model), model.score_all(USERS), atol=0.01)


def test_score_queries_during_fit_does_not_affect_later_queries():
    model = ImplicitALS(dimensions=3, iterations=3, penalty=1)
    expected = score_histories(model.fit(FRAME))
    model.fit(FRAME, on_iteration=lambda _: score_histories(model))
    np.testing.assert_array_equal(score_histories(model), expected)


def test_implicit_bpr_fold_in_reproduces_personalized_part_of_scores():
    model = ImplicitBPR(dimensions=4, iterations=300, step=0.02, liked_from=1).fit(FRAME)
    actual = score_histories(model)
    expected = model.score_all(USERS)
    correlations = np.corrcoef(
        (actual - actual.mean(axis=0)).ravel(), (expected - expected.mean(axis=0)).ravel()
    )
    assert correlations[0, 1] > 0.85
    single_query = build_queries(model.train_, USERS[-1:])
    np.testing.assert_allclose(model.score_queries(single_query), actual[-1:], atol=1e-5)
