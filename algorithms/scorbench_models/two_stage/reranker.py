"""The second stage: a small neural network with a softmax over each user's candidates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scorbench_models.base.fitted_state import validate_array
from scorbench_models.numerics.jit import fastmath_kernel
from scorbench_models.runtime.errors import InputError
from scorbench_models.runtime.threads import ThreadPool

HIDDEN_UNIT_COUNT = 64
BATCH_SIZE = 32  # In candidate lists.
MAX_STEPS = 1200
MAX_EPOCHS = 8
LEARNING_RATE = 0.02
ADAM_BETA_1 = 0.9
ADAM_BETA_2 = 0.99
ADAM_EPSILON = 1e-8
WHITENING_DAMPING = 1.0  # Added to each eigenvalue of the feature correlation matrix.
MAX_Z_SCORE = 8.0  # Clips the standardized features of out-of-distribution users.


class Regularization(NamedTuple):
    """The options that limit the variance of a reranker.

    Attributes:
        ensemble_size: The number of networks. Their mean varies less than one wider network.
        weight_decay: The decoupled weight decay, relative to the learning rate.
    """

    ensemble_size: int
    weight_decay: float


DEFAULT_REGULARIZATION = Regularization(ensemble_size=2, weight_decay=0.5)


class TrainingLists(NamedTuple):
    """Labeled candidate lists.

    Attributes:
        features: Lists x candidates x features.
        is_eligible: Lists x candidates. False where history items pad a list.
        is_target: Lists x candidates. True for the held-out interactions.
    """

    features: np.ndarray
    is_eligible: np.ndarray
    is_target: np.ndarray


class Reranker(NamedTuple):
    """A network with one hidden layer that adds a residual to the log retrieval score.

    ```
    x             = (features - feature_means) * feature_scales
    residual      = x @ linear_weights + relu(x @ hidden_weights + hidden_biases) @ output_weights
    probabilities = softmax(features[0] + residual_weight * residual)
    ```

    The residual of an untrained network is zero, so it preserves the retrieval order.

    Attributes:
        feature_means: The mean of each feature.
        feature_scales: The inverse standard deviation of each feature, or 0 if it is constant.
        hidden_weights: Features x hidden units.
        hidden_biases: One bias per hidden unit.
        output_weights: One weight per hidden unit.
        linear_weights: The skip connection, one weight per feature.
    """

    feature_means: np.ndarray
    feature_scales: np.ndarray
    hidden_weights: np.ndarray
    hidden_biases: np.ndarray
    output_weights: np.ndarray
    linear_weights: np.ndarray

    @classmethod
    def fit(
        cls,
        training_lists: TrainingLists,
        rng: np.random.Generator,
        thread_pool: ThreadPool,
        regularization: Regularization = DEFAULT_REGULARIZATION,
    ) -> Reranker:
        """Train independent networks, and return their mean as one wider network.

        Args:
            training_lists: The labeled candidate lists.
            rng: The parent of the networks' generators.
            thread_pool: The threads that train one network each.
            regularization: The number of networks, and their weight decay.
        """
        networks = thread_pool.map(
            lambda network_rng: _train_network(
                training_lists, regularization.weight_decay, network_rng
            ),
            rng.spawn(regularization.ensemble_size),
        )
        output_weights = np.hstack([network.output_weights for network in networks])
        return cls(
            feature_means=networks[0].feature_means,
            feature_scales=networks[0].feature_scales,
            hidden_weights=np.hstack([network.hidden_weights for network in networks]),
            hidden_biases=np.hstack([network.hidden_biases for network in networks]),
            output_weights=output_weights / len(networks),
            linear_weights=np.mean([network.linear_weights for network in networks], axis=0),
        )

    def validate_arrays(self) -> None:
        """Raise `ValueError` if the dtypes or shapes of the weight arrays are inconsistent."""
        feature_count = len(self.feature_means)
        unit_count = len(self.output_weights)
        validate_array("feature_means", self.feature_means, np.float32, feature_count)
        validate_array("feature_scales", self.feature_scales, np.float32, feature_count)
        validate_array("hidden_weights", self.hidden_weights, np.float32, feature_count, unit_count)
        validate_array("hidden_biases", self.hidden_biases, np.float32, unit_count)
        validate_array("output_weights", self.output_weights, np.float32, unit_count)
        validate_array("linear_weights", self.linear_weights, np.float32, feature_count)

    def predict_probabilities(
        self, features: np.ndarray, is_eligible: np.ndarray, residual_weight: float = 1.0
    ) -> np.ndarray:
        """Return users x candidates probabilities.

        Args:
            features: Users x candidates x features.
            is_eligible: Users x candidates. False for the candidates to mask.
            residual_weight: The scale of the network's output.

        Raises:
            InputError: The network was trained on a different number of features.
        """
        if features.shape[2] != len(self.feature_means):
            raise InputError(
                f"The model is corrupt: the reranker has {len(self.feature_means)} input features, "
                f"expected {features.shape[2]}."
            )
        return np.array(
            [
                _run_forward_pass(self, list_features, is_list_eligible, residual_weight)[2]
                for list_features, is_list_eligible in zip(features, is_eligible, strict=True)
            ]
        )


def _train_network(
    training_lists: TrainingLists, weight_decay: float, rng: np.random.Generator
) -> Reranker:
    """Maximize the likelihood of `training_lists` by Adam with decoupled weight decay.

    The features are strongly correlated, so the optimizer works on weights of whitened features.
    """
    features, is_eligible, is_target = training_lists
    list_count, _, feature_count = features.shape
    stride = 1 + list_count // 1000
    means, scales, whitening_matrix = _fit_standardization(
        features[::stride][is_eligible[::stride]]
    )
    parameters = [
        rng.normal(0, 0.5 / feature_count**0.5, (feature_count, HIDDEN_UNIT_COUNT)).astype(
            np.float32
        ),
        np.zeros(HIDDEN_UNIT_COUNT, np.float32),
        np.zeros(HIDDEN_UNIT_COUNT, np.float32),
        np.zeros(feature_count, np.float32),
    ]

    def apply_whitening(arrays: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        """Multiply the hidden and linear weights in `arrays` by the whitening matrix.

        The matrix is symmetric, so this maps both parameters to weights and gradients back.
        """
        hidden_weights, hidden_biases, output_weights, linear_weights = arrays
        return (
            whitening_matrix @ hidden_weights,
            hidden_biases,
            output_weights,
            whitening_matrix @ linear_weights,
        )

    first_moments = [np.zeros_like(parameter) for parameter in parameters]
    second_moments = [np.zeros_like(parameter) for parameter in parameters]
    step_count = min(MAX_STEPS, MAX_EPOCHS * list_count // BATCH_SIZE)
    for step in range(1, step_count + 1):
        batch_indices = rng.integers(list_count, size=BATCH_SIZE)
        network = Reranker(means, scales, *apply_whitening(parameters))
        gradients = apply_whitening(
            _compute_gradients(network, features, is_eligible, is_target, batch_indices)
        )
        learning_rate = LEARNING_RATE * (1 - step / step_count)
        for parameter, first_moment, second_moment, gradient in zip(
            parameters, first_moments, second_moments, gradients, strict=True
        ):
            first_moment += (1 - ADAM_BETA_1) * (gradient - first_moment)
            second_moment += (1 - ADAM_BETA_2) * (gradient**2 - second_moment)
            denominator = np.sqrt(second_moment / (1 - ADAM_BETA_2**step)) + ADAM_EPSILON
            update = first_moment / (1 - ADAM_BETA_1**step) / denominator
            parameter -= learning_rate * (update + weight_decay * parameter)
    return Reranker(means, scales, *apply_whitening(parameters))


def _fit_standardization(feature_sample: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the means, inverse standard deviations and whitening matrix of `feature_sample`.

    The whitening matrix applies to standardized features.
    """
    feature_sample = (
        feature_sample.astype(np.float64)
        if len(feature_sample)
        else np.zeros((1, feature_sample.shape[1]))
    )
    means = feature_sample.mean(axis=0)
    # The weights of a constant feature stay untrained, so other values of it must have no effect.
    scales = (np.ptp(feature_sample, axis=0) > 0) / (feature_sample.std(axis=0) + 1e-3)
    z_scores = (feature_sample - means) * scales
    eigenvalues, eigenvectors = np.linalg.eigh(z_scores.T @ z_scores / len(z_scores))
    whitening_matrix = eigenvectors / np.sqrt(eigenvalues + WHITENING_DAMPING) @ eigenvectors.T
    return means.astype(np.float32), scales.astype(np.float32), whitening_matrix.astype(np.float32)


@fastmath_kernel("contract", "reassoc", "nsz", "nnan")
def _run_forward_pass(
    network: Reranker, features: np.ndarray, is_eligible: np.ndarray, residual_weight: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the standardized `features`, hidden activations and probabilities of one list.

    `residual_weight` scales the output of `network`, and `is_eligible` masks the softmax.
    """
    means, scales, hidden_weights, hidden_biases, output_weights, linear_weights = network
    inputs = np.empty(features.shape, np.float32)
    max_z_score = np.float32(MAX_Z_SCORE)
    for slot in range(len(inputs)):
        for k in range(inputs.shape[1]):
            z_score = (features[slot, k] - means[k]) * scales[k]
            inputs[slot, k] = min(max(z_score, -max_z_score), max_z_score)
    activations = inputs @ hidden_weights
    logits = inputs @ linear_weights
    for slot in range(len(inputs)):
        residual = logits[slot]
        for unit_index in range(len(output_weights)):
            preactivation = activations[slot, unit_index] + hidden_biases[unit_index]
            activations[slot, unit_index] = max(preactivation, np.float32(0))
            residual += activations[slot, unit_index] * output_weights[unit_index]
        logits[slot] = features[slot, 0] + residual_weight * residual if is_eligible[slot] else -1e4
    exponentials = np.exp(logits - logits.max())
    return inputs, activations, exponentials / exponentials.sum()


@fastmath_kernel("contract", "reassoc")
def _compute_gradients(
    network: Reranker,
    features: np.ndarray,
    is_eligible: np.ndarray,
    is_target: np.ndarray,
    batch_indices: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the cross-entropy gradients of `network` on the lists `batch_indices`.

    Each list is weighted by the square root of its target count.
    """
    hidden_gradient = np.zeros_like(network.hidden_weights)
    linear_gradient = np.zeros_like(network.linear_weights)
    bias_gradient = np.zeros_like(network.hidden_biases)
    output_gradient = np.zeros_like(network.output_weights)
    for list_index in batch_indices:  # One list at a time keeps the activations in the CPU cache.
        inputs, activations, probabilities = _run_forward_pass(
            network, features[list_index], is_eligible[list_index], 1.0
        )
        target_count = np.float32(is_target[list_index].sum())
        logit_gradients = (probabilities * target_count - is_target[list_index]) / np.sqrt(
            target_count
        )
        for slot, logit_gradient in enumerate(logit_gradients):
            for unit_index in range(len(output_gradient)):
                output_gradient[unit_index] += logit_gradient * activations[slot, unit_index]
                # From here on, `activations` contains the gradients after the ReLU's derivative.
                activations[slot, unit_index] = (
                    logit_gradient if activations[slot, unit_index] > 0 else np.float32(0)
                )
                bias_gradient[unit_index] += activations[slot, unit_index]
        hidden_gradient += inputs.T @ activations
        linear_gradient += logit_gradients @ inputs
    return (
        hidden_gradient * network.output_weights,
        bias_gradient * network.output_weights,
        output_gradient,
        linear_gradient,
    )
