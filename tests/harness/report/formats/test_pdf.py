import re
import subprocess
from itertools import pairwise

import pytest

from commands import PROCESS_TIMEOUT_SECONDS
from scorbench.report.document import Document, Section
from scorbench.report.formats.pdf import render_pdf
from scorbench.report.formats.vega.figures import render_svg
from synthetic_report import (
    MARKUP_LABELS,
    MODEL_LABELS,
    extract_pdf_text,
    make_curve_figure,
    make_score_table,
)

pytestmark = pytest.mark.system

# Vertical coordinates, in points from the top of a page. The page number is in the footer.
TEXT_AREA_TOP = 57
TEXT_AREA_BOTTOM = 785
FOOTER_TOP = 790


def make_tall_document():
    sections = []
    for index in range(4):
        section = Section(f"Section {index}", ["A sentence."])
        section.add_blocks(
            make_score_table(f"short-{index}", MODEL_LABELS[:12]),
            make_curve_figure(f"curves-{index}", panel_count=8),
            make_score_table(f"long-{index}", MODEL_LABELS * index),
        )
        sections.append(section)
    return Document("", "", "", sections)


def test_render_pdf_prints_markup_in_labels_literally(markup_report):
    pdf_text = extract_pdf_text(markup_report.output_directory / "report.pdf")
    for label in MARKUP_LABELS:
        # A font for Chinese characters may not be installed.
        assert all(fragment.strip() in pdf_text for fragment in label.split("電影"))


def test_render_pdf_leaves_no_half_page_gap_before_last_page(full_report, tmp_path):
    document = make_tall_document()
    svg = render_svg(document.figures[0])  # The figures differ only in their names.
    figure_svgs = {figure.name: svg for figure in document.figures}
    (tmp_path / "tall.pdf").write_bytes(render_pdf(document, figure_svgs))
    for path in (tmp_path / "tall.pdf", full_report.output_directory / "report.pdf"):
        bounding_boxes = subprocess.check_output(
            ["pdftotext", "-bbox", path, "-"], encoding="utf-8", timeout=PROCESS_TIMEOUT_SECONDS
        )
        for page in bounding_boxes.split("<page ")[1:-1]:
            word_bottoms = map(float, re.findall('yMax="(.*?)"', page))
            line_positions = sorted(y for y in word_bottoms if y < FOOTER_TOP)
            boundaries = [TEXT_AREA_TOP, *line_positions, TEXT_AREA_BOTTOM]
            max_gap = max(lower - upper for upper, lower in pairwise(boundaries))
            assert max_gap < (TEXT_AREA_BOTTOM - TEXT_AREA_TOP) / 2
