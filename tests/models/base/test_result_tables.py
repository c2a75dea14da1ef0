"""`predict_pairs`: predicted ratings, or the scores of `recommend`, for given pairs."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from query_models import CooccurrenceModel, RecencyModel, UserMeanModel, make_events, make_ratings
from scorbench_models import Diverged
from scorbench_models.base import query_scoring

EVENTS = make_events()


class RescoredModel(CooccurrenceModel):
    def list_scores(self, users):
        return -self.score_all(users)


@pytest.mark.parametrize("model_class", [CooccurrenceModel, RescoredModel, RecencyModel])
def test_predict_pairs_returns_scores_of_recommend(model_class, monkeypatch):
    monkeypatch.setattr(query_scoring, "SCORES_PER_BLOCK", 1)  # The users form two blocks.
    model = model_class(threads=2).fit(EVENTS)
    model.add_user("added", ["i1", "i2"])
    lists = model.recommend([*EVENTS["user"].unique(), "added", "stranger"], exclude_seen=False)
    expected = lists.drop(columns="rank").sample(frac=1, random_state=0, ignore_index=True)
    assert_frame_equal(model.predict_pairs(expected["user"], expected["item"]), expected)


def test_predict_pairs_gives_unknown_item_no_score():
    model = CooccurrenceModel().fit(EVENTS)
    table = model.predict_pairs("u1", ["unknown", "i1"])
    assert table["user"].tolist() == ["u1", "u1"]
    assert table["cold"].tolist() == table["score"].isna().tolist() == [True, False]
    assert model.predict_pairs("u1", "unknown")["score"].isna().all()
    assert model.predict_pairs([], []).empty


def test_predict_pairs_forms_one_query_per_user_and_time():
    model = RecencyModel().fit(EVENTS)
    model.predict_pairs("u1", ["i1", "i2", "i3"], ["2024-01-01", None, "2024-01-01"])
    expected = [EVENTS["timestamp"].max(), pd.Timestamp("2024-01-01").timestamp()]
    assert sorted(model.latest_queries.times) == expected


def test_predict_pairs_returns_predictions_of_rating_model():
    model = UserMeanModel().fit(make_ratings())
    table = model.predict_pairs(["u1", "stranger"], "i1")
    assert list(table) == ["user", "item", "prediction", "cold"]
    assert table["prediction"].tolist() == model.predict(["u1", "stranger"], "i1").tolist()
    assert table["cold"].tolist() == [False, True]


def test_predict_pairs_raises_for_scores_that_are_not_finite():
    model = CooccurrenceModel().fit(EVENTS)
    model.weights_[:] = np.nan
    with pytest.raises(Diverged):
        model.predict_pairs("u1", "i1")
