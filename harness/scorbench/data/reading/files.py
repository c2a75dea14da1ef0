"""Discovery of input files, and access to their decompressed content."""

import bz2
import gzip
import lzma
import mmap
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from urllib.parse import unquote

import pyarrow as pa

from scorbench.data.limits import check_decompressed_size, check_memory
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.runtime.errors import InputError, create_unknown_name_error

type ByteBuffer = bytes | bytearray | mmap.mmap
type Decompressor = Callable[[BinaryIO], BufferedIOBase]

DECOMPRESSOR_BY_SIGNATURE: dict[bytes, Decompressor] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
DECOMPRESSION_BLOCK_SIZE = 2**24
ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
READ_ERRORS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
NON_DATA_STEMS = ("readme", "license")
SPLIT_NAME_PATTERN = re.compile(r"(?<![a-z])(train|test|val)(?:ing|id|idation)?(?![a-z])")


@dataclass(frozen=True)
class InputFile:
    """A file on disk, or a member of a zip archive.

    Attributes:
        path: The file or the archive.
        member: The name inside the archive, or None.
        directory: The directory that the user specified, if this file is one of its shards.
    """

    path: Path
    member: str | None = None
    directory: Path | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    @property
    def name(self) -> str:
        """The member name for an archive member, and the file name otherwise."""
        return self.member or self.path.name

    @property
    def partition(self) -> dict[str, str]:
        """The Hive partition values in the path, such as `day=2024-03-01`, keyed by column."""
        segments = self.path.relative_to(self.directory).parts[:-1] if self.directory else ()
        assignments = (segment.split("=", 1) for segment in segments if "=" in segment)
        return {unquote(key): unquote(value) for key, value in assignments}

    def read_content(self) -> ByteBuffer:
        """Return the decompressed content. An uncompressed file is memory-mapped.

        Raises:
            InputError: If the file is unreadable or corrupt, or exceeds a size limit.
        """
        try:
            if self.member:
                return self._read_member(self.member)
            with self.path.open("rb") as stream:
                first_bytes = stream.read(8)
                if not first_bytes:
                    return b""
                for signature, decompressor in DECOMPRESSOR_BY_SIGNATURE.items():
                    if first_bytes.startswith(signature):
                        return self._decompress(stream, decompressor)
                check_memory(str(self), self.path.stat().st_size)
                return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        except READ_ERRORS as error:
            raise InputError(f"{self} cannot be read: {error}.") from error

    def _read_member(self, member: str) -> bytes:
        with zipfile.ZipFile(self.path) as archive:
            entry = archive.getinfo(member)
            check_decompressed_size(str(self), entry.compress_size, entry.file_size)
            with archive.open(entry) as member_stream:
                return member_stream.read(entry.file_size + 1)

    def _decompress(self, stream: BinaryIO, decompressor: Decompressor) -> bytearray:
        content = bytearray()
        stream.seek(0)
        with decompressor(stream) as decompressed_stream:
            while block := decompressed_stream.read(DECOMPRESSION_BLOCK_SIZE):
                content += block
                check_decompressed_size(str(self), stream.tell(), len(content))
        return content


def find_input_files(path: str | Path, member: str | None) -> list[InputFile]:
    """Return the file at `path`, or the shards in that directory in natural sort order.

    Args:
        path: A file, a zip archive or a directory.
        member: The member to read in a zip archive. None selects its only data file.

    Raises:
        InputError: If `path` does not exist, or does not identify exactly one table.
    """
    path = Path(path).expanduser()
    if not path.is_dir():
        return [_resolve_file(path, member)]
    shard_paths = sorted(_list_shards(path), key=_get_natural_sort_key)
    return [replace(_resolve_file(shard, member), directory=path) for shard in shard_paths]


def _get_natural_sort_key(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _list_shards(directory: Path) -> list[Path]:
    """Return the Spark or Dask `part-N` files in `directory`, or all data files recursively."""
    if (directory / "_delta_log").is_dir():
        raise InputError(
            f"{directory} is a Delta Lake table, whose files include deleted rows. "
            "Export it as Parquet."
        )
    numbered_paths = [
        path
        for path in directory.iterdir()
        if re.match(r"part[-_.]?\d", path.name) and path.is_file() and path.stat().st_size
    ]
    if numbered_paths:
        return numbered_paths
    import pyarrow.dataset as ds

    # With an explicit schema, Arrow opens no file. It skips names that start with "." or "_".
    all_paths = map(Path, ds.dataset(directory, schema=pa.schema([])).files)
    data_paths = [
        path
        for path in all_paths
        if path.stem.lower() not in NON_DATA_STEMS and path.stat().st_size
    ]
    if not data_paths:
        raise InputError(f"{directory} is a directory without data files.")
    file_names = sorted(str(path.relative_to(directory)) for path in data_paths)
    message_prefix = f"{directory} contains {', '.join(file_names[:10])}"
    if len({re.sub(r"\d", "", path.suffix).rstrip(".") for path in data_paths}) > 1:
        raise InputError(
            f"{message_prefix}, which have different file types. Pass the path of the ratings file."
        )
    split_names = set(SPLIT_NAME_PATTERN.findall("\n".join(file_names).lower()))
    if len(split_names) > 1:
        raise InputError(
            f"{message_prefix}, whose names indicate a predefined split. Pass the train file as "
            "--data and the test file as --test."
        )
    return data_paths


def _resolve_file(path: Path, member: str | None) -> InputFile:
    """Return the file at `path` or, for a zip archive, its `member` or its only data file."""
    if not path.is_file():
        problem = "is not a regular file or a directory" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}.")
    try:
        with path.open("rb") as stream:
            if stream.read(4) not in ZIP_SIGNATURES:
                return InputFile(path)
        with zipfile.ZipFile(path) as archive:
            member_names = archive.namelist()
    except READ_ERRORS as error:
        raise InputError(f"{path} cannot be read: {error}.") from error
    # Workbooks and NumPy's `.npz` files are zip archives too, but are read as a single file.
    is_workbook = "[Content_Types].xml" in member_names or "mimetype" in member_names
    is_npz = bool(member_names) and all(name.endswith(".npy") for name in member_names)
    if is_workbook or is_npz:
        return InputFile(path)
    return InputFile(path, _select_member(path, member_names, member))


def _select_member(path: Path, member_names: list[str], requested_member: str | None) -> str:
    member_paths = {
        name: PurePosixPath(name)
        for name in member_names
        if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
    }
    if requested_member:
        candidate_names = [
            name for name in member_paths if requested_member in (name, member_paths[name].name)
        ]
        if not candidate_names:
            raise create_unknown_name_error(f"member of {path}:", requested_member, member_paths)
    else:
        stems = {name: member_path.stem.lower() for name, member_path in member_paths.items()}
        data_names = [name for name in stems if stems[name] not in NON_DATA_STEMS]
        candidate_names = [name for name in data_names if stems[name] == "ratings"] or data_names
    if not candidate_names:
        raise InputError(f"{path} is an archive without data files.")
    if len(candidate_names) > 1:
        raise ReadOptionError(
            f"{path} contains multiple data files: {', '.join(candidate_names[:30])}. Select one "
            "with read.member=NAME."
        )
    return candidate_names[0]
