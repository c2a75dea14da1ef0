"""Rating prediction: id lookup, the cold-start fallback, rescaling and clipping."""

import re
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from scorbench_models.base.biases import DEFAULT_DAMPING
from scorbench_models.base.fitted_state import get_added_users, get_train_set, get_user_ids
from scorbench_models.base.protocols import RecommenderProtocol
from scorbench_models.base.query_scoring import get_stored_histories, score_query_pairs
from scorbench_models.data.ids import to_column
from scorbench_models.data.parsing.timestamps import infer_ticks_per_second, to_unix_seconds
from scorbench_models.runtime.errors import Diverged, InputError

ISO_DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")


def can_predict_ratings(model: RecommenderProtocol) -> bool:
    """Return whether the model's scores are ratings: it is a rating model, fitted on ratings.

    Args:
        model: A fitted model.
    """
    return model.predicts_ratings and get_train_set(model).rated


def get_pair_indices(
    model: RecommenderProtocol, users: Any, items: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Look up the model's indices for user-item pairs.

    Args:
        model: A fitted model.
        users: The user id of each pair, or one id for all pairs.
        items: The item id of each pair, or one id for all pairs.

    Returns:
        The user indices and the item indices, with -1 for an id that the model does not know.
    """
    user_indices = get_user_ids(model).get_indices(users)
    item_indices = model.train_.item_ids.get_indices(items)
    if len(user_indices) == len(item_indices):
        return user_indices, item_indices
    if 1 not in (len(user_indices), len(item_indices)):
        raise InputError(
            f"users has length {len(user_indices):,} and items has length {len(item_indices):,}. "
            "The lengths must be equal, or one of them must be 1."
        )
    user_indices, item_indices = np.broadcast_arrays(user_indices, item_indices)
    return user_indices.copy(), item_indices.copy()


def convert_times(
    model: RecommenderProtocol,
    times: Any,
    row_count: int,
    parameter_name: str = "times",
    row_name: str = "pairs",
) -> np.ndarray:
    """Convert request times to the timestamps that the model's `score` takes.

    Args:
        model: A fitted model.
        times: Seconds or dates: one for each row, one for all rows, or None.
        row_count: The number of rows of the request.
        parameter_name: The name of the argument, for the error message.
        row_name: What the rows are, for the error message.

    Returns:
        A read-only array with each row's Unix time in seconds, or NaN where it is unknown.
    """
    timestamps = np.array([np.nan]) if times is None else _parse_times(times)
    if len(timestamps) not in (1, row_count):
        raise InputError(
            f"{parameter_name} has length {len(timestamps):,}, expected 1 or the number of "
            f"{row_name}, {row_count:,}."
        )
    return np.broadcast_to(to_model_times(model, timestamps), row_count)


def to_model_times(model: RecommenderProtocol, timestamps: np.ndarray) -> np.ndarray:
    """Convert Unix seconds to the unit of the model's training timestamps.

    Version 0.2.0 fitted on Unix times in the data's unit, which its saved models still expect.

    Args:
        model: A fitted model.
        timestamps: Unix times in seconds.
    """
    train_timestamps = get_train_set(model).timestamps
    ticks_per_second = 1 if train_timestamps is None else infer_ticks_per_second(train_timestamps)
    return timestamps if ticks_per_second == 1 else np.round(timestamps * ticks_per_second)


def predict_by_index(
    model: RecommenderProtocol,
    user_indices: np.ndarray,
    item_indices: np.ndarray,
    timestamps: np.ndarray | None = None,
) -> np.ndarray:
    """Predict the ratings of pairs whose ids have already been looked up.

    A pair with an index of -1 gets the fallback biases, unless the model sets `answers_cold`.

    Args:
        model: A fitted model.
        user_indices: The user index of each pair.
        item_indices: The item index of each pair.
        timestamps: The Unix time of each pair in seconds, for a model that sets `reads_time`.

    Returns:
        The predicted ratings, on the data's rating scale.

    Raises:
        InputError: The model does not predict ratings.
    """
    if not can_predict_ratings(model):
        raise InputError(
            f"This {type(model).__name__} only ranks items: use recommend(), or predict_pairs() "
            "for the ranking scores of user-item pairs."
        )
    added_users = None if model._indexes_added_users else get_added_users(model)
    if added_users is not None and (is_added := added_users.get_user_mask(user_indices)).any():
        ratings = np.empty(len(user_indices))
        for mask, predict in ((is_added, _predict_for_added_users), (~is_added, predict_by_index)):
            masked_timestamps = None if timestamps is None else timestamps[mask]
            ratings[mask] = predict(
                model, user_indices[mask], item_indices[mask], masked_timestamps
            )
        return ratings
    is_scorable = ((user_indices >= 0) & (item_indices >= 0)) | model.answers_cold
    if len(user_indices) and is_scorable.all():
        # The copies protect the caller from a `score` that modifies its arguments.
        scores = score_pairs(model, user_indices.copy(), item_indices.copy(), timestamps)
        return convert_to_ratings(model, scores)
    scores = np.empty(len(user_indices))
    is_cold = ~is_scorable
    scores[is_cold] = model.fallback_.score(user_indices[is_cold], item_indices[is_cold])
    if is_scorable.any():
        scores[is_scorable] = score_pairs(
            model,
            user_indices[is_scorable],
            item_indices[is_scorable],
            None if timestamps is None else timestamps[is_scorable],
        )
    return convert_to_ratings(model, scores)


def score_pairs(
    model: RecommenderProtocol,
    user_indices: np.ndarray,
    item_indices: np.ndarray,
    timestamps: np.ndarray | None = None,
) -> np.ndarray:
    """Call `model.score`, with the timestamps if the model sets `reads_time`.

    Args:
        model: A fitted model.
        user_indices: The user index of each pair.
        item_indices: The item index of each pair.
        timestamps: The Unix time of each pair in seconds. None is passed on as NaN.

    Returns:
        The unclipped scores, on the common scale.
    """
    if not model.reads_time:
        return model.score(user_indices, item_indices)
    if timestamps is None:
        timestamps = np.full(len(user_indices), np.nan)
    else:
        timestamps = np.array(timestamps, np.float64)
    return model.score(user_indices, item_indices, timestamps)  # type: ignore[call-arg]


def convert_to_ratings(model: RecommenderProtocol, scores: np.ndarray) -> np.ndarray:
    """Rescale scores to the data's rating scale, and clip them to it.

    Args:
        model: A fitted model.
        scores: Scores on the common scale.

    Raises:
        Diverged: A score is not finite.
    """
    if not np.isfinite(scores).all():
        raise create_divergence_error(model)
    ratings = model.scale_.from_common(scores)
    return np.clip(ratings, *model.scale_, out=ratings)


def create_divergence_error(model: RecommenderProtocol) -> Diverged:
    """Return the error for scores that are not finite.

    Args:
        model: The model that computed the scores.
    """
    return Diverged(f"{type(model).__name__} diverged: its scores are not finite.")


def _parse_times(times: Any) -> np.ndarray:
    # Inferring a column's date format takes longer than computing a top-N list.
    is_iso_date = isinstance(times, str) and ISO_DATE_PATTERN.fullmatch(times)
    if is_iso_date or isinstance(times, date):
        with suppress(ValueError):  # The general parser reports an invalid date.
            return np.array([pd.Timestamp(times).timestamp()])
    return to_unix_seconds(pd.Series(to_column(times)))


def _predict_for_added_users(
    model: RecommenderProtocol,
    user_indices: np.ndarray,
    item_indices: np.ndarray,
    timestamps: np.ndarray | None,
) -> np.ndarray:
    """Predict ratings by `score_queries`. An unknown item gets the user's damped mean rating."""
    scores = score_query_pairs(model, user_indices, item_indices, timestamps)
    is_unknown = item_indices < 0
    if is_unknown.any():
        distinct_users, inverse = np.unique(user_indices[is_unknown], return_inverse=True)
        matrix = get_stored_histories(model, distinct_users).to_matrix()
        matrix.data = matrix.data - (model.fallback_.mean + model.fallback_.items[matrix.indices])
        user_biases = matrix.sum(axis=1) / (np.diff(matrix.indptr) + DEFAULT_DAMPING)
        scores[is_unknown] = model.fallback_.mean + user_biases[inverse]
    return convert_to_ratings(model, scores)
