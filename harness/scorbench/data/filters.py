"""The filters that precede training: `min_rating` and `k_core`."""

from dataclasses import replace

import numpy as np

from scorbench.data.dataset import Dataset
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import InputError


def find_interactions(ratings: Ratings, min_rating: float | None) -> np.ndarray:
    """Return a mask of the rows that are neither returns nor ratings below `min_rating`.

    Args:
        ratings: Pairs or events.
        min_rating: The inclusive threshold in the data's own units, or None for all ratings.

    Raises:
        InputError: If `min_rating` is set for implicit feedback, or no rating reaches it.
    """
    if min_rating is None:
        return np.ones(len(ratings), dtype=bool) if ratings.rated else ratings.values > 0
    if not ratings.rated:
        raise InputError(
            f"min_rating={min_rating:g} requires explicit ratings, but the data set has only "
            "implicit feedback. Remove min_rating, or select the rating column with read.rating."
        )
    is_selected = ratings.values >= np.float32(min_rating)
    if not is_selected.any():
        raise InputError(
            f"min_rating={min_rating:g} removes all {len(ratings):,} ratings: the maximum rating "
            f"is {ratings.values.max():g}. Decrease min_rating."
        )
    return is_selected


def to_implicit_feedback(ratings: Ratings) -> Ratings:
    """Return each row as an interaction of weight 1, and as its own only event.

    Args:
        ratings: One explicit rating per user-item pair.
    """
    weights = np.ones_like(ratings.values)
    return replace(ratings, values=weights, declared_scale=None, rated=False, events=None)


def apply_min_rating(dataset: Dataset, min_rating: float) -> Dataset:
    """Return the rows with a rating of at least `min_rating`, as implicit feedback of weight 1.

    Args:
        dataset: A data set with explicit ratings.
        min_rating: The inclusive threshold, in the data's own units.

    Raises:
        InputError: If `dataset` has no explicit ratings, or no row remains.
    """
    is_selected = find_interactions(dataset.ratings, min_rating)
    interactions = replace(dataset, ratings=to_implicit_feedback(dataset.ratings), events=None)
    return _select_rows(interactions, is_selected)


def extract_k_core(dataset: Dataset, min_degree: int) -> Dataset:
    """Return the largest subset in which every user and item has at least `min_degree` rows.

    Args:
        dataset: The data set to filter.
        min_degree: The k of the k-core.

    Raises:
        InputError: If the k-core is empty.
    """
    return _select_rows(dataset, find_k_core_rows(dataset.ratings, min_degree))


def find_k_core_rows(ratings: Ratings, min_degree: int) -> np.ndarray:
    """Return the row indices of the k-core, in ascending order.

    Args:
        ratings: One row per user-item pair.
        min_degree: The k of the k-core.

    Raises:
        InputError: If the k-core is empty.
    """
    user_indices = ratings.users
    item_indices = ratings.items
    row_indices = np.arange(len(ratings), dtype=np.int32)
    while True:
        keep_mask = (np.bincount(user_indices) >= min_degree)[user_indices]
        keep_mask &= (np.bincount(item_indices) >= min_degree)[item_indices]
        if keep_mask.all():
            break
        user_indices = user_indices[keep_mask]
        item_indices = item_indices[keep_mask]
        row_indices = row_indices[keep_mask]
    if not len(row_indices):
        raise InputError(
            f"k_core={min_degree} removes all {len(ratings):,} ratings. Decrease k_core."
        )
    return row_indices


def select_ids(events: Dataset, pairs: Ratings) -> Dataset:
    """Return the events whose user and item both occur in `pairs`.

    Args:
        events: An event log.
        pairs: The filtered pairs of the same data set.
    """
    ratings = events.ratings
    has_user = ratings.user_ids.values.isin(pairs.user_ids.values)[ratings.users]
    has_item = ratings.item_ids.values.isin(pairs.item_ids.values)[ratings.items]
    return _select_rows(events, has_user & has_item)


def _select_rows(dataset: Dataset, row_selector: np.ndarray) -> Dataset:
    """Return the rows of `dataset` at `row_selector` (indices or a mask), without unused ids."""
    test_mask = None if dataset.test_mask is None else dataset.test_mask[row_selector]
    ratings = dataset.ratings.take(row_selector).compact_ids()
    return replace(dataset, ratings=ratings, test_mask=test_mask)
