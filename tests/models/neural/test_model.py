import sys

import numpy as np
import pandas as pd
import pytest

from scorbench_models import Diverged, InputError, Unavailable, load
from scorbench_models.neural import MultVAE, SASRec
from synthetic_events import make_cycle_frame

FRAME = make_cycle_frame()
USER_INDICES = np.arange(100)


@pytest.fixture(params=[MultVAE, SASRec])
def model(request):
    return request.param(iterations=2, dimensions=8)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_fit_without_torch_raises_unavailable_with_install_command(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(Unavailable, match=r'pip install "\.\[neural\]"'):
        model.fit(FRAME)


def test_fit_rejects_invalid_device(model):
    with pytest.raises(InputError, match="device must be cpu, cuda or cuda:INDEX, not 'gpu'"):
        model.with_settings(device="gpu").fit(FRAME)


def test_fit_on_missing_gpu_raises_unavailable(model, torch):
    with pytest.raises(Unavailable, match="Set device=cpu"):
        model.with_settings(device=f"cuda:{torch.cuda.device_count()}").fit(FRAME)


def test_fit_on_gpu_with_negligible_dropout_matches_cpu(model, torch):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no CUDA device")
    expected, actual = (
        model.with_settings(device=device, dropout=1e-9).fit(FRAME).score_all(USER_INDICES)
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(actual, expected, atol=0.02)


def test_fit_depends_on_seed_and_neither_reads_nor_changes_torch_state(model, torch):
    expected = model.fit(FRAME).score_all(USER_INDICES)
    original_thread_count = torch.get_num_threads()
    rng_state = torch.manual_seed(5).get_state()
    torch.set_num_threads(3)
    try:
        with torch.no_grad():
            actual = model.fit(FRAME).score_all(USER_INDICES)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(original_thread_count)
    assert torch.equal(torch.get_rng_state(), rng_state)
    np.testing.assert_array_equal(actual, expected)
    assert not np.allclose(model.with_settings(seed=1).fit(FRAME).score_all(USER_INDICES), expected)


def test_fit_with_huge_step_raises_diverged(model, torch):
    with pytest.raises(Diverged, match="Decrease the hyperparameter step"):
        model.with_settings(step=1e30, iterations=4).fit(FRAME)


def test_load_and_recommend_need_no_torch(model, torch, tmp_path, monkeypatch):
    expected = model.fit(FRAME).recommend()
    model.save(tmp_path / "model")
    monkeypatch.setitem(sys.modules, "torch", None)
    pd.testing.assert_frame_equal(load(tmp_path / "model").recommend(), expected, check_exact=True)


def test_load_rejects_weights_of_wrong_shape(model, torch, tmp_path):
    weights = model.fit(FRAME).weights_
    model.weights_ = weights._replace(item_embeddings=weights.item_embeddings[1:])
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match="item_embeddings has shape"):
        load(tmp_path / "model")
