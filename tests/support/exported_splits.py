"""An event log, and an external program that reads only the files of an exported split."""

import numpy as np
import pandas as pd

START_TIME = 1_600_000_000
DAY_SECONDS = 86_400


def make_purchase_frame(event_count=1500):
    """Return 100 days of purchases in random order, with repeats, ties and late new users."""
    rng = np.random.default_rng(0)
    days = rng.integers(100, size=event_count)
    return pd.DataFrame(
        {
            "user": np.char.add("u", rng.integers(30 + days // 2).astype(str)),
            "item": np.char.add("i", (90 * rng.random(event_count) ** 2).astype(int).astype(str)),
            "count": rng.integers(1, 4, size=event_count),
            "timestamp": START_TIME + DAY_SECONDS * days,
        }
    )


def recommend_popular(split_directory, exclude_seen=True):
    """Return the ten items with the most users, with ties in the order of train.csv."""
    train = pd.read_csv(split_directory / "train.csv")
    user_counts = train.groupby("item", sort=False).size()
    items = user_counts.sort_values(ascending=False, kind="stable").index.to_frame(index=False)
    lists = pd.read_csv(split_directory / "test.csv").merge(items, how="cross")
    if exclude_seen:
        history_paths = split_directory.glob("history.csv")
        seen_pairs = pd.concat([train, *map(pd.read_csv, history_paths)])[["user", "item"]]
        lists = lists[~pd.MultiIndex.from_frame(lists).isin(pd.MultiIndex.from_frame(seen_pairs))]
    return lists.assign(rank=lists.groupby("user").cumcount() + 1).query("rank <= 10")
