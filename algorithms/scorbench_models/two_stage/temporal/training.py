"""Training of the temporal first stage, and of the reranker's lists, on successive folds."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from scorbench_models.data.histories import Histories
from scorbench_models.data.queries import Queries
from scorbench_models.numerics.grouping import count_by_group
from scorbench_models.runtime.threads import ThreadPool, split_into_chunks
from scorbench_models.two_stage.reranker import TrainingLists
from scorbench_models.two_stage.retriever import Retriever
from scorbench_models.two_stage.temporal.folds import Fold, build_folds
from scorbench_models.two_stage.temporal.history_features import (
    build_recency_rows,
    find_first_events,
)
from scorbench_models.two_stage.temporal.horizon import Horizon
from scorbench_models.two_stage.temporal.item_activity import ItemActivity
from scorbench_models.two_stage.temporal.retriever import REQUEST_BATCH_SIZE, TemporalRetriever
from scorbench_models.two_stage.temporal.sequence_ensemble import SequenceEnsemble
from scorbench_models.two_stage.temporal.sequence_training import SequenceTrainer
from scorbench_models.two_stage.temporal.time_axis import TimeAxis
from scorbench_models.two_stage.temporal.transitions import Transitions
from scorbench_models.two_stage.training_lists import concatenate_lists, find_targets

SEQUENCE_MODEL_COUNT = 2


def fit_temporal_retriever(
    histories: Histories,
    horizon: Horizon,
    exclude_seen: bool,
    rng: np.random.Generator,
    thread_pool: ThreadPool,
) -> tuple[TemporalRetriever, TrainingLists]:
    """Fit the first stage on all events, and label the candidates of its fits on earlier events.

    Args:
        histories: The training events, at least one of which has a timestamp.
        horizon: The events that are to be predicted.
        exclude_seen: Whether the items of a history are excluded from its candidates.
        rng: The source of all randomness.
        thread_pool: The threads. The result does not depend on their number.
    """
    time_axis = TimeAxis.from_timestamps(histories.timestamps)
    histories = time_axis.convert_histories(histories)
    horizon, folds = build_folds(histories, horizon, time_axis.span, rng)
    trainer = _RetrieverTrainer(histories, horizon, time_axis, exclude_seen, rng, thread_pool)
    batches: list[TrainingLists] = []
    for fold in folds:
        label_batch = partial(_label_candidates, trainer.fit(fold.is_train), histories, fold)
        results = thread_pool.map(
            label_batch, split_into_chunks(len(fold.rows), REQUEST_BATCH_SIZE)
        )
        batches += [batch for batch in results if batch is not None]
        del label_batch  # It holds the fold's retriever, which the next fit does not need.
    retriever = trainer.fit(np.ones(len(histories.items), dtype=bool))
    first_row = np.zeros(1, np.int32)
    example = Queries(first_row, histories.take(first_row), np.zeros(1))
    example_features = retriever.compute_features(example, retriever.select_candidates(example)[1])
    return retriever, concatenate_lists(batches, example_features.shape[1:])


class _RetrieverTrainer:
    """A trainer of retrievers on growing subsets of the events.

    The sequence models continue from the previous subset, which is as accurate as a new fit.
    """

    def __init__(
        self,
        histories: Histories,
        horizon: Horizon,
        time_axis: TimeAxis,
        exclude_seen: bool,
        rng: np.random.Generator,
        thread_pool: ThreadPool,
    ) -> None:
        self._histories = histories
        self._horizon = horizon
        self._time_axis = time_axis
        self._exclude_seen = exclude_seen
        self._rng = rng
        self._thread_pool = thread_pool
        self._is_first = find_first_events(histories)
        self._was_trained = np.zeros(len(histories.items), dtype=bool)
        self._sequence_trainers = [
            SequenceTrainer(histories.n_items, len(histories.items), exclude_seen, model_rng)
            for model_rng in rng.spawn(SEQUENCE_MODEL_COUNT if horizon.depends_on_order else 0)
        ]

    def fit(self, is_train: np.ndarray) -> TemporalRetriever:
        """Fit a retriever on the events `is_train`, which include those of the previous call."""
        histories = self._histories.filter_events(is_train)
        is_first = self._is_first[is_train]
        is_target = is_first | (not self._exclude_seen)
        is_new = ~self._was_trained[is_train]
        self._was_trained = is_train
        recency_rows = build_recency_rows(histories, histories.timestamps.max())
        tasks: list[Callable[[], Any]] = [
            *(
                partial(trainer.update, histories, is_target, is_new)
                for trainer in self._sequence_trainers
            ),
            partial(Retriever.fit, recency_rows, self._rng, self._thread_pool),
            partial(ItemActivity.from_histories, histories.filter_events(is_target)),
            lambda: (
                Transitions.from_histories(histories) if self._horizon.depends_on_order else None
            ),
        ]
        *sequence_models, time_blind, activity, transitions = self._thread_pool.map(
            lambda task: task(), tasks
        )
        event_counts = count_by_group(histories.items, histories.n_items)
        user_counts = count_by_group(histories.items[is_first], histories.n_items)
        return TemporalRetriever(
            time_blind=time_blind,
            sequence_models=SequenceEnsemble.from_models(sequence_models)
            if sequence_models
            else None,
            transitions=transitions,
            activity=activity,
            recent_shares=activity.compute_recent_shares(),
            repeat_rates=np.log((event_counts + 1) / (user_counts + 1), dtype=np.float32),
            repeat_share=float(1 - is_first.mean()),
            time_axis=self._time_axis,
            exclude_seen=self._exclude_seen,
            is_next_event=self._horizon.unit == "event",
        )


def _label_candidates(
    retriever: TemporalRetriever, histories: Histories, fold: Fold, batch: slice
) -> TrainingLists | None:
    """Return the lists of the requests `batch` of `fold` that contain a target, or None."""
    queries, targets = fold.build_queries(histories, batch)
    _, selection = retriever.select_candidates(queries)
    is_eligible = np.isfinite(selection.scores)
    is_target = find_targets(targets.to_matrix(), selection.item_indices) & is_eligible
    rows = np.flatnonzero(is_target.any(axis=1))
    if not len(rows):
        return None
    selection = selection.take(rows)
    return TrainingLists(
        retriever.compute_features(queries.take(rows), selection),
        is_eligible[rows],
        is_target[rows],
    )
