"""The bias baseline, which every model uses as its fallback for cold-start pairs."""

from typing import NamedTuple

import numpy as np

from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.grouping import sum_residuals_by_group

DEFAULT_DAMPING = 5.0


class Biases(NamedTuple):
    """A global mean rating, plus a bias for each user and each item.

    Attributes:
        mean: The mean of all ratings.
        users: The bias of each user.
        items: The bias of each item.
    """

    mean: float
    users: np.ndarray
    items: np.ndarray

    @classmethod
    def from_ratings(cls, train: Ratings, damping: float = DEFAULT_DAMPING) -> Biases:
        """Estimate the item biases, and then the user biases, as damped means of the residuals.

        Args:
            train: The train set.
            damping: The number of zero residuals that is added to each mean, to shrink it.
        """
        mean = float(train.values.mean(dtype=np.float64))
        item_residual_sums = sum_residuals_by_group(
            train.items, train.n_items, train.values, mean, train.users, np.zeros(train.n_users)
        )
        item_biases = item_residual_sums / (train.item_degrees + damping)
        user_residual_sums = sum_residuals_by_group(
            train.users, train.n_users, train.values, mean, train.items, item_biases
        )
        user_biases = user_residual_sums / (train.user_degrees + damping)
        return cls(mean, user_biases, item_biases)

    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return the mean plus the user bias and the item bias of each pair.

        Args:
            users: The user index of each pair. An unknown user has the index -1, and no bias.
            items: The item index of each pair. An unknown item has the index -1, and no bias.
        """
        user_biases = np.where(users < 0, 0, self.users[users])
        item_biases = np.where(items < 0, 0, self.items[items])
        return self.mean + user_biases + item_biases
