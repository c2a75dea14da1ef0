"""SASRec's encoder: a causal transformer over item embeddings."""

from typing import NamedTuple

import numpy as np

from scorbench_models.neural.backends import Array, Backend
from scorbench_models.neural.model import draw_weights

INIT_STD = 0.02


class TransformerWeights(NamedTuple):
    """The weights of the encoder, for embeddings of size d. A matrix multiplies from the right.

    Attributes:
        item_embeddings: An items x d matrix, which both the input and the output use.
        position_embeddings: A positions x d matrix.
        attention_weights: For each block, the d x d query, key, value and output projections.
        feedforward_weights: For each block, the d x d matrices of two layers.
        feedforward_biases: For each block, the biases of those layers.
        norm_gains: The gains of the layer normalizations: two per block, and that of the output.
        norm_biases: Their biases.
    """

    item_embeddings: Array
    position_embeddings: Array
    attention_weights: Array
    feedforward_weights: Array
    feedforward_biases: Array
    norm_gains: Array
    norm_biases: Array


def initialize_transformer(
    rng: np.random.Generator, item_count: int, max_length: int, dimensions: int, block_count: int
) -> TransformerWeights:
    """Return the initial weights, as NumPy arrays.

    Args:
        rng: The random number generator.
        item_count: The number of items.
        max_length: The number of positions.
        dimensions: The embedding size.
        block_count: The number of self-attention blocks.
    """
    return TransformerWeights(
        item_embeddings=draw_weights(rng, INIT_STD, item_count, dimensions),
        position_embeddings=draw_weights(rng, INIT_STD, max_length, dimensions),
        attention_weights=draw_weights(rng, INIT_STD, block_count, 4, dimensions, dimensions),
        feedforward_weights=draw_weights(rng, INIT_STD, block_count, 2, dimensions, dimensions),
        feedforward_biases=np.zeros((block_count, 2, dimensions), np.float32),
        norm_gains=np.ones((2 * block_count + 1, dimensions), np.float32),
        norm_biases=np.zeros((2 * block_count + 1, dimensions), np.float32),
    )


def encode_sequences(
    backend: Backend, weights: TransformerWeights, items: np.ndarray, positions: np.ndarray
) -> Array:
    """Return a rows x length x d array: the state after each event, given the events before it.

    Args:
        backend: The backend of `weights`.
        weights: The encoder's weights.
        items: A rows x length array of item indices. A row may contain several sequences.
        positions: The index of each event within its sequence.
    """
    dimensions = weights.item_embeddings.shape[1]
    mask = backend.convert(_build_attention_mask(positions))
    norms = zip(weights.norm_gains, weights.norm_biases, strict=True)
    states = backend.take_rows(weights.item_embeddings, items) * dimensions**0.5
    states = states + backend.take_rows(weights.position_embeddings, positions)
    states = backend.apply_dropout(states)
    for projections, layers, biases in zip(
        weights.attention_weights,
        weights.feedforward_weights,
        weights.feedforward_biases,
        strict=True,
    ):
        query_weights, key_weights, value_weights, output_weights = projections
        inputs = backend.apply_layer_norm(states, *next(norms))
        # With one head, the four projections reduce to two products.
        queries = inputs @ (query_weights @ key_weights.T / dimensions**0.5)
        attention = backend.apply_dropout(backend.softmax(queries @ inputs.mT + mask))
        states = states + backend.apply_dropout(
            attention @ inputs @ (value_weights @ output_weights)
        )

        inputs = backend.apply_layer_norm(states, *next(norms))
        activations = backend.apply_dropout(backend.relu(inputs @ layers[0] + biases[0]))
        states = states + backend.apply_dropout(activations @ layers[1] + biases[1])
    return backend.apply_layer_norm(states, *next(norms))


def _build_attention_mask(positions: np.ndarray) -> np.ndarray:
    """Return 0 where event i may attend to event j of its row, and negative infinity elsewhere."""
    columns = np.arange(positions.shape[1])
    distances = columns[:, None] - columns
    is_visible = (distances >= 0) & (distances <= positions[:, :, None])
    return np.where(is_visible, np.float32(0), np.float32(-np.inf))
