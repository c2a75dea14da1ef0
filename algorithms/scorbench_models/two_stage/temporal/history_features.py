"""Features of the timing of a user's own events. Times are on a `TimeAxis`."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from scorbench_models.data.histories import Histories
from scorbench_models.data.queries import Queries
from scorbench_models.two_stage.temporal.time_axis import AGE_SCALE

RECENCY_HALF_LIFE = 1 / 16
REPEAT_HALF_LIVES = (1 / 128, 1 / 32, 1 / 8)
ACTIVITY_HALF_LIVES = (1 / 2048, 1 / 32)
GAP_SCALE = 1e7  # A few seconds in a year of events.
MAX_AGE = 2.0  # The age of a candidate that is not in the history.


def compute_decays(ages: np.ndarray, half_life: float) -> np.ndarray:
    """Return `0.5^(age / half_life)` as float32, but at least about one millionth.

    Args:
        ages: Non-negative ages.
        half_life: The age at which the result is 0.5.
    """
    return np.exp2(np.maximum(-ages / half_life, -20), dtype=np.float32)


def build_recency_rows(histories: Histories, end_times: np.ndarray | float) -> sparse.csr_array:
    """Return the users x items matrix of `log1p` of the decayed event counts.

    Args:
        histories: The events.
        end_times: The time from which ages are measured: one for each event, or one for all.
    """
    weights = compute_decays(end_times - histories.timestamps, RECENCY_HALF_LIFE)
    rows = replace(histories, values=weights, rated=False).to_matrix()
    np.log1p(rows.data, out=rows.data)
    return rows


def find_first_events(histories: Histories) -> np.ndarray:
    """Return a mask of the events that are their user's first with their item.

    Args:
        histories: The events.
    """
    return ~pd.Index(histories.get_pair_keys()).duplicated()


def find_basket_starts(histories: Histories) -> np.ndarray:
    """Return a mask of the events that are their user's first with their timestamp.

    Args:
        histories: The events.
    """
    is_start = np.diff(histories.rows, prepend=-1) != 0
    is_start[1:] |= np.diff(histories.timestamps) != 0
    return is_start


def get_recent_positions(histories: Histories, count: int) -> np.ndarray:
    """Return users x `count` event positions, latest first. A short history repeats its first.

    Args:
        histories: Histories with at least one event each.
        count: The number of positions per user.
    """
    return np.maximum(
        histories.indptr[1:, None] - 1 - np.arange(count), histories.indptr[:-1, None]
    )


def compute_user_features(queries: Queries) -> np.ndarray:
    """Return users x features: the idle time, the gaps between events, and the recent activity.

    Args:
        queries: Requests with at least one event each.
    """
    histories = queries.histories
    ages = histories.last_timestamps[histories.rows] - histories.timestamps
    positions = np.column_stack(
        [get_recent_positions(histories, 5)[:, [1, 4]], histories.indptr[:-1]]
    )
    event_weights = [
        ages == 0,
        *(compute_decays(ages, half_life) for half_life in ACTIVITY_HALF_LIVES),
    ]
    features = (
        np.log1p(AGE_SCALE * (queries.times - histories.last_timestamps)),
        np.log1p(GAP_SCALE * ages[positions]),
        *(np.log(np.bincount(histories.rows, weights)) for weights in event_weights),
    )
    return np.column_stack(features)


def compute_repeat_features(queries: Queries, item_indices: np.ndarray) -> np.ndarray:
    """Return users x candidates x features of how often and when the user had each candidate.

    Args:
        queries: Requests with at least one event each.
        item_indices: Users x candidates.
    """
    histories = queries.histories
    pair_count = item_indices.size
    # The events of items that are not candidates go to an extra pair, which is dropped.
    pair_by_item = np.full((len(histories), histories.n_items), pair_count, np.int32)
    np.put_along_axis(
        pair_by_item, item_indices, np.arange(pair_count).reshape(item_indices.shape), axis=1
    )
    pairs = pair_by_item[histories.rows, histories.items]

    def reduce_by_pair(operation: np.ufunc, values: np.ndarray, initial: float = 0) -> np.ndarray:
        results = np.full(pair_count + 1, initial, np.float64)
        operation.at(results, pairs, values.astype(np.float64))
        return results[:-1].reshape(item_indices.shape)

    ages = queries.times[histories.rows] - histories.timestamps
    is_in_last_basket = histories.timestamps == histories.last_timestamps[histories.rows]
    counts = reduce_by_pair(np.add, np.ones(len(ages)))
    basket_counts = np.bincount(histories.rows, find_basket_starts(histories))[:, None]
    distinct_counts = np.bincount(histories.rows, find_first_events(histories))
    log_values = np.log1p(histories.values)
    value_residuals = (
        log_values - (np.bincount(histories.rows, log_values) / histories.lengths)[histories.rows]
    )
    features = np.broadcast_arrays(
        np.log1p(counts),
        counts > 0,
        counts / basket_counts,
        *(
            np.log(reduce_by_pair(np.add, compute_decays(ages, half_life)) + 0.03)
            for half_life in REPEAT_HALF_LIVES
        ),
        reduce_by_pair(np.maximum, is_in_last_basket),
        np.log1p(AGE_SCALE * reduce_by_pair(np.minimum, ages, MAX_AGE)),
        np.log1p(AGE_SCALE * reduce_by_pair(np.maximum, ages)),
        np.log1p(reduce_by_pair(np.add, histories.values)),
        reduce_by_pair(np.add, value_residuals) / np.maximum(counts, 1),
        np.log(histories.lengths / distinct_counts)[:, None],
        np.log(basket_counts),
    )
    return np.stack(features, axis=2, dtype=np.float32)
