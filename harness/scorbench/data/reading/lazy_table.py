"""The format-independent table that each reader returns, and the selection of its columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scorbench.data.reading.layout import TableLayout
from scorbench.data.reading.options import ReadOptions
from scorbench_models.data.parsing.cell_patterns import NUMBER
from scorbench_models.data.parsing.column_names import (
    ID_ROLES,
    find_role_candidates,
    normalize_column_name,
)
from scorbench_models.data.parsing.conversion import RawTable
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.data.parsing.id_normalization import MISSING_VALUE_PATTERN
from scorbench_models.data.parsing.plausibility import MIN_UNIX_TIME

ORDER_CHECK_ROW_COUNT = 100_000


class ColumnData(NamedTuple):
    """Columns that were read from a file.

    Attributes:
        arrays: The cells of each requested column.
        locate_row: Maps a row index of `arrays` to a location such as "line 3".
    """

    arrays: list[pa.ChunkedArray]
    locate_row: Callable[[int], str]


@dataclass(frozen=True)
class LazyTable:
    """A table in a file, whose columns are read on demand.

    Attributes:
        source_name: The file name to use in messages.
        format_name: A description of the format for messages, such as "comma-separated".
        layout: The header, the width and the column roles.
        read_columns: Reads the columns with the specified zero-based indices.
        separator: The field separator of a delimited text file, or None for other sources.
    """

    source_name: str
    format_name: str
    layout: TableLayout
    read_columns: Callable[[Sequence[int]], ColumnData]
    separator: str | None = None

    def select_columns(
        self, options: ReadOptions, extra_columns: Sequence[str] = ()
    ) -> tuple[RawTable, str]:
        """Read the columns that have a role in `layout`, and any `extra_columns`.

        Args:
            options: The options with which the file was opened.
            extra_columns: Normalized names of additional columns to read, if the header has them.

        Returns:
            The unparsed columns, and a note that describes the format and the column roles.

        Raises:
            ReadOptionError: If the file has no header and its rating column is ambiguous.
        """
        if not self.layout.column_indices:
            return self._melt_matrix(options)
        header = self.layout.header
        index_by_name = {normalize_column_name(name): i for i, name in enumerate(header or ())}
        column_indices = self.layout.column_indices | {
            name: index_by_name[name] for name in extra_columns if name in index_by_name
        }
        arrays, locate_row = self.read_columns(list(column_indices.values()))
        frame = _create_frame(dict(zip(column_indices, arrays, strict=True)))
        if not header and options.rating is None and "rating" in column_indices and len(frame):
            self._check_column_order(frame, options)
        table = RawTable(
            self.source_name,
            frame,
            column_indices,
            lambda row_index: f"{self.source_name}, {locate_row(row_index)}",
            header=header,
        )
        return table, self._describe_columns(frame, column_indices)

    def _describe_columns(self, frame: pd.DataFrame, column_indices: Mapping[str, int]) -> str:
        header = self.layout.header
        role_assignments = []
        for role, index in column_indices.items():
            assignment = f"{role} = {header[index]!r}" if header else f"{role} = column {index + 1}"
            if not header and role in ID_ROLES and len(frame):
                # Example ids reveal a file in which the user and item columns are swapped.
                assignment += f" (such as {frame[role].iloc[0].strip()[:40]!r})"
            role_assignments.append(assignment)
        clauses = [self.format_name]
        if not header:
            clauses.append("no header")
        clauses.append(", ".join(role_assignments))
        if self.layout.skipped_row_count:
            clauses.append(f"lines skipped above the table: {self.layout.skipped_row_count}")
        return f"{self.source_name}: {'; '.join(clauses)}"

    def _melt_matrix(self, options: ReadOptions) -> tuple[RawTable, str]:
        """Convert a matrix to long format, with a row per non-blank cell in row-major order."""
        width = self.layout.width
        (row_ids, *value_columns), locate_row = self.read_columns(range(width))
        header = self.layout.header or [str(index) for index in range(width)]
        chunks = [chunk for column in value_columns for chunk in column.cast(pa.string()).chunks]
        cells = pa.chunked_array(chunks, "string")
        is_blank = pc.match_substring_regex(
            pc.utf8_trim_whitespace(cells), f"^({MISSING_VALUE_PATTERN})$"
        )
        blank_matrix = is_blank.fill_null(True).to_numpy().reshape(len(value_columns), -1).T
        row_indices, column_indices = np.nonzero(~blank_matrix)
        has_item_rows = bool(find_role_candidates("item", header[:1], options))
        row_role = "item" if has_item_rows else "user"
        column_role = "user" if has_item_rows else "item"
        value_role = "weight" if options.rating is False else "rating"
        arrays = {
            row_role: row_ids.take(row_indices),
            column_role: pa.chunked_array([pa.array(header[1:]).take(column_indices)]),
            value_role: cells.take(column_indices * len(row_ids) + row_indices),
        }

        def locate_cell(index: int) -> str:
            row_location = locate_row(row_indices[index])
            return f"{self.source_name}, {row_location}, column {column_indices[index] + 2}"

        source_indices = {"user": 0, "item": 0, value_role: 1}
        table = RawTable(self.source_name, _create_frame(arrays), source_indices, locate_cell)
        orientation = f"a row per {row_role} and a column per {column_role}"
        return table, f"{self.source_name}: {self.format_name}; {orientation}"

    def _check_column_order(self, frame: pd.DataFrame, options: ReadOptions) -> None:
        """Raise `ReadOptionError` if the headerless `frame` has implausible ratings in column 3."""
        numbers_by_role = {
            role: _get_distinct_numbers(frame[role].iloc[:ORDER_CHECK_ROW_COUNT]) for role in frame
        }
        if self.separator == "," and set(numbers_by_role.get("timestamp", ())) == {0, 5}:
            raise ReadOptionError(
                f"{self.source_name} has no header, and column 4 contains only 0 and 5, so it may "
                "be the fractional digits of ratings with a decimal comma. Save the file with "
                "another separator, or set read.rating=3 if the ratings are integers."
            )
        ratings = numbers_by_role.pop("rating")
        ratings = ratings[np.isfinite(ratings)]
        if (
            options.scale
            or not 10 < ratings.max(initial=0) < MIN_UNIX_TIME
            or (ratings != ratings.round()).any()
        ):
            return
        has_other_candidate = any(
            len(numbers) > 1 and np.abs(numbers).max() <= 10 for numbers in numbers_by_role.values()
        )
        has_large_values = self.layout.width > 3 and ratings.max() > 100
        if options.unrated is None and (has_other_candidate or has_large_values):
            raise ReadOptionError(
                f"{self.source_name} has no header, and the rating column is ambiguous: column 3 "
                f"has the range {ratings.min():.10g}..{ratings.max():.10g}. Set the column "
                "positions, such as read.user=1 read.item=2 read.rating=3, or read.rating=false "
                "for implicit feedback."
            )


def _create_frame(arrays: dict[str, pa.ChunkedArray]) -> pd.DataFrame:
    columns = {role: pd.arrays.ArrowExtensionArray(array) for role, array in arrays.items()}
    return pd.DataFrame(columns, copy=False)


def _get_distinct_numbers(column: pd.Series) -> np.ndarray:
    """Return the distinct numbers in `column`, or an empty array if any cell is not numeric."""
    cell_texts = pa.array(column).unique()
    cell_texts = pc.utf8_trim_whitespace(cell_texts.filter(pc.not_equal(cell_texts, "")))
    if not len(cell_texts) or not NUMBER.fullmatch(cell_texts[0].as_py()):
        return np.empty(0)
    try:
        return pc.replace_substring(cell_texts, ",", ".").cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return np.empty(0)
