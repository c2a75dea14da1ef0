import shutil
import subprocess

import pytest

from commands import PROCESS_TIMEOUT_SECONDS
from scorbench.report.formats.latex import escape_latex
from synthetic_report import extract_pdf_text


def test_escape_latex_escapes_special_characters_accents_and_ligatures():
    expected = r"a\_b \& 5\% \'{e} \l{} \scorbenchchar{96FB} -{}-"
    assert escape_latex("a_b & 5% é ł 電 --") == expected


@pytest.mark.system
@pytest.mark.parametrize("has_graphicx", [False, True])
def test_render_latex_table_output_compiles_with_pdflatex(
    full_report, markup_report, tmp_path, has_graphicx
):
    packages = "booktabs,graphicx" if has_graphicx else "booktabs"
    lines = [rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}"]
    for report in (full_report, markup_report):
        for path in sorted(report.output_directory.glob("tables/*.tex")):
            # LaTeX fails on more than 50 consecutive floats without a page break.
            lines.append(path.read_text("ascii") + r"\clearpage")
    if has_graphicx:
        shutil.copyfile(
            markup_report.output_directory / "figures/rank.pdf", tmp_path / "figure.pdf"
        )
        lines.append(r"\noindent\includegraphics[width=\linewidth]{figure.pdf}")
    (tmp_path / "all.tex").write_text("\n".join([*lines, r"\end{document}"]))

    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    process = subprocess.run(
        command,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=PROCESS_TIMEOUT_SECONDS,
    )
    assert process.returncode == 0, process.stdout[-2000:]
    assert "Float too large" not in process.stdout
    if has_graphicx:
        assert "Overfull" not in process.stdout
    pdf_text = extract_pdf_text(tmp_path / "all.pdf")
    assert "=1+2 <b>bold</b> & co" in pdf_text
    assert "[U+96FB][U+5F71]" in pdf_text
