from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from scorbench_models import Diverged, InputError, Ratings, Recommender, Unavailable
from scorbench_models.base.prediction import get_pair_indices, predict_by_index

FRAME = pd.DataFrame(
    [("a", "v", 0), ("b", "w", 10), ("b", "x", 4), ("c", "y", 6), ("c", "z", 10)],
    columns=["user", "item", "rating"],
)


class ItemScoreModel(Recommender):
    """A model with a fixed score for each item index."""

    item_scores = np.array([0.0, 9.0, 9.0, 7.0, 2.0])

    def learn(self, train):
        pass

    def score(self, users, items):
        return self.item_scores[items]


class TimestampModel(ItemScoreModel):
    """A model whose score is the pair's timestamp, or 1 if that is unknown."""

    reads_time = True

    def score(self, users, items, times):
        return np.where(np.isnan(times), 1, times)


def test_predict_rescales_and_clips_scores_to_rating_scale():
    model = ItemScoreModel().fit(FRAME)
    assert model.train_.values.tolist() == pytest.approx([1, 5, 2.6, 3.4, 5])
    assert model.predict("a", ["v", "w", "z"]).tolist() == [0, 10, 2.5]


def test_predict_uses_damped_biases_for_cold_pairs():
    model = ItemScoreModel().fit(FRAME)
    # The mean is 6, and each bias is a residual over 1 + 5 ratings. The residual of item w is 4.
    # That of user a is -6, minus the bias -1 of item v.
    predictions = model.predict(["new", "new", "a"], ["new", "w", "new"])
    assert predictions == pytest.approx([6, 6 + 4 / 6, 6 - 5 / 6], abs=1e-5)


def test_recommend_raw_orders_by_unclipped_score_then_item_index():
    model = ItemScoreModel().fit(FRAME)
    assert model.recommend("a", n=3, raw=True)["item"].tolist() == ["w", "x", "y"]
    assert model.recommend("b", n=10, raw=True)["item"].tolist() == ["y", "z", "v"]


@pytest.mark.parametrize(
    "make_column",
    [pd.DataFrame, pd.Series, np.array, lambda ids: np.c_[ids], lambda ids: np.c_[ids].tolist()],
)
def test_predict_and_recommend_accept_any_single_column_container(make_column):
    model = ItemScoreModel().fit(FRAME)
    user_ids = make_column(["a", "b"])
    assert model.predict(user_ids, make_column(["w", "z"])).tolist() == [10, 2.5]
    assert model.recommend(user_ids, 1)["user"].tolist() == ["a", "b"]


def test_predict_rejects_ids_with_several_columns():
    model = ItemScoreModel().fit(FRAME)
    with pytest.raises(InputError, match=r"Expected one column.*\(5, 2\)"):
        model.predict(FRAME[["user", "item"]], FRAME["item"])
    with pytest.raises(InputError, match="lists of different lengths"):
        model.predict([["a"], ["b", "c"]], "v")


def test_predict_rejects_id_columns_of_different_lengths():
    with pytest.raises(InputError, match="users has length 2 and items has length 3"):
        ItemScoreModel().fit(FRAME).predict(["a", "b"], ["v", "w", "x"])


def test_predict_rejects_unfitted_model():
    with pytest.raises(InputError, match="not fitted"):
        ItemScoreModel().predict("a", "v")


def test_predict_passes_times_only_to_model_that_reads_time():
    timestamped_frame = FRAME.assign(rating=[1, 2, 3, 4, 5], timestamp=[9, 8, 7, 6, 5])
    model = ItemScoreModel().fit(timestamped_frame)
    assert model.train_.timestamps.tolist() == [9, 8, 7, 6, 5]
    assert model.predict("a", "z", times=4).tolist() == [2]

    model = TimestampModel().fit(timestamped_frame)
    assert model.predict(["a", "new", "b"], "z", times=[2, 3, 4])[[0, 2]].tolist() == [2, 4]
    assert model.predict("a", ["v", "z"], pd.Timestamp("1970-01-01 00:00:03")).tolist() == [3, 3]
    assert model.predict("a", "z").tolist() == [1]
    assert len(model.recommend("a")) == 4
    with pytest.raises(
        InputError, match="times has length 2, expected 1 or the number of pairs, 3"
    ):
        model.predict(["a", "b", "c"], "z", times=[2, 3])
    with pytest.raises(Unavailable, match="requires timestamps"):
        TimestampModel().fit(FRAME)


def test_fit_on_implicit_feedback_keeps_weights_and_disables_predict():
    class ImplicitFeedbackModel(ItemScoreModel):
        needs_ratings = False

    interactions = replace(Ratings.from_frame(FRAME.assign(rating=[1, 2, 3, 4, 9])), rated=False)
    with pytest.raises(Unavailable, match="requires ratings"):
        ItemScoreModel().fit(interactions)
    model = ImplicitFeedbackModel().fit(interactions)
    assert not model.train_.rated
    assert model.train_.values.tolist() == [1, 2, 3, 4, 9]
    assert model.recommend("a")["score"].tolist() == [9, 9, 7, 2]
    with pytest.raises(InputError, match="only ranks"):
        model.predict("a", "w")


def test_predict_by_index_protects_arguments_from_mutation_by_score():
    class MutatingModel(ItemScoreModel):
        def score(self, users, items):
            items += 1
            return self.item_scores[items]

    model = MutatingModel().fit(FRAME)
    pair_indices = get_pair_indices(model, "a", ["v", "y"])
    expected = predict_by_index(model, *pair_indices).tolist()
    assert predict_by_index(model, *pair_indices).tolist() == expected


def test_predict_and_recommend_raise_diverged_for_infinite_scores():
    model = ItemScoreModel().fit(FRAME)
    model.item_scores = np.full(5, np.inf)
    with pytest.raises(Diverged):
        model.predict("a", "w")
    with pytest.raises(Diverged):
        model.recommend("a")
