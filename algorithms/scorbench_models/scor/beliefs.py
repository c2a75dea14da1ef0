"""ER-SCoR's beliefs: global, user and item biases of the distance, fitted by least squares."""

from typing import NamedTuple

import numpy as np

from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.jit import kernel
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.kernels.distances import compute_distance
from scorbench_models.scor.kernels.tiles import TileGrid

# The mean change of the item beliefs, in distance units. It equals 0.0004 on the 1..5 scale.
CONVERGENCE_TOLERANCE = 0.01
MAX_SWEEPS = 20


class Beliefs(NamedTuple):
    """The terms that are added to the distance, in the row order of a tile grid.

    Attributes:
        global_belief: The term of all ratings.
        user_beliefs: The term of each user row.
        item_beliefs: The term of each item row.
    """

    global_belief: float
    user_beliefs: np.ndarray
    item_beliefs: np.ndarray

    def add_increments(self, increments: Beliefs) -> Beliefs:
        """Return the elementwise sum.

        Args:
            increments: The beliefs to add.
        """
        return Beliefs(
            self.global_belief + increments.global_belief,
            self.user_beliefs + increments.user_beliefs,
            self.item_beliefs + increments.item_beliefs,
        )


class BeliefSolver:
    """A least-squares solver for the beliefs, which subtracts them from the target distances.

    Args:
        train: The train set.
        grid: Its ratings, arranged in tiles.
        target_distances: The target of each rating in `grid`. It is updated in place.
        has_node_beliefs: Whether to fit user and item beliefs, in addition to the global one.
        thread_pool: The threads that process the strips of `grid`.
    """

    def __init__(
        self,
        train: Ratings,
        grid: TileGrid,
        target_distances: np.ndarray,
        has_node_beliefs: bool,
        thread_pool: ThreadPool,
    ) -> None:
        self.target_distances = target_distances
        self._grid = grid
        self._has_node_beliefs = has_node_beliefs
        self._thread_pool = thread_pool
        self._rating_count = len(train)
        self._strip_count = grid.user_groups.group_count
        self._user_degrees = np.maximum(grid.user_groups.to_row_order(train.user_degrees), 1)
        self._item_degrees = np.maximum(grid.item_groups.to_row_order(train.item_degrees), 1)
        self.beliefs = self._create_zero_beliefs(global_belief=0.0)

    def update_beliefs(self, user_rows: np.ndarray, item_rows: np.ndarray) -> None:
        """Add the result of `fit_residuals` to the beliefs, and subtract it from the targets.

        Args:
            user_rows: The current user positions, in grid order.
            item_rows: The current item positions, in grid order.
        """
        increments = self.fit_residuals(user_rows, item_rows)
        self._thread_pool.run_tasks(
            lambda strip_index: _subtract_beliefs(*self._get_strip(strip_index), *increments),
            self._strip_count,
        )
        self.beliefs = self.beliefs.add_increments(increments)

    def fit_residuals(self, user_rows: np.ndarray, item_rows: np.ndarray) -> Beliefs:
        """Return the least-squares increments of the beliefs, without applying them.

        Args:
            user_rows: The current user positions, in grid order.
            item_rows: The current item positions, in grid order.
        """
        user_sums = np.zeros(len(self._user_degrees))
        # One row per strip, so that no two threads write to the same element.
        item_sums = np.zeros((self._strip_count, len(self._item_degrees)))

        def sum_strip_residuals(strip_index: int) -> None:
            _sum_residuals(
                *self._get_strip(strip_index),
                user_rows,
                item_rows,
                user_sums,
                item_sums[strip_index],
            )

        self._thread_pool.run_tasks(sum_strip_residuals, self._strip_count)
        global_mean = float(user_sums.sum() / self._rating_count)
        increments = self._create_zero_beliefs(global_mean)
        if self._has_node_beliefs:
            user_means = user_sums / self._user_degrees - global_mean
            item_means = item_sums.sum(axis=0) / self._item_degrees - global_mean
            self._fit_node_beliefs(increments, user_means, item_means, item_sums)
        return increments

    def _fit_node_beliefs(
        self,
        increments: Beliefs,
        user_means: np.ndarray,
        item_means: np.ndarray,
        item_sums: np.ndarray,
    ) -> None:
        """Fill `increments` by alternating least squares. `item_sums` is used as a buffer."""
        _, user_beliefs, item_beliefs = increments
        strip_size = self._grid.user_groups.group_size

        def update_strip_users(strip_index: int) -> None:
            rows = slice(strip_index * strip_size, (strip_index + 1) * strip_size)
            user_indices, item_indices, _ = self._get_strip(strip_index)
            user_beliefs[rows] = 0
            item_sums[strip_index] = 0
            _sum_neighbor_beliefs(user_indices, item_indices, item_beliefs, user_beliefs)
            user_beliefs[rows] = user_means[rows] - user_beliefs[rows] / self._user_degrees[rows]
            _sum_neighbor_beliefs(item_indices, user_indices, user_beliefs, item_sums[strip_index])

        # The paper takes half steps. Full steps reach the same fixed point in fewer sweeps.
        for _ in range(MAX_SWEEPS):
            self._thread_pool.run_tasks(update_strip_users, self._strip_count)
            item_changes = item_means - item_sums.sum(axis=0) / self._item_degrees - item_beliefs
            item_beliefs += item_changes
            total_change = np.abs(item_changes) @ self._item_degrees
            if total_change < CONVERGENCE_TOLERANCE * self._rating_count:
                break

    def _create_zero_beliefs(self, global_belief: float) -> Beliefs:
        return Beliefs(
            global_belief, np.zeros(len(self._user_degrees)), np.zeros(len(self._item_degrees))
        )

    def _get_strip(self, strip_index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the user rows, item rows and target distances of the strip `strip_index`."""
        entries = self._grid.get_strip_slice(strip_index)
        return (
            self._grid.user_row_indices[entries],
            self._grid.item_row_indices[entries],
            self.target_distances[entries],
        )


@kernel
def _sum_residuals(
    user_indices: np.ndarray,
    item_indices: np.ndarray,
    target_distances: np.ndarray,
    user_rows: np.ndarray,
    item_rows: np.ndarray,
    user_sums: np.ndarray,
    item_sums: np.ndarray,
) -> None:
    for k in range(len(user_indices)):
        distance = compute_distance(user_rows, user_indices[k], item_rows, item_indices[k])
        residual = target_distances[k] - distance
        user_sums[user_indices[k]] += residual
        item_sums[item_indices[k]] += residual


@kernel
def _sum_neighbor_beliefs(
    node_indices: np.ndarray,
    neighbor_indices: np.ndarray,
    neighbor_beliefs: np.ndarray,
    node_sums: np.ndarray,
) -> None:
    for k in range(len(node_indices)):
        node_sums[node_indices[k]] += neighbor_beliefs[neighbor_indices[k]]


@kernel
def _subtract_beliefs(
    user_indices: np.ndarray,
    item_indices: np.ndarray,
    target_distances: np.ndarray,
    global_belief: float,
    user_beliefs: np.ndarray,
    item_beliefs: np.ndarray,
) -> None:
    for k in range(len(user_indices)):
        belief_sum = global_belief + user_beliefs[user_indices[k]] + item_beliefs[item_indices[k]]
        target_distances[k] -= belief_sum
