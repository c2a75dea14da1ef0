"""Reader for Matrix Market coordinate files, with a row per user and a column per item."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scorbench.data.limits import MAX_RATINGS, check_size
from scorbench.data.reading.files import ByteBuffer
from scorbench.data.reading.lazy_table import ColumnData, LazyTable
from scorbench.data.reading.options import ReadOptions
from scorbench.data.reading.text import SAMPLE_BYTE_COUNT, read_text
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.runtime.errors import InputError

SIGNATURE = b"%%matrixmarket"


def set_default_rating_column(options: ReadOptions) -> ReadOptions:
    """Return `options` with `rating=3`, the column in which Matrix Market stores its values.

    Args:
        options: The read options, which are returned unchanged if `rating` or `weight` is set.
    """
    return replace(options, rating=3) if options.rating is None and not options.weight else options


def read_matrix_market(source_name: str, content: ByteBuffer, options: ReadOptions) -> LazyTable:
    """Open a Matrix Market file as delimited text, so that its header sizes allocate no memory.

    Args:
        source_name: The file name to use in messages.
        content: The decompressed file content.
        options: The result of `set_default_rating_column`.

    Raises:
        InputError: If the matrix type is unsupported, or the size line is invalid.
    """
    lines = bytes(content[:SAMPLE_BYTE_COUNT]).splitlines()
    _check_banner(source_name, lines[0], options)
    size_line_index = next(
        (index for index, line in enumerate(lines) if index and line.strip()[:1] not in b"%"), 0
    )
    sizes = lines[size_line_index].split()
    if len(sizes) != 3 or not all(size.isdigit() and len(size) < 30 for size in sizes):
        raise InputError(
            f"{source_name}, line {size_line_index + 1}: expected three counts (rows, columns and "
            "entries) after the Matrix Market banner."
        )
    row_count, column_count, entry_count = map(int, sizes)
    header_source_name = f"According to its header, {source_name}"
    check_size(header_source_name, entry_count, "entries", MAX_RATINGS)
    check_size(header_source_name, row_count, "rows", MAX_RATINGS)
    check_size(header_source_name, column_count, "columns", MAX_RATINGS)

    text_options = replace(
        options, separator="space", header=False, skip_lines=size_line_index + 1, timestamp=False
    )
    text_table = read_text(source_name, content, text_options)

    def read_columns(column_indices: Sequence[int]) -> ColumnData:
        arrays, locate_row = text_table.read_columns(column_indices)
        is_blank = pc.equal(arrays[0], "").to_numpy()
        actual_count = len(is_blank) - is_blank.sum()
        if actual_count != entry_count:
            raise InputError(
                f"{source_name} has {actual_count:,} entries, but its header declares "
                f"{entry_count:,}. The file may be truncated."
            )
        for column_index, cells in zip(column_indices[:2], arrays, strict=False):
            axis_size = row_count if column_index == 0 else column_count
            _check_index_range(source_name, cells, axis_size, locate_row)
        return ColumnData(arrays, locate_row)

    return replace(text_table, format_name="Matrix Market", read_columns=read_columns)


def _check_banner(source_name: str, banner: bytes, options: ReadOptions) -> None:
    matrix_type = banner.decode("ascii", errors="replace").lower().split()[2:]
    value_types = ["real", "integer", "double"]
    if options.rating is False:
        value_types.append("pattern")
    if matrix_type not in [["coordinate", value_type, "general"] for value_type in value_types]:
        raise ReadOptionError(
            f"{source_name} is a Matrix Market file of type {' '.join(matrix_type)!r}. Expected "
            "'coordinate real general' or 'coordinate integer general', or 'coordinate pattern "
            "general' with read.rating=false."
        )


def _check_index_range(
    source_name: str, cells: pa.ChunkedArray, axis_size: int, locate_row: Callable[[int], str]
) -> None:
    index_strings = cells.unique().to_pandas()
    is_in_range = pd.to_numeric(index_strings, errors="coerce").between(1, axis_size)
    invalid_indices = index_strings[~is_in_range & (index_strings != "")]
    if len(invalid_indices):
        invalid_index = invalid_indices.iloc[0]
        raise InputError(
            f"{source_name}, {locate_row(cells.index(invalid_index).as_py())}: the index "
            f"{invalid_index!r} is outside the header's range 1..{axis_size}."
        )
