"""The temporal features, against direct computations with pandas."""

import numpy as np
import pandas as pd
import pytest

from scorbench_models import Ratings
from scorbench_models.data.queries import Queries
from scorbench_models.data.train_set import build_train_set
from scorbench_models.two_stage.temporal.history_features import compute_repeat_features
from scorbench_models.two_stage.temporal.item_activity import HALF_LIVES, ItemActivity
from scorbench_models.two_stage.temporal.time_axis import TimeAxis
from scorbench_models.two_stage.temporal.transitions import Transitions
from synthetic_events import make_event_frame

RAW_HISTORIES = build_train_set(Ratings.from_frame(make_event_frame()), keeps_events=True).histories
HISTORIES = TimeAxis.from_timestamps(RAW_HISTORIES.timestamps).convert_histories(RAW_HISTORIES)
EVENTS = pd.DataFrame(
    {"user": HISTORIES.rows, "item": HISTORIES.items, "time": HISTORIES.timestamps}
)
ALL_ITEMS = np.tile(np.arange(HISTORIES.n_items, dtype=np.int32), (len(HISTORIES), 1))


@pytest.mark.parametrize("time", [-0.99, -0.4, 0.0])
def test_compute_statistics_counts_only_events_up_to_the_request_time(time):
    statistics = ItemActivity.from_histories(HISTORIES).compute_statistics(
        ALL_ITEMS[:1], np.array([time])
    )[0]
    past = EVENTS[EVENTS["time"] <= time]
    for column, half_life in enumerate([*HALF_LIVES, np.inf]):
        expected = np.bincount(
            past["item"], 0.5 ** ((time - past["time"]) / half_life), HISTORIES.n_items
        )
        np.testing.assert_allclose(statistics[:, column], expected, rtol=1e-3, atol=1e-6)


def test_transitions_compute_features_counts_the_successors_of_the_last_item_within_users():
    features = Transitions.from_histories(HISTORIES).compute_features(HISTORIES, ALL_ITEMS)
    previous_items = EVENTS.groupby("user")["item"].shift()
    for user, last_item in EVENTS.groupby("user")["item"].last().items():
        expected = np.bincount(
            EVENTS["item"][previous_items == last_item], minlength=HISTORIES.n_items
        )
        np.testing.assert_allclose(np.expm1(features[user, :, 0]), expected, rtol=1e-5)


def test_compute_repeat_features_counts_the_events_of_each_candidate():
    queries = Queries(np.arange(len(HISTORIES)), HISTORIES, np.zeros(len(HISTORIES)))
    candidates = np.random.default_rng(0).permuted(ALL_ITEMS, axis=1)[:, :20]
    counts = pd.crosstab(EVENTS["user"], EVENTS["item"]).to_numpy()
    actual = np.expm1(compute_repeat_features(queries, candidates)[..., 0])
    np.testing.assert_allclose(actual, np.take_along_axis(counts, candidates, axis=1), rtol=1e-5)
