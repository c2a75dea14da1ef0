"""Deterministic work scheduling: any number of threads gives the single-threaded result.

Tiles are ordered in rounds, as in a Latin square. In round r, user group s is paired with item
group s XOR r, so the tiles of a round share no node. A thread acquires a tile once all preceding
tiles of both of its groups are complete. Each node's ratings are thus processed in a fixed order,
with no barrier between rounds or passes.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature

from scorbench_models.numerics.jit import inlined, intrinsic
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.kernels.tiles import LATIN_SQUARE_SIZE, TileGrid
from scorbench_models.scor.kernels.vector_type import emit_element_address
from scorbench_models.scor.kernels.vectors import CACHE_LINE_BYTES, IRValues, Lowering

# About 0.1 ms, or one to two tiles. A longer wait means that the cores are oversubscribed.
MAX_SPIN_COUNT = 300_000
BACKOFF_SECONDS = 5e-5
COUNTER_STRIDE = CACHE_LINE_BYTES // 8  # One int64 counter per cache line avoids false sharing.
MAX_GROUPS_PER_TASK = 4  # For users and for items. Their positions stay in the core's cache.
NODE_BLOCK_SIZE = 48  # Nodes that a thread acquires at once, where their order is irrelevant.

# Indices into `TileCursor.state`.
PASS_INDEX = 0
NEXT_TILE = 1  # A row of `Schedule.tiles`.
TASK_END = 2  # The exclusive end of the current task's rows.
IS_TILE_ACQUIRED = 3  # 1 if the thread has acquired the tile at `NEXT_TILE`.


class Schedule(NamedTuple):
    """The tiles of one pass, grouped into tasks that threads acquire in order.

    The tasks depend on the thread count, but the order of each group's tiles does not.

    Attributes:
        thread_count: The number of threads to use, at most the number of tiles in a round.
        tiles: One row per tile: its user group, its item group, and the number of preceding tiles
            of each of the two.
        task_indptr: Task t consists of `tiles[task_indptr[t] : task_indptr[t + 1]]`.
    """

    thread_count: int
    tiles: np.ndarray
    task_indptr: np.ndarray

    @staticmethod
    @cache
    def from_grid_shape(
        user_group_count: int, item_group_count: int, thread_count: int
    ) -> Schedule:
        """Build the schedule for a grid of `user_group_count` x `item_group_count` tiles.

        Args:
            user_group_count: The number of user groups.
            item_group_count: The number of item groups.
            thread_count: The number of available threads.
        """
        tiles_per_round = min(user_group_count, item_group_count, LATIN_SQUARE_SIZE)
        tiles_per_thread = max(tiles_per_round // thread_count, 1)
        groups_per_task = min(2 ** (tiles_per_thread.bit_length() - 1), MAX_GROUPS_PER_TASK)
        tiles_by_task = defaultdict(list)
        for user_group, item_group in np.ndindex(user_group_count, item_group_count):
            latin_square_index = (user_group // LATIN_SQUARE_SIZE, item_group // LATIN_SQUARE_SIZE)
            round_index = (user_group ^ item_group) % LATIN_SQUARE_SIZE
            task_key = (
                latin_square_index,
                round_index // groups_per_task,
                user_group // groups_per_task,
            )
            tiles_by_task[task_key].append((round_index, user_group, item_group))

        tiles = []
        task_indptr = [0]
        user_tile_counts = [0] * user_group_count
        item_tile_counts = [0] * item_group_count
        for task_key in sorted(tiles_by_task):
            for _, user_group, item_group in sorted(tiles_by_task[task_key]):
                preceding_counts = (user_tile_counts[user_group], item_tile_counts[item_group])
                tiles.append((user_group, item_group, *preceding_counts))
                user_tile_counts[user_group] += 1
                item_tile_counts[item_group] += 1
            task_indptr.append(len(tiles))
        return Schedule(
            thread_count=min(thread_count, tiles_per_round),
            tiles=np.array(tiles, np.int64),
            task_indptr=np.array(task_indptr, np.int64),
        )


class TileCursor(NamedTuple):
    """One thread's position in a schedule.

    Attributes:
        user_group_count: The number of user groups.
        item_group_count: The number of item groups.
        pass_count: The number of passes over the tiles.
        tiles: `Schedule.tiles`.
        task_indptr: `Schedule.task_indptr`.
        counters: Atomic counters that all threads share, `COUNTER_STRIDE` apart: the completed
            tiles of each user group, those of each item group, and the acquired tasks.
        state: Thread-local values at `PASS_INDEX`, `NEXT_TILE`, `TASK_END` and `IS_TILE_ACQUIRED`.
    """

    user_group_count: int
    item_group_count: int
    pass_count: int
    tiles: np.ndarray
    task_indptr: np.ndarray
    counters: np.ndarray
    state: np.ndarray


def run_passes(
    grid: TileGrid,
    pass_count: int,
    thread_pool: ThreadPool,
    process_tiles: Callable[[TileCursor], object],
) -> None:
    """Process every tile of `grid` once per pass, in parallel.

    Args:
        grid: The tiled ratings.
        pass_count: The number of passes.
        thread_pool: The threads to use.
        process_tiles: Calls a kernel that processes tiles until `acquire_next_tile` returns -1.
    """
    user_group_count = grid.user_groups.group_count
    item_group_count = grid.item_groups.group_count
    schedule = Schedule.from_grid_shape(user_group_count, item_group_count, thread_pool.size)
    counters = np.zeros((user_group_count + item_group_count + 1) * COUNTER_STRIDE, np.int64)
    has_failed = False

    def run_worker() -> None:
        nonlocal has_failed
        cursor = TileCursor(
            user_group_count=user_group_count,
            item_group_count=item_group_count,
            pass_count=pass_count,
            tiles=schedule.tiles,
            task_indptr=schedule.task_indptr,
            counters=counters,
            state=np.zeros(4, np.int64),
        )
        try:
            process_tiles(cursor)
            while cursor.state[PASS_INDEX] < pass_count and not has_failed:
                time.sleep(BACKOFF_SECONDS)
                process_tiles(cursor)
        except BaseException:
            has_failed = True  # After Ctrl-C, no thread may wait for this thread's tiles.
            raise

    thread_pool.run_workers(run_worker, schedule.thread_count)


@inlined
def acquire_next_tile(cursor: TileCursor) -> tuple[int, int]:
    """Release the current tile of `cursor`, and acquire the next tile in its schedule.

    Args:
        cursor: The calling thread's cursor.

    Returns:
        The pass index and the tile index. Both are -1 if all passes are done, or if the tile is
        still blocked after `MAX_SPIN_COUNT` checks.
    """
    user_group_count, item_group_count, pass_count, tiles, task_indptr, counters, state = cursor
    if state[IS_TILE_ACQUIRED]:
        _fetch_and_increment(counters, tiles[state[NEXT_TILE], 0] * COUNTER_STRIDE)
        item_counter_index = user_group_count + tiles[state[NEXT_TILE], 1]
        _fetch_and_increment(counters, item_counter_index * COUNTER_STRIDE)
        state[NEXT_TILE] += 1
        state[IS_TILE_ACQUIRED] = 0
    if state[NEXT_TILE] == state[TASK_END]:
        task_counter_index = user_group_count + item_group_count
        acquired_task_count = _fetch_and_increment(counters, task_counter_index * COUNTER_STRIDE)
        tasks_per_pass = len(task_indptr) - 1
        task_index = acquired_task_count % tasks_per_pass
        state[PASS_INDEX] = acquired_task_count // tasks_per_pass
        state[NEXT_TILE] = task_indptr[task_index]
        state[TASK_END] = task_indptr[task_index + 1]
    pass_index = state[PASS_INDEX]
    schedule_row = state[NEXT_TILE]
    user_group = tiles[schedule_row, 0]
    item_group = tiles[schedule_row, 1]
    for _ in range(MAX_SPIN_COUNT if pass_index < pass_count else 0):
        if (
            _load_atomic(counters, user_group * COUNTER_STRIDE)
            == pass_index * item_group_count + tiles[schedule_row, 2]
            and _load_atomic(counters, (user_group_count + item_group) * COUNTER_STRIDE)
            == pass_index * user_group_count + tiles[schedule_row, 3]
        ):
            state[IS_TILE_ACQUIRED] = 1
            return pass_index, user_group * item_group_count + item_group
    return -1, -1


def create_block_counter() -> np.ndarray:
    """Create the counter that threads share for one pass of `acquire_next_block`."""
    return np.zeros(COUNTER_STRIDE, np.int64)


@inlined
def acquire_next_block(block_counter: np.ndarray, node_count: int) -> tuple[int, int]:
    """Atomically acquire the next block of at most `NODE_BLOCK_SIZE` nodes.

    Args:
        block_counter: A counter from `create_block_counter`.
        node_count: The total number of nodes.

    Returns:
        The block's start and stop indices, which are equal if no node remains.
    """
    start = _fetch_and_increment(block_counter, 0) * NODE_BLOCK_SIZE
    return min(start, node_count), min(start + NODE_BLOCK_SIZE, node_count)


@intrinsic
def _fetch_and_increment(_: object, counters: types.Array, offset: types.Integer) -> Lowering:
    def emit_atomic_add(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: IRValues
    ) -> ir.Value:
        address = emit_element_address(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, context.get_constant(types.int64, 1), "acq_rel")

    return types.int64(counters, offset), emit_atomic_add


@intrinsic
def _load_atomic(_: object, counters: types.Array, offset: types.Integer) -> Lowering:
    def emit_atomic_load(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: IRValues
    ) -> ir.Value:
        address = emit_element_address(context, builder, signature, arguments)
        return builder.load_atomic(address, "acquire", 8, typ=context.get_data_type(types.int64))

    return types.int64(counters, offset), emit_atomic_load
