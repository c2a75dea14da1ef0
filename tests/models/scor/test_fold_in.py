"""`recommend(histories=...)` and `add_user` share one fold-in in the SCoR models."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

from scorbench_models import BayesSCoR, ERSCoR, SCoR, TimedBayesSCoR
from scorbench_models.data.queries import build_queries
from scorbench_models.two_stage import training_lists
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame(60, 40, 15).assign(timestamp=lambda frame: 600 * frame.index)
# The second user is known, and has rated the first of their items before.
RATED_ITEM = FRAME["item"][FRAME["user"] == "u1"].iloc[0]
HISTORIES = {
    "new": {"item": ["i9", "i2", "i30", "i4"], "rating": [5, 1, 4, 2]},
    "u1": {"item": [RATED_ITEM, "i39"], "rating": [1, 5]},
}
MODELS = {
    "scor": SCoR(iterations=200, weighted_iterations=0),
    "er_scor": ERSCoR(iterations=50),
    "bayes_scor": BayesSCoR(tolerance=0.05),
    "bayes_scor_time": TimedBayesSCoR(tolerance=0.05),
}


def fit_with_single_fold_ranker(model, frame):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training_lists, "TARGET_LIST_COUNT", 0)
        model.fit(frame).fit_list_model()
    return model


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return fit_with_single_fold_ranker(MODELS[request.param].with_settings(), FRAME)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("user", HISTORIES)
def test_recommend_from_history_equals_recommend_after_add_user(model, user, raw):
    history = pd.DataFrame(HISTORIES[user])
    extended_model = deepcopy(model)
    extended_model.add_user(user, history["item"], history["rating"])
    actual = model.recommend(user, raw=raw, histories=history)
    pd.testing.assert_frame_equal(actual, extended_model.recommend(user, raw=raw), atol=1e-4)
    assert actual["item"].tolist() != model.recommend(user, raw=raw)["item"].tolist()


def test_recommend_from_implicit_history_equals_recommend_after_add_user():
    model = fit_with_single_fold_ranker(BayesSCoR(), FRAME.rename(columns={"rating": "count"}))
    items = ["i9", "i2", "i9", "i4"]
    actual = model.recommend("new", histories=items, exclude_seen=False)
    model.add_user("new", items)
    pd.testing.assert_frame_equal(actual, model.recommend("new", exclude_seen=False))


def test_score_queries_does_not_change_saved_model(model, tmp_path):
    model.save(tmp_path / "before")
    model.score_queries(build_queries(model.train_, np.arange(3)))
    model.save(tmp_path / "after")
    with np.load(tmp_path / "before") as expected, np.load(tmp_path / "after") as actual:
        np.testing.assert_equal(dict(actual), dict(expected))


def test_score_queries_and_score_query_lists_accept_empty_history(model):
    queries = build_queries(model.train_, np.array([2, -1, 4]))
    scores = model.score_queries(queries)
    assert np.isfinite(scores).all()
    assert np.isfinite(model.score_query_lists(queries)).all()
    expected = model.score_queries(build_queries(model.train_, np.array([4])))
    np.testing.assert_allclose(scores[2:], expected, atol=1e-4)
    if model.answers_cold:
        np.testing.assert_allclose(scores[1], model.score_all(np.array([-1]))[0], atol=1e-6)


def test_score_similar_items_is_negated_distance_of_similar_items(model):
    neighbors = model.similar_items("i3", n=5)
    item_ids = model.train_.item_ids
    similarities = model.score_similar_items(item_ids.get_index("i3", "item"))
    actual = -similarities[item_ids.get_indices(neighbors["item"])]
    np.testing.assert_array_equal(actual, neighbors["distance"])
