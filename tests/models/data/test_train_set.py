"""Conversion of data to a model's indices and scale."""

import numpy as np
import pandas as pd
import pytest

from scorbench_models import Ratings
from scorbench_models.data.train_set import build_new_events, build_train_set

PURCHASES = Ratings.from_frame(
    pd.DataFrame(
        [
            ("u", "returned", 1, 1),
            ("u", "a", 5, 4),
            ("v", "b", 1, 3),
            ("u", "b", 1, 2),
            ("u", "a", -3, 5),
            ("u", "returned", -1, 6),
            ("u", "b", 2, 4),
        ],
        columns=["user", "item", "quantity", "timestamp"],
    ),
    returns="subtract",
)


def list_events(histories, row, train):
    history = histories.take(np.array([row]))
    return list(zip(train.item_ids.values[history.items], history.values, strict=True))


def test_build_train_set_keeps_interactions_in_time_order_without_returns():
    train = build_train_set(PURCHASES, keeps_events=True)
    assert list_events(train.histories, 0, train) == [("b", 1), ("a", 5), ("b", 2)]
    assert train.events.timestamps.tolist() == [2, 3, 4, 4]
    assert train.matrix.toarray().tolist() == [[2, 3], [0, 1]]
    assert build_train_set(PURCHASES, keeps_events=False).events is None


@pytest.mark.parametrize("keeps_events", [False, True])
def test_build_new_events_equal_what_model_was_trained_on(keeps_events):
    train = build_train_set(PURCHASES, keeps_events)
    new_events = build_new_events(PURCHASES, np.array([2, -1]), 3, train, PURCHASES.scale)
    expected = [("b", 1), ("a", 5), ("b", 2)] if keeps_events else [("b", 3), ("a", 2)]
    assert list_events(new_events, 2, train) == expected
    assert new_events.lengths.tolist() == [0, 0, len(expected)]


def test_build_new_events_uses_scale_of_model_and_drops_unknown_items():
    ratings = Ratings.from_frame(pd.DataFrame({"user": 0, "item": ["a", "b"], "rating": [0, 8]}))
    train = build_train_set(ratings, keeps_events=True)
    assert train.events.values.tolist() == train.values.tolist() == [1, 5]
    frame = pd.DataFrame({"user": 1, "item": ["b", "unknown", "a"], "rating": [2, 1, 4]})
    new_events = build_new_events(Ratings.from_frame(frame), np.array([0]), 1, train, ratings.scale)
    assert list_events(new_events, 0, train) == [("b", 2), ("a", 3)]
