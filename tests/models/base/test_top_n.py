import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from scorbench_models import Diverged, ERSCoR, InputError, Ratings, Recommender
from scorbench_models.base import query_scoring
from scorbench_models.base.prediction import get_pair_indices
from scorbench_models.base.top_n import select_top_items
from scorbench_models.baselines import PMean
from synthetic_ratings import make_ratings_frame

# The items "hit", "fair" and "rare" have the degrees 8, 4 and 1. User "a" has rated none of them.
FRAME = pd.DataFrame(
    [
        *[(user_id, "hit", 4) for user_id in range(8)],
        *[(user_id, "fair", 5) for user_id in range(4)],
        (0, "rare", 5),
        ("a", "bad", 1),
    ],
    columns=["user", "item", "rating"],
)


class FixedRatingModel(Recommender):
    """A model whose scores are a fixed users x items matrix, or one row for all users."""

    def __init__(self, scores):
        self.scores = np.asarray(scores)

    def learn(self, train):
        pass

    def score(self, users, items):
        return np.broadcast_to(self.scores, self.train_.matrix.shape)[users, items]


class FixedRankingModel(FixedRatingModel):
    predicts_ratings = False


def test_recommend_ranks_by_capped_rating_plus_popularity_bonus():
    model = FixedRatingModel([3.5, 4.8, 90, 1]).fit(FRAME)
    assert model.recommend("a", raw=True)["item"].tolist() == ["rare", "fair", "hit"]
    assert model.recommend("a").to_dict("list") == {
        "item": ["fair", "hit", "rare"],
        "rating": [4.8, 3.5, 5],
    }
    user_indices, _ = get_pair_indices(model, "a", "hit")
    _, top_scores = select_top_items(model, user_indices, 3)
    np.testing.assert_allclose(top_scores[0], [4.8, 3.5, 5] + 1.5 * np.log([4, 8, 1]))


def test_recommend_adds_no_popularity_bonus_for_ranking_model():
    actual = FixedRankingModel([3, 4, 90, 1]).fit(FRAME).recommend("a")
    assert actual.to_dict("list") == {"item": ["rare", "fair", "hit"], "score": [90, 4, 3]}


def test_recommend_ranks_by_overridden_list_scores():
    class ReversedModel(FixedRatingModel):
        def list_scores(self, users):
            return -self.score_all(users)

    model = ReversedModel([2, 1.5, 3, 1]).fit(FRAME)
    assert model.recommend("a")["item"].tolist() == ["fair", "hit", "rare"]
    assert model.recommend("a", raw=True)["item"].tolist() == ["rare", "hit", "fair"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("n", [1, 10, 500])
def test_select_top_items_matches_stable_sort_of_unseen_items(dtype, n, monkeypatch):
    monkeypatch.setattr(query_scoring, "SCORES_PER_BLOCK", 1)
    train = Ratings.from_frame(make_ratings_frame(50, 150, 20))
    rng = np.random.default_rng(0)
    scores = rng.integers(30, size=train.matrix.shape).astype(dtype)
    user_indices = rng.integers(50, size=70)
    top_items, _ = select_top_items(FixedRankingModel(scores).fit(train), user_indices, n)
    padding = [-1] * 20
    for user_index, actual_items in zip(user_indices, top_items, strict=True):
        sorted_items = np.argsort(-scores[user_index], kind="stable")
        is_seen = np.isin(sorted_items, train.items[train.users == user_index])
        assert actual_items.tolist() == [*sorted_items[~is_seen], *padding][:n]


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("score", [np.nan, np.inf, -np.inf])
def test_select_top_items_raises_diverged_for_non_finite_score(score, raw):
    with pytest.raises(Diverged):
        select_top_items(FixedRatingModel([3, score, 3, 3]).fit(FRAME), np.array([1]), 1, raw)


def test_recommend_for_several_users_matches_single_user_calls():
    model = PMean().fit(make_ratings_frame())
    model.name_items({"i1": "One"})
    table = model.recommend(["u7", "unknown", "u2"], n=3)
    assert list(table) == ["user", "item", "rank", "rating", "cold", "title"]
    assert table["rank"].tolist() == [1, 2, 3] * 3
    assert table["cold"].tolist() == [False] * 3 + [True] * 3 + [False] * 3
    np.testing.assert_array_equal(table["rating"], model.predict(table["user"], table["item"]))
    for user_id, user_rows in table.groupby("user"):
        expected = model.recommend(user_id, n=3)
        assert ("cold" in expected) == (user_id == "unknown")
        pd.testing.assert_frame_equal(user_rows[list(expected)].reset_index(drop=True), expected)
    assert list(model.recommend([])) == list(table)


def test_recommend_without_ids_returns_up_to_n_unseen_items_for_every_user():
    table = FixedRatingModel([3, 3, 3, 3]).fit(FRAME).recommend(None, n=10)
    assert table["user"].unique().tolist() == FRAME["user"].unique().tolist()
    assert len(table) == 9 * 4 - len(FRAME)
    assert table.merge(FRAME, on=["user", "item"]).empty


@pytest.mark.parametrize("model_class", [FixedRatingModel, FixedRankingModel])
def test_recommend_returns_popular_highly_rated_items_for_unknown_user(model_class):
    low_ratings = pd.DataFrame({"user": range(9), "item": "disliked", "rating": 1})
    model = model_class([1, 2, 3, 4, 5]).fit(pd.concat([FRAME, low_ratings]))
    assert model.recommend("unknown", n=2)["item"].tolist() == ["hit", "fair"]


def test_recommend_ranks_by_item_degree_for_unknown_user_of_implicit_feedback():
    interactions = replace(Ratings.from_frame(FRAME[::-1]), rated=False)
    actual = FixedRankingModel([4, 3, 2, 1]).fit(interactions).recommend("unknown", n=2)
    assert actual.to_dict("list") == {"item": ["hit", "fair"], "score": [8, 4], "cold": [True] * 2}


@pytest.mark.parametrize("n", [2.5, 0, "3", True, None])
def test_recommend_rejects_n_that_is_not_a_positive_integer(n):
    with pytest.raises(InputError, match="n must be an integer, at least 1"):
        PMean().fit(FRAME).recommend(1, n)


def test_recommend_rejects_invalid_threads_assigned_after_fit():
    model = PMean().fit(FRAME)
    model.threads = None
    with pytest.raises(InputError, match="threads must be an integer"):
        model.recommend()


def test_select_top_items_rejects_user_index_out_of_range():
    with pytest.raises(InputError, match="User index 9 is out of range"):
        select_top_items(PMean().fit(FRAME), [0, 9], 1)


def test_recommend_rejects_score_matrix_of_wrong_shape():
    class WrongShapeModel(FixedRankingModel):
        def score_all(self, users):
            return np.ones((len(users), 2))

    with pytest.raises(InputError, match=r"shape \(1, 2\), expected \(1, 4\)"):
        WrongShapeModel([1]).fit(FRAME).recommend("a")


def test_select_top_items_does_not_allocate_full_score_matrix():
    item_ids = np.arange(50_000)
    frame = pd.DataFrame({"user": item_ids % 20_000, "item": item_ids, "rating": item_ids % 5})
    model = ERSCoR(dimensions=8, iterations=1).fit(frame)
    model.recommend(0)  # This compiles the kernels.
    tracemalloc.start()
    try:
        top_items, _ = select_top_items(model, np.arange(20_000, dtype=np.int32), 10)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 50e6  # The full score matrix would take 4 GB.
    assert top_items.min() >= 0
    assert top_items.max() > 49_000
