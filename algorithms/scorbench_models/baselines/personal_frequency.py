"""The baseline for repeat consumption: each user's own most frequent items."""

from dataclasses import dataclass
from typing import override

import numpy as np

from scorbench_models.base.hyperparameters import setting
from scorbench_models.baselines.positive_feedback import (
    MAX_WEIGHT_POWER,
    FeedbackThresholdModel,
    WeightedFeedbackModel,
)
from scorbench_models.baselines.temporal import MIN_HALF_LIFE, PersonalizedTemporalModel
from scorbench_models.data.histories import Histories
from scorbench_models.data.ratings import Ratings


@dataclass(kw_only=True, eq=False)
class PersonalFrequency(PersonalizedTemporalModel, WeightedFeedbackModel):
    """A baseline that recommends the items that the user has interacted with most often.

    ```
    frequency = sum over the user's positive events on the item of
                weight * 0.5^(age / history_half_life)
    score = frequency + popularity_weight * recent popularity
    ```

    An age is measured from the user's latest positive event, and `weight_power` defines the
    weight. Without timestamps, nothing decays, and a count stands for repeated events, so its
    weight is always proportional to `ln(1 + count)`. With `exclude_seen`, the user's own items are
    not candidates, so the recommendations are those of `RecentPopular`.

    Args:
        history_half_life: The age in days at which one of the user's events has half its weight.
    """

    history_half_life: float = setting(180.0, low=MIN_HALF_LIFE)
    weight_power: float = setting(0.0, low=0, high=MAX_WEIGHT_POWER)
    popularity_weight: float = setting(0.3, above=0)

    # With the default `weight_power`, ratings are not weighted.
    _threshold_margin = FeedbackThresholdModel._threshold_margin

    @property
    @override
    def needs_timestamps(self) -> bool:
        return False

    @override
    def idle_settings(self, train: Ratings) -> set[str]:
        names = super().idle_settings(train)
        if np.isnan(train.end_time):
            names |= {"history_half_life", "popularity_half_life"}
        if _has_undated_counts(train):
            names.add("weight_power")
        return names

    @override
    def score_histories(self, histories: Histories, popularity: np.ndarray) -> np.ndarray:
        return self.decay_events(histories, self.history_half_life).to_matrix().toarray()

    @override
    def _compute_weights(self, values: np.ndarray) -> np.ndarray:
        if _has_undated_counts(self.train_):
            return np.log1p(values, dtype=np.float64)
        return super()._compute_weights(values)


def _has_undated_counts(train: Ratings) -> bool:
    return not train.rated and bool(np.isnan(train.end_time))
