"""Predictions for users and items that have no training rating."""

import numpy as np
from scipy import sparse

from scorbench_models.base.biases import DEFAULT_DAMPING
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.threads import ThreadPool, split_evenly, split_into_chunks
from scorbench_models.scor.bayes.likelihood import (
    DISTANCE_VARIANCE_COLUMN,
    PAIR_CHUNK_SIZE,
    POSITION_VARIANCE_COLUMN,
    compute_row_distances,
)
from scorbench_models.scor.bayes.posterior import Posterior
from scorbench_models.scor.bayes.user_ratings import UserRatings

USER_SAMPLE_SIZE = 48  # The stratified sample that approximates a mean over all users.
ROW_SAMPLE_SIZE = 64  # Nodes per partition that estimate an unknown node's distance variance.
LOW_DEGREE_QUANTILE = 0.1  # Nodes up to this degree quantile represent unknown nodes.
DEGREE_DISCOUNT_EXPONENT = 0.25


def find_low_degree_nodes(degrees: np.ndarray) -> np.ndarray:
    """Return a mask of the nodes whose degree is at most the `LOW_DEGREE_QUANTILE`.

    Args:
        degrees: The number of ratings of each node in a partition.
    """
    return degrees <= np.quantile(degrees, LOW_DEGREE_QUANTILE)


def estimate_unknown_node_row(
    low_degree_rows: np.ndarray, neighbor_rows: np.ndarray, dimension_count: int
) -> np.ndarray:
    """Return the row of an unknown node, modeled as a random draw from the low-degree nodes.

    Args:
        low_degree_rows: The rows of the partition's low-degree nodes.
        neighbor_rows: A sample of rows from the other partition.
        dimension_count: The number of position columns.
    """
    row = low_degree_rows.mean(axis=0)
    row[dimension_count + POSITION_VARIANCE_COLUMN] += (
        low_degree_rows[:, :dimension_count].var(axis=0).sum()
    )
    sampled_rows = low_degree_rows[:: 1 + len(low_degree_rows) // ROW_SAMPLE_SIZE, None]
    distances = compute_row_distances(sampled_rows, neighbor_rows, dimension_count)
    row[dimension_count + DISTANCE_VARIANCE_COLUMN] += distances.var(axis=0).mean()
    return row


def estimate_unknown_user_exceedance(
    train: Ratings, ratings: UserRatings, posterior: Posterior, thread_pool: ThreadPool
) -> np.ndarray:
    """Return an unknown user's exceedance probabilities for every item.

    A user who rates an item resembles its other raters, so the result is the mean of two estimates:
    the item's empirical distribution, and the model's predictions for its raters. The train set
    cannot tell whether an unknown user is a typical new user or an inactive one. As a compromise,
    the second estimate weights each rating by its user's degree ** -`DEGREE_DISCOUNT_EXPONENT`.

    Args:
        train: The train set.
        ratings: The same ratings, sorted by user.
        posterior: The fitted posterior.
        thread_pool: The threads that process the blocks of ratings and of items.

    Returns:
        (Items + 1) x cutpoints. The last row is for an unknown item.
    """
    user_weights = train.user_degrees**-DEGREE_DISCOUNT_EXPONENT
    user_weights *= len(train) / (user_weights @ train.user_degrees)
    item_sums = _sum_exceedance_by_item(train, ratings, user_weights, posterior, thread_pool)
    predicted_sums, observed_sums = np.hsplit(item_sums[:, :-1], 2)
    weight_sums = item_sums[:, -1:]

    sampled_users = _sample_users_by_mean_rating(user_weights * train.user_degrees, posterior)
    population_means = _average_over_users(sampled_users, train.n_items, posterior, thread_pool)
    predicted_means = (predicted_sums + DEFAULT_DAMPING * population_means) / (
        weight_sums + DEFAULT_DAMPING
    )
    global_mean = observed_sums.sum(axis=0) / len(train)
    observed_means = (observed_sums + DEFAULT_DAMPING * global_mean) / (
        train.item_degrees[:, None] + DEFAULT_DAMPING
    )
    is_low_degree = find_low_degree_nodes(train.item_degrees)
    unknown_item_sum = predicted_means[is_low_degree].mean(axis=0) + global_mean
    return (np.vstack([predicted_means + observed_means, unknown_item_sum]) / 2).astype(np.float32)


def _sum_exceedance_by_item(
    train: Ratings,
    ratings: UserRatings,
    user_weights: np.ndarray,
    posterior: Posterior,
    thread_pool: ThreadPool,
) -> np.ndarray:
    """Sum the exceedance probabilities of `ratings` by item.

    The columns are the predicted exceedance weighted by `user_weights`, the observed exceedance,
    and the total weight.
    """
    cutpoint_count = len(posterior.levels.edges)
    exceedance_by_level = np.tri(len(posterior.levels.means), cutpoint_count, -1)
    user_indices, item_indices = ratings.to_pairs()

    def sum_block(block: slice) -> np.ndarray:
        sums = np.zeros((train.n_items, 2 * cutpoint_count + 1))
        for chunk in split_into_chunks(
            block.stop - block.start, max(PAIR_CHUNK_SIZE, train.n_items)
        ):
            chunk_users = user_indices[block][chunk]
            chunk_items = item_indices[block][chunk]
            chunk_size = len(chunk_users)
            weights = user_weights[chunk_users, None]
            terms = np.hstack(
                [
                    weights * posterior.predict_exceedance(chunk_users, chunk_items),
                    exceedance_by_level[ratings.level_indices[block][chunk]],
                    weights,
                ]
            )
            item_indicators = sparse.csc_array(
                (np.ones(chunk_size), chunk_items, np.arange(chunk_size + 1)),
                shape=(train.n_items, chunk_size),
            )
            sums += item_indicators @ terms
        return sums

    return thread_pool.map_sum(
        sum_block, split_evenly(len(train), max(PAIR_CHUNK_SIZE, 4 * train.n_items))
    )


def _sample_users_by_mean_rating(user_weights: np.ndarray, posterior: Posterior) -> np.ndarray:
    """Return `USER_SAMPLE_SIZE` user indices at evenly spaced quantiles of the mean rating.

    The quantiles are weighted by `user_weights`. This stratified sample has a much lower variance
    than a random one.
    """
    user_indices = np.arange(len(user_weights), dtype=np.int32)
    exceedance = posterior.predict_exceedance(user_indices, np.full_like(user_indices, -1))
    order = np.argsort(posterior.levels.compute_mean(exceedance), kind="stable")
    cdf = np.cumsum(user_weights[order]) / user_weights.sum()
    quantiles = (np.arange(USER_SAMPLE_SIZE) + 0.5) / USER_SAMPLE_SIZE
    return user_indices[order][np.searchsorted(cdf, quantiles)]


def _average_over_users(
    user_indices: np.ndarray, item_count: int, posterior: Posterior, thread_pool: ThreadPool
) -> np.ndarray:
    """Return items x cutpoints exceedance probabilities, averaged over `user_indices`."""
    user_count = len(user_indices)
    item_indices = np.arange(item_count, dtype=np.int32)

    def average_chunk(chunk: slice) -> np.ndarray:
        # Item-major order keeps the few user rows in the CPU cache.
        chunk_items = item_indices[chunk]
        exceedance = posterior.predict_exceedance(
            np.tile(user_indices, len(chunk_items)), np.repeat(chunk_items, user_count)
        )
        exceedance = exceedance.reshape(len(chunk_items), user_count, -1)
        return np.einsum("ijk->ik", exceedance) / user_count

    item_chunks = split_into_chunks(item_count, PAIR_CHUNK_SIZE // user_count)
    return np.vstack(thread_pool.map(average_chunk, item_chunks))
