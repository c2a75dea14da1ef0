"""Tables for LaTeX. They need booktabs, and shrink to the line if graphicx is loaded too."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from math import ceil

from scorbench.report.document import Entry, Table
from scorbench.report.significance_marks import SIGNIFICANT_WIN
from scorbench.report.text_format import one_line

MAX_LINES = 46  # A float cannot break across pages.
LINE_WIDTH = 110  # characters

SYMBOLS = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    # A row that began with one of these would be an argument to the \\ before it.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "†": r"$^\dagger$",
    "–": r"\textendash{}",
    "—": r"\textemdash{}",
    "…": r"\dots{}",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'{}",
    "\N{NO-BREAK SPACE}": "~",
    "ß": r"\ss{}",
    **{
        "æøłœÆØŁŒ"[k]: f"\\{name}{{}}"
        for k, name in enumerate(["ae", "o", "l", "oe", "AE", "O", "L", "OE"])
    },
}
# TeX's command for each combining accent, which is taken here from a letter that has it.
ACCENTS = {
    unicodedata.normalize("NFD", letter)[1]: command
    for letter, command in zip("àáâãāăżäåőčç", "`'^~=u.\"rHvc", strict=True)
}
PREAMBLE = r"""% Written by scorbench, which will overwrite it. Needs \usepackage{booktabs}.
\providecommand{\scorbenchchar}[1]{\ifdefined\Umathchar\symbol{"#1}\else{[}U+#1{]}\fi}
\providecommand{\scorbenchfit}[1]{\sbox0{#1}\ifdim\wd0>\linewidth\ifdefined\resizebox
  \sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0}"""


def latex_table(table: Table) -> str:
    shares = _shares(table)
    kinds = "".join(
        f"p{{{share:.2f}\\linewidth}}" if share else "r" if column.numeric else "l"
        for column, share in zip(table.columns, shares, strict=True)
    )
    pages = list(_pages(table, shares))
    lines = [PREAMBLE]
    for page in pages:
        lines += [r"\begin{table}[!htbp]", r"\centering"]
        if page is pages[0]:
            lines.append(f"\\caption{{{escape(table.caption)}}}\\label{{tab:{table.name}}}")
        else:
            lines.append(r"Table~\thetable, continued.\par")
        lines += [r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}"]
        lines += [f"\\scorbenchfit{{\\begin{{tabular}}{{{kinds}}}", r"\toprule", *_header(table)]
        for row in page:
            lines.append(_line([_entry(*each) for each in zip(row, shares, strict=True)]))
        lines += [r"\bottomrule", r"\end{tabular}}"]
        if table.notes and page is pages[-1]:
            lines.append(r"\par\smallskip\raggedright " + escape(" ".join(table.notes)))
        lines.append(r"\end{table}")
    return "\n".join(lines) + "\n"


def escape(text: str) -> str:
    """Plain text in ASCII. pdflatex shows a character that it has no font for as its code."""
    escaped = "".join(map(_character, unicodedata.normalize("NFC", one_line(text))))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # Pairs of these are ligatures.


def _character(character: str) -> str:
    if character in SYMBOLS or character.isascii():
        return SYMBOLS.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and accent in ACCENTS:
        return f"\\{ACCENTS[accent]}{{{letter}}}"
    return f"\\scorbenchchar{{{ord(character):04X}}}"


def _shares(table: Table) -> list[float]:
    """The share of the line for each column that wraps, and 0 for the others."""
    weights = table.wrapping
    fixed = sum(width + 2 for width, wraps in zip(table.widths, weights, strict=True) if not wraps)
    room = 1 - fixed / LINE_WIDTH
    return [weight and max(room * weight / sum(weights), 0.25) for weight in weights]


def _pages(table: Table, shares: Sequence[float]) -> Iterator[list[Sequence[Entry]]]:
    page: list[Sequence[Entry]] = []
    used = 0
    for row in table.rows:
        wrapped = [
            len(e.text) / (80 * share) for e, share in zip(row, shares, strict=True) if share
        ]
        height = ceil(max([1, *wrapped]))
        if page and used + height > MAX_LINES:
            yield page
            page, used = [], 0
        page.append(row)
        used += height
    yield page


def _header(table: Table) -> list[str]:
    lines, rules, start = [], "", 1
    for name, span in table.groups:
        rules += f"\\cmidrule(lr){{{start}-{start + span - 1}}}" if name else ""
        start += span
    if table.groups:
        spans = [f"\\multicolumn{{{span}}}{{c}}{{{escape(name)}}}" for name, span in table.groups]
        lines += [_line(spans), rules]
    return [*lines, _line([escape(column.title) for column in table.columns]), r"\midrule"]


def _entry(entry: Entry, wraps: float) -> str:
    text = f"\\textbf{{{escape(entry.text)}}}" if entry.bold else escape(entry.text)
    aside = f" {{\\scriptsize {escape(entry.aside)}}}" if entry.aside else ""
    if wraps:  # Ragged, and free to break within a command's lists.
        return r"\rightskip=0pt plus 1fil\relax " + re.sub(r",(?=[a-z])", r",\\allowbreak{}", text)
    if entry.mark == SIGNIFICANT_WIN:  # Without width, so that the digits stay aligned.
        return text + r"\rlap{$^{*}$}" + aside
    return escape(entry.mark) + text + aside


def _line(cells: Sequence[str]) -> str:
    # The braces keep \midrule and \cmidrule from taking a leading parenthesis as theirs.
    return "{}" * cells[0].startswith("(") + " & ".join(cells) + r" \\"
