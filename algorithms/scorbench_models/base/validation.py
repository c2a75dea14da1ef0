"""Validation of a model and its training data before a fit."""

import numpy as np

from scorbench_models.base.hyperparameters import validate_settings
from scorbench_models.base.protocols import RecommenderProtocol
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import Unavailable


def validate_model(model: RecommenderProtocol) -> None:
    """Validate the model's `setting` fields, and run its `_validate_configuration` hook.

    Args:
        model: A fitted or unfitted model.

    Raises:
        InputError: A hyperparameter is invalid.
        Unavailable: A package that the model requires is not installed.
    """
    validate_settings(model)
    model._validate_configuration()


def validate_training_data(model: RecommenderProtocol, ratings: Ratings) -> None:
    """Raise `Unavailable` if the model requires ratings or timestamps that `ratings` does not have.

    Args:
        model: The model to be fitted.
        ratings: The training data.
    """
    class_name = type(model).__name__
    if model.needs_ratings and not ratings.rated:
        raise Unavailable(f"{class_name} requires ratings, but the data is implicit feedback.")
    has_timestamps = ratings.timestamps is not None and not np.isnan(ratings.timestamps).all()
    if model.needs_timestamps and not has_timestamps:
        raise Unavailable(f"{class_name} requires timestamps, but the data has none.")
