"""A softmax model of the next item, from exponentially decayed sums of item vectors."""

from typing import NamedTuple

import numpy as np

from scorbench_models.base.fitted_state import validate_array
from scorbench_models.data.histories import Histories
from scorbench_models.numerics.jit import fastmath_kernel

# Each sum of item vectors decays by one of these factors per event. 0 selects the last item.
DECAYS = np.array([0, 0.7, 0.95], np.float32)
CONTEXT_LENGTH = 48  # The number of earlier events that a prediction reads, at least.
# Earlier events x decays: the factors that give a sum of independent vectors the norm of one.
SUM_SCALES = (
    np.cumsum(DECAYS ** (2 * np.arange(CONTEXT_LENGTH + 1, dtype=np.float32))[:, None], 0) ** -0.5
)
INVERSE_TEMPERATURE = np.float32(12)  # Multiplies the cosine similarities in the softmax.


class Segments(NamedTuple):
    """Ranges of event positions, each within one history.

    Attributes:
        context_starts: The first event that is read.
        starts: The first event after which the next item is predicted.
        stops: The exclusive end of the events after which the next item is predicted.
    """

    context_starts: np.ndarray
    starts: np.ndarray
    stops: np.ndarray


class SequenceModel(NamedTuple):
    """A model in which the user is a point on the items' sphere that moves with each event.

    ```
    x        = the sums of the history's item vectors, one for each of DECAYS
    [y, z]   = x @ input_weights
    position = y + relu(z) @ output_weights
    logit    = INVERSE_TEMPERATURE * cos(position, item vector) + item bias
    ```

    Attributes:
        item_vectors: Items x dimensions.
        item_biases: Items x 1.
        input_weights: (Decays * dimensions) x (dimensions + hidden units).
        output_weights: Hidden units x dimensions.
    """

    item_vectors: np.ndarray
    item_biases: np.ndarray
    input_weights: np.ndarray
    output_weights: np.ndarray

    def run_forward_pass(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the unnormalized positions and the hidden activations.

        Args:
            sums: The result of `sum_item_vectors`.
        """
        dimension_count = self.item_vectors.shape[1]
        projections = sums @ self.input_weights
        activations = np.maximum(projections[:, dimension_count:], 0)
        return projections[:, :dimension_count] + activations @ self.output_weights, activations

    def compute_positions(self, histories: Histories) -> np.ndarray:
        """Return the unit vector of each history after its last event.

        Args:
            histories: Histories with at least one event each.
        """
        stops = histories.indptr[1:]
        context_starts = np.maximum(histories.indptr[:-1], stops - 1 - CONTEXT_LENGTH)
        segments = Segments(context_starts, stops - 1, stops)
        sums = sum_item_vectors(self.item_vectors, histories.items, segments)
        return normalize_rows(self.run_forward_pass(sums)[0])[0]

    def validate_arrays(self, item_count: int) -> None:
        """Raise `ValueError` if the dtypes or shapes of the arrays are inconsistent.

        Args:
            item_count: The number of items in the train set.
        """
        unit_count, dimension_count = self.output_weights.shape
        input_shape = (len(DECAYS) * dimension_count, dimension_count + unit_count)
        validate_array("item_vectors", self.item_vectors, np.float32, item_count, dimension_count)
        validate_array("item_biases", self.item_biases, np.float32, item_count, 1)
        validate_array("input_weights", self.input_weights, np.float32, *input_shape)


def normalize_rows(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return unit vectors, and the inverse norms as a column.

    Args:
        vectors: One vector per row.
    """
    inverse_norms = (np.vecdot(vectors, vectors)[:, None] + np.float32(1e-12)) ** -0.5
    return vectors * inverse_norms, inverse_norms


@fastmath_kernel("contract")
def sum_item_vectors(item_vectors: np.ndarray, items: np.ndarray, segments: Segments) -> np.ndarray:
    """Return one row of concatenated decayed sums for each predicting position of `segments`.

    Args:
        item_vectors: Items x dimensions.
        items: The item index of each event.
        segments: The ranges of events.
    """
    dimension_count = item_vectors.shape[1]
    row_count = (segments.stops - segments.starts).sum()
    sums = np.empty((row_count, len(DECAYS), dimension_count), np.float32)
    state = np.empty((len(DECAYS), dimension_count), np.float32)
    row = 0
    for segment in range(len(segments.starts)):
        state[:] = 0
        context_start = segments.context_starts[segment]
        for position in range(context_start, segments.stops[segment]):
            item = items[position]
            for k in range(len(DECAYS)):
                for j in range(dimension_count):
                    state[k, j] = DECAYS[k] * state[k, j] + item_vectors[item, j]
            if position >= segments.starts[segment]:
                for k in range(len(DECAYS)):
                    scale = SUM_SCALES[min(position - context_start, CONTEXT_LENGTH), k]
                    for j in range(dimension_count):
                        sums[row, k, j] = scale * state[k, j]
                row += 1
    return sums.reshape(row_count, len(DECAYS) * dimension_count)
