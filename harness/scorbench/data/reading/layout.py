"""Inference of a table's layout from the first rows of a text file or sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from scorbench.data.limits import MAX_COLUMNS, check_size
from scorbench.data.reading.options import ReadOptions
from scorbench.data.reading.rows import Row, format_fields, get_modal_width
from scorbench_models.data.parsing.cell_patterns import (
    NUMBER,
    RATING_LEVEL,
    UNIX_TIME_OR_DATE,
    ColumnSampler,
    has_matching_majority,
)
from scorbench_models.data.parsing.column_names import count_named_roles, find_role_candidates
from scorbench_models.data.parsing.column_roles import (
    MATRIX_HINT,
    infer_roles_from_header,
    infer_roles_from_positions,
)
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.runtime.errors import InputError

COMMENT_PREFIXES = ("#", "%")


class EmptyTableError(InputError):
    """Raised for a table without data rows. Suppressed for a shard, unless all are empty."""


@dataclass(frozen=True)
class TableLayout:
    """The position of a table in its file, and the roles of its columns.

    Attributes:
        column_indices: The zero-based column index of each role. Empty for a matrix.
        header: The column names, or None if there is no header.
        width: The number of columns.
        first_line: The 1-based line number of the first data row.
        skipped_row_count: The number of non-blank rows above the table.
    """

    column_indices: dict[str, int]
    header: Sequence[str] | None
    width: int
    first_line: int = 1
    skipped_row_count: int = 0


def infer_layout(
    source_name: str, rows: Sequence[Row], options: ReadOptions, row_label: str
) -> TableLayout:
    """Find the header and the first data row in `rows`, and infer the column roles.

    Args:
        source_name: The file or sheet, for error messages.
        rows: The first non-blank rows.
        options: The read options. Explicit values override the inferred layout.
        row_label: The word that precedes a row number in error messages: "line" or "row".

    Raises:
        EmptyTableError: If there is no data row.
        InputError: If the layout is invalid or ambiguous.
    """
    if not rows:
        raise EmptyTableError(f"{source_name} is empty: expected at least one row of ratings.")
    check_size(source_name, max(len(row.fields) for row in rows), "columns", MAX_COLUMNS)
    if options.matrix:
        return _infer_matrix_layout(source_name, rows, options)
    _check_not_adjacency(source_name, rows, options)
    # A data row has at least three non-empty fields, unless the table holds only user-item pairs.
    modal_field_count = Counter(min(row.nonempty_count, 3) for row in rows).most_common(1)[0][0]
    min_field_count = 2 if modal_field_count == 2 else 3
    header_index = _find_header_index(rows, options, min_field_count)
    if header_index is None:
        return _infer_headerless_layout(source_name, rows, options, row_label, min_field_count)

    header_row = rows[header_index]
    data_rows = rows[header_index + 1 :]
    if not data_rows:
        raise EmptyTableError(
            f"{source_name} has only a header: expected at least one row of ratings."
        )
    location = f"{source_name}, {row_label} {header_row.line_number}"
    header = _align_header(location, header_row, data_rows, options)
    try:
        role_indices = infer_roles_from_header(
            location, header, _create_sampler(data_rows), options
        )
    except InputError as error:
        if options.header or count_named_roles(header, options):
            raise
        raise ReadOptionError(
            f"{error} If that row is not a header, set read.header=false."
        ) from None

    width = len(header)
    value_index = role_indices.get("rating", role_indices["item"])
    ratings_above_header = [
        row
        for row in rows[:header_index]
        if row.is_data(min_field_count)
        and len(row.fields) == width
        and NUMBER.fullmatch(row.fields[value_index])
    ]
    if ratings_above_header:
        raise ReadOptionError(
            f"{location}: the header follows {format_fields(ratings_above_header[0].fields)}, "
            "which parses as a rating row. Move the header to the first line, or set "
            f"read.skip_lines={header_row.line_number - 1}."
        )
    # Only the header, or only the data rows, may end with a trailing separator.
    data_width = get_modal_width(data_rows)
    common_width = min(width, data_width)
    has_extra_cells = any(any(row.fields[common_width:]) for row in rows[header_index:])
    if common_width > max(role_indices.values()) and not has_extra_cells:
        width = data_width
    return TableLayout(role_indices, header, width, data_rows[0].line_number, header_index)


def _create_sampler(rows: Sequence[Row]) -> ColumnSampler:
    return lambda index: [row.fields[index] for row in rows if index < len(row.fields)]


def _align_header(
    location: str, header_row: Row, data_rows: Sequence[Row], options: ReadOptions
) -> list[str]:
    """Return the column names in `header_row`, aligned with the fields of `data_rows`."""
    header = header_row.fields
    data_width = get_modal_width(data_rows)
    if header[0] in COMMENT_PREFIXES and len(header) == data_width + 1:
        return header[1:]
    first_cells = [row.fields[0] for row in data_rows]
    has_extra_column = len(header) == data_width - 1 and any(row.fields[-1] for row in data_rows)
    if not has_extra_column or not len(set(first_cells)) == len(first_cells) > 3:
        return header
    if _has_leading_row_index(header, data_rows, options):
        return ["", *header]  # R and pandas can write a row index without a name.
    role_indices = infer_roles_from_header(location, header, _create_sampler([]), options)

    def format_positions(first_position: int) -> str:
        return " ".join(
            f"read.{role}={index + first_position}" for role, index in role_indices.items()
        )

    message = (
        f"{location}: the header has {len(header)} names, but the rows have {data_width} fields. "
        f"Set read.skip_lines={header_row.line_number} and the column positions: "
        f"{format_positions(2)} if the first column contains row names, or {format_positions(1)} "
        "otherwise."
    )
    if "rating" not in role_indices:
        message += " Add read.rating=false in either case."
    raise ReadOptionError(message)


def _has_leading_row_index(
    header: Sequence[str], data_rows: Sequence[Row], options: ReadOptions
) -> bool:
    """Return whether the column of `data_rows` that `header` omits is a leading row index."""
    first_cells = [row.fields[0] for row in data_rows]
    if not all(cell.isdecimal() for cell in first_cells):
        return False
    for start in (0, 1):
        if first_cells == [str(start + index) for index in range(len(first_cells))]:
            return True
    # The index of a filtered or shuffled frame has gaps, so test whether the cells of the named
    # columns are shifted by one.
    sample_column = _create_sampler(data_rows)
    return any(
        has_matching_majority(pattern, sample_column(index + 1), 0.9)
        and not has_matching_majority(pattern, sample_column(index), 0.9)
        for role, pattern in (("rating", RATING_LEVEL), ("timestamp", UNIX_TIME_OR_DATE))
        for index in find_role_candidates(role, header, options)
    )


def _check_not_adjacency(source_name: str, rows: Sequence[Row], options: ReadOptions) -> None:
    """Raise `ReadOptionError` if `rows` vary in length and each starts with a distinct id."""
    if options.rating or options.weight or len({row.fields[0] for row in rows}) < len(rows):
        return
    length_counts = Counter(row.nonempty_count for row in rows)
    if len(length_counts) < 3 or max(length_counts.values()) > 0.8 * len(rows):
        return
    has_gaps = any(not all(row.fields[: row.nonempty_count]) for row in rows)
    if not has_gaps and not any(count_named_roles(row.fields, options) >= 2 for row in rows):
        raise ReadOptionError(
            f"{source_name} has rows of {min(length_counts)} to {max(length_counts)} fields, such "
            f"as {format_fields(rows[0].fields)}. If each row is a user followed by that user's "
            "items, set read.adjacency=true."
        )


def _find_header_index(
    rows: Sequence[Row], options: ReadOptions, min_field_count: int
) -> int | None:
    """Return the index of the header in `rows`, or None if there is none.

    The header is the first row that names the user, item and rating columns. Otherwise, it is
    a non-numeric row directly above the data.
    """
    if options.header is False:
        return None
    if options.header and options.skip_lines is not None:
        return 0
    role_counts = []
    for index, row in enumerate(rows):
        role_counts.append(count_named_roles(row.fields, options))
        if role_counts[-1] == 3:
            return index
    data_indices = (index for index, row in enumerate(rows) if row.is_data(min_field_count))
    first_data_index = next(data_indices, len(rows))
    two_role_indices = [index for index in range(first_data_index) if role_counts[index] == 2]
    if two_role_indices:
        return two_role_indices[-1]  # The last one, because a title may name the roles too.

    # The first of several non-numeric rows is the header, so later ones are reported as errors.
    header_index = first_data_index
    while header_index:
        previous_row = rows[header_index - 1]
        if previous_row.nonempty_count < min_field_count or previous_row.fields[0].startswith("#"):
            break
        header_index -= 1
        if header_index and len(rows[header_index - 1].fields) != len(previous_row.fields):
            break
    # In implicit feedback with non-numeric ids, a header is indistinguishable from the data.
    expects_ratings = min_field_count == 3 and options.rating is not False
    if header_index < first_data_index and (first_data_index < len(rows) or expects_ratings):
        return header_index
    return first_data_index % len(rows) if options.header else None


def _infer_headerless_layout(
    source_name: str,
    rows: Sequence[Row],
    options: ReadOptions,
    row_label: str,
    min_field_count: int,
) -> TableLayout:
    if re.fullmatch(r"\d+:", "".join(rows[0].fields)):
        raise InputError(
            f"{source_name} has the Netflix Prize format: a line such as {rows[0].fields[0]!r} "
            "contains an item id, and the following lines contain its ratings. Convert the file to "
            "the columns user, item, rating, date."
        )
    title_row_count = 0
    if options.skip_lines is None:
        while title_row_count < len(rows) - 1 and _is_title(rows[title_row_count], rows[-1]):
            title_row_count += 1
    data_rows = rows[title_row_count:]
    first_row = data_rows[0]
    width = get_modal_width([row for row in data_rows if len(row.fields) >= min_field_count])
    message_prefix = (
        f"{source_name}, {row_label} {first_row.line_number}: {format_fields(first_row.fields)}"
    )
    if options.header is None and _is_matrix_header(first_row, data_rows[1:], options):
        raise ReadOptionError(
            f"{message_prefix} matches a matrix header of item ids. {MATRIX_HINT}"
        )
    required_count = 2 if options.unrated else min_field_count
    if first_row.nonempty_count < required_count or len(first_row.fields) != width:
        raise ReadOptionError(
            f"{message_prefix} is neither a header nor a complete rating row. If it precedes the "
            'table, set read.skip_lines=N. If a blank means "not rated", set read.unrated=blank.'
        )
    default_labels = [str(index) for index in range(width)]
    has_default_labels = first_row.fields in (default_labels, ["", *default_labels[:-1]])
    if options.header is None and width > 2 and has_default_labels:
        raise ReadOptionError(
            f"{message_prefix} is ambiguous: it is either a rating row or a header of numbered "
            "columns. Set read.header=false, or read.header=true with the column positions: "
            "read.user=1 read.item=2 read.rating=3."
        )
    sample_column = _create_sampler(data_rows)
    role_indices = infer_roles_from_positions(source_name, first_row.fields, sample_column, options)
    return TableLayout(role_indices, None, width, first_row.line_number, title_row_count)


def _is_matrix_header(first_row: Row, later_rows: Sequence[Row], options: ReadOptions) -> bool:
    """Return whether `first_row` has distinct numbers after a role name or an empty cell."""
    corner_cell, *labels = first_row.fields
    has_named_corner = len(corner_cell) > 1 and count_named_roles([corner_cell], options) > 0
    has_empty_corner = not corner_cell and labels[:1] != ["0"]
    return (
        (has_named_corner or has_empty_corner)
        and all(row.fields[0] != corner_cell for row in later_rows)
        and len(set(labels)) == len(labels) > 1
        and all(map(NUMBER.fullmatch, labels))
    )


def _infer_matrix_layout(
    source_name: str, rows: Sequence[Row], options: ReadOptions
) -> TableLayout:
    """Return the layout of the matrix in `rows`. A header must have a distinct id per column."""
    width = get_modal_width(rows)
    if width < 2:
        raise InputError(
            f"{source_name} is not a matrix: read.matrix=true requires at least 2 columns, but "
            "most rows have 1."
        )
    if options.header is False:
        return TableLayout({}, None, width, rows[0].line_number)
    header_index = next((index for index, row in enumerate(rows) if row.nonempty_count > 1), 0)
    header = rows[header_index].fields
    has_distinct_ids = len(header) == len(set(header)) == width and all(header[1:])
    if not has_distinct_ids or header_index + 1 == len(rows):
        raise ReadOptionError(
            f"{source_name}: read.matrix=true requires a header of distinct item ids above the "
            f"data rows, but the header is {format_fields(header)}. Set read.skip_lines=N, or "
            "read.header=false to number the items from 1."
        )
    return TableLayout({}, header, width, rows[header_index + 1].line_number, header_index)


def _is_title(row: Row, last_row: Row) -> bool:
    """Return whether `row` is a title or comment. `last_row` serves as an example of the data."""
    is_comment = row.fields[0].startswith(COMMENT_PREFIXES)
    if is_comment and not last_row.fields[0].startswith(COMMENT_PREFIXES):
        is_data = row.is_data(min(3, last_row.nonempty_count))
        return not is_data or len(row.fields) != len(last_row.fields)
    return row.nonempty_count == 1 and not row.has_number
