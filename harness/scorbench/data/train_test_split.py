"""The partitions of a data set that one run is trained and tested on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from scorbench.data.time_window import TimeWindow
from scorbench_models.data.ratings import Ratings


@dataclass(frozen=True, eq=False)
class TrainTestSplit:
    """A train set and a test set that share their id vocabularies, with one row per pair each.

    It unpacks as `train, test, noisy`.

    Attributes:
        train: The train set.
        test: The test set.
        noisy: The ids of the users that `Protocol.noisy_users` added to the train set.
        history: The pairs that a model receives with its queries but is not trained on, or None.
        has_user_request_times: Whether a user's recommendations are requested at the time of their
            last known event, as opposed to the end of the train set.
        window: The period of the test set, in a backtest.
        tied_share: Under leave-one-out, the share of the test events that have the timestamp of the
            user's previous event.
        repeat_share: If events were split, the share of the test pairs that are also in `train` or
            `history`. It includes those that `exclude_seen` removed from `test`.
    """

    train: Ratings
    test: Ratings
    noisy: tuple[str, ...] = ()
    history: Ratings | None = None
    has_user_request_times: bool = False
    window: TimeWindow | None = None
    tied_share: float | None = None
    repeat_share: float | None = None

    def __iter__(self) -> Iterator[Any]:
        return iter((self.train, self.test, self.noisy))

    @cached_property
    def user_degrees(self) -> np.ndarray:
        """The number of each user's pairs in `train` and `history`. It is 0 for a new user."""
        if self.history is None:
            return self.train.user_degrees
        return self.train.user_degrees + self.history.user_degrees

    @cached_property
    def request_times(self) -> np.ndarray:
        """The Unix time of each user's request, or NaN for the end of the train set."""
        request_times = np.full(self.train.n_users, np.nan)
        if not self.has_user_request_times:
            return request_times
        for pairs in (self.train, self.history):
            if pairs is None:
                continue
            events = pairs if pairs.events is None else pairs.select_interactions()
            if events.timestamps is not None:
                np.fmax.at(request_times, events.users, events.timestamps)
        return request_times
