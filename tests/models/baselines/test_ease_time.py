import numpy as np
import pytest

from scorbench_models import load
from scorbench_models.baselines import TimedEASE


@pytest.mark.parametrize(
    ("user_count", "item_count", "max_items"),
    [(40, 20, 100), (15, 30, 100), (40, 20, 12)],
    ids=["item_space", "user_space", "truncated"],
)
def test_timed_ease_scores_match_dense_reference(
    user_count, item_count, max_items, make_event_frame, tmp_path
):
    rng = np.random.default_rng(0)
    user_ids, item_ids = rng.integers(0, [[user_count], [item_count]], (2, 400))
    days = 50 * rng.random(400)
    TimedEASE(
        penalty=3,
        dropout=0,
        activity_discount=0,
        popularity_discount=0,
        train_half_life=20,
        history_half_life=5,
        popularity_half_life=2,
        trend_power=0.6,
        popularity_weight=0.2,
        max_items=max_items,
        exclude_seen=False,
    ).fit(make_event_frame(user_ids, item_ids, days)).save(tmp_path / "model")
    model = load(tmp_path / "model")
    users = model.train_.user_ids.get_indices(user_ids)
    items = model.train_.item_ids.get_indices(item_ids)

    def sum_decays(ages, half_life):
        sums = np.zeros((user_count, item_count))
        np.add.at(sums, (users, items), 0.5 ** (ages / half_life))
        return sums

    feedback = np.log2(1 + sum_decays(days.max() - days, 20))
    feedback[:, np.argsort(-feedback.sum(axis=0))[max_items:]] = 0
    inverse = np.linalg.inv(feedback.T @ feedback + 3 * np.eye(item_count))
    item_weights = np.eye(item_count) - inverse / inverse.diagonal()
    last_days = np.array([days[users == user].max() for user in users])
    scores = np.maximum(np.log2(1 + sum_decays(last_days - days, 5)) @ item_weights, 0)
    popularity = sum_decays(days.max() - days, 2).sum(axis=0)
    popularity /= popularity.max()
    trend = (popularity + 0.001) ** 0.6
    expected = scores / scores.max(axis=1, keepdims=True) * trend + 0.2 * popularity
    np.testing.assert_allclose(model.score_all(np.arange(user_count)), expected, atol=1e-4)


def test_timed_ease_recommends_to_user_whose_events_have_decayed_to_zero(make_event_frame):
    frame = make_event_frame("abbcd", "wwxyy", [0, 5000, 5000, 5000, 5000])
    model = TimedEASE(train_half_life=1, history_half_life=1).fit(frame)
    assert model.recommend("a")["item"].tolist() == ["x", "y"]
