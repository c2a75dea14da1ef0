"""A user-based autoencoder whose train set is augmented with rating-inverted users."""

from dataclasses import dataclass
from typing import override

import numpy as np
from scipy import sparse

from scorbench_models.base.biases import DEFAULT_DAMPING
from scorbench_models.base.hyperparameters import MAX_DIMENSIONS, MAX_ITERATIONS, setting
from scorbench_models.baselines.adjacency import Adjacency
from scorbench_models.baselines.factors import (
    VECTORIZATION_FLAGS,
    FoldInFactorModel,
    compute_factor_bytes,
    initialize_factors,
)
from scorbench_models.baselines.fold_in import compute_residuals, fold_in_biases
from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.jit import fastmath_kernel


@dataclass(kw_only=True, eq=False)
class EnrichedAE(FoldInFactorModel):
    """A user-based autoencoder, trained on each user and on a mirrored user who rates `6 - r`.

    ```
    r = mean + b_u + b_i + decoder_i . relu(encoder x_u / sqrt(degree_u) + c)
    ```

    `x_u` contains the residuals of the user's ratings from the bias baseline. The mirrored user's
    biases are mirrored too, so their input is `-x_u`. The loss is the squared error on the observed
    ratings. This is a reimplementation from a description of the ER-SCoR paper's baseline.

    Args:
        dimensions: The number of hidden units.
        iterations: The number of epochs over the users and the mirrored users.
        step: The initial learning rate.
        decay: The factor by which the learning rate is multiplied after each epoch.
        penalty: The L2 regularization weight of an item's weights, applied at each update.
        dropout: The input dropout probability.
    """

    dimensions: int = setting(64, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(30, low=1, high=MAX_ITERATIONS)
    step: float = setting(0.01, above=0)
    decay: float = setting(0.92, above=0, high=1)
    penalty: float = setting(0.12, low=0)
    dropout: float = setting(0.4, low=0, below=1)

    @override
    def memory_needed(self, train: Ratings) -> int:
        return 60 * len(train) + 3 * compute_factor_bytes(train, self.dimensions)

    @override
    def learn(self, train: Ratings) -> None:
        rng = np.random.default_rng(self.seed)
        biases = self.fallback_
        residuals = (train.values - biases.score(train.users, train.items)).astype(np.float32)
        residuals_by_user = Adjacency.from_edges(train.users, train.items, residuals)
        # Without this normalization, users with many ratings would dominate the hidden layer.
        input_scales = (train.user_degrees**-0.5).astype(np.float32)
        scaled_residuals = residuals * input_scales[train.users]
        inputs = sparse.csr_array((scaled_residuals, (train.users, train.items)))
        encoder = initialize_factors(rng, 0.05, train.n_items, self.dimensions)
        decoder = initialize_factors(rng, 0.05, train.n_items, self.dimensions)
        hidden_biases = np.zeros(self.dimensions, dtype=np.float32)
        self.encoder_ = encoder
        self.hidden_biases_ = hidden_biases
        for epoch in range(self.iterations):
            _run_sgd_epoch(
                rng.permutation(2 * train.n_users),
                *residuals_by_user,
                input_scales / np.float32(1 - self.dropout),
                rng.random((2, len(train)), dtype=np.float32) >= self.dropout,
                (encoder, hidden_biases, decoder),
                np.float32(self.step * self.decay**epoch),
                np.float32(self.penalty),
            )
            activations = self._encode_inputs(inputs)
            self.store_factors(activations, decoder, biases.mean + biases.users, biases.items)
            self.end_iteration(epoch + 1)

    @override
    def fold_in_users(self, ratings: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        biases = fold_in_biases(self.fallback_, ratings, DEFAULT_DAMPING)
        if not hasattr(self, "encoder_"):
            self._recover_encoder()
        activations = self._encode_inputs(_scale_inputs(compute_residuals(biases, ratings)))
        return activations, biases.mean + biases.users

    def _encode_inputs(self, inputs: sparse.csr_array) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.maximum(inputs @ self.encoder_ + self.hidden_biases_, 0)

    def _recover_encoder(self) -> None:
        """Repeat the seeded fit, because files of format version 2 do not contain the encoder."""
        refitted_model = self.with_settings().fit(self.train_)
        self.hidden_biases_ = refitted_model.hidden_biases_
        self.encoder_ = refitted_model.encoder_


def _scale_inputs(residuals: sparse.csr_array) -> sparse.csr_array:
    """Return `residuals` in float32, with each row divided by the square root of its degree."""
    input_scales = np.maximum(np.diff(residuals.indptr), 1) ** -0.5
    return (sparse.diags_array(input_scales) @ residuals).astype(np.float32)


@fastmath_kernel(*VECTORIZATION_FLAGS)
def _run_sgd_epoch(
    sample_order: np.ndarray,
    indptr: np.ndarray,
    item_indices: np.ndarray,
    residuals: np.ndarray,
    input_scales: np.ndarray,
    input_mask: np.ndarray,
    parameters: tuple[np.ndarray, np.ndarray, np.ndarray],
    learning_rate: np.float32,
    regularization: np.float32,
) -> None:
    """Update `parameters` in place, with one gradient step per element of `sample_order`.

    Sample 2u is user u, and sample 2u + 1 is the mirrored user.
    """
    encoder, hidden_biases, decoder = parameters
    unit_count = len(hidden_biases)
    shrink_factor = np.float32(1 - learning_rate * regularization)
    activations = np.empty(unit_count, np.float32)
    hidden_deltas = np.empty(unit_count, np.float32)
    for sample in sample_order:
        user, is_mirrored = divmod(sample, 2)
        sign = np.float32(1 - 2 * is_mirrored)
        entries = np.arange(indptr[user], indptr[user + 1])
        input_entries = entries[input_mask[is_mirrored, indptr[user] : indptr[user + 1]]]

        # Encode the inputs.
        for unit in range(unit_count):
            activations[unit] = hidden_biases[unit]
            hidden_deltas[unit] = 0
        for entry in input_entries:
            weights = encoder[item_indices[entry]]
            input_value = sign * input_scales[user] * residuals[entry]
            for unit in range(unit_count):
                activations[unit] += input_value * weights[unit]
        for unit in range(unit_count):
            activations[unit] = max(activations[unit], np.float32(0))

        # Decode each observed rating, and update the decoder.
        for entry in entries:
            weights = decoder[item_indices[entry]]
            reconstruction = np.float32(0)
            for unit in range(unit_count):
                reconstruction += weights[unit] * activations[unit]
            output_delta = learning_rate * (sign * residuals[entry] - reconstruction)
            for unit in range(unit_count):
                hidden_deltas[unit] += output_delta * weights[unit]
                weights[unit] = shrink_factor * weights[unit] + output_delta * activations[unit]

        # Backpropagate through the ReLU, and update the encoder.
        for unit in range(unit_count):
            hidden_deltas[unit] *= activations[unit] > 0
            hidden_biases[unit] += hidden_deltas[unit] / len(entries)
        for entry in input_entries:
            weights = encoder[item_indices[entry]]
            input_value = sign * input_scales[user] * residuals[entry]
            for unit in range(unit_count):
                weights[unit] = shrink_factor * weights[unit] + input_value * hidden_deltas[unit]
