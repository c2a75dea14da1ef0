"""Behavior that the temporal baselines share."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from scorbench_models import Unavailable
from scorbench_models.baselines import Markov, PersonalFrequency, RecentPopular, TimedEASE
from synthetic_ratings import make_ratings_frame

PERSONALIZED_CLASSES = [Markov, PersonalFrequency, TimedEASE]
MODEL_CLASSES = [RecentPopular, *PERSONALIZED_CLASSES]
FRAME = make_ratings_frame(60, 25, 10).assign(timestamp=lambda frame: 1.6e9 + 9000 * frame.index)


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
def test_recommend_ranks_by_popularity_at_request_time_for_user_without_history(
    model_class, make_event_frame
):
    frame = make_event_frame("abcdef", "xxxyyz", [0, 0, 0, 30, 30, 60])
    model = model_class().fit(frame)
    assert model.recommend("new")["item"].tolist() == ["z", "y", "x"]
    times = frame["timestamp"][[0, 3]]
    recommendations = model.recommend(["new", "other"], n=1, time=times)
    assert recommendations["item"].tolist() == ["x", "y"]


@pytest.mark.parametrize("model_class", PERSONALIZED_CLASSES)
def test_recommend_ranks_unrelated_items_by_recent_popularity(model_class, make_event_frame):
    frame = make_event_frame("abcdefg", "wxxxyyz", [0, 0, 0, 0, 300, 300, 600])
    assert model_class().fit(frame).recommend("a")["item"].tolist() == ["z", "y", "x"]


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
def test_recommend_ignores_ratings_below_liked_from(model_class):
    liked_frame = FRAME[FRAME["rating"] >= 3]
    frame = FRAME[FRAME["item"].isin(liked_frame["item"])]
    # The last event is positive in both frames, so both have the same present.
    frame = frame[frame["timestamp"] <= liked_frame["timestamp"].max()]
    scores = [
        model_class(liked_from=3, exclude_seen=False)
        .fit(train_frame, scale=(1, 5))
        .recommend(liked_frame["user"].unique(), n=25)
        .set_index(["user", "item"])["score"]
        .sort_index()
        for train_frame in (frame, liked_frame)
    ]
    pd.testing.assert_series_equal(*scores, atol=1e-5)


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
@pytest.mark.parametrize("exclude_seen", [True, False])
def test_recommend_returns_same_list_for_new_user_with_same_history(model_class, exclude_seen):
    model = model_class(exclude_seen=exclude_seen).fit(FRAME)
    histories = FRAME.assign(user="new " + FRAME["user"])
    user_ids = FRAME["user"].unique()
    actual = model.recommend("new " + user_ids, histories=histories)
    expected = model.recommend(user_ids)
    pd.testing.assert_frame_equal(
        actual[["item", "score"]], expected[["item", "score"]], check_exact=True
    )


def test_recent_popular_halves_weight_per_half_life_and_counts_repeats_if_candidates(
    make_event_frame, get_item_scores
):
    frame = make_event_frame("aabc", "xxyz", [4, 4, 2, 0], count=[1, 1, 50, 1])
    model = RecentPopular(popularity_half_life=2, exclude_seen=False).fit(frame)
    assert get_item_scores(model, "a") == {"x": 1, "y": 0.25, "z": 0.125}


def test_recent_popular_with_exclude_seen_counts_only_first_event_of_each_pair(
    make_event_frame, get_item_scores
):
    frame = make_event_frame("aab", "xxy", [4, 0, 2])
    model = RecentPopular(popularity_half_life=2).fit(frame)
    assert get_item_scores(model, "a") == {"x": 0.5, "y": 1}


def test_recent_popular_treats_undated_event_as_oldest(make_event_frame, get_item_scores):
    frame = make_event_frame("abc", "xyz", [np.nan, 0, 1])
    model = RecentPopular(popularity_half_life=1).fit(frame)
    assert get_item_scores(model, "a") == {"x": 0.5, "y": 0.5, "z": 1}


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
def test_recommend_treats_ordinal_timestamps_as_spanning_one_year(model_class):
    ranks = np.arange(len(FRAME))
    ordinal_model = model_class().fit(FRAME.assign(timestamp=ranks))
    dated_model = model_class().fit(
        FRAME.assign(timestamp=1.6e9 + 365 * 86_400 * ranks / ranks[-1])
    )
    pd.testing.assert_frame_equal(ordinal_model.recommend(), dated_model.recommend(), rtol=1e-4)


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
@pytest.mark.parametrize("timestamp", [0, 1.6e9])
def test_recommend_ranks_by_count_if_all_timestamps_are_equal(model_class, timestamp):
    frame = pd.DataFrame({"user": list("abcdefg"), "item": list("wxyyzzz"), "timestamp": timestamp})
    assert model_class().fit(frame).recommend("a")["item"].tolist() == ["z", "y", "x"]


@pytest.mark.parametrize("model_class", [RecentPopular, Markov, TimedEASE])
def test_fit_raises_unavailable_without_timestamps(model_class):
    with pytest.raises(Unavailable, match="requires timestamps"):
        model_class().fit(FRAME.drop(columns="timestamp"))


@pytest.mark.parametrize("model_class", [Markov, TimedEASE])
def test_similar_items_returns_related_item_and_then_popular_items(model_class, make_event_frame):
    frame = make_event_frame("aabcd", "wxyzz", [0, 1, 1, 1, 1])
    assert model_class().fit(frame).similar_items("w")["item"].tolist() == ["x", "z", "y"]


@pytest.mark.parametrize(
    "model", [RecentPopular(), PersonalFrequency(), Markov(), TimedEASE(max_items=500)], ids=type
)
def test_memory_needed_bounds_peak_allocation(model, make_event_frame):
    rng = np.random.default_rng(0)
    user_ids, item_ids, days = rng.integers(0, [[2000], [3000], [300]], (3, 40_000))
    # The first fit compiles the kernels, which must not count toward the peak.
    train = model.fit(make_event_frame(user_ids, item_ids, days)).train_
    tracemalloc.start()
    model.learn(train)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes <= model.memory_needed(train) < 3 * peak_bytes
