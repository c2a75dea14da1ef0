"""Incremental training of a `SequenceModel`, by sampled softmax and row-wise Adagrad."""

import numpy as np

from scorbench_models.data.histories import Histories
from scorbench_models.numerics.grouping import count_by_group, enumerate_segments
from scorbench_models.two_stage.temporal.sequence_gradients import (
    apply_adagrad,
    backpropagate_sums,
    convert_to_logit_gradients,
    project_gradients,
)
from scorbench_models.two_stage.temporal.sequence_model import (
    CONTEXT_LENGTH,
    DECAYS,
    INVERSE_TEMPERATURE,
    Segments,
    SequenceModel,
    normalize_rows,
    sum_item_vectors,
)

DIMENSION_COUNT = 128
HIDDEN_UNIT_COUNT = 64
INITIAL_DEVIATION = 0.3
SEGMENT_LENGTH = 8  # Consecutive targets share the sums of their context.
BATCH_SIZE = 512  # In targets, which are also the negative samples of the batch.
MIN_STEPS_PER_EPOCH = 16  # Small data gets smaller batches.
UNIFORM_SAMPLE_COUNT = 192  # Further negative samples.
MAX_EPOCHS = 3
TARGET_BUDGET = 2_000_000  # Larger data gets fewer epochs, down to one.
REPLAY_RATIO = 1.0  # An update trains on this many earlier targets for each new one.
DROPOUT_RATE = 0.1
BIAS_LEARNING_RATE = 0.1
ITEM_LEARNING_RATE = 0.5
NETWORK_LEARNING_RATE = 0.03
INITIAL_ACCUMULATOR = 0.01


class SequenceTrainer:
    """A trainer that continues one model on a growing set of events.

    Args:
        item_count: The number of items.
        event_count: The final number of events, which determines the number of epochs.
        exclude_seen: Whether the softmax leaves out the items of the user's earlier events.
        rng: The source of the initial weights and of all samples.
    """

    def __init__(
        self, item_count: int, event_count: int, exclude_seen: bool, rng: np.random.Generator
    ) -> None:
        self._exclude_seen = exclude_seen
        self._rng = rng
        self._epoch_count = float(np.clip(TARGET_BUDGET / event_count, 1, MAX_EPOCHS))
        input_count = len(DECAYS) * DIMENSION_COUNT
        mean_weights = np.tile(np.eye(DIMENSION_COUNT), (len(DECAYS), 1)) / len(DECAYS)
        hidden_weights = rng.normal(0, input_count**-0.5, (input_count, HIDDEN_UNIT_COUNT))
        parameters = (
            rng.normal(0, INITIAL_DEVIATION, (item_count, DIMENSION_COUNT)),
            np.zeros((item_count, 1)),
            np.hstack([mean_weights, hidden_weights]),
            rng.normal(0, 0.5 * HIDDEN_UNIT_COUNT**-0.5, (HIDDEN_UNIT_COUNT, DIMENSION_COUNT)),
        )
        self._model = SequenceModel(*(array.astype(np.float32) for array in parameters))
        self._accumulators = SequenceModel(
            *(np.full(len(array), INITIAL_ACCUMULATOR, np.float32) for array in parameters)
        )
        self._vector_gradients = np.zeros_like(self._model.item_vectors)
        # Each step slices its dropout mask from these, which is faster than drawing one.
        draws = rng.random(BATCH_SIZE * SEGMENT_LENGTH * input_count, np.float32)
        self._dropout_factors = (draws >= DROPOUT_RATE) / np.float32(1 - DROPOUT_RATE)
        self._bias_priors = np.zeros(item_count, np.float32)

    def update(
        self, histories: Histories, is_target: np.ndarray, is_new: np.ndarray
    ) -> SequenceModel:
        """Train on new events and a sample of the earlier ones, and return a copy of the model.

        Args:
            histories: All events so far.
            is_target: True for each event that is to be predicted from the events before it.
            is_new: True for each event that was not in the previous call.
        """
        item_count = histories.n_items
        degrees = count_by_group(histories.items[is_target], item_count)
        bias_priors = (0.5 * np.log(degrees + 0.5)).astype(np.float32)
        self._model.item_biases[:, 0] += bias_priors - self._bias_priors
        self._bias_priors = bias_priors
        targets = self._sample_segments(histories, is_new)
        target_counts = targets[:, 2] - targets[:, 1]
        batch_size = min(BATCH_SIZE, 1 + len(histories.items) // MIN_STEPS_PER_EPOCH)
        step_count = min(-(-int(target_counts.sum()) // batch_size), len(targets))
        # The log of the probability that an item is among the samples of a batch.
        target_shares = degrees / max(degrees.sum(), 1)
        uniform_miss_rate = (1 - 1 / item_count) ** UNIFORM_SAMPLE_COUNT
        miss_rates = (1 - target_shares) ** batch_size * uniform_miss_rate
        log_inclusions = np.log1p(-miss_rates).astype(np.float32)
        for step, batch in enumerate(np.array_split(targets, step_count) if step_count else []):
            rate_factor = min(1, 1.5 * (1 - step / step_count))
            self._take_step(histories, is_target, batch, log_inclusions, rate_factor)
        return SequenceModel(*(array.copy() for array in self._model))

    def _sample_segments(self, histories: Histories, is_new: np.ndarray) -> np.ndarray:
        """Return the row, first target and target stop of the segments of all epochs, shuffled."""
        new_counts = count_by_group(histories.rows[is_new], len(histories))
        first_targets = histories.indptr[:-1] + 1
        boundaries = np.maximum(histories.indptr[1:] - new_counts, first_targets)
        new_segments = _split_into_segments(boundaries, histories.indptr[1:])
        old_segments = _split_into_segments(
            first_targets, np.minimum(boundaries, histories.indptr[1:])
        )
        old_share = min(1, REPLAY_RATIO * new_counts.sum() / max((~is_new).sum(), 1))
        epochs = []
        for epoch in range(int(np.ceil(self._epoch_count))):
            is_replayed = self._rng.random(len(old_segments)) < old_share
            segments = self._rng.permutation(np.vstack([new_segments, old_segments[is_replayed]]))
            epochs.append(segments[: round(len(segments) * min(1, self._epoch_count - epoch))])
        return np.vstack(epochs)

    def _take_step(
        self,
        histories: Histories,
        is_target: np.ndarray,
        batch: np.ndarray,
        log_inclusions: np.ndarray,
        rate_factor: float,
    ) -> None:
        model = self._model
        history_starts = histories.indptr[batch[:, 0]]
        starts = batch[:, 1] - 1
        segments = Segments(
            np.maximum(history_starts, starts - CONTEXT_LENGTH), starts, batch[:, 2] - 1
        )
        lengths = segments.stops - starts
        target_positions = np.repeat(starts + 1, lengths) + enumerate_segments(lengths)
        target_items = histories.items[target_positions]
        uniform_items = self._rng.integers(histories.n_items, size=UNIFORM_SAMPLE_COUNT)
        slot_by_item = np.full(histories.n_items, -1, np.int32)
        slot_by_item[target_items] = 0
        slot_by_item[uniform_items] = 0
        sampled_items = np.flatnonzero(slot_by_item == 0)
        slot_by_item[sampled_items] = np.arange(len(sampled_items))

        sums = sum_item_vectors(model.item_vectors, histories.items, segments)
        offset = self._rng.integers(len(self._dropout_factors) - sums.size + 1)
        dropout_factors = self._dropout_factors[offset : offset + sums.size].reshape(sums.shape)
        sums *= dropout_factors
        positions, activations = model.run_forward_pass(sums)
        positions, position_scales = normalize_rows(positions)
        vectors, vector_scales = normalize_rows(model.item_vectors[sampled_items])
        weights = (INVERSE_TEMPERATURE * positions) @ vectors.T
        np.exp(weights, out=weights)
        convert_to_logit_gradients(
            weights,
            np.exp(model.item_biases[sampled_items, 0]),
            np.exp(-log_inclusions[sampled_items]),
            slot_by_item,
            histories.items,
            is_target,
            history_starts if self._exclude_seen else segments.stops,
            segments,
        )

        position_gradients = project_gradients(weights @ vectors, positions, position_scales)
        vector_gradients = project_gradients(weights.T @ positions, vectors, vector_scales)
        hidden_gradients = (position_gradients @ model.output_weights.T) * (activations > 0)
        projection_gradients = np.hstack([position_gradients, hidden_gradients])
        self._vector_gradients[sampled_items] = vector_gradients
        backpropagate_sums(
            projection_gradients @ model.input_weights.T * dropout_factors,
            histories.items,
            segments,
            self._vector_gradients,
            slot_by_item,
        )
        read_items = np.flatnonzero(slot_by_item >= 0)
        gradients = SequenceModel(
            item_vectors=self._vector_gradients[read_items],
            item_biases=weights.sum(axis=0)[:, None],
            input_weights=sums.T @ projection_gradients,
            output_weights=activations.T @ position_gradients,
        )
        self._vector_gradients[read_items] = 0
        rows = (read_items, sampled_items, np.arange(sums.shape[1]), np.arange(HIDDEN_UNIT_COUNT))
        rates = (
            ITEM_LEARNING_RATE,
            BIAS_LEARNING_RATE,
            NETWORK_LEARNING_RATE,
            NETWORK_LEARNING_RATE,
        )
        for arguments in zip(model, self._accumulators, gradients, rows, rates, strict=True):
            apply_adagrad(*arguments, rate_factor)


def _split_into_segments(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return the index, start and stop of consecutive pieces of each range of positions."""
    counts = -(-np.maximum(stops - starts, 0) // SEGMENT_LENGTH)
    rows = np.repeat(np.arange(len(starts)), counts)
    segment_starts = starts[rows] + SEGMENT_LENGTH * enumerate_segments(counts)
    return np.column_stack(
        [rows, segment_starts, np.minimum(segment_starts + SEGMENT_LENGTH, stops[rows])]
    )
