"""The backward pass of a `SequenceModel`, and the update of its parameters."""

import numpy as np

from scorbench_models.numerics.jit import fastmath_kernel
from scorbench_models.two_stage.temporal.sequence_model import (
    CONTEXT_LENGTH,
    DECAYS,
    INVERSE_TEMPERATURE,
    SUM_SCALES,
    Segments,
)


def project_gradients(
    gradients: np.ndarray, unit_vectors: np.ndarray, inverse_norms: np.ndarray
) -> np.ndarray:
    """Backpropagate `gradients` in place through the temperature and `normalize_rows`.

    Args:
        gradients: The gradients of the scaled unit vectors, one per row.
        unit_vectors: The first result of `normalize_rows`.
        inverse_norms: Its second result.
    """
    gradients -= unit_vectors * np.vecdot(gradients, unit_vectors)[:, None]
    gradients *= INVERSE_TEMPERATURE * inverse_norms
    return gradients


@fastmath_kernel("contract", "reassoc")
def convert_to_logit_gradients(
    weights: np.ndarray,
    bias_factors: np.ndarray,
    importance_weights: np.ndarray,
    slot_by_item: np.ndarray,
    items: np.ndarray,
    is_target: np.ndarray,
    seen_starts: np.ndarray,
    segments: Segments,
) -> None:
    """Replace the targets x samples exponentials `weights` by the cross-entropy's gradients.

    Args:
        weights: The exponentials of the scaled cosines. It is modified in place.
        bias_factors: The exponential of each sample's bias.
        importance_weights: The inverse of each sample's inclusion probability.
        slot_by_item: The column of each sampled item, and -1 for all other items.
        items: The item index of each event.
        is_target: For each event, whether it has a loss.
        seen_starts: For each segment, the first event whose item is left out of the softmax.
        segments: The ranges of events.
    """
    factors = np.empty(len(bias_factors), np.float32)
    row = 0
    for segment in range(len(seen_starts)):
        for slot in range(len(factors)):
            factors[slot] = bias_factors[slot] * importance_weights[slot]
        first_position = min(seen_starts[segment], segments.starts[segment])
        for position in range(first_position, segments.stops[segment]):
            if position >= seen_starts[segment] and slot_by_item[items[position]] >= 0:
                factors[slot_by_item[items[position]]] = 0
            if position < segments.starts[segment]:
                continue
            target_slot = slot_by_item[items[position + 1]]
            target_factor = factors[target_slot]
            factors[target_slot] = bias_factors[target_slot]
            total = np.float32(0)
            for slot in range(len(factors)):
                weights[row, slot] *= factors[slot]
                total += weights[row, slot]
            factors[target_slot] = target_factor
            weights[row, target_slot] -= total
            scale = np.float32(is_target[position + 1]) / total
            for slot in range(len(factors)):
                weights[row, slot] *= scale
            row += 1


@fastmath_kernel("contract")
def backpropagate_sums(
    sum_gradients: np.ndarray,
    items: np.ndarray,
    segments: Segments,
    vector_gradients: np.ndarray,
    slot_by_item: np.ndarray,
) -> None:
    """Add the gradients of `sum_item_vectors` to `vector_gradients`.

    Args:
        sum_gradients: The gradients of its result.
        items: The item index of each event.
        segments: The ranges of events.
        vector_gradients: Items x dimensions.
        slot_by_item: The entry of each item that was read is set to 0.
    """
    dimension_count = vector_gradients.shape[1]
    gradients = sum_gradients.reshape(len(sum_gradients), len(DECAYS), dimension_count)
    state = np.empty((len(DECAYS), dimension_count), np.float32)
    row = len(gradients)
    for segment in range(len(segments.starts) - 1, -1, -1):
        state[:] = 0
        context_start = segments.context_starts[segment]
        for position in range(segments.stops[segment] - 1, context_start - 1, -1):
            if position >= segments.starts[segment]:
                row -= 1
                for k in range(len(DECAYS)):
                    scale = SUM_SCALES[min(position - context_start, CONTEXT_LENGTH), k]
                    for j in range(dimension_count):
                        state[k, j] += scale * gradients[row, k, j]
            item = items[position]
            slot_by_item[item] = 0
            for k in range(len(DECAYS)):
                for j in range(dimension_count):
                    vector_gradients[item, j] += state[k, j]
                    state[k, j] *= DECAYS[k]


@fastmath_kernel("contract", "reassoc")
def apply_adagrad(
    parameters: np.ndarray,
    accumulators: np.ndarray,
    gradients: np.ndarray,
    rows: np.ndarray,
    learning_rate: float,
    rate_factor: float,
) -> None:
    """Update `parameters[rows]` by `gradients`, with one accumulator for each row.

    Args:
        parameters: The matrix to update.
        accumulators: The summed mean squared gradient of each of its rows.
        gradients: One gradient for each of `rows`.
        rows: Distinct row indices.
        learning_rate: The base step size.
        rate_factor: The current factor of the schedule.
    """
    for index, row in enumerate(rows):
        squared_norm = np.float32(0)
        for j in range(gradients.shape[1]):
            squared_norm += gradients[index, j] * gradients[index, j]
        accumulators[row] += squared_norm / gradients.shape[1]
        step_size = np.float32(learning_rate * rate_factor / np.sqrt(accumulators[row]))
        for j in range(gradients.shape[1]):
            parameters[row, j] -= step_size * gradients[index, j]
