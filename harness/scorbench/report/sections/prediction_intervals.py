"""The section with the coverage and width of prediction intervals."""

from dataclasses import replace

from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.text_format import format_enumeration
from scorbench.evaluation.pipeline import INTERVAL_LEVEL
from scorbench.report.captions import build_description
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.entries import make_decimal_entry
from scorbench.report.file_names import build_file_name
from scorbench.report.layouts import build_model_grid, build_score_entry
from scorbench.report.table import Entry, Table
from scorbench.report.text_format import format_percent


def build_prediction_intervals_section(context: ReportContext) -> Section:
    """Build a summary and a table for the models that predict intervals.

    Args:
        context: The runs to report.
    """
    section = Section("Prediction intervals")
    for comparison in context.get_comparisons("interval_coverage"):
        section.add_blocks(_describe_coverage(comparison), _build_interval_table(comparison))
    return section


def _describe_coverage(comparison: ComparisonTable) -> str:
    coverages = [cell.mean for cell in comparison.cells.values()]
    bounds = [_format_coverage(min(coverages)), _format_coverage(max(coverages))]
    model_labels = format_enumeration(row.label for row in comparison.rows)
    return (
        f"The {INTERVAL_LEVEL:.0%} intervals of {model_labels} cover "
        f"{' to '.join(dict.fromkeys(bounds))} of the test ratings."
    )


def _build_interval_table(comparison: ComparisonTable) -> Table:
    def build_entries(row: Heading, column: Heading) -> list[Entry]:
        coverage_entry = build_score_entry(comparison, row, column, _format_coverage)
        mean_width = comparison.cells[row, column].compute_mean("interval_width")
        return [replace(coverage_entry, is_bold=False), make_decimal_entry(mean_width, 2)]

    columns, rows = build_model_grid(comparison, build_entries, lambda _: ("Coverage", "Width"))
    return Table(
        build_file_name("intervals", comparison),
        f"The share of test ratings inside the {INTERVAL_LEVEL:.0%} prediction interval, and the "
        "interval's mean width in rating points",
        columns,
        rows,
        comparison.notes,
        description=build_description(comparison),
    )


def _format_coverage(coverage: float) -> str:
    return format_percent(coverage, 1)
