"""The one-line summary of a run in terminal output."""

from scorbench.evaluation.metrics import NDCG, RMSE
from scorbench.evaluation.record import Run

REUSED_STATUS = "reused"


def get_display_status(run: Run) -> str:
    """Return the status of `run`, or "reused" if this command did not execute it.

    Args:
        run: A run that has ended.
    """
    return REUSED_STATUS if run.is_reused else run.status


def format_run_summary(run: Run) -> str:
    """Return one line with the status, title, main metrics and warnings of `run`.

    Args:
        run: A run that has ended.
    """
    ndcg_names = [NDCG.with_cutoff(cutoff).name for cutoff in run.cutoffs]
    metric_names = dict.fromkeys([RMSE.name, *ndcg_names, run.tuning.get("objective")])
    details = [run.reason] if run.reason else []
    details += [f"{name} {run.metrics[name]:.4f}" for name in metric_names if name in run.metrics]
    if "fit_seconds" in run.metrics:
        details.append(f"fit {run.metrics['fit_seconds']:.2f} s")
    if run.settings_at_bounds:
        details.append(f"tuned to a search bound: {', '.join(run.settings_at_bounds)}")
    details += run.remarks
    return f"{get_display_status(run):<9}{run.title}: {', '.join(details)}"
