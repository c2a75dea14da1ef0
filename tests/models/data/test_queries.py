"""`build_queries`, against a merge in plain Python."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from scorbench_models import Histories, Ratings
from scorbench_models.data.queries import build_queries
from scorbench_models.data.train_set import build_train_set


def create_train_set(events, keeps_events, rated=False):
    frame = pd.DataFrame(events, columns=["user", "item", "rating" if rated else "count", "time"])
    scale = (1, 5) if rated else None
    return build_train_set(Ratings.from_frame(frame, scale), keeps_events)


def create_new_events(events, row_count, train):
    """Convert tuples of a row, an item id, a value and a timestamp."""
    rows, items, values, timestamps = map(np.array, zip(*events, strict=True))
    return Histories.from_events(
        rows,
        train.item_ids.get_indices(items),
        values,
        timestamps.astype(float),
        (row_count, train.n_items),
        train.rated,
    )


def merge_events(old_events, new_events, end_time):
    """Merge one user's tuples of an item id, a value and a timestamp, which may be None."""
    merged = sorted(old_events, key=lambda event: event[2])
    unmatched_positions = list(range(len(merged)))
    for event in new_events:
        matches = [index for index in unmatched_positions if merged[index][::2] == event[::2]]
        if matches:
            merged[matches[0]] = event
            unmatched_positions.remove(matches[0])
        elif event[2] is not None:
            merged.append(event)
    merged.sort(key=lambda event: event[2])
    present_time = max([end_time, *(event[2] for event in merged)])
    return merged + [(*event[:2], present_time) for event in new_events if event[2] is None]


@pytest.mark.parametrize("seed", range(5))
def test_build_queries_merges_events_by_time_and_counts_repeated_event_once(seed):
    rng = np.random.default_rng(seed)
    old_events = rng.integers([0, 0, 1, 1], [3, 3, 4, 5], (40, 4)).tolist()
    new_events = rng.integers([0, 0, 4, 0], [5, 3, 9, 7], (40, 4)).tolist()
    new_events = [(*event[:3], event[3] or None) for event in new_events]
    train = create_train_set(old_events, keeps_events=True)
    user_ids = [2, 99, 0, 2, 1]
    queries = build_queries(
        train, train.user_ids.get_indices(user_ids), create_new_events(new_events, 5, train)
    )
    for row, user_id in enumerate(user_ids):
        expected = merge_events(
            [tuple(event[1:]) for event in old_events if event[0] == user_id],
            [event[1:] for event in new_events if event[0] == row],
            end_time=4,
        )
        history = queries.histories.take(np.array([row]))
        item_ids = train.item_ids.values[history.items]
        assert list(zip(item_ids, history.values, history.timestamps, strict=True)) == expected
        assert queries.times[row] == max([4, *(event[2] for event in expected)])


def test_build_queries_keeps_undated_training_events_first():
    train = create_train_set([("u", "a", 1, 5), ("u", "b", 1, None), ("u", "c", 1, 6)], True)
    queries = build_queries(train, np.array([0]), create_new_events([(0, "a", 1, 7)], 1, train))
    assert train.item_ids.values[queries.histories.items].tolist() == ["b", "a", "c", "a"]


def test_build_queries_gives_pair_the_larger_count():
    old_events = [("u", "a", 3, 1), ("u", "b", 1, 1), ("u", "c", 2, 1), ("v", "d", 1, 1)]
    new_events = [(0, "a", 1, 9), (0, "b", 2, 3), (0, "b", 2, 4), (0, "d", 1, 2), (1, "a", 1, None)]
    train = create_train_set(old_events, keeps_events=False)
    queries = build_queries(train, np.array([0, -1]), create_new_events(new_events, 2, train))
    counts = queries.histories.to_matrix().toarray()
    actual = [Counter(dict(zip(train.item_ids.values, row, strict=True))) for row in counts]
    assert actual == [Counter(a=3, b=4, c=2, d=1), Counter(a=1)]
    np.testing.assert_array_equal(queries.times, [9, np.nan])


@pytest.mark.parametrize("keeps_events", [False, True])
def test_build_queries_replaces_rating_and_prefers_request_time(keeps_events):
    train = create_train_set([("u", "a", 5, 1), ("u", "b", 2, 2)], keeps_events, rated=True)
    new_events = create_new_events([(0, "a", 1, 3), (1, "b", 4, 3)], 2, train)
    queries = build_queries(train, np.array([0, 0]), new_events, np.array([8, np.nan]))
    assert queries.histories.to_matrix().toarray().tolist() == [[1, 2], [5, 4]]
    assert queries.times.tolist() == [8, 3]
