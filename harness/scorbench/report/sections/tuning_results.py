"""The section with the improvements from hyperparameter tuning, and the selected values."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

from scorbench.analysis.comparison import ComparisonTable, build_table
from scorbench.analysis.headings import Heading
from scorbench.analysis.text_format import (
    format_count,
    format_decimal,
    format_enumeration,
    format_signed_decimal,
)
from scorbench.analysis.verdicts import describe_missing_replicates
from scorbench.evaluation.hashing import to_canonical_json
from scorbench.evaluation.record import Run
from scorbench.report.captions import build_description
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.entries import (
    MISSING_ENTRY,
    make_decimal_entry,
    make_signed_entry,
    make_text_entries,
)
from scorbench.report.file_names import append_metric_stem, build_file_name
from scorbench.report.layouts import build_model_grid
from scorbench.report.table import DATASET_COLUMN, MODEL_COLUMN, Entry, Table, make_text_columns
from scorbench.report.text_format import format_parameters

type ScoreChanges = dict[tuple[Heading, Heading], float]  # Keyed by tuned row and column.


def build_tuning_section(context: ReportContext) -> Section:
    """Build the comparison of default and tuned models, and the table of selected values.

    Args:
        context: The runs to report.
    """
    section = Section("Hyperparameter tuning")
    tuned_runs = [run for run in context.finished_runs if run.tuning]
    if not tuned_runs:
        return section
    section.add_blocks(_describe_tuning(tuned_runs))
    for comparison in context.primary_comparisons:
        default_rows = _match_default_rows(comparison)
        score_changes = _compute_score_changes(comparison, default_rows)
        if score_changes:
            section.add_blocks(
                _describe_score_changes(comparison, default_rows, score_changes),
                _build_change_table(context, comparison, default_rows, score_changes),
            )
    section.add_blocks(_build_selected_values_table(tuned_runs))
    return section


def _describe_tuning(tuned_runs: Sequence[Run]) -> str:
    at_bound_count = sum(bool(run.settings_at_bounds) for run in tuned_runs)
    bounds_sentence = "No selected value is at a bound of its search range."
    if at_bound_count:
        bounds_sentence = (
            f"In {at_bound_count:,} of {format_count(len(tuned_runs), 'tuned run')}, a selected "
            "value is at a bound of its search range, so a wider range might improve the score."
        )
    search_descriptions = format_enumeration(map(_describe_search, tuned_runs))
    return (
        f"Hyperparameters were selected within each run, by {search_descriptions}. The model was "
        f"then refitted on the full train set. {bounds_sentence}"
    )


def _describe_search(run: Run) -> str:
    if run.tuning["method"] == "grid":
        search_description = "the SCoR paper's grid"
    else:
        search_description = format_count(run.tuning["trials"], "trial")
    return (
        f"{search_description}, validated on {run.tuning['validation_share']:.0%} of the train set"
    )


def _match_default_rows(comparison: ComparisonTable) -> dict[Heading, Heading]:
    """Map each tuned row of `comparison` to the untuned row with the same base hyperparameters.

    A tuned row without such a row is omitted.
    """

    def get_model_key(row: Heading) -> str:
        return to_canonical_json([row.run.algorithm, row.run.settings])

    untuned_rows = {get_model_key(row): row for row in comparison.rows if not row.run.tuning}
    return {
        row: untuned_rows[get_model_key(row)]
        for row in comparison.rows
        if row.run.tuning and get_model_key(row) in untuned_rows
    }


def _compute_score_changes(
    comparison: ComparisonTable, default_rows: Mapping[Heading, Heading]
) -> ScoreChanges:
    score_changes = {}
    for tuned_row, default_row in default_rows.items():
        for column in comparison.best_rows:
            tuned_cell = comparison.cells.get((tuned_row, column))
            default_cell = comparison.cells.get((default_row, column))
            if tuned_cell and default_cell:
                score_changes[tuned_row, column] = tuned_cell.mean - default_cell.mean
    return score_changes


def _describe_score_changes(
    comparison: ComparisonTable,
    default_rows: Mapping[Heading, Heading],
    score_changes: ScoreChanges,
) -> str:
    gains = {cell_key: -comparison.to_loss(change) for cell_key, change in score_changes.items()}
    improved_count = sum(gain > 0 for gain in gains.values())
    text = (
        f"Tuning improved the test {comparison.metric.label} in {improved_count} of "
        f"{format_count(len(gains), 'case')}. The median change is "
        f"{format_signed_decimal(median(score_changes.values()))}."
    )
    row, column = max(gains, key=gains.__getitem__)
    if gains[row, column] > 0:
        text += (
            f" {default_rows[row].label} improved most: by {format_decimal(gains[row, column])} "
            f"on {column.label}."
        )
    return text


def _build_change_table(
    context: ReportContext,
    comparison: ComparisonTable,
    default_rows: Mapping[Heading, Heading],
    score_changes: ScoreChanges,
) -> Table:
    compared_columns = {column for _, column in score_changes}
    pairwise_by_column = {
        column: context.get_pairwise_tests(comparison, column)
        for column in comparison.columns
        if column in compared_columns
    }

    def build_entries(row: Heading, column: Heading) -> list[Entry]:
        tuned_entry = make_decimal_entry(comparison.cells[row, column].mean)
        if (row, column) not in score_changes:
            return [MISSING_ENTRY, tuned_entry, MISSING_ENTRY]
        default_entry = make_decimal_entry(comparison.cells[default_rows[row], column].mean)
        differences = pairwise_by_column[column].compare_row(row, [default_rows[row]])
        is_significant = any(difference.is_significant for difference in differences.values())
        change_entry = replace(
            make_signed_entry(score_changes[row, column]), is_bold=is_significant
        )
        return [default_entry, tuned_entry, change_entry]

    sentences = []
    if any(pairwise.is_testable for pairwise in pairwise_by_column.values()):
        sentences.append("Each change is tested separately, and a significant change is bold.")
    subset = replace(comparison, rows=list(default_rows), columns=list(pairwise_by_column))
    columns, rows = build_model_grid(
        subset, build_entries, lambda _: ("Default", "Tuned", "Change")
    )
    return Table(
        build_file_name(append_metric_stem("default against tuned", subset.metric), subset),
        f"Test {subset.metric.label} before and after tuning",
        columns,
        rows,
        [*subset.notes, *describe_missing_replicates(pairwise_by_column)],
        description=build_description(subset, *sentences),
    )


def _build_selected_values_table(tuned_runs: Sequence[Run]) -> Table:
    comparison = build_table(tuned_runs, "n_train")  # Every finished run has this metric.
    rows = []
    for column in comparison.columns:
        cells = comparison.get_column_cells(column)
        for row in sorted(cells, key=lambda row: row.label):
            runs = cells[row].runs
            bound_counts = Counter(name for run in runs for name in run.settings_at_bounds)
            bounds_text = ", ".join(
                f"{name} ({count}/{len(runs)})" for name, count in sorted(bound_counts.items())
            )
            selected_text = format_parameters(runs[0].tuned_settings)
            rows.append(make_text_entries(column.label, row.label, selected_text, bounds_text))
    return Table(
        "tuned-settings",
        "The hyperparameters that tuning selected in the first run",
        [DATASET_COLUMN, MODEL_COLUMN, *make_text_columns("Selected values", "At a bound")],
        rows,
        description=(
            "runs.csv has those of every run. The last column counts the runs in which a "
            "hyperparameter was at a bound of its search range."
        ),
    )
