"""The scores of the test users who have neither training data nor a history."""

from statistics import fmean

from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.text_format import format_count
from scorbench.evaluation.metrics import NEW_USER_PREFIX, split_metric_name

NEW_USER_COUNT_METRIC = f"{NEW_USER_PREFIX}count"


def count_new_users(table: ComparisonTable, column: Heading) -> float:
    """Return the mean number of new users per split whose recommendations are scored.

    Args:
        table: The table whose runs contain the statistic.
        column: One of `table.columns`.

    Returns:
        The number, or 0 unless the metric of `table` is a top-N metric.
    """
    _, cutoff = split_metric_name(table.metric.name)
    if not cutoff:
        return 0
    # A row has no count if its program or its release did not score new users.
    return max(
        fmean(run.metrics.get(NEW_USER_COUNT_METRIC, 0) for run in cell.runs)
        for cell in table.get_column_cells(column).values()
    )


def describe_new_user_count(table: ComparisonTable, column: Heading) -> str:
    """Return the result of `count_new_users` as a phrase, such as "84 new users".

    Args:
        table: The table whose runs contain the statistic.
        column: One of `table.columns`.
    """
    mean_count = count_new_users(table, column)
    if mean_count < 1:
        return f"{mean_count:.1g} new users"
    return format_count(round(mean_count), "new user")


def get_new_user_scores(table: ComparisonTable, column: Heading) -> dict[Heading, float]:
    """Return each row's score on the new users, as the mean over the splits that have any.

    Args:
        table: The table of the known users' scores.
        column: One of `table.columns`.

    Returns:
        The scores by row. A row that lacks one of those splits is omitted.
    """
    metric_name = NEW_USER_PREFIX + table.metric.name
    runs_by_row = {
        row: cell.select_runs_with(metric_name)
        for row, cell in table.get_column_cells(column).items()
    }
    run_count = max(map(len, runs_by_row.values()))
    return {
        row: fmean(run.metrics[metric_name] for run in runs)
        for row, runs in runs_by_row.items()
        if runs and len(runs) == run_count
    }
