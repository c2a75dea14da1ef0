"""The structural type of a model, for the modules that `Recommender` itself imports."""

from typing import Any, ClassVar, Protocol

import numpy as np

from scorbench_models.base.biases import Biases
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings, Scale


class RecommenderProtocol(Protocol):
    """The members of `Recommender` that the functions in this package use."""

    threads: int
    exclude_seen: bool
    train_: Ratings
    scale_: Scale
    fallback_: Biases

    predicts_ratings: ClassVar[bool]
    answers_cold: ClassVar[bool]
    reads_time: ClassVar[bool]
    thread_safe: ClassVar[bool]
    _indexes_added_users: ClassVar[bool]

    @property
    def needs_ratings(self) -> bool:
        """Whether `fit` rejects implicit feedback."""

    @property
    def needs_timestamps(self) -> bool:
        """Whether `fit` rejects data without timestamps."""

    @property
    def reads_events(self) -> bool:
        """Whether the train set has `events`."""

    @property
    def accepts_histories(self) -> bool:
        """Whether the model implements `score_queries`."""

    def score_queries(self, queries: Queries) -> np.ndarray:
        """Compute the scores of all items for each of `queries`."""

    def score_query_lists(self, queries: Queries) -> np.ndarray:
        """Compute the top-N ranking scores of all items for each of `queries`."""

    def score_similar_items(self, item: int) -> np.ndarray:
        """Compute the similarity of every item to the item with the index `item`."""

    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Compute the score of each pair of indices in `users` and `items`."""

    def score_all(self, users: np.ndarray) -> np.ndarray:
        """Compute the scores of all items for the indices in `users`."""

    def list_scores(self, users: np.ndarray) -> np.ndarray:
        """Compute the top-N ranking scores of all items for the indices in `users`."""

    def get_relevance_threshold(self) -> float:
        """Return `relevant_from` on the common scale."""

    def _validate_configuration(self) -> None: ...

    def _validate_learned_state(self) -> None: ...

    def _get_threshold_defaults(self, relevance_threshold: float) -> dict[str, Any]: ...
