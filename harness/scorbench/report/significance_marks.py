"""The marks that show the results of significance tests in a score table."""

from collections.abc import Iterable

from scorbench.analysis.headings import Heading
from scorbench.analysis.significance import PairwiseComparisons
from scorbench.analysis.statistics import SIGNIFICANCE_LEVEL
from scorbench.report.table import Entry

SIGNIFICANTLY_BEST_MARK = "*"
NOT_SIGNIFICANTLY_WORSE_MARK = "†"
MARK_DESCRIPTIONS = {
    SIGNIFICANTLY_BEST_MARK: (
        f"a best score that is significantly better than all others (p < {SIGNIFICANCE_LEVEL})"
    ),
    NOT_SIGNIFICANTLY_WORSE_MARK: "scores that are not significantly different from the best",
}


def get_significance_mark(pairwise: PairwiseComparisons | None, row: Heading) -> str:
    """Return the significance mark of the model `row`, or "" if it has none.

    Args:
        pairwise: The tests of the score's column, or None if its models share no split.
        row: The model's heading.
    """
    if pairwise is None or not pairwise.is_testable:
        return ""
    if row == pairwise.best_row:
        return SIGNIFICANTLY_BEST_MARK if pairwise.has_significant_winner else ""
    return NOT_SIGNIFICANTLY_WORSE_MARK if row in pairwise.not_significantly_worse_rows else ""


def describe_significance_marks(rows: Iterable[Iterable[Entry]]) -> list[str]:
    """Return one caption sentence for each significance mark that occurs in `rows`.

    Args:
        rows: The table's entries.
    """
    used_marks = {entry.mark for row in rows for entry in row}
    return [
        f"{mark} marks {description}."
        for mark, description in MARK_DESCRIPTIONS.items()
        if mark in used_marks
    ]
