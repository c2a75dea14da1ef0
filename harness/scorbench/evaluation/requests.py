"""The requests that evaluation sends to a fitted model. They contain nothing of the test set."""

from typing import NamedTuple

import numpy as np

from scorbench.data.train_test_split import TrainTestSplit
from scorbench_models import Histories, Recommender, Unavailable
from scorbench_models.base.fitted_state import get_train_set
from scorbench_models.base.query_scoring import HistoriesNotSupportedError
from scorbench_models.data.train_set import build_new_events


class Requests(NamedTuple):
    """One request for each of several users, in the model's indices.

    Attributes:
        user_indices: The model's index of each user, or -1 if it was not trained on that user.
        new_events: Each user's history, or None if the split has no histories.
        times: The Unix time of each request, or None if the model reads no events.
    """

    user_indices: np.ndarray
    new_events: Histories | None
    times: np.ndarray | None

    def take(self, rows: np.ndarray) -> Requests:
        """Return some of the requests.

        Args:
            rows: Their indices.
        """
        return Requests(
            self.user_indices[rows],
            None if self.new_events is None else self.new_events.take(rows),
            None if self.times is None else self.times[rows],
        )


def build_requests(model: Recommender, split: TrainTestSplit, users: np.ndarray) -> Requests:
    """Return the requests of some users of a split.

    Args:
        model: The model that was fitted on `split.train`.
        split: The split.
        users: Distinct user indices of the split.
    """
    model_train = get_train_set(model)
    # The model's ids are a subset of the data set's, so they need no matching as text.
    user_ids = split.train.user_ids.values[users]
    user_indices = model_train.user_ids.values.get_indexer(user_ids).astype(np.int32)
    new_events = None
    if split.history is not None:
        row_by_user = np.full(split.history.n_users, -1, np.int32)
        row_by_user[users] = np.arange(len(users))
        new_events = build_new_events(
            split.history, row_by_user, len(users), model_train, model.scale_
        )
    times = split.request_times[users] if model.reads_events else None
    return Requests(user_indices, new_events, times)


def check_split_supported(model: Recommender, split: TrainTestSplit) -> None:
    """Raise `Unavailable` if the split has histories, and the model cannot score them.

    Args:
        model: A fitted or unfitted model.
        split: The split.
    """
    if split.history is not None and not model.accepts_histories:
        raise Unavailable(str(HistoriesNotSupportedError(model)))
