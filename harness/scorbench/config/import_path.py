"""The `sys.path` entries from which a user's `_target_` classes are imported.

The path of a console script contains neither the working directory nor the config directory.
Worker processes and Slurm tasks copy `sys.path` when they start, and a model may import a module
as late as its `learn` or `score` call, so the entries must stay for as long as a model can run.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

_scope_lock = Lock()
_scope_counts: Counter[str] = Counter()  # The number of open scopes per temporary entry.


def get_import_directories(config_dir: Path | None) -> list[str]:
    """Return the directories that may contain the user's modules, as `sys.path` entries.

    Args:
        config_dir: The user's config directory, which follows the working directory.
    """
    directories = [str(Path.cwd())]
    if config_dir:
        directories.append(str(config_dir.resolve()))
    return directories


def extend_import_path(directories: Iterable[str]) -> None:
    """Append the missing `directories` to `sys.path`, for the lifetime of the process.

    Args:
        directories: Absolute paths.
    """
    for directory in directories:
        if directory not in sys.path:
            sys.path.append(directory)


@contextmanager
def extend_import_path_temporarily(directories: Sequence[str]) -> Iterator[None]:
    """Append the missing `directories` to `sys.path` for the duration of a `with` block.

    Scopes may nest or overlap. An entry is removed when the last scope that needs it exits.

    Args:
        directories: Absolute paths.
    """
    with _scope_lock:
        temporary_entries = [
            directory
            for directory in directories
            if _scope_counts[directory] or directory not in sys.path
        ]
        _scope_counts.update(temporary_entries)
        extend_import_path(temporary_entries)
    try:
        yield
    finally:
        with _scope_lock:
            _scope_counts.subtract(temporary_entries)
            for directory in temporary_entries:
                if not _scope_counts[directory] and directory in sys.path:
                    sys.path.remove(directory)
