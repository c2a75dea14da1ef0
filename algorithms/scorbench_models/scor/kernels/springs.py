"""ER-SCoR's position updates, in which each rating moves both its user and its item."""

from collections.abc import Sized

import numpy as np

from scorbench_models.numerics.jit import inlined, kernel
from scorbench_models.scor.kernels.counter_rng import generate_random_bits, to_bounded_integer
from scorbench_models.scor.kernels.distances import (
    encode_vector_count,
    reduce_to_distances,
    sum_squared_differences,
)
from scorbench_models.scor.kernels.scheduler import TileCursor, acquire_next_tile
from scorbench_models.scor.kernels.tiles import MAX_BATCH_SIZE, TileGrid
from scorbench_models.scor.kernels.vector_type import BASE_LANE_COUNT
from scorbench_models.scor.kernels.vectors import (
    CACHE_LINE_FLOATS,
    NATIVE_LANE_COUNT,
    NATIVE_WIDTH,
    allocate_aligned_rows,
    load_vector,
    prefetch,
    select_where_positive,
    store_vector,
)


def relax_springs(
    cursor: TileCursor,
    grid: TileGrid,
    target_distances: np.ndarray,
    slack_signs: np.ndarray,
    user_positions: np.ndarray,
    item_positions: np.ndarray,
    learning_rates: np.ndarray,
    rng_keys: np.ndarray,
) -> None:
    """Update the positions in place for each rating in the tiles that `cursor` acquires.

    ```
    update = learning_rate (target - |user - item|) (user - item) / |user - item|
    user += update
    item -= update
    ```

    Args:
        cursor: The calling thread's cursor, from `run_passes`.
        grid: The tiled ratings.
        target_distances: The target distance of each rating, in the grid's order.
        slack_signs: -1, 0 or 1 for each rating. A rating is skipped if its error,
            `target - |user - item|`, has this sign.
        user_positions: Aligned rows in the grid's order, padded to `NATIVE_LANE_COUNT`.
        item_positions: The same for the items.
        learning_rates: The float32 learning rate of each pass.
        rng_keys: The key of each pass, which determines where it starts in each tile.
    """
    rating_columns = (
        grid.user_row_indices,
        grid.item_row_indices,
        grid.batch_sizes,
        target_distances,
        slack_signs,
    )
    scratch_buffers = (
        allocate_aligned_rows(MAX_BATCH_SIZE, BASE_LANE_COUNT),
        allocate_aligned_rows(1, MAX_BATCH_SIZE)[0],
    )
    _relax_tiles(
        cursor,
        grid.tile_indptr,
        rating_columns,
        user_positions,
        item_positions,
        encode_vector_count(user_positions, NATIVE_LANE_COUNT),
        learning_rates,
        rng_keys,
        scratch_buffers,
    )


@kernel
def _relax_tiles(
    cursor: TileCursor,
    tile_indptr: np.ndarray,
    rating_columns: tuple[np.ndarray, ...],
    user_positions: np.ndarray,
    item_positions: np.ndarray,
    encoded_vector_count: Sized,
    learning_rates: np.ndarray,
    rng_keys: np.ndarray,
    scratch_buffers: tuple[np.ndarray, np.ndarray],
) -> None:
    items_per_group = len(item_positions) // cursor.item_group_count
    floats_per_group = items_per_group * item_positions.shape[1]
    while True:
        pass_index, tile = acquire_next_tile(cursor)
        if tile < 0:
            return
        start = tile_indptr[tile]
        stop = tile_indptr[tile + 1]
        if stop - start > 2 * items_per_group:
            # A sequential prefetch from another core's cache is faster than on-demand loads.
            group_offset = tile % cursor.item_group_count * floats_per_group
            for offset in range(group_offset, group_offset + floats_per_group, CACHE_LINE_FLOATS):
                prefetch(item_positions, offset)
        # A shuffle would cost more than the updates, so each pass only rotates the tile.
        random_bits = generate_random_bits(rng_keys[pass_index], tile)
        rotation_start = start + to_bounded_integer(random_bits, stop - start)
        for range_start, range_stop in ((rotation_start, stop), (start, rotation_start)):
            _relax_rating_range(
                rating_columns,
                range_start,
                range_stop,
                user_positions,
                item_positions,
                encoded_vector_count,
                learning_rates[pass_index],
                scratch_buffers,
            )


@inlined
def _relax_rating_range(
    rating_columns: tuple[np.ndarray, ...],
    start: int,
    stop: int,
    user_positions: np.ndarray,
    item_positions: np.ndarray,
    encoded_vector_count: Sized,
    learning_rate: np.float32,
    scratch_buffers: tuple[np.ndarray, np.ndarray],
) -> None:
    """Update `user_positions` and `item_positions` for the ratings from `start` to `stop`.

    A batch's distances are computed before its updates, so that the square roots are pipelined.
    """
    user_rows, item_rows, batch_sizes, target_distances, slack_signs = rating_columns
    partial_sums, update_scales = scratch_buffers
    column_count = len(encoded_vector_count) * NATIVE_LANE_COUNT
    # Indices are cast to uint64, so that numba emits no wraparound check for negative values.
    while start < stop:
        batch_size = min(batch_sizes[np.uint64(start)], stop - start)
        for index in range(batch_size):
            user_offset = user_rows[np.uint64(start + index)] * column_count
            item_offset = item_rows[np.uint64(start + index)] * column_count
            pair_sums = sum_squared_differences(
                user_positions, user_offset, item_positions, item_offset, column_count, NATIVE_WIDTH
            )
            store_vector(partial_sums, index * BASE_LANE_COUNT, pair_sums)
        for index in range(0, batch_size, BASE_LANE_COUNT):
            distances = reduce_to_distances(partial_sums, index)
            errors = load_vector(target_distances, start + index) - distances
            signs = load_vector(slack_signs, start + index)
            errors = select_where_positive(errors * signs, 0, errors)
            store_vector(update_scales, index, learning_rate * errors / distances)
        for index in range(batch_size):
            user_offset = user_rows[np.uint64(start + index)] * column_count
            item_offset = item_rows[np.uint64(start + index)] * column_count
            update_scale = update_scales[np.uint64(index)]
            for column in range(0, column_count, NATIVE_LANE_COUNT):
                user_vector = load_vector(user_positions, user_offset + column, NATIVE_WIDTH)
                item_vector = load_vector(item_positions, item_offset + column, NATIVE_WIDTH)
                update = update_scale * (user_vector - item_vector)
                store_vector(user_positions, user_offset + column, user_vector + update)
                store_vector(item_positions, item_offset + column, item_vector - update)
        start += batch_size
