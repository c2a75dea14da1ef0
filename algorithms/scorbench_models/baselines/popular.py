"""The non-personalized popularity baseline."""

from dataclasses import dataclass
from typing import override

import numpy as np

from scorbench_models.baselines.positive_feedback import BYTES_PER_RATING, PositiveFeedbackModel
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings


@dataclass(kw_only=True, eq=False)
class Popular(PositiveFeedbackModel):
    """A non-personalized baseline that recommends the items with the most positive feedback.

    ```
    score = the number of users with positive feedback on the item
    ```

    Its only hyperparameter, `liked_from`, defines which ratings are positive.
    """

    thread_safe = True
    fit_cost = 0.1

    @override
    def memory_needed(self, train: Ratings) -> int:
        return BYTES_PER_RATING * len(train)

    @override
    def learn(self, train: Ratings) -> None:
        self.build_feedback_matrix(train)  # Sets `popularity_`.

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.popularity_[items]

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        return np.tile(self.popularity_, (len(users), 1))

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        return self.score_all(queries.users)
