"""The entry point that renders tracked runs into the files of a report."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scorbench.evaluation.record import Run
from scorbench.report.contents import compose_document
from scorbench.report.context import ReportContext
from scorbench.report.formats.html import render_html
from scorbench.report.formats.pdf import convert_svg_to_pdf, render_pdf
from scorbench.report.formats.runs_csv import render_runs_csv
from scorbench.report.formats.table_files import render_table_files
from scorbench.report.formats.vega.figures import render_svg
from scorbench.report.output_directory import replace_report


def write_report(
    runs: Sequence[Run],
    *output_directories: Path,
    objective: str | None = None,
    order: Sequence[str] = (),
) -> None:
    """Write `report.pdf`, `report.html`, `runs.csv`, `tables/` and `figures/`.

    Args:
        runs: The runs to report, including failed and skipped ones.
        *output_directories: The directories that each receive a copy of the report.
        objective: The name of the metric to report first; inferred from `runs` if None.
        order: Algorithm names in the order of the table rows. Other rows follow by RANK.

    Raises:
        InputError: If the report would overwrite a file that scorbench did not write.
    """
    context = ReportContext(runs, objective, order)
    document = compose_document(context)
    figure_svgs = {}
    pdf_futures = {}
    # Typst releases the GIL and Vega does not, so only the PDF conversion runs in the background.
    with ThreadPoolExecutor(max_workers=1) as executor:
        for figure in document.figures:
            figure_svgs[figure.name] = render_svg(figure)
            pdf_futures[figure.name] = executor.submit(convert_svg_to_pdf, figure_svgs[figure.name])
        files = {
            "report.pdf": render_pdf(document, figure_svgs),
            "report.html": render_html(document).encode(),
            "runs.csv": render_runs_csv(context.runs),
        }
        files |= {path: text.encode() for path, text in render_table_files(document).items()}
        files |= {f"figures/{name}.svg": svg.encode() for name, svg in figure_svgs.items()}
        files |= {f"figures/{name}.pdf": future.result() for name, future in pdf_futures.items()}
    for output_directory in output_directories:
        replace_report(output_directory, files)
