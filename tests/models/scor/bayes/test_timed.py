import numpy as np
import pandas as pd
import pytest

from scorbench_models import BayesSCoR, TimedBayesSCoR, Unavailable
from scorbench_models.baselines.myfm_svdpp import MyFM, TimedMyFM
from scorbench_models.data.extendable_ratings import ExtendableRatings
from synthetic_ratings import make_ratings_frame

SECONDS_PER_DAY = 86_400
UNTIMED_RATINGS = make_ratings_frame(n_users=200, n_items=80, ratings_per_user=40)


def make_session_split(effect_size):
    """Return train and test frames whose ratings have timestamps on four days.

    Each user session and each day adds a rating bias that is proportional to `effect_size`.
    """
    rng = np.random.default_rng(0)
    user_indices = pd.factorize(UNTIMED_RATINGS.user)[0]
    days = rng.integers(4, size=len(UNTIMED_RATINGS))
    session_biases = rng.normal(0, effect_size, (200, 4))[user_indices, days]
    biases = session_biases + effect_size * (days - 1.5) / 2
    timestamps = 1e9 + 30 * SECONDS_PER_DAY * days + rng.integers(600, size=len(days))
    ratings = np.clip(np.round(UNTIMED_RATINGS.rating + biases), 1, 5)
    frame = UNTIMED_RATINGS.assign(rating=ratings, timestamp=timestamps)
    return frame[:6400], frame[6400:]


TRAIN, TEST = make_session_split(effect_size=0.7)


def compute_rmse(model, frame):
    errors = model.predict(frame.user, frame["item"], frame.timestamp) - frame.rating
    return np.sqrt(np.mean(errors**2))


@pytest.fixture(scope="module")
def untimed_model():
    return BayesSCoR(tolerance=0.004).fit(TRAIN)


@pytest.fixture(scope="module")
def timed_model():
    return TimedBayesSCoR(tolerance=0.004).fit(TRAIN)


def test_fit_on_session_biases_has_lower_rmse_than_untimed_model(untimed_model, timed_model):
    assert compute_rmse(timed_model, TEST) < compute_rmse(untimed_model, TEST) - 0.15


def test_predict_interval_with_times_contains_prediction_and_attains_coverage(timed_model):
    lower_bounds, upper_bounds = timed_model.predict_interval(
        TEST.user, TEST["item"], 0.9, TEST.timestamp
    )
    predictions = timed_model.predict(TEST.user, TEST["item"], TEST.timestamp)
    assert ((lower_bounds <= predictions) & (predictions <= upper_bounds)).all()
    assert TEST.rating.between(lower_bounds, upper_bounds).mean() > 0.87


def test_fit_with_uninformative_timestamps_matches_untimed_rmse():
    train, test = make_session_split(effect_size=0)
    untimed_rmse = compute_rmse(BayesSCoR(tolerance=0.004).fit(train), test)
    timed_rmse = compute_rmse(TimedBayesSCoR(tolerance=0.004).fit(train), test)
    assert timed_rmse < untimed_rmse + 0.003


def test_predict_with_missing_or_distant_time_matches_untimed_model(untimed_model, timed_model):
    users = [*TEST.user, "new", "u1"]
    items = [*TEST["item"], "i1", "new"]
    expected = untimed_model.predict(users, items)
    np.testing.assert_array_equal(timed_model.predict(users, items), expected)
    np.testing.assert_allclose(timed_model.predict(users, items, 2e9), expected, atol=1e-5)


def test_predict_and_recommend_without_times_do_not_build_extendable_ratings(monkeypatch):
    model = TimedBayesSCoR(tolerance=0.05).fit(TRAIN)
    monkeypatch.delattr(ExtendableRatings, "from_ratings")
    lower_bounds, upper_bounds = model.predict_interval("u1", "i1")
    assert lower_bounds <= model.predict("u1", "i1") <= upper_bounds
    assert len(model.recommend("u1", raw=True)) == 10


def test_fit_rejects_data_without_timestamps():
    with pytest.raises(Unavailable, match="requires timestamps"):
        TimedBayesSCoR().fit(UNTIMED_RATINGS)


def test_add_user_with_times_shifts_predictions_toward_ratings_of_same_session(timed_model):
    items = [f"i{index}" for index in range(16)]
    timed_model.add_user("added", items[:8], [5] * 8, times=1.1e9)
    timed_model.add_user("added", items[8:], [1] * 8, times=1.2e9)
    high_session_prediction = timed_model.predict("added", "i20", 1.1e9)
    low_session_prediction = timed_model.predict("added", "i20", 1.2e9)
    assert high_session_prediction > low_session_prediction + 0.5


def test_timed_myfm_fit_on_day_biases_has_lower_rmse_than_myfm():
    pytest.importorskip("myfm")
    untimed_rmse = compute_rmse(MyFM(dimensions=8, iterations=40).fit(TRAIN), TEST)
    timed_rmse = compute_rmse(TimedMyFM(dimensions=8, iterations=40).fit(TRAIN), TEST)
    assert timed_rmse < untimed_rmse - 0.1
