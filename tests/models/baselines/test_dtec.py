from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from scorbench_models import Diverged, InputError, SCoR
from scorbench_models.baselines import DTEC, BiasSGD, BiasSGD2, ImplicitALS, PMean, dtec
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame(n_users=40, n_items=30, ratings_per_user=12)


def compute_inverse_square_weights(embeddings):
    return 1 / (cdist(embeddings, embeddings, "sqeuclidean") + 1e-30)


@pytest.mark.parametrize(
    ("base", "attribute_suffix"), [(SCoR(iterations=200), "positions_"), (BiasSGD2(), "factors_")]
)
@pytest.mark.parametrize("min_row_fraction", [0, np.inf], ids=["row_kernel", "pair_kernel"])
def test_dtec_score_all_matches_dense_reference(
    base, attribute_suffix, min_row_fraction, monkeypatch
):
    monkeypatch.setattr(dtec, "MIN_ROW_FRACTION", min_row_fraction)
    model = DTEC(base=base, seed=3).fit(FRAME)
    assert not hasattr(base, "train_")

    fitted_base = replace(base, seed=3).fit(FRAME)
    all_users = np.arange(40, dtype=np.int32)
    ratings = fitted_base.train_.matrix.toarray()
    is_rated = ratings > 0
    base_predictions = np.clip(fitted_base.score_all(all_users), 1, 5)
    residuals = is_rated * (ratings - base_predictions)
    user_weights = compute_inverse_square_weights(getattr(fitted_base, f"user_{attribute_suffix}"))
    item_weights = compute_inverse_square_weights(getattr(fitted_base, f"item_{attribute_suffix}"))
    user_corrections = residuals @ item_weights / (is_rated @ item_weights)
    item_corrections = user_weights @ residuals / (user_weights @ is_rated)
    user_estimates = np.clip(base_predictions + user_corrections, 1, 5)
    item_estimates = np.clip(base_predictions + item_corrections, 1, 5)
    expected = (user_estimates + item_estimates) / 2
    np.testing.assert_allclose(model.score_all(all_users), expected, atol=1e-4)


def test_dtec_score_is_independent_of_batch_composition():
    frame = make_ratings_frame(n_users=200, n_items=150, ratings_per_user=6)
    model = DTEC(base=BiasSGD2()).fit(frame)
    # The first users have many pairs and the others have one, so the call uses both kernels.
    users = np.concatenate([np.repeat(np.arange(5), 30), np.arange(5, 155)]).astype(np.int32)
    items = np.random.default_rng(0).integers(model.train_.n_items, size=300, dtype=np.int32)
    expected = model.score_all(np.arange(200, dtype=np.int32))[users, items]
    np.testing.assert_allclose(model.score(users, items), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("base", "expected_message"),
    [
        (PMean(), "positions or factors"),
        (ImplicitALS(), "predicts ratings"),
        ("scor", "predicts ratings"),
        (BiasSGD(step=-1.0), "step"),
    ],
)
def test_dtec_fit_rejects_unsupported_base(base, expected_message):
    with pytest.raises(InputError, match=expected_message):
        DTEC(base=base).fit(FRAME)


def test_dtec_fit_raises_diverged_when_base_diverges():
    with pytest.raises(Diverged):
        DTEC(base=BiasSGD(step=50.0)).fit(FRAME)
