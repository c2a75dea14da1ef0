import numpy as np
import pandas as pd
import pytest
import surprise

from scorbench_models import Ratings, Unavailable
from scorbench_models.baselines import ItemItem, UserUser
from synthetic_ratings import make_ratings_frame


@pytest.fixture(scope="module")
def tie_free_frame():
    """Ratings with added noise, because Surprise breaks similarity ties by rounding error."""
    frame = make_ratings_frame(n_users=50, n_items=30, ratings_per_user=10)
    noise = np.random.default_rng(0).uniform(0, 0.5, len(frame))
    return frame.assign(rating=(1 + (frame.rating - 1) * 0.8 + noise).astype(np.float32))


@pytest.fixture(scope="module")
def multi_tile_frame():
    """Ratings with ties, popular items, constant users, and several tiles of users and items."""
    rare_ratings = make_ratings_frame(n_users=1100, n_items=700, ratings_per_user=6)
    popular_ratings = make_ratings_frame(n_users=1100, n_items=9, ratings_per_user=5, seed=1)
    popular_ratings["item"] = "popular " + popular_ratings["item"]
    frame = pd.concat([rare_ratings, popular_ratings])
    frame.loc[frame.user.isin(["u1", "u2", "u3"]), "rating"] = 4
    return frame


@pytest.mark.parametrize("implementation", ["surprise", "blocked"])
@pytest.mark.parametrize("centre", ["biases", "mean"])
@pytest.mark.parametrize("model_class", [UserUser, ItemItem])
def test_knn_scores_match_surprise_knn_baseline(
    model_class, centre, implementation, tie_free_frame, assert_scores_close, predict_with_surprise
):
    if centre == "biases":
        regularization = {"reg_i": 4, "reg_u": 4}
    elif model_class is ItemItem:
        regularization = {"reg_i": 0, "reg_u": np.inf}
    else:
        regularization = {"reg_i": np.inf, "reg_u": 0}
    is_user_based = model_class is UserUser
    reference = surprise.KNNBaseline(
        k=4,
        sim_options={"name": "pearson_baseline", "user_based": is_user_based, "shrinkage": 9},
        bsl_options={"n_epochs": 1, **regularization},
        verbose=False,
    )
    expected = predict_with_surprise(reference, tie_free_frame.astype({"rating": float}))

    model = model_class(
        neighbours=4, shrinkage=9, damping=4, centre=centre, implementation=implementation
    ).fit(tie_free_frame, scale=(1, 5))
    assert_scores_close(model, expected)
    assert model.implementation_ == implementation


@pytest.mark.parametrize("centre", ["biases", "mean"])
@pytest.mark.parametrize("model_class", [UserUser, ItemItem])
def test_knn_scores_match_between_blocked_and_surprise_implementations(
    model_class, centre, multi_tile_frame
):
    reference = model_class(neighbours=5, centre=centre, implementation="surprise")
    model = model_class(neighbours=5, centre=centre, implementation="blocked", threads=2)
    reference.fit(multi_tile_frame)
    model.fit(multi_tile_frame)
    users = np.arange(0, 1100, 7, dtype=np.int32)
    items = np.arange(len(users), dtype=np.int32)
    expected = reference.score_all(users)
    # `score` is tested first, because `ItemItem.score_all` caches the similarities.
    np.testing.assert_allclose(model.score(users, items), expected.diagonal(), atol=1e-5)
    np.testing.assert_allclose(model.score_all(users), expected, atol=1e-5)


def test_knn_fit_selects_blocked_implementation_above_2000_nodes():
    frame = make_ratings_frame(n_users=2001, n_items=20, ratings_per_user=3)
    assert UserUser().fit(frame).implementation_ == "blocked"
    assert ItemItem().fit(frame).implementation_ == "surprise"


def test_knn_fit_with_surprise_raises_unavailable_before_exceeding_memory():
    users = np.arange(1_000_000)
    frame = pd.DataFrame({"user": users, "item": users % 7, "rating": users % 5 + 1})
    ratings = Ratings.from_frame(frame)
    with pytest.raises(Unavailable, match="implementation=blocked"):
        UserUser(implementation="surprise").fit(ratings)
    assert UserUser().memory_needed(ratings) < 1e9
