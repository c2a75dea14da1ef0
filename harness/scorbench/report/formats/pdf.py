"""PDF output through Typst. Text is passed as JSON, so Typst never parses it as markup."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files
from math import ceil
from typing import Any
from xml.etree import ElementTree

import typst

from scorbench.report.document import Block, Document
from scorbench.report.figure import Figure
from scorbench.report.formats.vega.figures import render_svg
from scorbench.report.table import Entry, Table
from scorbench.report.text_format import replace_control_characters

# In pixels: the tallest SVG that the template can shrink to half a page.
MAX_SEGMENT_HEIGHT = 500


def render_pdf(document: Document, figure_svgs: Mapping[str, str]) -> bytes:
    """Typeset `document` with Typst, and return the bytes of the PDF.

    Args:
        document: The report's content.
        figure_svgs: The SVG of each figure in `document`, keyed by the figure's name.
    """
    template_data = _sanitize_strings(_serialize_document(document, figure_svgs))
    return _compile_template("report.typ", json.dumps(template_data))


def convert_svg_to_pdf(svg: str) -> bytes:
    """Convert `svg` to a one-page PDF of the same size.

    Args:
        svg: The SVG source.
    """
    return _compile_template("figure.typ", svg)


def _compile_template(template_name: str, template_input: str) -> bytes:
    template_source = files(__package__).joinpath("templates", template_name).read_bytes()
    return typst.compile(
        template_source,
        font_paths=_load_fonts(),
        sys_inputs={"data": template_input},
        pdf_tags=False,
    )


@cache
def _load_fonts() -> typst.Fonts:
    """Load Typst's embedded fonts, and the system fonts as a fallback for other scripts."""
    return typst.Fonts()


def _serialize_document(document: Document, figure_svgs: Mapping[str, str]) -> dict[str, Any]:
    caption_labels = document.caption_labels

    def serialize_block(block: Block) -> str | dict[str, Any]:
        if isinstance(block, str):
            return block
        caption_fields = {"label": caption_labels[block.name], "caption": block.caption}
        if isinstance(block, Table):
            return caption_fields | _serialize_table(block)
        return caption_fields | {"segments": _render_segments(block, figure_svgs[block.name])}

    return {
        "title": document.title,
        "subtitle": document.subtitle,
        "abstract": document.abstract,
        "sections": [
            {"heading": heading, "blocks": list(map(serialize_block, section.blocks))}
            for heading, section in zip(document.headings, document.sections, strict=True)
        ],
    }


def _serialize_table(table: Table) -> dict[str, Any]:
    return {
        "columns": [
            {"title": column.title, "is_numeric": column.is_numeric, "wrap_weight": weight}
            for column, weight in zip(table.columns, table.wrap_weights, strict=True)
        ],
        "column_groups": table.column_groups,
        "rows": [list(map(_serialize_entry, row)) for row in table.rows],
        "notes": " ".join(table.notes),
    }


def _serialize_entry(entry: Entry) -> dict[str, str | bool]:
    return {
        "text": entry.text,
        "uncertainty": entry.uncertainty,
        "is_bold": entry.is_bold,
        "mark": entry.mark,
    }


def _render_segments(figure: Figure, svg: str) -> list[str]:
    """Split `figure` by panel rows into SVGs, each with a legend, to allow page breaks.

    Return `[svg]`, the complete figure, if it has one row or is within `MAX_SEGMENT_HEIGHT`.
    """
    height = float(ElementTree.fromstring(svg).attrib["height"])
    column_count = figure.panels_per_row
    row_count = ceil(len(figure.panels) / column_count)
    panels_per_segment = column_count * max(1, int(row_count * MAX_SEGMENT_HEIGHT / height))
    if panels_per_segment >= len(figure.panels):
        return [svg]
    segment_svgs = []
    for start_index in range(0, len(figure.panels), panels_per_segment):
        panels = figure.panels[start_index : start_index + panels_per_segment]
        segment_svgs.append(render_svg(replace(figure, panels=panels, column_count=column_count)))
    return segment_svgs


def _sanitize_strings(value: object) -> object:
    """Replace the control characters in every string of a JSON-compatible `value`."""
    if isinstance(value, dict):
        return {key: _sanitize_strings(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_sanitize_strings, value))
    return replace_control_characters(value) if isinstance(value, str) else value
