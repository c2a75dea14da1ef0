"""`Recommender.add_user`, for models that implement `score_queries`."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from query_models import (
    START_TIME,
    CooccurrenceModel,
    RecencyModel,
    UserMeanModel,
    compute_cooccurrence_scores,
    make_events,
    make_ratings,
)
from scorbench_models import InputError, load
from scorbench_models.baselines import EASE

EVENTS = make_events()
RATINGS = make_ratings()
MODELS_AND_FRAMES = [(CooccurrenceModel, EVENTS), (RecencyModel, EVENTS), (UserMeanModel, RATINGS)]


@pytest.mark.parametrize(("model_class", "frame"), MODELS_AND_FRAMES)
def test_add_user_gives_lists_of_histories_and_changes_no_other_user(model_class, frame):
    model = model_class().fit(frame)
    original_model = copy(model)
    histories = pd.DataFrame({"user": "new", "item": ["i3", "i1", "i2"], "rating": [9, 2, 4]})
    model.add_user("new", histories["item"], histories["rating"] if "rating" in frame else None)
    expected = pd.concat(
        [original_model.recommend(), original_model.recommend(histories=histories)],
        ignore_index=True,
    )
    assert_frame_equal(model.recommend(), expected)
    assert original_model.recommend("new")["cold"].all()


@pytest.mark.parametrize(("model_class", "frame"), [*MODELS_AND_FRAMES, (EASE, RATINGS)])
def test_add_user_survives_save_and_load(model_class, frame, tmp_path):
    model = model_class().fit(frame)
    for user in ("new", "u1", 7):
        model.add_user(user, ["i3", "i1"], [9, 2])
    model.save(tmp_path / "model")
    loaded_model = load(tmp_path / "model", allow_pickle=model_class is not EASE)
    for instance in (model, loaded_model):
        instance.add_user("7", ["i5"], [10])
    lists = loaded_model.recommend()
    assert lists["user"].unique()[-2:].tolist() == ["new", 7]
    assert_frame_equal(lists, model.recommend(), check_exact=True)
    assert not hasattr(loaded_model.fit(frame), "added_users_")


@pytest.mark.parametrize(
    ("array_name", "message"),
    [("added_items", "out of range"), ("added_users", "out of range")],
)
def test_load_rejects_added_user_with_index_out_of_range(array_name, message, tmp_path):
    model = EASE().fit(RATINGS)
    model.add_user("new", ["i3"], [9])
    model.save(tmp_path / "model.npz")
    arrays = dict(np.load(tmp_path / "model.npz"))
    arrays[array_name] += 100
    np.savez(tmp_path / "model.npz", **arrays)
    with pytest.raises(InputError, match=f"{array_name} contains .*{message}"):
        load(tmp_path / "model.npz")


def test_add_user_sums_counts_of_known_user_and_request_repeats_them():
    model = CooccurrenceModel(exclude_seen=False).fit(EVENTS)
    counts = EVENTS["item"][EVENTS["user"] == "u1"].value_counts()
    item = counts.index[0]
    model.add_user("u1", [item, item], [2, 1])
    model.add_user("u1", item)
    counts[item] += 4
    expected = compute_cooccurrence_scores(EVENTS, counts)
    assert model.predict_pairs("u1", expected.index)["score"].tolist() == expected.tolist()
    assert_frame_equal(model.recommend("u1", histories=[item]), model.recommend("u1"))


def test_add_user_keeps_events_of_sequential_model_in_time_order():
    model = RecencyModel().fit(EVENTS)
    training_items = EVENTS["item"][EVENTS["user"] == "u1"].tolist()
    model.add_user("u1", ["i1", "i2"], times=[START_TIME + 10**6, START_TIME - 1])
    model.add_user("u1", ["i3", "i3"])
    model.recommend("u1", histories=["i4"])
    item_ids = model.train_.item_ids.values[model.latest_queries.histories.items]
    assert item_ids.tolist() == ["i2", *training_items, "i1", "i3", "i3", "i4"]
    assert model.latest_queries.times.tolist() == [START_TIME + 10**6]


def test_predict_uses_replaced_ratings_of_added_user():
    model = UserMeanModel().fit(RATINGS)
    expected_for_other_user = model.predict("u2", "i5")[0]
    model.add_user("new", ["i1", "i2"], [1, 7])
    model.add_user("new", "i1", 5)
    mean = RATINGS["rating"].mean()
    residuals = (RATINGS["rating"] - mean).groupby(RATINGS["item"])
    item_biases = residuals.sum() / (residuals.size() + 5)
    user_bias = (5 + 7 - 2 * mean - item_biases[["i1", "i2"]].sum()) / (2 + 5)
    np.testing.assert_allclose(
        model.predict(["new", "u2", "new"], ["i5", "i5", "unknown"]),
        [6 + item_biases["i5"], expected_for_other_user, mean + user_bias],
        atol=1e-5,
    )


def test_add_user_applies_min_rating_after_save_and_load(tmp_path):
    model = EASE().fit(RATINGS[RATINGS["rating"] >= 7].drop(columns="rating"))
    model.min_rating_ = 7
    model.save(tmp_path / "model")
    model = load(tmp_path / "model")
    model.add_user("new", ["i1", "i2", "i3"], [7, 0, 10])
    assert_frame_equal(model.recommend("new"), model.recommend(histories=["i1", "i3"]))
    with pytest.raises(InputError, match="trained with min_rating=7"):
        model.add_user("other", ["i1"], [6])
    assert model.recommend("other")["cold"].all()
