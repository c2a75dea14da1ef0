"""The leaderboard of a set of runs: its metrics and tables, as a DataFrame, as text and as HTML."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import NamedTuple

import pandas as pd

from scorbench.analysis.comparison import Cell, ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.leaderboard_layout import (
    RANK_TITLE,
    LeaderboardColumn,
    build_leaderboard_columns,
    collect_leaderboard_notes,
    describe_aggregation,
    format_ranks,
)
from scorbench.analysis.relevance import describe_relevance
from scorbench.analysis.score_context import describe_cold_terms, describe_tied_shares
from scorbench.analysis.significance import PairwiseComparisons
from scorbench.analysis.tables import build_ranked_tables, sort_runs
from scorbench.analysis.text_format import format_decimal, format_standard_deviation
from scorbench.analysis.variations import NUMERIC_PROTOCOL_OPTIONS, Variation, find_variations
from scorbench.analysis.verdicts import (
    describe_missing_replicates,
    describe_swept_values,
    describe_winner,
)
from scorbench.evaluation.cutoffs import sort_cutoffs
from scorbench.evaluation.metrics import NDCG, RMSE, split_metric_name
from scorbench.evaluation.record import FINISHED, Run

type _FrameColumn = tuple[str, Mapping[Heading, float | str]]  # A title, and the values by row.


class _FormattedTable(NamedTuple):
    title: str
    frame: pd.DataFrame
    notes: list[str]


def select_primary_metrics(runs: Sequence[Run], objective: str | None = None) -> list[str]:
    """Return the metrics of the leaderboard: the objective, RMSE and nDCG, where measured.

    Args:
        runs: The runs of the leaderboard.
        objective: The first metric. By default it is the tuning objective of the tuned rating
            models, if they all have the same one.
    """
    tuning_objectives = {
        run.tuning.get("objective") for run in runs if run.tuning and RMSE.name in run.metrics
    }
    if not objective and len(tuning_objectives) == 1:
        objective = tuning_objectives.pop()
    measured_metrics = {name for run in runs for name in run.metrics}
    candidate_names = [objective, RMSE.name]
    cutoffs = collect_cutoffs(runs)
    is_ndcg_objective = (
        objective in measured_metrics and split_metric_name(objective)[0] == NDCG.name
    )
    if cutoffs and not is_ndcg_objective:
        candidate_names.append(NDCG.with_cutoff(cutoffs[0]).name)
    return [name for name in dict.fromkeys(candidate_names) if name in measured_metrics]


def collect_cutoffs(runs: Sequence[Run]) -> list[int]:
    """Return the cutoffs of the top-N metrics of `runs`, with the default cutoff first.

    Args:
        runs: The runs whose metric names, such as "ndcg_at_10", contain the cutoffs.
    """
    cutoffs = {split_metric_name(name)[1] for run in runs for name in run.metrics}
    return sort_cutoffs(cutoffs - {0})


def build_all_tables(
    runs: Sequence[Run], metric_name: str, algorithm_order: Sequence[str] = ()
) -> list[ComparisonTable]:
    """Return the ranked tables, followed by the unranked table of each swept protocol option.

    Args:
        runs: The runs of the leaderboard.
        metric_name: The metric of the tables.
        algorithm_order: The algorithms whose rows come first.
    """
    variations = _find_protocol_variations(runs, metric_name, algorithm_order)
    ranked_tables = build_ranked_tables(runs, metric_name, algorithm_order)
    return [*ranked_tables, *(variation.table for variation in variations)]


def build_leaderboard_frame(
    runs: Sequence[Run], metric_name: str, algorithm_order: Sequence[str] = ()
) -> pd.DataFrame:
    """Join the tables of `build_all_tables` into one numeric DataFrame with a row for each model.

    Each table contributes its scores, its RANK, and then its warm and new-user scores and the
    statistics of its test sets. The columns of every table but the first have their protocol in the
    title.

    Args:
        runs: The runs of the leaderboard. At least one finished run must have the metric.
        metric_name: The metric of the scores.
        algorithm_order: The algorithms whose rows come first.
    """
    tables = build_all_tables(runs, metric_name, algorithm_order)
    has_several_splits = _has_several_splits(tables)
    leaderboard = _build_score_frame(tables[0], RANK_TITLE)
    for table in tables[1:]:
        first_column = table.columns[0]
        frame = _build_score_frame(table, ", ".join([RANK_TITLE, *first_column.conditions]))
        # The labels of a table's columns include the split only if it differs between them.
        if has_several_splits and len({column.run.split for column in table.columns}) == 1:
            frame = frame.add_suffix(f", {first_column.run.split}")
        is_new_column = ~frame.columns.isin(leaderboard.columns)
        new_columns = frame.loc[:, is_new_column].dropna(axis=1, how="all")
        leaderboard = pd.concat([leaderboard, new_columns], axis=1)
    return leaderboard


def format_text(
    runs: Sequence[Run], metric_names: Sequence[str], algorithm_order: Sequence[str] = ()
) -> str:
    """Return the leaderboard of `runs` as plain text, with its notes and significance results.

    Args:
        runs: The runs of the leaderboard.
        metric_names: The metrics whose tables are included, in order.
        algorithm_order: The algorithms whose rows come first.
    """
    return "\n\n".join(
        "\n".join([table.title, table.frame.to_string(), *table.notes])
        for table in _format_tables(runs, metric_names, algorithm_order)
    )


def format_html(
    runs: Sequence[Run], metric_names: Sequence[str], algorithm_order: Sequence[str] = ()
) -> str:
    """Return the content of `format_text` and the unfinished `runs` as an HTML fragment.

    Args:
        runs: The runs of the leaderboard.
        metric_names: The metrics whose tables are included, in order.
        algorithm_order: The algorithms whose rows come first.
    """
    html_elements = []
    for table in _format_tables(runs, metric_names, algorithm_order):
        html_elements.append(f"<p><b>{escape(table.title)}</b></p>")
        with pd.option_context("display.max_colwidth", None):
            html_elements.append(table.frame.to_html(border=0))
        html_elements.extend(map(format_html_note, table.notes))
    html_elements.extend(map(format_html_note, describe_unfinished_runs(runs)))
    return "".join(html_elements)


def describe_unfinished_runs(runs: Sequence[Run]) -> list[str]:
    """Return a line with the status and reason of each failed or skipped run, without duplicates.

    Args:
        runs: The runs of the leaderboard. Finished runs are ignored.
    """
    lines = (
        f"{run.label} on {run.dataset_label}: {run.status}. {run.reason}"
        for run in runs
        if run.status != FINISHED
    )
    return list(dict.fromkeys(lines))


def format_html_note(text: str) -> str:
    """Return `text`, escaped, in an HTML `<p><small>` element.

    Args:
        text: The note, without markup.
    """
    return f"<p><small>{escape(text)}</small></p>"


def _find_protocol_variations(
    runs: Sequence[Run], metric_name: str, algorithm_order: Sequence[str]
) -> list[Variation]:
    variations = find_variations(sort_runs(runs), metric_name, algorithm_order)
    return [variation for variation in variations if variation.name in NUMERIC_PROTOCOL_OPTIONS]


def _has_several_splits(tables: Sequence[ComparisonTable]) -> bool:
    return len({run.split for table in tables for run in table.runs}) > 1


def _build_score_frame(table: ComparisonTable, rank_title: str) -> pd.DataFrame:
    scores: dict[str, dict[Heading, float]] = {}
    context_values: dict[str, dict[Heading, float]] = {}
    for column in build_leaderboard_columns(table).values():
        label = column.heading.label
        scores[label] = {row: cell.mean for row, cell in column.cells.items()}
        if column.warm_scores:
            context_values[f"{label}, warm"] = column.warm_scores
        if column.new_user_scores:
            context_values[f"{label}, new users"] = column.new_user_scores
        for name, value in _collect_test_set_statistics(column).items():
            context_values[f"{label}, {name}"] = dict.fromkeys(table.rows, value)
    frame_columns = [*scores.items(), (rank_title, table.mean_ranks), *context_values.items()]
    return _build_frame(table, frame_columns).rename_axis("model").astype(float)


def _collect_test_set_statistics(column: LeaderboardColumn) -> dict[str, float]:
    coverage = column.user_coverage
    statistics = {
        "cold share": column.cold_share,
        "users covered": coverage.covered_count if coverage else None,
        "test users": coverage.test_user_count if coverage else None,
        "new user count": column.new_user_count or None,
        "repeat share": column.repeat_share,
        "tied share": column.tied_share,
    }
    return {name: value for name, value in statistics.items() if value is not None}


def _build_frame(table: ComparisonTable, frame_columns: Sequence[_FrameColumn]) -> pd.DataFrame:
    frame_rows = []
    for row in table.rows:
        frame_rows.append([values.get(row) for _, values in frame_columns])
    return pd.DataFrame(
        frame_rows,
        index=[row.label for row in table.rows],
        columns=[title for title, _ in frame_columns],
    )


def _format_tables(
    runs: Sequence[Run], metric_names: Sequence[str], algorithm_order: Sequence[str]
) -> Iterator[_FormattedTable]:
    are_cold_terms_defined = False
    for metric_name in metric_names:
        ranked_tables = build_ranked_tables(runs, metric_name, algorithm_order)
        variations = _find_protocol_variations(runs, metric_name, algorithm_order)
        has_several_splits = _has_several_splits(ranked_tables)
        tables: list[tuple[ComparisonTable, Variation | None]] = [
            *((table, None) for table in ranked_tables),
            *((variation.table, variation) for variation in variations),
        ]
        # The ranked value of a swept option is in two tables, and is tested only in the first.
        compared_columns: set[Heading] = set()
        for table, variation in tables:
            new_columns = [column for column in table.best_rows if column not in compared_columns]
            compared_columns.update(new_columns)
            notes = [
                *_describe_cells(table),
                *collect_leaderboard_notes(table, define_cold_terms=not are_cold_terms_defined),
                *_describe_verdicts(table, new_columns, [] if variation else variations),
            ]
            are_cold_terms_defined |= bool(describe_cold_terms(table))
            title = _format_title(table, variation, has_several_splits)
            yield _FormattedTable(title, _build_text_frame(table, variation), notes)


def _format_title(table: ComparisonTable, variation: Variation | None, include_split: bool) -> str:
    title = f"Test {table.metric.label}, {table.better_direction} is better"
    if variation:
        title += f", on {table.columns[0].label} as {variation.name} varies"
    if include_split:
        splits = dict.fromkeys(column.run.split for column in table.columns)
        title += f" ({'; '.join(splits)})"
    return title


def _build_text_frame(table: ComparisonTable, variation: Variation | None) -> pd.DataFrame:
    frame_columns: list[_FrameColumn] = []
    for heading, column in build_leaderboard_columns(table).items():
        title = f"{variation.name} {variation.get_value(heading):g}" if variation else heading.label
        frame_columns.append((title, _format_cells(column.cells)))
        if column.warm_scores:
            frame_columns.append(("(warm)", _format_scores(column.warm_scores)))
        if column.new_user_scores:
            frame_columns.append(("(new users)", _format_scores(column.new_user_scores)))
    if rank_texts := format_ranks(table):
        frame_columns.append((RANK_TITLE, rank_texts))
    return _build_frame(table, frame_columns).fillna("-")


def _format_scores(scores: Mapping[Heading, float]) -> dict[Heading, str]:
    return {row: format_decimal(score) for row, score in scores.items()}


def _format_cells(cells: Mapping[Heading, Cell]) -> dict[Heading, str]:
    """Return "mean ± deviation" for `cells`, keyed by row and padded to align the means."""
    means = {row: format_decimal(cell.mean) for row, cell in cells.items()}
    deviations = {
        row: format_standard_deviation(cell.standard_deviation, format_decimal)
        for row, cell in cells.items()
    }
    deviation_width = max(map(len, deviations.values()))
    if not deviation_width:
        return means
    return {row: f"{means[row]} {deviations[row]:{deviation_width}}" for row in cells}


def _describe_cells(table: ComparisonTable) -> list[str]:
    notes = []
    if aggregation := describe_aggregation(table):
        notes.append(f"{aggregation.capitalize()}.")
    if relevance := describe_relevance(table):
        notes.append(relevance)
    return [*notes, *describe_tied_shares(table)]


def _describe_verdicts(
    table: ComparisonTable, columns: Sequence[Heading], variations: Sequence[Variation]
) -> list[str]:
    comparisons_by_column = {column: PairwiseComparisons(table, column) for column in columns}
    verdicts = []
    for column, comparisons in comparisons_by_column.items():
        if comparisons.competitors:
            data_label = ", ".join([column.label, *describe_swept_values(column, variations)])
            verdicts.append(describe_winner(comparisons, data_label))
    return [*verdicts, *describe_missing_replicates(comparisons_by_column)]
