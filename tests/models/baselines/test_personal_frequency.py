import pandas as pd
import pytest

from scorbench_models import Ratings, load
from scorbench_models.baselines import PersonalFrequency


def test_personal_frequency_adds_popularity_to_decayed_count(make_event_frame, get_item_scores):
    frame = make_event_frame("aaaabb", "xxxyzz", [0, 0, 10, 20, 30, 30])
    model = PersonalFrequency(
        history_half_life=10, popularity_half_life=10, popularity_weight=0.1, exclude_seen=False
    )
    expected = {"x": 1 + 0.1 * 0.25, "y": 1 + 0.1 * 0.25, "z": 0.1}
    assert get_item_scores(model.fit(frame), "a") == pytest.approx(expected)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"user": list("aaaabbcc"), "item": list("xyyywzzx")}),
        pd.DataFrame({"user": list("aabbcc"), "item": list("xywzzx"), "count": [1, 3, 1, 1, 1, 1]}),
    ],
    ids=["events", "counts"],
)
def test_recommend_ranks_own_items_by_count_without_timestamps(frame, tmp_path):
    PersonalFrequency(exclude_seen=False).fit(frame).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.recommend("a")["item"].tolist() == ["y", "x", "z", "w"]
    assert model.recommend("a", exclude_seen=True)["item"].tolist() == ["z", "w"]
    assert model.recommend("new", n=2, histories=["w", "z", "w"])["item"].tolist() == ["w", "z"]


def test_idle_settings_depend_on_timestamps_and_event_weights(make_event_frame):
    frame = make_event_frame("aab", "xxy", [0, 1, 2])
    model = PersonalFrequency()
    assert model.idle_settings(Ratings.from_frame(frame)) == {"liked_from", "weight_power"}
    frame = frame.assign(count=[1, 2, 3])
    assert model.idle_settings(Ratings.from_frame(frame)) == {"liked_from"}
    expected = {"liked_from", "weight_power", "history_half_life", "popularity_half_life"}
    assert model.idle_settings(Ratings.from_frame(frame.drop(columns="timestamp"))) == expected
