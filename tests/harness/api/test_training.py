"""Tests of `scorbench.train_model`."""

import numpy as np
import pytest

import scorbench
import scorbench_models
from commands import run_cli
from scorbench_models import InputError
from scorbench_models.baselines import PMean
from synthetic_ratings import make_ratings_frame

RATINGS_FRAME = make_ratings_frame()


def test_train_model_equals_direct_fit_and_prints_nothing(capsys):
    actual = scorbench.train_model(RATINGS_FRAME, ["algorithm=p_mean", "algorithm.damping=9"])
    expected = PMean(damping=9).fit(RATINGS_FRAME)
    pairs = RATINGS_FRAME["user"], RATINGS_FRAME["item"]
    np.testing.assert_array_equal(actual.predict(*pairs), expected.predict(*pairs))
    assert capsys.readouterr() == ("", "")


def test_train_model_returns_same_tuned_hyperparameters_as_train_command(tmp_path, capsys):
    data_path = tmp_path / "ratings.csv"
    RATINGS_FRAME.to_csv(data_path, index=False)
    overrides = ["algorithm=p_mean", "tuning.trials=6"]
    model = scorbench.train_model(data_path, overrides)
    assert run_cli("train", *overrides, "--data", data_path, "--out", tmp_path / "model") == 0
    assert f"Tuned: damping={model.damping}" in capsys.readouterr().out
    assert scorbench_models.load(tmp_path / "model").get_settings() == model.get_settings()


@pytest.mark.parametrize(
    ("override", "message"),
    [("seed=0,1", r"seed has 2: \[0, 1\]"), ("density=0.5", "does not accept the override")],
)
def test_train_model_rejects_invalid_override(override, message):
    with pytest.raises(InputError, match=message):
        scorbench.train_model(RATINGS_FRAME, override)
