"""The section that compares the measured RMSE with the published RMSE."""

from collections.abc import Mapping

from scorbench.analysis.comparison import ComparisonTable, build_table
from scorbench.analysis.headings import Heading
from scorbench.analysis.text_format import format_enumeration
from scorbench.evaluation.metrics import RMSE
from scorbench.report.captions import build_description
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.entries import make_decimal_entry, make_signed_entry
from scorbench.report.layouts import build_model_grid
from scorbench.report.papers.published import PAPERS, Paper
from scorbench.report.table import Entry, Table

RMSE_TOLERANCE = 0.01

type ValuesByCell = Mapping[tuple[Heading, Heading], float]


def build_replication_section(context: ReportContext) -> Section:
    """Build a summary and a table for each paper whose protocol some runs replicate.

    Args:
        context: The runs to report.
    """
    section = Section("Comparison with published results")
    # Use only the runs of the main tables, so that a model has the same RMSE in both.
    runs = [run for comparison in context.get_comparisons(RMSE.name) for run in comparison.runs]
    for paper in PAPERS:
        comparison = build_table(filter(paper.get_published_rmse, runs), RMSE.name)
        published_rmse = {
            cell_key: paper.get_published_rmse(cell.runs[0]) or 0
            for cell_key, cell in comparison.cells.items()
        }
        if published_rmse:
            section.add_blocks(
                f"{_describe_rmse_differences(paper, comparison, published_rmse)} {paper.caveat}",
                _build_replication_table(paper, comparison, published_rmse),
            )
    return section


def _describe_rmse_differences(
    paper: Paper, comparison: ComparisonTable, published_rmse: ValuesByCell
) -> str:
    differences = {
        cell_key: cell.mean - published_rmse[cell_key]
        for cell_key, cell in comparison.cells.items()
    }
    row, column = max(differences, key=lambda cell_key: abs(differences[cell_key]))
    max_difference_sentence = (
        f"{row.label} has an RMSE of {comparison.cells[row, column].mean:.3f} on {column.label}, "
        f"where the {paper.title} reports {published_rmse[row, column]:.3f}."
    )
    if len(differences) == 1:
        return max_difference_sentence
    better_count = sum(difference < -RMSE_TOLERANCE for difference in differences.values())
    worse_count = sum(difference > RMSE_TOLERANCE for difference in differences.values())
    within_tolerance_count = len(differences) - better_count - worse_count
    counts_by_predicate = {
        f"within {RMSE_TOLERANCE} of the published value": within_tolerance_count,
        f"more than {RMSE_TOLERANCE} better": better_count,
        f"more than {RMSE_TOLERANCE} worse": worse_count,
    }
    summary = format_enumeration(
        f"{count} {'is' if count == 1 else 'are'} {predicate}"
        for predicate, count in counts_by_predicate.items()
        if count
    )
    return (
        f"Of the {len(differences)} results that the {paper.title} also reports, {summary}. "
        f"The largest gap: {max_difference_sentence}"
    )


def _build_replication_table(
    paper: Paper, comparison: ComparisonTable, published_rmse: ValuesByCell
) -> Table:
    def build_entries(row: Heading, column: Heading) -> list[Entry]:
        measured_rmse = comparison.cells[row, column].mean
        return [
            make_decimal_entry(measured_rmse, 3),
            make_decimal_entry(published_rmse[row, column], 3),
            make_signed_entry(measured_rmse - published_rmse[row, column], 3),
        ]

    columns, rows = build_model_grid(comparison, build_entries, lambda _: ("Ours", "Paper", "Gap"))
    return Table(
        f"published-{paper.name}",
        f"The test RMSE of these runs (Ours) and of the {paper.title}",
        columns,
        rows,
        comparison.notes,
        description=build_description(comparison, "The gap is measured minus published RMSE."),
    )
