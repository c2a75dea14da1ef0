"""Hashing of in-memory objects, for code that has no source file, as in a notebook."""

import dis
import hashlib
import pickle
import re
from collections.abc import Iterator
from functools import cached_property
from inspect import isroutine
from io import IOBase
from pathlib import PurePath
from threading import Lock, RLock
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, override
from uuid import uuid4

import numpy as np

from scorbench.evaluation.hashing import hash_json
from scorbench.fingerprint.source_hash import is_user_module

# Unpicklable types whose state cannot affect a result, so that only the type's name is hashed.
_STATELESS_TYPES = (IOBase, type(Lock()), type(RLock()))
# Larger collections are stored as a hash placeholder.
_MAX_STORED_LIST_LENGTH = 1000
_MAX_STORED_DICT_SIZE = 100
_HASH_PLACEHOLDER_PATTERN = re.compile(r"\S+ [0-9a-f]{8}")


class ObjectHash:
    """The hash of an object, of the user code that it references, and of that code's globals.

    cloudpickle traverses the same objects, but its output differs between two executions of the
    same notebook.

    Args:
        value: The object to hash.

    Attributes:
        hexdigest: The hash.
        module_names: The modules that the traversed code references or imports.
    """

    def __init__(self, value: object) -> None:
        self.module_names: set[str] = set()
        self._visited_objects: dict[int, object] = {}
        self.hexdigest = hash_json(self._serialize(value))

    def _serialize(self, value: Any) -> Any:
        """Return a canonical form of `value`, as nested lists of strings."""
        if value is None or isinstance(value, bool | int | float | str | bytes | PurePath):
            return repr(value)
        if type(value) is tuple:
            return list(map(self._serialize, value))
        if id(value) in self._visited_objects:
            # A back reference. The marker is part of stored hashes, so it cannot change.
            return ["again", getattr(value, "__qualname__", "")]
        self._visited_objects[id(value)] = value  # The reference prevents the reuse of its id.
        return self._serialize_by_type(value)

    def _serialize_by_type(self, value: Any) -> Any:
        match value:
            case ModuleType():
                self.module_names.add(value.__name__)
                members = _get_members(value) if is_user_module(value.__name__) else {}
                return self._serialize((value.__name__, members))
            case set() | frozenset():
                return sorted(map(hash_json, map(self._serialize, sorted(value, key=repr))))
            case list() if type(value) is list:
                return self._serialize(tuple(value))
            case dict() if type(value) is dict:
                return self._serialize(tuple(value.items()))
            case CodeType():
                self.module_names.update(_find_imports(value))
                return self._serialize((value.co_code, value.co_consts, value.co_names))
            case property():
                return self._serialize(value.fget)
            case cached_property():
                return self._serialize(value.func)
            case type() | FunctionType() if not is_user_module(value.__module__):
                self.module_names.add(value.__module__)
                is_nested = "<locals>" in value.__qualname__
                closure_values = _get_closure_values(value) if is_nested else False
                return self._serialize((value.__qualname__, closure_values))
            case type():
                return self._serialize((value.__bases__, _get_members(value)))
            case FunctionType():
                return self._serialize_user_function(value)
            case _ if hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):
                return self._serialize(value.__wrapped__)  # The decorators of numba and functools.
        return self._hash_pickle(value)

    def _serialize_user_function(self, function: FunctionType) -> Any:
        referenced_globals = {
            name: function.__globals__[name]
            for name in _list_referenced_names(function.__code__)
            if name in function.__globals__
        }
        defaults = function.__defaults__, function.__kwdefaults__
        closure_values = _get_closure_values(function)
        return self._serialize((function.__code__, defaults, closure_values, referenced_globals))

    def _hash_pickle(self, value: object) -> Any:
        """Hash the pickle of `value`, with the code in it serialized by content, not by name."""
        hasher = hashlib.sha256()
        serialize = self._serialize

        class HashingPickler(pickle.Pickler):
            @override
            def persistent_id(self, component: Any) -> str | None:
                if isinstance(component, _STATELESS_TYPES):
                    return type(component).__name__
                # A pickled set has no deterministic order.
                if isinstance(component, type | FunctionType | ModuleType | set | frozenset):
                    return hash_json(serialize(component))
                return None

        try:
            HashingPickler(SimpleNamespace(write=hasher.update), protocol=5).dump(value)
        except Exception:  # An unpicklable class may raise any exception.
            # An object without inspectable state gets a random hash, which matches no other.
            return serialize((type(value), getattr(value, "__dict__", None) or uuid4().hex))
        return hasher.hexdigest()


def to_json_compatible(value: Any) -> Any:
    """Return `value` as JSON scalars, lists and dicts.

    Any other object, such as an array, a function or a large collection, is replaced by a hash
    placeholder: its name, a space and eight hexadecimal digits.

    Args:
        value: A hyperparameter value, or a collection of them.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, list | tuple) and len(value) <= _MAX_STORED_LIST_LENGTH:
        return list(map(to_json_compatible, value))
    if (
        isinstance(value, dict)
        and len(value) <= _MAX_STORED_DICT_SIZE
        and all(isinstance(key, str) for key in value)
    ):
        return {key: to_json_compatible(entry) for key, entry in value.items()}
    name = getattr(value, "__name__", type(value).__name__)
    return f"{name} {ObjectHash(value).hexdigest[:8]}"


def has_hash_placeholder(stored_value: object) -> bool:
    """Return whether `stored_value` contains a hash placeholder, which cannot be restored.

    Args:
        stored_value: A result of `to_json_compatible`.
    """
    if isinstance(stored_value, dict):
        return any(map(has_hash_placeholder, stored_value.values()))
    if isinstance(stored_value, list | tuple):
        return any(map(has_hash_placeholder, stored_value))
    return isinstance(stored_value, str) and bool(_HASH_PLACEHOLDER_PATTERN.fullmatch(stored_value))


def _get_members(namespace: type | ModuleType) -> dict[str, Any]:
    """Return the attributes of `namespace`, except those that Python and dataclasses generate."""
    members = {}
    for name, member in namespace.__dict__.items():
        code = getattr(getattr(member, "__wrapped__", member), "__code__", None)
        has_source = isroutine(member) and code is not None and code.co_filename != "<string>"
        # An annotation function references its class's whole namespace, line number included.
        is_user_function = has_source and not name.startswith("__annotate")
        if is_user_function or not name.startswith(("__", "_abc_")):
            members[name] = member
    return members


def _list_referenced_names(code: CodeType) -> list[str]:
    """Return the global and attribute names in `code` and in its nested functions."""
    referenced_names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            referenced_names += _list_referenced_names(constant)
    return referenced_names


def _find_imports(code: CodeType) -> Iterator[str]:
    """Yield the names that `code` imports when it runs, which are not among its globals."""
    module_name = ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            module_name = instruction.argval
            yield module_name
        elif instruction.opname == "IMPORT_FROM":
            yield f"{module_name}.{instruction.argval}"


def _get_closure_values(function: object) -> list[Any]:
    return [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
