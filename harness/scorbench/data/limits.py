"""Input size limits, checked before memory is allocated. docs/guides/data.md lists them."""

from scorbench_models.runtime.errors import InputError
from scorbench_models.runtime.memory import get_total_bytes

MAX_RATINGS = 2_000_000_000  # Row indices are 32-bit integers.
MAX_COLUMNS = 10_000
MAX_SHEET_CELLS = 100_000_000
MAX_COMPRESSION_RATIO = 200  # Real rating files have a much lower ratio.
MAX_UNCHECKED_BYTES = 2**27  # Up to this decompressed size, any compression ratio is accepted.
BYTES_PER_RATING = 24


def check_size(source_name: str, size: int, unit: str, limit: int) -> None:
    """Raise `InputError` if `size` exceeds `limit`.

    Args:
        source_name: The name of the input in the error message, such as a file path.
        size: The actual size, in `unit`.
        unit: The plural noun for what is counted, such as "columns".
        limit: The maximum size, in `unit`.
    """
    if size > limit:
        raise InputError(f"{source_name} has {size:,} {unit}, but the limit is {limit:,}.")


def check_decompressed_size(
    source_name: str, compressed_bytes: int, decompressed_bytes: int
) -> None:
    """Raise `InputError` for a decompression bomb, or for content larger than half the memory.

    Args:
        source_name: The name of the input in the error message, such as a file path.
        compressed_bytes: The size before decompression.
        decompressed_bytes: The size after decompression.
    """
    if decompressed_bytes <= MAX_UNCHECKED_BYTES:
        return
    if decompressed_bytes > MAX_COMPRESSION_RATIO * compressed_bytes:
        raise InputError(
            f"{source_name} exceeds the maximum compression ratio of {MAX_COMPRESSION_RATIO}: "
            f"{compressed_bytes:,} bytes decompress to at least {decompressed_bytes:,}. If it is a "
            "valid ratings file, decompress it first."
        )
    check_memory(source_name, 2 * decompressed_bytes)


def check_memory(source_name: str, required_bytes: float) -> None:
    """Raise `InputError` if `required_bytes` exceeds the total memory, regardless of current use.

    Args:
        source_name: The name of the input in the error message, such as a file path.
        required_bytes: The estimated peak memory use.
    """
    total_bytes = get_total_bytes()
    if required_bytes > total_bytes:
        raise InputError(
            f"{source_name} requires about {required_bytes / 1e9:,.1f} GB of memory, "
            f"but the memory limit is {total_bytes / 1e9:,.1f} GB."
        )
