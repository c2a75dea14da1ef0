"""`similar_items`, and the errors of models without similar items or fold-in."""

import numpy as np
import pytest

from commands import plan_specs
from query_models import CooccurrenceModel, compute_cooccurrence_scores, make_events, make_ratings
from scorbench_models import Diverged, InputError, Recommender
from scorbench_models.base.item_similarity import SIMILARITY_ALGORITHMS
from scorbench_models.base.query_scoring import HISTORY_ALGORITHMS

EVENTS = make_events()


def test_similar_items_returns_most_similar_other_items_with_titles():
    model = CooccurrenceModel().fit(EVENTS)
    model.name_items({item: item.upper() for item in EVENTS["item"]})
    expected = compute_cooccurrence_scores(EVENTS, {"i1": 1}).drop("i1")
    table = model.similar_items("i1", n=5)
    assert table["similarity"].tolist() == expected.nlargest(5).tolist()
    assert table["similarity"].tolist() == expected[table["item"]].tolist()
    assert table["title"].tolist() == table["item"].str.upper().tolist()
    assert set(model.similar_items("i1", n=100)["item"]) == set(expected.index)


def test_similar_items_rejects_unknown_item_and_invalid_scores():
    model = CooccurrenceModel().fit(EVENTS)
    with pytest.raises(InputError, match="'x' has no ratings"):
        model.similar_items("x")
    model.weights_ = model.weights_ * np.nan
    with pytest.raises(Diverged):
        model.similar_items("i1")
    model.weights_ = model.weights_[:, :3]
    with pytest.raises(InputError, match=r"shape \(3,\), expected \(20,\)"):
        model.similar_items("i1")


def test_similar_items_and_add_user_name_alternatives_if_unsupported():
    class MinimalModel(Recommender):
        predicts_ratings = False

        def learn(self, train):
            pass

        def score(self, users, items):
            return np.ones(len(users))

    model = MinimalModel().fit(EVENTS)
    with pytest.raises(InputError, match=", ".join(SIMILARITY_ALGORITHMS[:-1])):
        model.similar_items("i1")
    with pytest.raises(InputError, match=", ".join(HISTORY_ALGORITHMS[:-1])):
        model.add_user("new", ["i1"])


@pytest.mark.parametrize("algorithm", sorted({*HISTORY_ALGORITHMS, *SIMILARITY_ALGORITHMS}))
def test_algorithms_named_in_errors_support_the_method(algorithm):
    model = plan_specs(f"algorithm={algorithm}")[0].create_model().fit(make_ratings())
    items = ["i1", "i2", "i3"]
    if algorithm in SIMILARITY_ALGORITHMS:
        assert len(set(model.similar_items("i1", n=4)["item"]) - {"i1"}) == 4
    if algorithm in HISTORY_ALGORITHMS:
        histories = [{"item": item, "rating": 9} for item in items]
        tables = [model.recommend("new", histories=histories)]
        model.add_user("new", items, [9, 9, 9])
        tables.append(model.recommend("new"))
        for table in tables:
            assert "cold" not in table
            assert len(set(table["item"]) - set(items)) == 10
