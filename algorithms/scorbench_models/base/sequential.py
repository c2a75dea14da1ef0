"""The base class of models that rank items from a history in time order."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import override

import numpy as np

from scorbench_models.base.query_scoring import score_query_pairs
from scorbench_models.base.recommender import Recommender
from scorbench_models.data.queries import Queries, build_queries


@dataclass(kw_only=True, eq=False)
class SequentialRecommender(Recommender):
    """A ranking model that reads events in time order: a class with `learn` and `score_queries`.

    In `learn`, `train.histories` has each user's events, repeats included, and `train.events` has
    the same events as flat arrays sorted by time. Every score is then computed by `score_queries`,
    for training users and new users alike. A user without any event gets popular items, unless the
    class sets `answers_cold`.
    """

    predicts_ratings = False
    reads_time = True
    reads_events = True

    @abstractmethod
    @override
    def score_queries(self, queries: Queries) -> np.ndarray: ...

    @override
    def score(
        self, users: np.ndarray, items: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        return score_query_pairs(self, users, items, times)

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        return self.score_queries(build_queries(self.train_, users))
