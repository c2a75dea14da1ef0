"""A memory layout of the ratings: cache-sized tiles, divided into conflict-free batches."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.jit import kernel
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.kernels.counter_rng import (
    draw_rng_key,
    generate_random_bits,
    to_bounded_integer,
)
from scorbench_models.scor.kernels.vector_type import BASE_LANE_COUNT

MAX_BATCH_SIZE = 32  # The positions of a batch's nodes fit in the L1 cache.
PADDING_LENGTH = BASE_LANE_COUNT  # Trailing zeros, so that a vector load is safe at any rating.
TARGET_GROUP_SIZE = 1024  # Two groups of 40 dimensions take 330 kB, which fits in the L2 cache.
MIN_GROUP_SIZE = 24  # Smaller groups would give small batches.
LATIN_SQUARE_SIZE = 16  # Groups per entity type that are scheduled together: the thread limit.
MIN_TILE_RATINGS = 2048  # Groups are not split for parallelism if tiles would get fewer ratings.
MIN_ITEM_RATINGS_PER_STRIP = 48  # Amortizes the transfer of an item's position between cores.
MAX_LOOKAHEAD = 4  # A user's ratings that are searched for an item that is not yet in the batch.

RatingColumns = tuple[np.ndarray, np.ndarray, np.ndarray]  # Users, items and values.
UserQueues = tuple[np.ndarray, np.ndarray, np.ndarray]  # CSR: row pointers, items and values.


class NodePartition(NamedTuple):
    """The users or the items, renumbered so that each group occupies consecutive rows.

    Attributes:
        group_count: The number of groups.
        group_size: The number of rows per group. The last row of a group may be unused.
        row_indices: The row of each node.
    """

    group_count: int
    group_size: int
    row_indices: np.ndarray

    @classmethod
    def from_degrees(
        cls,
        degrees: np.ndarray,
        min_group_count: int,
        max_group_count: int,
        rng: np.random.Generator,
    ) -> NodePartition:
        """Assign nodes to groups in order of `degrees`, which balances the groups' rating counts.

        Args:
            degrees: The number of ratings of each node.
            min_group_count: The number of groups that is needed for parallelism. `MIN_GROUP_SIZE`
                takes precedence.
            max_group_count: The maximum number of groups to create for cache efficiency.
            rng: Breaks ties between equal degrees.
        """
        node_count = len(degrees)
        group_count = max(
            1,
            min(min_group_count, node_count // MIN_GROUP_SIZE),
            min(max_group_count, -(-node_count // TARGET_GROUP_SIZE)),
        )
        # With a multiple of the square's size, or a power of two, every round is full.
        if group_count >= LATIN_SQUARE_SIZE:
            group_count -= group_count % LATIN_SQUARE_SIZE
        else:
            group_count = 2 ** (group_count.bit_length() - 1)
        group_size = -(-node_count // group_count)
        row_offsets, group_indices = np.divmod(np.arange(node_count), group_count)
        # The direction alternates, or the first group would always get the highest degree.
        group_indices = np.where(row_offsets % 2, group_count - 1 - group_indices, group_indices)
        nodes_by_degree = np.argsort(rng.random(node_count) - degrees)
        row_indices = np.empty(node_count, np.uint32)
        row_indices[nodes_by_degree] = group_indices * group_size + row_offsets
        return cls(group_count, group_size, row_indices)

    def to_row_order(self, node_values: np.ndarray) -> np.ndarray:
        """Permute `node_values` into row order. Indexing by `row_indices` is the inverse.

        Args:
            node_values: An array whose first axis is in node order. Unused rows become zero.
        """
        row_count = self.group_count * self.group_size
        row_values = np.zeros((row_count, *node_values.shape[1:]), node_values.dtype)
        row_values[self.row_indices] = node_values
        return row_values


class TileGrid(NamedTuple):
    """Ratings sorted into tiles, one for each pair of a user group and an item group.

    Within a tile, each user's ratings are shuffled. The tiles of one user group are consecutive,
    and form a strip. The layout depends on the data and the seed, but not on the thread count.

    Attributes:
        user_groups: The partition of the users.
        item_groups: The partition of the items.
        tile_indptr: Tile t contains the ratings `tile_indptr[t] : tile_indptr[t + 1]`.
        user_row_indices: The row in `user_groups` of each rating's user.
        item_row_indices: The row in `item_groups` of each rating's item.
        values: The value of each rating.
        batch_sizes: The `batch_sizes[k]` ratings from index k on share no user and no item.
    """

    user_groups: NodePartition
    item_groups: NodePartition
    tile_indptr: np.ndarray
    user_row_indices: np.ndarray
    item_row_indices: np.ndarray
    values: np.ndarray
    batch_sizes: np.ndarray

    @classmethod
    def from_ratings(
        cls, train: Ratings, rng: np.random.Generator, thread_pool: ThreadPool
    ) -> TileGrid:
        """Partition the users and items of `train`, and sort its ratings into tiles and batches.

        Args:
            train: The train set.
            rng: The source of the partitions' tie-breaking and of the shuffle.
            thread_pool: The threads to use.
        """
        parallel_group_count = min(math.isqrt(len(train) // MIN_TILE_RATINGS), LATIN_SQUARE_SIZE)
        # The upper limits keep the per-tile and per-strip overhead linear in the rating count.
        max_strip_count = len(train) // (MIN_ITEM_RATINGS_PER_STRIP * train.n_items)
        user_groups = NodePartition.from_degrees(
            train.user_degrees, max(parallel_group_count, 4), max_strip_count, rng
        )
        item_groups = NodePartition.from_degrees(
            train.item_degrees, max(parallel_group_count, 8), 2 * LATIN_SQUARE_SIZE, rng
        )
        tile_count = user_groups.group_count * item_groups.group_count
        padded_length = len(train) + PADDING_LENGTH
        grid = cls(
            user_groups=user_groups,
            item_groups=item_groups,
            tile_indptr=np.zeros(tile_count + 1, np.int64),
            user_row_indices=np.zeros(padded_length, np.uint32),
            item_row_indices=np.zeros(padded_length, np.uint32),
            values=np.zeros(padded_length, np.float32),
            batch_sizes=np.zeros(padded_length, np.uint8),
        )
        grid._sort_into_tiles(train, thread_pool)
        rng_key = draw_rng_key(rng)
        thread_pool.run_tasks(
            partial(grid._build_strip_batches, rng_key=rng_key), user_groups.group_count
        )
        return grid

    def get_strip_slice(self, user_group: int) -> slice:
        """Return the index range of the ratings of `user_group`.

        Args:
            user_group: The index of the user group.
        """
        first_tile = user_group * self.item_groups.group_count
        stop_tile = first_tile + self.item_groups.group_count
        return slice(self.tile_indptr[first_tile], self.tile_indptr[stop_tile])

    def _get_columns(self, rating_slice: slice) -> RatingColumns:
        return (
            self.user_row_indices[rating_slice],
            self.item_row_indices[rating_slice],
            self.values[rating_slice],
        )

    def _sort_into_tiles(self, train: Ratings, thread_pool: ThreadPool) -> None:
        """Copy the ratings of `train` into their tiles, with a parallel counting sort.

        The sort is stable, so the result is independent of the size of `thread_pool`.
        """
        chunk_bounds = np.linspace(0, len(train), thread_pool.size + 1).astype(np.int64)
        # For each chunk and tile: first its rating count, and then its next output index.
        cursors = np.zeros((thread_pool.size, len(self.tile_indptr) - 1), np.int64)

        def scan_chunk(chunk_index: int, should_write: bool) -> None:
            chunk = slice(chunk_bounds[chunk_index], chunk_bounds[chunk_index + 1])
            _scatter_to_tiles(
                self.user_groups,
                self.item_groups,
                (train.users[chunk], train.items[chunk], train.values[chunk]),
                self._get_columns(slice(None)),
                cursors[chunk_index],
                should_write,
            )

        thread_pool.run_tasks(partial(scan_chunk, should_write=False), thread_pool.size)
        np.cumsum(cursors.sum(axis=0), out=self.tile_indptr[1:])
        cursors[:] = self.tile_indptr[:-1] + np.cumsum(cursors, axis=0) - cursors
        thread_pool.run_tasks(partial(scan_chunk, should_write=True), thread_pool.size)

    def _build_strip_batches(self, user_group: int, rng_key: int) -> None:
        """Reorder the ratings in each tile of `user_group` into conflict-free batches."""
        users_per_group = self.user_groups.group_size
        items_per_group = self.item_groups.group_size
        first_user_row = user_group * users_per_group
        for item_group in range(self.item_groups.group_count):
            tile = user_group * self.item_groups.group_count + item_group
            tile_slice = slice(self.tile_indptr[tile], self.tile_indptr[tile + 1])
            tile_columns = self._get_columns(tile_slice)
            queues = (
                np.zeros(users_per_group + 1, np.int64),
                np.empty_like(self.item_row_indices[tile_slice]),
                np.empty_like(self.values[tile_slice]),
            )
            queue_ends = np.empty(users_per_group + 1, np.int64)
            _shuffle_by_user(
                tile_columns, first_user_row, queues, queue_ends, rng_key, tile_slice.start
            )
            slots = np.zeros((min(MAX_BATCH_SIZE, items_per_group), 3), np.int64)
            last_batch_by_item = np.full(items_per_group, -1, np.int64)
            _build_batches(
                queues,
                first_user_row,
                item_group * items_per_group,
                slots,
                last_batch_by_item,
                tile_columns,
                self.batch_sizes[tile_slice],
            )


@kernel
def _scatter_to_tiles(
    user_groups: NodePartition,
    item_groups: NodePartition,
    input_columns: RatingColumns,
    output_columns: RatingColumns,
    tile_cursors: np.ndarray,
    should_write: bool,
) -> None:
    """Increment the element of `tile_cursors` for the tile of each rating in `input_columns`.

    With `should_write`, first copy the rating to that cursor's index in `output_columns`.
    """
    _, users_per_group, row_by_user = user_groups
    item_group_count, items_per_group, row_by_item = item_groups
    user_indices, item_indices, values = input_columns
    output_user_rows, output_item_rows, output_values = output_columns
    for index in range(len(user_indices)):
        user_row = row_by_user[user_indices[index]]
        item_row = row_by_item[item_indices[index]]
        user_group = user_row // np.uint32(users_per_group)
        tile = user_group * item_group_count + item_row // np.uint32(items_per_group)
        if should_write:
            output_index = tile_cursors[tile]
            output_user_rows[output_index] = user_row
            output_item_rows[output_index] = item_row
            output_values[output_index] = values[index]
        tile_cursors[tile] += 1


@kernel
def _shuffle_by_user(
    tile_columns: RatingColumns,
    first_user_row: int,
    queues: UserQueues,
    queue_ends: np.ndarray,
    rng_key: int,
    first_counter: int,
) -> None:
    """Fill `queues` with each user's ratings, by an inside-out Fisher-Yates shuffle."""
    user_rows, item_rows, values = tile_columns
    indptr, queued_items, queued_values = queues
    for user_row in user_rows:
        indptr[user_row - first_user_row + 1] += 1
    for queue_index in range(len(indptr) - 1):
        queue_ends[queue_index] = indptr[queue_index]
        indptr[queue_index + 1] += indptr[queue_index]
    for index in range(len(user_rows)):
        queue_index = user_rows[index] - first_user_row
        tail_index = queue_ends[queue_index]
        queue_ends[queue_index] += 1
        random_bits = generate_random_bits(rng_key, first_counter + index)
        queue_length = queue_ends[queue_index] - indptr[queue_index]
        swap_index = indptr[queue_index] + to_bounded_integer(random_bits, queue_length)
        queued_items[tail_index] = queued_items[swap_index]
        queued_values[tail_index] = queued_values[swap_index]
        queued_items[swap_index] = item_rows[index]
        queued_values[swap_index] = values[index]


@kernel
def _build_batches(
    queues: UserQueues,
    first_user_row: int,
    first_item_row: int,
    slots: np.ndarray,
    last_batch_by_item: np.ndarray,
    tile_columns: RatingColumns,
    batch_sizes: np.ndarray,
) -> None:
    """Overwrite `tile_columns` with batches of at most one rating from `queues` per slot.

    A user occupies a slot until their queue is empty, so their position stays in the L1 cache.
    Users with the highest degrees come first, which keeps the batches full until the end.

    A row of `slots` contains a user's row and the head and end of their queue. `last_batch_by_item`
    contains the start index of the last batch that contained each item.
    """
    indptr, queued_items, queued_values = queues
    user_rows, item_rows, values = tile_columns
    output_index = 0
    next_queue_index = 0
    while output_index < len(user_rows):
        batch_start = output_index
        for slot in range(len(slots)):
            user_row = slots[slot, 0]
            queue_head = slots[slot, 1]
            queue_end = slots[slot, 2]
            while queue_head == queue_end and next_queue_index < len(indptr) - 1:
                user_row = first_user_row + next_queue_index
                queue_head = indptr[next_queue_index]
                queue_end = indptr[next_queue_index + 1]
                next_queue_index += 1
            for entry in range(queue_head, min(queue_head + MAX_LOOKAHEAD, queue_end)):
                item_row = queued_items[entry]
                if last_batch_by_item[item_row - first_item_row] != batch_start:
                    last_batch_by_item[item_row - first_item_row] = batch_start
                    user_rows[output_index] = user_row
                    item_rows[output_index] = item_row
                    values[output_index] = queued_values[entry]
                    queued_items[entry] = queued_items[queue_head]
                    queued_values[entry] = queued_values[queue_head]
                    queue_head += 1
                    output_index += 1
                    break
            slots[slot, 0] = user_row
            slots[slot, 1] = queue_head
            slots[slot, 2] = queue_end
        for index in range(batch_start, output_index):
            batch_sizes[index] = output_index - index
