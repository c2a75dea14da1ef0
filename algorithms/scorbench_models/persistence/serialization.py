"""Serialization of this package's models to a JSON header and arrays, under stored names."""

from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from scorbench_models.base.biases import Biases
from scorbench_models.base.fitted_state import (
    get_added_users,
    get_min_rating,
    validate_loaded_model,
)
from scorbench_models.data.ratings import COMMON_SCALE, Ratings, Scale
from scorbench_models.persistence.added_user_encoding import (
    ADDED_USER_STATE_NAMES,
    decode_added_users,
    encode_added_users,
)
from scorbench_models.persistence.id_encoding import JSON_SCALAR_TYPES, decode_ids, encode_ids
from scorbench_models.persistence.migrations import ModelContent, migrate_content
from scorbench_models.persistence.stored_names import (
    NameMap,
    Section,
    StoredClass,
    find_stored_class,
    load_stored_classes,
)
from scorbench_models.runtime.errors import InputError

SPARSE_CLASSES = {
    cls.__name__: cls
    for cls in (sparse.csr_array, sparse.csc_array, sparse.csr_matrix, sparse.csc_matrix)
}
SPARSE_COMPONENTS = ("data", "indices", "indptr")
# The stored names of every fitted model's training data and fallback biases.
TRAINING_STATE_NAMES = (
    "users",
    "items",
    "ratings",
    "user_offsets",
    "item_offsets",
    "user_ids",
    "item_ids",
)
# The stored names of the events of a model that sets `reads_events`.
EVENT_STATE_NAMES = ("event_users", "event_items", "event_ratings", "event_timestamps")
# The attributes that are stored with the training data, if they are set.
SERVING_ATTRIBUTE_NAMES = ("added_users_", "min_rating_")

type NamedArrays = dict[str, Any]


class PickleRequiredError(TypeError):
    """A value that the data format cannot represent, so that the model must be pickled."""


def serialize_model(model: Any, arrays: NamedArrays, prefix: str = "") -> dict[str, Any]:
    """Serialize a model, and return its JSON-compatible header.

    Args:
        model: A fitted model, or an unfitted one that is a hyperparameter of another.
        arrays: The output dictionary, to which the model's arrays are added.
        prefix: The prefix of the array names, which is nonempty for a nested model.

    Raises:
        PickleRequiredError: The model's class or one of its attributes has no stored name.
    """
    entry = _get_entry_for_class(type(model), "models")
    arguments = {
        field.name: _to_python_scalar(getattr(model, field.name)) for field in fields(model)
    }
    settings = _to_stored_names(arguments, entry.arguments, required_names=entry.arguments)
    header = {"class": entry.stored_name, "settings": _encode_values(settings, arrays, prefix)}
    if not hasattr(model, "train_"):  # An unfitted model that is a hyperparameter.
        return header
    has_ratings = model.train_.rated
    learned_state = _to_stored_names(
        get_learned_attributes(model, entry),
        entry.learned_state,
        required_names=entry.get_required_state(has_ratings),
    )
    values = _encode_values(_get_training_state(model) | learned_state, arrays, prefix)
    return header | {
        "scale": [float(bound) for bound in model.scale_],
        "mean": model.fallback_.mean,
        "rated": has_ratings,
        "values": {name: value for name, value in values.items() if prefix + name not in arrays},
        "arrays": [name for name in values if prefix + name in arrays],
    }


def deserialize_model(
    header: dict[str, Any], arrays: NamedArrays, version: int, prefix: str = ""
) -> Any:
    """Reconstruct a model from the output of `serialize_model`, and validate its state.

    Args:
        header: The model's header.
        arrays: All arrays of the file, by name.
        version: The file's format version, from which the content is migrated.
        prefix: The prefix of the model's array names.

    Raises:
        InputError: A class or attribute name does not match the table of stored names.
        ValueError: The model's arrays are inconsistent.
    """
    entry = _get_entry_for_name(header["class"], "models")
    content = ModelContent(dict(header), _decode_values(header["settings"], arrays, version), {})
    is_fitted = "values" in header
    if is_fitted:
        content.state = _decode_values(header["values"], arrays, version)
        content.state |= {name: arrays[prefix + name] for name in header["arrays"]}
    migrate_content(content, version)
    model = _construct_instance(entry, content.settings)
    if is_fitted:
        _restore_state(model, entry, content)
        validate_loaded_model(model)
    return model


def get_learned_attributes(model: Any, entry: StoredClass) -> dict[str, Any]:
    """Return the attributes whose names end in `_`, except those stored with the training data.

    Args:
        model: A fitted model.
        entry: The entry of its class in the table of stored names.
    """
    excluded_names = {*entry.pickled_state.values(), *SERVING_ATTRIBUTE_NAMES}
    return {
        name: value
        for name, value in vars(model).items()
        if name.endswith("_") and not name.startswith("__") and name not in excluded_names
    }


def _get_training_state(model: Any) -> dict[str, Any]:
    train = model.train_
    state = {
        "users": train.users,
        "items": train.items,
        "ratings": train.values,
        "user_offsets": model.fallback_.users,
        "item_offsets": model.fallback_.items,
        "user_ids": encode_ids(train.user_ids),
        "item_ids": encode_ids(train.item_ids),
    }
    if model.reads_time:
        state["timestamps"] = train.timestamps
    if model.reads_events:
        events = train.events
        event_columns = (events.users, events.items, events.values, events.timestamps)
        state.update(zip(EVENT_STATE_NAMES, event_columns, strict=True))
    if (min_rating := get_min_rating(model)) is not None:
        state["min_rating"] = float(min_rating)
    if (added_users := get_added_users(model)) is not None:
        state |= encode_added_users(added_users)
    return state


def _restore_state(model: Any, entry: StoredClass, content: ModelContent) -> None:
    state = content.state
    has_ratings = content.header["rated"]
    training_names = list(TRAINING_STATE_NAMES)
    if model.reads_time:
        training_names.append("timestamps")
    if model.reads_events:
        training_names += EVENT_STATE_NAMES
    has_added_users = not state.keys().isdisjoint(ADDED_USER_STATE_NAMES)
    if has_added_users:
        training_names += ADDED_USER_STATE_NAMES
    _validate_stored_names(
        entry,
        state,
        required_names=[*training_names, *entry.get_required_state(has_ratings)],
        allowed_names=[*training_names, "min_rating", *entry.learned_state],
    )
    model.train_ = Ratings(
        users=state["users"],
        items=state["items"],
        values=state["ratings"],
        user_ids=decode_ids(state["user_ids"]),
        item_ids=decode_ids(state["item_ids"]),
        timestamps=state["timestamps"] if model.reads_time else None,
        declared_scale=COMMON_SCALE if has_ratings else None,
        rated=has_ratings,
    )
    if model.reads_events:
        users, items, values, timestamps = (state[name] for name in EVENT_STATE_NAMES)
        events = replace(
            model.train_, users=users, items=items, values=values, timestamps=timestamps
        )
        model.train_ = replace(model.train_, events=events)
    model.min_rating_ = float(state["min_rating"]) if "min_rating" in state else None
    if has_added_users:
        model.added_users_ = decode_added_users(state, model.train_)
    model.scale_ = Scale(*content.header["scale"])
    model.fallback_ = Biases(content.header["mean"], state["user_offsets"], state["item_offsets"])
    for stored_name, attribute_name in entry.learned_state.items():
        if stored_name in state:
            setattr(model, attribute_name, state[stored_name])


def _construct_instance(entry: StoredClass, stored_arguments: Mapping[str, Any]) -> Any:
    _validate_stored_names(
        entry, stored_arguments, required_names=entry.arguments, allowed_names=entry.arguments
    )
    arguments = {entry.arguments[name]: value for name, value in stored_arguments.items()}
    return entry.import_class()(**arguments)


def _validate_stored_names(
    entry: StoredClass,
    actual_names: Collection[str],
    required_names: Collection[str],
    allowed_names: Collection[str],
) -> None:
    problems = []
    if unknown_names := sorted(set(actual_names) - set(allowed_names)):
        problems.append(f"has the unknown stored names {unknown_names}")
    if missing_names := sorted(set(required_names) - set(actual_names)):
        problems.append(f"is missing the stored names {missing_names}")
    if problems:
        raise InputError(f"The file is corrupt: {entry.stored_name} {' and '.join(problems)}.")


def _to_stored_names(
    attributes: Mapping[str, Any], attribute_names: NameMap, required_names: Collection[str]
) -> dict[str, Any]:
    stored_names = {name: stored_name for stored_name, name in attribute_names.items()}
    if unlisted_names := attributes.keys() - stored_names.keys():
        raise PickleRequiredError(f"Attributes without a stored name: {sorted(unlisted_names)}")
    stored_values = {stored_names[name]: value for name, value in attributes.items()}
    if missing_names := set(required_names) - stored_values.keys():
        raise PickleRequiredError(f"Stored names without an attribute: {sorted(missing_names)}")
    return stored_values


def _get_entry_for_class(cls: type, section: Section) -> StoredClass:
    entry = find_stored_class(cls)
    if entry is None or entry.section != section:
        raise PickleRequiredError(f"The class {cls.__name__} is not listed in {section}.")
    return entry


def _get_entry_for_name(stored_name: str, section: Section) -> StoredClass:
    entry = load_stored_classes().get(stored_name)
    if entry is None or entry.section != section:
        raise InputError(
            f"The file refers to the class {stored_name}, which is not listed under {section} in "
            "the table of stored names."
        )
    return entry


def _encode_values(values: Mapping[str, Any], arrays: NamedArrays, prefix: str) -> dict[str, Any]:
    return {name: _encode_value(value, arrays, prefix + name) for name, value in values.items()}


def _encode_value(value: Any, arrays: NamedArrays, name: str) -> Any:
    cls = type(value)
    prefix = f"{name}."
    if cls in JSON_SCALAR_TYPES:
        return value
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        arrays[name] = value
        return {"array": name}
    if cls in (list, tuple):
        elements = [
            _encode_value(element, arrays, f"{prefix}{index}")
            for index, element in enumerate(value)
        ]
        return elements if cls is list else {"tuple": elements}
    if cls in SPARSE_CLASSES.values():
        components = {key: getattr(value, key) for key in SPARSE_COMPONENTS}
        return {
            "sparse": cls.__name__,
            "shape": [int(size) for size in value.shape],
            "parts": _encode_values(components, arrays, prefix),
        }
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        entry = _get_entry_for_class(cls, "named_tuples")
        components = _to_stored_names(
            value._asdict(), entry.arguments, required_names=entry.arguments
        )
        return {
            "named_tuple": entry.stored_name,
            "parts": _encode_values(components, arrays, prefix),
        }
    return {"model": serialize_model(value, arrays, prefix), "prefix": prefix}


def _decode_values(values: Mapping[str, Any], arrays: NamedArrays, version: int) -> dict[str, Any]:
    return {name: _decode_value(value, arrays, version) for name, value in values.items()}


def _decode_value(value: Any, arrays: NamedArrays, version: int) -> Any:
    match value:
        case list():
            return [_decode_value(element, arrays, version) for element in value]
        case {"array": name}:
            return arrays[name]
        case {"tuple": elements}:
            return tuple(_decode_value(elements, arrays, version))
        case {"sparse": class_name, "shape": shape, "parts": encoded_components}:
            components = _decode_values(encoded_components, arrays, version)
            matrix = SPARSE_CLASSES[class_name](
                tuple(components[key] for key in SPARSE_COMPONENTS), shape=tuple(shape)
            )
            matrix.check_format()
            return matrix
        case {"named_tuple": stored_name, "parts": encoded_components}:
            entry = _get_entry_for_name(stored_name, "named_tuples")
            return _construct_instance(entry, _decode_values(encoded_components, arrays, version))
        case {"model": header, "prefix": prefix}:
            return deserialize_model(header, arrays, version, prefix)
        case dict():
            raise ValueError(f"a header value has the unknown combination of keys {sorted(value)}.")
    return value


def _to_python_scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
