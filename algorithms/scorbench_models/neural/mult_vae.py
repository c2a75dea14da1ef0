"""Mult-VAE, a variational autoencoder with a multinomial likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, override

import numpy as np
from scipy import sparse

from scorbench_models.base.hyperparameters import MAX_DIMENSIONS, MAX_ITERATIONS, setting
from scorbench_models.base.option_validation import InvalidOptionError
from scorbench_models.base.query_scoring import score_query_pairs
from scorbench_models.baselines.positive_feedback import BYTES_PER_RATING
from scorbench_models.data.queries import Queries, build_queries
from scorbench_models.data.ratings import Ratings
from scorbench_models.neural.backends import NUMPY_BACKEND, Array, Backend, TorchBackend
from scorbench_models.neural.model import BYTES_PER_WEIGHT, NeuralModel, draw_weights

INITIAL_LOG_VARIANCE = -1
MASKED_LOGIT = -1e4  # It is finite, because a user may have every item.


class AutoencoderWeights(NamedTuple):
    """The weights of the four layers, with h hidden units and d latent dimensions.

    Attributes:
        input_biases: The biases of the encoder's hidden layer.
        latent_weights: An h x 2d matrix, for the latent means and then their log variances.
        latent_biases: The biases of those 2d outputs.
        decoder_weights: A d x h matrix.
        decoder_biases: The biases of the decoder's hidden layer.
        item_embeddings: The items x h matrix of both the input and the output layer.
        item_biases: The biases of the output layer.
    """

    input_biases: Array
    latent_weights: Array
    latent_biases: Array
    decoder_weights: Array
    decoder_biases: Array
    item_embeddings: Array
    item_biases: Array


@dataclass(kw_only=True, eq=False)
class MultVAE(NeuralModel):
    """Mult-VAE (Liang et al. 2018): an autoencoder of each user's positive items.

    ```
    mean, log variance = encoder(dropout(x / |x|))
    loss = -x . log softmax(decoder(z)) + kl_weight d KL(N(mean, variance) || N(0, I))
    scores = decoder(mean)
    ```

    `x` is the user's binary row of positive feedback, `d` is their degree divided by the mean
    degree, and `z` is drawn from `N(mean, variance)`. The encoder and the decoder each have one
    tanh layer. Unlike in the paper, they share their item weights, and the KL weight is
    proportional to `d` instead of being annealed.

    Args:
        dimensions: The size of the latent vector.
        hidden_units: The size of each tanh layer.
        kl_weight: The weight of the KL divergence, which the paper calls beta.
        activity_discount: Each user's loss is weighted by `d^-activity_discount`. The paper has 0.
        masked_loss: Whether the loss predicts only the items that dropout removed, from among those
            that are not in the input. False reconstructs all of `x`, as in the paper.
        batch_size: The maximum number of users per batch.
    """

    iterations: int = setting(60, low=1, high=MAX_ITERATIONS)
    step: float = setting(0.003, above=0)
    dropout: float = setting(0.3, low=0, below=1)
    dimensions: int = setting(400, low=1, high=MAX_DIMENSIONS)
    hidden_units: int = setting(400, low=1, high=MAX_DIMENSIONS)
    kl_weight: float = setting(0.4, low=0)
    activity_discount: float = setting(0.25, low=0, high=2)
    masked_loss: bool = setting(True)
    batch_size: int = setting(128, low=1)

    fit_cost = 300
    _memory_hint = "Decrease the hyperparameter hidden_units or batch_size."

    @override
    def memory_needed(self, train: Ratings) -> int:
        weight_count = self.hidden_units * (train.n_items + 3 * self.dimensions)
        logit_count = min(self.batch_size, train.n_users) * train.n_items
        return BYTES_PER_WEIGHT * (weight_count + logit_count) + BYTES_PER_RATING * len(train)

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return score_query_pairs(self, users, items)

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        return self.score_queries(build_queries(self.train_, users))

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        feedback = self.convert_to_feedback(queries.histories.to_matrix())
        means, _ = self._encode(NUMPY_BACKEND, self.weights_, feedback)
        return _decode(NUMPY_BACKEND, self.weights_, means)

    @override
    def _prepare_training_data(self, train: Ratings) -> sparse.csr_matrix:
        return self.build_feedback_matrix(train)[~self.has_no_positives_]

    @override
    def _initialize_weights(self, rng: np.random.Generator) -> AutoencoderWeights:
        def draw_layer(row_count: int, column_count: int) -> np.ndarray:
            glorot_std = (2 / (row_count + column_count)) ** 0.5
            return draw_weights(rng, glorot_std, row_count, column_count)

        item_count = self.train_.n_items
        return AutoencoderWeights(
            input_biases=np.zeros(self.hidden_units, np.float32),
            latent_weights=draw_layer(self.hidden_units, 2 * self.dimensions),
            latent_biases=np.repeat(
                np.array([0, INITIAL_LOG_VARIANCE], np.float32), self.dimensions
            ),
            decoder_weights=draw_layer(self.dimensions, self.hidden_units),
            decoder_biases=np.zeros(self.hidden_units, np.float32),
            item_embeddings=draw_layer(item_count, self.hidden_units),
            item_biases=np.log1p(self.popularity_, dtype=np.float32),
        )

    @override
    def _generate_losses(
        self,
        backend: TorchBackend,
        weights: AutoencoderWeights,
        training_data: sparse.csr_matrix,
        rng: np.random.Generator,
    ) -> Iterator[Array]:
        user_count = training_data.shape[0]
        relative_degrees = np.diff(training_data.indptr) / (training_data.nnz / user_count)
        relative_degrees = relative_degrees.astype(np.float32)
        for rows in np.array_split(rng.permutation(user_count), -(-user_count // self.batch_size)):
            feedback = training_data[rows]
            is_input = rng.random(feedback.nnz) >= self.dropout
            input_scales = is_input / (1 - self.dropout)
            means, log_variances = self._encode(backend, weights, feedback, input_scales)
            noise = backend.convert(draw_weights(rng, 1, len(rows), self.dimensions))
            logits = _decode(backend, weights, means + noise * (log_variances / 2).exp())
            log_likelihoods = self._compute_log_likelihoods(backend, logits, feedback, is_input)
            kl_divergences = (means**2 + log_variances.exp() - log_variances - 1).sum(dim=1) / 2
            degrees = backend.convert(relative_degrees[rows])
            losses = self.kl_weight * degrees * kl_divergences - log_likelihoods
            yield (losses * degrees**-self.activity_discount).mean()

    def _compute_log_likelihoods(
        self,
        backend: TorchBackend,
        logits: Array,
        feedback: sparse.csr_matrix,
        is_input: np.ndarray,
    ) -> Array:
        """Return the log likelihood of each row of `feedback`. This modifies `logits`."""
        entries = np.array(feedback.tocoo().coords, dtype=np.int64)
        target_weight = 1.0
        if self.masked_loss:
            logits[tuple(backend.convert(entries[:, is_input]))] = MASKED_LOGIT
            entries = entries[:, ~is_input]
            target_weight = 1 / self.dropout
        rows, items = backend.convert(entries)
        log_probabilities = logits.log_softmax(dim=1)[rows, items]
        return target_weight * logits.new_zeros(len(logits)).index_add(0, rows, log_probabilities)

    def _encode(
        self,
        backend: Backend,
        weights: AutoencoderWeights,
        feedback: sparse.csr_matrix,
        input_scales: np.ndarray | float = 1.0,
    ) -> tuple[Array, Array]:
        """Return the latent means and log variances of the rows of the binary `feedback`."""
        degrees = np.diff(feedback.indptr)
        inputs = np.repeat(np.maximum(degrees, 1) ** -0.5, degrees) * input_scales
        sums = backend.multiply_sparse(
            feedback, backend.convert(inputs.astype(np.float32)), weights.item_embeddings
        )
        hidden = backend.tanh(sums + weights.input_biases)
        outputs = hidden @ weights.latent_weights + weights.latent_biases
        return outputs[:, : self.dimensions], outputs[:, self.dimensions :]

    @override
    def _validate_configuration(self) -> None:
        if self.masked_loss and not self.dropout:
            raise InvalidOptionError(
                f"{type(self).__name__}: dropout", "above 0 if masked_loss is true", self.dropout
            )
        super()._validate_configuration()


def _decode(backend: Backend, weights: AutoencoderWeights, latent_vectors: Array) -> Array:
    """Return the logits of all items."""
    hidden = backend.tanh(latent_vectors @ weights.decoder_weights + weights.decoder_biases)
    return hidden @ weights.item_embeddings.T + weights.item_biases
