"""Tokenization of delimited text into records, with PyArrow's CSV parser."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from scorbench.data.limits import MAX_COLUMNS, check_size
from scorbench.data.reading.files import ByteBuffer

BLOCK_SIZE = 2**23  # Bytes parsed at a time, and therefore the maximum length of a record.
WHITESPACE_BLOCK_SIZE = 2**18
SUBSTITUTE_DELIMITER = "\x1f"  # Replaces a multi-byte separator, which PyArrow does not support.
QUOTED_FIELD_PATTERN = rb'"(?:[^"]++|"")*+"'


class RecordGroup(NamedTuple):
    """The records that have the same number of fields. An empty line is a record of empty fields.

    Attributes:
        record_indices: The zero-based index of each record among all parsed records.
        columns: The cells, keyed by column index.
    """

    record_indices: np.ndarray | range
    columns: dict[int, pa.ChunkedArray]


@dataclass(frozen=True)
class Dialect:
    """The rules for splitting UTF-8 text into fields.

    Attributes:
        separator: The field separator. A space matches any run of spaces and tabs.
        allows_quotes: Whether `"` encloses a field.
    """

    separator: str
    allows_quotes: bool

    def parse_records(
        self,
        source_name: str,
        content: ByteBuffer,
        start_offset: int,
        expected_width: int,
        column_indices: Sequence[int] | None = None,
    ) -> dict[int, RecordGroup]:
        """Parse `content` from `start_offset`, and return record groups keyed by field count.

        Args:
            source_name: The file name to use in messages.
            content: UTF-8 text.
            start_offset: The byte offset of the first record.
            expected_width: The number of fields in a regular record.
            column_indices: The columns that are needed, or None for all. The group of
                `expected_width` may omit any other column.

        Raises:
            InputError: If a record has more than `MAX_COLUMNS` fields.
            pyarrow.ArrowInvalid: If a record is longer than `BLOCK_SIZE`.
        """
        has_quotes = self.allows_quotes and content.find(b'"', start_offset) >= 0
        has_escapes = has_quotes and self._has_escaped_quotes(content, start_offset)
        delimiter = self.separator if len(self.separator.encode()) == 1 else SUBSTITUTE_DELIMITER
        irregular_rows: list[arrow_csv.InvalidRow] = []

        def collect_irregular_row(row: arrow_csv.InvalidRow) -> str:
            irregular_rows.append(row)
            return "skip"

        def read_record_group(
            text: ByteBuffer | memoryview,
            width: int,
            selected_indices: Sequence[int] | None,
            use_threads: bool = False,
        ) -> RecordGroup:
            check_size(source_name, width, "columns", MAX_COLUMNS)
            if selected_indices is None:
                selected_indices = range(width)
            column_types = {str(index): pa.string() for index in selected_indices}
            table = arrow_csv.read_csv(
                pa.BufferReader(text or b"\n"),
                arrow_csv.ReadOptions(
                    use_threads=use_threads,
                    block_size=BLOCK_SIZE,
                    column_names=list(map(str, range(width))),
                ),
                arrow_csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char='"' if has_quotes else False,
                    escape_char="\\" if has_escapes else False,
                    newlines_in_values=has_quotes,
                    ignore_empty_lines=False,
                    invalid_row_handler=None if use_threads else collect_irregular_row,
                ),
                arrow_csv.ConvertOptions(
                    column_types=column_types, include_columns=[*column_types], check_utf8=False
                ),
            )
            arrays = table.columns
            if has_quotes and delimiter == SUBSTITUTE_DELIMITER:
                arrays = [
                    pc.replace_substring(array, delimiter, self.separator) for array in arrays
                ]
            return RecordGroup(range(len(table)), dict(zip(selected_indices, arrays, strict=True)))

        text = self._normalize_separators(content, start_offset, delimiter, has_quotes)
        if has_quotes:
            column_indices = None  # Line numbers depend on the newlines in every quoted field.
        if len(text) > BLOCK_SIZE:
            # PyArrow reports the row numbers of irregular rows only when it is single-threaded.
            with suppress(pa.ArrowInvalid):
                return {
                    expected_width: read_record_group(text, expected_width, column_indices, True)
                }
        regular_group = read_record_group(text, expected_width, column_indices)
        if not irregular_rows:
            return {expected_width: regular_group}

        record_count = len(regular_group.record_indices) + len(irregular_rows)
        irregular_indices = [row.number - 1 for row in irregular_rows]
        regular_indices = np.delete(np.arange(record_count), irregular_indices)
        groups = {expected_width: regular_group._replace(record_indices=regular_indices)}
        rows_by_width = defaultdict(list)
        for row in irregular_rows:
            rows_by_width[row.actual_columns].append(row)
        for width, rows in rows_by_width.items():
            group = read_record_group(
                "".join(f"{row.text}\n" for row in rows).encode(), width, None
            )
            groups[width] = group._replace(
                record_indices=np.array([row.number - 1 for row in rows])
            )
        return groups

    def _normalize_separators(
        self, content: ByteBuffer, start_offset: int, delimiter: str, has_quotes: bool
    ) -> ByteBuffer | memoryview:
        """Return `content[start_offset:]` with `delimiter` between fields and unpadded quotes."""
        if delimiter == " " and has_quotes:
            return _collapse_unquoted_whitespace(content[start_offset:])
        if delimiter == " ":
            return _collapse_whitespace(content, start_offset)
        has_padded_quotes = (
            has_quotes
            and content.find(b" ", start_offset) >= 0
            and content.find(b' "', start_offset) >= 0
        )
        if delimiter == self.separator and not has_padded_quotes:
            return memoryview(content)[start_offset:]
        text = content[start_offset:].replace(self.separator.encode(), delimiter.encode())
        if not has_padded_quotes:
            return text
        pattern = rb"(?<![^\r\n%s]) *+(%s)" % (re.escape(delimiter.encode()), QUOTED_FIELD_PATTERN)
        return re.sub(pattern, rb"\1", text)

    def _has_escaped_quotes(self, content: ByteBuffer, start_offset: int) -> bool:
        r"""Return whether a quoted field continues after a `\"` that would otherwise close it."""
        if content.find(b"\\", start_offset) < 0 or content.find(b'\\"', start_offset) < 0:
            return False
        terminators = re.escape(self.separator.encode()) + rb"\r\n"
        field_template = rb"(?<![^%s]) *+(%s) *+([^%s]?)"
        pattern = field_template % (terminators, QUOTED_FIELD_PATTERN, terminators)
        matches = re.finditer(pattern, content[start_offset:])
        return any(b'\\"' in match[1] and match[2] for match in matches)


def count_embedded_newlines(groups: dict[int, RecordGroup]) -> np.ndarray:
    """Return the number of newlines inside the quoted fields of each record.

    Args:
        groups: A result of `Dialect.parse_records`.
    """
    newline_counts = np.zeros(sum(len(group.record_indices) for group in groups.values()), np.int32)
    for record_indices, columns in groups.values():
        for cells in columns.values():
            if any(_has_newline(chunk) for chunk in cells.chunks):
                cell_counts = pc.count_substring_regex(cells, r"\r\n|\r|\n").to_numpy()
                newline_counts[np.asarray(record_indices)] += cell_counts
    return newline_counts


def _has_newline(cells: pa.StringArray) -> bool:
    text = (cells.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    return b"\n" in text or b"\r" in text


def _collapse_whitespace(content: ByteBuffer, start_offset: int) -> bytearray:
    """Return the lines of `content[start_offset:]`, stripped and with one space between fields."""
    output = bytearray()
    while start_offset < len(content):
        end_offset = content.find(b"\n", start_offset + WHITESPACE_BLOCK_SIZE) + 1 or len(content)
        lines = content[start_offset:end_offset].replace(b"\t", b" ")
        block = np.frombuffer(b"\n" + lines + b"\n", np.uint8)
        # Keep a space only if a field follows it. Then remove the spaces that start a line.
        is_in_field = (block != ord(" ")) & (block != ord("\n")) & (block != ord("\r"))
        collapsed_text = block[:-1].compress((block[:-1] != ord(" ")) | is_in_field[1:]).tobytes()
        output += collapsed_text.replace(b"\n ", b"\n").replace(b"\r ", b"\r")[1:]
        start_offset = end_offset
    return output


def _collapse_unquoted_whitespace(text: bytes | bytearray) -> ByteBuffer:
    """Collapse whitespace in `text` like `_collapse_whitespace`, except inside quoted fields."""
    collapsed_text = _collapse_whitespace(text, 0)
    if len(collapsed_text) == len(text):
        return collapsed_text
    pattern = rb"((?<!\S)%s)|(?<![^\r\n]) +| +(?=[ \r\n]|\Z)" % QUOTED_FIELD_PATTERN
    return re.sub(pattern, rb"\1", text.replace(b"\t", b" "))
