"""Scoring through `score_queries`: pairs, and the routing of `select_top_items`."""

import numpy as np
import pytest

from query_models import RecencyModel, make_events
from scorbench_models import Unavailable
from scorbench_models.base import query_scoring
from scorbench_models.base.query_scoring import gather_query_scores
from scorbench_models.base.top_n import select_top_items

EVENTS = make_events()


def compute_expected_scores(model):
    """Return the users x items scores of `RecencyModel`, in the order of the model's indices."""
    positions = EVENTS.assign(position=EVENTS.groupby("user").cumcount() + 1)
    scores = positions.pivot_table("position", "user", "item", aggfunc="max", fill_value=0)
    return scores.loc[model.train_.user_ids.values, model.train_.item_ids.values].to_numpy()


def test_score_and_score_all_of_sequential_model_match_pandas(monkeypatch):
    monkeypatch.setattr(query_scoring, "SCORES_PER_BLOCK", 1)  # The users form two blocks.
    model = RecencyModel().fit(EVENTS.sample(frac=1, random_state=0))
    expected = compute_expected_scores(model)
    rng = np.random.default_rng(0)
    users, items = rng.integers(expected.shape, size=(500, 2), dtype=np.int32).T
    np.testing.assert_array_equal(model.score(users, items), expected[users, items])
    np.testing.assert_array_equal(model.score_all(users), expected[users])
    assert model.score(users[:0], items[:0]).shape == (0,)


def test_gather_query_scores_skips_unused_queries_and_ranks_unknown_item_last():
    class ShiftedModel(RecencyModel):
        def score_queries(self, queries):
            return super().score_queries(queries) - queries.users[:, None]

    model = ShiftedModel().fit(EVENTS)
    scores = gather_query_scores(model, np.array([2, 0]), np.array([-1, 3]), np.array([4, 5, 6]))
    assert scores.tolist() == [-6, compute_expected_scores(model)[4, 3] - 4]
    assert model.latest_queries.users.tolist() == [4, 6]


@pytest.mark.parametrize("answers_cold", [False, True])
def test_select_top_items_passes_empty_history_only_if_model_answers_cold(
    answers_cold, monkeypatch
):
    monkeypatch.setattr(RecencyModel, "answers_cold", answers_cold)
    model = RecencyModel().fit(EVENTS)
    _, top_scores = select_top_items(model, np.array([-1, 2]), 1)
    assert model.latest_queries.users.tolist() == ([-1, 2] if answers_cold else [2])
    max_degree = EVENTS.groupby("item")["user"].nunique().max()
    assert top_scores[0, 0] == (0 if answers_cold else max_degree)


def test_fit_of_sequential_model_requires_timestamps_unless_disabled(monkeypatch):
    untimed_events = EVENTS.drop(columns="timestamp")
    model = RecencyModel().fit(untimed_events)
    users = np.arange(model.train_.n_users)
    np.testing.assert_array_equal(model.score_all(users), compute_expected_scores(model))
    monkeypatch.delattr(RecencyModel, "needs_timestamps")
    with pytest.raises(Unavailable, match="requires timestamps"):
        RecencyModel().fit(untimed_events)
