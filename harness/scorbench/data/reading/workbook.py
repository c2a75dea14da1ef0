"""Reader for Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import islice

import numpy as np
import pyarrow as pa

from scorbench.data.limits import MAX_SHEET_CELLS, check_decompressed_size, check_size
from scorbench.data.reading.files import ByteBuffer
from scorbench.data.reading.layout import infer_layout
from scorbench.data.reading.lazy_table import ColumnData, LazyTable
from scorbench.data.reading.options import ReadOptions
from scorbench.data.reading.rows import Row
from scorbench_models.data.parsing.cell_patterns import SAMPLE_ROW_COUNT
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.runtime.errors import InputError, create_unknown_name_error

type SheetCells = Sequence[Sequence[object]]

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
SHEET_DIMENSION_PATTERN = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


class _Sheet:
    """The non-blank rows of a sheet as strings, without the leading empty columns."""

    def __init__(self, cells: SheetCells, skipped_row_count: int) -> None:
        cell_array = np.array(cells[skipped_row_count:], dtype=object, ndmin=2)
        cell_texts = np.asarray(np.frompyfunc(_format_cell, 1, 1)(cell_array))
        is_nonempty = cell_texts.astype(bool)
        row_indices = np.flatnonzero(is_nonempty.any(axis=1))
        column_mask = np.logical_or.accumulate(is_nonempty.any(axis=0))
        self.row_numbers = row_indices + skipped_row_count + 1
        self.cell_texts = cell_texts[np.ix_(row_indices, column_mask)]

    def iterate_rows(self) -> Iterator[Row]:
        return map(Row, map(int, self.row_numbers), map(list, self.cell_texts), strict=False)

    def to_table(self, source_name: str, options: ReadOptions) -> LazyTable:
        sample_rows = list(islice(self.iterate_rows(), SAMPLE_ROW_COUNT))
        layout = infer_layout(source_name, sample_rows, options, "row")
        first_data_index = np.searchsorted(self.row_numbers, layout.first_line)

        def read_columns(column_indices: Sequence[int]) -> ColumnData:
            arrays = [
                pa.chunked_array([self.cell_texts[first_data_index:, index]], pa.string())
                for index in column_indices
            ]
            return ColumnData(
                arrays, lambda index: f"row {self.row_numbers[first_data_index + index]}"
            )

        return LazyTable(source_name, "workbook", layout, read_columns)


def read_workbook(source_name: str, content: ByteBuffer, options: ReadOptions) -> LazyTable:
    """Open the sheet that `options.sheet` selects, or by default the only sheet with ratings.

    Args:
        source_name: The file name to use in messages.
        content: The content of the workbook file.
        options: The read options. Explicit values override the inferred sheet and layout.

    Raises:
        InputError: If the largest sheet is not a ratings table, or multiple sheets are.
    """
    cells_by_sheet = read_sheets(source_name, content, options.sheet)
    skipped_row_count = options.skip_lines or 0
    sheets = {name: _Sheet(cells, skipped_row_count) for name, cells in cells_by_sheet.items()}
    tables: dict[str, LazyTable] = {}
    for name in _sort_sheet_names_by_row_count(sheets):
        try:
            table = sheets[name].to_table(f"{source_name}, sheet {name!r}", options)
        except InputError as error:
            if tables:
                continue
            # The largest sheet must be valid, so that a small summary is never read instead.
            hint = " Select another sheet with read.sheet=NAME." if len(sheets) > 1 else ""
            raise InputError(f"{error}{hint}") from None
        # Two columns of comments parse as user-item pairs, so only the largest sheet may be such.
        if not tables or table.layout.header or table.layout.width > 2:
            tables[name] = table
    if len(tables) != 1:
        raise ReadOptionError(
            f"{source_name}: multiple sheets match the ratings format: "
            f"{', '.join(map(repr, tables))}. Select one with read.sheet=NAME."
        )
    return tables.popitem()[1]


def read_sheets(
    source_name: str, content: ByteBuffer, sheet: str | int | None
) -> dict[str, SheetCells]:
    """Return the cells of `sheet`, or of all sheets, starting at A1 and keyed by sheet name.

    Args:
        source_name: The file name to use in messages.
        content: The content of the workbook file.
        sheet: A sheet name, a 1-based position, or None for all sheets.

    Raises:
        InputError: If the workbook is corrupt or too large, or `sheet` does not exist.
    """
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if content[:2] == b"PK":
            _check_workbook_size(source_name, content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet_names = workbook.sheet_names
        if str(sheet) in sheet_names:
            sheet_names = [str(sheet)]
        elif isinstance(sheet, int) and sheet <= len(sheet_names):
            sheet_names = [sheet_names[sheet - 1]]
        elif sheet is not None:
            raise create_unknown_name_error(f"sheet of {source_name}:", str(sheet), sheet_names)
        cells_by_sheet: dict[str, SheetCells] = {}
        for name in sheet_names:
            worksheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            cells_by_sheet[name] = worksheet.to_python(skip_empty_area=False)
        return cells_by_sheet
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{source_name} cannot be read as a workbook: {error}.") from error


def _check_workbook_size(source_name: str, content: ByteBuffer) -> None:
    """Raise `InputError` if the zip `content` or the dimensions of a sheet exceed a size limit.

    Sheets are loaded as dense arrays, so one cell with a large index can exhaust the memory.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        decompressed_size = sum(member.file_size for member in archive.infolist())
        check_decompressed_size(source_name, len(content), decompressed_size)
        for member_name in archive.namelist():
            with archive.open(member_name) as stream:
                dimension_match = SHEET_DIMENSION_PATTERN.search(stream.read(4096))
            if dimension_match:
                cell_count = _parse_column_letters(dimension_match[1]) * int(dimension_match[2])
                check_size(f"A sheet of {source_name}", cell_count, "cells", MAX_SHEET_CELLS)


def _parse_column_letters(letters: bytes) -> int:
    """Return the 1-based number of the spreadsheet column `letters`, such as 27 for `AA`."""
    column_number = 0
    for letter in letters:
        column_number = 26 * column_number + letter - ord("A") + 1
    return column_number


def _sort_sheet_names_by_row_count(sheets: dict[str, _Sheet]) -> list[str]:
    """Return the keys of `sheets` in descending order of data row count."""
    # Counting is slow, so it stops once the longest sheet has exceeded the second longest.
    row_counts = sorted(len(sheet.row_numbers) for sheet in sheets.values())
    count_limit = 1 + max(row_counts[:-1], default=0)

    def get_sort_key(name: str) -> tuple[int, int]:
        data_rows = (row for row in sheets[name].iterate_rows() if row.is_data(2))
        return len(list(islice(data_rows, count_limit))), len(sheets[name].row_numbers)

    return sorted(sheets, key=get_sort_key, reverse=True)


def _format_cell(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= 2**53:
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else str(cell).strip()
