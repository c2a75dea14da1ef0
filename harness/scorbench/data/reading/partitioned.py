"""Reader for Hive-partitioned directories, such as `day=2024-03-01/part-0.parquet`."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from scorbench.data.limits import check_memory
from scorbench.data.reading import columnar, json_lines
from scorbench.data.reading.files import InputFile
from scorbench.data.reading.layout import TableLayout
from scorbench.data.reading.lazy_table import ColumnData, LazyTable
from scorbench.data.reading.options import ReadOptions
from scorbench.data.reading.text import read_first_row
from scorbench_models.data.parsing.column_names import count_named_roles
from scorbench_models.data.parsing.column_roles import (
    infer_roles_from_header,
    infer_roles_from_positions,
)
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.runtime.errors import InputError

if TYPE_CHECKING:
    from pyarrow.dataset import FileFormat


class _ShardFormat(NamedTuple):
    name: str
    file_format: FileFormat
    has_header: bool


def read_partitioned(files: Sequence[InputFile], options: ReadOptions) -> LazyTable:
    """Open the partitioned `files` as one table, in which each partition key is a string column.

    Args:
        files: The shards of the directory. The first one determines the format.
        options: The read options. Explicit values override the inferred layout.

    Raises:
        InputError: If the shards have different partition keys, or cannot be read.
    """
    import pyarrow.dataset as ds

    directory = files[0].directory
    assert directory is not None
    source_name = str(directory)
    if options.matrix or options.adjacency:
        raise ReadOptionError(
            f"{source_name} is a partitioned directory, which must have one rating per row. Remove "
            "read.matrix and read.adjacency."
        )
    _check_same_partition_keys(files)
    format_name, file_format, has_header = _detect_shard_format(files[0], options)
    paths = [str(file.path) for file in files]
    with columnar.translate_arrow_errors(source_name, format_name):
        stored_columns = ds.dataset(paths[0], format=file_format).schema.names
        # Some writers also store the partition column in the files.
        partition_keys = [key for key in files[0].partition if key not in stored_columns]
        partition_schema = pa.schema(dict.fromkeys(partition_keys, "string"))
        dataset = ds.dataset(
            paths,
            format=file_format,
            partitioning=ds.partitioning(partition_schema, flavor="hive"),
            partition_base_dir=source_name,
        )
        if isinstance(file_format, ds.CsvFileFormat | ds.JsonFileFormat):
            check_memory(source_name, sum(file.path.stat().st_size for file in files))
        else:
            columnar.check_row_count(source_name, dataset.count_rows())
    column_names = [*stored_columns, *partition_keys]

    @cache
    def sample_column(column_index: int) -> list[str]:
        column_name = column_names[column_index]
        if column_name in partition_keys:  # The first rows would cover only the first partition.
            return [file.partition.get(column_name, "") for file in files]
        with columnar.translate_arrow_errors(source_name, format_name):
            return columnar.sample_arrow_column(dataset, column_name)

    def locate_row(row_index: int) -> str:
        row_offsets = np.cumsum(
            [0, *(fragment.count_rows() for fragment in dataset.get_fragments())]
        )
        file_index = int(np.searchsorted(row_offsets, row_index, "right")) - 1
        relative_path = files[file_index].path.relative_to(directory)
        return f"{relative_path}, row {row_index - row_offsets[file_index] + 1}"

    def read_columns(column_indices: Sequence[int]) -> ColumnData:
        selected_names = [column_names[index] for index in column_indices]
        with columnar.translate_arrow_errors(source_name, format_name):
            return ColumnData(columnar.read_arrow_columns(dataset, selected_names), locate_row)

    if has_header:
        role_indices = infer_roles_from_header(source_name, column_names, sample_column, options)
    else:
        first_row = [sample_column(index)[0] for index in range(len(column_names))]
        role_indices = infer_roles_from_positions(source_name, first_row, sample_column, options)
    layout = TableLayout(role_indices, column_names if has_header else None, len(column_names))
    description = f"{format_name}, in {len(files)} parts by {', '.join(files[0].partition)}"
    return LazyTable(source_name, description, layout, read_columns)


def _check_same_partition_keys(files: Sequence[InputFile]) -> None:
    expected_keys = files[0].partition.keys()
    mismatched_files = [file for file in files if file.partition.keys() != expected_keys]
    if mismatched_files:
        raise InputError(
            f"{mismatched_files[0]} has the partition keys {list(mismatched_files[0].partition)}, "
            f"but {files[0]} has {list(expected_keys)}. All files must be partitioned by the same "
            "columns."
        )


def _detect_shard_format(file: InputFile, options: ReadOptions) -> _ShardFormat:
    import pyarrow.dataset as ds

    content = file.read_content()
    if format_name := columnar.detect_format(content):
        return _ShardFormat(format_name, columnar.create_file_format(format_name), has_header=True)
    if json_lines.SIGNATURE.match(bytes(content[:512])):
        return _ShardFormat("JSON lines", ds.JsonFileFormat(), has_header=True)
    separator, first_row = read_first_row(str(file), content, options)
    has_header = options.header
    if has_header is None:
        has_header = bool(count_named_roles(first_row.fields, options)) or not first_row.has_number
    column_names = first_row.fields if has_header else list(map(str, range(len(first_row.fields))))
    file_format = ds.CsvFileFormat(
        parse_options=arrow_csv.ParseOptions(
            delimiter=separator, quote_char=options.quotes and '"', newlines_in_values=True
        ),
        read_options=arrow_csv.ReadOptions(
            skip_rows=options.skip_lines or 0,
            column_names=None if has_header else column_names,
            encoding=options.encoding,
        ),
        # Cells are read as strings, so that the ids 7 and 007 stay distinct.
        convert_options=arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(column_names, pa.string())
        ),
    )
    return _ShardFormat("text", file_format, has_header)
