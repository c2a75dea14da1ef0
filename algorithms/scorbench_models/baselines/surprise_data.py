"""Conversion of ratings to Surprise's `Trainset`, and of its fitted factors to arrays."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from scorbench_models.baselines.adjacency import Adjacency
from scorbench_models.data.ratings import MAX_RATING, MIN_RATING, Ratings

if TYPE_CHECKING:
    from surprise import AlgoBase, Trainset

BYTES_PER_RATING = 140  # For each set of rating lists: the list slots, a tuple and its elements.
SLOPE_ONE_BYTES_PER_ITEM_PAIR = 17
# Surprise's Slope One and co-clustering truncate ratings to integers, so they get scaled ratings.
INTEGER_UNITS_PER_POINT = 1_000_000


def build_trainset(
    train: Ratings,
    *,
    with_item_ratings: bool = False,
    units_per_point: int = 1,
    with_raw_ids: bool = False,
) -> Trainset:
    """Convert `train` to a Surprise `Trainset`, with its indices as the inner ids.

    Args:
        train: The train set.
        with_item_ratings: Whether to fill `ir`, the per-item lists that only some algorithms read.
        units_per_point: Unless it is 1, ratings are multiplied by this and rounded to integers.
        with_raw_ids: Whether to fill the mappings from raw ids to inner ids.
    """
    from surprise import Trainset

    ratings = train.values
    if units_per_point != 1:
        ratings = np.rint(ratings.astype(np.float64) * units_per_point).astype(np.int32)
    return Trainset(
        ur=build_rating_lists(train.users, train.items, ratings),
        ir=build_rating_lists(train.items, train.users, ratings) if with_item_ratings else {},
        n_users=train.n_users,
        n_items=train.n_items,
        n_ratings=len(train),
        rating_scale=(MIN_RATING * units_per_point, MAX_RATING * units_per_point),
        raw2inner_id_users=_index_raw_ids(train.user_ids.values.tolist()) if with_raw_ids else {},
        raw2inner_id_items=_index_raw_ids(train.item_ids.values.tolist()) if with_raw_ids else {},
    )


def extract_factors(algorithm: AlgoBase, train: Ratings) -> tuple[np.ndarray, ...]:
    """Return the arguments of `FactorModel.store_factors` for a fitted Surprise algorithm.

    Args:
        algorithm: A fitted `SVD`, `SVDpp` or `NMF`.
        train: The train set on which it was fitted.

    Returns:
        The user and item factors, followed by the user and item biases if the algorithm has them.
    """
    user_factors = algorithm.pu
    if hasattr(algorithm, "yj"):
        with np.errstate(all="ignore"):
            user_factors = user_factors + sum_implicit_factors(train.matrix, algorithm.yj)
    if not getattr(algorithm, "biased", True):
        return user_factors, algorithm.qi
    user_biases = algorithm.trainset.global_mean + algorithm.bu
    return user_factors, algorithm.qi, user_biases, algorithm.bi


def sum_implicit_factors(ratings: sparse.csr_array, implicit_factors: np.ndarray) -> np.ndarray:
    """Return the implicit term of SVD++ for each user: a sum over their items, over sqrt(degree).

    Args:
        ratings: A users x items matrix on the common scale.
        implicit_factors: An items x dimensions matrix.
    """
    degrees = np.maximum(np.diff(ratings.indptr), 1)
    return (ratings.astype(bool) @ implicit_factors) / np.sqrt(degrees)[:, None]


def build_rating_lists(
    node_indices: np.ndarray, adjacent_indices: np.ndarray, values: np.ndarray
) -> dict[int, list[tuple[int, float]]]:
    """Return each node's list of `(adjacent index, value)` tuples, in input order.

    Args:
        node_indices: The index by which each rating is grouped.
        adjacent_indices: The other index of each rating.
        values: The value of each rating.
    """
    adjacency = Adjacency.from_edges(node_indices, adjacent_indices, values)
    # Tuples with the same index then share one `int` object.
    interned_indices = np.arange(adjacent_indices.max() + 1).astype(object)
    entries = list(zip(interned_indices[adjacency.indices], adjacency.values.tolist(), strict=True))
    node_bounds = pairwise(adjacency.indptr.tolist())
    return {node: entries[start:stop] for node, (start, stop) in enumerate(node_bounds)}


def _index_raw_ids(raw_ids: list[object]) -> dict[object, int]:
    return {raw_id: inner_id for inner_id, raw_id in enumerate(raw_ids)}
