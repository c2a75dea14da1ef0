"""ER-SCoR: a SCoR variant that weights all ratings equally and adds biases, called beliefs."""

from dataclasses import dataclass
from typing import override

import numpy as np

from scorbench_models.base.hyperparameters import MAX_DIMENSIONS, MAX_ITERATIONS, setting
from scorbench_models.data.ratings import MAX_RATING, MIN_RATING, Ratings
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.beliefs import BeliefSolver
from scorbench_models.scor.kernels.scheduler import TileCursor, run_passes
from scorbench_models.scor.kernels.springs import relax_springs
from scorbench_models.scor.kernels.tiles import NodePartition, TileGrid
from scorbench_models.scor.kernels.vectors import (
    NATIVE_LANE_COUNT,
    allocate_aligned_rows,
    pad_column_count,
    to_aligned_rows,
)
from scorbench_models.scor.model import DISTANCE_PER_POINT, MAX_OFFSET, CoordinateModel

# The fit has converged when no coordinate changes by this much per iteration, on average.
CONVERGENCE_TOLERANCE = 1e-4
RESCALING_TOLERANCE = 1e-5  # The rounding error of the extreme ratings on the common scale.
# Coordinate updates per kernel call. This takes about 0.2 s, during which Ctrl-C is not handled.
MAX_UPDATES_PER_CALL = 2**30


@dataclass(kw_only=True, eq=False)
class ERSCoR(CoordinateModel):
    """The Equal Ratings impact-based SCoR (Panagiotakis, Papadakis and Fragopoulou).

    This implementation is reconstructed from the text of the paper.

    ```
    distance   = |user - item| + global, user and item beliefs
    target     = offset + 100 (5 - rating) / 4
    prediction = 5 - 4 (distance - offset) / 100
    ```

    An iteration visits every rating once, and updates both its user and its item:

    ```
    update = step (target - distance) (user - item) / |user - item|
    user  += update
    item  -= update
    ```

    The loss is one-sided at the extremes: the highest rating allows any smaller distance, and the
    lowest any larger one. The beliefs are biases, fitted to the residuals by least squares.

    Args:
        dimensions: The number of coordinates per node.
        iterations: The maximum number of passes over the ratings. The fit stops earlier if the
            positions converge.
        step: The learning rate: the fraction of the error by which the user and the item each
            move. 0.5 removes the error.
        decay: The factor applied to the learning rate after each iteration. The paper has none.
        offset: The target distance of the highest rating.
        beliefs: Which biases to fit: `"all"`, `"global"` (the paper's ER-SCoR-PU-D0) or `"none"`
            (its ER-SCoR-PU).
        belief_interval: The number of iterations between updates of the beliefs. They are also
            updated after the last iteration.
    """

    dimensions: int = setting(40, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(200, low=1, high=MAX_ITERATIONS)
    step: float = setting(0.02, above=0, high=0.5)
    decay: float = setting(1.0, above=0, high=1)
    offset: float = setting(20.0, low=0, high=MAX_OFFSET)
    beliefs: str = setting("all", choices=("all", "global", "none"))
    belief_interval: int = setting(50, low=1, high=MAX_ITERATIONS)

    @override
    def memory_needed(self, train: Ratings) -> int:
        row_width = pad_column_count(self.dimensions, NATIVE_LANE_COUNT)
        return 16 * len(train) + 16 * row_width * (train.n_users + train.n_items)

    @override
    def learn(self, train: Ratings) -> None:
        self.offset_ = float(self.offset)
        belief_interval = self.belief_interval
        has_beliefs = self.beliefs != "none"
        passes_per_call = self._get_passes_per_call(len(train))
        with ThreadPool(self.threads) as thread_pool:
            optimizer = _Optimizer(self, train, thread_pool)
            iteration = 0
            is_finished = False
            while not is_finished:
                interval_end = (iteration // belief_interval + 1) * belief_interval
                stop_iteration = min(iteration + passes_per_call, interval_end, self.iterations)
                optimizer.run_iterations(range(iteration, stop_iteration))
                iteration = stop_iteration
                is_interval_end = iteration == interval_end
                is_finished = iteration == self.iterations or (
                    is_interval_end
                    and optimizer.measure_max_displacement()
                    < CONVERGENCE_TOLERANCE * belief_interval
                )
                is_belief_update = is_interval_end or is_finished
                if has_beliefs and is_belief_update:
                    optimizer.update_beliefs()
                if is_finished:
                    optimizer.export_coordinates(has_stale_beliefs=False)
                elif self.is_scored(iteration):
                    with self.untimed():
                        optimizer.export_coordinates(has_beliefs and not is_belief_update)
                self.end_iteration(iteration)

    def _get_passes_per_call(self, rating_count: int) -> int:
        if self._on_iteration:
            return 1
        row_width = pad_column_count(self.dimensions, NATIVE_LANE_COUNT)
        return max(1, MAX_UPDATES_PER_CALL // rating_count // row_width)


class _Optimizer:
    """The state of a running fit, with the nodes in the row order of the tile grid."""

    def __init__(self, model: ERSCoR, train: Ratings, thread_pool: ThreadPool) -> None:
        self.model = model
        self.thread_pool = thread_pool
        self.rng = np.random.default_rng(model.seed)
        self.grid = TileGrid.from_ratings(train, self.rng, thread_pool)
        self.user_rows = self._sample_initial_rows(self.grid.user_groups)
        self.item_rows = self._sample_initial_rows(self.grid.item_groups)
        self._previous_rows = [self.user_rows.copy(), self.item_rows.copy()]
        # The sign of the error that is not penalized: +1 for the highest rating, -1 for the lowest.
        self._slack_signs = (self.grid.values > MAX_RATING - RESCALING_TOLERANCE).view(np.int8)
        self._slack_signs -= self.grid.values < MIN_RATING + RESCALING_TOLERANCE
        target_distances = self.grid.values  # Converted in place, to save memory.
        target_distances *= -DISTANCE_PER_POINT
        target_distances += model.offset_ + DISTANCE_PER_POINT * MAX_RATING
        self._belief_solver = BeliefSolver(
            train, self.grid, target_distances, model.beliefs == "all", thread_pool
        )

    def run_iterations(self, iteration_range: range) -> None:
        """Run one pass over the ratings for each zero-based index in `iteration_range`."""
        step_sizes = np.array(
            [self.model.step * self.model.decay**iteration for iteration in iteration_range],
            np.float32,
        )
        rng_keys = self.rng.integers(2**62, size=len(iteration_range))

        def process_tiles(cursor: TileCursor) -> None:
            relax_springs(
                cursor,
                self.grid,
                self._belief_solver.target_distances,
                self._slack_signs,
                self.user_rows,
                self.item_rows,
                step_sizes,
                rng_keys,
            )

        run_passes(self.grid, len(iteration_range), self.thread_pool, process_tiles)

    def update_beliefs(self) -> None:
        """Fit the beliefs to the residuals of the current positions."""
        self._belief_solver.update_beliefs(self.user_rows, self.item_rows)

    def measure_max_displacement(self) -> float:
        """Return the largest absolute change of any coordinate since the previous call."""
        max_displacement = 0.0
        current_rows = (self.user_rows, self.item_rows)
        for previous_rows, rows in zip(self._previous_rows, current_rows, strict=True):
            previous_rows -= rows
            max_displacement = max(max_displacement, previous_rows.max(), -previous_rows.min())
            previous_rows[:] = rows
        return max_displacement

    def export_coordinates(self, has_stale_beliefs: bool) -> None:
        """Copy the positions and beliefs to the model, in the index order of the train set.

        With `has_stale_beliefs`, the model gets the beliefs of a fit that ends at this iteration,
        and the optimizer's own beliefs stay unchanged.
        """
        model = self.model
        user_order = self.grid.user_groups.row_indices
        item_order = self.grid.item_groups.row_indices
        model.user_positions_ = _gather_positions(self.user_rows, user_order, model.dimensions)
        model.item_positions_ = _gather_positions(self.item_rows, item_order, model.dimensions)
        beliefs = self._belief_solver.beliefs
        if has_stale_beliefs:
            beliefs = beliefs.add_increments(
                self._belief_solver.fit_residuals(self.user_rows, self.item_rows)
            )
        model.global_belief_ = beliefs.global_belief
        model.user_beliefs_ = beliefs.user_beliefs[user_order].astype(np.float32)
        model.item_beliefs_ = beliefs.item_beliefs[item_order].astype(np.float32)

    def _sample_initial_rows(self, partition: NodePartition) -> np.ndarray:
        shape = (partition.group_count * partition.group_size, self.model.dimensions)
        return to_aligned_rows(self.rng.random(shape, np.float32), NATIVE_LANE_COUNT)


def _gather_positions(
    rows: np.ndarray, row_indices: np.ndarray, dimension_count: int
) -> np.ndarray:
    """Return the first `dimension_count` columns of `rows[row_indices]`.

    If that count needs no padding, the rows stay aligned, which makes scoring a third faster.
    """
    positions = allocate_aligned_rows(len(row_indices), dimension_count)
    positions[:] = rows[row_indices, : positions.shape[1]]
    return np.ascontiguousarray(positions[:, :dimension_count])
