"""Small seeded event logs, with repeats, tied timestamps and users who arrive late."""

import numpy as np
import pandas as pd

from scorbench.data.reading.options import ReadOptions
from scorbench.data.user_frame import UserFrame

DAY = 86_400
START_TIME = 1_704_067_200  # 2024-01-01
DAY_COUNT = 60


def make_event_frame(seed=0, event_count=2400, user_count=60, item_count=50):
    """Return `user`, `item` and `timestamp`, in no order. Times are whole hours over 60 days."""
    rng = np.random.default_rng(seed)
    users = rng.integers(user_count, size=event_count)
    first_hours = np.where(np.arange(user_count) % 6 == 0, 24 * (DAY_COUNT - 12), 0)
    hours = rng.integers(first_hours[users], 24 * DAY_COUNT)
    # Each of three user groups prefers its own items, and preferences drift with time.
    items = (rng.geometric(0.07, event_count) + 15 * (users % 3) + hours // 240) % item_count
    return pd.DataFrame(
        {
            "user": [f"u{index}" for index in users],
            "item": [f"i{index}" for index in items],
            "timestamp": START_TIME + 3600 * hours,
        }
    )


def load_frame(frame, test=None, **read_options):
    options = ReadOptions(**read_options)
    return UserFrame(label="events", frame=frame, test=test, options=options).load()


def to_rows(ratings):
    """Return the (user id, item id, value) of each row, in order."""
    return list(ratings.to_frame().itertuples(index=False, name=None))


def make_cycle_frame(user_count=100, item_count=20, length=6, seed=0):
    """Return shuffled events in which item `i` is always followed by `(i + 1) % item_count`."""
    rng = np.random.default_rng(seed)
    users, steps = np.divmod(np.arange(user_count * length), length)
    items = (rng.integers(item_count, size=user_count)[users] + steps) % item_count
    frame = pd.DataFrame({"user": users, "item": items, "timestamp": 1_700_000_000 + 60 * steps})
    return frame.sample(frac=1, random_state=seed, ignore_index=True)


def make_basket_frame(user_count=30, item_count=25, seed=0):
    """Return shuffled events with up to 12 baskets per user, and repeats within and across them."""
    rng = np.random.default_rng(seed)
    users = np.repeat(np.arange(user_count), rng.integers(1, 40, user_count))
    frame = pd.DataFrame(
        {
            "user": users,
            "item": rng.integers(item_count, size=len(users)),
            "timestamp": 1_700_000_000 + 86_400 * rng.integers(12, size=len(users)),
        }
    )
    return frame.sample(frac=1, random_state=seed, ignore_index=True)


def get_baskets(frame, user_id):
    """Return the item ids of each of the user's baskets, in time order."""
    return frame[frame["user"] == user_id].groupby("timestamp")["item"].agg(list).tolist()
