"""Export of each table as a LaTeX file and a CSV file."""

import csv
from collections.abc import Sequence
from io import StringIO

from scorbench.data.export import escape_formula
from scorbench.report.document import Document
from scorbench.report.formats.latex import render_latex_table
from scorbench.report.table import Column, Entry, Table
from scorbench.report.text_format import replace_control_characters


def render_table_files(document: Document) -> dict[str, str]:
    """Render every table of `document` as LaTeX and as CSV.

    Args:
        document: The report's content.

    Returns:
        The text of each file, keyed by its path relative to the report's directory.
    """
    texts_by_path = {}
    for table in document.tables:
        texts_by_path[f"tables/{table.name}.tex"] = render_latex_table(table)
        texts_by_path[f"tables/{table.name}.csv"] = render_csv_table(table)
    return texts_by_path


def render_csv_table(table: Table) -> str:
    """Render `table` as CSV text with unformatted numbers.

    Args:
        table: The table. Spreads, intervals and significance marks are in separate columns.
    """
    csv_columns = []
    for index, column in enumerate(table.columns):
        csv_columns += _build_csv_columns(column, [row[index] for row in table.rows])
    buffer = StringIO()
    csv.writer(buffer).writerows(zip(*csv_columns, strict=True))
    return buffer.getvalue()


def _build_csv_columns(column: Column, entries: Sequence[Entry]) -> list[list[str]]:
    title = ": ".join(filter(None, (column.group, column.title)))
    if column.is_numeric:
        cells = [_format_numeric_cell(entry) for entry in entries]
    else:
        cells = [_escape_cell(entry.text) for entry in entries]
    csv_columns = [[_escape_cell(title), *cells]]

    uncertainties = [entry.spread or entry.interval for entry in entries]
    marks = [entry.mark for entry in entries]
    for suffix, texts in (("spread", uncertainties), ("mark", marks)):
        if any(texts):
            csv_columns.append([_escape_cell(f"{title} ({suffix})"), *map(_escape_cell, texts)])
    return csv_columns


def _format_numeric_cell(entry: Entry) -> str:
    if entry.value is not None:
        return f"{entry.value:.15g}"
    return "" if entry.is_missing else _escape_cell(entry.text)


def _escape_cell(text: str) -> str:
    return escape_formula(replace_control_characters(text))
