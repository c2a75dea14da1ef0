from dataclasses import replace

import numpy as np
import pytest
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from scipy import sparse

from scorbench_models import Diverged
from scorbench_models.base.top_n import select_top_items
from scorbench_models.baselines import ImplicitALS, ImplicitBPR
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame()


@pytest.mark.filterwarnings("ignore:OpenBLAS is configured")
@pytest.mark.parametrize(
    ("model", "reference_class", "reference_options"),
    [
        (ImplicitALS(confidence=2.0), AlternatingLeastSquares, {"alpha": 2.0}),
        (ImplicitBPR(step=0.05), BayesianPersonalizedRanking, {"learning_rate": 0.05}),
    ],
)
def test_select_top_items_matches_implicit_library(model, reference_class, reference_options):
    model = replace(model, dimensions=6, iterations=8, penalty=0.1, liked_from=4, seed=3).fit(FRAME)
    ratings = sparse.csr_matrix(model.train_.matrix)
    is_positive = ratings >= 4
    reference = reference_class(
        6, iterations=8, regularization=0.1, num_threads=1, random_state=3, **reference_options
    )
    reference.fit(is_positive.astype(np.float32), show_progress=False)
    users = np.flatnonzero(is_positive.sum(axis=1)).astype(np.int32)

    expected_items, expected_scores = reference.recommend(users, ratings[users], N=5)
    actual_items, actual_scores = select_top_items(model, users, 5)
    np.testing.assert_array_equal(actual_items, expected_items)
    np.testing.assert_allclose(actual_scores, expected_scores, atol=1e-5)


@pytest.mark.parametrize("model_class", [ImplicitALS, ImplicitBPR])
def test_fit_learns_distinct_scores_when_no_rating_reaches_liked_from(model_class):
    low_ratings = FRAME.assign(rating=FRAME.rating.clip(upper=2))
    assert model_class().fit(low_ratings, scale=(1, 5)).recommend("u1").score.nunique() > 1


def test_implicit_bpr_raises_diverged_for_excessive_learning_rate():
    with pytest.raises(Diverged):
        ImplicitBPR(step=1e6).fit(FRAME).recommend("u1")
