"""Construction of the DataFrames that the methods of `Results` return."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from scorbench.analysis import leaderboard
from scorbench.analysis.breakdowns import compute_breakdown
from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.headings import Heading, assign_headings
from scorbench.analysis.new_users import NEW_USER_COUNT_METRIC, count_new_users, get_new_user_scores
from scorbench.analysis.significance import PairwiseComparisons
from scorbench.analysis.tables import sort_runs
from scorbench.analysis.windows import split_by_window
from scorbench.evaluation.metrics import NEW_USER_PREFIX
from scorbench.evaluation.record import FINISHED, LISTS_FILE, NEW_USER_LISTS_FILE, Run
from scorbench_models.runtime.errors import InputError, create_unknown_name_error

# An integer without leading zeros that fits in int64.
_INTEGER_ID_PATTERN = r"0|-?[1-9][0-9]{0,17}"


def resolve_metric_name(runs: Sequence[Run], metric_name: str | None) -> str:
    """Return `metric_name`, after checking that at least one run has that metric.

    Args:
        runs: The runs to search.
        metric_name: The requested metric, or None if the runs have no objective.

    Raises:
        InputError: If no run has the metric.
    """
    measured_metric_names = {name for run in runs for name in run.metrics}
    if not measured_metric_names:
        raise InputError("No run finished. See the column `reason` of `Results.runs`.")
    if metric_name is None or metric_name not in measured_metric_names:
        # A name with a slash is one class of a breakdown.
        suggested_names = {name for name in measured_metric_names if "/" not in name}
        raise create_unknown_name_error(
            "metric in these results:", str(metric_name), suggested_names
        )
    return metric_name


def build_significance_frame(
    runs: Sequence[Run], metric_name: str, order: Sequence[str]
) -> pd.DataFrame:
    """Return the pairwise tests of `runs` on `metric_name`, for `Results.significance`.

    Args:
        runs: The runs to compare.
        metric_name: The metric to test.
        order: The algorithms whose rows come first.
    """
    rows = []
    for column, table in _get_tables_by_column(runs, metric_name, order).items():
        if column not in table.best_rows:
            continue
        differences = PairwiseComparisons(table, column).differences
        for (model, competitor), difference in differences.items():
            labels = column.label, model.label, competitor.label
            rows.append((*labels, *difference, difference.is_significant))
    column_names = ["dataset", "model", "rival", "difference", "low", "high", "p", "significant"]
    return pd.DataFrame(rows, columns=column_names)


def build_breakdown_frame(
    runs: Sequence[Run], metric_name: str, order: Sequence[str], breakdown_name: str
) -> pd.DataFrame:
    """Return `metric_name` for each class of `breakdown_name`, for `Results.breakdown`.

    Args:
        runs: The runs to tabulate.
        metric_name: The metric to break down.
        order: The algorithms whose rows come first.
        breakdown_name: "rating", "user_degree" or "item_degree".

    Raises:
        InputError: If the metric has no such breakdown.
    """
    rows = []
    for column, table in _get_tables_by_column(runs, metric_name, order).items():
        for model, cell in table.get_column_cells(column).items():
            for class_score in compute_breakdown(cell, metric_name, breakdown_name).values():
                rows.append((column.label, model.label, *class_score))
    if not rows:
        raise InputError(
            f"These runs have no {metric_name} by {breakdown_name}. RMSE supports every breakdown, "
            "recall supports user_degree and item_degree, and the other per-user top-N metrics "
            "support user_degree."
        )
    column_names = ["dataset", "model", "class", "position", "count", metric_name]
    return pd.DataFrame(rows, columns=column_names)


def build_window_frame(runs: Sequence[Run], metric_name: str, order: Sequence[str]) -> pd.DataFrame:
    """Return `metric_name` in each window of each backtest, for `Results.windows`.

    Args:
        runs: The runs to tabulate.
        metric_name: The metric to show.
        order: The algorithms whose rows come first.

    Raises:
        InputError: If no run with the metric is part of a backtest.
    """
    rows = []
    for column, table in _get_tables_by_column(runs, metric_name, order).items():
        for window in split_by_window(table, column):
            start, end = pd.to_datetime(window.period, unit="s", utc=True)
            window_values = {
                "window": window.number,
                "start": start,
                "end": end,
                "users": window.count_users(),
            }
            scores = window.scores
            new_user_count = count_new_users(window.table, column)
            new_user_scores = get_new_user_scores(window.table, column)
            rows += [
                {
                    "dataset": column.label,
                    "model": model.label,
                    **window_values,
                    metric_name: scores[model],
                    NEW_USER_COUNT_METRIC: round(new_user_count),
                    NEW_USER_PREFIX + metric_name: new_user_scores.get(model, np.nan),
                }
                for model in table.rows
                if model in scores
            ]
    if not rows:
        raise InputError(
            f"These runs have no {metric_name} by window. Only a backtest has windows: set "
            "split=rolling."
        )
    frame = pd.DataFrame(rows).astype({"users": "Int64"})
    if frame[NEW_USER_PREFIX + metric_name].isna().all():
        return frame.drop(columns=[NEW_USER_COUNT_METRIC, NEW_USER_PREFIX + metric_name])
    return frame


def build_lists_frame(
    runs: Sequence[Run], labelled_runs: Sequence[Run], for_new_users: bool
) -> pd.DataFrame:
    """Return the evaluated top-N recommendations of `runs`, for `Results.lists`.

    Args:
        runs: The runs whose recommendations are read.
        labelled_runs: The runs among which the data set and model labels must be unique.
        for_new_users: Whether to read those of the new users, instead of the known users.

    Raises:
        InputError: If no run has such recommendations.
    """
    file_name = NEW_USER_LISTS_FILE if for_new_users else LISTS_FILE
    # A stored run may have longer lists than its sweep requested.
    frames_by_run = {
        run: run.read_table(file_name).query(f"rank <= {max(run.cutoffs)}")
        for run in runs
        if run.cutoffs and file_name in run.artifacts
    }
    if frames_by_run:
        return concatenate_run_frames(frames_by_run, labelled_runs)
    if for_new_users and any(run.cutoffs for run in runs):
        raise InputError(
            "The selected runs have no lists of new users. Those are scored only under a split "
            "that is not random, such as split=rolling, and only if its test set has new users."
        )
    raise InputError(
        "The selected runs have no stored lists of top-N recommendations. Evaluate them with "
        "top_n=True."
    )


def concatenate_run_frames(
    frames_by_run: Mapping[Run, pd.DataFrame], labelled_runs: Sequence[Run]
) -> pd.DataFrame:
    """Concatenate `frames_by_run`, and prepend the columns dataset, model, seed and fold.

    Args:
        frames_by_run: The frames to concatenate, keyed by finished run.
        labelled_runs: The runs among which the data set and model labels must be unique.
    """
    labels_by_key = {
        (run.configuration_key, run.fingerprint): (column.label, row.label)
        for run, (row, column) in _assign_run_headings(labelled_runs).items()
    }
    index_values = [
        (*labels_by_key[run.configuration_key, run.fingerprint], run.seed, run.fold)
        for run in frames_by_run
    ]
    index_names = ["dataset", "model", "seed", "fold"]
    frame = pd.concat(frames_by_run.values(), keys=index_values, names=index_names)
    id_columns = {name: _restore_id_type(frame[name]) for name in ("user", "item") if name in frame}
    return frame.assign(**id_columns).reset_index(index_names).reset_index(drop=True)


def _assign_run_headings(runs: Sequence[Run]) -> dict[Run, tuple[Heading, Heading]]:
    """Return the row heading and the column heading of each finished run in `runs`."""
    return assign_headings([run for run in sort_runs(runs) if run.status == FINISHED])


def _get_tables_by_column(
    runs: Sequence[Run], metric_name: str, order: Sequence[str]
) -> dict[Heading, ComparisonTable]:
    """Return the first `metric_name` table of `runs` with each column, by unique heading."""
    first_tables: dict[Heading, ComparisonTable] = {}
    for table in leaderboard.build_all_tables(runs, metric_name, order):
        for column in table.columns:
            first_tables.setdefault(column, table)
    columns = dict.fromkeys(column for _, column in _assign_run_headings(runs).values())
    return {column: first_tables[column] for column in columns if column in first_tables}


def _restore_id_type(ids: pd.Series) -> np.ndarray:
    """Return `ids` as int64 if all are integers, to join with the user's data; else as strings."""
    codes, unique_ids = pd.factorize(ids)
    id_strings = pd.Index(unique_ids).astype(str)
    is_integral = id_strings.str.fullmatch(_INTEGER_ID_PATTERN).all()
    return id_strings.to_numpy(np.int64 if is_integral else object)[codes]
