"""The statistics displayed beside a score: user coverage, cold pairs, repeats and ties."""

from typing import NamedTuple, override

from scorbench.analysis.comparison import Cell, ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.new_users import count_new_users, describe_new_user_count
from scorbench.analysis.split_types import has_repeats, is_backtest
from scorbench.evaluation.list_irregularities import describe_irregularities
from scorbench.evaluation.metrics import NEW_USER_PREFIX, split_metric_name

MIN_COLD_SHARE = 0.02  # A smaller share of cold pairs has a negligible effect on a score.
ROUNDING_TOLERANCE = 1e-6  # For the sum of mean user counts.


class UserCoverage(NamedTuple):
    """The number of test users that a top-N metric covers, as a mean over the splits.

    Attributes:
        covered_count: The number of users whose recommendations are scored.
        test_user_count: The number of users in the test set.
    """

    covered_count: float
    test_user_count: float

    @override
    def __str__(self) -> str:
        return f"{self.covered_count:,.0f} of {self.test_user_count:,.0f}"


def get_cold_share(table: ComparisonTable, column: Heading) -> float | None:
    """Return the share of test pairs whose user or item is absent from the train set.

    Args:
        table: The table whose runs contain the statistic.
        column: One of `table.columns`.

    Returns:
        The share, or None if it is below `MIN_COLD_SHARE` or was not measured.
    """
    cold_share = _get_split_statistic(table, column, "cold_share")
    return cold_share if cold_share and cold_share >= MIN_COLD_SHARE else None


def get_user_coverage(table: ComparisonTable, column: Heading) -> UserCoverage | None:
    """Return the number of test users that the top-N metric of `table` covers in `column`.

    Args:
        table: The table whose runs contain the statistic.
        column: One of `table.columns`.

    Returns:
        The coverage, or None if it is complete or the metric is not a top-N metric of known users.
    """
    _, cutoff = split_metric_name(table.metric.name)
    if not cutoff or table.metric.name.startswith(NEW_USER_PREFIX):
        return None
    covered_count = _get_split_statistic(table, column, "list_users")
    test_user_count = _get_split_statistic(table, column, "test_users")
    if covered_count and test_user_count and covered_count < test_user_count:
        return UserCoverage(covered_count, test_user_count)
    return None


def get_repeat_share(table: ComparisonTable, column: Heading) -> float | None:
    """Return the share of repeats among all pairs of the test period, whether or not they count.

    Args:
        table: The table whose runs contain the statistic.
        column: One of `table.columns`.

    Returns:
        The share, or None if it was not measured, or is 0 in a task without repeats.
    """
    repeat_share = _get_split_statistic(table, column, "repeat_share")
    return repeat_share if repeat_share or has_repeats(column.run) else None


def get_tied_share(table: ComparisonTable, column: Heading) -> float | None:
    """Return the share of test events with the timestamp of the user's previous event.

    Args:
        table: The table whose runs contain the statistic.
        column: One of `table.columns`.

    Returns:
        The share, or None unless the split is leave-one-out.
    """
    return _get_split_statistic(table, column, "tied_share")


def get_warm_scores(table: ComparisonTable, column: Heading) -> dict[Heading, float]:
    """Return the score of each row in `column`, excluding the cold-start test pairs.

    Args:
        table: The table whose runs contain the statistic.
        column: One of `table.columns`.

    Returns:
        The scores by row. The result is empty if the cold share is below `MIN_COLD_SHARE`, or the
        metric has no warm variant.
    """
    if not get_cold_share(table, column):
        return {}
    warm_metric_name = f"{table.metric.name}_warm"
    return {
        row: cell.compute_mean(warm_metric_name)
        for row, cell in table.get_column_cells(column).items()
        if cell.has_metric(warm_metric_name)
    }


def describe_score_context(table: ComparisonTable) -> list[str]:
    """Return notes on the user coverage and cold pairs of `table`, and on irregular lists.

    Args:
        table: The table whose columns are described.
    """
    notes = []
    for column in table.columns:
        clauses = []
        if coverage := get_user_coverage(table, column):
            clauses.append(_describe_coverage(table, column, coverage))
        if cold_share := get_cold_share(table, column):
            clauses.append(f"{cold_share:.1%} of the test pairs are cold")
        if clauses:
            notes.append(f"{column.label}: {', and '.join(clauses)}.")
    for (row, column), cell in table.cells.items():
        if description := describe_cell_irregularities(table, cell):
            notes.append(f"{row.label} on {column.label}: {description}.")
    return notes


def describe_cell_irregularities(table: ComparisonTable, cell: Cell) -> str:
    """Return the counts of irregular items and users in an external program's lists.

    Args:
        table: The table of `cell`.
        cell: The runs of one model on one data set.

    Returns:
        A phrase, or "" if there are none or the metric of `table` is not a top-N metric.
    """
    _, cutoff = split_metric_name(table.metric.name)
    return describe_irregularities(cell.runs) if cutoff else ""


def describe_repeat_shares(table: ComparisonTable) -> list[str]:
    """Return a sentence for each column of `table` with a share of repeats.

    Args:
        table: The table whose columns are described. They are named if there are several.
    """
    sentences = []
    for column in table.columns:
        if (repeat_share := get_repeat_share(table, column)) is not None:
            treatment = "are tested too" if has_repeats(column.run) else "are not tested"
            prefix = f"{column.label}: " if len(table.columns) > 1 else ""
            sentences.append(
                f"{prefix}{repeat_share:.1%} of the held-out pairs are repeats, which {treatment}."
            )
    return sentences


def describe_tied_shares(*tables: ComparisonTable) -> list[str]:
    """Return a sentence with the share of tied test events of each leave-one-out data set.

    Args:
        *tables: The tables to describe. Their data sets are named if there are several.
    """
    dataset_count = len({column.run.dataset for table in tables for column in table.columns})
    sentences = []
    for table in tables:
        for column in table.columns:
            tied_share = get_tied_share(table, column)
            if tied_share is None:
                continue
            prefix = f"{column.run.dataset_label}: " if dataset_count > 1 else ""
            order = "a random" if column.run.protocol.get("ties") == "random" else "the file's"
            consequence = f", so {order} order selects them" if tied_share else ""
            sentences.append(
                f"{prefix}{tied_share:.1%} of the test events are tied in time with the user's "
                f"previous event{consequence}."
            )
    return list(dict.fromkeys(sentences))


def describe_cold_terms(table: ComparisonTable) -> list[str]:
    """Return a note that defines "cold" and "warm", or [] if `table` has no cold share.

    Args:
        table: The table whose columns are described.
    """
    if not any(get_cold_share(table, column) for column in table.columns):
        return []
    definition = "A cold pair's user or item is not in the train set"
    if any(get_warm_scores(table, column) for column in table.columns):
        return [
            f"{definition}, and most models predict it with the same fallback. The warm score "
            "excludes those pairs."
        ]
    return [f"{definition}."]


def _describe_coverage(table: ComparisonTable, column: Heading, coverage: UserCoverage) -> str:
    new_user_count = count_new_users(table, column)
    users_text = f"{coverage} test users"
    if is_backtest(column.run):
        users_text += " per window"
    if not new_user_count:
        return (
            f"the top-N lists of {users_text} are scored, as the others are new or have no "
            "relevant test item"
        )
    count_text = describe_new_user_count(table, column)
    clause = f"the scores cover {users_text}, with {count_text} scored separately"
    if coverage.test_user_count - coverage.covered_count - new_user_count > ROUNDING_TOLERANCE:
        clause += " (the others have no relevant test item)"
    return clause


def _get_split_statistic(table: ComparisonTable, column: Heading, metric_name: str) -> float | None:
    """Return the mean of the model-independent `metric_name` in `column`, or None if absent."""
    for cell in table.get_column_cells(column).values():
        if cell.has_metric(metric_name):
            return cell.compute_mean(metric_name)
    return None
