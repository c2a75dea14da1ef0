"""Pickling of the user's code for other processes: by reference to its files, or by value."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Lock

import cloudpickle

from scorbench.evaluation.spec import Spec
from scorbench.fingerprint.source_hash import is_user_module

# cloudpickle's registry of by-value modules is global, and each worker has its own thread.
_registry_lock = Lock()


def pickle_specs(specs: Sequence[Spec]) -> bytes:
    """Pickle specs, with user code by reference except within `register_user_code_by_value`.

    Args:
        specs: The specs to pickle.
    """
    with _registry_lock:
        return cloudpickle.dumps(specs)


def pickle_by_value(specs: Sequence[Spec]) -> bytes | None:
    """Pickle specs with the user's code and globals, or return None if that is impossible.

    Args:
        specs: The specs to pickle.
    """
    with _registry_lock, register_user_code_by_value():
        return _try_pickle(specs)


@contextmanager
def register_user_code_by_value() -> Iterator[None]:
    """Pickle the user's modules as they are in memory, instead of by import, within the block."""
    excluded_names = {*cloudpickle.list_registry_pickle_by_value(), "__main__"}
    user_modules = {
        module
        for name, module in sys.modules.copy().items()
        if name not in excluded_names
        and getattr(module, "__name__", None) == name
        and is_user_module(name)
    }
    for module in user_modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in user_modules:
            if module.__name__ in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.unregister_pickle_by_value(module)


@contextmanager
def prefer_user_code_by_value(specs: Sequence[Spec]) -> Iterator[None]:
    """Apply `register_user_code_by_value`, unless the specs could then not be pickled.

    This is for a caller such as a notebook, whose modules may differ from their files. Code that
    another process imports from a file instead is verified against the run's key.

    Args:
        specs: The specs that may be sent to other processes.
    """
    with register_user_code_by_value():
        if can_pickle(specs):
            yield
            return
    yield


def can_pickle(specs: Sequence[Spec]) -> bool:
    """Return whether specs can be sent to another process.

    Args:
        specs: The specs to test.
    """
    return _try_pickle(specs) is not None


def _try_pickle(specs: Sequence[Spec]) -> bytes | None:
    try:
        return cloudpickle.dumps(specs)
    except Exception:  # A user's model may reference an unpicklable resource, such as a connection.
        return None
