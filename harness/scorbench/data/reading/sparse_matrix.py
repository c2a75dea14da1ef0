"""Reader for SciPy sparse matrices in `.npz` files, with a row per user and a column per item."""

import io
import re
import zipfile
from collections.abc import Sequence

import pyarrow as pa
from scipy import sparse

from scorbench.data.limits import check_decompressed_size
from scorbench.data.reading.files import READ_ERRORS, ByteBuffer
from scorbench.data.reading.layout import TableLayout
from scorbench.data.reading.lazy_table import ColumnData, LazyTable
from scorbench.data.reading.options import ReadOptions
from scorbench_models.data.parsing.cell_patterns import SAMPLE_ROW_COUNT
from scorbench_models.data.parsing.column_roles import infer_roles_from_header
from scorbench_models.data.parsing.foreign_frames import to_pandas_frame
from scorbench_models.runtime.errors import InputError

# A zip archive whose first member, whose name starts at byte 30, is a NumPy array.
SIGNATURE = re.compile(rb"PK\x03\x04.{26}[\w.-]+\.npy", re.DOTALL)


def read_sparse_matrix(source_name: str, content: ByteBuffer, options: ReadOptions) -> LazyTable:
    """Read a file that `scipy.sparse.save_npz` wrote. Nothing is unpickled.

    Args:
        source_name: The file name to use in messages.
        content: The content of the `.npz` file.
        options: The read options. Explicit columns override the inferred roles.

    Raises:
        InputError: If the file is not a valid sparse matrix, or exceeds a size limit.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            decompressed_size = sum(member.file_size for member in archive.infolist())
        check_decompressed_size(source_name, len(content), decompressed_size)
        matrix = sparse.load_npz(io.BytesIO(content))
        if hasattr(matrix, "check_format"):  # SciPy's compiled conversions do not check bounds.
            matrix.check_format(full_check=True)
    except InputError:
        raise
    except (*READ_ERRORS, KeyError, ValueError) as error:
        raise InputError(
            f"{source_name} is a NumPy archive, but not a valid SciPy sparse matrix. Save a "
            "users x items matrix with scipy.sparse.save_npz, or a table as CSV or Parquet."
        ) from error
    table = pa.table(to_pandas_frame(matrix))
    header = table.column_names

    def sample_column(column_index: int) -> list[str]:
        return [str(cell) for cell in table[column_index][:SAMPLE_ROW_COUNT].to_pylist()]

    def locate_row(row_index: int) -> str:
        return f"row {table['user'][row_index]}, column {table['item'][row_index]}"

    def read_columns(column_indices: Sequence[int]) -> ColumnData:
        return ColumnData([table[index] for index in column_indices], locate_row)

    role_indices = infer_roles_from_header(source_name, header, sample_column, options)
    layout = TableLayout(role_indices, header, len(header))
    return LazyTable(source_name, "sparse matrix with a row per user", layout, read_columns)
