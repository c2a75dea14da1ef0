"""The base classes of the baselines that read events in time order, and know what is popular."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import override

import numpy as np
import pandas as pd

from scorbench_models.base.hyperparameters import setting
from scorbench_models.base.sequential import SequentialRecommender
from scorbench_models.baselines.popularity_index import PopularityIndex
from scorbench_models.baselines.positive_feedback import TIE_BREAK_WEIGHT, FeedbackThresholdModel
from scorbench_models.data.histories import Histories
from scorbench_models.data.parsing.timestamps import SECONDS_PER_DAY, UNIX_SECONDS_RANGE
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings

BYTES_PER_EVENT = 128  # For the popularity index, and temporary copies of the events.
ORDINAL_SPAN_DAYS = 365  # The assumed span of timestamps that give only an order.
MIN_HALF_LIFE = 1e-6  # In days.


@dataclass(kw_only=True, eq=False)
class TemporalModel(FeedbackThresholdModel, SequentialRecommender):
    """A model that computes each item's recent popularity, as of the time of a request.

    With `exclude_seen`, the task is to predict first interactions, so the popularity counts only a
    user's first positive event on each item. An event without a timestamp is as old as the first
    training event that has one. If the timestamps give only an order, the train set is assumed to
    span 365 days.

    Args:
        popularity_half_life: The age in days at which an event has half its weight in the recent
            popularity.
    """

    popularity_half_life: float = setting(7.0, low=MIN_HALF_LIFE)

    answers_cold = True
    thread_safe = True
    fit_cost = 0.2

    @override
    def memory_needed(self, train: Ratings) -> int:
        return BYTES_PER_EVENT * count_events(train)

    @override
    def learn(self, train: Ratings) -> None:
        assert train.events is not None
        self.min_positive_value_ = self.compute_min_positive_value(train)
        self.start_time_ = 0.0
        self.day_length_ = float(SECONDS_PER_DAY)
        if train.events.timestamps is not None and not np.isnan(train.end_time):
            self.start_time_ = float(np.nanmin(train.events.timestamps))
        if self.start_time_ < train.end_time < UNIX_SECONDS_RANGE[0]:
            self.day_length_ = (train.end_time - self.start_time_) / ORDINAL_SPAN_DAYS
        self._build_popularity_index()

    @override
    def _validate_learned_state(self) -> None:
        self._build_popularity_index()  # It is derived from the events, so files do not store it.

    def _build_popularity_index(self) -> None:
        events = self.train_.events
        assert events is not None
        positives = events.take(events.values >= self.min_positive_value_)
        if self.exclude_seen and len(events) > len(self.train_):
            positives = positives.take(~pd.Index(positives.get_pair_keys()).duplicated())
        self.popularity_index_ = PopularityIndex.from_events(
            positives.items,
            self._fill_timestamps(positives.timestamps, len(positives)),
            events.n_items,
            self.day_length_ * self.popularity_half_life,
        )

    def _fill_timestamps(self, timestamps: np.ndarray | None, event_count: int) -> np.ndarray:
        """Return `timestamps` without NaN. If the train set has none, all events get one time."""
        if timestamps is None or np.isnan(self.train_.end_time):
            return np.full(event_count, -np.finfo(np.float64).max)  # It precedes every request.
        return np.where(np.isnan(timestamps), self.start_time_, timestamps)


@dataclass(kw_only=True, eq=False)
class PersonalizedTemporalModel(TemporalModel):
    """A model that adds the score of `RecentPopular` to a score from the user's positive events.

    Recent popularity therefore breaks ties, and ranks all items for a user without such events.

    Args:
        popularity_weight: The weight of recent popularity, which is 1 for the most popular item.
    """

    popularity_weight: float = setting(0.1, above=0)

    @abstractmethod
    def score_histories(self, histories: Histories, popularity: np.ndarray) -> np.ndarray:
        """Compute the personalized term of the scores, as a histories x items array.

        Args:
            histories: The result of `select_positive_events`. A row may be empty.
            popularity: The recent popularity, with one row per history or one row for all.
        """

    @override
    def learn(self, train: Ratings) -> None:
        super().learn(train)
        assert train.events is not None
        values = train.events.values
        weights = self._compute_weights(values[values >= self.min_positive_value_])
        self.mean_weight_ = float(weights.mean())

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        popularity = self.popularity_index_.compute_popularity(queries.times)
        scores = self.score_histories(self.select_positive_events(queries.histories), popularity)
        popularity *= self.popularity_weight
        return scores + popularity  # In float64, so that a small weight still breaks ties.

    def select_positive_events(self, histories: Histories) -> Histories:
        """Return the positive events as implicit feedback, with their weights and a known time.

        Args:
            histories: Events with ratings on the common scale, or with counts.
        """
        positives = histories.filter_events(histories.values >= self.min_positive_value_)
        weights = self._compute_weights(positives.values) / self.mean_weight_
        return replace(
            positives,
            values=weights.astype(np.float32),
            timestamps=self._fill_timestamps(positives.timestamps, len(weights)),
            rated=False,
        )

    def decay_events(
        self, histories: Histories, half_life: float, end_time: float | None = None
    ) -> Histories:
        """Return `histories` with each weight multiplied by `0.5^(age / half_life)`.

        Args:
            histories: The result of `select_positive_events`.
            half_life: The half-life in days.
            end_time: The time at which ages are measured. None means the last event of each row,
                so that the weights of an inactive user do not underflow.
        """
        end_times = histories.last_timestamps[histories.rows] if end_time is None else end_time
        # A history may precede `start_time_`, which its undated events have.
        ages = np.maximum(end_times - histories.timestamps, 0)
        decays = np.exp2(-ages / (self.day_length_ * half_life))
        return replace(histories, values=(histories.values * decays).astype(np.float32))

    def _break_ties(self, similarities: np.ndarray) -> np.ndarray:
        """Return `similarities`, in which the items with the value 0 are ordered by popularity."""
        popularity = self.popularity_index_.compute_popularity(np.array([np.nan]))
        return similarities + TIE_BREAK_WEIGHT * popularity[0]


def count_events(train: Ratings) -> int:
    """Return the number of events of a train set, or of its rows if it has no `events`.

    Args:
        train: The train set.
    """
    return len(train if train.events is None else train.events)
