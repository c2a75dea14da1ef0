import numpy as np
import pandas as pd
import pytest

from scorbench_models import Histories
from scorbench_models.neural import SASRec
from scorbench_models.neural.sasrec import pack_histories, sample_candidates
from synthetic_events import make_cycle_frame

FRAME = make_cycle_frame()
HYPERPARAMETERS = {"iterations": 10, "dimensions": 16, "max_length": 4, "batch_size": 128}


@pytest.fixture(scope="module")
def model():
    pytest.importorskip("torch")
    return SASRec(**HYPERPARAMETERS, step=0.01, negatives=4).fit(FRAME)


def make_history(item_ids):
    timestamps = 1_800_000_000 + np.arange(len(item_ids))
    return pd.DataFrame({"user": -1, "item": item_ids, "timestamp": timestamps})


def test_recommend_returns_successor_of_latest_item(model):
    latest_items = FRAME.sort_values("timestamp").groupby("user")["item"].last()
    actual = model.recommend(latest_items.index, n=1)["item"]
    assert actual.tolist() == ((latest_items + 1) % 20).tolist()


def test_recommend_for_new_user_reads_only_latest_events(model):
    expected = model.recommend(-1, histories=make_history([4, 5, 6, 7]), exclude_seen=False)
    assert expected["item"][0] == 8
    actual = model.recommend(-1, histories=make_history([15, 4, 5, 6, 7]), exclude_seen=False)
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_fit_and_score_all_ignore_ratings_below_liked_from():
    pytest.importorskip("torch")
    scores = []
    for seed in (0, 1):
        low_ratings = make_cycle_frame(seed=seed).assign(rating=1, timestamp=1_800_000_000)
        low_ratings["item"] += 20
        frame = pd.concat([FRAME.assign(rating=5), low_ratings])
        model = SASRec(**HYPERPARAMETERS | {"iterations": 1}).fit(frame)
        scores.append(model.score_all(np.arange(100)))
    np.testing.assert_array_equal(*scores)


def test_fit_without_any_transition_returns_finite_scores():
    pytest.importorskip("torch")
    model = SASRec().fit(make_cycle_frame(length=1))
    assert np.isfinite(model.score_all(np.arange(100))).all()


def test_pack_histories_returns_each_transition_once_with_its_position():
    rows = np.repeat([0, 1, 2, 3], [8, 1, 3, 4])
    histories = Histories.from_events(rows, np.arange(16), np.ones(16), None, (4, 16), False)
    items, positions, targets = pack_histories(histories, 4, np.random.default_rng(0))
    assert sorted(items.ravel()) == [0, 1, 2, 3, 4, 5, 6, 9, 10, 12, 13, 14]
    np.testing.assert_array_equal(targets, items + 1)
    assert (positions[:, 0] == 0).all()
    continues_sequence = rows[items[:, 1:]] == rows[items[:, :-1]]
    np.testing.assert_array_equal(positions[:, 1:], (positions[:, :-1] + 1) * continues_sequence)


def test_sample_candidates_returns_log_of_selection_frequency():
    rng = np.random.default_rng(0)
    shares = np.array([0.6, 0.3, 0.1, 0, 0])
    counts = np.zeros(5)
    probabilities = np.zeros(5)
    for _ in range(2000):
        candidates, log_probabilities = sample_candidates(
            rng.choice(5, 2, p=shares), shares, 1, rng
        )
        counts[candidates] += 1
        probabilities[candidates] = np.exp(log_probabilities)
    np.testing.assert_allclose(probabilities, counts / 2000, atol=0.03)
