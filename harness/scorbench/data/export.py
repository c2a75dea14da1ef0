"""Export of tables as CSV or Parquet, with protection against CSV formula injection."""

import re
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from scorbench_models.persistence.atomic_write import write_atomically

_FORMULA_PREFIX = re.compile(r"(?!-[\d.]+\Z)[=+\-@\t\r]")  # A negative number does not match.


def escape_formula(text: str) -> str:
    """Return `text`, prefixed with an apostrophe if a spreadsheet would parse it as a formula.

    Args:
        text: The content of a cell.
    """
    return f"'{text}" if _FORMULA_PREFIX.match(text) else text


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write `table` atomically to `path`, as Parquet or as CSV.

    Args:
        table: The rows to write. For CSV, its column names must not need quoting.
        path: The destination, whose suffix selects the format. The default is CSV.
    """
    with write_atomically(path) as file:
        if is_parquet(path):
            table.to_parquet(file, index=False)
        else:
            _write_csv(table, file)


def is_parquet(path: Path) -> bool:
    """Return whether `path` has the suffix `.parquet` or `.pq`, in any case.

    Args:
        path: A file path, which need not exist.
    """
    return path.suffix.lower() in (".parquet", ".pq")


def _write_csv(table: pd.DataFrame, file: IO[bytes]) -> None:
    """Write `table` to `file` as CSV, with formulas escaped.

    PyArrow's writer is five times as fast as that of pandas, but quotes all strings or none.
    """
    text_columns = table.select_dtypes(exclude=["number", "bool"]).astype("category")
    escaped_columns = {
        name: text_columns[name].map(lambda value: escape_formula(str(value)))
        for name in text_columns
    }
    needs_quotes = any(
        column.str.contains('[",\r\n]').any() for column in escaped_columns.values() if len(column)
    )
    quoting_style = "needed" if needs_quotes else "none"
    write_options = csv.WriteOptions(include_header=False, quoting_style=quoting_style)
    file.write(f"{','.join(table.columns)}\n".encode())
    arrow_table = pa.Table.from_pandas(table.assign(**escaped_columns), preserve_index=False)
    csv.write_csv(arrow_table, file, write_options)
