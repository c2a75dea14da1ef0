"""Small models that implement the query interface, with scores that a test can recompute."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scorbench_models import Recommender, SequentialRecommender, setting

START_TIME = 1_700_000_000


@dataclass(kw_only=True, eq=False)
class CooccurrenceModel(Recommender):
    """Rank by `history @ (X.T @ X)`, where `X` is the training matrix."""

    predicts_ratings = False
    thread_safe = True

    def learn(self, train):
        self.weights_ = (train.matrix.T @ train.matrix).toarray().astype(np.float64)

    def score(self, users, items):
        return self.score_all(users)[np.arange(len(users)), items]

    def score_all(self, users):
        return self.train_.matrix[users] @ self.weights_

    def score_queries(self, queries):
        assert queries.histories.lengths.all()
        return queries.histories.to_matrix() @ self.weights_

    def score_similar_items(self, item):
        return self.weights_[item]


@dataclass(kw_only=True, eq=False)
class UserMeanModel(Recommender):
    """Predict the user's mean rating plus the item's bias."""

    def learn(self, train):
        self.user_means_ = train.matrix.sum(axis=1, dtype=np.float64) / train.user_degrees

    def score(self, users, items):
        return self.user_means_[users] + self.fallback_.items[items]

    def score_queries(self, queries):
        matrix = queries.histories.to_matrix()
        user_means = matrix.sum(axis=1, dtype=np.float64) / np.diff(matrix.indptr)
        return user_means[:, None] + self.fallback_.items


@dataclass(kw_only=True, eq=False)
class RecencyModel(SequentialRecommender):
    """Score each item by the 1-based position of its last event, and record the latest queries."""

    exclude_seen: bool = setting(False)

    needs_timestamps = False

    def learn(self, train):
        pass

    def score_queries(self, queries):
        self.latest_queries = queries
        scores = np.zeros((len(queries), self.train_.n_items))
        for row in range(len(queries)):
            for position, item in enumerate(queries.histories.get_items(row), 1):
                scores[row, item] = position
        return scores


def make_events(user_count=30, item_count=20, event_count=240, seed=0):
    """Return a frame of implicit feedback with repeats, and distinct, increasing timestamps."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "user": [f"u{index}" for index in rng.integers(user_count, size=event_count)],
            "item": [f"i{index}" for index in rng.integers(item_count, size=event_count)],
            "timestamp": START_TIME + 60 * np.arange(event_count),
        }
    )


def make_ratings(seed=0):
    """Return a frame with one rating from 1 to 10 for each pair of `make_events`."""
    pairs = make_events(seed=seed).drop_duplicates(["user", "item"], ignore_index=True)
    return pairs.assign(rating=np.random.default_rng(seed).integers(1, 11, len(pairs)))


def compute_cooccurrence_scores(events, counts_by_item):
    """Return the scores of `CooccurrenceModel` by item id, computed with pandas alone."""
    counts = pd.crosstab(events["user"], events["item"])
    history = pd.Series(counts_by_item).reindex(counts.columns, fill_value=0)
    return (history @ (counts.T @ counts)).astype(float)
