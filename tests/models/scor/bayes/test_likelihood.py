import numpy as np
import pytest
from scipy.special import expit

from scorbench_models.scor.bayes.gradients import GradientAccumulator, accumulate_gradients
from scorbench_models.scor.bayes.layout import StateLayout
from scorbench_models.scor.bayes.levels import MAX_LEVELS
from scorbench_models.scor.bayes.likelihood import (
    BIAS_CENTERING,
    DISTANCE_SCALE,
    DISTANCE_SMOOTHING,
    TYPICAL_SQUARED_NORM,
    compute_exceedance,
)
from scorbench_models.scor.bayes.nodes import NodeSet
from scorbench_models.scor.bayes.posterior import compute_window_weights, stack_windows
from scorbench_models.scor.bayes.user_ratings import UserRatings
from scorbench_models.scor.kernels.scheduler import create_block_counter

DIMENSION_COUNT = 16
NODE_COUNT = 7
RATING_COUNT = 150


def compute_reference_cdf(user_layout, user_states, item_states):
    """Return the reference CDF for paired rows of `user_states` and `item_states`."""
    user_positions, user_scalars = np.hsplit(user_states, [DIMENSION_COUNT])
    item_positions, item_scalars = np.hsplit(item_states, [DIMENSION_COUNT])
    squared_distances = ((user_positions - item_positions) ** 2).sum(axis=1)
    distances = DISTANCE_SCALE * np.sqrt(DISTANCE_SMOOTHING + squared_distances)
    distances += user_layout.base_state[0]
    for positions, scalars in (user_positions, user_scalars), (item_positions, item_scalars):
        squared_norms = TYPICAL_SQUARED_NORM + (positions**2).sum(axis=1)
        typical_distances = DISTANCE_SCALE * np.sqrt(DISTANCE_SMOOTHING + squared_norms)
        distances += scalars[:, 0] + BIAS_CENTERING - typical_distances
    gaps = np.exp(user_layout.base_state[2:] + user_scalars[:, 2:])
    cutpoints = np.cumsum(np.pad(gaps, ((0, 0), (1, 0))), axis=1)
    cutpoints -= cutpoints[:, [user_layout.anchor_cutpoint]]
    sharpness = np.exp(user_scalars[:, [1]] + item_scalars[:, [1]])
    return expit(sharpness * (cutpoints + distances[:, None]))


def create_random_nodes(layout, rng):
    states = rng.normal(0, 0.3, (NODE_COUNT, layout.state_size)).astype(np.float32)
    return NodeSet(layout, states, np.ones(NODE_COUNT), rng)


def copy_states(nodes):
    return nodes.states[:, : nodes.layout.state_size].astype(float)


@pytest.fixture(params=[2, 5, 11, MAX_LEVELS], ids=lambda level_count: f"{level_count} levels")
def rating_graph(request):
    rng = np.random.default_rng(0)
    level_indices = (np.arange(RATING_COUNT) % request.param).astype(np.uint8)
    users = create_random_nodes(StateLayout.create_for_users(DIMENSION_COUNT, level_indices), rng)
    items = create_random_nodes(StateLayout.create_for_items(DIMENSION_COUNT), rng)
    # The last user gets about half of the ratings, which is more than one chunk.
    user_indices = rng.integers(12, size=RATING_COUNT, dtype=np.uint32)
    user_indices = np.sort(np.minimum(user_indices, NODE_COUNT - 1))
    item_indices = rng.integers(NODE_COUNT, size=RATING_COUNT, dtype=np.uint32)
    return users, items, user_indices, item_indices, level_indices


def test_update_task_computes_state_gradients_that_match_finite_differences(rating_graph):
    users, items, user_indices, item_indices, level_indices = rating_graph
    user_states = copy_states(users)
    item_states = copy_states(items)

    def compute_log_likelihood():
        cdf = compute_reference_cdf(
            users.layout, user_states[user_indices], item_states[item_indices]
        )
        level_probabilities = np.diff(cdf, prepend=0, append=1)
        return np.log(level_probabilities[np.arange(RATING_COUNT), level_indices]).sum()

    indptr = np.searchsorted(user_indices, np.arange(NODE_COUNT + 1))
    items.accumulator = GradientAccumulator.allocate(2, items.rows, max_degree=RATING_COUNT)
    accumulate_gradients(
        create_block_counter(),
        thread_index=1,
        ratings=UserRatings(indptr, item_indices, level_indices),
        user_rows=users.rows,
        item_rows=items.rows,
        user_gradients=users.row_gradients,
        item_accumulator=items.accumulator,
        dimension_count=DIMENSION_COUNT,
    )
    base_log_likelihood = compute_log_likelihood()
    for nodes, states in (users, user_states), (items, item_states):
        expected = np.zeros_like(states)
        for index in np.ndindex(states.shape):
            states[index] += 1e-6
            expected[index] = (compute_log_likelihood() - base_log_likelihood) / 1e-6
            states[index] -= 1e-6
        nodes.create_update_task(momentum=0.9, should_update_states=False)()
        actual = nodes.state_gradients[:, : nodes.layout.state_size]
        assert actual == pytest.approx(expected, abs=0.02, rel=0.005)
    assert not items.accumulator.thread_sums.any()


def test_compute_exceedance_matches_reference_formula(rating_graph):
    users, items, user_indices, item_indices, _ = rating_graph
    actual = compute_exceedance(
        stack_windows([users.rows]),
        user_indices,
        stack_windows([items.rows]),
        item_indices,
        compute_window_weights(1),
        DIMENSION_COUNT,
        users.layout.cutpoint_count,
    )
    expected = 1 - compute_reference_cdf(
        users.layout, copy_states(users)[user_indices], copy_states(items)[item_indices]
    )
    assert actual == pytest.approx(expected, abs=1e-4)
