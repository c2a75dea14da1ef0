"""The container format of a model file: an uncompressed .npz of arrays and a JSON header."""

import json
import math
import os
from collections.abc import Mapping
from typing import Any, BinaryIO
from zipfile import ZIP_STORED, ZipFile

import numpy as np

from scorbench_models.runtime.errors import InputError

FORMAT_NAME = "scorbench model"
VERSION = 3  # migrations.py upgrades the content of earlier versions.
ZIP_SIGNATURE = b"PK\x03\x04"


def write_archive(file: BinaryIO, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write an archive in the current format version.

    Args:
        file: The output file.
        header: JSON-compatible metadata. The format's name and version are added to it.
        arrays: The arrays by name.
    """
    header_json = json.dumps({"format": FORMAT_NAME, "version": VERSION, **header})
    np.savez(file, header=np.frombuffer(header_json.encode(), np.uint8), **arrays)


def read_archive(file: BinaryIO) -> tuple[dict[str, Any], dict[str, Any]]:
    """Read an archive, allocating no more memory than the size of the file.

    Args:
        file: The input file, positioned at its start.

    Returns:
        The header, and the arrays by name.

    Raises:
        InputError: The file is not a model file, or its format version is unsupported.
        ValueError: The file is corrupt.
    """
    header = read_header(file)
    if header["version"] not in range(1, VERSION + 1):
        raise InputError(
            f"The file has format version {header['version']}, but this scorbench supports "
            f"versions up to {VERSION}. Upgrade scorbench, or retrain the model."
        )
    with ZipFile(file) as archive:
        array_names = {name.removesuffix(".npy") for name in archive.namelist()} - {"header"}
        return header, {name: _read_array(archive, name) for name in array_names}


def read_header(file: BinaryIO) -> dict[str, Any]:
    """Read only the header of an archive, of any format version.

    Args:
        file: The input file, positioned at its start.

    Raises:
        InputError: The file is not a model file.
        ValueError: The file is corrupt.
    """
    wrong_format_error = InputError("The file is not a saved scorbench model.")
    if file.read(len(ZIP_SIGNATURE)) != ZIP_SIGNATURE:
        raise wrong_format_error
    with ZipFile(file) as archive:
        if "header.npy" not in archive.namelist():
            raise wrong_format_error
        members = archive.infolist()
        if any(member.compress_type != ZIP_STORED for member in members):
            raise InputError("The archive is compressed, but model files must be uncompressed.")
        declared_size = sum(member.file_size for member in members)
        file_size = os.fstat(file.fileno()).st_size
        if declared_size > file_size:
            raise ValueError(
                f"the archive declares {declared_size:,} bytes, but its size is {file_size:,}."
            )
        header = json.loads(_read_array(archive, "header").tobytes())
    if not isinstance(header, dict) or header.get("format") != FORMAT_NAME:
        raise wrong_format_error
    return header


def _read_array(archive: ZipFile, name: str) -> Any:
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as stream:
        # NumPy allocates the declared shape before it reads any data, so validate that first.
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype.hasobject:
            raise ValueError(f"array {name} contains pickled objects, which are not loaded.")
        declared_size = math.prod(shape) * max(dtype.itemsize, 1)
        actual_size = member.file_size - stream.tell()
        if declared_size != actual_size:
            raise ValueError(
                f"array {name} declares {declared_size:,} bytes, but its size is {actual_size:,}."
            )
        stream.seek(0)
        array = np.lib.format.read_array(stream, allow_pickle=False)
    return array if array.ndim else array[()]
