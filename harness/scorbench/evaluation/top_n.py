"""Generation of a fitted model's top-N recommendations, ranked over all candidate items."""

from collections.abc import Callable
from time import perf_counter

import numpy as np

from scorbench.evaluation.metrics import Lists
from scorbench.evaluation.relevance import RelevanceJudgments
from scorbench.evaluation.requests import build_requests
from scorbench_models import Recommender, Unavailable
from scorbench_models.base.fitted_state import get_train_set
from scorbench_models.base.top_n import select_top_items
from scorbench_models.runtime.threads import split_into_chunks

# Top-N evaluation is skipped only if it would exceed both limits: with many users, even a fast
# model exceeds the first.
MAX_TOTAL_SECONDS = 900
MAX_SECONDS_PER_USER = 0.02
PROBE_USER_COUNT = 64
USER_BATCH_SIZE = 2**13


def generate_lists(
    model: Recommender,
    relevance: RelevanceJudgments,
    list_length: int,
    use_raw_order: bool = False,
    get_core_count: Callable[[], int] | None = None,
) -> Lists:
    """Return the model's top-N recommendations for the evaluated users, labelled for relevance.

    Args:
        model: The fitted model.
        relevance: The evaluated users and their relevant items.
        list_length: The number of items to recommend to each user.
        use_raw_order: Whether to rank by predicted rating instead of by `list_scores`.
        get_core_count: Returns the thread count for each batch of users, which grows as other runs
            finish. If None, the model keeps its thread count.

    Raises:
        Unavailable: The time for a sample of users extrapolates to more than both time limits.
    """
    train = relevance.train
    model_train = get_train_set(model)
    requests = build_requests(model, relevance.split, relevance.users)
    rows = np.arange(len(relevance.users))

    def select_items(batch_rows: np.ndarray) -> np.ndarray:
        batch = requests.take(batch_rows)
        top_items, _ = select_top_items(
            model,
            batch.user_indices,
            list_length,
            use_raw_order,
            new_events=batch.new_events,
            request_times=batch.times,
        )
        return top_items

    # Exclude JIT compilation and lazy initialization from the timed sample.
    select_items(rows[:1])
    started_at = perf_counter()
    probe_items = select_items(rows[:PROBE_USER_COUNT])
    estimated_seconds = (perf_counter() - started_at) * len(rows) / len(probe_items)
    limit_seconds = max(MAX_TOTAL_SECONDS, MAX_SECONDS_PER_USER * len(rows))
    if estimated_seconds > limit_seconds:
        raise Unavailable(
            f"Top-{list_length} for {len(rows):,} users would take an estimated "
            f"{estimated_seconds / 60:,.0f} minutes, which exceeds the limit of "
            f"{limit_seconds / 60:,.0f} minutes."
        )
    item_batches = [probe_items]
    remaining_rows = rows[PROBE_USER_COUNT:]
    for batch_slice in split_into_chunks(len(remaining_rows), USER_BATCH_SIZE):
        if get_core_count:
            model.threads = get_core_count()
        item_batches.append(select_items(remaining_rows[batch_slice]))
    dataset_item_indices = train.item_ids.values.get_indexer(model_train.item_ids.values)
    # The appended entry maps the padding index -1 to itself.
    return relevance.label_lists(np.append(dataset_item_indices, -1)[np.vstack(item_batches)])
