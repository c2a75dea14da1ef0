"""Models that release 0.2.0 saved load completely, and reproduce their recorded outputs."""

import json

import numpy as np
import pandas as pd
import pytest

from model_outputs import collect_model_outputs
from saved_model_fixtures import extract_version_2_fixtures, list_version_2_fixtures
from scorbench_models import InputError, load

TOLERANCE = 1e-4  # Another processor may sum float32 values in another order.
FIXTURE_NAMES = list_version_2_fixtures()


@pytest.fixture(scope="module")
def fixture_directory(tmp_path_factory):
    return extract_version_2_fixtures(tmp_path_factory.mktemp("version_2"))


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_load_restores_hyperparameters_and_outputs(name, fixture_directory, tmp_path):
    if "cornac" in name:
        pytest.importorskip("cornac")
    is_pickled = "pickled" in name
    has_ratings = name.startswith("ratings/")
    expected = json.loads((fixture_directory / f"{name}.json").read_text())
    with np.load(fixture_directory / f"{name}.npz") as arrays:
        assert json.loads(arrays["header"].tobytes())["version"] == 2

    if expected["class"] == "TimedBayesSCoR":
        expected["settings"]["prediction_horizon"] = "none"  # Its ranker ignores time.

    released_model = load(fixture_directory / f"{name}.npz", allow_pickle=is_pickled)
    released_model.save(tmp_path / "model")
    resaved_model = load(tmp_path / "model", allow_pickle=is_pickled)

    for model in (released_model, resaved_model):
        assert type(model).__name__ == expected["class"]
        assert drop_import_paths(model.get_settings()) == drop_import_paths(expected["settings"])
        assert (model.seed, model.iterations_) == (expected["seed"], expected["iterations"])
        assert model.relevant_from is None
        actual_outputs = collect_model_outputs(model, has_ratings)
        assert actual_outputs.keys() == expected["answers"].keys()
        for query, columns in actual_outputs.items():
            pd.testing.assert_frame_equal(
                pd.DataFrame(columns),
                pd.DataFrame(expected["answers"][query]),
                atol=TOLERANCE,
                rtol=TOLERANCE,
                obj=query,
            )


@pytest.mark.parametrize("name", [name for name in FIXTURE_NAMES if "pickled" in name])
def test_load_rejects_pickled_fixture_without_allow_pickle(name, fixture_directory):
    with pytest.raises(InputError, match="allow_pickle=True"):
        load(fixture_directory / f"{name}.npz")


def drop_import_paths(settings):
    """Return `settings` with each `_target_` reduced to its class name, as modules may move."""
    return {
        name: value.rpartition(".")[2] if name.endswith("_target_") else value
        for name, value in settings.items()
    }
