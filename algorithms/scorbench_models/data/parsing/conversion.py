"""Conversion of a table's selected columns to arrays of ratings or implicit feedback."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from scorbench_models.data.ids import IdVocabulary
from scorbench_models.data.parsing.cell_patterns import SAMPLE_ROW_COUNT
from scorbench_models.data.parsing.cells import (
    factorize_as_text,
    find_missing_ids,
    match_values,
    parse_ids,
    parse_numbers,
)
from scorbench_models.data.parsing.column_names import ID_ROLES, RATING_ROLES
from scorbench_models.data.parsing.column_roles import (
    infer_roles_from_header,
    infer_roles_from_positions,
)
from scorbench_models.data.parsing.errors import InvalidCellError, ReadOptionError
from scorbench_models.data.parsing.events import check_all_interactions, select_events
from scorbench_models.data.parsing.foreign_frames import to_pandas_frame
from scorbench_models.data.parsing.options import FrameOptions
from scorbench_models.data.parsing.plausibility import check_ratings_plausible
from scorbench_models.data.parsing.timestamps import check_not_excel_days, parse_timestamps
from scorbench_models.runtime.errors import InputError

MAX_PARSER_THREADS = 4
MIN_TITLE_AGREEMENT = 0.8  # The fraction of an item's further rows that must repeat its title.


@dataclass(frozen=True)
class RawTable:
    """The unparsed columns of a table that have a role.

    Attributes:
        source_name: The file or frame, for error messages.
        frame: The cells, with the roles as column names.
        column_indices: The zero-based index of each role's column in the source.
        locate_row: Maps a row index of `frame` to a location such as "ratings.csv, line 3". It
            may be slow.
        is_from_file: If true, ids become normalized strings and blank rows are skipped. If false,
            ids keep the caller's original values.
        header: The column names of the source, or None if it has no header.
    """

    source_name: str
    frame: pd.DataFrame
    column_indices: Mapping[str, int]
    locate_row: Callable[[int], str]
    is_from_file: bool = True
    header: Sequence[str] | None = None

    def drop_rows(self, drop_mask: np.ndarray) -> RawTable:
        """Return a table without the rows in `drop_mask`. The others keep their source locations.

        Args:
            drop_mask: True for each row to remove.
        """
        row_indices = np.flatnonzero(~drop_mask)
        return replace(
            self,
            frame=self.frame.iloc[row_indices],
            locate_row=lambda row_index: self.locate_row(row_indices[row_index]),
        )


class ConvertedTable(NamedTuple):
    """Parsed rows in source order, including duplicate user-item pairs.

    Attributes:
        user_ids: The user vocabulary.
        item_ids: The item vocabulary.
        arrays: The values of each role. Users and items are indices into the vocabularies.
        titles: The item titles, keyed by the item id as a string.
        notes: One line for each reason for which rows were dropped.
    """

    user_ids: IdVocabulary
    item_ids: IdVocabulary
    arrays: dict[str, np.ndarray]
    titles: dict[str, str]
    notes: tuple[str, ...]


def select_frame_columns(
    frame: object, options: FrameOptions, source_name: str = "The DataFrame"
) -> RawTable:
    """Infer the column roles of an in-memory table, and return those columns.

    Args:
        frame: Any table that `to_pandas_frame` accepts.
        options: Columns that are set here override the inference.
        source_name: The name of the table in error messages.

    Raises:
        InputError: If the table is empty, or its roles cannot be inferred.
    """
    pandas_frame = to_pandas_frame(frame)
    if pandas_frame.empty:
        raise InputError(f"{source_name} is empty: there are no ratings.")
    header = [str(name) for name in pandas_frame.columns]
    options = _assign_canonical_columns(header, options)

    def sample_column(column_index: int) -> list[str]:
        return [str(cell) for cell in pandas_frame.iloc[:SAMPLE_ROW_COUNT, column_index].dropna()]

    if list(pandas_frame.columns) == list(range(len(header))):
        first_row = [str(cell) for cell in pandas_frame.iloc[0]]
        column_indices = infer_roles_from_positions(source_name, first_row, sample_column, options)
    else:
        column_indices = infer_roles_from_header(source_name, header, sample_column, options)
    selected_columns = pandas_frame.iloc[:, list(column_indices.values())]
    return RawTable(
        source_name,
        selected_columns.set_axis(list(column_indices), axis="columns"),
        column_indices,
        lambda row_index: f"{source_name}, position {row_index:,}",
        is_from_file=False,
        header=header,
    )


def convert_table(table: RawTable, options: FrameOptions) -> ConvertedTable:
    """Filter the rows of a table, and parse its columns in parallel.

    Args:
        table: The unparsed columns.
        options: The read options, which determine the dropped rows and the value formats.

    Raises:
        InputError: If a cell is invalid, or the values are implausible as ratings.
    """
    if table.frame.empty:
        raise InputError(f"{table.source_name} has only a header: there are no ratings.")
    try:
        table, event_notes = filter_events(table, options)
        table, drop_notes = _drop_incomplete_rows(table, options)
    except InvalidCellError as error:
        raise _create_input_error(table, [error]) from None
    notes = (*event_notes, *drop_notes)

    with ThreadPoolExecutor(min(MAX_PARSER_THREADS, pa.cpu_count())) as thread_pool:
        futures = {
            role: thread_pool.submit(_get_column_parser(role, table, options), table.frame[role])
            for role in table.frame.columns.drop("title", errors="ignore")
        }
    exceptions = [future.exception() for future in futures.values()]
    cell_errors = [error for error in exceptions if isinstance(error, InvalidCellError)]
    if cell_errors:
        # Rows that contain only separators are rare, so they are detected only after a failure.
        is_blank = np.logical_and.reduce([_find_empty_cells(table.frame[role]) for role in futures])
        if is_blank.any() and table.is_from_file:
            converted = convert_table(table.drop_rows(is_blank), options)
            return converted._replace(notes=(*notes, *converted.notes))
        raise _create_input_error(table, cell_errors)

    arrays = {role: future.result() for role, future in futures.items()}
    user_ids, arrays["user"] = arrays["user"]
    item_ids, arrays["item"] = arrays["item"]
    if "rating" in arrays and options.scale is None:
        position = table.column_indices["rating"] + 1
        check_ratings_plausible(arrays["rating"], table.source_name, position)
    if "timestamp" in arrays and options.time_format is None:
        check_not_excel_days(arrays["timestamp"], table.source_name)
    titles = {}
    if "title" in table.frame:
        titles = _extract_titles(table.frame["title"], arrays["item"], item_ids)
    return ConvertedTable(user_ids, item_ids, arrays, titles, notes)


def filter_events(table: RawTable, options: FrameOptions) -> tuple[RawTable, tuple[str, ...]]:
    """Keep the rows that are interactions, and remove the event column.

    Args:
        table: A table with or without an event column.
        options: The read options, of which `keep_events` is used.

    Returns:
        The filtered table, and a note with the number of dropped rows if `keep_events` is set.

    Raises:
        ReadOptionError: If `keep_events` is unset and some events may not be interactions.
    """
    if "event" not in table.frame:
        return table, ()
    column_indices = dict(table.column_indices)
    event_index = column_indices.pop("event")
    column_name = table.header[event_index] if table.header else event_index + 1
    events = table.frame["event"].rename(column_name)
    table = replace(table, frame=table.frame.drop(columns="event"), column_indices=column_indices)
    if options.keep_events is None:
        has_user = ~_find_empty_cells(table.frame["user"])  # Blank rows are dropped later.
        check_all_interactions(events[has_user], table.source_name, event_index + 1)
        return table, ()
    drop_mask = ~select_events(events, options.selected_events, table.source_name)
    return table.drop_rows(drop_mask), (f"Rows dropped, with other events: {drop_mask.sum():,}",)


def _assign_canonical_columns(header: list[str], options: FrameOptions) -> FrameOptions:
    """Return `options` with roles set by exact name, if `header` has user, item and rating."""
    if not all(header.count(role) == 1 for role in RATING_ROLES):
        return options
    roles = [*(ID_ROLES if options.weight else RATING_ROLES), "timestamp"]
    overrides: dict[str, Any] = {
        role: role for role in roles if header.count(role) == 1 and getattr(options, role) is None
    }
    return replace(options, **overrides)


def _create_input_error(table: RawTable, cell_errors: Sequence[InvalidCellError]) -> InputError:
    """Return one `InputError` with a line for each of `cell_errors`, in row order."""
    sorted_errors = sorted(cell_errors, key=lambda error: error.row_index)
    message = "\n".join(f"{table.locate_row(error.row_index)}: {error}" for error in sorted_errors)
    if any(error.option_name for error in cell_errors):
        return ReadOptionError(message)
    return InputError(message)


def _get_column_parser(
    role: str, table: RawTable, options: FrameOptions
) -> Callable[[pd.Series], Any]:
    if role in ID_ROLES:
        return partial(parse_ids, role=role, is_from_file=table.is_from_file)
    if role == "timestamp":
        return partial(
            parse_timestamps, time_format=options.time_format, zone_offset=options.zone_offset
        )
    if role == "weight":
        return partial(_parse_weights, options=options)
    dtype = np.float32 if role == "rating" else np.float64
    return partial(parse_numbers, role=role, decimal=options.decimal, dtype=dtype)


def _parse_weights(column: pd.Series, options: FrameOptions) -> np.ndarray:
    weights = parse_numbers(column, "weight", options.decimal)
    if options.returns != "error":
        return weights
    is_negative = weights < 0
    if is_negative.any():
        row_index = int(is_negative.argmax())
        raise InvalidCellError(
            row_index,
            f"the count {weights[row_index]:g} is negative, which may denote a returned purchase",
            f"read.returns=subtract subtracts such rows ({is_negative.sum():,}) from the count of "
            "their user-item pair, and read.returns=drop skips them.",
            "returns",
        )
    return weights


def _drop_incomplete_rows(
    table: RawTable, options: FrameOptions
) -> tuple[RawTable, tuple[str, ...]]:
    """Drop the rows that `missing_ids` and `unrated` select, with a note for each reason."""
    frame = table.frame
    masks_by_reason = {}
    if options.missing_ids == "drop":
        is_id_missing = find_missing_ids(frame["user"]) | find_missing_ids(frame["item"])
        masks_by_reason["without an id"] = is_id_missing
    if options.unrated is not None and "rating" in frame:
        is_unrated = match_values(frame["rating"], options.unrated_values, options.decimal)
        masks_by_reason["not rated"] = is_unrated
    notes = tuple(
        f"Rows dropped, {reason}: {mask.sum():,}"
        for reason, mask in masks_by_reason.items()
        if mask.any()
    )
    if not notes:
        return table, ()
    drop_mask = np.logical_or.reduce(list(masks_by_reason.values()))
    if drop_mask.all():
        raise InputError(f"{table.source_name} has no rows after filtering. {'. '.join(notes)}.")
    return table.drop_rows(drop_mask), notes


def _find_empty_cells(column: pd.Series) -> np.ndarray:
    try:
        texts, codes = factorize_as_text(column)
    except InvalidCellError:
        return np.zeros(len(column), dtype=bool)
    return (texts == "").to_numpy(bool)[codes]


def _extract_titles(
    column: pd.Series, item_indices: np.ndarray, item_ids: IdVocabulary
) -> dict[str, str]:
    """Return each item's modal title in `column`, or {} below `MIN_TITLE_AGREEMENT`."""
    try:
        texts, codes = factorize_as_text(column)
    except InvalidCellError:
        return {}
    has_title = (texts != "").to_numpy(bool)[codes]
    titled_rows = pd.DataFrame({"item": item_indices[has_title], "title": codes[has_title]})
    title_counts = titled_rows.value_counts()
    mode_counts = title_counts[~title_counts.index.get_level_values("item").duplicated()]
    item_count = len(mode_counts)
    if mode_counts.sum() - item_count < MIN_TITLE_AGREEMENT * (title_counts.sum() - item_count):
        return {}
    titled_items = mode_counts.index.get_level_values("item")
    title_codes = mode_counts.index.get_level_values("title")
    return dict(zip(item_ids.text[titled_items], texts[title_codes], strict=True))
