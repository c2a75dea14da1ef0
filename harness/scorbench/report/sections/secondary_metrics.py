"""The section with the score tables of the non-primary metrics."""

from scorbench.analysis.headings import get_tuning_objective
from scorbench.analysis.leaderboard import collect_cutoffs
from scorbench.evaluation.metrics import MAE, NDCG
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.score_table import build_score_table


def build_secondary_metrics_section(context: ReportContext) -> Section:
    """Build tables for MAE, nDCG at other cutoffs, tuning objectives and custom metrics.

    Args:
        context: The runs to report.
    """
    section = Section("Other metrics")
    runs = context.finished_runs
    metric_names = [MAE.name]
    metric_names += [NDCG.with_cutoff(cutoff).name for cutoff in collect_cutoffs(runs)]
    metric_names += [get_tuning_objective(run).name for run in runs if run.tuning]
    metric_names += sorted(name for run in runs for name in run.metric_definitions)
    for metric_name in dict.fromkeys(metric_names):
        if metric_name not in context.primary_metrics:
            for comparison in context.get_comparisons(metric_name):
                section.add_blocks(build_score_table(context, comparison))
    return section
