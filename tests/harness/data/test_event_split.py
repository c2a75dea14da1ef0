"""Splits of an event log: each partition is aggregated by itself."""

import numpy as np
import pandas as pd
import pytest

from scorbench.data.dataset import Dataset
from scorbench.data.protocol import Protocol
from scorbench.data.splits import Given, Holdout, Last, Rolling
from scorbench.data.user_file import UserFile
from scorbench_models import InputError, Ratings
from synthetic_events import DAY, START_TIME, load_frame, make_event_frame, to_rows

BACKTEST = Rolling(window_count=1, horizon="5d", end=START_TIME + 10 * DAY)


def make_frame(value_name, rows):
    frame = pd.DataFrame(rows, columns=["user", "item", value_name, "timestamp"])
    return frame.assign(timestamp=START_TIME + DAY * frame["timestamp"])


PURCHASES = make_frame(
    "quantity",
    [
        ("ann", "a", 2, 0),
        ("ann", "a", 3, 1),
        ("ann", "b", 1, 2),
        ("bob", "c", 1, 2),
        ("bob", "a", 1, 2),
        ("bob", "a", -1, 3),
        ("ann", "a", 1, 6),
        ("ann", "b", -1, 6),
        ("bob", "c", -1, 7),
        ("bob", "a", 4, 7),
    ],
)


@pytest.mark.parametrize(
    ("exclude_seen", "expected_test"),
    [(True, [("bob", "a", 4)]), (False, [("ann", "a", 1), ("bob", "a", 4)])],
)
def test_divide_sums_counts_and_returns_within_each_partition(exclude_seen, expected_test):
    protocol = Protocol(BACKTEST, exclude_seen=exclude_seen)
    split = protocol.divide(load_frame(PURCHASES, returns="subtract"), 0)
    assert sorted(to_rows(split.train)) == [("ann", "a", 5), ("ann", "b", 1), ("bob", "c", 1)]
    assert len(split.train.select_interactions()) == 4
    assert to_rows(split.test) == expected_test
    assert split.repeat_share == 0.5


@pytest.mark.parametrize(
    ("min_rating", "expected_train"),
    [
        (None, [("ann", "a", 5), ("ann", "b", 2), ("bob", "a", 4)]),
        (4, [("ann", "a", 1), ("bob", "a", 1)]),
    ],
)
def test_divide_keeps_the_latest_rating_before_the_cut(min_rating, expected_train):
    rows = [("ann", "a", 5, 0), ("ann", "b", 5, 1), ("ann", "b", 2, 2), ("bob", "a", 4, 2)]
    frame = make_frame("rating", [*rows, ("ann", "a", 1, 6), ("bob", "b", 5, 7)])
    split = Protocol(BACKTEST, min_rating=min_rating).divide(load_frame(frame), 0)
    assert sorted(to_rows(split.train)) == expected_train
    assert [row[:2] for row in to_rows(split.test)] == [("bob", "b")]


def test_divide_cuts_the_events_of_a_merged_ratings_object():
    frame = make_event_frame()
    train = Protocol(BACKTEST).divide(Dataset(Ratings.from_frame(frame)), 0).train
    assert train.values.sum() == np.count_nonzero(frame["timestamp"] < START_TIME + 5 * DAY)


def test_divide_by_user_never_tests_a_return():
    rows = [("ann", "a", 1, 0), ("ann", "b", 2, 1), ("ann", "b", -1, 2), ("ann", "c", 1, 3)]
    frame = make_frame("quantity", [*rows, ("ann", "a", -1, 4)])
    split = Protocol(Last()).divide(load_frame(frame, returns="subtract"), 0)
    assert sorted(to_rows(split.train)) == [("ann", "a", 1), ("ann", "b", 1)]
    assert to_rows(split.test) == [("ann", "c", 1)]


def test_divide_with_global_cut_takes_the_k_core_of_the_train_set():
    dataset = load_frame(make_event_frame(event_count=900))
    unfiltered_split = Protocol(Rolling(horizon="7d")).divide(dataset, 0, 2)
    train, test, _ = Protocol(Rolling(horizon="7d"), k_core=7).divide(dataset, 0, 2)
    assert 0 < len(train) < len(unfiltered_split.train)
    assert train.user_degrees[train.users].min() >= 7
    assert train.item_degrees[train.items].min() >= 7
    is_removed_user = (unfiltered_split.train.user_degrees > 0) & (train.user_degrees == 0)
    assert is_removed_user[unfiltered_split.test.users].any()
    assert not is_removed_user[test.users].any()


def test_divide_of_pairs_attaches_only_the_events_of_training_pairs():
    frame = make_event_frame()
    train = Protocol(Holdout(), density=0.5).divide(load_frame(frame), 0).train
    expected = frame.merge(train.to_frame().astype(str)[["user", "item"]])
    assert len(expected) > len(train)
    assert train.events.timestamps.tolist() == expected["timestamp"].tolist()
    assert [row[1] for row in to_rows(train.events)] == expected["item"].tolist()


@pytest.mark.parametrize("has_timestamps", [True, False])
def test_divide_given_accepts_repeats_of_implicit_feedback(has_timestamps):
    frame = make_event_frame()
    is_test = frame["timestamp"] > START_TIME + 50 * DAY
    frame = frame if has_timestamps else frame.drop(columns="timestamp")
    dataset = load_frame(frame[~is_test], frame[is_test])
    train_pairs = set(zip(frame[~is_test]["user"], frame[~is_test]["item"], strict=True))
    test_pairs = set(zip(frame[is_test]["user"], frame[is_test]["item"], strict=True))
    assert len(dataset.ratings) == len(train_pairs | test_pairs)
    assert len(Protocol(Given()).divide(dataset, 0).test) == len(test_pairs - train_pairs)
    protocol = Protocol(Given(), exclude_seen=False)
    train, test, _ = protocol.divide(dataset, 0)
    assert len(test) == len(test_pairs)
    assert train.values.sum() == np.count_nonzero(~is_test)
    assert protocol.divide_train_set(train, 0.1, 0).repeat_share > 0.1


def test_load_accepts_a_repeated_rating_only_if_it_is_later():
    train = make_frame("rating", [("ann", "a", 1, 0), ("ann", "b", 5, 1), ("bob", "a", 3, 2)])
    dataset = load_frame(train, make_frame("rating", [("ann", "b", 2, 3), ("bob", "b", 4, 3)]))
    assert sorted(to_rows(Protocol(Given()).divide(dataset, 0).train))[1] == ("ann", "b", 5)
    with pytest.raises(InputError, match=r"1 of the test file's 2 .* no later timestamp"):
        load_frame(train, make_frame("rating", [("ann", "b", 2, 1), ("bob", "b", 4, 3)]))


def test_load_from_cache_preserves_events(tmp_path):
    path = tmp_path / "events.csv.xz"
    make_event_frame().to_csv(path, index=False)
    expected = UserFile(label="events", path=path).load()
    actual = UserFile(label="events", path=path).load()
    assert to_rows(actual.events.ratings) == to_rows(expected.events.ratings)
    assert actual.fingerprint == expected.fingerprint


def test_fingerprint_depends_on_the_time_of_a_repeat():
    moved_repeat = PURCHASES.copy()
    moved_repeat.loc[6, "timestamp"] += 1
    expected = load_frame(PURCHASES, returns="drop")
    actual = load_frame(moved_repeat, returns="drop")
    assert actual.ratings.timestamps.tolist() == expected.ratings.timestamps.tolist()
    assert actual.fingerprint != expected.fingerprint
