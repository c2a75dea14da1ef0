"""The trace of the chain, compressed to the moments of a bounded number of windows."""

from typing import NamedTuple

import numpy as np

from scorbench_models.runtime.threads import split_evenly
from scorbench_models.scor.bayes.chain import MarkovChain, PartitionSampler
from scorbench_models.scor.bayes.cold_start import (
    ROW_SAMPLE_SIZE,
    estimate_unknown_node_row,
    find_low_degree_nodes,
)
from scorbench_models.scor.bayes.likelihood import compute_exceedance
from scorbench_models.scor.bayes.moments import MomentAccumulator, StateMoments
from scorbench_models.scor.bayes.posterior import Posterior, compute_window_weights, stack_windows
from scorbench_models.scor.kernels.narrow_matmul import multiply_narrow, to_narrow_matrix
from scorbench_models.scor.kernels.vectors import pad_column_count

MAX_WINDOWS = 18  # At this count, adjacent windows are merged and the window length doubles.
INITIAL_WINDOW_LENGTH = 12  # In steps.
BURN_IN_FRACTION = 0.15  # The fraction of the windows, rounded up, that is discarded.
THINNING_INTERVAL = 4  # Consecutive steps are strongly autocorrelated, so few are recorded.
REFERENCE_UPDATE_RATE = 0.1  # Of the moving average of positions that samples are aligned to.


class Window(NamedTuple):
    """The moments of a range of consecutive steps.

    Attributes:
        users: The moments of the user states.
        items: The moments of the item states.
        probes: The moments of the probe pairs' distances, stored as states with only a bias.
    """

    users: StateMoments
    items: StateMoments
    probes: StateMoments

    def merge(self, other: Window) -> Window:
        """Return the moments of the union of two windows.

        Args:
            other: A window of the same length.
        """
        return Window(
            self.users.merge(other.users),
            self.items.merge(other.items),
            self.probes.merge(other.probes),
        )

    def estimate_variance_gain(self, chain: MarkovChain) -> float:
        """Return the variance of a pair's distance per unit of variance in its two positions.

        Args:
            chain: The chain that defines the probe pairs.
        """
        user_variances = self.users.node_variances[chain.probe_users].mean(axis=0)
        item_variances = self.items.node_variances[chain.probe_items].mean(axis=0)
        position_variance, bias_variance = user_variances + item_variances
        distance_variance = self.probes.column_variances.mean()
        return max(float(distance_variance - bias_variance), 0) / (position_variance + 1e-9)


class Trace:
    """Windows of equal length that cover all steps of a chain.

    Args:
        chain: The chain to run and record.
    """

    def __init__(self, chain: MarkovChain) -> None:
        self.chain = chain
        self.windows: list[Window] = []
        self._window_length = INITIAL_WINDOW_LENGTH
        self._probe_exceedance_cache: dict[int, np.ndarray] = {}  # By window index.
        self._reference_positions = self._get_sample_positions()

    @property
    def retained_windows(self) -> list[Window]:
        """The windows after burn-in, and at least the last one."""
        burn_in_count = int(np.ceil(BURN_IN_FRACTION * len(self.windows)))
        return self.windows[min(burn_in_count, len(self.windows) - 1) :]

    def sample_window(self) -> None:
        """Run the chain for one window, and append its moments."""
        chain = self.chain
        if len(self.windows) == MAX_WINDOWS:
            self._merge_adjacent_windows()
        accumulators = [
            (partition, MomentAccumulator(partition.states.shape)) for partition in chain.partitions
        ]
        probe_accumulator = MomentAccumulator((len(chain.probe_users), 1))
        recording_tasks = (
            lambda: self._record_states(accumulators),
            lambda: probe_accumulator.add_sample(chain.compute_probe_distances()[:, None]),
        )
        for step in range(1, self._window_length + 1):
            chain.run_step(recording_tasks if step % THINNING_INTERVAL == 0 else ())
        sample_count = self._window_length // THINNING_INTERVAL

        def compute_partition_moments(index: int) -> StateMoments:
            partition, accumulator = accumulators[index]
            state_size = partition.layout.state_size
            return accumulator.compute_moments(sample_count, chain.dimension_count, state_size)

        user_moments, item_moments = chain.thread_pool.map(compute_partition_moments, range(2))
        probe_moments = probe_accumulator.compute_moments(
            sample_count, dimension_count=0, state_size=1
        )
        self.windows.append(Window(user_moments, item_moments, probe_moments))

    def estimate_monte_carlo_error(self) -> float:
        """Return the RMSE that the variance between windows adds to their mean prediction.

        The estimate uses the probe pairs, and needs no held-out ratings.
        """
        levels = self.chain.levels
        exceedance_cache = self._probe_exceedance_cache
        window_indices = range(len(self.windows) - len(self.retained_windows), len(self.windows))
        missing_indices = [index for index in window_indices if index not in exceedance_cache]
        new_entries = self.chain.thread_pool.map(self._predict_probe_exceedance, missing_indices)
        exceedance_cache.update(zip(missing_indices, new_entries, strict=True))
        exceedance = np.array([exceedance_cache[index] for index in window_indices])
        window_variance = levels.compute_mean(exceedance).var(axis=0, ddof=1).mean()
        monte_carlo_variance = window_variance / len(exceedance)
        noise_variance = levels.compute_variance(exceedance.mean(axis=0)).mean()
        return float(np.sqrt(noise_variance + monte_carlo_variance) - np.sqrt(noise_variance))

    def build_posterior(self) -> Posterior:
        """Return the rows of all nodes in the retained windows."""
        chain = self.chain
        windows = self.retained_windows
        variance_gains = [window.estimate_variance_gain(chain) for window in windows]
        user_trace = _PartitionTrace(
            chain.users, [window.users for window in windows], variance_gains
        )
        item_trace = _PartitionTrace(
            chain.items, [window.items for window in windows], variance_gains
        )
        user_rows, item_rows = chain.thread_pool.map(
            lambda traces: self._stack_partition_rows(*traces),
            [(user_trace, item_trace), (item_trace, user_trace)],
        )
        return Posterior(
            levels=chain.levels,
            user_layout=chain.users.layout,
            user_rows=user_rows,
            added_user_rows=user_rows[:0],
            item_rows=item_rows,
            window_weights=compute_window_weights(len(windows)),
        )

    def _stack_partition_rows(
        self, trace: _PartitionTrace, other_trace: _PartitionTrace
    ) -> np.ndarray:
        """Return the rows of `trace`, as (1 + nodes) x columns x windows.

        Row 0 represents an unknown node, and is estimated with a sample of `other_trace`.
        """
        partition = trace.partition
        node_count = len(partition.states)
        shape = (1 + node_count, partition.layout.row_size, pad_column_count(len(trace.moments)))
        stacked_rows = np.empty(shape, np.float32)
        low_degree_rows = trace.compute_rows(find_low_degree_nodes(partition.degrees))
        other_rows = other_trace.compute_rows(
            other_trace.partition.sample_indices[:ROW_SAMPLE_SIZE]
        )
        unknown_rows = [
            estimate_unknown_node_row(rows, neighbor_rows, self.chain.dimension_count)[None]
            for rows, neighbor_rows in zip(low_degree_rows, other_rows, strict=True)
        ]
        stacked_rows[:1] = stack_windows(unknown_rows)

        def fill_block(block: slice) -> None:
            stacked_rows[1:][block] = stack_windows(trace.compute_rows(block))

        self.chain.thread_pool.map(fill_block, split_evenly(node_count))
        return stacked_rows

    def _merge_adjacent_windows(self) -> None:
        # In place, so that each pair is freed as soon as it is merged.
        for index in range(MAX_WINDOWS // 2):
            self.windows[index : index + 2] = [self.windows[index].merge(self.windows[index + 1])]
        self._probe_exceedance_cache.clear()
        self._window_length *= 2

    def _record_states(
        self, accumulators: list[tuple[PartitionSampler, MomentAccumulator]]
    ) -> None:
        rotation = self._align_to_reference()
        thread_pool = self.chain.thread_pool

        def record_partition(index: int) -> None:
            partition, accumulator = accumulators[index]
            states = partition.states
            transform = to_narrow_matrix(np.eye(states.shape[1]))
            transform[: len(rotation), : len(rotation)] = rotation

            def record_block(block: slice) -> None:
                aligned_states = np.empty_like(states[block])
                multiply_narrow(states[block], transform, aligned_states)
                accumulator.add_sample(aligned_states, block)

            thread_pool.map(record_block, split_evenly(len(states)))

        thread_pool.run_tasks(record_partition, len(accumulators))

    def _align_to_reference(self) -> np.ndarray:
        """Return the Procrustes rotation onto the reference positions, and update the reference.

        The likelihood is invariant to a common rotation, which would distort unaligned means.
        """
        positions = self._get_sample_positions()
        left_vectors, _, right_vectors = np.linalg.svd(positions.T @ self._reference_positions)
        rotation = left_vectors @ right_vectors
        deviations = positions @ rotation - self._reference_positions
        self._reference_positions += REFERENCE_UPDATE_RATE * deviations
        return rotation

    def _get_sample_positions(self) -> np.ndarray:
        return np.vstack([partition.get_sample_positions() for partition in self.chain.partitions])

    def _predict_probe_exceedance(self, window_index: int) -> np.ndarray:
        chain = self.chain
        window = self.windows[window_index]
        variance_gains = [window.estimate_variance_gain(chain)]
        user_trace = _PartitionTrace(chain.users, [window.users], variance_gains)
        item_trace = _PartitionTrace(chain.items, [window.items], variance_gains)
        pair_indices = np.arange(len(chain.probe_users), dtype=np.int32)
        return compute_exceedance(
            stack_windows(user_trace.compute_rows(chain.probe_users)),
            pair_indices,
            stack_windows(item_trace.compute_rows(chain.probe_items)),
            pair_indices,
            compute_window_weights(1),
            chain.dimension_count,
            chain.users.layout.cutpoint_count,
        )


class _PartitionTrace(NamedTuple):
    """One partition's moments in several windows, with the variance gain of each window."""

    partition: PartitionSampler
    moments: list[StateMoments]
    variance_gains: list[float]

    def compute_rows(self, node_selector: np.ndarray | slice) -> list[np.ndarray]:
        """Return one array per window, with the rows of the nodes in `node_selector`."""
        return [
            self.partition.layout.convert_moments_to_rows(
                moments.means[node_selector], moments.node_variances[node_selector], variance_gain
            )
            for moments, variance_gain in zip(self.moments, self.variance_gains, strict=True)
        ]
