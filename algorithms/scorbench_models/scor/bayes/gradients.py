"""The log-likelihood gradients with respect to all rows, computed in one pass over the ratings."""

from typing import Any, NamedTuple

import numpy as np

from scorbench_models.numerics.jit import inlined, kernel
from scorbench_models.scor.bayes.likelihood import (
    BIAS_COLUMN,
    DISTANCE_SCALE,
    DISTANCE_SMOOTHING,
    FIRST_CUTPOINT_COLUMN,
    MAX_LOGIT,
    POSITION_VARIANCE_COLUMN,
    SHARPNESS_COLUMN,
    approximate_exp,
    clip_magnitude,
)
from scorbench_models.scor.bayes.user_ratings import UserRatings
from scorbench_models.scor.kernels.scheduler import acquire_next_block
from scorbench_models.scor.kernels.vector_type import AVX512_LANE_COUNT, BASE_LANE_COUNT
from scorbench_models.scor.kernels.vectors import (
    AVX512_WIDTH,
    CACHE_LINE_BYTES,
    VectorWidth,
    accumulate_int32,
    allocate_aligned_rows,
    broadcast,
    encode_width,
    fold_lanes,
    load_vector,
    prefetch,
    rint,
    sqrt,
    store_vector,
    sum_eight_vectors,
)

RATING_CHUNK_SIZE = 64  # The item rows of this many ratings fit in the L1 cache.
PREFETCH_DISTANCE = 8  # In ratings. The rows and gradients of all items exceed the L2 cache.
# With these, the fixed-point sums overflow neither for a mean gradient per rating far above that of
# any chain, nor for a single gradient of any possible size.
MAX_MEAN_GRADIENT = 16
MIN_ASSUMED_DEGREE = 1024


class GradientAccumulator(NamedTuple):
    """Per-thread sums of the item gradients, in fixed-point arithmetic.

    Fixed-point addition is exact, so the result does not depend on how users are assigned to
    threads, and the threads need no synchronization.

    Attributes:
        thread_sums: int32, threads x the flattened item rows.
        scale: The integer that represents a gradient of 1.
    """

    thread_sums: np.ndarray
    scale: np.float32

    @classmethod
    def allocate(
        cls, thread_count: int, item_rows: np.ndarray, max_degree: int
    ) -> GradientAccumulator:
        """Return a zeroed accumulator.

        Args:
            thread_count: The number of threads that write to it.
            item_rows: The rows whose gradients it sums.
            max_degree: The largest number of ratings of one item, which determines `scale`.
        """
        scale = 2**31 / (MAX_MEAN_GRADIENT * max(max_degree, MIN_ASSUMED_DEGREE))
        thread_sums = allocate_aligned_rows(thread_count, item_rows.size).view(np.int32)
        return cls(thread_sums, np.float32(scale))


def accumulate_gradients(
    block_counter: np.ndarray,
    thread_index: int,
    ratings: UserRatings,
    user_rows: np.ndarray,
    item_rows: np.ndarray,
    user_gradients: np.ndarray,
    item_accumulator: GradientAccumulator,
    dimension_count: int,
) -> None:
    """Sum the log-likelihood gradients of the ratings by user and by item.

    Args:
        block_counter: The counter through which concurrent calls divide the users.
        thread_index: The row of `item_accumulator` that this call adds to.
        ratings: The ratings.
        user_rows: Users x padded row columns.
        item_rows: Items x padded row columns.
        user_gradients: The output for the users, with the shape of `user_rows`. It is overwritten.
        item_accumulator: The output for the items.
        dimension_count: The number of position columns.
    """
    partial_squares = allocate_aligned_rows(BASE_LANE_COUNT, RATING_CHUNK_SIZE)
    chunk_buffers = allocate_aligned_rows(5, RATING_CHUNK_SIZE)
    _accumulate_gradients(
        block_counter,
        ratings.indptr,
        ratings.item_indices,
        ratings.level_indices,
        user_rows.ravel(),
        item_rows.ravel(),
        user_gradients.ravel(),
        item_accumulator.thread_sums[thread_index],
        user_rows.shape[1],
        item_rows.shape[1],
        item_accumulator.scale,
        encode_width(dimension_count),
        partial_squares,
        *chunk_buffers,
    )


@kernel
def _accumulate_gradients(
    block_counter: np.ndarray,
    indptr: np.ndarray,
    item_indices: np.ndarray,
    level_indices: np.ndarray,
    user_rows: np.ndarray,
    item_rows: np.ndarray,
    user_gradients: np.ndarray,
    item_gradients: np.ndarray,
    user_stride: int,
    item_stride: int,
    fixed_point_scale: np.float32,
    position_width: VectorWidth,
    partial_squares: np.ndarray,
    lower_cutpoint_buffer: np.ndarray,
    upper_cutpoint_buffer: np.ndarray,
    bias_buffer: np.ndarray,
    sharpness_buffer: np.ndarray,
    distance_buffer: np.ndarray,
) -> None:
    """Sum the gradients of the ratings into `user_gradients` and `item_gradients`.

    Each chunk of a user's ratings takes three steps: gather, differentiate and scatter.

    The buffers contain the chunk's inputs after the gather, and then its gradients. The user's
    position is reloaded for each loop, because a longer live range would spill AVX2 registers.
    Indices are cast to `np.uint64`, which skips numba's check for negative indices.
    """
    dimension_count = len(position_width) * BASE_LANE_COUNT
    while True:
        start_user, stop_user = acquire_next_block(block_counter, len(indptr) - 1)
        if start_user == stop_user:
            return
        for user in range(start_user, stop_user):
            user_offset = user * user_stride
            user_bias_index = np.uint64(user_offset + dimension_count + BIAS_COLUMN)
            user_sharpness_index = np.uint64(user_offset + dimension_count + SHARPNESS_COLUMN)
            first_cutpoint_offset = user_offset + dimension_count + FIRST_CUTPOINT_COLUMN
            stop_entry = indptr[np.uint64(user + 1)]
            for offset in range(user_offset, user_offset + user_stride, BASE_LANE_COUNT):
                store_vector(user_gradients, offset, broadcast(0))
            for chunk_start in range(indptr[np.uint64(user)], stop_entry, RATING_CHUNK_SIZE):
                chunk_size = min(RATING_CHUNK_SIZE, stop_entry - chunk_start)

                # Gather the squared distances, the cutpoints and the item parameters.
                position = load_vector(user_rows, user_offset, position_width)
                for k in range(chunk_size):
                    item_offset = item_indices[np.uint64(chunk_start + k)] * item_stride
                    scalar_offset = item_offset + dimension_count
                    prefetch_entry = min(chunk_start + k + PREFETCH_DISTANCE, len(item_indices) - 1)
                    prefetch_offset = item_indices[np.uint64(prefetch_entry)] * item_stride
                    for column in range(
                        0, dimension_count + BASE_LANE_COUNT, CACHE_LINE_BYTES // 4
                    ):
                        prefetch(item_rows, prefetch_offset + column)
                        prefetch(item_gradients, item_offset + column)
                    cutpoint_index = (
                        first_cutpoint_offset + level_indices[np.uint64(chunk_start + k)]
                    )
                    difference = position - load_vector(item_rows, item_offset, position_width)
                    variance = item_rows[np.uint64(scalar_offset + POSITION_VARIANCE_COLUMN)]
                    lane_variance = broadcast(variance) * (1 / BASE_LANE_COUNT)
                    lane_squares = fold_lanes(difference * difference) + lane_variance
                    store_vector(partial_squares, k * BASE_LANE_COUNT, lane_squares)
                    lower_cutpoint_buffer[k] = user_rows[np.uint64(cutpoint_index)]
                    upper_cutpoint_buffer[k] = user_rows[np.uint64(cutpoint_index + 1)]
                    bias_buffer[k] = item_rows[np.uint64(scalar_offset + BIAS_COLUMN)]
                    sharpness_buffer[k] = item_rows[np.uint64(scalar_offset + SHARPNESS_COLUMN)]
                for k in range(0, chunk_size, BASE_LANE_COUNT):
                    squared_distances = sum_eight_vectors(partial_squares, k * BASE_LANE_COUNT)
                    store_vector(distance_buffer, k, squared_distances)

                # Differentiate, with one rating per SIMD lane.
                for k in range(0, chunk_size, AVX512_LANE_COUNT):
                    norm = sqrt(load_vector(distance_buffer, k, AVX512_WIDTH) + DISTANCE_SMOOTHING)
                    item_bias = load_vector(bias_buffer, k, AVX512_WIDTH)
                    distance = DISTANCE_SCALE * norm + item_bias + user_rows[user_bias_index]
                    item_sharpness = load_vector(sharpness_buffer, k, AVX512_WIDTH)
                    lower_gradient, upper_gradient, distance_gradient, sharpness_gradient = (
                        _compute_level_gradients(
                            load_vector(lower_cutpoint_buffer, k, AVX512_WIDTH) + distance,
                            load_vector(upper_cutpoint_buffer, k, AVX512_WIDTH) + distance,
                            item_sharpness * user_rows[user_sharpness_index],
                        )
                    )
                    scaled_gradient = fixed_point_scale * distance_gradient
                    store_vector(lower_cutpoint_buffer, k, lower_gradient)
                    store_vector(upper_cutpoint_buffer, k, upper_gradient)
                    store_vector(bias_buffer, k, rint(scaled_gradient))
                    store_vector(sharpness_buffer, k, rint(fixed_point_scale * sharpness_gradient))
                    store_vector(distance_buffer, k, scaled_gradient * -DISTANCE_SCALE / norm)

                # Scatter the gradients to the items, and sum them for the user.
                position = load_vector(user_rows, user_offset, position_width)
                position_gradient_sum = broadcast(0, position_width)
                bias_gradient_sum = np.float32(0)
                sharpness_gradient_sum = np.float32(0)
                for k in range(chunk_size):
                    item_offset = item_indices[np.uint64(chunk_start + k)] * item_stride
                    item_bias_index = np.uint64(item_offset + dimension_count + BIAS_COLUMN)
                    item_sharpness_index = np.uint64(
                        item_offset + dimension_count + SHARPNESS_COLUMN
                    )
                    difference = position - load_vector(item_rows, item_offset, position_width)
                    position_gradient = distance_buffer[k] * difference
                    position_gradient_sum = position_gradient_sum - position_gradient
                    bias_gradient_sum += bias_buffer[k]
                    sharpness_gradient_sum += sharpness_buffer[k]
                    accumulate_int32(item_gradients, item_offset, rint(position_gradient))
                    item_gradients[item_bias_index] += np.int32(bias_buffer[k])
                    item_gradients[item_sharpness_index] += np.int32(sharpness_buffer[k])
                    cutpoint_index = (
                        first_cutpoint_offset + level_indices[np.uint64(chunk_start + k)]
                    )
                    user_gradients[np.uint64(cutpoint_index)] += lower_cutpoint_buffer[k]
                    user_gradients[np.uint64(cutpoint_index + 1)] += upper_cutpoint_buffer[k]
                previous_sum = load_vector(user_gradients, user_offset, position_width)
                store_vector(
                    user_gradients,
                    user_offset,
                    previous_sum + position_gradient_sum * (1 / fixed_point_scale),
                )
                user_gradients[user_bias_index] += bias_gradient_sum / fixed_point_scale
                user_gradients[user_sharpness_index] += sharpness_gradient_sum / fixed_point_scale


@inlined
def _compute_level_gradients(
    lower_threshold: Any, upper_threshold: Any, sharpness: Any
) -> tuple[Any, Any, Any, Any]:
    """Differentiate the log probability of the level between two cutpoints.

    Args:
        lower_threshold: The lower cutpoint plus the distance, as a SIMD vector.
        upper_threshold: The upper cutpoint plus the distance.
        sharpness: The product of the user's and the item's sharpness.

    Returns:
        The derivatives by the lower cutpoint, the upper cutpoint, the distance and the log
        sharpness.
    """
    lower_logit = sharpness * lower_threshold
    upper_logit = sharpness * upper_threshold
    # P(level) = sigmoid(upper_logit) sigmoid(-lower_logit) (1 - exp(lower_logit - upper_logit)).
    logit_gap = clip_magnitude(upper_logit - lower_logit, MAX_LOGIT)
    gap_term = 1 / (approximate_exp(logit_gap + 1e-4) - 1)
    lower_logit = clip_magnitude(lower_logit, MAX_LOGIT)
    upper_logit = clip_magnitude(upper_logit, MAX_LOGIT)
    lower_tail = 1 / (1 + approximate_exp(0 - lower_logit))
    upper_tail = 1 / (1 + approximate_exp(upper_logit))
    return (
        sharpness * (0 - lower_tail - gap_term),
        sharpness * (upper_tail + gap_term),
        sharpness * (upper_tail - lower_tail),
        upper_tail * upper_logit
        - lower_tail * lower_logit
        + gap_term * (upper_logit - lower_logit),
    )


@inlined
def flush_accumulator(
    accumulator: GradientAccumulator, gradients: np.ndarray, start: int, stop: int
) -> None:
    """Reduce the per-thread sums of a range of items into `gradients`, and reset them to zero.

    Args:
        accumulator: The fixed-point sums.
        gradients: The float32 output, items x padded row columns.
        start: The index of the first item.
        stop: The exclusive end of the item range.
    """
    thread_sums, scale = accumulator
    start_offset = np.uint64(start * gradients.shape[1])
    stop_offset = np.uint64(stop * gradients.shape[1])
    for thread_index in range(1, len(thread_sums)):
        for offset in range(start_offset, stop_offset):
            thread_sums[0, offset] += thread_sums[thread_index, offset]
            thread_sums[thread_index, offset] = 0
    for offset in range(start_offset, stop_offset, BASE_LANE_COUNT):
        store_vector(gradients, offset, load_vector(thread_sums, offset) * (1 / scale))
    for offset in range(start_offset, stop_offset):
        thread_sums[0, offset] = 0
