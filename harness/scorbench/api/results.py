"""The `Results` class, which `compare` and `open_results` return."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from scorbench.analysis import leaderboard
from scorbench.analysis.breakdowns import BREAKDOWN_NAMES
from scorbench.analysis.selection import select_runs, to_list
from scorbench.analysis.sweep_runs import SweepMember, get_common_objective, merge_members
from scorbench.api.paths import PathArgument, to_optional_path, to_path
from scorbench.api.result_frames import (
    build_breakdown_frame,
    build_lists_frame,
    build_significance_frame,
    build_window_frame,
    concatenate_run_frames,
    resolve_metric_name,
)
from scorbench.config.import_path import extend_import_path
from scorbench.evaluation.record import FINISHED, PREDICTIONS_FILE, Run
from scorbench.report.formats.runs_csv import build_runs_frame
from scorbench_models.runtime.errors import InputError, create_unknown_name_error

if TYPE_CHECKING:
    from scorbench_models import Recommender

NameFilter = str | Sequence[str] | None


class Results:
    """A collection of runs, with their leaderboard, significance tests, predictions and report.

    `compare` and `open_results` return an instance. `print` and a notebook display it as its
    leaderboard, and `len` gives its number of runs.

    In the returned DataFrames, `model` and `dataset` are the labels of a leaderboard's row and
    column. User and item ids are strings, or integers if all of them are integers without leading
    zeros.

    Args:
        runs: The runs.
        objective: The name of the primary metric. The default is the metric that all tuned rating
            models were tuned on, or else RMSE, or else nDCG.
        notes: Messages about how the data and the overrides were interpreted.
        order: The names of the algorithms whose rows come first.
        members: The association of each run with each sweep that uses it.
        import_directories: The `sys.path` entries from which the runs' models were imported.

    Attributes:
        records: The `Run` objects, including failed and skipped ones.
        objective: The name of the primary metric, which is the default `metric` of each method.
        notes: Messages about how the data and the overrides were interpreted, one line each.
        order: The names of the algorithms whose rows come first, in that order.
        members: The metrics and the objective that each sweep requested of its runs. `select` uses
            them to reproduce the tables of one sweep.
    """

    def __init__(
        self,
        runs: Iterable[Run],
        objective: str | None = None,
        notes: Iterable[str] = (),
        order: Iterable[str] = (),
        members: Iterable[SweepMember] = (),
        import_directories: Iterable[str] = (),
    ) -> None:
        self.records = list(runs)
        self.notes = tuple(notes)
        self.order = tuple(order)
        self.members = tuple(members)
        self._import_directories = tuple(import_directories)
        self._primary_metrics = leaderboard.select_primary_metrics(self.records, objective)
        self.objective = self._primary_metrics[0] if self._primary_metrics else objective

    def __len__(self) -> int:
        return len(self.records)

    def __repr__(self) -> str:
        tables = leaderboard.format_text(self.records, self._primary_metrics, self.order)
        unfinished_lines = leaderboard.describe_unfinished_runs(self.records)
        return "\n".join([tables or "No run finished.", *unfinished_lines])

    def _repr_html_(self) -> str:
        tables = leaderboard.format_html(self.records, self._primary_metrics, self.order)
        notes_html = "".join(map(leaderboard.format_html_note, self.notes))
        # The CSS classes stop MathJax from parsing dollar signs in a label as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{tables}{notes_html}</div>'

    @property
    def runs(self) -> pd.DataFrame:
        """A DataFrame with a row for each run, and the columns of a report's runs.csv."""
        return build_runs_frame(self.records)

    def select(
        self,
        *,
        dataset: NameFilter = None,
        algorithm: NameFilter = None,
        experiment: NameFilter = None,
        sweep: NameFilter = None,
        split: NameFilter = None,
        seed: int | Sequence[int] | None = None,
        status: NameFilter = None,
        setting: Mapping[str, Any] | None = None,
        tuned: bool | None = None,
        exclude_seen: bool | None = None,
    ) -> Results:
        """Return a `Results` with the runs that match every filter argument.

        Each condition is one value or a list of accepted values. None accepts any value.

        Args:
            dataset: Data set names or labels.
            algorithm: Algorithm names or labels. Tables list their rows in this order.
            experiment: Experiment names. This selects the sweeps of those experiments.
            sweep: Sweep names. A sweep has the runs that it executed or reused, including
                superseded ones, with the objective and the metrics that it requested.
            split: Split names, such as "holdout" or "cold_start".
            seed: Random seeds.
            status: "finished", "failed" or "skipped".
            setting: Values of hyperparameters or protocol options, such as
                `{"density": [1, 0.5]}`. A run that does not have the key is excluded.
            tuned: True for only the tuned runs, or False for only the untuned ones.
            exclude_seen: The task: True for items that are new to the user, or False for all
                items, with repeats.

        Raises:
            InputError: If no run has one of the values, or no run meets all the conditions.

        Examples:
            ```python
            results.select(algorithm=["er_scor", "p_mean"], setting={"density": 0.5}).table()
            ```
        """
        if exclude_seen is not None:
            setting = {**(setting or {}), "exclude_seen": exclude_seen}
        candidate_runs = [*self.records, *(member.run for member in self.members)]
        matching_runs = set(
            select_runs(
                candidate_runs,
                setting,
                tuned,
                dataset=dataset,
                algorithm=algorithm,
                experiment=experiment,
                sweep=sweep,
                split=split,
                seed=seed,
                status=status,
            )
        )
        members = [member for member in self.members if member.run in matching_runs]
        if self.members and (sweep is not None or experiment is not None):
            selected_runs = merge_members(members)
            objective = get_common_objective(members)
        else:
            selected_runs = [run for run in self.records if run in matching_runs]
            objective = self.objective
        if not selected_runs:
            raise InputError(f"None of the {len(self):,} runs meets all of these conditions.")
        order = _get_algorithm_order(selected_runs, algorithm) or self.order
        return Results(
            selected_runs, objective, self.notes, order, members, self._import_directories
        )

    def table(self, metric: str | None = None) -> pd.DataFrame:
        """Return the leaderboard: the mean of `metric` for each model on each data set.

        Args:
            metric: The name of a metric, such as "mae" or "ndcg_at_10"; by default `objective`.

        Returns:
            A row for each model. The columns are the data sets, with the mean over seeds and
            folds, and then RANK, the mean rank. The cold-start share, the warm score, the number
            of covered users, the score and number of new users, and the shares of repeats and of
            tied events follow where they are relevant. The columns of other protocols come last,
            labelled with the protocol, and with their own RANK if they are ranked.

        Raises:
            InputError: If no run has the metric.
        """
        metric_name = self._resolve_metric(metric)
        return leaderboard.build_leaderboard_frame(self.records, metric_name, self.order)

    def significance(self, metric: str | None = None, **selection: Any) -> pd.DataFrame:
        """Test each pair of models for a difference in `metric`, over users, seeds and windows.

        Args:
            metric: The name of a metric; by default `objective`.
            **selection: Keyword arguments of `select`.

        Returns:
            A row for each `dataset`, `model` and `rival`. `difference` is the model's score in the
            leaderboard minus the rival's, and `low` and `high` bound its 95% confidence interval.
            `p` is the p-value, with Holm's correction over that model's rivals, and `significant`
            is the outcome of the test. With fewer than three seeds, or three windows of a backtest,
            the interval omits that source of variance, `p` is NaN and `significant` is false. A
            pair without per-user values for enough users has no row.

        Raises:
            InputError: If no selected run has the metric.
        """
        selected_results = self.select(**selection)
        metric_name = selected_results._resolve_metric(metric)
        return build_significance_frame(
            selected_results.records, metric_name, selected_results.order
        )

    def breakdown(
        self, by: str = "user_degree", metric: str | None = None, **selection: Any
    ) -> pd.DataFrame:
        """Return each model's `metric` for each class of rating, user degree or item degree.

        Args:
            by: "rating", "user_degree" or "item_degree". RMSE supports all three, recall the two
                degrees, and the other per-user top-N metrics "user_degree".
            metric: The name of a metric; by default `objective`.
            **selection: Keyword arguments of `select`.

        Returns:
            A row for each `dataset`, `model` and `class`. `position` is the class's mean rating or
            degree, `count` is its size, and the score's column has the metric's name. All values
            are means over seeds and folds.

        Raises:
            InputError: If `by` is unknown, or the selected runs have no such breakdown.
        """
        if by not in BREAKDOWN_NAMES:
            raise create_unknown_name_error("breakdown", by, BREAKDOWN_NAMES)
        selected_results = self.select(**selection)
        metric_name = selected_results._resolve_metric(metric)
        return build_breakdown_frame(
            selected_results.records, metric_name, selected_results.order, by
        )

    def windows(self, metric: str | None = None, **selection: Any) -> pd.DataFrame:
        """Return each model's `metric` in each window of a backtest.

        Args:
            metric: The name of a metric; by default `objective`.
            **selection: Keyword arguments of `select`.

        Returns:
            A row for each `dataset`, `model` and `window`, which counts from 1. `start` and the
            exclusive `end` are in UTC, and `users` is the number of scored users. The score's
            column has the metric's name, and is the mean over the seeds. If new users are scored,
            `new_users/count` and `new_users/METRIC` follow.

        Raises:
            InputError: If no selected run is part of a backtest.
        """
        selected_results = self.select(**selection)
        metric_name = selected_results._resolve_metric(metric)
        return build_window_frame(selected_results.records, metric_name, selected_results.order)

    def predictions(self, algorithm: NameFilter = None, **selection: Any) -> pd.DataFrame:
        """Return the predicted rating of each test pair in each run.

        Args:
            algorithm: Algorithm names or labels; by default all.
            **selection: Keyword arguments of `select`.

        Returns:
            The columns `dataset`, `model`, `seed`, `fold`, `user`, `item`, `rating`, `prediction`,
            `user_degree` and `item_degree`. A degree is a number of training interactions.

        Raises:
            InputError: If no selected run predicts ratings.
        """
        frames_by_run = {
            run: run.read_table(PREDICTIONS_FILE)
            for run in self.select(algorithm=algorithm, **selection).records
            if PREDICTIONS_FILE in run.artifacts
        }
        if not frames_by_run:
            raise InputError(
                f"The selected runs have no predictions (algorithm={algorithm!r}). "
                "Select a finished run of a rating model."
            )
        return concatenate_run_frames(frames_by_run, self.records)

    def lists(
        self, algorithm: NameFilter = None, *, new_users: bool = False, **selection: Any
    ) -> pd.DataFrame:
        """Return the evaluated top-N recommendations of each run.

        Args:
            algorithm: Algorithm names or labels; by default all.
            new_users: Whether to return the lists of the users without a history, instead of those
                of the known users.
            **selection: Keyword arguments of `select`.

        Returns:
            A row for each recommended item, up to the run's largest cutoff, with the columns
            `dataset`, `model`, `seed`, `fold`, `user`, `item`, `rank` and `relevant`.

        Raises:
            InputError: If no selected run evaluated top-N recommendations.
        """
        selected_runs = self.select(algorithm=algorithm, **selection).records
        return build_lists_frame(selected_runs, self.records, new_users)

    def trials(self, algorithm: NameFilter = None, **selection: Any) -> pd.DataFrame:
        """Return the trials of each run's hyperparameter search.

        Args:
            algorithm: Algorithm names or labels; by default all.
            **selection: Keyword arguments of `select`.

        Returns:
            A row for each `dataset`, `model`, `seed`, `fold` and `trial`, with a column
            `settings.NAME` for each hyperparameter, and the validation score in `value`.

        Raises:
            InputError: If no selected run was tuned.
        """
        frames_by_run = {
            run: pd.json_normalize(run.details["trials"]).reset_index(names="trial")
            for run in self.select(algorithm=algorithm, **selection).records
            if run.tuning and run.status == FINISHED
        }
        if not frames_by_run:
            raise InputError(
                f"The selected runs have no trials (algorithm={algorithm!r}). "
                "Only tuned runs store them: call scorbench.compare(..., trials=N)."
            )
        return concatenate_run_frames(frames_by_run, self.records)

    def train_model(
        self,
        algorithm: str | None = None,
        *,
        data: Any = None,
        read: Mapping[str, Any] | None = None,
        threads: int | None = None,
        config_dir: PathArgument | None = None,
        **selection: Any,
    ) -> Recommender:
        """Fit the leaderboard's best model on all of the data, as `scorbench train --sweep` does.

        The model has the seed and the tuned hyperparameters of its run on the first split or, in
        a backtest, on the latest window. It has the `exclude_seen` of that run, and the data is
        filtered by its `min_rating` and `k_core`. A `UserWarning` reports each known difference
        from the evaluated model, such as changed data or code.

        Args:
            algorithm: An algorithm name or label, to fit its best row instead of the winner.
            data: A DataFrame, a path or a data set's name; by default the data of the sweep.
            read: Read options for `data`, which replace those of the sweep.
            threads: The number of threads for the fit; by default one for each core.
            config_dir: The directory of your own configs; by default that of the sweep.
            **selection: Keyword arguments of `select`. They must match one data set and protocol.
                For a sweep with both tasks, pass `exclude_seen=True` or `exclude_seen=False`.

        Returns:
            The fitted model.

        Raises:
            InputError: If the selection has several winners, or the model or the data cannot be
                reconstructed from stored runs, as with a Python object or a DataFrame.

        Examples:
            ```python
            model = results.train_model()
            model.save("model.npz")
            ```
        """
        from scorbench.api.winner_training import plan_winner_training  # It imports Hydra.

        selected_results = self.select(algorithm=algorithm, **selection)
        # The returned model may import its modules at any later call, so these entries stay.
        extend_import_path(self._import_directories)
        plan = plan_winner_training(
            selected_results.records,
            selected_results.objective,
            selected_results.members,
            data=data,
            read=read,
            config_directory=to_optional_path(config_dir),
            thread_count=threads,
        )
        for difference in plan.differences:
            warnings.warn(difference, stacklevel=2)
        return plan.fit_model()

    def report(self, folder: PathArgument) -> Path:
        """Write report.pdf, report.html, runs.csv, tables/ and figures/ for these runs.

        Args:
            folder: The output directory. It is created if it does not exist.

        Returns:
            The output directory.

        Raises:
            InputError: If there are no runs.
        """
        output_directory = to_path(folder)
        self._write_report_files(output_directory)
        return output_directory

    def write_sweep_report(self, results_directory: Path) -> Path:
        """Write the report of these runs, which must be from one sweep, to `results_directory`.

        The report is written to reports/SWEEP_NAME, and to report/, which the next one replaces.

        Args:
            results_directory: The directory in which the sweep is stored.

        Returns:
            The directory reports/SWEEP_NAME.
        """
        (sweep_name,) = {name for run in self.records for name in run.membership.sweeps}
        sweep_directory = results_directory / "reports" / sweep_name
        self._write_report_files(sweep_directory, results_directory / "report")
        return sweep_directory

    def _write_report_files(self, *output_directories: Path) -> None:
        from scorbench.report.writer import write_report  # It imports the slow renderers.

        if not self.records:
            raise InputError("There are no runs to report: Results.records is empty.")
        write_report(self.records, *output_directories, objective=self.objective, order=self.order)

    def _resolve_metric(self, metric_name: str | None) -> str:
        return resolve_metric_name(self.records, metric_name or self.objective)


def _get_algorithm_order(runs: Sequence[Run], algorithm_filter: NameFilter) -> tuple[str, ...]:
    """Return the algorithm names of `runs`, ordered as in `algorithm_filter`."""
    if algorithm_filter is None:
        return ()
    algorithm_names = []
    for name in to_list(algorithm_filter):
        algorithm_names += [run.algorithm for run in runs if name in (run.algorithm, run.label)]
    return tuple(dict.fromkeys(algorithm_names))
