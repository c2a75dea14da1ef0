"""Introspection of constructors, their arguments and the import paths of classes."""

import inspect
import sys
from annotationlib import Format
from collections.abc import Callable
from typing import Any

from scorbench_models.runtime.errors import InputError


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return a callable's signature, even if its annotations name type-checking-only imports.

    Args:
        function: A function or a class.
    """
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def get_constructor_arguments(instance: object) -> dict[str, Any]:
    """Return the constructor's arguments, read from the attributes of the same names.

    Args:
        instance: The object to inspect.

    Raises:
        InputError: The constructor does not store an argument under its parameter name.
    """
    arguments = {}
    for name, parameter in get_signature(type(instance)).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if not hasattr(instance, name):
            raise InputError(
                f"{type(instance).__name__} must store its constructor argument {name} as "
                f"self.{name}, so that it can be cloned for each run."
            )
        arguments[name] = getattr(instance, name)
    return arguments


def get_class_path(cls: type) -> str:
    """Return the import path of a class, for use as a `_target_`.

    The path starts at the top-level package if that exports the class, and else at its module.

    Args:
        cls: The class to locate.
    """
    package_name = cls.__module__.partition(".")[0]
    is_exported = getattr(sys.modules.get(package_name), cls.__name__, None) is cls
    module_name = package_name if is_exported else cls.__module__
    return f"{module_name}.{cls.__qualname__}"
