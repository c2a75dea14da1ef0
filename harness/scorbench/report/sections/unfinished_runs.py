"""The section with the runs that failed, were skipped, or omitted a requested measurement."""

from collections import defaultdict

from scorbench.analysis.text_format import format_enumeration
from scorbench.evaluation.record import FINISHED, Run
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.entries import make_text_entries
from scorbench.report.table import DATASET_COLUMN, Table, make_text_columns
from scorbench.report.text_format import format_parameters, redact_paths

MAX_REASON_LENGTH = 400


def build_unfinished_runs_section(context: ReportContext) -> Section:
    """Build a table of incomplete runs, grouped by data set, status and reason.

    Args:
        context: The runs to report.
    """
    run_groups: dict[tuple[str, str, str], list[Run]] = defaultdict(list)
    for run in context.runs:
        if run.status == FINISHED:
            for remark in run.remarks:
                run_groups[run.dataset_label, "partial", redact_paths(remark)].append(run)
        else:
            run_groups[run.dataset_label, run.status, redact_paths(run.reason)].append(run)

    rows = []
    for (dataset_label, status, reason), runs in run_groups.items():
        model_labels = format_enumeration(map(_format_model, runs), 12)
        rows.append(
            make_text_entries(
                dataset_label, status, str(len(runs)), model_labels, _truncate_reason(reason)
            )
        )
    columns = [DATASET_COLUMN, *make_text_columns("Status", "Runs", "Models", "Reason")]
    section = Section("Failed and skipped runs")
    section.add_blocks(
        Table("unfinished-runs", "The runs with no result or a partial result", columns, rows)
    )
    return section


def _format_model(run: Run) -> str:
    qualifiers = [format_parameters(run.changed_settings)]
    if run.tuning:
        qualifiers.append("tuned")
    qualifiers += run.conditions
    qualifier_text = ", ".join(filter(None, qualifiers))
    return f"{run.label} ({qualifier_text})" if qualifier_text else run.label


def _truncate_reason(reason: str) -> str:
    return reason if len(reason) <= MAX_REASON_LENGTH else f"{reason[:MAX_REASON_LENGTH]}…"
