"""Composition of a report from its title, abstract and sections."""

from collections import Counter

from scorbench.analysis.text_format import format_count, format_enumeration
from scorbench.evaluation.record import FAILED, SKIPPED
from scorbench.report.context import ReportContext
from scorbench.report.document import Document
from scorbench.report.papers.annotations import build_annotations_section
from scorbench.report.papers.claims import build_claims_section
from scorbench.report.papers.class_curves import build_class_curves_section
from scorbench.report.papers.noisy_users import build_noisy_users_section
from scorbench.report.papers.replication import build_replication_section
from scorbench.report.sections.breakdowns import build_breakdowns_section
from scorbench.report.sections.convergence import build_convergence_section
from scorbench.report.sections.datasets_and_models import build_datasets_and_models_section
from scorbench.report.sections.error_distribution import build_error_distribution_section
from scorbench.report.sections.fit_time import build_fit_time_section
from scorbench.report.sections.main_results import build_main_results_section
from scorbench.report.sections.parameter_sweeps import build_parameter_sweeps_section
from scorbench.report.sections.prediction_intervals import build_prediction_intervals_section
from scorbench.report.sections.provenance import build_provenance_section
from scorbench.report.sections.secondary_metrics import build_secondary_metrics_section
from scorbench.report.sections.significance import build_significance_section
from scorbench.report.sections.top_n import build_new_users_section, build_top_n_section
from scorbench.report.sections.tuning_results import build_tuning_section
from scorbench.report.sections.unfinished_runs import build_unfinished_runs_section
from scorbench.report.sections.windows import build_windows_section
from scorbench.report.text_format import join_sentences

SECTION_BUILDERS = (
    build_main_results_section,
    build_windows_section,
    build_parameter_sweeps_section,
    build_significance_section,
    build_secondary_metrics_section,
    build_top_n_section,
    build_new_users_section,
    build_tuning_section,
    build_breakdowns_section,
    build_error_distribution_section,
    build_prediction_intervals_section,
    build_fit_time_section,
    build_convergence_section,
    build_replication_section,
    build_claims_section,
    build_class_curves_section,
    build_annotations_section,
    build_noisy_users_section,
    build_datasets_and_models_section,
    build_unfinished_runs_section,
    build_provenance_section,
)


def compose_document(context: ReportContext) -> Document:
    """Build a `Document` of the non-empty sections, with their findings as the abstract.

    Args:
        context: The runs to report.
    """
    sections = []
    findings = []
    for build_section in SECTION_BUILDERS:
        section = build_section(context)
        if section.blocks:
            sections.append(section)
            findings += section.findings
    return Document(
        title="A comparison of recommenders",
        subtitle=_format_subtitle(context),
        abstract=join_sentences(*findings, *_describe_limitations(context)),
        sections=sections,
    )


def _format_subtitle(context: ReportContext) -> str:
    sweep_names: set[str] = set()
    for run in context.runs:
        sweep_names.update(run.membership.sweeps or run.membership.experiments)
    if not sweep_names:
        return "scorbench report"
    return f"scorbench report: {format_enumeration(sorted(sweep_names), 4)}"


def _describe_limitations(context: ReportContext) -> list[str]:
    """Return sentences on the failed and skipped runs and the synthetic data in `context`."""
    sentences = [] if context.finished_runs else ["No run finished."]
    status_counts = Counter(run.status for run in context.runs)
    run_count_text = format_count(len(context.runs), "run")
    for status, predicate in ((FAILED, "failed"), (SKIPPED, "could not be executed")):
        if status_counts[status]:
            sentences.append(f"{status_counts[status]:,} of {run_count_text} {predicate}.")
    synthetic_labels = [run.dataset_label for run in context.finished_runs if run.is_synthetic]
    if synthetic_labels:
        sentences.append(
            f"The data of {format_enumeration(synthetic_labels)} is synthetic, so the results do "
            "not generalize to real users."
        )
    return sentences
