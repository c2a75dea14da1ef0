"""A table of models by data sets, whose columns compare runs on identical splits only."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf
from statistics import fmean, stdev
from typing import NamedTuple

import pandas as pd

from scorbench.analysis.headings import Heading, assign_headings
from scorbench.analysis.split_types import is_backtest
from scorbench.evaluation.metrics import Metric, resolve_metric, split_metric_name
from scorbench.evaluation.record import FINISHED, Run

type _RunsBySplit = dict[tuple[int, int], Run]  # The key is (seed, fold).
type _RunGrid = dict[Heading, dict[Heading, _RunsBySplit]]  # By column, then by row.


@dataclass(frozen=True)
class Cell:
    """The runs of one model on one data set, with the statistics of one metric over them.

    Attributes:
        runs: The runs, ordered by seed and fold.
        mean: The mean of the metric.
        standard_deviation: The sample standard deviation of the metric, or None for a single run.
    """

    runs: tuple[Run, ...]
    mean: float
    standard_deviation: float | None

    def select_runs_with(self, metric_name: str) -> list[Run]:
        """Return the runs of the cell that have a value for `metric_name`.

        Args:
            metric_name: A key of `Run.metrics`.
        """
        return [run for run in self.runs if metric_name in run.metrics]

    def has_metric(self, metric_name: str) -> bool:
        """Return whether every run of the cell has a value for `metric_name`.

        Args:
            metric_name: A key of `Run.metrics`.
        """
        return all(metric_name in run.metrics for run in self.runs)

    def compute_mean(self, metric_name: str) -> float:
        """Return the mean of `metric_name` over the runs of the cell.

        Args:
            metric_name: A metric that every run has.
        """
        return fmean(run.metrics[metric_name] for run in self.runs)


@dataclass(frozen=True)
class ComparisonTable:
    """The scores of models (rows) on data sets (columns) by one metric.

    Attributes:
        metric: The metric of the cells.
        rows: The models, in the requested order of algorithms and then by RANK.
        columns: The data sets, each under one protocol.
        cells: The cells, keyed by `(row, column)`. A pair without runs has no entry.
        best_rows: The rows with the best mean, for each column whose rows share a split.
        mean_ranks: The RANK of each row that has all of `ranked_columns`, best first.
        ranked_columns: The columns over which RANK is averaged.
        notes: The messages that list the excluded runs, each with its reason.
    """

    metric: Metric
    rows: list[Heading]
    columns: list[Heading]
    cells: dict[tuple[Heading, Heading], Cell]
    best_rows: dict[Heading, list[Heading]]
    mean_ranks: dict[Heading, float]
    ranked_columns: list[Heading]
    notes: list[str]

    @property
    def runs(self) -> list[Run]:
        """The runs of all `cells`, as one flat list."""
        return [run for cell in self.cells.values() for run in cell.runs]

    @property
    def rank_notes(self) -> list[str]:
        """The notes that list the columns and rows excluded from RANK and from the row means."""
        if not self.mean_ranks:
            return []
        notes = []
        column_labels = [
            column.label for column in self.columns if column not in self.ranked_columns
        ]
        if column_labels:
            notes.append(
                f"RANK excludes {'; '.join(column_labels)}, on which a ranked model has no result."
            )
        row_labels = [row.label for row in self.rows if row not in self.mean_ranks]
        if row_labels:
            notes.append(f"RANK excludes {'; '.join(row_labels)}, because of missing results.")
        return notes

    @property
    def better_direction(self) -> str:
        """The direction in which the metric improves: "higher" or "lower"."""
        return "higher" if self.metric.higher_is_better else "lower"

    def get_column_cells(self, column: Heading) -> dict[Heading, Cell]:
        """Return the cells of `column`, keyed by row, in the order of `rows`.

        Args:
            column: One of `columns`.
        """
        return {row: self.cells[row, column] for row in self.rows if (row, column) in self.cells}

    def select_cells(self, cell_keys: Collection[tuple[Heading, Heading]]) -> ComparisonTable:
        """Return a copy with only the cells in `cell_keys`, and without empty rows or columns.

        Args:
            cell_keys: The row and the column of each cell to keep.
        """
        selected_rows = {row for row, _ in cell_keys}
        selected_columns = {column for _, column in cell_keys}
        return replace(
            self,
            rows=[row for row in self.rows if row in selected_rows],
            columns=[column for column in self.columns if column in selected_columns],
            cells={key: cell for key, cell in self.cells.items() if key in cell_keys},
        )

    def compute_row_mean(self, row: Heading) -> float:
        """Return the mean score of `row` over `ranked_columns`.

        Args:
            row: A row with a cell in each of `ranked_columns`.
        """
        return fmean(self.cells[row, column].mean for column in self.ranked_columns)

    def to_loss(self, value: float) -> float:
        """Return `value`, negated if `metric.higher_is_better`, so that lower is better.

        Args:
            value: A value of the metric, or a difference of two.
        """
        return -value if self.metric.higher_is_better else value


class _CompleteBlock(NamedTuple):
    """A submatrix of a table: `rows` and `columns` with a cell at every intersection."""

    rows: list[Heading]
    columns: list[Heading]


def build_table(
    runs: Iterable[Run],
    metric_name: str,
    column_hyperparameters: Sequence[str] = (),
    algorithm_order: Sequence[str] = (),
    sibling_runs: Iterable[Run] = (),
) -> ComparisonTable:
    """Build the table of one metric. Each column uses only the splits that all its rows share.

    Args:
        runs: The candidate runs. Unfinished runs and runs without the metric are ignored.
        metric_name: The metric of the cells.
        column_hyperparameters: The hyperparameters whose values define columns instead of rows,
            as in a sweep of `dimensions`.
        algorithm_order: The algorithms whose rows come first. Ties and the rest are sorted by RANK.
        sibling_runs: The runs of the other tables, from whose task the columns are distinguished.
    """
    scored_runs = [run for run in runs if run.status == FINISHED and metric_name in run.metrics]
    scored_runs, notes = _drop_outdated_metric_definitions(scored_runs, metric_name)
    metric = resolve_metric(metric_name, scored_runs)
    headings = assign_headings(scored_runs, column_hyperparameters, metric, sibling_runs)
    grid: _RunGrid = defaultdict(dict)
    for run, (row, column) in headings.items():
        grid[column].setdefault(row, {})[run.seed, run.fold] = run
    notes += _drop_outdated_code(grid)
    notes += _drop_partial_external_backtests(grid)

    loss_sign = -1 if metric.higher_is_better else 1
    cells = {}
    best_rows = {}
    for column, runs_by_row in grid.items():
        shared_splits = set.intersection(*map(set, runs_by_row.values()))
        split_count = len(set().union(*runs_by_row.values()))
        notes += _describe_unshared_splits(column, len(shared_splits), split_count)
        for row, runs_by_split in runs_by_row.items():
            cell_runs = [runs_by_split[split] for split in sorted(shared_splits or runs_by_split)]
            cells[row, column] = _build_cell(cell_runs, metric_name)
        if shared_splits:
            losses = {row: loss_sign * cells[row, column].mean for row in runs_by_row}
            min_loss = min(losses.values())
            best_rows[column] = [row for row, loss in losses.items() if loss == min_loss]

    rows = sorted(dict.fromkeys(row for row, _ in cells), key=lambda row: row.label)
    block = _find_largest_complete_block(rows, list(best_rows), cells)
    mean_ranks = _compute_mean_ranks(block, cells, loss_sign)
    algorithm_indices = {algorithm: index for index, algorithm in enumerate(algorithm_order)}
    rows.sort(
        key=lambda row: (algorithm_indices.get(row.run.algorithm, inf), mean_ranks.get(row, inf))
    )
    return ComparisonTable(
        metric, rows, list(grid), cells, best_rows, mean_ranks, block.columns, notes
    )


def _build_cell(runs: Sequence[Run], metric_name: str) -> Cell:
    values = [run.metrics[metric_name] for run in runs]
    return Cell(tuple(runs), fmean(values), stdev(values) if len(values) > 1 else None)


def _describe_unshared_splits(
    column: Heading, shared_split_count: int, split_count: int
) -> list[str]:
    if not shared_split_count:
        return [f"{column.label}: the models share no split, so they are not compared."]
    if shared_split_count < split_count:
        return [
            f"{column.label}: uses the {shared_split_count} of {split_count} runs that all "
            "models share."
        ]
    return []


def _drop_outdated_metric_definitions(
    runs: list[Run], metric_name: str
) -> tuple[list[Run], list[str]]:
    """Return the `runs` with the newest code hash of `metric_name`, and a note on the others."""
    if not runs:
        return runs, []
    base_metric_name, _ = split_metric_name(metric_name)
    code_hashes = {run: run.extra_code_hashes.get(base_metric_name) for run in runs}
    newest_hash = code_hashes[max(runs, key=lambda run: run.used_at)]
    outdated_labels = dict.fromkeys(run.label for run in runs if code_hashes[run] != newest_hash)
    if not outdated_labels:
        return runs, []
    note = (
        f"Runs of {'; '.join(outdated_labels)} with an earlier {metric_name} are excluded. "
        "Rerun their sweeps to use the current definition of the metric."
    )
    return [run for run in runs if code_hashes[run] == newest_hash], [note]


def _drop_outdated_code(grid: _RunGrid) -> list[str]:
    """Restrict each cell of `grid`, in place, to the code version of its newest run.

    A mean over runs with different `code_key` values would be invalid for either version.

    Returns:
        A note on the rows with several code versions, if there are any.
    """
    versions_by_row: dict[Heading, set[str]] = defaultdict(set)
    for runs_by_row in grid.values():
        for row, runs_by_split in runs_by_row.items():
            versions_by_row[row] |= {run.code_key for run in runs_by_split.values()}
            newest_run = max(runs_by_split.values(), key=lambda run: run.used_at)
            newest_version = newest_run.code_key
            runs_by_row[row] = {
                split: run for split, run in runs_by_split.items() if run.code_key == newest_version
            }
    mixed_labels = [row.label for row, versions in versions_by_row.items() if len(versions) > 1]
    if not mixed_labels:
        return []
    return [
        f"The runs of {'; '.join(mixed_labels)} come from several versions of the code or "
        "libraries. Each cell uses only its newest version: rerun the sweeps to update the "
        "outdated runs."
    ]


def _drop_partial_external_backtests(grid: _RunGrid) -> list[str]:
    """Remove, in place, each external row that has fewer windows than another row of its column.

    External programs are scored one window at a time. Until all are scored, such a row would
    restrict every other cell to its windows.

    Returns:
        A note for each removed cell.
    """
    notes = []
    for column, runs_by_row in grid.items():
        if not is_backtest(column.run):
            continue
        window_counts = {
            row: len({fold for _, fold in runs_by_split})
            for row, runs_by_split in runs_by_row.items()
        }
        max_window_count = max(window_counts.values())
        for row, window_count in window_counts.items():
            if row.run.is_external and window_count < max_window_count:
                del runs_by_row[row]
                notes.append(
                    f"{row.label} is left out of {column.label}: it has {window_count} of "
                    f"{max_window_count} windows. Score the others."
                )
    return notes


def _find_largest_complete_block(
    rows: list[Heading], columns: list[Heading], cells: dict[tuple[Heading, Heading], Cell]
) -> _CompleteBlock:
    """Return the fully populated submatrix of `cells` that maximizes `_get_block_sort_key`."""
    columns_by_row = {}
    for row in rows:
        columns_by_row[row] = tuple(column for column in columns if (row, column) in cells)
    column_sets = dict.fromkeys(columns_by_row.values())
    blocks = [_CompleteBlock([], [])]
    for first_columns in column_sets:
        for second_columns in map(frozenset, column_sets):
            common_columns = [column for column in first_columns if column in second_columns]
            if common_columns:
                block_rows = [
                    row for row in rows if set(common_columns) <= set(columns_by_row[row])
                ]
                blocks.append(_CompleteBlock(block_rows, common_columns))
    return max(blocks, key=_get_block_sort_key)


def _get_block_sort_key(block: _CompleteBlock) -> tuple[int, ...]:
    """Return a key that orders `block` by its comparisons between algorithms, then between rows."""
    row_count = len(block.rows)
    column_count = len(block.columns)
    algorithm_count = len({row.run.algorithm for row in block.rows})
    return (
        (algorithm_count - 1) * column_count,
        (row_count - 1) * column_count,
        row_count,
        column_count,
    )


def _compute_mean_ranks(
    block: _CompleteBlock, cells: dict[tuple[Heading, Heading], Cell], loss_sign: int
) -> dict[Heading, float]:
    """Return the mean rank of each row of `block` by `loss_sign * cell.mean`, best first."""
    if len(block.rows) < 2:
        return {}
    losses = []
    for row in block.rows:
        losses.append([loss_sign * cells[row, column].mean for column in block.columns])
    ranks = pd.DataFrame(losses).rank(method="average").mean(axis=1).sort_values(kind="stable")
    return {block.rows[index]: ranks[index] for index in ranks.index}
