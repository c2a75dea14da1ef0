"""The Markov chain over the states and priors of all users and items."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.bayes.features import (
    NodeFeatures,
    SpectralEmbedding,
    build_node_features,
)
from scorbench_models.scor.bayes.gradients import GradientAccumulator, accumulate_gradients
from scorbench_models.scor.bayes.langevin import Eigenbasis
from scorbench_models.scor.bayes.layout import StateLayout
from scorbench_models.scor.bayes.levels import RatingLevels
from scorbench_models.scor.bayes.likelihood import compute_row_distances
from scorbench_models.scor.bayes.nodes import NodeSet
from scorbench_models.scor.bayes.prior import HierarchicalPrior
from scorbench_models.scor.bayes.user_ratings import UserRatings
from scorbench_models.scor.kernels.scheduler import create_block_counter
from scorbench_models.scor.kernels.vectors import pad_column_count

MIN_DIMENSION_COUNT = 24
MAX_DIMENSION_COUNT = 48
MOMENTUM = 0.975  # The fraction of the velocity that a step retains.
# If most nodes are unstable, the masses are too small, and more friction must remove the energy.
UNSTABLE_MOMENTUM = 0.9
PRIOR_UPDATE_INTERVAL = 6  # In steps.
# During warm-up the prior precision is fixed, because its variance would collapse before the states
# have moved. Friction is high, because the scales of the two partitions would otherwise overshoot
# and take many steps to equilibrate.
WARMUP_STEP_COUNT = 24
WARMUP_MOMENTUM = 0.5

# The hyperprior's variances. That of the position is the sum over all dimensions.
POSITION_VARIANCE = 6.0
BIAS_VARIANCE = 0.5
SHARPNESS_VARIANCE = 0.03
GAP_VARIANCE = 0.2
HYPERPRIOR_PSEUDO_COUNT = 40.0  # The weight of each variance, as a number of nodes.
# Added to the position's pseudo-count for every node, so that weak dimensions do not collapse.
POSITION_PSEUDO_COUNT_PER_NODE = 0.02

PROBE_COUNT = 2048  # The number of ratings sampled to estimate averages over users and items.
POSITION_SAMPLE_SIZE = 512  # The number of nodes that estimate the curvature and the rotation.
MAX_FOLD_IN_RANK = 64  # The number of singular vectors that predict a new user's prior mean.


class PartitionSampler(NodeSet):
    """All users or all items, with their hierarchical prior.

    Args:
        layout: The meaning of the columns.
        features: The design matrix of the prior mean.
        degrees: The number of ratings of each node.
        sample_indices: The nodes of a random sample of the ratings.
        rng: The generator for the initial states, the noise and the Gibbs samples.
    """

    def __init__(
        self,
        layout: StateLayout,
        features: NodeFeatures,
        degrees: np.ndarray,
        sample_indices: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        node_count = len(degrees)
        coordinate_variance = POSITION_VARIANCE / layout.dimension_count
        init_stds = layout.expand_to_columns(position=0.8 * coordinate_variance**0.5)
        noise = rng.standard_normal((node_count, layout.state_size), np.float32)
        super().__init__(layout, (init_stds * noise).astype(np.float32), degrees, rng)
        self.sample_indices = sample_indices
        variances = layout.expand_to_columns(
            position=coordinate_variance,
            bias=BIAS_VARIANCE,
            sharpness=SHARPNESS_VARIANCE,
            gap=GAP_VARIANCE,
        )
        pseudo_counts = HYPERPRIOR_PSEUDO_COUNT + layout.expand_to_columns(
            position=POSITION_PSEUDO_COUNT_PER_NODE * node_count
        )
        self.prior = HierarchicalPrior(features, variances, pseudo_counts, rng)

    def get_sample_positions(self) -> np.ndarray:
        """Return the current positions of a fixed, degree-weighted sample of the nodes."""
        return self.states[
            self.sample_indices[:POSITION_SAMPLE_SIZE], : self.layout.dimension_count
        ]

    def sample_prior(
        self, other_partition: PartitionSampler, is_warmup: bool, thread_pool: ThreadPool
    ) -> None:
        """Sample a new prior, which the integrator uses only after `apply_prior`.

        Args:
            other_partition: The items for the users, and the users for the items.
            is_warmup: Whether to leave the precision and the step size unchanged.
            thread_pool: The threads that process the blocks of nodes.
        """
        self._pending_means, scatter = self.prior.sample_means(self.states, thread_pool)
        if not is_warmup:
            self.integrator.adapt_step_size()
            self.prior.sample_precision(scatter)
        curvature = self.layout.estimate_curvature(other_partition.get_sample_positions())
        self._pending_basis = Eigenbasis.from_precision(self.prior.precision_cholesky, curvature)

    def apply_prior(self, thread_pool: ThreadPool) -> None:
        """Pass the result of `sample_prior` to the integrator.

        Args:
            thread_pool: The threads that process the blocks of nodes.
        """
        self.integrator.set_prior(
            self._pending_basis, self._pending_means, self.states, thread_pool
        )


class MarkovChain:
    """A chain whose step is one gradient pass over the ratings and one update of every node.

    Args:
        train: The train set.
        levels: The quantization of its ratings.
        rng: The source of all randomness in the chain.
        thread_pool: The threads for all steps. The result does not depend on their number.
    """

    def __init__(
        self,
        train: Ratings,
        levels: RatingLevels,
        rng: np.random.Generator,
        thread_pool: ThreadPool,
    ) -> None:
        self.thread_pool = thread_pool
        self.levels = levels
        self.step_count = 0
        self.dimension_count = _select_dimension_count(train)
        self.ratings = UserRatings.from_ratings(train, levels)
        interactions = self.ratings.to_binary_matrix()
        embedding = SpectralEmbedding.fit(interactions, rng, thread_pool)

        sampled_rating_indices = rng.choice(len(train), min(PROBE_COUNT, len(train)), replace=False)
        sampled_users = train.users[sampled_rating_indices]
        sampled_items = train.items[sampled_rating_indices]
        # Pairing each user with the next rating's item gives pairs that resemble test pairs.
        self.probe_users = sampled_users
        self.probe_items = np.roll(sampled_items, 1)
        user_rng, item_rng = rng.spawn(2)

        def create_users() -> PartitionSampler:
            layout = StateLayout.create_for_users(self.dimension_count, self.ratings.level_indices)
            features = build_node_features(embedding.users, interactions, user_rng, thread_pool)
            return PartitionSampler(layout, features, train.user_degrees, sampled_users, user_rng)

        def create_items() -> PartitionSampler:
            layout = StateLayout.create_for_items(self.dimension_count)
            features = build_node_features(embedding.items, interactions.T, item_rng, thread_pool)
            return PartitionSampler(layout, features, train.item_degrees, sampled_items, item_rng)

        self.partitions = thread_pool.map(lambda factory: factory(), [create_users, create_items])
        self.users, self.items = self.partitions
        self.items.accumulator = GradientAccumulator.allocate(
            thread_pool.size, self.items.rows, int(train.item_degrees.max())
        )
        self.embedding = embedding.truncate_rank(MAX_FOLD_IN_RANK)

    def compile_kernels(self) -> None:
        """Compile the gradient kernel, by a pass over zero users.

        The kernel is specialized on `dimension_count`, so a warm-up fit on other data may not
        load it.
        """
        empty_ratings = self.ratings._replace(indptr=self.ratings.indptr[:1])
        self._accumulate_gradients(create_block_counter(), 0, empty_ratings)

    def run_step(self, concurrent_tasks: Sequence[Callable[[], object]] = ()) -> None:
        """Advance the chain by one step.

        Args:
            concurrent_tasks: Tasks to run during the gradient pass. They may read the states,
                which are constant during that pass.
        """
        thread_pool = self.thread_pool
        is_prior_step = self.step_count % PRIOR_UPDATE_INTERVAL == 0
        is_warmup = self.step_count < WARMUP_STEP_COUNT
        tasks: list[Callable[[], object]] = []
        if is_prior_step:
            tasks.append(partial(self.users.sample_prior, self.items, is_warmup, thread_pool))
            tasks.append(partial(self.items.sample_prior, self.users, is_warmup, thread_pool))
        tasks.extend(concurrent_tasks)
        block_counter = create_block_counter()
        for thread_index in range(thread_pool.size):
            tasks.append(
                partial(self._accumulate_gradients, block_counter, thread_index, self.ratings)
            )
        thread_pool.map(lambda task: task(), tasks)

        momentum = self._select_momentum(is_warmup)
        if is_prior_step:
            # The old and the new prior each apply half of the velocity update. Applying all of it
            # under the new prior would raise the temperature.
            self._update_nodes(momentum, gradient_fraction=0.5, should_update_states=False)
            thread_pool.map(lambda partition: partition.apply_prior(thread_pool), self.partitions)
            self._update_nodes(momentum, gradient_fraction=0.5, should_backpropagate=False)
        else:
            self._update_nodes(momentum)
        self.step_count += 1

    def compute_probe_distances(self) -> np.ndarray:
        """Return the current distance of each probe pair."""
        return compute_row_distances(
            self.users.rows[self.probe_users],
            self.items.rows[self.probe_items],
            self.dimension_count,
        )

    def _select_momentum(self, is_warmup: bool) -> float:
        if is_warmup:
            return WARMUP_MOMENTUM
        if all(partition.unstable_fraction > 0.5 for partition in self.partitions):
            return UNSTABLE_MOMENTUM
        return MOMENTUM

    def _accumulate_gradients(
        self, block_counter: np.ndarray, thread_index: int, ratings: UserRatings
    ) -> None:
        accumulate_gradients(
            block_counter,
            thread_index,
            ratings,
            self.users.rows,
            self.items.rows,
            self.users.row_gradients,
            self.items.accumulator,
            self.dimension_count,
        )

    def _update_nodes(
        self,
        momentum: float,
        gradient_fraction: float = 1.0,
        should_backpropagate: bool = True,
        should_update_states: bool = True,
    ) -> None:
        tasks = [
            partition.create_update_task(
                momentum, gradient_fraction, should_backpropagate, should_update_states
            )
            for partition in self.partitions
        ]

        def run_update_tasks() -> None:
            for task in tasks:
                task()

        self.thread_pool.run_workers(run_update_tasks, self.thread_pool.size)


def _select_dimension_count(train: Ratings) -> int:
    """Return the number of position columns for the size of `train`, padded to SIMD vectors.

    More columns would increase the fit time without improving accuracy.
    """
    supported_count = min(int(len(train) ** 0.5 / 24), train.n_users // 4, train.n_items // 4)
    return pad_column_count(min(max(supported_count, MIN_DIMENSION_COUNT), MAX_DIMENSION_COUNT))
