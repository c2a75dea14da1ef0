"""Atomic file replacement, so that a crash or a full disk leaves the previous file intact."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from scorbench_models.runtime.errors import InputError


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary binary file, which is synced and renamed to `path` if the block succeeds.

    Missing directories are created, symlinks are followed, and an existing file's permissions are
    preserved.

    Args:
        path: The destination path.

    Raises:
        InputError: `path` exists and is not a regular file.
    """
    target_path = Path(path).expanduser().resolve()
    if target_path.exists() and not target_path.is_file():
        raise InputError(f"Cannot write to {path}: it is a directory or a device.")
    target_path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target_path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with temporary_path.open("xb") as file:
            if target_path.exists():
                shutil.copymode(target_path, temporary_path)
            yield file
        # Reopen the file, because some writers close the file object that they receive.
        with temporary_path.open("rb") as file:
            os.fsync(file.fileno())
        temporary_path.replace(target_path)
    finally:
        temporary_path.unlink(missing_ok=True)
