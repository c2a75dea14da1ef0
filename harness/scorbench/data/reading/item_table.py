"""Reader for tables that need no user column, such as a stock list or one user's history."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa

from scorbench.data.reading import columnar, json_lines, workbook
from scorbench.data.reading.files import ByteBuffer, InputFile, find_input_files
from scorbench.data.reading.options import SEPARATORS, ReadOptions
from scorbench.data.reading.text import HEADER_SEARCH_ROW_COUNT
from scorbench.data.reading.unsupported import check_not_binary
from scorbench_models.base.request_tables import find_id_column
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.runtime.errors import InputError

NO_SEPARATOR = "\x1f"  # A control character, with which each line is one field.


def read_item_table(
    path: str | Path, options: ReadOptions, max_row_count: int | None = None
) -> pd.DataFrame:
    """Read all columns of a table whose header names an item column, or else one id per line.

    Args:
        path: A file, a zip archive, or a directory of shards.
        options: The read options. Those that describe the file's format apply, and so do the names
            of the user and item columns.
        max_row_count: The number of leading rows to return, or None for all rows.

    Returns:
        The unparsed cells. Without a header, the only column is `item`.

    Raises:
        InputError: If the file cannot be read.
    """
    files = find_input_files(path, options.member)
    frames = [_read_file(file, options, max_row_count) for file in files]
    return pd.concat(frames, ignore_index=True)[:max_row_count]


def _read_file(file: InputFile, options: ReadOptions, max_row_count: int | None) -> pd.DataFrame:
    source_name = str(file)
    content = file.read_content()
    first_bytes = bytes(content[:512])
    if format_name := columnar.detect_format(content):
        with columnar.translate_arrow_errors(source_name, format_name):
            buffer = pa.py_buffer(memoryview(content))
            fragment = columnar.create_file_format(format_name).make_fragment(buffer)
            table = fragment.to_table() if max_row_count is None else fragment.head(max_row_count)
            return table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    if first_bytes.startswith(workbook.SIGNATURES):
        return _read_workbook(source_name, content, options, max_row_count)
    check_not_binary(source_name, first_bytes)
    try:
        text = str(content, options.encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise ReadOptionError(
            f"{file} cannot be decoded as {options.encoding}. Set read.encoding, or save it as "
            "UTF-8."
        ) from error
    try:
        if json_lines.SIGNATURE.match(first_bytes):
            lines = islice(filter(str.strip, io.StringIO(text)), max_row_count)
            return pd.DataFrame(list(map(json_lines.DECODER.decode, lines)))
        return _read_text(source_name, text, options, max_row_count)
    except (csv.Error, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{file} cannot be parsed: {error}.") from error


def _read_workbook(
    source_name: str, content: ByteBuffer, options: ReadOptions, max_row_count: int | None
) -> pd.DataFrame:
    sheets = workbook.read_sheets(source_name, content, options.sheet)
    rows_by_sheet = {name: cells[options.skip_lines :] for name, cells in sheets.items() if cells}
    if len(rows_by_sheet) > 1:
        raise ReadOptionError(
            f"{source_name} has the sheets {', '.join(map(repr, rows_by_sheet))}. Select one with "
            "read.sheet=NAME."
        )
    rows = next(iter(rows_by_sheet.values()), [])
    frame = _create_frame(source_name, iter(rows), options, max_row_count)
    if frame is not None:
        return frame
    cells = pd.DataFrame(rows).replace("", None).dropna(how="all", axis="columns").dropna(how="all")
    return cells.set_axis(range(cells.shape[1]), axis="columns")


def _read_text(
    source_name: str, text: str, options: ReadOptions, max_row_count: int | None
) -> pd.DataFrame:
    def iterate_rows(separator: str) -> Iterator[list[str]]:
        lines = islice(io.StringIO(text, newline=""), options.skip_lines, None)
        return csv.reader(
            (line.replace(separator, NO_SEPARATOR) for line in lines)
            if len(separator) > 1
            else lines,
            delimiter=separator if len(separator) == 1 else NO_SEPARATOR,
            quoting=csv.QUOTE_MINIMAL if options.quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
        )

    if options.separator:
        separators = [SEPARATORS.get(options.separator, options.separator.replace("\\t", "\t"))]
    else:
        # A space comes last, because it also occurs within names, as in "Item ID".
        separators = [*filter(str.split, SEPARATORS.values()), "\t", NO_SEPARATOR, " "]
    for separator in separators:
        min_width = 1 if options.separator or separator == NO_SEPARATOR else 2
        frame = _create_frame(
            source_name, iterate_rows(separator), options, max_row_count, min_width
        )
        if frame is not None:
            return frame
    # A spreadsheet pads a single column with separators.
    ids = (row[0].strip().rstrip(",;") for row in iterate_rows(NO_SEPARATOR) if row)
    return pd.DataFrame({"item": list(islice(filter(None, ids), max_row_count))}, dtype=object)


def _create_frame(
    source_name: str,
    rows: Iterable[Sequence[object]],
    options: ReadOptions,
    max_row_count: int | None,
    min_width: int = 1,
) -> pd.DataFrame | None:
    """Return the rows below the header, or None if no leading row names an item column."""
    if options.header is False:
        return None
    nonblank_rows = (row for row in rows if any(str(cell).strip() for cell in row))
    leading_rows = list(islice(nonblank_rows, HEADER_SEARCH_ROW_COUNT))
    header_indices = [
        index
        for index, row in enumerate(leading_rows)
        if len(row) >= min_width and _is_header([str(cell).strip() for cell in row], options)
    ]
    if not header_indices:
        return None
    header = [str(cell).strip() for cell in leading_rows[header_indices[0]]]
    width = len(header)
    cells = []
    for row in islice(chain(leading_rows[header_indices[0] + 1 :], nonblank_rows), max_row_count):
        if any(str(cell).strip() for cell in row[width:]):
            raise InputError(
                f"{source_name}: the row {list(row)[:10]} has {len(row)} fields, but the header "
                f"has {width}. Quote the cells that contain the separator."
            )
        cells.append([None if cell == "" else cell for cell in row[:width]])
    frame = pd.DataFrame(cells, dtype=object).reindex(columns=range(width))
    return frame.set_axis(header, axis="columns").loc[:, [name != "" for name in header]]


def _is_header(names: list[str], options: ReadOptions) -> bool:
    """Return whether a row has the name of an item column, and was split at its separator."""
    item_columns = find_id_column("item", names, options)
    return any(set(names[index]).isdisjoint(",;|\t") for index in item_columns)
