"""The reranker's training data: candidates labeled by interactions held out from the retriever."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from scorbench_models.runtime.threads import ThreadPool, split_into_chunks
from scorbench_models.two_stage.reranker import TrainingLists
from scorbench_models.two_stage.retriever import USER_BATCH_SIZE, Retriever
from scorbench_models.two_stage.sparse_rows import select_entries

FOLD_COUNT = 8
TARGET_LIST_COUNT = 5000  # No further fold is used once this many lists exist.
MAX_LISTS_PER_FOLD = 16_000


def build_training_lists(
    rows: sparse.csr_array, retriever: Retriever, rng: np.random.Generator, thread_pool: ThreadPool
) -> TrainingLists:
    """Build labeled candidate lists by cross-validation, with one retriever fit per fold.

    Args:
        rows: The users x items training interactions.
        retriever: A retriever fitted on all of `rows`. It determines only the shape of the result.
        rng: The generator for the folds, the user sample and the retriever fits.
        thread_pool: The threads that fit the retrievers and retrieve the candidates.
    """
    list_shape = retriever.retrieve_candidates(rows[:1]).features.shape[1:]
    return concatenate_lists(list(_generate_batches(rows, rng, thread_pool)), list_shape)


def concatenate_lists(batches: list[TrainingLists], list_shape: tuple[int, ...]) -> TrainingLists:
    """Concatenate any number of batches.

    Args:
        batches: The labeled lists.
        list_shape: The number of candidates and of features.
    """
    empty_mask = np.empty((0, list_shape[0]), dtype=bool)
    empty_batch = TrainingLists(np.empty((0, *list_shape), np.float32), empty_mask, empty_mask)
    return TrainingLists(*map(np.concatenate, zip(empty_batch, *batches, strict=True)))


def find_targets(target_rows: sparse.csr_array, item_indices: np.ndarray) -> np.ndarray:
    """Return a users x candidates mask of the candidates that are held-out interactions.

    Args:
        target_rows: The users x items held-out interactions.
        item_indices: Users x candidates.
    """
    return np.take_along_axis(target_rows.toarray(), item_indices, axis=1) > 0


def _generate_batches(
    rows: sparse.csr_array, rng: np.random.Generator, thread_pool: ThreadPool
) -> Iterator[TrainingLists]:
    entry_folds = rng.integers(FOLD_COUNT, size=rows.nnz)
    list_count = 0
    for fold in range(FOLD_COUNT):
        train_rows = select_entries(rows, entry_folds != fold)
        held_out_rows = select_entries(rows, entry_folds == fold)
        is_eligible = (np.diff(train_rows.indptr) > 0) & (np.diff(held_out_rows.indptr) > 0)
        if not is_eligible.any():
            continue
        user_indices = rng.permutation(np.flatnonzero(is_eligible))[:MAX_LISTS_PER_FOLD]
        retriever = Retriever.fit(train_rows, rng, thread_pool)
        user_batches = [
            user_indices[chunk] for chunk in split_into_chunks(len(user_indices), USER_BATCH_SIZE)
        ]
        label_batch = partial(_label_candidates, retriever, train_rows, held_out_rows)
        for batch in thread_pool.map(label_batch, user_batches):
            list_count += len(batch.features)
            yield batch
        if list_count >= TARGET_LIST_COUNT:
            return


def _label_candidates(
    retriever: Retriever,
    train_rows: sparse.csr_array,
    held_out_rows: sparse.csr_array,
    user_indices: np.ndarray,
) -> TrainingLists:
    """Return the candidate lists of `user_indices`, labeled by `held_out_rows`.

    Lists that contain no held-out item are dropped.
    """
    candidates = retriever.retrieve_candidates(train_rows[user_indices])
    _, item_indices, is_eligible, features, _ = candidates
    is_target = find_targets(held_out_rows[user_indices], item_indices)
    has_target = is_target.any(axis=1)
    return TrainingLists(features[has_target], is_eligible[has_target], is_target[has_target])
