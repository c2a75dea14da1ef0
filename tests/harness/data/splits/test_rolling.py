"""The windows of a backtest, and the default horizon."""

import numpy as np
import pandas as pd
import pytest

from scorbench.data.protocol import Protocol
from scorbench.data.splits import Rolling
from scorbench.data.splits.rolling import choose_backtest
from scorbench_models import InputError
from synthetic_events import DAY, START_TIME, load_frame, make_event_frame

FRAME = make_event_frame()
EVENTS = load_frame(FRAME).events


@pytest.mark.parametrize(
    ("end", "end_time"),
    [(None, FRAME["timestamp"].max() + 1), ("2024-02-10", START_TIME + 40 * DAY)],
)
def test_split_indices_returns_consecutive_windows_and_all_earlier_events(end, end_time):
    split = Rolling(window_count=4, horizon="1w", end=end)
    for fold in range(4):
        rows = split.split_indices(EVENTS, 0, fold)
        start_time = end_time - (4 - fold) * 7 * DAY
        is_test = FRAME["timestamp"].between(start_time, start_time + 7 * DAY, inclusive="left")
        assert sorted(rows.train) == FRAME.index[FRAME["timestamp"] < start_time].tolist()
        assert sorted(rows.test) == FRAME.index[is_test].tolist()


def test_divide_train_set_validates_on_the_window_before_the_cut():
    protocol = Protocol(Rolling(horizon="7d"), exclude_seen=False)
    split = protocol.divide(load_frame(FRAME), 0, 1)
    validation = protocol.divide_train_set(split.train, 0.1, 0)
    assert validation.window.end == split.train.end_time + 1 <= split.window.start
    assert validation.window.end - validation.window.start == 7 * DAY
    assert validation.repeat_share > 0
    assert validation.train.values.max() > 1


def test_rolling_normalizes_equal_options():
    assert Rolling(horizon="2w", end=20240301) == Rolling(horizon="14d", end="2024-03-01T00:00")


@pytest.mark.parametrize(
    ("timestamps", "split", "message"),
    [
        (np.arange(len(FRAME)), Rolling(), "only an order.*split=leave_one_out"),
        (FRAME["timestamp"], Rolling(horizon="30d"), "0 before it.*spans 2024-01-01"),
        (FRAME["timestamp"], Rolling(end="2025-01-01"), "has 0 events.*split.end"),
    ],
)
def test_divide_rejects_ordinal_timestamps_and_empty_windows(timestamps, split, message):
    with pytest.raises(InputError, match=message):
        Protocol(split).divide(load_frame(FRAME.assign(timestamp=timestamps)), 0)


@pytest.mark.parametrize(
    ("day_count", "event_count", "expected_horizon"),
    [
        (365, 20_000, "14d"),
        (200, 20_000, "7d"),
        (30, 20_000, "1d"),
        (3650, 20_000, "28d"),
        (365, 1000, "28d"),  # Sparse windows are lengthened.
    ],
)
def test_choose_backtest_suits_the_span(day_count, event_count, expected_horizon):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(300, size=(event_count, 2)), columns=["user", "item"])
    frame["timestamp"] = START_TIME + rng.integers(day_count * DAY, size=event_count)
    frame.loc[0, "timestamp"] = 0  # An invalid date does not lengthen the span.
    events = load_frame(frame).event_log.ratings
    assert choose_backtest(events, events.values > 0) == Rolling(horizon=expected_horizon)
