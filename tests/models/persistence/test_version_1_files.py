"""Models saved in format version 1 load completely, and reproduce their recorded outputs."""

import json

import numpy as np
import pandas as pd
import pytest

from saved_model_fixtures import FIXTURE_DIRECTORY
from scorbench_models import load
from scorbench_models.scor.annotations import annotate

TOLERANCE = 1e-5  # Another processor may sum in another order.


@pytest.mark.parametrize("is_resaved", [False, True])
@pytest.mark.parametrize("class_name", ["SCoR", "ERSCoR", "BayesSCoR"])
def test_load_restores_hyperparameters_and_outputs(class_name, is_resaved, tmp_path):
    model_path = FIXTURE_DIRECTORY / f"{class_name}.npz"
    with np.load(model_path) as arrays:
        header = json.loads(arrays["header"].tobytes())
    expected = json.loads(model_path.with_suffix(".json").read_text())
    model = load(model_path)
    if is_resaved:
        model.save(tmp_path / "model")
        model = load(tmp_path / "model")

    assert header["version"] == 1
    assert type(model).__name__ == class_name
    assert model.scale_ == (0, 10)
    assert {name: getattr(model, name) for name in header["settings"]} == header["settings"]
    assert model.relevant_from is None
    if class_name == "SCoR":
        assert model.error_unit == "rating"
    predictions = model.predict(*expected["pairs"])
    np.testing.assert_allclose(predictions, expected["predictions"], atol=TOLERANCE)
    tables = {"recommended": model.recommend("u1", raw=True), "similar": model.similar_items("i1")}
    for query, actual_table in tables.items():
        expected_table = pd.DataFrame(expected[query])
        pd.testing.assert_frame_equal(
            actual_table, expected_table, check_dtype=False, atol=TOLERANCE
        )
    if "intervals" in expected:
        intervals = model.predict_interval(*expected["pairs"])
        np.testing.assert_allclose(intervals, expected["intervals"], atol=TOLERANCE)

    assert annotate(model)["users"]
    model.add_user("another", ["i1"], [10])
    assert "i1" not in set(model.recommend("another")["item"])
