"""The pickle format, for models that cannot be stored as data, such as user-defined classes.

Their pickles also refer to this package's classes and attributes. Those names are mapped through
the table of stored names, so a rename in this package does not break existing files.
"""

import pickle
from io import BytesIO
from typing import Any

import cloudpickle  # Unlike pickle, it serializes classes defined in a notebook or script.

from scorbench_models.persistence.stored_names import (
    PACKAGE_PREFIX,
    NameMap,
    find_stored_class,
    load_stored_classes,
)
from scorbench_models.runtime.errors import InputError

# A subclass's attribute may have the same name as the stored name of a renamed inherited attribute.
# It is then stored with this prefix, which no identifier has.
SUBCLASS_ATTRIBUTE_PREFIX = "subclass:"


def pickle_model(model: Any) -> bytes:
    """Pickle a model, referring to this package's classes and attributes by their stored names.

    Args:
        model: The model to pickle.

    Raises:
        InputError: An attribute cannot be distinguished from a stored name.
    """
    buffer = BytesIO()
    _StoredNamePickler(buffer, pickle.HIGHEST_PROTOCOL).dump(model)
    return buffer.getvalue()


def unpickle_model(content: bytes) -> Any:
    """Unpickle a model. This can execute arbitrary code.

    Args:
        content: The output of `pickle_model`, or a pickle of format version 2.

    Raises:
        InputError: A class has no stored name, or two stored attributes map to the same name.
    """
    unpickler = _StoredNameUnpickler(BytesIO(content))
    model = unpickler.load()
    # The memo holds every object that the pickle created.
    for instance in unpickler.memo.copy().values():
        attribute_names = _get_attribute_names(instance)
        if attribute_names and hasattr(instance, "__dict__"):
            # Edit `__dict__` in place, because a frozen dataclass rejects attribute assignment.
            renamed_attributes = _rename_keys(instance.__dict__, attribute_names)
            instance.__dict__.clear()
            instance.__dict__.update(renamed_attributes)
    return model


class _StoredNamePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def persistent_id(self, obj: Any) -> str | None:
        entry = find_stored_class(obj) if isinstance(obj, type) else None
        return entry.stored_name if entry else None

    def reducer_override(self, obj: Any) -> Any:
        attribute_names = _get_attribute_names(obj)
        if not attribute_names:
            return super().reducer_override(obj)
        constructor, arguments, *optional_elements = obj.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        if optional_elements:  # The first optional element of a reduce tuple is the object's state.
            optional_elements[0] = _to_stored_state(obj, optional_elements[0], attribute_names)
        return constructor, arguments, *optional_elements


class _StoredNameUnpickler(pickle.Unpickler):
    def persistent_load(self, pid: Any) -> Any:
        entry = load_stored_classes().get(pid)
        if entry is None:
            raise InputError(
                f"The file refers to the class {pid}, which is not in the table of stored names."
            )
        return entry.import_class()

    def find_class(self, module_name: str, global_name: str) -> Any:
        """Resolve the import paths by which format version 2 refers to this package's classes."""
        for entry in load_stored_classes().values():
            if PACKAGE_PREFIX + entry.pickled_name == f"{module_name}.{global_name}":
                return entry.import_class()
        return super().find_class(module_name, global_name)


def _get_attribute_names(instance: Any) -> NameMap:
    """Return the attribute name for each stored name that applies to the class of `instance`."""
    attribute_names: NameMap = {}
    for base_class in type(instance).__mro__:
        if entry := find_stored_class(base_class):
            attribute_names |= entry.attribute_names
    for name in attribute_names.keys() - attribute_names.values():
        attribute_names[SUBCLASS_ATTRIBUTE_PREFIX + name] = name
    return attribute_names


def _to_stored_state(instance: Any, state: Any, attribute_names: NameMap) -> Any:
    """Return the pickle `state` of `instance`, with its attributes keyed by their stored names."""
    stored_names = {name: stored_name for stored_name, name in attribute_names.items()}
    if hasattr(instance, "__setstate__"):
        _reject_prefixed_attributes(instance, stored_names)
    elif isinstance(state, tuple):  # The class has `__slots__`, whose values are stored separately.
        dict_state, slot_state = state
        return _rename_keys(dict_state or {}, stored_names), slot_state
    return _rename_keys(state, stored_names) if isinstance(state, dict) else state


def _reject_prefixed_attributes(instance: Any, stored_names: dict[str, str]) -> None:
    """Raise `InputError` if the `__setstate__` of `instance` would receive a prefixed key."""
    conflicting_names = [
        name
        for name in getattr(instance, "__dict__", ())
        if stored_names.get(name, "").startswith(SUBCLASS_ATTRIBUTE_PREFIX)
    ]
    if conflicting_names:
        raise InputError(
            f"This {type(instance).__name__} cannot be saved: the attribute {conflicting_names[0]} "
            "has a name that model files reserve in a class with __setstate__. Rename it."
        )


def _rename_keys(values: dict[str, Any], new_names: dict[str, str]) -> dict[str, Any]:
    """Return `values` with keys replaced by `new_names`, or raise `InputError` on a collision."""
    renamed_values = {}
    for name, value in values.items():
        new_name = new_names.get(name, name)
        if new_name in renamed_values:
            raise InputError(
                f"The attribute {new_name} of a subclass conflicts with an inherited attribute. "
                "Rename it in the subclass, and retrain the model."
            )
        renamed_values[new_name] = value
    return renamed_values
