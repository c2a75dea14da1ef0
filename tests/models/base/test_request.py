"""The arguments of `recommend`: histories, candidates, exclusions and the request time."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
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
from scorbench_models import InputError, Ratings, Recommender
from scorbench_models.base import query_scoring

EVENTS = make_events()
RATINGS = make_ratings()
HISTORY = pd.DataFrame({"user": "new", "item": ["i1", "i2", "i1"]})


class ConstantModel(Recommender):
    predicts_ratings = False

    def learn(self, train):
        pass

    def score(self, users, items):
        return np.ones(len(users))


@pytest.fixture
def model():
    return CooccurrenceModel().fit(EVENTS)


@pytest.fixture
def threshold_model():
    """A model as `train min_rating=7` returns it."""
    model = CooccurrenceModel().fit(RATINGS[RATINGS["rating"] >= 7].drop(columns="rating"))
    model.min_rating_ = 7.0
    return model


def get_scores(model, *args, **kwargs):
    return model.recommend(*args, n=100, **kwargs).set_index("item")["score"].to_dict()


def test_recommend_scores_new_user_from_history_without_changing_model(model):
    lists_before = model.recommend()
    expected = compute_cooccurrence_scores(EVENTS, {"i1": 2, "i2": 1})
    table = model.recommend(["new", "stranger"], n=100, histories=HISTORY)
    new_rows = table[table["user"] == "new"]
    assert new_rows.set_index("item")["score"].to_dict() == expected.drop(["i1", "i2"]).to_dict()
    assert new_rows["score"].is_monotonic_decreasing
    assert table.groupby("user")["cold"].all().to_dict() == {"new": False, "stranger": True}
    assert get_scores(model, "new", histories=HISTORY, exclude_seen=False) == expected.to_dict()
    assert_frame_equal(model.recommend(), lists_before)


def test_recommend_adds_history_to_training_events(model):
    counts = EVENTS["item"][EVENTS["user"] == "u1"].value_counts().to_dict()
    new_item = next(item for item in EVENTS["item"] if item not in counts)
    expected = compute_cooccurrence_scores(EVENTS, counts | {new_item: 1})
    assert get_scores(model, "u1", histories=[new_item]) == dict(expected.drop([*counts, new_item]))


@pytest.mark.parametrize(
    ("model_class", "frame"),
    [(CooccurrenceModel, EVENTS), (RecencyModel, EVENTS), (UserMeanModel, RATINGS)],
)
def test_recommend_with_training_data_as_histories_returns_same_lists(
    model_class, frame, monkeypatch
):
    monkeypatch.setattr(query_scoring, "SCORES_PER_BLOCK", 1)  # The users form two blocks.
    model = model_class(threads=2).fit(frame)
    assert_frame_equal(model.recommend(histories=frame), model.recommend())


@pytest.mark.parametrize(
    "histories",
    [
        HISTORY.set_axis(["CustomerID", "StockCode"], axis="columns").assign(Country="UK"),
        HISTORY.set_axis([0, 1], axis="columns"),
        HISTORY.assign(rating=5),
        HISTORY.assign(rating=[1, None, 3]),
        HISTORY.assign(date="03/04/2011"),
        HISTORY[["item"]],
        HISTORY["item"],
        HISTORY.to_dict("records"),
        pa.table(HISTORY),
        Ratings.from_frame(HISTORY),
        replace(Ratings.from_frame(HISTORY).events, rated=True),
        pd.DataFrame({"item": ["i1", "i2", "unknown"], "quantity": [2, 1, 7]}),
        ["i1", "i2", "i1"],
    ],
)
def test_recommend_accepts_every_form_of_history(model, histories):
    expected = model.recommend("new", histories=HISTORY)
    assert_frame_equal(model.recommend("new", histories=histories), expected)


def test_recommend_without_users_uses_those_of_histories(model):
    histories = pd.DataFrame({"user": ["b", "u3", "b", "a"], "item": ["i1", "i2", "i3", "x"]})
    table = model.recommend(n=1, histories=histories)
    assert table[["user", "cold"]].to_numpy().tolist() == [["b", False], ["u3", False], ["a", True]]
    repeated = model.recommend(["b", "u3", "b"], n=1, histories=histories)
    assert repeated["item"].tolist() == table["item"][[0, 1, 0]].tolist()
    anonymous = model.recommend(histories=["i1", "i3"])
    assert_frame_equal(anonymous, model.recommend("b", histories=histories))


@pytest.mark.parametrize("histories", [HISTORY[:0], pd.DataFrame(), []])
def test_recommend_treats_empty_histories_as_no_events(model, histories):
    users = ["u1", "new"]
    assert_frame_equal(model.recommend(users, histories=histories), model.recommend(users))
    table = model.recommend(histories=histories)
    assert table.empty
    assert list(table) == ["user", "item", "rank", "score", "cold"]


def test_recommend_warns_if_no_history_item_is_known(model):
    with pytest.warns(UserWarning, match="No item id in histories .* first id is 'x'") as warnings:
        table = model.recommend("new", histories=["x"])
    assert warnings[0].filename == __file__
    assert_frame_equal(table, model.recommend("new"))


def test_recommend_handles_returns_as_fit_does(model):
    histories = pd.DataFrame({"item": ["i1", "i1", "i2", "i2"], "quantity": [5, -3, 1, -1]})
    with pytest.raises(InputError, match=r"count -3 is negative.*recommend\(\.\.\., read="):
        model.recommend("new", histories=histories)
    expected = compute_cooccurrence_scores(EVENTS, {"i1": 2}).drop("i1").to_dict()
    assert get_scores(model, "new", histories=histories, read={"returns": "subtract"}) == expected
    for rule in ("subtract", "drop"):
        table = model.recommend("new", histories=histories[1:2], read={"returns": rule})
        assert table["cold"].all()


def test_recommend_ignores_counts_if_training_had_none():
    model = CooccurrenceModel().fit(RATINGS[["user", "item"]])
    histories = pd.DataFrame({"item": ["i1", "i2"], "plays": [50, 1]})
    assert get_scores(model, histories=histories) == get_scores(model, histories=["i1", "i2"])
    model.add_user("new", ["i1", "i1", "i2"])
    assert get_scores(model, histories=["i1", "i1", "i2"]) == get_scores(model, "new")


def test_recommend_applies_min_rating_and_excludes_low_rated_items(threshold_model):
    histories = pd.DataFrame({"item": ["i1", "i2", "i3", "i3"], "rating": [7, 1, 10, 6]})
    expected = get_scores(threshold_model, histories=["i1"], exclude_seen=False)
    assert get_scores(threshold_model, histories=histories, exclude_seen=False) == expected
    unseen_items = expected.keys() - {"i1", "i2", "i3"}
    assert get_scores(threshold_model, histories=histories).keys() == unseen_items
    table = threshold_model.recommend(n=100, histories=histories[1:2])
    assert table["cold"].all()
    assert set(table["item"]) == expected.keys() - {"i2"}


@pytest.mark.parametrize("ratings", [[3], [8, 8, 8], [9, 10, 10]])
@pytest.mark.parametrize("raw", [False, True])
def test_recommend_rating_column_reflects_history(ratings, raw):
    model = UserMeanModel().fit(RATINGS)
    histories = pd.DataFrame({"item": ["i1", "i2", "i3"][: len(ratings)], "rating": ratings})
    table = model.recommend("new", raw=raw, histories=histories)
    residuals = (RATINGS["rating"] - RATINGS["rating"].mean()).groupby(RATINGS["item"])
    item_biases = residuals.sum() / (residuals.size() + 5)
    expected = np.clip(np.mean(ratings) + item_biases[table["item"]], 1, 10)
    np.testing.assert_allclose(table["rating"], expected, atol=1e-5)


def test_recommend_aggregates_repeated_ratings_by_read_option():
    model = UserMeanModel().fit(RATINGS)
    histories = pd.DataFrame({"item": "i1", "rating": [2, 8], "timestamp": [20, 10]})
    for rule, rating in [("latest", 2), ("mean", 5)]:
        assert_frame_equal(
            model.recommend(histories=histories, read={"repeats": rule}),
            model.recommend(histories=histories[:1].assign(rating=rating)),
        )
    with pytest.raises(InputError, match="Repeats of a user-item pair"):
        model.recommend(histories=histories, read={"repeats": "error"})


@pytest.mark.parametrize(
    ("histories", "message"),
    [
        (HISTORY, "has no ratings, but this UserMeanModel was fitted on ratings from 1 to 10"),
        (HISTORY.assign(rating=11), r"the rating 11, but the model's rating scale is 1\.\.10"),
        (HISTORY.assign(rating=[1, None, 3]), "position 1: the rating"),
    ],
)
def test_recommend_rejects_histories_without_valid_ratings(histories, message):
    with pytest.raises(InputError, match=message):
        UserMeanModel().fit(RATINGS).recommend(histories=histories)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"histories": ["i1"], "users": ["a", "b"]}, "history of one user, but users has 2 ids"),
        ({"histories": HISTORY.rename(columns={"user": "buyer"})}, "remove the columns 'buyer'"),
        ({"histories": HISTORY.assign(event="dislike")}, "'event' is 'dislike' in every row"),
        ({"histories": "events.csv"}, "must be a table or a list of item ids"),
        ({"histories": {"new": ["i1"]}}, "must be a table or item ids, not dict"),
        ({"candidates": [1, 2]}, "No item id in candidates .* first id is '1'"),
        ({"candidates": []}, "candidates is empty"),
        ({"candidates": HISTORY}, "candidates has the user column 'user'"),
        ({"candidates": pd.DataFrame({"a": [1], "b": [2]})}, "recognised as the item"),
        ({"exclude": EVENTS.rename(columns={"user": "buyer"})}, "'buyer' contains user ids"),
        ({"exclude_seen": "false"}, "exclude_seen must be"),
        ({"time": [1, 2]}, "time has length 2, expected 1 or the number of users, 1"),
        ({"read": {"usr": "a"}}, "usr"),
    ],
)
def test_recommend_rejects_invalid_argument(model, arguments, message):
    with pytest.raises(InputError, match=message):
        model.recommend(**{"users": "new"} | arguments)


def test_recommend_rejects_histories_without_score_queries():
    with pytest.raises(InputError, match=r"ConstantModel cannot score .* such as .*ease"):
        ConstantModel().fit(EVENTS).recommend(histories=HISTORY)


@pytest.mark.parametrize("model_class", [CooccurrenceModel, RecencyModel, ConstantModel])
def test_recommend_filters_equal_filtering_complete_lists(model_class):
    model = model_class().fit(EVENTS)
    users = ["u1", "stranger", "u2", "other", "u1"]
    complete = model.recommend(users, n=100)
    complete["request"] = (complete["rank"] == 1).cumsum()
    pairs = complete[(complete["rank"] < 4) & complete["user"].isin(["u1", "stranger"])]
    stock = [*(f"i{index}" for index in range(0, 20, 2)), "unknown", None]
    in_stock = complete["item"].isin(stock)
    is_excluded = (complete["user"] + complete["item"]).isin(pairs["user"] + pairs["item"])
    cases = [
        ({"candidates": stock}, in_stock),
        ({"candidates": pd.DataFrame({"price": 1.5, "sku": stock})}, in_stock),
        ({"exclude": set(stock)}, ~in_stock),
        ({"exclude": pairs}, ~is_excluded),
        ({"exclude": list(zip(pairs["user"], pairs["item"], strict=True))}, ~is_excluded),
        ({"candidates": stock, "exclude": pairs}, in_stock & ~is_excluded),
        ({"candidates": stock, "exclude": "i2"}, in_stock & (complete["item"] != "i2")),
        ({"exclude": []}, complete["rank"] > 0),
    ]
    for arguments, is_allowed in cases:
        expected = complete[is_allowed].groupby("request").head(3)
        actual = model.recommend(users, n=3, **arguments)
        columns = ["user", "item", "score", "cold"]
        assert actual[columns].to_numpy().tolist() == expected[columns].to_numpy().tolist()


def test_recommend_exclude_seen_defaults_to_hyperparameter():
    seen_items = set(EVENTS["item"][EVENTS["user"] == "u1"])
    model = CooccurrenceModel(exclude_seen=False).fit(EVENTS)
    assert seen_items <= get_scores(model, "u1").keys()
    assert seen_items.isdisjoint(get_scores(model, "u1", exclude_seen=True))


def test_recommend_passes_events_in_time_order_and_request_time():
    model = RecencyModel().fit(EVENTS)
    histories = pd.DataFrame(
        {"item": ["i1", "i2", "i3"], "date": ["2024-03-02", None, "2024-01-01"]}
    )
    assert model.recommend(n=3, histories=histories)["item"].tolist() == ["i2", "i1", "i3"]
    assert model.latest_queries.times.tolist() == [pd.Timestamp("2024-03-02").timestamp()]
    model.recommend(["u1", "u2"], time="2025-01-01")
    assert model.latest_queries.times.tolist() == [pd.Timestamp("2025-01-01").timestamp()] * 2
    model.recommend(["u1", "u2"], time=[START_TIME, None])
    assert model.latest_queries.times.tolist() == [START_TIME, EVENTS["timestamp"].max()]


def test_recommend_rejects_ordinal_timestamps_for_model_with_unix_times():
    model = RecencyModel().fit(EVENTS)
    with pytest.raises(InputError, match=r"in histories is 3, .* only one of them is a Unix time"):
        model.recommend(histories=HISTORY.assign(timestamp=[1, 2, 3]))
    with pytest.raises(InputError, match="in time is 2024"):
        model.recommend("u1", time=2024)
