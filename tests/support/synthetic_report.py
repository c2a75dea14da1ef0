"""Synthetic report documents, and accessors for the content of composed reports."""

import subprocess
from dataclasses import replace

from commands import PROCESS_TIMEOUT_SECONDS
from scorbench.report.contents import compose_document
from scorbench.report.context import ReportContext
from scorbench.report.document import Document, Section
from scorbench.report.entries import MISSING_ENTRY, make_decimal_entry, make_text_entries
from scorbench.report.figure import Figure, Panel, RankDiagram, RankedModel, Series
from scorbench.report.styles import (
    DARK_GRAY_STYLE,
    DASH_PATTERNS,
    assign_styles,
    disambiguate_styles,
)
from scorbench.report.table import MODEL_COLUMN, Column, Entry, Table, make_text_columns

MODEL_LABELS = [
    *(f"Model {number}" for number in range(1, 22)),
    "A rather long name (tuned on a wide grid)",
]
MODEL_STYLES = list(disambiguate_styles(assign_styles(MODEL_LABELS).values(), DASH_PATTERNS))
# Labels that contain markup of HTML, LaTeX, Typst and spreadsheets.
MARKUP_LABELS = (
    "=1+2 <b>bold</b> & co",
    "_a_ #b $c$ 50% \\input{x} ~^",
    "[*] \"Amélie\" 'Łódź' 電影 -- `x` @y",
    "<script>window.ran = 1</script>",
)


def make_score_table(name="scores", model_labels=MODEL_LABELS):
    """Return a table with one row per label in `model_labels`.

    The "Change" column is missing in row 0, and then decreases from +1,000 in steps of 100.
    """
    columns = [*make_text_columns("Settings"), MODEL_COLUMN, Column("Change")]
    columns += [Column("RMSE", f"Data {index}") for index in range(4)]
    rows = []
    for index, label in enumerate(model_labels):
        change = 1100 - 100 * index
        change_entry = Entry(f"{change:+,}".replace("-", "−"), change) if index else MISSING_ENTRY
        score_entry = replace(
            make_decimal_entry(0.8 + index / 100),
            spread="0.0012",
            is_bold=index == 0,
            mark="†" if index == 1 else "",
        )
        rows.append([*make_text_entries("default", label), change_entry, *[score_entry] * 4])
    if len(rows) > 3:  # An entry that has a sort key, but no exact value.
        rows[-1][2] = Entry(f"< {rows[-1][2].text}", sort_key=rows[-1][2].value)
    return Table(name, "Scores", columns, rows)


def make_curve_figure(name="curves", panel_count=2):
    x_values = [10, 1000, 12_345_678]
    series = [
        Series(label, style, x_values, [2 + index / 50, 1.5 + index / 100, 1.013456 + index / 100])
        for index, (label, style) in enumerate(zip(MODEL_LABELS, MODEL_STYLES, strict=True))
    ]
    panels = [
        Panel(f"Data {index}", "Updates", "RMSE", series, "x") for index in range(panel_count)
    ]
    return Figure(name, "Curves", panels, column_count=2)


def make_dense_document():
    """Return a document with a table and four figures for the 22 models in `MODEL_LABELS`."""
    indices = range(len(MODEL_LABELS))
    points = Series("Gap", DARK_GRAY_STYLE, [index / 100 for index in indices], indices, "points")
    category_panels = [
        Panel(f"Data {index}", "Gap", "", [points], y_categories=MODEL_LABELS) for index in range(4)
    ]
    bars = Series("", DARK_GRAY_STYLE, [1, 2, 3], [20, 50, 30], "bars")
    ranked_models = [
        RankedModel(MODEL_LABELS[index], MODEL_STYLES[index], 1 + 0.9 * index) for index in indices
    ]
    section = Section("Results")
    section.add_blocks(
        make_score_table(),
        make_curve_figure(),
        Figure("categories", "Categories", category_panels, column_count=4),
        Figure("ratings", "Ratings", [Panel("", "Rating", "Share", [bars])]),
        Figure("ranks", "Ranks", diagram=RankDiagram(ranked_models, 8)),
    )
    return Document("A title", "A subtitle", "An abstract.", [section])


def compose_report(runs):
    return compose_document(ReportContext(runs))


def index_by_name(blocks):
    return {block.name: block for block in blocks}


def get_cell_texts(table):
    return [[entry.text for entry in row] for row in table.rows]


def get_prose(document):
    """Return the abstract and all paragraphs of `document` as one string."""
    paragraphs = [document.abstract]
    for section in document.sections:
        paragraphs += [block for block in section.blocks if isinstance(block, str)]
    return " ".join(paragraphs)


def rename_algorithm(runs, algorithm):
    return [replace(run, algorithm=algorithm, label=algorithm) for run in runs]


def read_report_files(directory):
    """Return the bytes of each non-hidden file in `directory`, keyed by relative POSIX path."""
    paths = [path for path in directory.rglob("*") if path.is_file() and path.name[0] != "."]
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def extract_pdf_text(path):
    return subprocess.check_output(
        ["pdftotext", path, "-"], encoding="utf-8", timeout=PROCESS_TIMEOUT_SECONDS
    )
