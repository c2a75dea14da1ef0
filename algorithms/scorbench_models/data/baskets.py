"""Baskets: the events of one user that share a timestamp."""

import numpy as np

from scorbench_models.data.histories import Histories


def compute_basket_indices(histories: Histories) -> np.ndarray:
    """Return the basket index of each event. Baskets are numbered consecutively across the rows.

    Consecutive events without a timestamp form one basket.

    Args:
        histories: Events in time order.
    """
    timestamps = np.nan_to_num(histories.timestamps, nan=-np.inf)
    starts_basket = np.ones(len(timestamps), dtype=bool)
    starts_basket[1:] = (timestamps[1:] != timestamps[:-1]) | (np.diff(histories.rows) != 0)
    return np.cumsum(starts_basket) - 1
