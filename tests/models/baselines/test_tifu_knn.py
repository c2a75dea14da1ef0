import numpy as np
import pandas as pd
import pytest

from scorbench_models.baselines import tifu_knn
from scorbench_models.baselines.tifu_knn import TIFUKNN
from synthetic_events import get_baskets, make_basket_frame

FRAME = make_basket_frame()
USER_INDICES = np.arange(30)


def compute_reference_vector(model, baskets):
    item_ids = model.train_.item_ids.values
    decayed_baskets = [
        model.basket_decay**later_count * np.isin(item_ids, basket)
        for later_count, basket in enumerate(reversed(baskets))
    ]
    groups = np.array_split(decayed_baskets, min(model.groups, len(baskets)))
    return np.mean(
        [model.group_decay**index * group.mean(axis=0) for index, group in enumerate(groups)], 0
    )


def compute_reference_scores(model, vector, other_vectors):
    nearest = np.argsort(np.linalg.norm(other_vectors - vector, axis=1))[: model.neighbours]
    neighbor_mean = other_vectors[nearest].mean(axis=0)
    return model.personal_weight * vector + (1 - model.personal_weight) * neighbor_mean


def compute_training_vectors(model):
    user_ids = model.train_.user_ids.values
    return np.array(
        [compute_reference_vector(model, get_baskets(FRAME, user)) for user in user_ids]
    )


@pytest.mark.parametrize(("groups", "neighbours"), [(1, 3), (3, 5), (7, 5), (20, 100)])
def test_score_all_matches_formula(groups, neighbours, monkeypatch):
    monkeypatch.setattr(tifu_knn, "DISTANCES_PER_CHUNK", 200)
    model = TIFUKNN(groups=groups, neighbours=neighbours).fit(FRAME)
    vectors = compute_training_vectors(model)
    expected = [
        compute_reference_scores(model, vectors[user], np.delete(vectors, user, axis=0))
        for user in USER_INDICES
    ]
    np.testing.assert_allclose(model.score_all(USER_INDICES), expected, atol=1e-6)


def test_recommend_for_new_user_matches_formula():
    model = TIFUKNN(groups=3, neighbours=5, exclude_seen=False).fit(FRAME)
    history = make_basket_frame(1, seed=3).assign(user=-7)
    vector = compute_reference_vector(model, get_baskets(history, -7))
    expected = compute_reference_scores(model, vector, compute_training_vectors(model))
    actual = model.recommend(-7, n=25, histories=history).set_index("item")["score"]
    np.testing.assert_allclose(actual[model.train_.item_ids.values], expected, atol=1e-6)


def test_recommend_ignores_low_ratings_and_falls_back_to_popularity():
    frame = pd.DataFrame(
        [("a", "x", 5), ("a", "y", 1), ("b", "x", 5), ("b", "z", 4), ("c", "y", 1)],
        columns=["user", "item", "rating"],
    ).assign(timestamp=1_700_000_000)
    model = TIFUKNN(exclude_seen=False, personal_weight=0.75).fit(frame)
    assert model.recommend("a")[["item", "score"]].to_numpy().tolist() == [
        ["x", 1],
        ["z", 0.25],
        ["y", 0],
    ]
    assert model.recommend("c")["item"].tolist() == ["x", "z", "y"]


def test_score_similar_items_returns_cosines_of_frequency_columns():
    model = TIFUKNN().fit(FRAME)
    columns = compute_training_vectors(model).T
    columns /= np.linalg.norm(columns, axis=1, keepdims=True)
    np.testing.assert_allclose(model.score_similar_items(4), columns @ columns[4], atol=1e-6)
