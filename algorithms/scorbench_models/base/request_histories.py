"""The histories of a request: parsing them, and reading them as the model's training data was."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from scorbench_models.base.fitted_state import get_min_rating
from scorbench_models.base.protocols import RecommenderProtocol
from scorbench_models.base.request_tables import find_id_column, to_table
from scorbench_models.data.parsing.conversion import RawTable, convert_table, select_frame_columns
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.data.parsing.options import FrameOptions
from scorbench_models.data.parsing.timestamps import UNIX_SECONDS_RANGE
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import InputError

# An axis of ordinal timestamps is this many times shorter than one of Unix times, at least.
TIME_AXIS_RATIO = 10


class RequestHistories(NamedTuple):
    """The parsed value of `histories`, in the data's units and with its own ids.

    Attributes:
        pairs: One row per user-item pair, with its `events`.
        user_ids: The users of the table, including those who have no pair.
        has_user_column: If false, all rows belong to one user, whose id is a placeholder.
    """

    pairs: Ratings
    user_ids: pd.Index
    has_user_column: bool = True


def parse_histories(
    model: RecommenderProtocol, histories: Any, options: FrameOptions
) -> RequestHistories | None:
    """Parse the `histories` of a request, or return None if there is no row.

    The checks by which `fit` infers a rating scale do not apply, because the model has one.

    Args:
        model: A fitted model.
        histories: A `Ratings` object, or a value that `to_table` accepts.
        options: The read options.

    Raises:
        InputError: The table is invalid.
    """
    if isinstance(histories, Ratings):
        if not len(histories):
            return None
        user_ids = histories.user_ids.values[histories.user_degrees > 0]
        return RequestHistories(_aggregate_pairs(histories, options), user_ids)
    if isinstance(histories, str):
        raise InputError(f"histories must be a table or a list of item ids, not {histories!r}.")
    frame = to_table(histories, "histories")
    if frame.empty:
        return None
    header = [str(name) for name in frame.columns]
    is_positional = list(frame.columns) == list(range(len(header)))
    has_user_column = bool(is_positional or find_id_column("user", header, options))
    if isinstance(options.user, int):
        has_user_column = True
    if not has_user_column:
        frame = frame.assign(user=0)
        options = replace(options, user="user")
    table = select_frame_columns(frame, options, "histories")
    if "rating" in table.column_indices and ignores_ratings(model, options):
        options = replace(options, rating=False)
        table = select_frame_columns(frame, options, "histories")
    if not has_user_column:
        _check_all_columns_have_roles(table, header)
    if "rating" in table.column_indices and model.train_.rated and options.scale is None:
        options = replace(options, scale=model.scale_)
    if "rating" not in table.column_indices and not model.reads_time and not model.reads_events:
        table = replace(table, frame=table.frame.drop(columns="timestamp", errors="ignore"))
    converted_table = convert_table(table, options)
    pairs = _aggregate_pairs(Ratings.from_converted(converted_table, options), options)
    return RequestHistories(pairs, converted_table.user_ids.values, has_user_column)


def ignores_ratings(model: RecommenderProtocol, options: FrameOptions) -> bool:
    """Return whether a rating column is skipped, as `read.rating=false` did in training.

    Args:
        model: A fitted model.
        options: The read options. One that applies only to ratings prevents it.
    """
    has_rating_options = bool(options.rating or options.scale) or options.unrated is not None
    return not model.train_.rated and get_min_rating(model) is None and not has_rating_options


def select_feedback(model: RecommenderProtocol, pairs: Ratings) -> Ratings:
    """Convert histories to the kind of feedback that the model was trained on.

    Args:
        model: A fitted model.
        pairs: One row per user-item pair, in the data's units.

    Raises:
        InputError: The model needs ratings that are missing or out of range, or the timestamps
            are on another axis than the model's.
    """
    train = model.train_
    timestamps = _get_events(pairs).timestamps
    if timestamps is not None:
        check_same_time_axis(model, timestamps, "histories")
    if train.rated:
        _check_ratings(model, pairs)
        return pairs
    min_rating = get_min_rating(model)
    if pairs.rated and min_rating is not None:
        return _to_unit_weights(pairs.take(pairs.values >= np.float32(min_rating)))
    train_weights = _get_events(train).levels.index
    was_trained_without_counts = train_weights.min() == train_weights.max() == 1
    if pairs.rated or was_trained_without_counts:
        events = pairs if pairs.events is None else pairs.select_interactions()
        return _to_unit_weights(events).aggregate_pairs()[0]
    return pairs


def check_same_time_axis(
    model: RecommenderProtocol, timestamps: np.ndarray, parameter_name: str
) -> None:
    """Raise `InputError` if ordinal timestamps meet Unix times in a model that reads events.

    Args:
        model: A fitted model.
        timestamps: The timestamps of a request, with NaN where they are unknown.
        parameter_name: The argument that they come from.
    """
    if not model.reads_events:
        return
    latest_time = np.fmax.reduce(timestamps, initial=np.nan)
    end_time = model.train_.end_time
    low = np.minimum(latest_time, end_time)
    high = np.maximum(latest_time, end_time)
    if low < UNIX_SECONDS_RANGE[0] <= high and TIME_AXIS_RATIO * low < high:
        raise InputError(
            f"The latest timestamp in {parameter_name} is {latest_time:.0f}, but in the training "
            f"data it is {end_time:.0f}: only one of them is a Unix time. Use the time axis of the "
            "training data, or omit the timestamps."
        )


def _aggregate_pairs(ratings: Ratings, options: FrameOptions) -> Ratings:
    if ratings.events is not None or not len(ratings):
        return ratings
    if options.repeats == "error":
        ratings.merge_repeats("error")  # Raises `ReadOptionError` for a repeated pair.
    return ratings.aggregate_pairs(options.repeats)[0]


def _get_events(pairs: Ratings) -> Ratings:
    return pairs if pairs.events is None else pairs.events


def _to_unit_weights(ratings: Ratings) -> Ratings:
    return replace(
        ratings, values=np.ones_like(ratings.values), declared_scale=None, rated=False, events=None
    )


def _check_ratings(model: RecommenderProtocol, pairs: Ratings) -> None:
    low, high = model.scale_
    if not pairs.rated:
        raise InputError(
            f"histories has no ratings, but this {type(model).__name__} was fitted on ratings "
            f"from {low:g} to {high:g}. Add a rating column, or train on implicit feedback."
        )
    is_valid = (pairs.values >= np.float32(low)) & (pairs.values <= np.float32(high))
    if not is_valid.all():
        raise InputError(
            f"histories contains the rating {pairs.values[np.argmin(is_valid)]:g}, but the model's "
            f"rating scale is {low:g}..{high:g}. Use that scale, or train with a wider one."
        )


def _check_all_columns_have_roles(table: RawTable, header: list[str]) -> None:
    """Raise `ReadOptionError` if a table without a user column has a column that could be one."""
    assigned_indices = set(table.column_indices.values())
    names = [name for index, name in enumerate(header) if index not in assigned_indices]
    if names:
        raise ReadOptionError(
            "histories: no column is recognised as the user. Set read.user=NAME or, if all rows "
            f"belong to one user, remove the columns {', '.join(map(repr, names))}."
        )
