"""The scores of a backtest in each of its windows."""

from dataclasses import dataclass

from scorbench.analysis.comparison import ComparisonTable, build_table
from scorbench.analysis.headings import Heading
from scorbench.analysis.new_users import NEW_USER_COUNT_METRIC
from scorbench.analysis.split_types import is_backtest
from scorbench.analysis.variations import group_by
from scorbench.data.time_window import TimeWindow, format_time
from scorbench.evaluation.metrics import NEW_USER_PREFIX, split_metric_name
from scorbench.evaluation.record import FINISHED, PREDICTIONS_FILE, Run


@dataclass(frozen=True)
class Window:
    """One window of a table's column.

    Attributes:
        table: The scores in this window, as means over the seeds. It has only `column`.
        column: The data set under its backtest.
        run: A run of this window, from which the statistics of the split are read.
    """

    table: ComparisonTable
    column: Heading
    run: Run

    @property
    def number(self) -> int:
        """The position in the backtest, where the earliest window is 1."""
        return self.run.fold + 1

    @property
    def period(self) -> TimeWindow:
        """The period of the test events."""
        return TimeWindow(**self.run.details["window"])

    @property
    def scores(self) -> dict[Heading, float]:
        """The score of each row that has this window."""
        return {row: cell.mean for row, cell in self.table.get_column_cells(self.column).items()}

    @property
    def best_rows(self) -> list[Heading]:
        """The rows with the best score, or none if the rows share no seed."""
        return self.table.best_rows.get(self.column, [])

    def count_users(self) -> float | None:
        """Return the number of users that `scores` cover, or None if it is unknown."""
        metric_name = self.table.metric.name
        if metric_name.startswith(NEW_USER_PREFIX):
            return self.run.metrics.get(NEW_USER_COUNT_METRIC)
        _, cutoff = split_metric_name(metric_name)
        if cutoff or PREDICTIONS_FILE not in self.run.artifacts:
            return self.run.metrics.get("list_users")
        return self.run.read_table(PREDICTIONS_FILE, ["user"])["user"].nunique()


def split_by_window(table: ComparisonTable, column: Heading) -> list[Window]:
    """Return the windows of `column` in time order, or [] if it is not a backtest.

    Args:
        table: The table whose cells are divided.
        column: One of `table.columns`.
    """
    if not is_backtest(column.run):
        return []
    column_runs = [run for cell in table.get_column_cells(column).values() for run in cell.runs]
    column_runs.sort(key=lambda run: run.fold)
    return [
        Window(build_table(window_runs, table.metric.name), column, window_runs[0])
        for window_runs in group_by(column_runs, lambda run: run.fold)
    ]


def format_window_bounds(run: Run) -> dict[str, str]:
    """Return the `window_start` and `window_end` of `run`, or {} unless it is a finished window.

    Args:
        run: A run of any status.
    """
    if run.status != FINISHED or not is_backtest(run):
        return {}
    return {f"window_{name}": format_time(time) for name, time in run.details["window"].items()}
