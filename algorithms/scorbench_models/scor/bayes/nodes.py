"""The sampled variables of a set of nodes, and their update after a gradient pass."""

from collections.abc import Callable
from functools import partial

import numpy as np

from scorbench_models.numerics.jit import kernel
from scorbench_models.scor.bayes.gradients import GradientAccumulator, flush_accumulator
from scorbench_models.scor.bayes.langevin import (
    IntegratorArrays,
    LangevinIntegrator,
    update_states,
    update_velocities,
)
from scorbench_models.scor.bayes.layout import StateLayout
from scorbench_models.scor.bayes.likelihood import (
    FIRST_GAP_COLUMN,
    backpropagate_gradients,
    transform_states,
)
from scorbench_models.scor.kernels.counter_rng import draw_rng_key
from scorbench_models.scor.kernels.narrow_matmul import allocate_narrow_matrix, to_narrow_matrix
from scorbench_models.scor.kernels.scheduler import acquire_next_block, create_block_counter


class NodeSet:
    """The states, rows and gradients of nodes that share a layout, with their integrator.

    Args:
        layout: The meaning of the columns.
        initial_states: Nodes x state columns.
        degrees: The number of ratings of each node.
        rng: The generator for the integrator's noise.
    """

    def __init__(
        self,
        layout: StateLayout,
        initial_states: np.ndarray,
        degrees: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        node_count = len(initial_states)
        self.layout = layout
        self.degrees = degrees
        self.rng = rng
        self.states = to_narrow_matrix(initial_states)
        self.state_gradients = allocate_narrow_matrix(*initial_states.shape)
        self.rows = layout.allocate_rows(node_count)
        self.row_gradients = layout.allocate_rows(node_count)
        # Empty by default, because only the gradients of items are summed by several threads.
        self.accumulator = GradientAccumulator.allocate(0, self.rows, max_degree=0)
        self.integrator = LangevinIntegrator(degrees, layout.state_size)
        layout.write_rows(self.states, self.rows)

    @property
    def unstable_fraction(self) -> float:
        """The fraction of nodes whose mass the integrator had to increase."""
        has_increased_mass = self.integrator.arrays.mass_factors > self.degrees
        return np.count_nonzero(has_increased_mass) / len(self.degrees)

    def create_update_task(
        self,
        momentum: float,
        gradient_fraction: float = 1.0,
        should_backpropagate: bool = True,
        should_update_states: bool = True,
    ) -> Callable[[], None]:
        """Return a task for one integrator step, which any number of threads can run concurrently.

        Args:
            momentum: The fraction of the velocity that the step retains.
            gradient_fraction: The fraction of the step size for which the gradient is applied.
            should_backpropagate: Whether to compute `state_gradients` from the last gradient pass
                first. If false, the previous ones are reused.
            should_update_states: Whether to update the states and rows after the velocities.
        """
        step_size = self.integrator.step_size
        return partial(
            _update_nodes,
            create_block_counter(),
            self.layout.dimension_count,
            self.layout.base_state,
            self.layout.anchor_cutpoint,
            self.states,
            self.rows,
            self.accumulator,
            self.row_gradients,
            self.state_gradients,
            self.integrator.arrays,
            gradient_fraction * step_size,
            step_size,
            momentum,
            draw_rng_key(self.rng),
            should_backpropagate,
            should_update_states,
        )


@kernel
def _update_nodes(
    block_counter: np.ndarray,
    dimension_count: int,
    base_state: np.ndarray,
    anchor_cutpoint: int,
    states: np.ndarray,
    rows: np.ndarray,
    accumulator: GradientAccumulator,
    row_gradients: np.ndarray,
    state_gradients: np.ndarray,
    integrator_arrays: IntegratorArrays,
    velocity_step_size: float,
    state_step_size: float,
    momentum: float,
    rng_key: int,
    should_backpropagate: bool,
    should_update_states: bool,
) -> None:
    """Run one integrator step on the blocks of `states` that `block_counter` assigns.

    All phases are in one kernel, so that a block stays in the CPU cache and no thread needs the
    GIL.
    """
    while True:
        start, stop = acquire_next_block(block_counter, len(states))
        if start == stop:
            return
        if should_backpropagate:
            if len(accumulator.thread_sums):
                flush_accumulator(accumulator, row_gradients, start, stop)
            backpropagate_gradients(
                states,
                len(base_state) - FIRST_GAP_COLUMN,
                anchor_cutpoint,
                dimension_count,
                rows,
                row_gradients,
                state_gradients,
                start,
                stop,
            )
        update_velocities(integrator_arrays, state_gradients, velocity_step_size, start, stop)
        if should_update_states:
            update_states(
                integrator_arrays, states, state_step_size, momentum, rng_key, start, stop
            )
            transform_states(
                states, base_state, anchor_cutpoint, dimension_count, rows, start, stop
            )
