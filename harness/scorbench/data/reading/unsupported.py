"""Detection of unsupported binary formats, which would otherwise cause an encoding error."""

import re

from scorbench_models.runtime.errors import InputError

EXPORT_HINT = "Export the table as CSV or Parquet."
EXTRACT_HINT = "Extract it, and pass the path of the ratings file."
# Each entry has a pattern for the first bytes, a description of the format, and a hint.
SIGNATURES = (
    (
        rb"\x80[\x02-\x05]",
        "a Python pickle",
        f"Unpickling can execute arbitrary code. {EXPORT_HINT}",
    ),
    (rb"\x93NUMPY", "a NumPy array", EXPORT_HINT),
    (rb"\x89HDF", "an HDF5 file", EXPORT_HINT),
    (rb"MATLAB \d\.\d MAT-file", "a MATLAB file", EXPORT_HINT),
    (rb"SQLite format 3\x00", "an SQLite database", EXPORT_HINT),
    (rb".{7}[^\n]DUCK.\x00", "a DuckDB database", EXPORT_HINT),
    (rb"Obj\x01", "an Avro file", EXPORT_HINT),
    (rb"RDX\d\n|X\n\x00\x00", "an R data file", EXPORT_HINT),
    (rb"FEA1.*\x00", "a Feather file of version 1", EXPORT_HINT),
    (rb"\xff\xff\xff\xff", "an Arrow stream", EXPORT_HINT),
    (rb"%PDF-", "a PDF document", EXPORT_HINT),
    (rb".{257}ustar", "a tar archive", EXTRACT_HINT),
    (rb"7z\xbc\xaf", "a 7-Zip archive", EXTRACT_HINT),
    (rb"Rar!\x1a", "a RAR archive", EXTRACT_HINT),
    (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", EXTRACT_HINT),
    # Text never has eight consecutive NUL bytes, even in UTF-16 or UTF-32.
    (rb"(?![ -~\t\r\n]{16}).*\x00{8}", "a binary file of an unknown format", EXPORT_HINT),
)


def check_not_binary(source_name: str, first_bytes: bytes) -> None:
    """Raise `InputError` if `first_bytes` match the signature of an unsupported binary format.

    Args:
        source_name: The file name to use in the error message.
        first_bytes: The start of the decompressed content.
    """
    matches = [entry for entry in SIGNATURES if re.match(entry[0], first_bytes, re.DOTALL)]
    if matches:
        _, description, hint = matches[0]
        raise InputError(f"{source_name} is {description}, which is not supported. {hint}")
