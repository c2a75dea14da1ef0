import numpy as np
import pytest

from scorbench_models.neural.backends import NUMPY_BACKEND, TorchBackend
from scorbench_models.neural.transformer import (
    TransformerWeights,
    encode_sequences,
    initialize_transformer,
)

RNG = np.random.default_rng(0)
WEIGHTS = TransformerWeights(
    *(
        0.4 * RNG.standard_normal(array.shape, dtype=np.float32)
        for array in initialize_transformer(RNG, 10, 6, 8, 2)
    )
)
ITEMS = np.array([[3, 1, 4, 1, 5, 9]])
POSITIONS = np.array([[0, 1, 0, 1, 2, 3]])


def test_encode_sequences_reads_only_earlier_events_of_same_sequence():
    states = encode_sequences(NUMPY_BACKEND, WEIGHTS, ITEMS, POSITIONS)
    changed_states = encode_sequences(
        NUMPY_BACKEND, WEIGHTS, np.array([[7, 1, 4, 1, 2, 9]]), POSITIONS
    )
    is_changed = (states != changed_states).any(axis=2)
    assert is_changed.tolist() == [[True, True, False, False, True, True]]


def test_encode_sequences_in_both_backends_matches_torch_transformer_layers():
    torch = pytest.importorskip("torch")
    backend = TorchBackend("cpu", dropout=0, seed=0)
    weights = TransformerWeights(*map(backend.convert, WEIGHTS))
    expected = weights.item_embeddings[ITEMS[:, 2:]] * 8**0.5 + weights.position_embeddings[:4]
    for block in range(2):
        layer = torch.nn.TransformerEncoderLayer(
            8, 1, 8, dropout=0, layer_norm_eps=1e-6, batch_first=True, norm_first=True
        )
        state = {
            "self_attn.in_proj_weight": weights.attention_weights[block, :3].mT.reshape(24, 8),
            "self_attn.in_proj_bias": torch.zeros(24),
            "self_attn.out_proj.weight": weights.attention_weights[block, 3].T,
            "self_attn.out_proj.bias": torch.zeros(8),
        }
        for index in range(2):
            state[f"linear{index + 1}.weight"] = weights.feedforward_weights[block, index].T
            state[f"linear{index + 1}.bias"] = weights.feedforward_biases[block, index]
            state[f"norm{index + 1}.weight"] = weights.norm_gains[2 * block + index]
            state[f"norm{index + 1}.bias"] = weights.norm_biases[2 * block + index]
        layer.load_state_dict(state)
        expected = layer(expected, torch.nn.Transformer.generate_square_subsequent_mask(4))
    expected = torch.layer_norm(expected, [8], weights.norm_gains[4], weights.norm_biases[4], 1e-6)

    for actual in (
        encode_sequences(NUMPY_BACKEND, WEIGHTS, ITEMS, POSITIONS),
        encode_sequences(backend, weights, ITEMS, POSITIONS).numpy(),
    ):
        np.testing.assert_allclose(actual[:, 2:], expected.detach().numpy(), atol=1e-5)
