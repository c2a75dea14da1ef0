"""Download of a published data set, with checksum verification."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from scorbench.data.locations import format_manual_download_hint, get_download_directory
from scorbench_models.persistence.atomic_write import write_atomically
from scorbench_models.runtime.errors import Unavailable

CHUNK_SIZE = 2**16
TIMEOUT_SECONDS = 30


def download_file(urls: Sequence[str], sha256: str | None, file_name: str) -> None:
    """Download `file_name` atomically from the first of `urls` whose content matches `sha256`.

    Args:
        urls: The publisher's URL and its mirrors, in the order in which they are tried.
        sha256: The expected checksum. None skips the verification.
        file_name: The destination, relative to the download directory.

    Raises:
        Unavailable: If every URL fails. No partial file remains.
    """
    from filelock import FileLock

    target_path = get_download_directory() / file_name
    failure_messages = []
    for url in urls:
        try:
            target_path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{target_path}.lock"):
                if not target_path.exists():  # The previous lock holder may have downloaded it.
                    _fetch_url(url, sha256, target_path)
            return
        except OSError as error:  # Includes the errors of `requests`.
            failure_messages.append(f"{url}: {error}")
        except ValueError:  # pooch has no specific exception for a checksum mismatch.
            failure_messages.append(f"{url}: checksum mismatch")
    raise Unavailable(
        f"Failed to download {file_name} from {'; '.join(failure_messages)}. Download it manually, "
        f"and {format_manual_download_hint([file_name])}."
    )


def _fetch_url(url: str, sha256: str | None, target_path: Path) -> None:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(
        progressbar=True, chunk_size=CHUNK_SIZE, timeout=TIMEOUT_SECONDS
    )
    with TemporaryDirectory(prefix=".download-", dir=target_path.parent) as temporary_directory:
        temporary_path = pooch.retrieve(
            url, sha256, target_path.name, temporary_directory, downloader=downloader
        )
        with Path(temporary_path).open("rb") as stream, write_atomically(target_path) as file:
            shutil.copyfileobj(stream, file)
