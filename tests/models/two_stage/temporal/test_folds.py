from itertools import pairwise

import numpy as np
import pytest

from scorbench_models import Ratings
from scorbench_models.data.train_set import build_train_set
from scorbench_models.two_stage.temporal.folds import build_folds
from scorbench_models.two_stage.temporal.horizon import parse_horizon
from scorbench_models.two_stage.temporal.time_axis import TimeAxis
from synthetic_events import DAY, make_basket_frame, make_event_frame


def build_frame_folds(frame, horizon):
    histories = build_train_set(Ratings.from_frame(frame), keeps_events=True).histories
    time_axis = TimeAxis.from_timestamps(histories.timestamps)
    histories = time_axis.convert_histories(histories)
    horizon, folds = build_folds(
        histories, parse_horizon(horizon), time_axis.span, np.random.default_rng(0)
    )
    return histories, time_axis, horizon, folds


@pytest.mark.parametrize("horizon", ["event", "basket", "3d", "auto"])
@pytest.mark.parametrize("make_frame", [make_event_frame, make_basket_frame])
def test_build_folds_returns_nested_train_sets_without_their_targets(make_frame, horizon):
    histories, _, _, folds = build_frame_folds(make_frame(), horizon)
    assert folds
    for previous_fold, next_fold in pairwise(folds):
        assert not (previous_fold.is_train & ~next_fold.is_train).any()
    for fold in folds:
        first_targets = histories.indptr[fold.rows] + fold.history_lengths
        assert not fold.is_train[first_targets].any()
        assert fold.is_train[histories.indptr[fold.rows]].all()
        queries, targets = fold.build_queries(histories, slice(None))
        np.testing.assert_array_equal(queries.histories.lengths, fold.history_lengths)
        np.testing.assert_array_equal(
            targets.items[targets.indptr[:-1]], histories.items[first_targets]
        )


@pytest.mark.parametrize("horizon", ["event", "basket"])
def test_build_folds_requests_each_step_at_the_time_of_the_last_known_event(horizon):
    histories, _, _, (fold,) = build_frame_folds(make_basket_frame(), horizon)
    queries, targets = fold.build_queries(histories, slice(None))
    np.testing.assert_array_equal(queries.times, queries.histories.last_timestamps)
    np.testing.assert_array_equal(targets.timestamps, targets.last_timestamps[targets.rows])
    if horizon == "event":
        assert (targets.lengths == 1).all()
    else:
        assert targets.lengths.max() > 1
        assert (targets.last_timestamps > queries.times).all()


def test_build_folds_hides_windows_of_the_horizon_from_all_users():
    histories, time_axis, _, folds = build_frame_folds(make_event_frame(), "3d")
    for fold in folds[1:]:  # The first has the last baskets, as the windows have few requests.
        queries, targets = fold.build_queries(histories, slice(None))
        np.testing.assert_array_equal(fold.is_train, histories.timestamps <= queries.times[0])
        target_days = (targets.timestamps - queries.times[0]) * time_axis.span / DAY
        assert target_days.min() > 0
        assert 2.5 < target_days.max() < 3.5


def test_build_folds_hides_last_events_if_no_user_has_two_timestamps():
    _, _, horizon, (fold,) = build_frame_folds(make_event_frame().assign(timestamp=1e9), "14d")
    assert horizon.unit == "event"
    assert (fold.target_counts == 1).all()
