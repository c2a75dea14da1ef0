"""The non-personalized baseline for evaluation by time."""

from dataclasses import dataclass
from typing import override

import numpy as np

from scorbench_models.baselines.temporal import TemporalModel
from scorbench_models.data.queries import Queries


@dataclass(kw_only=True, eq=False)
class RecentPopular(TemporalModel):
    """A non-personalized baseline that recommends the items with the most recent positive events.

    ```
    count = sum over the item's positive events of 0.5^(age / popularity_half_life)
    score = count / the highest count of any item
    ```

    Only the training events up to the time of the request count. With the hyperparameter
    `exclude_seen`, only a user's first positive event on each item counts.
    """

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        popularity = self.popularity_index_.compute_popularity(queries.times)
        if len(popularity) == len(queries):
            return popularity
        return np.tile(popularity, (len(queries), 1))
