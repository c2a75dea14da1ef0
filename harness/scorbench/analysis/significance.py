"""The pairwise significance tests between the rows of one table column."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from scorbench.analysis.comparison import Cell, ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.split_types import is_backtest
from scorbench.analysis.statistics import (
    MIN_USERS,
    Design,
    Difference,
    ModelScores,
    compare_with_competitors,
    summarize_runs,
)
from scorbench.evaluation.metrics import Metric
from scorbench.evaluation.user_metrics import compute_user_totals

# The relative tolerance between a run's stored metric and the mean of its per-user values.
ROUNDING_TOLERANCE = 1e-5


class PairwiseComparisons:
    """The paired tests between the rows of one column, computed lazily.

    Args:
        table: The table whose metric is tested.
        column: A column of `table` whose rows share their splits.

    Attributes:
        table: The table that contains `column`.
        column: The column whose rows are compared.
        cells: The cells of the column, by row.
        best_row: The row with the best mean.
        competitors: The other rows, from best to worst.
        design: The seed and window of each run of a cell. They are equal for all `cells`.
    """

    def __init__(self, table: ComparisonTable, column: Heading) -> None:
        self.table = table
        self.column = column
        self.cells = table.get_column_cells(column)
        sorted_rows = sorted(self.cells, key=lambda row: table.to_loss(self.cells[row].mean))
        self.best_row = sorted_rows[0]
        self.competitors = sorted_rows[1:]
        runs = self.cells[self.best_row].runs
        self.design = Design(
            [run.seed for run in runs], [run.fold for run in runs if is_backtest(run)]
        )
        self._scores_by_row: dict[Heading, ModelScores | None] = {}

    @property
    def is_testable(self) -> bool:
        """Whether the column has the seeds, and in a backtest the windows, that a test requires."""
        return self.design.is_testable

    def compare_row(
        self, row: Heading, competitors: Iterable[Heading]
    ) -> dict[Heading, Difference]:
        """Test `row` against each competitor, with Holm's correction over these tests only.

        Args:
            row: The row under test.
            competitors: The rows to compare it with. `row` itself is ignored.

        Returns:
            The score of `row` minus that of each competitor. A pair is omitted unless both rows
            have per-user values for at least `MIN_USERS` users.
        """
        other_rows = [competitor for competitor in competitors if competitor != row]
        if not other_rows:
            return {}
        row_scores = self._get_scores(row)
        if row_scores is None:
            return {}
        scores_by_competitor = {}
        for competitor in other_rows:
            competitor_scores = self._get_scores(competitor)
            if competitor_scores is not None:
                scores_by_competitor[competitor] = competitor_scores
        differences = compare_with_competitors(
            row_scores, list(scores_by_competitor.values()), *self.design
        )
        return dict(zip(scores_by_competitor, differences, strict=True))

    def is_significant_gain(self, difference: Difference) -> bool:
        """Return whether `difference` is significant and in favour of its first model.

        Args:
            difference: A difference in the metric of `table`.
        """
        return difference.is_significant and self.table.to_loss(difference.value) < 0

    @cached_property
    def margins(self) -> dict[Heading, Difference]:
        """The score of `best_row` minus that of each of `competitors`, keyed by competitor."""
        return self.compare_row(self.best_row, self.competitors)

    @cached_property
    def differences(self) -> dict[tuple[Heading, Heading], Difference]:
        """The difference of every ordered pair of rows, with one test family for each first row."""
        differences = {}
        for row in self.cells:
            for competitor, difference in self.compare_row(row, self.cells).items():
                differences[row, competitor] = difference
        return differences

    @property
    def rows_without_user_values(self) -> list[Heading]:
        """The `competitors` that are absent from `margins`, because per-user values are missing."""
        return [row for row in self.competitors if row not in self.margins]

    @property
    def not_significantly_worse_rows(self) -> list[Heading]:
        """The tested `competitors` that are not significantly different from `best_row`."""
        return [
            row
            for row, margin in self.margins.items()
            if margin.is_tested and not margin.is_significant
        ]

    @property
    def has_significant_winner(self) -> bool:
        """Whether `best_row` is significantly better than all `competitors`.

        The best row is selected on the scores that are tested. Requiring every two-sided test to
        reject preserves the significance level under that selection. One-sided tests would not.
        """
        if not self.competitors or self.rows_without_user_values:
            return False
        return all(map(self.is_significant_gain, self.margins.values()))

    def _get_scores(self, row: Heading) -> ModelScores | None:
        if row not in self._scores_by_row:
            self._scores_by_row[row] = _summarize_cell(
                self.cells[row], self.table.metric, self.design
            )
        return self._scores_by_row[row]


def _summarize_cell(cell: Cell, metric: Metric, design: Design) -> ModelScores | None:
    """Return the paired-test inputs of `cell` for `metric`.

    The result is None unless `metric` is a mean over at least `MIN_USERS` users.
    """
    run_totals = []
    for run in cell.runs:
        totals = compute_user_totals(run, metric)
        if totals is None or len(totals) < 2:
            return None
        run_totals.append(totals)
    scores = summarize_runs(run_totals, metric.power, design.windows)
    stored_values = np.array([run.metrics[metric.name] for run in cell.runs])
    # A top-N metric may define `overall` as something other than the mean of `per_user`.
    is_mean_over_users = np.allclose(scores.run_values, stored_values, rtol=ROUNDING_TOLERANCE)
    if not is_mean_over_users or len(scores.user_effects) < MIN_USERS:
        return None
    return scores._replace(run_values=stored_values)
