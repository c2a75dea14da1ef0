"""A backtest, against a computation that uses only pandas."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import scorbench
from scorbench.evaluation.record import NEW_USER_LISTS_FILE
from synthetic_events import DAY, START_TIME

CUTOFF = 10


def make_purchase_frame():
    """Return purchases whose items have distinct popularities before each window."""
    rng = np.random.default_rng(0)
    frames = []
    for item in range(30):
        # The counts differ by 12 buyers, and no item gains more than 9 in the windows.
        early_users = rng.permutation(400)[: 12 * (item + 1)]
        late_users = rng.integers(440, size=9)
        repeat_users = rng.choice(early_users, 12)
        users = np.concatenate([early_users, late_users, repeat_users])
        days = np.concatenate([rng.uniform(0, 30, len(early_users)), rng.uniform(30, 51, 21)])
        frames.append(pd.DataFrame({"user": users, "item": item, "day": days}))
    unseen_items = {"user": rng.integers(440, size=30), "item": 30 + np.arange(30) // 2}
    frames.append(pd.DataFrame(unseen_items).assign(day=rng.uniform(44.5, 51, 30)))
    frame = pd.concat(frames).sample(frac=1, random_state=0, ignore_index=True)
    return frame.assign(timestamp=(START_TIME + DAY * frame.pop("day")).astype(int))


def compute_popular_ndcg(frame, start_time, end_time, exclude_seen):
    """Return each user's nDCG in one window, and whether that user has earlier events."""
    train = frame[frame["timestamp"] < start_time]
    test = frame[frame["timestamp"].between(start_time, end_time, inclusive="left")]
    ranking = train.groupby("item")["user"].nunique().sort_values(ascending=False).index
    seen_items = train.groupby("user")["item"].agg(set)
    rows = []
    for user, test_items in test.groupby("user")["item"].agg(set).items():
        excluded_items = seen_items.get(user, set()) if exclude_seen else set()
        relevant_items = test_items - excluded_items
        if not relevant_items:
            continue
        top_items = [item for item in ranking if item not in excluded_items][:CUTOFF]
        gain = sum(
            1 / np.log2(rank + 2) for rank, item in enumerate(top_items) if item in relevant_items
        )
        ideal_gain = sum(1 / np.log2(rank + 2) for rank in range(min(len(relevant_items), CUTOFF)))
        rows.append({"ndcg": gain / ideal_gain, "is_known": user in seen_items.index})
    return pd.DataFrame(rows)


def test_compare_backtest_of_popular_equals_pandas_computation():
    frame = make_purchase_frame()
    results = scorbench.compare(frame, ["popular"], cores=1, **{"split.horizon": "7d"})
    runs = [run for run in results.records if run.algorithm == "popular"]
    tasks = [(run.protocol.get("exclude_seen", True), run.fold) for run in runs]
    assert sorted(tasks) == [(task, fold) for task in (False, True) for fold in range(3)]
    for run, (exclude_seen, fold) in zip(runs, tasks, strict=True):
        start_time = frame["timestamp"].max() + 1 - (3 - fold) * 7 * DAY
        end_time = start_time + 7 * DAY
        users = compute_popular_ndcg(frame, start_time, end_time, exclude_seen)
        known_users = users[users["is_known"]]
        new_users = users[~users["is_known"]]
        assert run.details["window"] == {"start": start_time, "end": end_time}
        assert run.metrics["list_users"] == len(known_users)
        assert run.metrics["ndcg_at_10"] == pytest.approx(known_users["ndcg"].mean(), rel=1e-12)
        assert run.metrics["new_users/count"] == len(new_users) > 0
        assert run.metrics["new_users/ndcg_at_10"] == pytest.approx(new_users["ndcg"].mean())
        assert len(run.read_table(NEW_USER_LISTS_FILE)) == CUTOFF * len(new_users)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("file_name", "expected_count"), [("ml-100k/u.data", 943), ("sequences/beauty.tsv.xz", 22_363)]
)
def test_compare_leave_one_out_tests_one_row_per_user(file_name, expected_count):
    path = Path(os.environ["SCORBENCH_DATA"], file_name)
    options = {"split": "leave_one_out", "read": {"rating": False}, "cores": 1}
    for run in scorbench.compare(path, ["popular"], **options).records:
        assert run.metrics["n_test"] == run.metrics["list_users"] == expected_count
        assert 0.42 < run.metrics["tied_share"] < 0.49
