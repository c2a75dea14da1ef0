"""Conversion of the API's path arguments."""

from os import PathLike
from pathlib import Path

PathArgument = str | PathLike[str]


def to_path(path: PathArgument) -> Path:
    """Return `path` as a `Path`, with a leading `~` expanded.

    Args:
        path: A string or a path-like object.
    """
    return Path(path).expanduser()


def to_optional_path(path: PathArgument | None) -> Path | None:
    """Return `to_path(path)`, or None if `path` is None or an empty string.

    Args:
        path: A string, a path-like object or None.
    """
    return to_path(path) if path else None


def to_data_paths(data: object) -> list[Path]:
    """Convert `data` to a list of paths, for an API function that accepts only files.

    Args:
        data: None, a path, or a list or tuple of paths.

    Raises:
        InputError: If `data` contains anything else, such as a DataFrame.
    """
    # Imported here, because `scorbench list` must not load NumPy.
    from scorbench_models import InputError

    if data is None:
        return []
    paths = []
    for path in data if isinstance(data, list | tuple) else [data]:
        if not isinstance(path, str | PathLike):
            raise InputError(
                f"data must be a path or a list of paths, not {type(path).__name__}. Write the "
                "data to a file first."
            )
        paths.append(to_path(path))
    return paths
