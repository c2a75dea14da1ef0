import csv
import html
import re
from xml.etree import ElementTree

from scorbench.analysis.tables import sort_runs
from scorbench.report.formats.latex import render_latex_table
from scorbench.report.formats.runs_csv import render_runs_csv
from scorbench.report.writer import write_report
from synthetic_report import MARKUP_LABELS, read_report_files


def extract_first_column(page_html, table_name):
    """Return the text of the first column of the table `table_name` in `page_html`."""
    table_html = page_html.partition(f'<figure id="{table_name}">')[2].partition("</tbody>")[0]
    cells = re.findall("<tr><td.*?>(.*?)</td>", table_html, re.DOTALL)
    return [html.unescape(re.sub("<.*?>", "", cell)) for cell in cells]


def test_write_report_writes_every_block_in_every_format(full_report):
    files = read_report_files(full_report.output_directory)
    expected_paths = {"report.pdf", "report.html", "runs.csv"}
    for table in full_report.document.tables:
        expected_paths |= {f"tables/{table.name}.tex", f"tables/{table.name}.csv"}
    for figure in full_report.document.figures:
        expected_paths |= {f"figures/{figure.name}.pdf", f"figures/{figure.name}.svg"}
    assert set(files) == expected_paths
    assert not any(b"<image" in files[path] for path in files if path.endswith(".svg"))

    page = files["report.html"].decode()
    assert all(f'<figure id="{name}">' in page for name in full_report.blocks)
    linked_paths = set(re.findall('<a href="([^"]+)" download>', page))
    assert linked_paths == {path for path in files if "/" in path and not path.endswith(".pdf")}


def test_write_report_files_equal_rendered_latex_table_and_runs_csv(full_report):
    files = read_report_files(full_report.output_directory)
    assert files["tables/rmse.tex"].decode() == render_latex_table(full_report.blocks["rmse"])
    assert files["runs.csv"] == render_runs_csv(sort_runs(full_report.runs))


def test_write_report_redacts_local_paths(full_report):
    files = read_report_files(full_report.output_directory)
    local_path = bytes(full_report.results_directory.parent)
    assert "…/my ratings.csv".encode() in files["runs.csv"]
    assert not [path for path, content in files.items() if local_path in content]


def test_write_report_is_byte_identical_for_any_run_order(markup_report, tmp_path):
    write_report(markup_report.runs[::-1], tmp_path)
    assert read_report_files(tmp_path) == read_report_files(markup_report.output_directory)


def test_write_report_lists_reasons_when_no_run_finished(full_report, tmp_path):
    write_report([run for run in full_report.runs if run.status != "finished"], tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "No run finished" in page
    assert "It needs 9 TB." in page


def test_write_report_escapes_labels_in_html_and_svg(markup_report):
    page = (markup_report.output_directory / "report.html").read_text("utf-8")
    assert sorted(extract_first_column(page, "rmse")) == sorted(MARKUP_LABELS)
    for unescaped_text in ("<script>window", "<b>bold", "\x1b[0m"):
        assert unescaped_text not in page
    svg = ElementTree.parse(markup_report.output_directory / "figures/error-density.svg")
    assert set(MARKUP_LABELS) <= set(svg.getroot().itertext())


def test_write_report_escapes_formulas_in_runs_csv(markup_report):
    with (markup_report.output_directory / "runs.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(markup_report.runs)
    assert {row["dataset"] for row in rows} == {f"'{MARKUP_LABELS[0]}", MARKUP_LABELS[1]}
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@"))]
