"""Saving and loading: this package's models as plain data, and all others with pickle."""

import pickle
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from scorbench_models.base.introspection import get_class_path
from scorbench_models.persistence.archive import read_archive, read_header, write_archive
from scorbench_models.persistence.atomic_write import write_atomically
from scorbench_models.persistence.pickle_format import pickle_model, unpickle_model
from scorbench_models.persistence.serialization import (
    NamedArrays,
    PickleRequiredError,
    deserialize_model,
    serialize_model,
)
from scorbench_models.runtime.errors import InputError

# The exceptions that zipfile, NumPy, json and the constructors raise for a corrupt file.
CORRUPTION_ERRORS = (
    AttributeError,
    BadZipFile,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save_model(model: Any, path: str | PathLike[str]) -> None:
    """Write a model file atomically, using pickle only if the model cannot be stored as data.

    Args:
        model: A fitted model.
        path: The output path.

    Raises:
        InputError: The model cannot be pickled, or the file cannot be written.
    """
    arrays: NamedArrays = {}
    try:
        header = serialize_model(model, arrays)
    except PickleRequiredError:
        header = {"class": get_class_path(type(model))}
        arrays = {"pickle": _pickle_to_array(model)}
    try:
        with write_atomically(path) as file:
            write_archive(file, header, arrays)
    except OSError as error:
        raise InputError(f"Cannot write the model to {path}: {error.strerror}.") from error


def load_model(path: str | PathLike[str], allow_pickle: bool) -> Any:
    """Read a model file of any supported format version.

    Args:
        path: The path of the model file.
        allow_pickle: Whether to load a pickled model, which can execute arbitrary code.

    Raises:
        InputError: The file is unreadable or corrupt, or is pickled and `allow_pickle` is false.
    """
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from error
    with file:
        try:
            header, arrays = read_archive(file)
            if "pickle" in arrays:
                return _unpickle_from_array(arrays["pickle"], header["class"], allow_pickle)
            return deserialize_model(header, arrays, header["version"])
        except InputError as error:
            raise InputError(f"Cannot load {path}. {error}") from error
        except CORRUPTION_ERRORS as error:
            raise InputError(
                f"Cannot load {path}. The file is truncated or corrupt: {error}"
            ) from error


def is_saved_model(path: str | PathLike[str]) -> bool:
    """Return whether a file is a model file of any format version, judging by its header.

    Args:
        path: The file to inspect.
    """
    try:
        with Path(path).expanduser().open("rb") as file:
            return bool(read_header(file))
    except CORRUPTION_ERRORS:
        return False


def _pickle_to_array(model: Any) -> np.ndarray:
    try:
        return np.frombuffer(pickle_model(model), np.uint8)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"This {type(model).__name__} cannot be saved: {error}. Delete the attribute that "
            "references that object, or exclude it in __getstate__."
        ) from error


def _unpickle_from_array(content: np.ndarray, class_path: str, allow_pickle: bool) -> Any:
    if not allow_pickle:
        raise InputError(
            f"The file contains a pickled {class_path}, so loading it can execute arbitrary code. "
            "If you trust the file, pass allow_pickle=True, or --allow-pickle on the command line."
        )
    try:
        return unpickle_model(content.tobytes())
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"The code of {class_path} is missing or has changed: {error}. Install its package, "
            "or add its directory to PYTHONPATH."
        ) from error
