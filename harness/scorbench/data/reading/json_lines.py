"""Reader for JSON lines, with one object per rating."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter

import pyarrow as pa

from scorbench.data.reading.files import ByteBuffer
from scorbench.data.reading.layout import TableLayout
from scorbench.data.reading.lazy_table import ColumnData, LazyTable
from scorbench.data.reading.options import ReadOptions
from scorbench_models.data.parsing.cell_patterns import SAMPLE_ROW_COUNT
from scorbench_models.data.parsing.column_names import ID_ROLES
from scorbench_models.data.parsing.column_roles import infer_roles_from_header
from scorbench_models.runtime.errors import InputError

type JsonObject = dict[str, object]

SIGNATURE = re.compile(rb'(\xef\xbb\xbf)?[\s[]*\{\s*"')
LINES_PER_BATCH = 5000
# Numbers are kept as strings, so that a long id loses no digits.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def read_json_lines(source_name: str, content: ByteBuffer, options: ReadOptions) -> LazyTable:
    """Open `content` as JSON lines. The keys of the first objects are the column names.

    Args:
        source_name: The file name to use in messages.
        content: The decompressed file content.
        options: Supplies `encoding`, and columns that override the inference.

    Raises:
        InputError: If a line is not a flat JSON object, or the roles cannot be inferred.
    """

    def iterate_numbered_lines() -> Iterator[tuple[int, str]]:
        stream = io.TextIOWrapper(pa.BufferReader(memoryview(content)), options.encoding)
        numbered_lines = enumerate((line.strip("\ufeff \t\n") for line in stream), 1)
        return filter(itemgetter(1), numbered_lines)

    def locate_row(row_index: int) -> str:
        line_number, _ = next(islice(iterate_numbered_lines(), row_index, None))
        return f"line {line_number}"

    def read_columns(column_indices: Sequence[int]) -> ColumnData:
        keys = [header[index] for index in column_indices]
        numbered_lines = iterate_numbered_lines()
        batches = []
        while records := _read_batch(source_name, numbered_lines, LINES_PER_BATCH):
            batches.append([pa.array(_extract_column(records, key)) for key in keys])
        arrays = [pa.chunked_array(chunks) for chunks in zip(*batches, strict=True)]
        return ColumnData(arrays, locate_row)

    sample_records = _read_batch(source_name, iterate_numbered_lines(), SAMPLE_ROW_COUNT)
    header = list(dict.fromkeys(key for record in sample_records for key in record))
    role_indices = infer_roles_from_header(
        source_name, header, lambda index: _extract_column(sample_records, header[index]), options
    )
    first_ids = [sample_records[0].get(header[role_indices[role]]) for role in ID_ROLES]
    if any(isinstance(value, dict | list) for value in first_ids):
        raise InputError(
            f"{source_name} is nested JSON: the user id or item id is an object or an array. Save "
            "one flat object per rating, each on its own line."
        )
    layout = TableLayout(role_indices, header, len(header))
    return LazyTable(source_name, "JSON lines", layout, read_columns)


def _read_batch(
    source_name: str, numbered_lines: Iterator[tuple[int, str]], batch_size: int
) -> list[JsonObject]:
    batch = list(islice(numbered_lines, batch_size))
    records = _decode_lines([line for _, line in batch])
    if records is None:
        line_number = next(number for number, line in batch if _decode_lines([line]) is None)
        raise InputError(
            f"{source_name} is JSON, but line {line_number} is not one complete object. Save one "
            "object per rating, each on its own line, or save the ratings as CSV."
        )
    return records


def _decode_lines(lines: list[str]) -> list[JsonObject] | None:
    """Return one JSON object per entry of `lines`, or None if any line is invalid.

    Decoding all lines as one array is several times faster than decoding them one at a time.
    """
    if not all(line[0] == "{" and line[-1] == "}" for line in lines):
        return None
    try:
        records = DECODER.decode("[" + ",\n".join(lines) + "]")
    except ValueError, RecursionError:
        return None
    return records if len(records) == len(lines) and set(map(type, records)) <= {dict} else None


def _extract_column(records: list[JsonObject], key: str) -> list[str]:
    return ["" if (value := record.get(key)) is None else str(value) for record in records]
