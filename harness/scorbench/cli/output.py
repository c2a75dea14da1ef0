"""Validation of the `--out` path, and output of a table to a file or to stdout."""

from pathlib import Path

import pandas as pd
from pyarrow import parquet

from scorbench.data.export import is_parquet, write_table
from scorbench_models import InputError

# The required and the allowed columns of an output file of `recommend` or `predict`.
_REQUIRED_COLUMNS = {"user", "item", "cold"}
_ALLOWED_COLUMNS = _REQUIRED_COLUMNS | {"rank", "rating", "score", "prediction", "title"}


def check_not_input(output_path: Path | None, *input_paths: Path | None) -> None:
    """Raise `InputError` if writing `output_path` would modify one of `input_paths`.

    Paths are compared by file identity, which detects symbolic and hard links.

    Args:
        output_path: The value of `--out`, or None to check nothing.
        *input_paths: Files, or directories of partition files. None is skipped.
    """
    if output_path is None:
        return
    # Resolved as in `write_atomically`: "absent/../a.csv" does not exist, yet it writes a.csv.
    resolved_output_path = output_path.expanduser().resolve()
    for input_path in filter(None, input_paths):
        resolved_input_path = input_path.expanduser().resolve()
        if resolved_input_path.is_dir() and resolved_output_path.is_relative_to(
            resolved_input_path
        ):
            raise InputError(
                f"--out {output_path} is in the input directory {input_path}, whose files are "
                "all read as data. Write to another directory."
            )
        input_files = (
            resolved_input_path.rglob("*")
            if resolved_input_path.is_dir()
            else [resolved_input_path]
        )
        if resolved_output_path.exists() and any(
            path.exists() and path.samefile(resolved_output_path) for path in input_files
        ):
            raise InputError(
                f"--out {output_path} would overwrite the input {input_path}. Pass another path."
            )


def check_table_path(output_path: Path | None) -> None:
    """Raise `InputError` unless `output_path` is a table file that is safe to write.

    Only an earlier output may be overwritten, so that `--out ratings.csv` cannot destroy data.

    Args:
        output_path: The value of `--out`, or None to check nothing.
    """
    if output_path is None:
        return
    if not (is_parquet(output_path) or output_path.suffix.lower() in ("", ".csv", ".txt")):
        raise InputError(f"--out must be a .csv or .parquet file, not {output_path.suffix}.")
    resolved_path = output_path.resolve()
    has_content = resolved_path.is_file() and resolved_path.stat().st_size > 0
    if has_content and not _has_output_columns(resolved_path, is_parquet(output_path)):
        raise InputError(
            f"--out {output_path} exists, and is not an output of scorbench recommend or predict. "
            "Pass another path."
        )


def emit_table(table: pd.DataFrame, output_path: Path | None, summary: str) -> None:
    """Write `table` to `output_path` and print `summary`, or print `table` if the path is None.

    Args:
        table: The recommendations or predictions.
        output_path: The value of `--out`.
        summary: A description of the content, such as "20 predictions".
    """
    if output_path:
        write_table(table, output_path)
        print(f"Wrote {summary} to {output_path}")
    else:
        # Scores have no fixed scale, so they keep their significant digits.
        float_format = "{:.4g}" if "score" in table else "{:.2f}"
        print(table.to_string(index=False, float_format=float_format.format))


def _has_output_columns(path: Path, is_parquet_file: bool) -> bool:
    try:
        if is_parquet_file:
            column_names = set(parquet.read_schema(path).names)
        else:
            column_names = set(pd.read_csv(path, nrows=0).columns)
    except ValueError:
        return False
    return _REQUIRED_COLUMNS <= column_names <= _ALLOWED_COLUMNS
