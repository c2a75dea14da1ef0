"""Model selection: the run whose model is trained for deployment."""

from collections.abc import Callable, Mapping, Sequence

from scorbench.analysis.leaderboard import select_primary_metrics
from scorbench.analysis.split_types import has_repeats, is_backtest
from scorbench.analysis.tables import build_ranked_tables, sort_runs
from scorbench.analysis.variations import get_data_identity
from scorbench.evaluation.record import FINISHED, Run
from scorbench_models import InputError


class AmbiguousTaskError(InputError):
    """A selection of runs with a winner for each value of `exclude_seen`.

    Args:
        winners: The winning run, by value of `exclude_seen`.
    """

    def __init__(self, winners: Mapping[bool, Run]) -> None:
        self.winners = winners
        super().__init__(self.format_message(lambda value: f"train_model(exclude_seen={value})"))

    def format_message(self, format_command: Callable[[bool], str]) -> str:
        """Return the message, with the winner and the command of each task.

        Args:
            format_command: Returns the command that trains the winner for a value of
                `exclude_seen`.
        """
        lines = ["The selected runs cover two tasks, each with its own winner. Select one."]
        for exclude_seen, run in self.winners.items():
            task = "Items that are new to the user" if exclude_seen else "All items, with repeats"
            lines += [f"{task}: {run.label}", f"  {format_command(exclude_seen)}"]
        return "\n".join(lines)


def select_winner(runs: Sequence[Run], objective: str | None) -> Run:
    """Return the run whose hyperparameters are deployed, of the model with the best `objective`.

    That is the model's first run by seed and fold or, in a backtest, that of the latest window.

    Args:
        runs: The runs of one data set under one protocol.
        objective: The selection metric. By default it is the first metric of the leaderboard.

    Raises:
        AmbiguousTaskError: If `runs` have a winner for each value of `exclude_seen`.
        InputError: If no run finished, the models share no split, or `runs` span several data sets
            or protocols.
    """
    runs_by_task: dict[bool, list[Run]] = {True: [], False: []}
    for run in runs:
        if run.status == FINISHED:
            runs_by_task[not has_repeats(run)].append(run)
    if all(runs_by_task.values()):
        raise AmbiguousTaskError(
            {task: select_winner(task_runs, objective) for task, task_runs in runs_by_task.items()}
        )
    for metric_name in select_primary_metrics(runs, objective):
        tables = build_ranked_tables(runs, metric_name)
        columns = [column for table in tables for column in table.columns]
        if not columns:
            continue
        if len(columns) > 1:
            descriptions = "; ".join(f"{column.label}, {column.run.split}" for column in columns)
            raise InputError(
                f"The selected runs have {len(columns)} winners, expected 1, because they span "
                f"several data sets or protocols: {descriptions}. Filter them by dataset, split or "
                "a setting such as k_core."
            )
        table = tables[0]
        column = columns[0]
        if column not in table.best_rows:
            raise InputError(
                f"The models on {column.label} share no split, so they cannot be compared. "
                "Select one model with the algorithm filter."
            )
        best_row = table.best_rows[column][0]
        first_run = table.cells[best_row, column].runs[0]
        return _find_latest_window(first_run, runs) if is_backtest(first_run) else first_run
    raise InputError(
        f"None of the {len(runs):,} selected runs has the status 'finished', so there is no model "
        "to train."
    )


def _find_latest_window(model_run: Run, runs: Sequence[Run]) -> Run:
    """Return the first run by seed of the latest window that the model of `model_run` finished.

    A table's cell lacks the windows in which another model failed, so `runs` is searched instead.
    """
    model_runs = [
        run
        for run in sort_runs(runs)
        if run.status == FINISHED
        and (run.variant_key, run.protocol) == (model_run.variant_key, model_run.protocol)
        and get_data_identity(run) == get_data_identity(model_run)
    ]
    return max(model_runs, key=lambda run: run.fold)
