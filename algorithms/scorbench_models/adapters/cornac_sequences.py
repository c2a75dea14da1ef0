"""The adapters for Cornac's next-item and next-basket models."""

from dataclasses import dataclass
from typing import Any, override

import numpy as np

from scorbench_models.adapters.cornac_models import CornacAdapter, build_dataset_arguments
from scorbench_models.base.sequential import SequentialRecommender
from scorbench_models.data.baskets import compute_basket_indices
from scorbench_models.data.histories import Histories
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.threads import split_into_chunks

BYTES_PER_EVENT = 300  # Cornac indexes sessions and baskets with Python lists.
HISTORIES_PER_BATCH = 256  # This bounds the activations of a neural model.


@dataclass(kw_only=True, eq=False, repr=False)
class CornacNextItemAdapter(SequentialRecommender, CornacAdapter):
    """An adapter for a subclass of `cornac.models.NextItemRecommender`.

    Each user's events, in time order, are one session.
    """

    @staticmethod
    @override
    def import_base_class() -> type:
        from cornac.models import NextItemRecommender

        return NextItemRecommender

    @override
    def memory_needed(self, train: Ratings) -> int:
        return BYTES_PER_EVENT * len(train.histories.items)

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        user_indices = queries.users.tolist()
        sessions = [queries.histories.get_items(row).tolist() for row in range(len(queries))]
        scores = np.empty((len(queries), self.train_.n_items))
        with self._isolate_call():
            for batch in split_into_chunks(len(queries), HISTORIES_PER_BATCH):
                scores[batch] = self.wrapped_.score_batch(user_indices[batch], sessions[batch])
        return scores

    @override
    def _build_dataset(self, train: Ratings) -> Any:
        from cornac.data import SequentialDataset

        return SequentialDataset(
            **_build_event_arguments(train, self.seed),
            num_sessions=train.n_users,
            sid_map={index: index for index in range(train.n_users)},
            session_indices=train.histories.rows.astype(np.int64),
        )


@dataclass(kw_only=True, eq=False, repr=False)
class CornacNextBasketAdapter(SequentialRecommender, CornacAdapter):
    """An adapter for a subclass of `cornac.models.NextBasketRecommender`.

    A basket is a user's events at one timestamp. An event's weight is its "quantity".
    """

    @staticmethod
    @override
    def import_base_class() -> type:
        from cornac.models import NextBasketRecommender

        return NextBasketRecommender

    @override
    def memory_needed(self, train: Ratings) -> int:
        # TIFUKNN has a dense users x items matrix, and a float64 copy in its k-d tree.
        dense_bytes = 16 * train.n_users * train.n_items if self._is_subclass_of("TIFUKNN") else 0
        return BYTES_PER_EVENT * len(train.histories.items) + dense_bytes

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        histories = queries.histories
        basket_starts = np.flatnonzero(np.diff(compute_basket_indices(histories), prepend=-1))
        events_by_basket = np.split(np.arange(len(histories.items)), basket_starts[1:])
        basket_indptr = np.searchsorted(basket_starts, histories.indptr)
        extra_data = _build_extra_data(histories)
        scores = np.empty((len(queries), self.train_.n_items))
        with self._isolate_call():
            for row, user_index in enumerate(queries.users.tolist()):
                baskets = range(basket_indptr[row], basket_indptr[row + 1])
                row_scores = self.wrapped_.score(
                    user_index,
                    [histories.items[events_by_basket[basket]].astype(int) for basket in baskets],
                    history_bids=list(baskets),
                    baskets=events_by_basket,
                    extra_data=extra_data,
                )
                scores[row] = np.ravel(row_scores)
        return scores

    @override
    def _build_dataset(self, train: Ratings) -> Any:
        from cornac.data import BasketDataset

        basket_indices = compute_basket_indices(train.histories)
        basket_count = int(basket_indices[-1]) + 1
        return BasketDataset(
            **_build_event_arguments(train, self.seed),
            num_baskets=basket_count,
            bid_map={index: index for index in range(basket_count)},
            basket_indices=basket_indices,
            extra_data=_build_extra_data(train.histories),
        )


def _build_event_arguments(train: Ratings, seed: int) -> dict[str, Any]:
    """Return the arguments of a `Dataset` with one row per event, by user and then by time."""
    histories = train.histories
    events = Ratings(
        users=histories.rows,
        items=histories.items,
        values=histories.values,
        user_ids=train.user_ids,
        item_ids=train.item_ids,
        timestamps=histories.timestamps,
        rated=False,  # Cornac's loaders give every event the value 1.
    )
    return build_dataset_arguments(events, seed)


def _build_extra_data(histories: Histories) -> list[dict[str, float]]:
    quantities = np.ones(len(histories.values)) if histories.rated else histories.values
    return [{"quantity": quantity} for quantity in quantities.tolist()]
