"""The ordinal likelihood of a rating, and the map from sampled states to its parameters.

```
distance = DISTANCE_SCALE sqrt(DISTANCE_SMOOTHING + |user - item|^2) + user bias + item bias
P(rating > level k) = 1 / (1 + exp(sharpness (distance + the user's cutpoint k)))
```

A node is a user or an item. Its *state* contains the unconstrained sampled variables: its
position, its bias minus the term that its position implies, its log sharpness and, for a user, the
log gaps between cutpoints. Its *row* contains the transformed parameters of the formulas. Both
start with the position, which fills an integer number of SIMD vectors.

The kernels index with `np.uint64`, which skips numba's check for negative indices.
"""

from typing import Any

import numpy as np

from scorbench_models.numerics.jit import inlined, kernel
from scorbench_models.scor.kernels.vector_type import BASE_LANE_COUNT
from scorbench_models.scor.kernels.vectors import (
    broadcast,
    load_vector,
    select_where_positive,
    sqrt,
    store_vector,
    sum_lanes,
)

DISTANCE_SMOOTHING = 64.0  # Makes the distance differentiable where two positions coincide.
TYPICAL_SQUARED_NORM = 3.0  # Of a node's position.
DISTANCE_SCALE = (DISTANCE_SMOOTHING + 2 * TYPICAL_SQUARED_NORM) ** 0.5
# Added to both biases, so that the distance of a typical pair is zero.
BIAS_CENTERING = DISTANCE_SCALE * (
    (DISTANCE_SMOOTHING + TYPICAL_SQUARED_NORM) ** 0.5 - DISTANCE_SCALE / 2
)

# Column offsets after the position, in both states and rows.
BIAS_COLUMN = 0
SHARPNESS_COLUMN = 1
# In states only.
FIRST_GAP_COLUMN = 2
# In rows only. The variances are posterior variances.
POSITION_VARIANCE_COLUMN = 2
DISTANCE_VARIANCE_COLUMN = 3
FIRST_CUTPOINT_COLUMN = 4

OUTER_CUTPOINT = 1e4  # Replaces infinity below the first level and above the last.
MAX_LOGIT = 20.0
MAX_LOG_SHARPNESS = 3.0
MIN_LOG_GAP = -6.0
MAX_LOG_GAP = 4.0
PAIR_CHUNK_SIZE = 2**14  # The probabilities of this many pairs fit in the CPU cache.


def compute_row_distances(
    user_rows: np.ndarray, item_rows: np.ndarray, dimension_count: int
) -> np.ndarray:
    """Return the model's distance between user rows and item rows.

    Args:
        user_rows: An array with the columns of a row on its last axis.
        item_rows: The same, broadcastable with `user_rows`.
        dimension_count: The number of position columns.
    """
    bias_column = dimension_count + BIAS_COLUMN
    variance_column = dimension_count + POSITION_VARIANCE_COLUMN
    differences = user_rows[..., :dimension_count] - item_rows[..., :dimension_count]
    squared_distances = np.einsum("...i,...i", differences, differences)
    biases = user_rows[..., bias_column] + item_rows[..., bias_column]
    variances = user_rows[..., variance_column] + item_rows[..., variance_column]
    return DISTANCE_SCALE * np.sqrt(DISTANCE_SMOOTHING + squared_distances + variances) + biases


@inlined
def approximate_exp(exponent: Any) -> Any:
    """Return exp(`exponent`), with a relative error of 0.01% at 5 and 3% at `MAX_LOGIT`.

    Args:
        exponent: A scalar or SIMD vector with a magnitude of at most `MAX_LOGIT`.
    """
    # A third-order Taylor polynomial of exp(exponent / 64), raised to the 64th power.
    reduced_exponent = exponent * (1 / 64)
    power = 1 + reduced_exponent * (1 + reduced_exponent * (0.5 + reduced_exponent * (1 / 6)))
    power = power * power * (power * power)
    power = power * power * (power * power)
    return power * power * (power * power)


@inlined
def clip_magnitude(vector: Any, limit: float) -> Any:
    """Clip every lane to `-limit..limit`.

    Args:
        vector: A SIMD vector.
        limit: The maximum magnitude.
    """
    vector = select_where_positive(vector - limit, limit, vector)
    return select_where_positive(-limit - vector, -limit, vector)


@inlined
def _estimate_typical_distance(
    states: np.ndarray, node: int, dimension_count: int, position_variance: float
) -> np.float32:
    """Return the approximate distance from `node` to a typical node of the other partition."""
    lane_squares = broadcast(0)
    for column in range(0, dimension_count, BASE_LANE_COUNT):
        coordinates = load_vector(states, np.int64(node) * states.shape[1] + column)
        lane_squares += coordinates * coordinates
    constant_term = np.float32(DISTANCE_SMOOTHING + TYPICAL_SQUARED_NORM + position_variance)
    return np.float32(DISTANCE_SCALE) * np.sqrt(sum_lanes(lane_squares) + constant_term)


@kernel
def transform_states(
    states: np.ndarray,
    base_state: np.ndarray,
    anchor_cutpoint: int,
    dimension_count: int,
    rows: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Compute `rows[start:stop]` from the states, except for the two variance columns.

    Args:
        states: Nodes x state columns.
        base_state: Added to the state columns after the position.
        anchor_cutpoint: The index of the cutpoint that is fixed at zero, or -1 for items.
        dimension_count: The number of position columns.
        rows: The output, nodes x row columns. Its position variances must already be set.
        start: The index of the first node.
        stop: The exclusive end of the node range.
    """
    gap_count = len(base_state) - FIRST_GAP_COLUMN
    bias_column = np.uint64(dimension_count + BIAS_COLUMN)
    sharpness_column = np.uint64(dimension_count + SHARPNESS_COLUMN)
    first_gap_column = dimension_count + FIRST_GAP_COLUMN
    first_cutpoint_column = dimension_count + FIRST_CUTPOINT_COLUMN
    for node in range(np.uint64(start), np.uint64(stop)):
        for column in range(0, dimension_count, BASE_LANE_COUNT):
            coordinates = load_vector(states, np.int64(node) * states.shape[1] + column)
            store_vector(rows, np.int64(node) * rows.shape[1] + column, coordinates)
        position_variance = rows[node, np.uint64(dimension_count + POSITION_VARIANCE_COLUMN)]
        typical_distance = _estimate_typical_distance(
            states, node, dimension_count, position_variance
        )
        bias = base_state[BIAS_COLUMN] + states[node, bias_column]
        rows[node, bias_column] = bias + BIAS_CENTERING - typical_distance
        log_sharpness = max(states[node, sharpness_column], -MAX_LOG_SHARPNESS)
        rows[node, sharpness_column] = approximate_exp(min(log_sharpness, MAX_LOG_SHARPNESS))
        if anchor_cutpoint < 0:
            continue
        cutpoint = 0.0
        rows[node, np.uint64(first_cutpoint_column + 1)] = cutpoint
        for gap_index in range(gap_count):
            log_gap = (
                base_state[FIRST_GAP_COLUMN + gap_index]
                + states[node, np.uint64(first_gap_column + gap_index)]
            )
            cutpoint += approximate_exp(min(max(log_gap, MIN_LOG_GAP), MAX_LOG_GAP))
            rows[node, np.uint64(first_cutpoint_column + gap_index + 2)] = cutpoint
        anchor_value = rows[node, np.uint64(first_cutpoint_column + 1 + anchor_cutpoint)]
        for column in range(first_cutpoint_column + 1, first_cutpoint_column + gap_count + 2):
            rows[node, np.uint64(column)] -= anchor_value
        rows[node, np.uint64(first_cutpoint_column)] = -OUTER_CUTPOINT
        rows[node, np.uint64(first_cutpoint_column + gap_count + 2)] = OUTER_CUTPOINT


@inlined
def backpropagate_gradients(
    states: np.ndarray,
    gap_count: int,
    anchor_cutpoint: int,
    dimension_count: int,
    rows: np.ndarray,
    row_gradients: np.ndarray,
    state_gradients: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Apply the chain rule through `transform_states`.

    Args:
        states: Nodes x state columns.
        gap_count: The number of gaps between cutpoints in a state.
        anchor_cutpoint: The index of the cutpoint that is fixed at zero.
        dimension_count: The number of position columns.
        rows: The result of `transform_states`.
        row_gradients: The log-likelihood gradients with respect to `rows`.
        state_gradients: The output: the gradients with respect to `states`.
        start: The index of the first node.
        stop: The exclusive end of the node range.
    """
    bias_column = np.uint64(dimension_count + BIAS_COLUMN)
    sharpness_column = np.uint64(dimension_count + SHARPNESS_COLUMN)
    first_gap_column = dimension_count + FIRST_GAP_COLUMN
    first_cutpoint_column = dimension_count + FIRST_CUTPOINT_COLUMN
    for node in range(np.uint64(start), np.uint64(stop)):
        state_offset = np.int64(node) * states.shape[1]
        row_offset = np.int64(node) * rows.shape[1]
        bias_gradient = row_gradients[node, bias_column]
        typical_distance = _estimate_typical_distance(states, node, dimension_count, np.float32(0))
        radial_factor = bias_gradient * np.float32(DISTANCE_SCALE**2) / typical_distance
        for column in range(0, dimension_count, BASE_LANE_COUNT):
            radial_term = radial_factor * load_vector(states, state_offset + column)
            gradient = load_vector(row_gradients, row_offset + column) - radial_term
            store_vector(state_gradients, state_offset + column, gradient)
        state_gradients[node, bias_column] = bias_gradient
        state_gradients[node, sharpness_column] = row_gradients[node, sharpness_column]
        # A gap shifts every cutpoint on its far side from the anchor. The gradients of all
        # cutpoints sum to the bias gradient.
        cumulative_cutpoint_gradient = np.float32(0)
        for gap_index in range(gap_count):
            lower_column = np.uint64(first_cutpoint_column + gap_index + 1)
            upper_column = np.uint64(first_cutpoint_column + gap_index + 2)
            cumulative_cutpoint_gradient += row_gradients[node, lower_column]
            gap_gradient = (
                -cumulative_cutpoint_gradient
                if gap_index < anchor_cutpoint
                else bias_gradient - cumulative_cutpoint_gradient
            )
            gap_size = rows[node, upper_column] - rows[node, lower_column]
            state_gradients[node, np.uint64(first_gap_column + gap_index)] = gap_gradient * gap_size


@kernel
def compute_exceedance(
    user_rows: np.ndarray,
    user_indices: np.ndarray,
    item_rows: np.ndarray,
    item_indices: np.ndarray,
    window_weights: np.ndarray,
    dimension_count: int,
    cutpoint_count: int,
) -> np.ndarray:
    """Return pairs x cutpoints exceedance probabilities, averaged over the windows.

    Args:
        user_rows: Users x columns x windows, so that one SIMD vector contains eight windows.
        user_indices: Each pair's index into `user_rows`.
        item_rows: Items x columns x windows.
        item_indices: Each pair's index into `item_rows`.
        window_weights: The weight of each window, with zeros for the padding.
        dimension_count: The number of position columns.
        cutpoint_count: The number of levels minus one.

    Raises:
        IndexError: An index is out of range.
    """
    stride = len(window_weights)  # Between two consecutive columns of a row.
    exceedance = np.zeros((len(user_indices), cutpoint_count), np.float32)
    for pair_index in range(len(user_indices)):
        user = user_indices[pair_index]
        item = item_indices[pair_index]
        if not (0 <= user < len(user_rows) and 0 <= item < len(item_rows)):
            raise IndexError(
                "Index out of range: expected user_indices in range(len(user_rows)) and "
                "item_indices in range(len(item_rows))."
            )
        for window_start in range(0, stride, BASE_LANE_COUNT):
            user_offset = user * user_rows.shape[1] * stride + window_start
            item_offset = item * item_rows.shape[1] * stride + window_start
            # Two accumulators halve the dependency chain.
            even_square_sum = broadcast(DISTANCE_SMOOTHING / 2)
            odd_square_sum = broadcast(DISTANCE_SMOOTHING / 2)
            for _ in range(0, dimension_count, 2):
                difference = load_vector(user_rows, user_offset)
                difference -= load_vector(item_rows, item_offset)
                even_square_sum += difference * difference
                difference = load_vector(user_rows, user_offset + stride)
                difference -= load_vector(item_rows, item_offset + stride)
                odd_square_sum += difference * difference
                user_offset += 2 * stride
                item_offset += 2 * stride
            position_variance = load_vector(
                user_rows, user_offset + POSITION_VARIANCE_COLUMN * stride
            )
            position_variance += load_vector(
                item_rows, item_offset + POSITION_VARIANCE_COLUMN * stride
            )
            bias = load_vector(user_rows, user_offset + BIAS_COLUMN * stride)
            bias += load_vector(item_rows, item_offset + BIAS_COLUMN * stride)
            distance_variance = load_vector(
                user_rows, user_offset + DISTANCE_VARIANCE_COLUMN * stride
            )
            distance_variance += load_vector(
                item_rows, item_offset + DISTANCE_VARIANCE_COLUMN * stride
            )
            sharpness = load_vector(user_rows, user_offset + SHARPNESS_COLUMN * stride)
            sharpness *= load_vector(item_rows, item_offset + SHARPNESS_COLUMN * stride)
            # The mean of a sigmoid over a normal distance is approximately a flatter sigmoid.
            sharpness /= sqrt(1 + 0.35 * distance_variance * sharpness * sharpness)
            distance = (
                DISTANCE_SCALE * sqrt(even_square_sum + odd_square_sum + position_variance) + bias
            )
            for cutpoint_index in range(cutpoint_count):
                cutpoint_offset = (
                    user_offset + (FIRST_CUTPOINT_COLUMN + 1 + cutpoint_index) * stride
                )
                logit = sharpness * (distance + load_vector(user_rows, cutpoint_offset))
                odds = approximate_exp(clip_magnitude(logit, MAX_LOGIT))
                weighted_probabilities = load_vector(window_weights, window_start) / (1 + odds)
                exceedance[pair_index, cutpoint_index] += sum_lanes(weighted_probabilities)
    return exceedance
