"""The assignment of runs to the rows and columns of a table, and the labels of both."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from scorbench.analysis.split_types import has_repeats
from scorbench.evaluation.cutoffs import DEFAULT_CUTOFF
from scorbench.evaluation.hashing import hash_json, to_canonical_json
from scorbench.evaluation.metrics import (
    NDCG,
    RMSE,
    ListMetric,
    Metric,
    RatingMetric,
    resolve_metric,
)
from scorbench.evaluation.record import Run

# The counterpart of the condition "with repeats".
NEW_ITEMS_CONDITION = "new to the user"


@dataclass(frozen=True)
class Heading:
    """A row (a model with its hyperparameters) or a column (a data set under one protocol).

    Attributes:
        key: The identity of the row or column. Equality and the hash depend on it alone.
        label: The display text, unique within a table.
        run: A representative run, from which names and hyperparameters are read.
        conditions: For a column, `run.conditions`, and its task if its data has both tasks.
    """

    key: str
    label: str = field(compare=False)
    run: Run = field(compare=False)
    conditions: Sequence[str] = field(default=(), compare=False)


def assign_headings(
    runs: Sequence[Run],
    column_hyperparameters: Sequence[str] = (),
    metric: Metric | None = None,
    sibling_runs: Iterable[Run] = (),
) -> dict[Run, tuple[Heading, Heading]]:
    """Return the `(row, column)` headings of each of `runs`, keyed by run.

    Args:
        runs: The runs of one table.
        column_hyperparameters: The hyperparameters whose values define columns instead of rows.
        metric: The metric of the table. A row label includes any different tuning objective.
        sibling_runs: The runs of the other tables. A column without repeats names its task if
            one of them, or of `runs`, tests repeats on the same data and split.
    """
    row_keys = {run: _get_row_key(run, column_hyperparameters) for run in runs}
    column_keys = {run: _get_column_key(run, column_hyperparameters) for run in runs}
    latest_fingerprints = {
        run.source_hash: run.fingerprint for run in sorted(runs, key=lambda run: run.used_at)
    }
    rows = _build_row_headings(
        {key: run for run, key in row_keys.items()}, column_hyperparameters, metric
    )
    splits_with_repeats = {
        (run.fingerprint, run.split) for run in (*runs, *sibling_runs) if has_repeats(run)
    }
    columns = _build_column_headings(
        {key: run for run, key in column_keys.items()},
        column_hyperparameters,
        latest_fingerprints,
        splits_with_repeats,
    )
    return {run: (rows[row_keys[run]], columns[column_keys[run]]) for run in runs}


def get_tuning_objective(run: Run) -> Metric:
    """Return the metric for which the hyperparameters of `run` were tuned.

    Args:
        run: A finished, tuned run. It records its objective only if that is not the default one.
    """
    default_objective = RMSE if RMSE.name in run.metrics else NDCG.with_cutoff(DEFAULT_CUTOFF)
    return resolve_metric(run.tuning.get("objective", default_objective.name), [run])


def _get_row_key(run: Run, column_hyperparameters: Sequence[str]) -> str:
    hyperparameters = {
        name: value for name, value in run.settings.items() if name not in column_hyperparameters
    }
    return to_canonical_json([run.algorithm, hyperparameters, run.tuning])


def _get_column_key(run: Run, column_hyperparameters: Sequence[str]) -> str:
    hyperparameter_values = [run.settings.get(name) for name in column_hyperparameters]
    return to_canonical_json([run.dataset, run.fingerprint, run.protocol, hyperparameter_values])


def _build_row_headings(
    runs_by_key: dict[str, Run], column_hyperparameters: Sequence[str], metric: Metric | None
) -> dict[str, Heading]:
    runs = runs_by_key.values()
    tuning_budgets = {
        to_canonical_json([run.tuning.get("method"), run.tuning.get("trials")])
        for run in runs
        if run.tuning
    }
    score_metric = metric if metric and _is_score_metric(metric, runs) else None
    labels = {}
    for key, run in runs_by_key.items():
        qualifiers = [
            f"{name}={value}"
            for name, value in run.changed_settings.items()
            if name not in column_hyperparameters
        ]
        if run.tuning:
            qualifiers.append(_describe_tuning(run, score_metric, len(tuning_budgets) > 1))
        if run.reads_time:
            qualifiers.append("reads time")
        labels[key] = f"{run.label} ({', '.join(qualifiers)})" if qualifiers else run.label
    return _build_unique_headings(runs_by_key, labels)


def _is_score_metric(metric: Metric, runs: Collection[Run]) -> bool:
    """Return whether `metric` can be a tuning objective, unlike a fit time or a row count."""
    if isinstance(metric, RatingMetric | ListMetric):
        return True
    return any(metric.name in run.metric_definitions for run in runs)


def _describe_tuning(run: Run, score_metric: Metric | None, include_trial_count: bool) -> str:
    description = "tuned"
    objective = get_tuning_objective(run)
    if "objective" in run.tuning or (score_metric and objective.name != score_metric.name):
        description += f" for {objective.label}"
    if run.tuning["method"] == "grid":
        description += " on the paper's grid"
    elif include_trial_count:
        description += f", {run.tuning['trials']} trials"
    return description


def _build_column_headings(
    runs_by_key: dict[str, Run],
    column_hyperparameters: Sequence[str],
    latest_fingerprints: dict[str, str],
    splits_with_repeats: Collection[tuple[str, str]],
) -> dict[str, Heading]:
    runs = runs_by_key.values()
    has_several_splits = len({run.split for run in runs}) > 1
    labels = {}
    conditions = {}
    for key, run in runs_by_key.items():
        label_terms = [run.dataset_label, *_describe_distinct_read_options(run, runs)]
        if run.fingerprint != latest_fingerprints[run.source_hash]:
            label_terms.append("before an edit")
        if has_several_splits:
            label_terms.append(run.split)
        conditions[key] = run.conditions
        if not has_repeats(run) and (run.fingerprint, run.split) in splits_with_repeats:
            conditions[key].append(NEW_ITEMS_CONDITION)
        label_terms += conditions[key]
        label_terms += [
            f"{name}={run.settings[name]}"
            for name in column_hyperparameters
            if name in run.settings
        ]
        labels[key] = ", ".join(label_terms)
    return {
        key: replace(heading, conditions=conditions[key])
        for key, heading in _build_unique_headings(runs_by_key, labels).items()
    }


def _describe_distinct_read_options(run: Run, column_runs: Collection[Run]) -> list[str]:
    """Return the read options of `run` that vary among `column_runs` with its `dataset_label`."""
    same_label_runs = [other for other in column_runs if other.dataset_label == run.dataset_label]
    return [
        f"read.{name}={value}"
        for name, value in run.read_options.items()
        if any(other.read_options.get(name) != value for other in same_label_runs)
    ]


def _build_unique_headings(
    runs_by_key: dict[str, Run], labels: dict[str, str]
) -> dict[str, Heading]:
    """Build a heading for each key of `labels`, with a hash suffix on duplicate labels.

    Duplicates occur after a config file is edited.
    """
    label_counts = Counter(labels.values())
    headings = {}
    for key, label in labels.items():
        unique_label = label if label_counts[label] == 1 else f"{label} [{hash_json(key)[:4]}]"
        headings[key] = Heading(key, unique_label, runs_by_key[key])
    return headings
