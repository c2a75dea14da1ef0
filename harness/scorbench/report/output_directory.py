"""Replacement of a report in a directory that may also contain the user's files."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from filelock import FileLock

from scorbench_models import InputError
from scorbench_models.persistence.atomic_write import write_atomically

MANIFEST_FILE_NAME = ".scorbench-files"  # Lists the files that a report may overwrite or delete.
LOCK_FILE_NAME = ".scorbench-lock"
_DELETABLE_FILE_PATTERN = re.compile(r"(tables|figures)/[\w-]+\.(tex|csv|pdf|svg)")


def replace_report(output_directory: Path, files: Mapping[str, bytes]) -> None:
    """Write `files` to `output_directory`, and delete the previous report's stale files.

    Args:
        output_directory: The destination, which is created if necessary.
        files: The content of each file, keyed by its relative POSIX path.

    Raises:
        InputError: If a destination path is a symbolic link, or a different file that the
            manifest does not list. No file is written in that case.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    with FileLock(output_directory / LOCK_FILE_NAME):
        manifest_path = output_directory / MANIFEST_FILE_NAME
        previous_names = _read_manifest(manifest_path)
        for name, content in files.items():
            _check_overwritable(output_directory / name, content, name in previous_names)
        # List the new files before writing them, so that the next report cleans up after a crash.
        _write_manifest(manifest_path, previous_names.union(files))
        for name, content in files.items():
            _write_file(output_directory / name, content)
        for name in filter(_DELETABLE_FILE_PATTERN.fullmatch, previous_names.difference(files)):
            (output_directory / name).unlink(missing_ok=True)
        _write_manifest(manifest_path, files)


def _check_overwritable(path: Path, content: bytes, is_in_manifest: bool) -> None:
    is_user_file = not is_in_manifest and path.exists() and path.read_bytes() != content
    if is_user_file or path.is_symlink():
        raise InputError(
            f"The report would overwrite {path}, which is a symbolic link or is not listed in "
            f"{MANIFEST_FILE_NAME}. Move that file, or pass another output directory to "
            "scorbench report --out."
        )


def _read_manifest(manifest_path: Path) -> set[str]:
    return set(manifest_path.read_text("utf-8").split()) if manifest_path.exists() else set()


def _write_manifest(manifest_path: Path, file_names: Collection[str]) -> None:
    _write_file(manifest_path, "".join(f"{name}\n" for name in sorted(file_names)).encode())


def _write_file(path: Path, content: bytes) -> None:
    with write_atomically(path) as file:
        file.write(content)
