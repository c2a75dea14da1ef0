"""Reader for delimited text: separator detection, row validation and line numbers."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorbench.data.limits import check_memory
from scorbench.data.reading.delimited import Dialect, RecordGroup, count_embedded_newlines
from scorbench.data.reading.files import ByteBuffer
from scorbench.data.reading.layout import TableLayout, infer_layout
from scorbench.data.reading.lazy_table import ColumnData, LazyTable
from scorbench.data.reading.options import SEPARATORS, ReadOptions
from scorbench.data.reading.rows import Row, format_fields, get_modal_width
from scorbench_models.data.parsing.cell_patterns import NUMBER, SAMPLE_ROW_COUNT
from scorbench_models.data.parsing.column_names import ID_ROLES, count_named_roles
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.runtime.errors import InputError

SAMPLE_BYTE_COUNT = 2**20
BYTES_PER_LINE = 48  # A lower bound while both the cells and the parsed ratings are in memory.
HEADER_SEARCH_ROW_COUNT = 9
LINE_END_PATTERN = re.compile(rb"\r\n|\r|\n")
NONBLANK_LINE_PATTERN = re.compile(rb"(?<![^\r\n])[ \t,;]*+[^\r\n]++[\r\n]")
QUOTES_HINT = "If quotes are ordinary characters in this file, set read.quotes=false."


def read_text(source_name: str, content: ByteBuffer, options: ReadOptions) -> LazyTable:
    """Open `content` as delimited text, and infer its separator and layout.

    Args:
        source_name: The file name to use in messages.
        content: The decompressed file content.
        options: The read options. Explicit values override the inferred separator and layout.

    Raises:
        InputError: If the layout is invalid or ambiguous, or the table exceeds the memory limit.
        UnicodeError: If `content` is not valid in `options.encoding`.
    """
    text, sample_rows = _detect_separator(_decode_text(source_name, content, options), options)
    layout = infer_layout(source_name, sample_rows, options, "line")
    sample = text.content[:SAMPLE_BYTE_COUNT]
    estimated_bytes = BYTES_PER_LINE * sample.count(b"\n") * len(text.content) / len(sample)
    check_memory(source_name, estimated_bytes)
    separator = text.dialect.separator
    name_by_separator = {characters: name for name, characters in SEPARATORS.items()}
    format_name = f"{name_by_separator.get(separator, separator)}-separated"
    read_columns = partial(text.read_columns, layout)
    return LazyTable(source_name, format_name, layout, read_columns, separator)


def read_first_row(source_name: str, content: ByteBuffer, options: ReadOptions) -> tuple[str, Row]:
    """Return the separator and the first row of `content`, which may have a single column.

    Args:
        source_name: The file name to use in messages.
        content: The decompressed file content.
        options: Supplies `encoding`, `separator`, `quotes` and `skip_lines`.

    Raises:
        InputError: If the file has no rows.
    """
    text = _decode_text(source_name, content, options)
    sample_rows = text.read_sample_rows(options.skip_lines or 0)
    with suppress(InputError):  # A single column has no separator.
        text, sample_rows = _detect_separator(text, options)
    if not sample_rows:
        raise InputError(f"{source_name} is empty: expected at least one row of ratings.")
    return text.dialect.separator, sample_rows[0]


@dataclass(frozen=True)
class _DelimitedText:
    """UTF-8 text and the dialect that splits it into fields."""

    source_name: str
    content: ByteBuffer
    dialect: Dialect

    def with_separator(self, separator: str) -> _DelimitedText:
        return replace(self, dialect=replace(self.dialect, separator=separator))

    def find_line_offset(self, line_count: int) -> int:
        """Return the byte offset after the first `line_count` lines, or after the BOM."""
        if not line_count:
            return 3 if self.content[:3] == codecs.BOM_UTF8 else 0
        line_end = next(islice(LINE_END_PATTERN.finditer(self.content), line_count - 1, None), None)
        return line_end.end() if line_end else len(self.content)

    def read_sample_rows(self, skip_lines: int) -> list[Row]:
        """Return up to `SAMPLE_ROW_COUNT` non-blank rows after the first `skip_lines` lines."""
        start_offset = self.find_line_offset(skip_lines)
        sample = bytes(self.content[start_offset : start_offset + SAMPLE_BYTE_COUNT])
        is_truncated = start_offset + len(sample) < len(self.content)
        if is_truncated and not LINE_END_PATTERN.search(sample):
            raise InputError(f"{self.source_name} is not a table: its first line exceeds 1 MB.")
        line_matches = NONBLANK_LINE_PATTERN.finditer(sample if is_truncated else sample + b"\n")
        lines = list(islice(line_matches, SAMPLE_ROW_COUNT))
        end_offset = lines[-1].end() if lines else 0
        groups = self.dialect.parse_records(
            self.source_name, sample[:end_offset], 0, expected_width=1
        )
        line_numbers = _compute_line_numbers(groups, skip_lines + 1)
        rows = []
        for record_indices, columns in groups.values():
            records = zip(*(cells.to_pylist() for cells in columns.values()), strict=True)
            for index, fields in zip(record_indices, records, strict=True):
                rows.append(Row(int(line_numbers[index]), [field.strip() for field in fields]))
        return sorted(row for row in rows if row.nonempty_count)

    def read_columns(self, layout: TableLayout, column_indices: Sequence[int]) -> ColumnData:
        """Read `column_indices` from all data rows, and check each row against `layout.width`."""
        start_offset = self.find_line_offset(layout.first_line - 1)
        parse_records = partial(
            self.dialect.parse_records, self.source_name, self.content, start_offset, layout.width
        )
        try:
            groups = parse_records(column_indices)
        except pa.ArrowInvalid as error:
            raise ReadOptionError(
                f"{self.source_name}: a quote is not closed, or a field exceeds the maximum record "
                f"length. {QUOTES_HINT}"
            ) from error
        if self.dialect.allows_quotes and self.content.find(b'"', start_offset) >= 0:
            self._check_quotes_closed(groups, layout)
        self._check_field_counts(groups, layout)
        complete_groups = [group for width, group in groups.items() if width >= layout.width]
        record_indices = complete_groups[0].record_indices
        table = pa.concat_tables(
            pa.table({str(index): group.columns[index] for index in column_indices})
            for group in complete_groups
        )
        if len(complete_groups) > 1:
            record_indices = np.concatenate([group.record_indices for group in complete_groups])
            table = table.take(np.argsort(record_indices))
            record_indices = np.sort(record_indices)
        # Trailing blank lines are common, and slicing drops them without a copy.
        row_count = len(table)
        while row_count and not any(
            cells[row_count - 1].as_py().strip() for cells in table.columns
        ):
            row_count -= 1

        def locate_row(row_index: int) -> str:
            line_numbers = _compute_line_numbers(
                parse_records(column_indices[:1]), layout.first_line
            )
            return f"line {line_numbers[record_indices[row_index]]}"

        return ColumnData(table[:row_count].columns, locate_row)

    def _check_field_counts(self, groups: dict[int, RecordGroup], layout: TableLayout) -> None:
        """Raise `InputError` for a non-blank record with missing or non-blank extra fields."""
        invalid_records = []
        for width, (record_indices, columns) in groups.items():
            nonempty_masks = [
                pc.not_equal(pc.utf8_trim_whitespace(cells), "").to_numpy()
                for column_index, cells in columns.items()
                if width < layout.width or column_index >= layout.width
            ]
            if np.any(nonempty_masks):
                row_index = np.logical_or.reduce(nonempty_masks).argmax()
                fields = [cells[row_index].as_py() for cells in columns.values()]
                invalid_records.append((record_indices[row_index], fields))
        if not invalid_records:
            return
        record_index, fields = min(invalid_records)
        line_number = _compute_line_numbers(groups, layout.first_line)[record_index]
        hint = "Fix or delete the row."
        if len(fields) > layout.width:
            hint = f"A value that contains {self.dialect.separator!r} must be quoted."
        raise InputError(
            f"{self.source_name}, line {line_number}: {layout.width} fields are expected, but "
            f"the row has {len(fields)}: {format_fields(fields)}. {hint}"
        )

    def _check_quotes_closed(self, groups: dict[int, RecordGroup], layout: TableLayout) -> None:
        """Raise `ReadOptionError` if a quoted field in `groups` spans lines that match `layout`."""
        newline_counts = count_embedded_newlines(groups)
        if not newline_counts.any():
            return
        separator = self.dialect.separator.strip(" ") or None
        rating_index = layout.column_indices.get("rating")
        id_indices = [layout.column_indices.get(role) for role in ID_ROLES]

        def is_table_row(line: str, column_index: int) -> bool:
            fields = line.split(separator)
            if len(fields) < layout.width:
                return False
            if rating_index is None:
                return column_index in id_indices or len(fields) == layout.width
            return bool(NUMBER.fullmatch(fields[rating_index].strip(' "')))

        unclosed_indices = []
        for record_indices, columns in groups.values():
            row_indices = np.flatnonzero(newline_counts[np.asarray(record_indices, dtype=np.int64)])
            for column_index, cells in columns.items():
                candidate_cells = cells.take(row_indices).to_pylist()
                for row_index, cell in zip(row_indices, candidate_cells, strict=True):
                    if any(is_table_row(line, column_index) for line in cell.splitlines()[1:]):
                        unclosed_indices.append(record_indices[row_index])
        if unclosed_indices:
            line_number = _compute_line_numbers(groups, layout.first_line)[min(unclosed_indices)]
            raise ReadOptionError(
                f"{self.source_name}, line {line_number}: a quote is not closed. {QUOTES_HINT}"
            )


def _decode_text(source_name: str, content: ByteBuffer, options: ReadOptions) -> _DelimitedText:
    """Validate `content` against `options.encoding`, and transcode it to UTF-8 if necessary."""
    decoded_text = str(content, options.encoding)
    if not codecs.lookup(options.encoding).name.startswith("utf-8"):
        content = decoded_text.encode()
    return _DelimitedText(source_name, content, Dialect(",", options.quotes))


def _compute_line_numbers(groups: dict[int, RecordGroup], first_line: int) -> np.ndarray:
    """Return the starting line number of each record in `groups`, counting from `first_line`."""
    newline_counts = count_embedded_newlines(groups)
    return first_line + np.arange(len(newline_counts)) + newline_counts.cumsum() - newline_counts


def _detect_separator(
    text: _DelimitedText, options: ReadOptions
) -> tuple[_DelimitedText, list[Row]]:
    """Return `text` with its configured or detected separator, and its first rows."""
    skip_lines = options.skip_lines or 0
    if options.separator:
        literal_separator = options.separator.replace("\\t", "\t")
        text = text.with_separator(SEPARATORS.get(options.separator, literal_separator))
        return text, text.read_sample_rows(skip_lines)
    sample = text.content[: text.find_line_offset(skip_lines) + SAMPLE_BYTE_COUNT]
    rows_by_separator = {}
    for separator in SEPARATORS.values():
        if separator.encode() in sample or (separator == " " and b"\t" in sample):
            with suppress(InputError):
                rows = text.with_separator(separator).read_sample_rows(skip_lines)
                rows_by_separator[separator] = rows
    best_separator = _select_separator(rows_by_separator, options)
    if best_separator:
        return text.with_separator(best_separator), rows_by_separator[best_separator]
    rows = text.read_sample_rows(skip_lines)
    if not rows:
        return text, rows
    raise ReadOptionError(
        f"{text.source_name} has no columns for user and item: no field separator was detected. "
        f"Its first row is {','.join(rows[0].fields)[:80]!r}. For a non-standard separator, set "
        "read.separator."
    )


def _select_separator(rows_by_separator: dict[str, list[Row]], options: ReadOptions) -> str | None:
    """Return the key of `rows_by_separator` that best splits the rows into fields, or None.

    A recognized header takes precedence over a consistent field count.
    """
    header_candidates = []
    wide_rows_by_separator = {}
    regular_row_counts = {}
    for separator, rows in rows_by_separator.items():
        leading_rows = rows[:HEADER_SEARCH_ROW_COUNT]
        if any(count_named_roles(row.fields, options) >= 2 for row in leading_rows):
            header_candidates.append(separator)
        wide_rows_by_separator[separator] = [row for row in rows if len(row.fields) >= 3]
        width = get_modal_width(wide_rows_by_separator[separator])
        regular_row_counts[separator] = sum(
            row.has_number and len(row.fields) == width for row in wide_rows_by_separator[separator]
        )
    max_count = max(regular_row_counts.values(), default=0)
    regular_candidates = [
        separator for separator, count in regular_row_counts.items() if count > max_count / 2
    ]

    # In a file of pairs, spaces also split multi-word ids, but yield no numeric third column.
    rating_count = sum(
        bool(NUMBER.fullmatch(row.fields[2])) for row in wide_rows_by_separator.get(" ", ())
    )
    space_splits_ids = (
        regular_candidates == [" "] and rating_count < len(rows_by_separator[" "]) / 2
    )
    if not regular_candidates or space_splits_ids:
        pair_candidates = [
            separator for separator, rows in rows_by_separator.items() if _is_pair_table(rows)
        ]
        regular_candidates = pair_candidates or regular_candidates

    # A space-separated header above irregular rows may be only a title.
    reliable_candidates = [
        separator
        for separator in header_candidates
        if separator != " " or separator in regular_candidates
    ]
    candidates = reliable_candidates or regular_candidates or header_candidates
    if candidates:
        confirmed_candidates = [
            separator for separator in candidates if separator in regular_candidates
        ]
        return (confirmed_candidates or candidates)[0]
    for separator, rows in rows_by_separator.items():
        if get_modal_width(rows) > 1 or wide_rows_by_separator[separator]:
            return separator
    return None


def _is_pair_table(rows: list[Row]) -> bool:
    """Return whether most `rows` have two non-empty fields that are not split inside quotes."""
    pair_rows = [row for row in rows if row.nonempty_count == 2]
    return sum(row.fields[0].count('"') % 2 == 0 for row in pair_rows) > len(rows) / 2
