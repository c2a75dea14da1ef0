import threading
from itertools import chain, count, repeat

import numpy as np
import pytest

from polling import wait_until
from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation import top_n
from scorbench.evaluation.relevance import RelevanceJudgments
from scorbench.evaluation.top_n import generate_lists
from scorbench_models import Ratings, Unavailable
from scorbench_models.baselines import Popular
from scorbench_models.runtime.threads import ThreadPool
from synthetic_ratings import make_ratings_frame


def create_relevance(user_count):
    """Return the judgments for `user_count` users, with every fourth interaction held out."""
    frame = make_ratings_frame(user_count, 30, 10).drop(columns="rating")
    interactions = Ratings.from_frame(frame)
    is_test = np.arange(len(interactions)) % 4 == 0
    return RelevanceJudgments(
        TrainTestSplit(interactions.take(~is_test), interactions.take(is_test))
    )


@pytest.mark.parametrize(("is_thread_safe", "expected_pool_size"), [(False, 1), (True, 3)])
def test_generate_lists_uses_freed_cores_only_for_thread_safe_model(
    is_thread_safe, expected_pool_size, monkeypatch
):
    monkeypatch.setattr(top_n, "USER_BATCH_SIZE", 100)
    monkeypatch.setattr("scorbench_models.base.query_scoring.SCORES_PER_BLOCK", 1)
    relevance = create_relevance(400)
    thread_ids_by_count = {1: set(), 3: set()}
    parallel_call_indices = count()

    class ThreadRecordingModel(Popular):
        thread_safe = is_thread_safe

        def score_all(self, users):
            thread_ids = thread_ids_by_count[self.threads]
            thread_ids.add(threading.get_ident())
            # The first block is scored alone. After it, no thread may process every other block.
            if self.thread_safe and self.threads > 1 and next(parallel_call_indices) > 0:
                wait_until(lambda: len(thread_ids) > 1, 30)
            return super().score_all(users)

    pool_sizes = []

    def create_thread_pool(size):
        pool_sizes.append(size)
        return ThreadPool(size)

    expected = generate_lists(Popular().fit(relevance.train), relevance, 5)
    core_counts = chain([1], repeat(3))
    model = ThreadRecordingModel().fit(relevance.train)
    monkeypatch.setattr("scorbench_models.base.query_scoring.ThreadPool", create_thread_pool)
    actual = generate_lists(model, relevance, 5, get_core_count=lambda: next(core_counts))
    assert np.array_equal(actual.items, expected.items)
    # The warm-up, the timed sample and the first batch have one core. Later batches have three.
    assert pool_sizes[:3] == [1, 1, 1]
    assert set(pool_sizes[3:]) == {expected_pool_size}
    assert len(thread_ids_by_count[1]) == 1
    assert (len(thread_ids_by_count[3]) > 1) == is_thread_safe


@pytest.mark.parametrize("limit_name", ["MAX_TOTAL_SECONDS", "MAX_SECONDS_PER_USER"])
def test_generate_lists_succeeds_if_only_one_time_limit_is_exceeded(limit_name, monkeypatch):
    monkeypatch.setattr(top_n, "MAX_TOTAL_SECONDS", 1e9)
    monkeypatch.setattr(top_n, "MAX_SECONDS_PER_USER", 1e9)
    monkeypatch.setattr(top_n, limit_name, 0)
    relevance = create_relevance(60)
    lists = generate_lists(Popular().fit(relevance.train), relevance, 5)
    assert lists.items.shape == (len(relevance.users), 5)


def test_generate_lists_raises_if_both_time_limits_are_exceeded(monkeypatch):
    monkeypatch.setattr(top_n, "MAX_TOTAL_SECONDS", 0)
    monkeypatch.setattr(top_n, "MAX_SECONDS_PER_USER", 0)
    relevance = create_relevance(60)
    with pytest.raises(Unavailable, match=f"Top-5 for {len(relevance.users)} users would take"):
        generate_lists(Popular().fit(relevance.train), relevance, 5)
