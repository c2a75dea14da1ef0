"""The leave-one-out split."""

import pandas as pd
import pytest

from scorbench.data.protocol import Protocol
from scorbench.data.splits import LeaveOneOut
from synthetic_events import load_frame, make_event_frame, to_rows

FRAME = pd.DataFrame(
    [
        ("ann", "c", 30),
        ("ann", "a", 10),
        ("bob", "a", 10),
        ("ann", "b", 30),
        ("cat", "a", 20),
        ("bob", "b", 5),
        ("ann", "d", 20),
    ],
    columns=["user", "item", "timestamp"],
)


def to_pairs(ratings):
    return sorted((user, item) for user, item, _ in to_rows(ratings))


def test_divide_tests_each_last_event_with_ties_in_file_order():
    split = Protocol(LeaveOneOut()).divide(load_frame(FRAME), 0)
    assert to_pairs(split.test) == [("ann", "b"), ("bob", "a")]
    assert len(split.train) == 5
    assert split.history is None
    assert split.tied_share == 0.5
    assert split.request_times.tolist() == [30, 5, 20]


def test_divide_strict_moves_the_previous_event_to_the_history():
    split = Protocol(LeaveOneOut(strict=True)).divide(load_frame(FRAME), 0)
    assert to_pairs(split.test) == [("ann", "b")]
    assert to_pairs(split.history) == [("ann", "c")]
    assert ("ann", "c") not in to_pairs(split.train)


def test_divide_with_random_ties_varies_only_tied_test_events():
    protocol = Protocol(LeaveOneOut(ties="random"))
    test_sets = {
        tuple(to_pairs(protocol.divide(load_frame(FRAME), seed).test)) for seed in range(9)
    }
    assert test_sets == {(("ann", "b"), ("bob", "a")), (("ann", "c"), ("bob", "a"))}


@pytest.mark.parametrize("seed", range(3))
def test_divide_train_set_validates_on_the_event_before_the_test_event(seed):
    frame = make_event_frame(seed)
    protocol = Protocol(LeaveOneOut(), exclude_seen=False)
    validation = protocol.divide_train_set(
        protocol.divide(load_frame(frame), seed).train, 0.1, seed
    )
    expected = frame.sort_values("timestamp", kind="stable").groupby("user").nth(-2)
    assert to_pairs(validation.test) == sorted(zip(expected["user"], expected["item"], strict=True))


def test_divide_with_min_rating_tests_the_last_liked_event():
    frame = FRAME.assign(rating=[5, 4, 1, 2, 5, 5, 4])
    split = Protocol(LeaveOneOut(), min_rating=4).divide(load_frame(frame), 0)
    assert to_pairs(split.test) == [("ann", "c")]
    assert to_pairs(split.train) == [("ann", "a"), ("ann", "d"), ("bob", "b"), ("cat", "a")]
