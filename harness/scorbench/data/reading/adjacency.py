"""Reader for adjacency lists, as in LightGCN's files: a user and that user's items on each line."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorbench.data.limits import check_memory
from scorbench.data.reading.files import ByteBuffer
from scorbench.data.reading.layout import EmptyTableError, TableLayout
from scorbench.data.reading.lazy_table import ColumnData, LazyTable
from scorbench.data.reading.options import SEPARATORS, ReadOptions

DEFAULT_SEPARATOR_PATTERN = r"[\s,;]+"
MEMORY_BYTES_PER_INPUT_BYTE = 8  # Covers the text, its fields and the line index of each field.


def read_adjacency(source_name: str, content: ByteBuffer, options: ReadOptions) -> LazyTable:
    """Parse the adjacency lists in `content` as user-item pairs, omitting users without items.

    Args:
        source_name: The file name to use in messages.
        content: The decompressed file content.
        options: Supplies `encoding`, `separator`, `quotes`, `header` and `skip_lines`.

    Raises:
        EmptyTableError: If no line has both a user and an item.
    """
    check_memory(source_name, MEMORY_BYTES_PER_INPUT_BYTE * len(content))
    skipped_line_count = (options.skip_lines or 0) + bool(options.header)
    lines = str(content, options.encoding).removeprefix("\ufeff").splitlines()[skipped_line_count:]
    separator_pattern = DEFAULT_SEPARATOR_PATTERN
    if options.separator:
        separator_pattern = re.escape(SEPARATORS.get(options.separator, options.separator))
    fields_by_line = pc.split_pattern_regex(pa.array(lines, pa.string()), separator_pattern)
    fields = pc.utf8_trim(fields_by_line.flatten(), ' "' if options.quotes else " ")
    is_nonempty = pc.not_equal(fields, "")
    fields = fields.filter(is_nonempty)
    line_indices = pc.list_parent_indices(fields_by_line).filter(is_nonempty).to_numpy()
    is_user = np.diff(line_indices, prepend=-1) > 0
    if is_user.all():
        raise EmptyTableError(
            f"{source_name} has no line with both a user id and an item id, which "
            "read.adjacency=true requires."
        )
    user_ids = fields.filter(is_user).take(np.cumsum(is_user)[~is_user] - 1)
    arrays = [pa.chunked_array([user_ids]), pa.chunked_array([fields.filter(~is_user)])]
    line_numbers = line_indices[~is_user] + skipped_line_count + 1

    def read_columns(column_indices: Sequence[int]) -> ColumnData:
        selected_arrays = [arrays[index] for index in column_indices]
        return ColumnData(selected_arrays, lambda row_index: f"line {line_numbers[row_index]}")

    layout = TableLayout({"user": 0, "item": 1}, header=None, width=2)
    return LazyTable(source_name, "adjacency lists", layout, read_columns)
