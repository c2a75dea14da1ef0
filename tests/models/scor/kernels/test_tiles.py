import numpy as np
import pandas as pd
import pytest

from scorbench_models import ERSCoR, Ratings
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.kernels.tiles import MAX_BATCH_SIZE, TileGrid
from synthetic_ratings import make_ratings_frame


def build_grid(train, thread_count=1):
    with ThreadPool(thread_count) as thread_pool:
        return TileGrid.from_ratings(train, np.random.default_rng(0), thread_pool)


@pytest.mark.parametrize(
    ("user_count", "item_count", "ratings_per_user"),
    [(2, 3, 3), (300, 1, 1), (1, 300, 300), (250, 210, 40), (9300, 50, 2)],
)
def test_tile_grid_stores_each_rating_once_in_conflict_free_batches(
    user_count, item_count, ratings_per_user
):
    train = Ratings.from_frame(make_ratings_frame(user_count, item_count, ratings_per_user))
    grid = build_grid(train)
    row_by_user = grid.user_groups.row_indices
    row_by_item = grid.item_groups.row_indices
    user_rows = grid.user_row_indices[: len(train)]
    item_rows = grid.item_row_indices[: len(train)]

    actual = zip(user_rows, item_rows, grid.values[: len(train)], strict=True)
    expected = zip(row_by_user[train.users], row_by_item[train.items], train.values, strict=True)
    assert sorted(actual) == sorted(expected)
    assert len(set(row_by_user)) == train.n_users
    assert len(set(row_by_item)) == train.n_items

    user_groups = user_rows // grid.user_groups.group_size
    item_groups = item_rows // grid.item_groups.group_size
    expected_tiles = user_groups * grid.item_groups.group_count + item_groups
    actual_tiles = np.searchsorted(grid.tile_indptr, np.arange(len(train)), "right") - 1
    np.testing.assert_array_equal(actual_tiles, expected_tiles)

    for start, batch_size in enumerate(grid.batch_sizes[: len(train)].tolist()):
        batch = slice(start, start + batch_size)
        assert 1 <= batch_size <= MAX_BATCH_SIZE
        assert len(set(user_rows[batch])) == len(set(item_rows[batch])) == batch_size


def test_tile_grid_has_mean_batch_size_above_8_and_is_independent_of_thread_count():
    train = Ratings.from_frame(make_ratings_frame(800, 800, 30))
    serial_grid = build_grid(train)
    parallel_grid = build_grid(train, thread_count=3)
    assert serial_grid.batch_sizes[: len(train)].mean() > 8
    for actual, expected in zip(parallel_grid[2:], serial_grid[2:], strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_er_scor_fit_on_16_by_16_tile_grid_is_identical_with_1_and_16_threads():
    rng = np.random.default_rng(0)
    users, items = np.divmod(rng.choice(3000 * 2000, 600_000, replace=False), 2000)
    frame = pd.DataFrame({"user": users, "item": items, "rating": 1 + (users + items) % 5})
    train = Ratings.from_frame(frame)
    grid = build_grid(train)
    assert grid.user_groups.group_count == grid.item_groups.group_count == 16

    serial_model = ERSCoR(iterations=3, threads=1).fit(train)
    parallel_model = ERSCoR(iterations=3, threads=16).fit(train)
    np.testing.assert_array_equal(parallel_model.user_positions_, serial_model.user_positions_)
    np.testing.assert_array_equal(parallel_model.item_beliefs_, serial_model.item_beliefs_)
