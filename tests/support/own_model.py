"""A user-defined model. A pickled fixture imports it by module and class name: keep both."""

from dataclasses import dataclass

import numpy as np

from scorbench_models import Recommender, setting


@dataclass(kw_only=True, eq=False)
class ItemMean(Recommender):
    damping: float = setting(5.0, low=0)

    def learn(self, train):
        rating_sums = np.bincount(train.items, train.values) + self.damping * train.values.mean()
        self.means_ = rating_sums / (train.item_degrees + self.damping)

    def score(self, users, items):
        return self.means_[items]
