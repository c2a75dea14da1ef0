import numpy as np
import pandas as pd
import pytest

from scorbench_models import InputError
from scorbench_models.neural import MultVAE

pytest.importorskip("torch")


@pytest.fixture(scope="module", params=[True, False], ids=["masked", "unmasked"])
def model(request):
    """A model of users who interact only with even items or only with odd items."""
    users, item_ranks = np.nonzero(np.random.default_rng(0).random((100, 8)) < 0.6)
    frame = pd.DataFrame({"user": users, "item": 2 * item_ranks + users % 2})
    model = MultVAE(iterations=60, hidden_units=16, dimensions=4, step=0.02)
    return model.with_settings(masked_loss=request.param).fit(frame)


@pytest.mark.parametrize("parity", [0, 1])
def test_recommend_for_new_user_returns_items_of_their_cluster(model, parity):
    history = pd.DataFrame({"user": -1, "item": np.array([0, 2, 4]) + parity})
    actual = model.recommend(-1, n=5, histories=history)["item"]
    assert sorted(actual - parity) == [6, 8, 10, 12, 14]


def test_similar_items_returns_items_of_same_cluster(model):
    assert sorted(model.similar_items(1, n=7)["item"]) == [3, 5, 7, 9, 11, 13, 15]


def test_score_all_matches_formula(model):
    weights = model.weights_
    inputs = model.train_.matrix.toarray()
    inputs /= np.linalg.norm(inputs, axis=1, keepdims=True)
    hidden = np.tanh(inputs @ weights.item_embeddings + weights.input_biases)
    means = (hidden @ weights.latent_weights + weights.latent_biases)[:, :4]
    hidden = np.tanh(means @ weights.decoder_weights + weights.decoder_biases)
    expected = hidden @ weights.item_embeddings.T + weights.item_biases
    np.testing.assert_allclose(model.score_all(np.arange(len(inputs))), expected, atol=1e-5)


def test_fit_rejects_masked_loss_without_dropout():
    with pytest.raises(InputError, match="dropout must be above 0 if masked_loss is true"):
        MultVAE(dropout=0).fit(pd.DataFrame({"user": [1, 2], "item": [1, 2]}))
