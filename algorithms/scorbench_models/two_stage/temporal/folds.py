"""Folds that hide the latest training events, as the prediction task hides the future."""

from typing import NamedTuple

import numpy as np

from scorbench_models.data.histories import Histories
from scorbench_models.data.queries import Queries
from scorbench_models.numerics.grouping import count_by_group, enumerate_segments
from scorbench_models.two_stage.temporal.history_features import find_basket_starts
from scorbench_models.two_stage.temporal.horizon import Horizon

# A step is an event or a basket. More of each user's steps are hidden, up to the two limits, until
# there are this many requests.
TARGET_REQUEST_COUNT = 16_000
MAX_HELD_OUT_STEPS = 8
MAX_HELD_OUT_STEP_SHARE = 0.25
MAX_STEP_REQUESTS = 24_000
MAX_WINDOW_COUNT = 12
WINDOW_STRIDE = 0.5  # As a share of the window. More cuts give more examples of item trends.
MAX_HELD_OUT_SHARE = 0.5  # The share of the events that the windows may hide.
MAX_WINDOW_REQUESTS = 1200
MIN_PERIOD_REQUESTS = 2000  # With fewer requests in all windows, last baskets are added.
MAX_ADDED_REQUESTS = 4000
AUTO_PERIOD = 1 / 25  # As a share of the time span: 14 days for a year of events.


class Fold(NamedTuple):
    """Training events, and requests whose targets are later events.

    Attributes:
        is_train: True for each event that the first stage is trained on.
        rows: For each request, the row of its user.
        history_lengths: For each request, the number of the user's first events that it knows.
        target_counts: For each request, the number of the following events that are its targets.
        times: The time of each request.
    """

    is_train: np.ndarray
    rows: np.ndarray
    history_lengths: np.ndarray
    target_counts: np.ndarray
    times: np.ndarray

    def build_queries(self, histories: Histories, batch: slice) -> tuple[Queries, Histories]:
        """Return some of the requests, and their targets.

        Args:
            histories: All events.
            batch: The range of the requests.
        """
        events = histories.take(self.rows[batch])
        offsets = enumerate_segments(events.lengths) - self.history_lengths[batch][events.rows]
        is_target = (offsets >= 0) & (offsets < self.target_counts[batch][events.rows])
        queries = Queries(self.rows[batch], events.filter_events(offsets < 0), self.times[batch])
        return queries, events.filter_events(is_target)


def build_folds(
    histories: Histories, horizon: Horizon, span_seconds: float, rng: np.random.Generator
) -> tuple[Horizon, list[Fold]]:
    """Build folds with at least one request each, in which each train set contains the previous.

    Args:
        histories: The training events, on a `TimeAxis`.
        horizon: The events that are to be predicted.
        span_seconds: The length of one unit of that axis.
        rng: The generator for the samples of the requests.

    Returns:
        `horizon`, or that of one event if no user has two timestamps, and the folds.
    """
    if np.count_nonzero(find_basket_starts(histories)) == len(histories):
        horizon = Horizon("event")
    folds = []
    if horizon.has_period:
        duration = horizon.seconds / span_seconds if horizon.unit == "period" else AUTO_PERIOD
        folds = [
            _sample_requests(fold, MAX_WINDOW_REQUESTS, rng)
            for fold in _hold_out_windows(histories, duration)
            if len(fold.rows)
        ]
    if horizon.depends_on_order or sum(len(fold.rows) for fold in folds) < MIN_PERIOD_REQUESTS:
        is_available = folds[0].is_train if folds else np.ones(len(histories.items), dtype=bool)
        fold = _hold_out_last_steps(histories, is_available, horizon)
        if len(fold.rows):
            folds.insert(
                0, _sample_requests(fold, MAX_ADDED_REQUESTS if folds else MAX_STEP_REQUESTS, rng)
            )
    return horizon, folds


def _hold_out_windows(histories: Histories, duration: float) -> list[Fold]:
    """Return one fold for each of the last windows of `duration`, earliest first."""
    timestamps = histories.timestamps
    folds: list[Fold] = []
    stop_time = timestamps.max()
    for _ in range(MAX_WINDOW_COUNT):
        is_train = timestamps <= stop_time - duration
        if is_train.all() or is_train.mean() < 1 - MAX_HELD_OUT_SHARE:
            break
        history_lengths = count_by_group(histories.rows[is_train], len(histories))
        target_counts = count_by_group(
            histories.rows[~is_train & (timestamps <= stop_time)], len(histories)
        )
        rows = np.flatnonzero((history_lengths > 0) & (target_counts > 0))
        times = np.full(len(rows), timestamps[is_train].max())
        folds.insert(0, Fold(is_train, rows, history_lengths[rows], target_counts[rows], times))
        stop_time = timestamps[timestamps <= stop_time - WINDOW_STRIDE * duration].max()
    return folds


def _hold_out_last_steps(histories: Histories, is_available: np.ndarray, horizon: Horizon) -> Fold:
    """Hold out each user's last events or baskets among `is_available`, with a request each."""
    events = histories.filter_events(is_available)
    positions = enumerate_segments(events.lengths)
    step_starts = np.flatnonzero(find_basket_starts(events) | (horizon.unit == "event"))
    step_sizes = np.diff(step_starts, append=len(positions))
    step_rows = events.rows[step_starts]
    step_counts = count_by_group(step_rows, len(events))
    user_count = max(int(np.count_nonzero(step_counts > 1)), 1)
    max_steps = min(-(-TARGET_REQUEST_COUNT // user_count), MAX_HELD_OUT_STEPS)
    held_out_counts = np.clip((MAX_HELD_OUT_STEP_SHARE * step_counts).astype(int), 1, max_steps)
    first_held_out_steps = np.maximum(step_counts - held_out_counts, 1)
    is_held_out = enumerate_segments(step_counts) >= first_held_out_steps[step_rows]
    is_train = is_available.copy()
    is_train[is_available] = ~np.repeat(is_held_out, step_sizes)
    starts = step_starts[is_held_out]
    return Fold(
        is_train,
        step_rows[is_held_out],
        positions[starts],
        step_sizes[is_held_out],
        events.timestamps[starts - 1],
    )


def _sample_requests(fold: Fold, max_count: int, rng: np.random.Generator) -> Fold:
    requests = np.sort(rng.permutation(len(fold.rows))[:max_count])
    return Fold(fold.is_train, *(values[requests] for values in fold[1:]))
