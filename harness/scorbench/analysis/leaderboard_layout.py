"""The content of a leaderboard, shared by the terminal, `Results.table`, MLflow and the report."""

from dataclasses import dataclass

from scorbench.analysis.comparison import Cell, ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.new_users import count_new_users, get_new_user_scores
from scorbench.analysis.repetitions import describe_repetitions
from scorbench.analysis.score_context import (
    UserCoverage,
    describe_cold_terms,
    describe_repeat_shares,
    describe_score_context,
    get_cold_share,
    get_repeat_share,
    get_tied_share,
    get_user_coverage,
    get_warm_scores,
)

RANK_TITLE = "RANK"


@dataclass(frozen=True)
class LeaderboardColumn:
    """The scores on one data set, with the statistics of its test set.

    Attributes:
        heading: The data set under one protocol.
        cells: The cells by row, in the order of the table's rows.
        warm_scores: The score of each row without the cold pairs. Empty without `cold_share`.
        cold_share: The share of cold test pairs, or None if it is unmeasured or below
            `MIN_COLD_SHARE`.
        user_coverage: The test users that a top-N metric covers, or None if it covers them all
            or the metric is not a top-N metric.
        new_user_scores: The score of each row on the new users. Empty if none are scored.
        new_user_count: The mean number of scored new users per split.
        repeat_share: The share of held-out pairs that are repeats, or None if it is not relevant.
        tied_share: The share of test events that are tied in time, or None if it is unmeasured.
    """

    heading: Heading
    cells: dict[Heading, Cell]
    warm_scores: dict[Heading, float]
    cold_share: float | None
    user_coverage: UserCoverage | None
    new_user_scores: dict[Heading, float]
    new_user_count: float
    repeat_share: float | None
    tied_share: float | None


def build_leaderboard_columns(table: ComparisonTable) -> dict[Heading, LeaderboardColumn]:
    """Return the content of each column of `table`, keyed by heading, in column order.

    Args:
        table: The table whose cells and split statistics are read.
    """
    return {
        heading: LeaderboardColumn(
            heading=heading,
            cells=table.get_column_cells(heading),
            warm_scores=get_warm_scores(table, heading),
            cold_share=get_cold_share(table, heading),
            user_coverage=get_user_coverage(table, heading),
            new_user_scores=get_new_user_scores(table, heading),
            new_user_count=count_new_users(table, heading),
            repeat_share=get_repeat_share(table, heading),
            tied_share=get_tied_share(table, heading),
        )
        for heading in table.columns
    }


def format_ranks(table: ComparisonTable) -> dict[Heading, str]:
    """Return `table.mean_ranks` formatted with two decimal places, keyed by row.

    Args:
        table: The table to format. If it is unranked, the result is empty.
    """
    return {row: f"{rank:.2f}" for row, rank in table.mean_ranks.items()}


def describe_aggregation(table: ComparisonTable) -> str:
    """Return a phrase such as "mean ± standard deviation over 3 splits".

    Args:
        table: The table whose splits and seeds are counted.

    Returns:
        The phrase, or "" if every cell has a single run.
    """
    if all(len(cell.runs) == 1 for cell in table.cells.values()):
        return ""
    return f"mean ± standard deviation over {describe_repetitions(table)}"


def collect_leaderboard_notes(table: ComparisonTable, define_cold_terms: bool = True) -> list[str]:
    """Return the notes on the repeats, user coverage, cold pairs and excluded runs of `table`.

    Args:
        table: The table below which the notes are displayed.
        define_cold_terms: Whether to define "cold" and "warm", if the table uses those terms.
    """
    definitions = describe_cold_terms(table) if define_cold_terms else []
    return [
        *describe_repeat_shares(table),
        *describe_score_context(table),
        *definitions,
        *table.notes,
        *table.rank_notes,
    ]
