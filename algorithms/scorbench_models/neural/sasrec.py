"""SASRec, a transformer that predicts the next item."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import override

import numpy as np

from scorbench_models.base.hyperparameters import MAX_DIMENSIONS, MAX_ITERATIONS, setting
from scorbench_models.base.sequential import SequentialRecommender
from scorbench_models.baselines.temporal import count_events
from scorbench_models.data.histories import Histories
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings
from scorbench_models.neural.backends import NUMPY_BACKEND, Array, Backend, TorchBackend
from scorbench_models.neural.model import BYTES_PER_WEIGHT, NeuralModel
from scorbench_models.neural.transformer import (
    TransformerWeights,
    encode_sequences,
    initialize_transformer,
)
from scorbench_models.numerics.grouping import enumerate_segments
from scorbench_models.runtime.threads import split_into_chunks

BYTES_PER_EVENT = 128  # For the histories, and their shuffled copy.
SCORED_EVENTS_PER_CHUNK = 2048  # The activations of a chunk stay in the CPU cache.


@dataclass(kw_only=True, eq=False)
class SASRec(SequentialRecommender, NeuralModel):
    """SASRec (Kang and McAuley 2018), with cosine logits and a softmax loss.

    ```
    state = causal transformer over the user's latest positive events, at the last one
    score = cosine(state, item embedding) / temperature
    ```

    One pass of the encoder predicts the successor of every event in a sequence. The loss is the
    cross-entropy over the batch's targets and a uniform sample of items, corrected for the
    sampling. There is one attention head, as in the paper. Timestamps only order the events.

    Args:
        dimensions: The embedding size.
        blocks: The number of self-attention blocks.
        max_length: The number of latest events that a score depends on. Training uses all events.
        temperature: The divisor of the cosines.
        negatives: The number of items that are sampled for each batch. With at least the number
            of items, the softmax is exact.
        batch_size: The approximate number of events per batch.
    """

    iterations: int = setting(25, low=1, high=MAX_ITERATIONS)
    step: float = setting(0.003, above=0)
    dropout: float = setting(0.4, low=0, below=1)
    dimensions: int = setting(64, low=1, high=MAX_DIMENSIONS)
    blocks: int = setting(2, low=1, high=64)
    max_length: int = setting(50, low=1, high=4096)
    temperature: float = setting(0.07, above=0)
    negatives: int = setting(512, low=1)
    batch_size: int = setting(1024, low=1)

    fit_cost = 1200
    _memory_hint = "Decrease the hyperparameter dimensions, batch_size or max_length."

    @override
    def memory_needed(self, train: Ratings) -> int:
        weight_count = self.dimensions * (train.n_items + 6 * self.blocks * self.dimensions)
        event_count = count_events(train)
        batch_size = max(min(self.batch_size, event_count), self.max_length)
        candidate_count = min(train.n_items, batch_size + self.negatives)
        block_width = 20 * self.dimensions + 4 * self.max_length
        activation_count = batch_size * (4 * candidate_count + self.blocks * block_width)
        return (
            BYTES_PER_WEIGHT * weight_count + 4 * activation_count + BYTES_PER_EVENT * event_count
        )

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        histories = self._select_positive_events(queries.histories)
        lengths = np.minimum(histories.lengths, self.max_length)
        final_states = np.zeros((len(queries), self.dimensions), np.float32)
        # Histories of equal length are encoded together, so that none is padded.
        for length in np.unique(lengths[lengths > 0]).tolist():
            rows = np.flatnonzero(lengths == length)
            for chunk in split_into_chunks(len(rows), max(SCORED_EVENTS_PER_CHUNK // length, 1)):
                positions = np.arange(length)[None]
                items = histories.items[
                    histories.indptr[rows[chunk] + 1, None] - length + positions
                ]
                states = encode_sequences(NUMPY_BACKEND, self.weights_, items, positions)
                final_states[rows[chunk]] = states[:, -1]
        return self._compute_logits(NUMPY_BACKEND, final_states, self.weights_.item_embeddings)

    @override
    def _prepare_training_data(self, train: Ratings) -> Histories:
        self.build_feedback_matrix(train)
        return self._select_positive_events(train.histories)

    @override
    def _initialize_weights(self, rng: np.random.Generator) -> TransformerWeights:
        return initialize_transformer(
            rng, self.train_.n_items, self.max_length, self.dimensions, self.blocks
        )

    @override
    def _generate_losses(
        self,
        backend: TorchBackend,
        weights: TransformerWeights,
        training_data: Histories,
        rng: np.random.Generator,
    ) -> Iterator[Array]:
        from torch.nn.functional import cross_entropy

        items, positions, targets = pack_histories(training_data, self.max_length, rng)
        if not targets.size:
            return
        item_count = training_data.n_items
        target_shares = np.bincount(targets.ravel(), minlength=item_count) / targets.size
        batch_count = min(-(-targets.size // self.batch_size), len(targets))
        for rows in np.array_split(rng.permutation(len(targets)), batch_count):
            batch_targets = targets[rows].ravel()
            candidates, log_probabilities = sample_candidates(
                batch_targets, target_shares, self.negatives, rng
            )
            states = encode_sequences(backend, weights, items[rows], positions[rows])
            embeddings = backend.take_rows(weights.item_embeddings, candidates)
            logits = self._compute_logits(backend, states.flatten(end_dim=1), embeddings)
            logits -= backend.convert(log_probabilities)
            yield cross_entropy(logits, backend.convert(np.searchsorted(candidates, batch_targets)))

    def _select_positive_events(self, histories: Histories) -> Histories:
        return histories.filter_events(histories.values >= self.min_positive_value_)

    def _compute_logits(self, backend: Backend, states: Array, item_embeddings: Array) -> Array:
        return backend.normalize(states) / self.temperature @ backend.normalize(item_embeddings).T


def pack_histories(
    histories: Histories, max_length: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Concatenate the histories in random order, and cut them into rows of equal length.

    No row is padded. A history that continues in the next row starts there as a new sequence, so
    each epoch crops it differently. The transitions after the last full row are dropped.

    Args:
        histories: The training events.
        max_length: The length of a row, unless there are fewer transitions.
        rng: The random number generator.

    Returns:
        Three arrays of equal shape: each event's item, its index within its sequence, and the
        next item of the same history.
    """
    shuffled = histories.take(rng.permutation(len(histories)))
    history_positions = enumerate_segments(shuffled.lengths)
    successors = np.flatnonzero(history_positions > 0)
    length = max(min(max_length, len(successors)), 1)
    target_indices = successors[: len(successors) // length * length].reshape(-1, length)
    positions = np.minimum(history_positions[target_indices] - 1, np.arange(length))
    return shuffled.items[target_indices - 1], positions, shuffled.items[target_indices]


def sample_candidates(
    targets: np.ndarray, target_shares: np.ndarray, negative_count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Select the items over which a batch's softmax is computed: its targets and a uniform sample.

    Args:
        targets: The target item of each event of the batch.
        target_shares: Each item's share of all targets.
        negative_count: The size of the sample. If it is at least the item count, all are selected.
        rng: The random number generator.

    Returns:
        The sorted item indices, and the log of the probability that a batch selects each.
        Subtracting it from the logits corrects for the sampling.
    """
    item_count = len(target_shares)
    sample_size = min(negative_count, item_count)
    candidates = np.union1d(targets, rng.choice(item_count, sample_size, replace=False))
    non_target_probabilities = (1 - target_shares[candidates]) ** len(targets)
    probabilities = 1 - (1 - sample_size / item_count) * non_target_probabilities
    return candidates, np.log(probabilities).astype(np.float32)
