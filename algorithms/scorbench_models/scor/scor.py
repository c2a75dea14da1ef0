"""SCoR: the Vivaldi network coordinate algorithm, applied to the bipartite graph of ratings."""

from dataclasses import dataclass
from typing import ClassVar, override

import numpy as np

from scorbench_models.base.hyperparameters import MAX_DIMENSIONS, MAX_ITERATIONS, setting
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.kernels.counter_rng import draw_rng_key
from scorbench_models.scor.kernels.distances import encode_vector_count
from scorbench_models.scor.kernels.vectors import pad_column_count, to_aligned_rows
from scorbench_models.scor.kernels.vivaldi import (
    EDGE_DTYPE,
    SpringGraph,
    move_nodes,
    update_edge_weights,
)
from scorbench_models.scor.model import (
    DISTANCE_PER_POINT,
    DISTANCE_RANGE,
    MAX_OFFSET,
    CoordinateModel,
)

STEP_DECREMENT = 0.025  # The step size starts at 1, and decreases by this per iteration.
PAPER_CHECKPOINTS = (50, 700)  # The paper reports the RMSE's convergence at these iterations.
MIN_NODES_PER_TASK = 8192  # Updating fewer nodes takes less time than waking a thread.


@dataclass(kw_only=True, eq=False)
class SCoR(CoordinateModel):
    """The Synthetic Coordinate based Recommender (Papadakis, Panagiotakis and Fragopoulou 2017).

    ```
    distance   = |user - item|
    target     = offset + 100 (5 - rating) / 4
    prediction = 5 - 4 (distance - offset) / 100
    ```

    In each iteration every user, and then every item, samples one of its ratings and updates only
    its own position:

    ```
    node += step (target - distance) (node - neighbor) / distance
    ```

    The first phase samples uniformly. The second samples with the weight exp(-0.2 MSE(node) e^2),
    where e is the rating's error after the first phase. The default phases add up to the paper's
    5,000 iterations.

    Args:
        dimensions: The number of coordinates per node.
        iterations: The number of iterations in the first phase.
        weighted_iterations: The number of iterations in the second phase. 0 skips it.
        step: The final learning rate. The rate starts at 1, and decreases by 0.025 per iteration.
        offset: The target distance of the highest rating.
        error_unit: The unit of e. `"distance"` follows the paper's equation 8, with which the
            second phase increases the RMSE. `"rating"` departs from the paper, and uses points of
            the 1..5 scale.
    """

    dimensions: int = setting(40, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(4000, low=1, high=MAX_ITERATIONS)
    weighted_iterations: int = setting(1000, low=0, high=MAX_ITERATIONS)
    step: float = setting(0.05, above=0, high=1)
    offset: float = setting(0.0, low=0, high=MAX_OFFSET)
    error_unit: str = setting("rating", choices=("rating", "distance"))

    similar_below: ClassVar[float] = 10.0
    outlier_above: ClassVar[float] = 50.0

    @override
    def memory_needed(self, train: Ratings) -> int:
        position_bytes = 8 * pad_column_count(self.dimensions) * (train.n_users + train.n_items)
        return (2 * EDGE_DTYPE.itemsize + 4) * len(train) + position_bytes

    @override
    def learn(self, train: Ratings) -> None:
        rng = np.random.default_rng(self.seed)
        self.offset_ = float(self.offset)
        user_positions = self._sample_initial_positions(train.n_users, rng)
        item_positions = self._sample_initial_positions(train.n_items, rng)
        self.initialize_coordinates(user_positions, item_positions)
        target_distances = self.compute_target_distances(train.values)
        user_graph = SpringGraph.from_edges(
            user_positions, item_positions, train.users, train.items, target_distances
        )
        item_graph = SpringGraph.from_edges(
            item_positions, user_positions, train.items, train.users, target_distances
        )
        user_rng_key = draw_rng_key(rng)
        item_rng_key = draw_rng_key(rng)
        last_iteration = self.iterations + self.weighted_iterations
        fixed_checkpoints = {self.iterations, last_iteration, *PAPER_CHECKPOINTS}
        next_checkpoint = 1
        with ThreadPool(self.threads) as thread_pool:
            for iteration in range(1, last_iteration + 1):
                if iteration == self.iterations + 1:
                    thread_pool.map(self._update_sampling_weights, [user_graph, item_graph])
                step_size = float(max(self.step, 1 - STEP_DECREMENT * (iteration - 1)))
                _update_positions(user_graph, step_size, user_rng_key + iteration, thread_pool)
                _update_positions(item_graph, step_size, item_rng_key + iteration, thread_pool)
                if iteration == next_checkpoint or iteration in fixed_checkpoints:
                    update_count = iteration * (len(user_positions) + len(item_positions))
                    self.end_iteration(iteration, update_count)
                if iteration == next_checkpoint:
                    # Learning curves are steepest at the start, so the interval grows.
                    next_checkpoint += 1 + min(iteration // 8, last_iteration // 100)

    def _sample_initial_positions(self, node_count: int, rng: np.random.Generator) -> np.ndarray:
        return to_aligned_rows(
            DISTANCE_RANGE * rng.random((node_count, self.dimensions), np.float32)
        )

    def _update_sampling_weights(self, graph: SpringGraph) -> None:
        min_distance = self.offset_
        max_distance = self.offset_ + DISTANCE_RANGE
        error_scale = DISTANCE_PER_POINT if self.error_unit == "rating" else 1.0
        update_edge_weights(graph, min_distance, max_distance, DISTANCE_PER_POINT, error_scale)


def _update_positions(
    graph: SpringGraph, step_size: float, rng_key: int, thread_pool: ThreadPool
) -> None:
    """Update every position in `graph` once, with the learning rate `step_size`.

    The nodes read only the positions of the other partition, so the update order does not matter.
    """
    node_count = len(graph.positions)
    vector_count = encode_vector_count(graph.positions)
    task_count = max(1, min(thread_pool.size, node_count // MIN_NODES_PER_TASK))

    def update_node_range(task_index: int) -> None:
        start = node_count * task_index // task_count
        stop = node_count * (task_index + 1) // task_count
        move_nodes(graph, vector_count, start, stop, step_size, rng_key)

    thread_pool.run_tasks(update_node_range, task_count)
