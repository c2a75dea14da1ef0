"""Access to a model's learned state, and validation of that state after loading."""

from typing import Any

import numpy as np

from scorbench_models.base.hyperparameters import validate_settings
from scorbench_models.base.protocols import RecommenderProtocol
from scorbench_models.data.added_users import AddedUsers
from scorbench_models.data.ids import IdVocabulary
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import InputError


def get_train_set(model: RecommenderProtocol) -> Ratings:
    """Return the ratings that the model was fitted on, on the common scale.

    Args:
        model: A fitted model.

    Raises:
        InputError: The model is not fitted.
    """
    if not hasattr(model, "train_"):
        raise InputError(f"This {type(model).__name__} is not fitted: call fit() first.")
    return model.train_


def get_added_users(model: RecommenderProtocol) -> AddedUsers | None:
    """Return the state of `Recommender.add_user`, or None if it has not been called.

    Args:
        model: A fitted model.
    """
    return getattr(model, "added_users_", None)


def get_user_ids(model: RecommenderProtocol) -> IdVocabulary:
    """Return the user ids of the train set, followed by those that `add_user` has added.

    Args:
        model: A fitted model.
    """
    added_users = get_added_users(model)
    return get_train_set(model).user_ids if added_users is None else added_users.user_ids


def get_min_rating(model: RecommenderProtocol) -> float | None:
    """Return the threshold by which ratings became the model's implicit feedback, or None.

    Args:
        model: A fitted model.
    """
    return None if get_train_set(model).rated else getattr(model, "min_rating_", None)


def clear_learned_state(model: RecommenderProtocol) -> None:
    """Delete the learned attributes, whose names end in `_`.

    Args:
        model: A fitted or unfitted model.
    """
    learned_names = [name for name in vars(model) if name.endswith("_")]
    for name in learned_names:
        delattr(model, name)


def validate_loaded_model(model: RecommenderProtocol) -> None:
    """Validate a model that was read from a file, because kernels do not check array bounds.

    The state of the base class is validated first, and then `_validate_learned_state` is called.

    Args:
        model: A model whose learned state has been restored.

    Raises:
        ValueError: A hyperparameter is invalid, or the arrays are inconsistent.
    """
    validate_settings(model)
    train = get_train_set(model)
    _validate_entity_arrays("user", train.users, model.fallback_.users, train.n_users, len(train))
    _validate_entity_arrays("item", train.items, model.fallback_.items, train.n_items, len(train))
    if train.events is not None:
        _validate_events(train.events)
    model._validate_learned_state()


def validate_array(name: str, array: Any, dtype: type, *shape: int) -> None:
    """Raise `ValueError` unless a loaded array has the expected shape and dtype.

    Args:
        name: The array's name, for the error message.
        array: The loaded value.
        dtype: The expected NumPy scalar type.
        *shape: The expected size of each dimension.
    """
    if np.shape(array) != shape:
        raise ValueError(f"{name} has shape {np.shape(array)}, expected {shape}.")
    if array.dtype != dtype:
        raise ValueError(f"{name} has dtype {array.dtype}, expected {dtype.__name__}.")


def validate_indices(
    entity_type: str, indices: np.ndarray, entity_count: int, row_count: int
) -> None:
    """Raise `ValueError` unless a loaded array of indices has the expected length and range.

    Args:
        entity_type: What the indices refer to, such as "user", for the error message.
        indices: The loaded value.
        entity_count: The size of the vocabulary.
        row_count: The expected length.
    """
    validate_array(f"{entity_type}s", indices, np.int32, row_count)
    if indices.min() < 0 or indices.max() >= entity_count:
        raise ValueError(
            f"{entity_type}s contains indices from {indices.min():,} to {indices.max():,}, which "
            f"is out of range for {entity_count:,} {entity_type}s."
        )


def _validate_entity_arrays(
    entity_type: str, indices: np.ndarray, biases: np.ndarray, entity_count: int, row_count: int
) -> None:
    validate_array(f"{entity_type}_offsets", biases, np.float64, entity_count)
    validate_indices(entity_type, indices, entity_count, row_count)


def _validate_events(events: Ratings) -> None:
    validate_indices("event_user", events.users, events.n_users, len(events))
    validate_indices("event_item", events.items, events.n_items, len(events))
    if events.timestamps is not None:
        validate_array("event_timestamps", events.timestamps, np.float64, len(events))
