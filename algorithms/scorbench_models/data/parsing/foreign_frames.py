"""Conversion of Polars, Arrow and SciPy objects to pandas."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from scorbench_models.runtime.errors import InputError

FRAME_TYPES = "a pandas or Polars DataFrame, an Arrow table or a SciPy sparse matrix"
# By default, an integer column with a null becomes float64, which rounds long ids.
TO_PANDAS_OPTIONS = {"integer_object_nulls": True, "date_as_object": False}


def is_frame(value: object) -> bool:
    """Return whether `value` implements an interface that `to_pandas_frame` accepts.

    Args:
        value: Any object.
    """
    return isinstance(value, pd.DataFrame) or sparse.issparse(value) or _is_foreign_arrow(value)


def to_pandas_frame(frame: Any) -> pd.DataFrame:
    """Convert a table to a pandas DataFrame.

    Args:
        frame: A pandas DataFrame, a SciPy sparse matrix, or a table that implements the Arrow
            PyCapsule interface.

    Raises:
        InputError: If `frame` has another type.
    """
    if isinstance(frame, pd.DataFrame):
        return frame
    if sparse.issparse(frame):
        return _convert_sparse_matrix(frame)
    message = f"Ratings must be {FRAME_TYPES}, not {describe_type(frame)}"
    if not _is_foreign_arrow(frame):
        raise InputError(f"{message}.")
    try:
        return pa.table(frame).to_pandas(ignore_metadata=True, **TO_PANDAS_OPTIONS)
    except pa.ArrowException as error:
        raise InputError(f"{message}: {error}") from error


def to_pandas_column(values: Any) -> Any:
    """Convert an Arrow-compatible scalar, series or table to its Python or pandas equivalent.

    Args:
        values: Any object. One that is not Arrow-compatible is returned unchanged.
    """
    if isinstance(values, pa.Scalar):
        return values.as_py()
    if not _is_foreign_arrow(values):
        return values
    column = pa.chunked_array(values)
    if pa.types.is_struct(column.type):
        return to_pandas_frame(column)
    return column.to_pandas(**TO_PANDAS_OPTIONS)


def describe_type(value: object) -> str:
    """Return the type of `value` with its package, as in `Series of polars`.

    Args:
        value: Any object. For a lazy frame, the result also suggests `collect()`.
    """
    package = type(value).__module__.partition(".")[0]
    type_name = f"{type(value).__name__} of {package}".removesuffix(" of builtins")
    if hasattr(type(value), "collect"):
        return f"{type_name} (call its collect() first)"
    return type_name


def _is_foreign_arrow(value: object) -> bool:
    if isinstance(value, pd.DataFrame | pd.Series):
        return False
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")


def _convert_sparse_matrix(matrix: sparse.sparray | sparse.spmatrix) -> pd.DataFrame:
    """Return a row per stored entry of `matrix`, without a rating column if all are 1."""
    if matrix.ndim != 2:
        raise InputError(f"A sparse matrix must be users x items, not of shape {matrix.shape}.")
    entries = matrix.tocoo(copy=True)
    if matrix.format == "bsr" or matrix.dtype == bool:
        entries.eliminate_zeros()  # Block padding and False are not ratings of 0.
    frame = pd.DataFrame({"user": entries.row, "item": entries.col}, dtype=np.int64)
    return frame if (entries.data == 1).all() else frame.assign(rating=entries.data)
