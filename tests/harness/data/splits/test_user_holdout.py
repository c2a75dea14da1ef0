"""The hold-out of whole users."""

import numpy as np
import pytest

from scorbench.data.protocol import Protocol
from scorbench.data.splits import UserHoldout
from synthetic_events import load_frame, make_event_frame

FRAME = make_event_frame().drop_duplicates(["user", "item"])


@pytest.mark.parametrize(
    ("order", "has_timestamps"), [("time", True), ("random", True), ("time", False)]
)
def test_divide_holds_out_whole_users_with_a_history(order, has_timestamps):
    dataset = load_frame(FRAME if has_timestamps else FRAME.drop(columns="timestamp"))
    protocol = Protocol(UserHoldout(user_share=0.25, history_share=0.5, order=order))
    split = protocol.divide(dataset, 0)
    is_held_out = split.test.user_degrees > 0
    degrees = dataset.ratings.user_degrees
    assert is_held_out.sum() == 15
    np.testing.assert_array_equal(split.train.user_degrees, degrees * ~is_held_out)
    np.testing.assert_array_equal(split.history.user_degrees, -(-degrees // 2) * is_held_out)
    np.testing.assert_array_equal(split.test.user_degrees, degrees // 2 * is_held_out)
    assert not np.array_equal(protocol.divide(dataset, 1).test.user_degrees > 0, is_held_out)
    if has_timestamps:
        is_after_history = split.test.timestamps >= split.request_times[split.test.users]
        assert is_after_history.all() == (order == "time")


def test_divide_train_set_holds_out_other_users():
    protocol = Protocol(UserHoldout())
    split = protocol.divide(load_frame(FRAME), 0)
    validation = protocol.divide_train_set(split.train, 0.25, 0)
    validated_users = set(validation.history.to_frame()["user"])
    assert len(validated_users) == 12
    assert validated_users.isdisjoint(split.test.to_frame()["user"])
    assert validated_users.isdisjoint(validation.train.to_frame()["user"])
