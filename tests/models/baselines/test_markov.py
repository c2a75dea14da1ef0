import numpy as np
import pytest

from scorbench_models.baselines import Markov

ITEM_COUNT = 12


def test_markov_without_smoothing_returns_transition_probabilities(
    make_event_frame, get_item_scores
):
    # User b's rows are not in time order, and user a's are ordered only by the source.
    frame = make_event_frame("aaaabbcc", "xyxzyxzx", [0, 0, 0, 0, 2, 1, 0, 1])
    model = Markov(
        window=1, reverse_weight=0, history_decay=0, popularity_discount=0, popularity_weight=1e-9
    )
    expected = {"x": 0, "y": 2 / 3, "z": 1 / 3}
    assert get_item_scores(model.fit(frame), "c") == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("neighbor_count", [3, 100])
def test_markov_scores_match_dense_reference(neighbor_count, make_event_frame):
    rng = np.random.default_rng(0)
    frame = make_event_frame(*rng.integers(0, [[20], [ITEM_COUNT]], (2, 300)), rng.random(300))
    model = Markov(
        window=3,
        window_decay=0.61,
        reverse_weight=0.37,
        history_decay=0.7,
        popularity_discount=0.4,
        neighbours=neighbor_count,
        popularity_weight=1e-9,
    ).fit(frame)

    histories = model.train_.histories
    counts = np.zeros((ITEM_COUNT, ITEM_COUNT))
    inputs = np.zeros((len(histories), ITEM_COUNT))
    for user in range(len(histories)):
        items = histories.get_items(user)
        np.add.at(inputs[user], items[::-1], 0.7 ** np.arange(len(items)))
        for distance in (1, 2, 3):
            np.add.at(counts, (items[:-distance], items[distance:]), 0.61 ** (distance - 1))
    transitions = (counts + 0.37 * counts.T) / np.bincount(histories.items) ** 0.4
    ranks = np.argsort(np.argsort(-transitions))
    transitions[ranks >= neighbor_count] = 0
    expected = inputs @ (transitions / transitions.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(model.score_all(np.arange(len(histories))), expected, atol=1e-5)
