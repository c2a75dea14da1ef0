"""The stochastic training kernels of BiasSGD2, RBM and EnrichedAE, against NumPy references."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from scorbench_models import Diverged, Ratings
from scorbench_models.baselines import RBM, BiasSGD2, EnrichedAE, bias_sgd2, enriched_ae, rbm
from scorbench_models.baselines.adjacency import Adjacency
from scorbench_models.baselines.factors import initialize_factors
from synthetic_ratings import make_ratings_frame

USER_COUNT = 12
ITEM_COUNT = 9
DIMENSION_COUNT = 19
FRAME = make_ratings_frame(n_users=USER_COUNT, n_items=ITEM_COUNT, ratings_per_user=5)
TRAIN = Ratings.from_frame(FRAME)
LEARNING_RATE = np.float32(0.05)
REGULARIZATION = np.float32(0.1)


def make_parameters(*shapes):
    rng = np.random.default_rng(0)
    return tuple(initialize_factors(rng, 0.3, *shape) for shape in shapes)


def assert_parameters_close(actual_arrays, expected_arrays):
    for actual, expected in zip(actual_arrays, expected_arrays, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("loss", bias_sgd2.LOSSES)
def test_bias_sgd2_epoch_matches_finite_difference_gradient_descent(loss):
    def compute_loss(logit, rating):
        prediction = expit(logit)
        target = (rating - 1) / 4
        return {
            "logistic": -4 * (target * np.log(prediction) + (1 - target) * np.log(1 - prediction)),
            "absolute": 4 * abs(target - prediction),
            "square": (4 * (target - prediction)) ** 2 / 2,
        }[loss]

    actual = make_parameters(
        (USER_COUNT, DIMENSION_COUNT), (ITEM_COUNT, DIMENSION_COUNT), (USER_COUNT,), (ITEM_COUNT,)
    )
    expected = [array.astype(float) for array in actual]
    user_factors, item_factors, user_biases, item_biases = expected
    for user, item, rating in zip(TRAIN.users, TRAIN.items, TRAIN.values.tolist(), strict=True):
        logit = 0.2 + user_biases[user] + item_biases[item]
        logit += user_factors[user] @ item_factors[item]
        gradient = (compute_loss(logit + 1e-6, rating) - compute_loss(logit - 1e-6, rating)) / 2e-6
        user_gradient = gradient * item_factors[item] + REGULARIZATION * user_factors[user]
        item_gradient = gradient * user_factors[user] + REGULARIZATION * item_factors[item]
        user_biases[user] -= LEARNING_RATE * (gradient + REGULARIZATION * user_biases[user])
        item_biases[item] -= LEARNING_RATE * (gradient + REGULARIZATION * item_biases[item])
        user_factors[user] -= LEARNING_RATE * user_gradient
        item_factors[item] -= LEARNING_RATE * item_gradient

    rating_columns = (TRAIN.users, TRAIN.items, TRAIN.values)
    bias_sgd2._run_sgd_epoch(rating_columns, actual, 0.2, bias_sgd2.LOSSES.index(loss), 0.05, 0.1)
    assert_parameters_close(actual, expected)


def test_rbm_epoch_matches_one_step_contrastive_divergence():
    actual = make_parameters((ITEM_COUNT, 5, DIMENSION_COUNT), (ITEM_COUNT, 5), (DIMENSION_COUNT,))
    expected = [array.astype(float) for array in actual]
    weights, visible_biases, hidden_biases = expected
    level_indices = TRAIN.values.astype(np.int32) - 1
    rng = np.random.default_rng(1)
    for user in range(USER_COUNT):
        items = TRAIN.items[TRAIN.users == user]
        visible_states = np.eye(5)[level_indices[TRAIN.users == user]]
        positive_activations = expit(hidden_biases + np.tensordot(visible_states, weights[items]))
        hidden_states = rng.random(DIMENSION_COUNT) < positive_activations
        probabilities = softmax(visible_biases[items] + weights[items] @ hidden_states, axis=1)
        sampled_levels = (probabilities.cumsum(axis=1) < rng.random((len(items), 1))).sum(axis=1)
        reconstruction = np.eye(5)[sampled_levels]
        negative_activations = expit(hidden_biases + np.tensordot(reconstruction, weights[items]))
        gradient = visible_states[..., None] * positive_activations
        gradient -= reconstruction[..., None] * negative_activations
        weights[items] += LEARNING_RATE * (gradient - REGULARIZATION * weights[items])
        visible_biases[items] += LEARNING_RATE * (visible_states - reconstruction)
        hidden_biases += LEARNING_RATE * (positive_activations - negative_activations)

    rbm._run_contrastive_divergence_epoch(
        np.arange(USER_COUNT),
        *Adjacency.from_edges(TRAIN.users, TRAIN.items, level_indices),
        actual,
        LEARNING_RATE,
        REGULARIZATION,
        np.random.default_rng(1),
    )
    assert_parameters_close(actual, expected)


def test_rbm_score_returns_softmax_expectation_of_level_ratings():
    model = RBM(dimensions=7).fit(FRAME)
    visible_states = model.train_.matrix.toarray()[..., None] == model.level_ratings_
    activations = expit(model.hidden_biases_ + np.tensordot(visible_states, model.weights_))
    logits = model.visible_biases_ + np.einsum("uh,ilh->uil", activations, model.weights_)
    expected = softmax(logits, axis=2) @ model.level_ratings_
    np.testing.assert_allclose(model.score_all(np.arange(USER_COUNT)), expected, atol=1e-5)
    pair_scores = model.score(TRAIN.users, TRAIN.items)
    np.testing.assert_allclose(pair_scores, expected[TRAIN.users, TRAIN.items], atol=1e-5)


def test_enriched_ae_epoch_matches_backpropagation_for_users_and_mirrored_users():
    actual = make_parameters(
        (ITEM_COUNT, DIMENSION_COUNT), (DIMENSION_COUNT,), (ITEM_COUNT, DIMENSION_COUNT)
    )
    expected = [array.astype(float) for array in actual]
    encoder, hidden_biases, decoder = expected
    residuals = Adjacency.from_edges(TRAIN.users, TRAIN.items, TRAIN.values - 3)
    rng = np.random.default_rng(1)
    sample_order = rng.permutation(2 * USER_COUNT)
    input_mask = rng.random((2, len(TRAIN))) > 0.3
    input_scales = rng.random(USER_COUNT, dtype=np.float32)
    for user, is_mirrored in zip(*divmod(sample_order, 2), strict=True):
        entries = slice(*residuals.indptr[user : user + 2])
        items = residuals.indices[entries]
        targets = -residuals.values[entries] if is_mirrored else residuals.values[entries]
        is_input = input_mask[is_mirrored, entries]
        input_items = items[is_input]
        inputs = input_scales[user] * targets[is_input]
        activations = np.maximum(hidden_biases + inputs @ encoder[input_items], 0)
        errors = targets - decoder[items] @ activations
        hidden_errors = errors @ decoder[items] * (activations > 0)
        decoder_update = np.outer(errors, activations) - REGULARIZATION * decoder[items]
        encoder_update = np.outer(inputs, hidden_errors) - REGULARIZATION * encoder[input_items]
        decoder[items] += LEARNING_RATE * decoder_update
        encoder[input_items] += LEARNING_RATE * encoder_update
        hidden_biases += LEARNING_RATE * hidden_errors / len(items)

    enriched_ae._run_sgd_epoch(
        sample_order, *residuals, input_scales, input_mask, actual, LEARNING_RATE, REGULARIZATION
    )
    assert_parameters_close(actual, expected)


@pytest.mark.parametrize("model_class", [BiasSGD2, RBM, EnrichedAE])
def test_predict_raises_diverged_for_excessive_learning_rate(model_class):
    with pytest.raises(Diverged):
        model_class(step=1e6).fit(FRAME).predict(FRAME.user, FRAME.item)
