"""The personalized mean: a bias-only baseline."""

from dataclasses import dataclass
from typing import override

import numpy as np

from scorbench_models.base.biases import Biases
from scorbench_models.base.hyperparameters import setting
from scorbench_models.base.recommender import Recommender
from scorbench_models.baselines.fold_in import compute_bias_matrix, fold_in_biases
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings


@dataclass(kw_only=True, eq=False)
class PMean(Recommender):
    """The personalized mean (Ekstrand et al. 2011): a global mean plus item and user biases.

    ```
    r = mean + b_i + b_u
    ```

    `b_i` is the item's mean residual from the global mean. `b_u` is the user's mean residual from
    `mean + b_i`.

    Args:
        damping: The number of zero residuals that is added to each mean, to shrink the biases.
    """

    damping: float = setting(3.0, low=0)

    answers_cold = True
    fit_cost = 0.1

    @override
    def learn(self, train: Ratings) -> None:
        self.biases_ = Biases.from_ratings(train, self.damping)

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.biases_.score(users, items)

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        return compute_bias_matrix(self.biases_._replace(users=self.biases_.users[users]))

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        ratings = queries.histories.to_matrix()
        return compute_bias_matrix(fold_in_biases(self.biases_, ratings, self.damping))
