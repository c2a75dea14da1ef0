"""The file `runs.csv`, which has one row per run."""

import json
from collections.abc import Mapping, Sequence
from math import nan
from typing import Any

import pandas as pd

from scorbench.analysis.headings import get_tuning_objective
from scorbench.analysis.windows import format_window_bounds
from scorbench.data.export import escape_formula
from scorbench.evaluation.record import DETAILS_FILE, Run
from scorbench.report.text_format import redact_paths

LEADING_METRICS = ("n_train", "n_test", "rmse", "mae", "fit_seconds")


def build_runs_frame(runs: Sequence[Run]) -> pd.DataFrame:
    """Build a data frame of `runs` with the columns of `runs.csv`.

    Args:
        runs: The runs, one per row.
    """
    metrics_by_run = {run: _collect_metrics(run) for run in runs}
    all_metric_names = {name for metrics in metrics_by_run.values() for name in metrics}
    # Breakdowns such as "rmse_by_rating/5" are numerous and vary by data set, so they come last.
    breakdown_names = sorted(name for name in all_metric_names if "_by_" in name and "/" in name)
    remaining_names = sorted(all_metric_names.difference(LEADING_METRICS, breakdown_names))
    metric_names = [*LEADING_METRICS, *remaining_names]
    frame = pd.DataFrame(
        [_build_row(run, metrics_by_run[run], metric_names, breakdown_names) for run in runs]
    )
    window_bounds = pd.DataFrame(list(map(format_window_bounds, runs))).fillna("")
    for offset, (name, values) in enumerate(window_bounds.items(), start=1):
        frame.insert(list(frame).index("split") + offset, name, values)
    return frame


def render_runs_csv(runs: Sequence[Run]) -> bytes:
    """Render `runs.csv` in UTF-8, with spreadsheet formulas escaped and paths redacted.

    Args:
        runs: The runs, one per row.
    """
    frame = build_runs_frame(runs)
    frame["reason"] = frame["reason"].map(redact_paths)
    rows = [list(map(_convert_cell, row)) for row in frame.itertuples(index=False)]
    csv_frame = pd.DataFrame(rows, columns=list(map(_convert_cell, frame)), dtype=object)
    return csv_frame.to_csv(index=False, lineterminator="\r\n").encode()


def _collect_metrics(run: Run) -> dict[str, float]:
    """Return the metrics of `run`, with the validation score of its best tuning trial.

    MLflow also returns the last point of each series as a metric. Those are dropped, because the
    last trial is not necessarily the best.
    """
    metrics = {name: value for name, value in run.metrics.items() if name not in run.series}
    trials = run.details.get("trials", ()) if run.tuning and DETAILS_FILE in run.artifacts else ()
    trial_scores = [trial["value"] for trial in trials if "value" in trial]
    if trial_scores:
        objective = get_tuning_objective(run)
        best_score = max(trial_scores) if objective.higher_is_better else min(trial_scores)
        metrics[f"trials/validation_{objective.name}"] = best_score
    return metrics


def _build_row(
    run: Run,
    metrics: Mapping[str, float],
    metric_names: Sequence[str],
    breakdown_names: Sequence[str],
) -> dict[str, object]:
    return {
        "dataset": run.dataset,
        "algorithm": run.algorithm,
        "seed": run.seed,
        "fold": run.fold,
        "split": run.split,
        "status": run.status,
        "params": _to_json(run.params),
        **{name: metrics.get(name, nan) for name in metric_names},
        "protocol": _to_json(run.protocol),
        "tuning": _to_json(run.tuning),
        "at_edge": " ".join(run.settings_at_bounds),
        "implementation": run.implementation,
        "threads": run.threads,
        "reason": run.reason,
        "experiments": " ".join(sorted(run.membership.experiments)),
        "fingerprint": run.fingerprint,
        "run_id": run.id,
        "label": run.label,
        "outside": run.is_external,
        "sweeps": "; ".join(sorted(run.membership.sweeps)),
        **{name: metrics.get(name, nan) for name in breakdown_names},
    }


def _to_json(value: dict[str, Any]) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _convert_cell(value: object) -> object:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return escape_formula(value) if isinstance(value, str) else value
