import threading
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from numba import njit

from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.kernels.scheduler import acquire_next_tile, run_passes
from scorbench_models.scor.kernels.tiles import LATIN_SQUARE_SIZE

PASS_COUNT = 3
TIMEOUT_SECONDS = 120


def make_grid_stub(user_group_count, item_group_count):
    return SimpleNamespace(
        user_groups=SimpleNamespace(group_count=user_group_count),
        item_groups=SimpleNamespace(group_count=item_group_count),
    )


@njit(nogil=True)
def update_checksums(user_checksums, item_checksums, tile, pass_index):
    """Hash `tile` and `pass_index` into the checksums of both groups, in call order."""
    user_group, item_group = divmod(tile, len(item_checksums))
    for _ in range(200):
        checksum = 31 * user_checksums[user_group] + 17 * item_checksums[item_group]
        checksum = (checksum + tile + pass_index) % 1_000_003
        user_checksums[user_group] = checksum
        item_checksums[item_group] = checksum + 1


@njit(nogil=True)
def hash_tiles(cursor, user_checksums, item_checksums):
    while True:
        pass_index, tile = acquire_next_tile(cursor)
        if tile < 0:
            return
        update_checksums(user_checksums, item_checksums, tile, pass_index)


@cache
def compute_sequential_checksums(grid_shape):
    def get_round_key(groups):
        user_group, item_group = groups
        round_index = (user_group ^ item_group) % LATIN_SQUARE_SIZE
        return user_group // LATIN_SQUARE_SIZE, item_group // LATIN_SQUARE_SIZE, round_index

    checksums = [np.zeros(group_count, np.int64) for group_count in grid_shape]
    for pass_index in range(PASS_COUNT):
        for user_group, item_group in sorted(np.ndindex(grid_shape), key=get_round_key):
            update_checksums(*checksums, user_group * grid_shape[1] + item_group, pass_index)
    return checksums


@pytest.mark.parametrize("thread_count", [1, 2, 5, 16, 20])
@pytest.mark.parametrize("grid_shape", [(4, 4), (2, 8), (16, 16), (48, 32)], ids=str)
def test_run_passes_matches_sequential_round_order(grid_shape, thread_count):
    checksums = [np.zeros(group_count, np.int64) for group_count in grid_shape]
    grid = make_grid_stub(*grid_shape)
    with ThreadPool(thread_count) as thread_pool:
        run_passes(grid, PASS_COUNT, thread_pool, lambda cursor: hash_tiles(cursor, *checksums))
    for actual, expected in zip(checksums, compute_sequential_checksums(grid_shape), strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_run_passes_stops_all_threads_when_one_is_interrupted():
    checksums = np.zeros((2, 4), np.int64)
    acquire_one_tile = njit(lambda cursor: acquire_next_tile(cursor))
    tile_acquired = threading.Event()
    worker_started = threading.Event()

    def process_tiles(cursor):
        if threading.current_thread() is threading.main_thread():
            acquire_one_tile(cursor)
            tile_acquired.set()
            assert worker_started.wait(TIMEOUT_SECONDS)
            raise KeyboardInterrupt
        assert tile_acquired.wait(TIMEOUT_SECONDS)
        worker_started.set()
        hash_tiles(cursor, *checksums)

    initial_thread_count = threading.active_count()
    with pytest.raises(KeyboardInterrupt), ThreadPool(2) as thread_pool:
        run_passes(make_grid_stub(4, 4), 5, thread_pool, process_tiles)
    assert threading.active_count() == initial_thread_count
