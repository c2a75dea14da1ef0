"""`Histories`, against lists of tuples."""

import numpy as np
import pytest

from scorbench_models import Histories

# The row, item, value and timestamp of each event. Row 1 and the last row are empty.
EVENTS = [(2, 1, 4, 10), (0, 2, 1, 20), (2, 0, 5, 30), (2, 1, 2, 40), (0, 0, 3, 50)]
ROWS = [[event[1:] for event in EVENTS if event[0] == row] for row in range(4)]


def create_histories(rated=False):
    rows, items, values, timestamps = np.array(EVENTS).T
    return Histories.from_events(rows, items, values, timestamps.astype(float), (4, 3), rated)


def to_lists(histories):
    events = list(zip(histories.items, histories.values, histories.timestamps, strict=True))
    bounds = histories.indptr
    return [events[bounds[row] : bounds[row + 1]] for row in range(len(histories))]


def test_from_events_groups_events_in_their_order():
    histories = create_histories()
    assert to_lists(histories) == ROWS
    assert histories.get_items(2).tolist() == [1, 0, 1]
    np.testing.assert_array_equal(histories.last_timestamps, [50, np.nan, 40, np.nan])


@pytest.mark.parametrize(("rated", "repeated_value"), [(False, 6), (True, 2)])
def test_to_matrix_sums_weights_or_keeps_latest_rating(rated, repeated_value):
    expected = [[3, 0, 1], [0, 0, 0], [5, repeated_value, 0], [0, 0, 0]]
    assert create_histories(rated).to_matrix().toarray().tolist() == expected


@pytest.mark.parametrize("rows", [[2, -1, 0, 2, 3], [-1], []])
def test_take_selects_rows_and_empty_history_for_minus_one(rows):
    expected = [ROWS[row] if row >= 0 else [] for row in rows]
    assert to_lists(create_histories().take(np.array(rows, int))) == expected


def test_filter_events_and_concatenate_rows_keep_rows_aligned():
    histories = create_histories()
    filtered = histories.filter_events(histories.items == 1)
    assert to_lists(filtered) == [[event for event in row if event[0] == 1] for row in ROWS]
    concatenated = histories.concatenate_rows(histories.take(np.array([2, 0, 1, 1])))
    assert to_lists(concatenated) == [ROWS[0] + ROWS[2], ROWS[0], ROWS[2], []]
