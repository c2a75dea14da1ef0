import numpy as np
import pandas as pd
import pytest

from scorbench_models import ERSCoR, Ratings
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.er_scor import _Optimizer
from scorbench_models.scor.kernels.counter_rng import generate_random_bits, to_bounded_integer
from scorbench_models.scor.kernels.scheduler import Schedule
from synthetic_ratings import make_ratings_frame

RATINGS = make_ratings_frame()


def iterate_grid_entries(grid, rng_key):
    """Yield the entry indices of `grid` in the order of a single-threaded pass with `rng_key`."""
    strip_count = grid.user_groups.group_count
    group_count = grid.item_groups.group_count
    for strip, group, *_ in Schedule.from_grid_shape(strip_count, group_count, 1).tiles:
        tile = strip * group_count + group
        entries = np.arange(*grid.tile_indptr[tile : tile + 2])
        with np.errstate(over="ignore"):
            start = to_bounded_integer(generate_random_bits(rng_key, tile), len(entries))
        yield from np.roll(entries, -start)


def compute_distance_residuals(model):
    """Return the target distance minus the Euclidean distance, per training rating of `model`."""
    train = model.train_
    differences = model.user_positions_[train.users] - model.item_positions_[train.items]
    return 20 + 25 * (5 - train.values) - np.linalg.norm(differences, axis=1)


@pytest.mark.parametrize("dimension_count", [2, 40, 70, 131])
def test_run_iterations_matches_sequential_numpy_updates(dimension_count):
    train = Ratings.from_frame(RATINGS)
    model = ERSCoR(dimensions=dimension_count, step=0.1, decay=0.5)
    model.offset_ = 20.0
    optimizer = _Optimizer(model, train, ThreadPool(1))
    grid = optimizer.grid
    # Create distances on both sides of the targets, so that the one-sided loss skips some updates.
    for rows in (optimizer.user_rows, optimizer.item_rows):
        rows *= np.geomspace(5, 400, len(rows))[:, None] / np.sqrt(dimension_count)
    expected_user_rows = optimizer.user_rows.astype(np.float64)
    expected_item_rows = optimizer.item_rows.astype(np.float64)
    user_row_indices = grid.user_groups.row_indices[train.users]
    item_row_indices = grid.item_groups.row_indices[train.items]
    rating_by_pair = dict(
        zip(zip(user_row_indices, item_row_indices, strict=True), train.values, strict=True)
    )

    optimizer.rng = np.random.default_rng(1)
    optimizer.run_iterations(range(2))

    skipped_count = 0
    rng_keys = np.random.default_rng(1).integers(2**62, size=2)
    for step_size, rng_key in zip([0.1, 0.05], rng_keys, strict=True):
        for entry in iterate_grid_entries(grid, rng_key):
            user = grid.user_row_indices[entry]
            item = grid.item_row_indices[entry]
            rating = rating_by_pair[user, item]
            difference = expected_user_rows[user] - expected_item_rows[item]
            error = 20 + 25 * (5 - rating) - np.linalg.norm(difference)
            if (rating == 5 and error > 0) or (rating == 1 and error < 0):
                skipped_count += 1
                continue
            update = step_size * error * difference / np.linalg.norm(difference)
            expected_user_rows[user] += update
            expected_item_rows[item] -= update
    assert skipped_count
    np.testing.assert_allclose(optimizer.user_rows, expected_user_rows, atol=0.01)
    np.testing.assert_allclose(optimizer.item_rows, expected_item_rows, atol=0.01)
    assert not optimizer.user_rows[:, dimension_count:].any()


def test_fit_beliefs_match_fixed_point_of_half_step_updates():
    model = ERSCoR(iterations=7, belief_interval=3).fit(RATINGS)
    train = model.train_
    residuals = compute_distance_residuals(model)
    centered_residuals = residuals - residuals.mean()
    expected_user_beliefs = np.zeros(train.n_users)
    expected_item_beliefs = np.zeros(train.n_items)
    for _ in range(200):
        user_sums = np.bincount(
            train.users, centered_residuals - expected_item_beliefs[train.items]
        )
        expected_user_beliefs += (user_sums / train.user_degrees - expected_user_beliefs) / 2
        item_sums = np.bincount(
            train.items, centered_residuals - expected_user_beliefs[train.users]
        )
        expected_item_beliefs += (item_sums / train.item_degrees - expected_item_beliefs) / 2
    assert expected_user_beliefs.std() > 1
    assert expected_item_beliefs.std() > 1
    assert model.global_belief_ == pytest.approx(residuals.mean(), abs=1e-3)
    np.testing.assert_allclose(model.user_beliefs_, expected_user_beliefs, atol=0.01)
    np.testing.assert_allclose(model.item_beliefs_, expected_item_beliefs, atol=0.01)


@pytest.mark.parametrize("beliefs", ["none", "global"])
def test_fit_leaves_disabled_beliefs_at_zero(beliefs):
    model = ERSCoR(iterations=7, beliefs=beliefs).fit(RATINGS)
    assert not model.user_beliefs_.any()
    assert not model.item_beliefs_.any()
    expected = compute_distance_residuals(model).mean() if beliefs == "global" else 0
    assert model.global_belief_ == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("beliefs", ["all", "global", "none"])
def test_predict_in_on_iteration_equals_fit_stopped_at_that_iteration(beliefs):
    model = ERSCoR(beliefs=beliefs, belief_interval=5, iterations=12)
    checkpoint_predictions = []

    def record_predictions(_):
        checkpoint_predictions.append(model.predict(RATINGS["user"], RATINGS["item"]))

    model.fit(RATINGS, on_iteration=record_predictions)
    assert len(checkpoint_predictions) == 12
    for iteration, actual in enumerate(checkpoint_predictions, start=1):
        stopped_model = model.with_settings(iterations=iteration).fit(RATINGS)
        expected = stopped_model.predict(RATINGS["user"], RATINGS["item"])
        np.testing.assert_array_equal(actual, expected)


def test_fit_positions_depend_on_beliefs_only_after_belief_interval():
    def fit_positions(iteration_count, beliefs):
        model = ERSCoR(iterations=iteration_count, beliefs=beliefs, belief_interval=5)
        return model.fit(RATINGS).user_positions_

    np.testing.assert_array_equal(fit_positions(5, "all"), fit_positions(5, "none"))
    assert (fit_positions(6, "all") != fit_positions(6, "none")).any()


def test_fit_stops_early_only_after_convergence():
    solvable_frame = pd.DataFrame({"user": [0, 0, 1], "item": [0, 1, 1], "rating": [1, 5, 3]})
    model = ERSCoR(iterations=5000).fit(solvable_frame)
    assert model.iterations_ < 1000
    predictions = model.predict(solvable_frame["user"], solvable_frame["item"])
    np.testing.assert_allclose(predictions, solvable_frame["rating"], atol=0.01)
    assert ERSCoR().fit(RATINGS).iterations_ == 200


def test_fit_is_independent_of_thread_count_and_callback():
    frame = make_ratings_frame(400, 300, 30)
    expected = ERSCoR(iterations=60).fit(frame)
    for thread_count, callback in (2, None), (3, lambda _: None), (16, None):
        actual = ERSCoR(iterations=60, threads=thread_count).fit(frame, on_iteration=callback)
        np.testing.assert_array_equal(actual.user_positions_, expected.user_positions_)
        np.testing.assert_array_equal(actual.item_beliefs_, expected.item_beliefs_)
