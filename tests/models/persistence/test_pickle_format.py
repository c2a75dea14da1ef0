"""Saving and loading the models that cannot be stored as data."""

import os
import subprocess
import sys
import threading
from dataclasses import dataclass

import numpy as np
import pytest

from commands import PROCESS_TIMEOUT_SECONDS
from model_outputs import assert_same_outputs
from scorbench_models import ERSCoR, InputError, load
from scorbench_models.adapters import adapt
from scorbench_models.baselines import ALSWR
from scorbench_models.persistence import pickle_format
from scorbench_models.persistence.model_file import is_saved_model
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame(6, 5, 3)
CUSTOM_MODEL_SCRIPT = """
import pandas as pd
from scorbench_models import Recommender

class Custom(Recommender):
    def learn(self, train):
        self.means_ = train.values

    def score(self, users, items):
        return self.means_[items]

Custom().fit(pd.DataFrame({"user": 1, "item": [7, 8, 9], "rating": [1, 5, 4]})).save("model")
"""
DATACLASS_MODEL_SCRIPT = """
from dataclasses import dataclass

import pandas as pd
from scorbench_models import Recommender, setting

@dataclass(kw_only=True, eq=False)
class Custom(Recommender):
    rating: float = setting(3.0, low=1, below=5)
    loss: str = setting("l2", choices=("l1", "l2"))

    def learn(self, train):
        pass

    def score(self, users, items):
        return 0 * items + self.rating

Custom().fit(pd.DataFrame({"user": 1, "item": [7, 8, 9], "rating": [1, 5, 4]})).save("model")
"""
# The stored names of attributes that `ALSWR` inherits under other names.
RENAMED_STORED_NAMES = ("_started", "_wanted", "user_offsets_", "item_offsets_")


class CustomERSCoR(ERSCoR):
    pass


class CustomALSWR(ALSWR):
    pass


@dataclass(kw_only=True, eq=False, slots=True)
class SlottedALSWR(ALSWR):
    comment: str = "stored in a slot"


class SetstateALSWR(ALSWR):
    def __setstate__(self, state):
        self.__dict__.update(state)


class UnpickleMarker:
    """An object that creates a directory when it is unpickled."""

    def __init__(self, directory):
        self.directory = str(directory)

    def __reduce__(self):
        return os.mkdir, (self.directory,)


def test_save_rejects_unserializable_state(tmp_path):
    model = CustomERSCoR().fit(FRAME)
    model.lock_ = threading.Lock()
    with pytest.raises(InputError, match=r"CustomERSCoR cannot be saved.*lock"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_save_pickles_model_with_attribute_that_has_no_stored_name(tmp_path):
    model = ERSCoR(iterations=2).fit(FRAME)
    model.comment_ = "added by the user"
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match="allow_pickle"):
        load(tmp_path / "model")
    assert load(tmp_path / "model", allow_pickle=True).comment_ == "added by the user"


def test_load_unpickles_only_with_allow_pickle(tmp_path):
    marker_directory = tmp_path / "unpickled"
    model = ERSCoR(iterations=2).fit(FRAME)
    model.marker_ = UnpickleMarker(marker_directory)
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match=r"allow_pickle=True, or --allow-pickle"):
        load(tmp_path / "model")
    assert is_saved_model(tmp_path / "model")
    assert not marker_directory.exists()
    assert_same_outputs(load(tmp_path / "model", allow_pickle=True), model)
    assert marker_directory.exists()


def test_save_embeds_class_defined_in_script(tmp_path):
    subprocess.run(
        [sys.executable, "-c", CUSTOM_MODEL_SCRIPT],
        cwd=tmp_path,
        check=True,
        timeout=PROCESS_TIMEOUT_SECONDS,
    )
    assert load(tmp_path / "model", allow_pickle=True).predict(1, [9, 7]).tolist() == [4, 1]


def test_save_embeds_setting_metadata_in_released_format_that_fit_validates(tmp_path):
    command = [sys.executable, "-c", DATACLASS_MODEL_SCRIPT]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=PROCESS_TIMEOUT_SECONDS)
    with np.load(tmp_path / "model") as arrays:
        assert b"scorbench_models.base" not in arrays["pickle"].tobytes()
    model = load(tmp_path / "model", allow_pickle=True)
    assert model.__dataclass_fields__["rating"].metadata == {
        "bounds": {"at least": 1, "above": -np.inf, "at most": np.inf, "below": 5},
        "choices": (),
    }
    with pytest.raises(InputError, match="rating must be a number, at least 1, below 5, not 5"):
        model.with_settings(rating=5).fit(FRAME)
    with pytest.raises(InputError, match="loss must be one of l1, l2, not 'l3'"):
        model.with_settings(loss="l3").fit(FRAME)


@pytest.mark.parametrize("model_class", [CustomALSWR, SlottedALSWR])
def test_load_restores_subclass_attributes_that_equal_stored_names(model_class, tmp_path):
    model = model_class(iterations=1).fit(FRAME)
    for name in RENAMED_STORED_NAMES:
        setattr(model, name, f"value of {name}")
    model.save(tmp_path / "model")
    loaded_model = load(tmp_path / "model", allow_pickle=True)
    assert vars(loaded_model).keys() == vars(model).keys()
    for name in (*RENAMED_STORED_NAMES, "_fit_start_time", "_will_score"):
        assert getattr(loaded_model, name) == getattr(model, name)
    assert loaded_model.get_settings() == model.get_settings()
    assert_same_outputs(loaded_model, model)


def test_save_rejects_attribute_that_equals_stored_name_in_class_with_setstate(tmp_path):
    model = SetstateALSWR(iterations=1).fit(FRAME)
    model.save(tmp_path / "model")
    model._started = True
    with pytest.raises(InputError, match="SetstateALSWR cannot be saved: the attribute _started"):
        model.save(tmp_path / "model")
    assert_same_outputs(load(tmp_path / "model", allow_pickle=True), model)


def test_load_rejects_stored_attribute_that_conflicts_with_renamed_attribute(tmp_path, monkeypatch):
    model = CustomALSWR(iterations=1).fit(FRAME)
    model.user_offsets_ = model.user_biases_
    with monkeypatch.context() as patch:
        # Format version 2 stored every attribute under its own name.
        patch.setattr(pickle_format, "_get_attribute_names", lambda _: {})
        model.save(tmp_path / "model")
    with pytest.raises(InputError, match="attribute user_biases_ of a subclass conflicts"):
        load(tmp_path / "model", allow_pickle=True)


def test_load_rejects_class_whose_module_is_not_importable(tmp_path):
    (tmp_path / "custom_module.py").write_text(CUSTOM_MODEL_SCRIPT)
    subprocess.run(
        [sys.executable, "-c", "import custom_module"],
        cwd=tmp_path,
        check=True,
        timeout=PROCESS_TIMEOUT_SECONDS,
    )
    with pytest.raises(InputError, match=r"custom_module.Custom is missing.*PYTHONPATH"):
        load(tmp_path / "model", allow_pickle=True)


@pytest.mark.parametrize(
    ("module_name", "class_name"),
    [("surprise", "CoClustering"), ("surprise", "KNNBasic"), ("cornac.models", "MF")],
)
def test_load_requires_allow_pickle_for_adapted_model(module_name, class_name, tmp_path):
    wrapped_class = getattr(pytest.importorskip(module_name), class_name)
    model = adapt(wrapped_class).fit(make_ratings_frame(20, 15, 8))
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match="allow_pickle"):
        load(tmp_path / "model")
    assert_same_outputs(load(tmp_path / "model", allow_pickle=True), model)
