"""Queries of a fitted model through its public methods, to compare models and releases."""

import json
from copy import deepcopy

import numpy as np
import pandas as pd

from scorbench_models.scor.model import CoordinateModel

USER_IDS = ["u0", "u1", "u2", "added", "unknown"]
ITEM_IDS = ["i0", "i1", "i2", "i5", "unknown"]
REQUEST_TIMESTAMP = 30_000


def collect_model_outputs(model, has_ratings):
    """Return each supported query's result as a JSON-compatible dictionary of columns."""
    tables = query_model(model, has_ratings)
    if isinstance(model, CoordinateModel):
        extended_model = deepcopy(model)
        extended_model.add_user("unknown", ["i1", "i3"], [8, 2])
        for name, table in query_model(extended_model, has_ratings).items():
            tables[f"{name} after add_user"] = table
    return json.loads(json.dumps({name: table.to_dict("list") for name, table in tables.items()}))


def query_model(model, has_ratings):
    tables = {
        "recommendations": model.recommend(USER_IDS, n=4),
        "raw recommendations": model.recommend(USER_IDS, n=4, raw=True),
    }
    user_ids, item_ids = (grid.ravel().tolist() for grid in np.meshgrid(USER_IDS, ITEM_IDS))
    if has_ratings and model.predicts_ratings:
        predictions = model.predict(user_ids, item_ids, REQUEST_TIMESTAMP)
        tables["predictions"] = pd.DataFrame({"rating": predictions})
    if has_ratings and hasattr(model, "predict_interval"):
        low, high = model.predict_interval(user_ids, item_ids, times=REQUEST_TIMESTAMP)
        tables["intervals"] = pd.DataFrame({"low": low, "high": high})
    if hasattr(model, "explain"):
        tables["explanations"] = model.explain("u1", n=2)
    if isinstance(model, CoordinateModel):
        tables["similar items"] = model.similar_items("i1", n=4)
        tables["similar users"] = model.similar_users("u1", n=4)
    return tables


def assert_same_outputs(actual_model, expected_model):
    """Assert that all predictions, and the first and last user's recommendations, are equal."""
    np.testing.assert_array_equal(
        predict_all_pairs(actual_model), predict_all_pairs(expected_model)
    )
    for user_id in expected_model.train_.user_ids.values[[0, -1]]:
        pd.testing.assert_frame_equal(
            actual_model.recommend(user_id), expected_model.recommend(user_id), check_exact=True
        )


def predict_all_pairs(model):
    """Return the users x items predictions, with an extra unknown user and unknown item."""
    user_ids = [*model.train_.user_ids.values, "unknown"]
    item_ids = [*model.train_.item_ids.values, "unknown"]
    return np.array([model.predict([user_id], item_ids) for user_id in user_ids])
