"""Reading of rating files, with format detection. docs/guides/data.md lists the formats."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scorbench.data.assembly import assemble_dataset, check_inferred_scale
from scorbench.data.limits import MAX_RATINGS, check_size
from scorbench.data.reading import columnar, json_lines, matrix_market, sparse_matrix, workbook
from scorbench.data.reading.adjacency import read_adjacency
from scorbench.data.reading.files import ByteBuffer, InputFile, find_input_files
from scorbench.data.reading.layout import EmptyTableError
from scorbench.data.reading.lazy_table import LazyTable
from scorbench.data.reading.options import ReadOptions
from scorbench.data.reading.partitioned import read_partitioned
from scorbench.data.reading.text import read_text
from scorbench.data.reading.unsupported import check_not_binary
from scorbench_models.data.parsing.conversion import (
    ConvertedTable,
    RawTable,
    convert_table,
    filter_events,
)
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import InputError

__all__ = ["ReadOptions", "read_files", "read_pairs", "read_ratings"]

type FormatReader = Callable[[str, ByteBuffer, ReadOptions], LazyTable]


def read_ratings(path: str | Path, **options: Any) -> Ratings:
    """Read ratings or implicit feedback from `path`. The format is detected from the content.

    Args:
        path: A file, a zip archive, or a directory of shards.
        **options: The `read.*` options, which are the fields of `ReadOptions`.

    Returns:
        One row per user-item pair, in file order, with the events of any repeated pairs.

    Raises:
        InputError: If an option or a row is invalid, or the file's layout is ambiguous.
    """
    read_options = ReadOptions.from_mapping(options)
    table = read_files(find_input_files(path, read_options.member), read_options)
    dataset = assemble_dataset(table, read_options)
    check_inferred_scale(dataset, str(path), "command_line")
    return dataset.attach_events(dataset.ratings) if dataset.events else dataset.ratings


def read_pairs(
    path: str | Path, value_columns: Sequence[str] = (), /, **options: Any
) -> pd.DataFrame:
    """Read the user-item pairs in `path`, in file order, with duplicates. Ratings are ignored.

    Args:
        path: A file, a zip archive, or a directory of shards.
        value_columns: Normalized names of additional columns to read, if the header has them.
        **options: The `read.*` options, which are the fields of `ReadOptions`.

    Returns:
        The string columns `user` and `item`, then `timestamp` if the file has one, and then the
        value columns as finite numbers.

    Raises:
        InputError: If an option or a row is invalid, or the file's layout is ambiguous.
    """
    option_overrides = {
        "rating": False,
        "weight": False,
        "title": False,
        "scale": None,
        "unrated": None,
    }
    read_options = ReadOptions.from_mapping(options | option_overrides)
    table = read_files(find_input_files(path, read_options.member), read_options, value_columns)
    id_columns = {
        "user": table.user_ids.values[table.arrays["user"]],
        "item": table.item_ids.values[table.arrays["item"]],
    }
    return pd.DataFrame(table.arrays | id_columns)


def read_files(
    files: Sequence[InputFile], options: ReadOptions, extra_columns: Sequence[str] = ()
) -> ConvertedTable:
    """Parse `files`, which are one file or the shards of a directory, as a single table.

    Args:
        files: A result of `find_input_files`.
        options: The read options. Explicit values override the inferred layout.
        extra_columns: Normalized names of additional columns to read, if the header has them.

    Returns:
        The parsed rows. The first note describes the format and the column roles.
    """
    if any(file.partition for file in files):
        with _translate_encoding_errors(files[0], options):
            table, note = read_partitioned(files, options).select_columns(options, extra_columns)
    else:
        table, note = _read_shards(files, options, extra_columns)
    check_size(table.source_name, len(table.frame), "ratings", MAX_RATINGS)
    converted_table = convert_table(table, options)
    return converted_table._replace(notes=(note, *converted_table.notes))


def _read_shards(
    files: Sequence[InputFile], options: ReadOptions, extra_columns: Sequence[str]
) -> tuple[RawTable, str]:
    """Read and concatenate `files`. An empty shard is an error only if all shards are empty."""
    tables: list[RawTable] = []
    notes = []
    for file in files:
        try:
            with _translate_encoding_errors(file, options):
                table, note = _read_file(file, options, extra_columns)
        except EmptyTableError:
            if file is files[-1] and not tables:
                raise
        else:
            tables.append(table)
            notes.append(note)
    if len(tables) == 1:
        return tables[0], notes[0]
    if len({table.column_indices.get("event") for table in tables}) > 1 and not options.event:
        # The event column is inferred from the first rows, which differ between the shards.
        tables = [filter_events(table, options)[0] for table in tables]
    directory = files[0].directory or files[0].path.parent
    return _concatenate_tables(str(directory), tables), f"{notes[0]}; {len(tables)} parts"


def _read_file(
    file: InputFile, options: ReadOptions, extra_columns: Sequence[str]
) -> tuple[RawTable, str]:
    content = file.read_content()
    format_reader = _detect_reader(str(file), content)
    if format_reader is matrix_market.read_matrix_market:
        options = matrix_market.set_default_rating_column(options)
    if options.adjacency:
        if format_reader is not read_text:
            raise ReadOptionError(
                f"read.adjacency=true requires delimited text, but {file} has another format. "
                "Remove read.adjacency."
            )
        format_reader = read_adjacency
    return format_reader(str(file), content, options).select_columns(options, extra_columns)


def _detect_reader(source_name: str, content: ByteBuffer) -> FormatReader:
    """Return the reader for the file signature in `content`. The file name is ignored."""
    first_bytes = bytes(content[:512])
    if sparse_matrix.SIGNATURE.match(first_bytes):
        return sparse_matrix.read_sparse_matrix
    if first_bytes.startswith(workbook.SIGNATURES):
        return workbook.read_workbook
    if columnar.detect_format(content):
        return columnar.read_columnar
    if matrix_market.SIGNATURE in first_bytes[:20].lower():
        return matrix_market.read_matrix_market
    if json_lines.SIGNATURE.match(first_bytes):
        return json_lines.read_json_lines
    check_not_binary(source_name, first_bytes)
    return read_text


@contextmanager
def _translate_encoding_errors(file: InputFile, options: ReadOptions) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise ReadOptionError(
            f"{file} cannot be decoded as {options.encoding}. Set its encoding, such as "
            "read.encoding=cp1252 (Windows) or read.encoding=utf-16, or save it as UTF-8."
        ) from error


def _concatenate_tables(source_name: str, tables: Sequence[RawTable]) -> RawTable:
    expected_roles = list(tables[0].column_indices)
    mismatched_tables = [table for table in tables if list(table.column_indices) != expected_roles]
    if mismatched_tables:
        mismatched_table = mismatched_tables[0]
        raise InputError(
            f"{mismatched_table.source_name} has the columns "
            f"{', '.join(mismatched_table.column_indices)}, but {tables[0].source_name} has "
            f"{', '.join(expected_roles)}. All files in a directory must have the same columns."
        )
    row_offsets = np.cumsum([0, *(len(table.frame) for table in tables)])

    def locate_row(row_index: int) -> str:
        table_index = int(np.searchsorted(row_offsets, row_index, "right")) - 1
        return tables[table_index].locate_row(row_index - row_offsets[table_index])

    frame = pd.concat([table.frame for table in tables], ignore_index=True)
    return replace(tables[0], source_name=source_name, frame=frame, locate_row=locate_row)
