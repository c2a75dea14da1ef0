"""SHA-256 hashes of bytes and files, for cache keys and code fingerprints."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def hash_bytes(content: bytes) -> str:
    """Return the SHA-256 hash of `content` as 64 hexadecimal digits.

    Args:
        content: The bytes to hash.
    """
    return hashlib.sha256(content).hexdigest()


def hash_file(path: Path) -> str:
    """Return `hash_bytes` of a file's content, without loading the whole file into memory.

    Args:
        path: The file to hash.
    """
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_files(paths: Iterable[Path]) -> str:
    """Return one hexadecimal hash of several files' contents.

    Args:
        paths: The files to hash. Their order affects the result, and their names do not.
    """
    return hash_bytes(b"".join(bytes.fromhex(hash_file(path)) for path in paths))
