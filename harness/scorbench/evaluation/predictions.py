"""The inputs of rating prediction, and the prediction table that rating metrics read."""

import numpy as np
import pandas as pd

from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation.requests import build_requests
from scorbench_models import Ratings, Recommender
from scorbench_models.base.prediction import convert_to_ratings, get_pair_indices, predict_by_index
from scorbench_models.base.query_scoring import gather_query_scores

# User indices, item indices and timestamps.
ModelInputs = tuple[np.ndarray, np.ndarray, np.ndarray | None]


def get_model_inputs(model: Recommender, interactions: Ratings) -> ModelInputs:
    """Return the arguments of `predict_by_index`. They never include the ratings.

    Args:
        model: The model whose user and item indices are returned.
        interactions: The user-item pairs to predict.
    """
    frame = interactions.to_frame()
    user_indices, item_indices = get_pair_indices(model, frame["user"], frame["item"])
    return user_indices, item_indices, interactions.timestamps


def predict_test_set(model: Recommender, split: TrainTestSplit) -> np.ndarray:
    """Predict each test rating, from the user's history if the split has one.

    Args:
        model: The model that was fitted on `split.train`.
        split: The split.
    """
    user_indices, item_indices, timestamps = get_model_inputs(model, split.test)
    predictions = predict_by_index(model, user_indices, item_indices, timestamps)
    if split.history is None:
        return predictions
    users, request_rows = np.unique(split.test.users, return_inverse=True)
    requests = build_requests(model, split, users)
    assert requests.new_events is not None
    has_history = (requests.new_events.lengths > 0)[request_rows] & (item_indices >= 0)
    scored_rows, query_rows = np.unique(request_rows[has_history], return_inverse=True)
    scores = gather_query_scores(
        model, query_rows, item_indices[has_history], *requests.take(scored_rows)
    )
    predictions[has_history] = convert_to_ratings(model, scores)
    return predictions


def build_prediction_table(split: TrainTestSplit, predictions: np.ndarray) -> pd.DataFrame:
    """Return the user, item, rating, prediction and degrees of each test interaction.

    Args:
        split: The split, whose train set and histories define the degrees.
        predictions: The predicted rating of each row of its test set.
    """
    test = split.test
    columns = {
        "user": pd.Categorical.from_codes(test.users, test.user_ids.text),
        "item": pd.Categorical.from_codes(test.items, test.item_ids.text),
        "rating": test.values,
        # Scored in the stored precision, so that every metric can be recomputed from the file.
        "prediction": predictions.astype(np.float32),
        "user_degree": split.user_degrees.astype(np.int32)[test.users],
        "item_degree": split.train.item_degrees.astype(np.int32)[test.items],
    }
    return pd.DataFrame(columns, copy=False)
