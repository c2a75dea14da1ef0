"""Reference implementations and assertions that the tests of several baselines share."""

import numpy as np
import pandas as pd
import pytest

from scorbench_models import Ratings


@pytest.fixture
def make_implicit_feedback():
    def make_implicit_feedback(user_ids, item_ids, counts=1):
        frame = pd.DataFrame({"user": user_ids, "item": item_ids, "count": counts})
        return Ratings.from_frame(frame)

    return make_implicit_feedback


@pytest.fixture
def get_dense_feedback():
    """A function that returns the feedback matrix of a fitted `model` as a dense float64 array."""

    def get_dense_feedback(model):
        return model.build_feedback_matrix(model.train_).toarray().astype(np.float64)

    return get_dense_feedback


@pytest.fixture
def assert_score_matrix_close():
    """A function that compares the scores of all items, including those that a user has seen."""

    def assert_score_matrix_close(model, expected, relative_tolerance=1e-4):
        actual = model.score_all(np.arange(model.train_.n_users))
        tolerance = relative_tolerance * np.abs(expected).max()
        np.testing.assert_allclose(actual, expected, atol=tolerance)

    return assert_score_matrix_close


@pytest.fixture
def assert_scores_close():
    """A function that asserts that `model.score` and `model.score_all` match `expected`."""

    def assert_scores_close(model, expected):
        users, items = np.indices(expected.shape, dtype=np.int32)
        pair_scores = model.score(users.ravel(), items.ravel())
        np.testing.assert_allclose(pair_scores, expected.ravel(), atol=1e-5)
        np.testing.assert_allclose(model.score_all(users[:, 0].copy()), expected, atol=1e-5)

    return assert_scores_close


@pytest.fixture
def predict_with_surprise():
    """A function that fits Surprise's `algorithm` to `frame`, and returns all unclipped scores."""
    import surprise

    def predict_with_surprise(algorithm, frame):
        algorithm.fit(surprise.Dataset.load_from_df(frame, surprise.Reader()).build_full_trainset())
        item_ids = frame.item.unique()
        score_rows = []
        for user_id in frame.user.unique():
            predictions = [algorithm.predict(user_id, item_id, clip=False) for item_id in item_ids]
            score_rows.append([prediction.est for prediction in predictions])
        return np.array(score_rows)

    return predict_with_surprise


@pytest.fixture
def compute_reference_mean():
    """A NumPy reference for one element of `compute_neighbor_means`."""

    def compute_reference_mean(similarities, values, max_neighbors, damping):
        neighbors = np.argsort(-similarities, kind="stable")[:max_neighbors]
        weights = np.maximum(similarities[neighbors], 0)
        return weights @ values[neighbors] / (weights.sum() + damping) if weights.any() else 0

    return compute_reference_mean


@pytest.fixture
def make_event_frame():
    """A function that returns a frame of events, whose timestamps are given in days."""

    def make_event_frame(user_ids, item_ids, days, **columns):
        timestamps = 1.6e9 + 86_400 * np.asarray(days, dtype=np.float64)
        return pd.DataFrame(
            {"user": list(user_ids), "item": list(item_ids), "timestamp": timestamps, **columns}
        )

    return make_event_frame


@pytest.fixture
def get_item_scores():
    """A function that returns a user's score of every item, by item id."""

    def get_item_scores(model, user_id, **options):
        table = model.recommend(user_id, model.train_.n_items, exclude_seen=False, **options)
        return dict(zip(table["item"], table["score"], strict=True))

    return get_item_scores
