"""Reader for Parquet, Feather and ORC files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa

from scorbench.data.limits import BYTES_PER_RATING, MAX_RATINGS, check_memory, check_size
from scorbench.data.reading.files import ByteBuffer
from scorbench.data.reading.layout import TableLayout
from scorbench.data.reading.lazy_table import ColumnData, LazyTable
from scorbench.data.reading.options import ReadOptions
from scorbench_models.data.parsing.cell_patterns import SAMPLE_ROW_COUNT
from scorbench_models.data.parsing.column_roles import infer_roles_from_header
from scorbench_models.runtime.errors import InputError

if TYPE_CHECKING:
    from pyarrow.dataset import Dataset, FileFormat, Fragment

type ArrowSource = Dataset | Fragment | _ParquetFragment


class _ParquetFragment:
    """A Parquet file with the interface of an Arrow fragment, read in two thirds of the time."""

    def __init__(self, buffer: pa.Buffer) -> None:
        from pyarrow.parquet import ParquetFile

        self._file = ParquetFile(pa.BufferReader(buffer))
        self.physical_schema = self._file.schema_arrow

    def count_rows(self) -> int:
        return self._file.metadata.num_rows

    def head(self, row_count: int, columns: list[str]) -> pa.Table | pa.RecordBatch:
        batch = next(self._file.iter_batches(row_count, columns=columns), None)
        return self.to_table(columns) if batch is None else batch

    def to_table(self, columns: list[str]) -> pa.Table:
        return self._file.read(columns).select(columns)


def detect_format(content: ByteBuffer) -> str | None:
    """Return "Parquet", "Feather" or "ORC" by the file signature of `content`, or None.

    Args:
        content: The decompressed file content.
    """
    if content[:4] == b"PAR1":
        return "Parquet"
    if content[:6] == b"ARROW1":
        return "Feather"
    # The footer is checked too, because text can start with the same letters, as in "ORCID".
    return "ORC" if content[:3] == content[-4:-1] == b"ORC" else None


def create_file_format(format_name: str) -> FileFormat:
    """Create the Arrow `FileFormat` for `format_name`.

    Args:
        format_name: A result of `detect_format`.
    """
    import pyarrow.dataset as ds

    class_prefix = {"Parquet": "Parquet", "Feather": "Ipc", "ORC": "Orc"}[format_name]
    return getattr(ds, f"{class_prefix}FileFormat")()


def read_columnar(source_name: str, content: ByteBuffer, options: ReadOptions) -> LazyTable:
    """Open `content` as a Parquet, Feather or ORC table.

    Args:
        source_name: The file name to use in messages.
        content: File content that `detect_format` recognizes.
        options: The read options. Explicit values override the inferred layout.

    Raises:
        InputError: If the file is corrupt or too large, or its roles cannot be inferred.
    """
    format_name = detect_format(content)
    assert format_name is not None
    with translate_arrow_errors(source_name, format_name):
        buffer = pa.py_buffer(memoryview(content))
        if format_name == "Parquet":
            fragment = _ParquetFragment(buffer)
        else:
            fragment = create_file_format(format_name).make_fragment(buffer)
        schema = fragment.physical_schema
        check_row_count(source_name, fragment.count_rows())
    header = schema.names
    if options.matrix:  # pandas stores the index, which holds the row ids, as the last column.
        index_columns = (schema.pandas_metadata or {}).get("index_columns", [])
        header.sort(key=lambda name: name not in index_columns)

    @cache
    def sample_column(column_index: int) -> list[str]:
        with translate_arrow_errors(source_name, format_name):
            return sample_arrow_column(fragment, header[column_index])

    def read_columns(column_indices: Sequence[int]) -> ColumnData:
        with translate_arrow_errors(source_name, format_name):
            arrays = read_arrow_columns(fragment, [header[index] for index in column_indices])
        return ColumnData(arrays, lambda row_index: f"row {row_index + 1}")

    role_indices = {}
    if not options.matrix:
        role_indices = infer_roles_from_header(source_name, header, sample_column, options)
    layout = TableLayout(role_indices, header, len(header))
    return LazyTable(source_name, format_name, layout, read_columns)


def check_row_count(source_name: str, row_count: int) -> None:
    """Raise `InputError` if `row_count` rows exceed `MAX_RATINGS` or the total memory.

    Args:
        source_name: The file or directory, for the error message.
        row_count: The number of rows in the table.
    """
    check_size(source_name, row_count, "ratings", MAX_RATINGS)
    check_memory(source_name, row_count * BYTES_PER_RATING)


def sample_arrow_column(arrow_source: ArrowSource, column_name: str) -> list[str]:
    """Return the non-null cells in the first `SAMPLE_ROW_COUNT` rows of a column, as strings.

    Args:
        arrow_source: An Arrow dataset or fragment.
        column_name: The column to sample.
    """
    cells = arrow_source.head(SAMPLE_ROW_COUNT, columns=[column_name])[0]
    return [str(cell) for cell in cells.drop_null().to_pylist()]


def read_arrow_columns(
    arrow_source: ArrowSource, column_names: Sequence[str]
) -> list[pa.ChunkedArray]:
    """Read `column_names` from `arrow_source`, and cast each to a numeric, temporal or string type.

    Args:
        arrow_source: An Arrow dataset or fragment.
        column_names: The columns to read, in the order of the result.
    """
    table = arrow_source.to_table(columns=list(column_names))
    return [_cast_to_primitive(column) for column in table.columns]


@contextmanager
def translate_arrow_errors(source_name: str, format_name: str) -> Iterator[None]:
    """Convert PyArrow's errors to an `InputError` that includes `source_name`.

    Args:
        source_name: The file or directory, for the error message.
        format_name: The expected file format, such as "Parquet".
    """
    try:
        yield
    except (pa.ArrowException, OSError, KeyError) as error:
        message = f"{source_name} cannot be read as {format_name} ratings: {error}"
        raise InputError(message) from error


def _cast_to_primitive(column: pa.ChunkedArray) -> pa.ChunkedArray:
    # Categoricals are decoded, so that their category order does not become the id order.
    if pa.types.is_dictionary(column.type):
        value_type = column.type.value_type
        if pa.types.is_string_view(value_type):  # Polars writes this, and Arrow cannot decode it.
            value_type = pa.string()
        column = column.cast(pa.dictionary(column.type.index_type, value_type)).cast(value_type)
    type_predicates = (pa.types.is_integer, pa.types.is_floating, pa.types.is_temporal)
    if any(has_type(column.type) for has_type in type_predicates):
        return column
    if isinstance(column.type, pa.UuidType):
        return pa.chunked_array([[cell and str(cell) for cell in column.to_pylist()]], pa.string())
    return column.cast(pa.int8() if pa.types.is_boolean(column.type) else pa.string())
