"""Series of runs that differ in one numeric parameter, such as `dimensions` or `density`."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from scorbench.analysis.comparison import Cell, ComparisonTable, build_table
from scorbench.analysis.headings import Heading
from scorbench.evaluation.hashing import to_canonical_json
from scorbench.evaluation.record import Run

NUMERIC_PROTOCOL_OPTIONS = ("density", "ratings_left", "noisy_users")


@dataclass(frozen=True)
class Variation:
    """The results on one data set as a function of one numeric parameter.

    Attributes:
        name: A hyperparameter, or one of `NUMERIC_PROTOCOL_OPTIONS`.
        table: A table without RANK, with one column for each value of the parameter.
    """

    name: str
    table: ComparisonTable

    def get_value(self, column: Heading) -> float:
        """Return the value of the parameter `name` in `column`.

        Args:
            column: A column of `table`.
        """
        return _get_parameter_value(column.run, self.name)

    def get_cells_by_value(self, row: Heading) -> dict[float, Cell]:
        """Return the cells of `row`, keyed by parameter value in ascending order.

        Args:
            row: A row of `table`.
        """
        cells_by_value = {
            self.get_value(column): cell
            for (cell_row, column), cell in self.table.cells.items()
            if cell_row == row
        }
        return dict(sorted(cells_by_value.items()))


def group_by[T](elements: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Partition `elements` into groups, in order of first occurrence.

    Args:
        elements: The elements to group. Each group preserves their order.
        key: A function that returns equal values for the elements of one group.
    """
    groups = defaultdict(list)
    for element in elements:
        groups[key(element)].append(element)
    return list(groups.values())


def get_data_identity(run: Run) -> tuple[str, str]:
    """Return `(run.dataset, run.fingerprint)`, which identifies one version of a data set.

    Args:
        run: A run on that data set.
    """
    return run.dataset, run.fingerprint


def find_varying_runs(runs: Iterable[Run], parameter_name: str) -> list[list[Run]]:
    """Return the `runs` in which the numeric parameter `parameter_name` has several values.

    Args:
        runs: The candidate runs.
        parameter_name: A hyperparameter, which must vary within one model, or one of
            `NUMERIC_PROTOCOL_OPTIONS`.

    Returns:
        One group of runs for each data set and each combination of the other protocol options.
    """

    def encode_other_options(options: dict[str, Any]) -> str:
        return to_canonical_json(
            {name: value for name, value in options.items() if name != parameter_name}
        )

    def get_data_key(run: Run) -> Hashable:
        return get_data_identity(run), encode_other_options(run.protocol)

    def get_series_key(run: Run) -> Hashable:
        if parameter_name in NUMERIC_PROTOCOL_OPTIONS:
            return None  # All models form one series.
        return run.algorithm, encode_other_options(run.settings), to_canonical_json(run.tuning)

    # `isinstance` would also accept Booleans.
    numeric_runs = [
        run for run in runs if type(_get_parameter_value(run, parameter_name)) in (int, float)
    ]
    groups = []
    for data_runs in group_by(numeric_runs, get_data_key):
        varying_runs = []
        for series in group_by(data_runs, get_series_key):
            if len({_get_parameter_value(run, parameter_name) for run in series}) > 1:
                varying_runs.extend(series)
        if varying_runs:
            groups.append(varying_runs)
    return groups


def find_variations(
    runs: Sequence[Run], metric_name: str, algorithm_order: Sequence[str] = ()
) -> list[Variation]:
    """Return a variation for each swept numeric parameter on each data set.

    Args:
        runs: The candidate runs, in the order of `sort_runs`.
        metric_name: The metric of the tables. Runs without it are ignored.
        algorithm_order: The algorithms whose rows come first.
    """
    scored_runs = [run for run in runs if metric_name in run.metrics]
    overridden_names = sorted({name for run in scored_runs for name in run.changed_settings})
    variations = []
    for parameter_name in dict.fromkeys([*overridden_names, *NUMERIC_PROTOCOL_OPTIONS]):
        for group in find_varying_runs(scored_runs, parameter_name):
            variations.append(
                _build_variation(group, parameter_name, metric_name, algorithm_order, scored_runs)
            )
    return variations


def _build_variation(
    runs: list[Run],
    parameter_name: str,
    metric_name: str,
    algorithm_order: Sequence[str],
    sibling_runs: Sequence[Run],
) -> Variation:
    if parameter_name in NUMERIC_PROTOCOL_OPTIONS:
        # A model that ran only at the first value has no curve, and is in the ranked table.
        swept_variants = {run.variant_key for run in runs if run.protocol != runs[0].protocol}
        runs = [run for run in runs if run.variant_key in swept_variants]
        column_hyperparameters = []
    else:
        column_hyperparameters = [parameter_name]
    comparable_runs = _filter_by_shared_splits(runs)
    table = build_table(
        comparable_runs, metric_name, column_hyperparameters, algorithm_order, sibling_runs
    )
    notes = list(table.notes)
    if len(comparable_runs) < len(runs):
        notes.append(
            f"{runs[0].dataset_label}: uses only the seeds common to all {parameter_name} values."
        )
    return Variation(parameter_name, replace(table, mean_ranks={}, notes=notes))


def _filter_by_shared_splits(runs: list[Run]) -> list[Run]:
    """Return the `runs` whose `(seed, fold)` occurs at every curve point, or else all `runs`.

    A point that averages more seeds than its neighbours would distort its curve.
    """
    splits_by_point = []
    for point_runs in group_by(
        runs, lambda run: (run.variant_key, to_canonical_json(run.protocol))
    ):
        splits_by_point.append({(run.seed, run.fold) for run in point_runs})
    shared_splits = set.intersection(*splits_by_point)
    return [run for run in runs if (run.seed, run.fold) in shared_splits] or runs


def _get_parameter_value(run: Run, parameter_name: str) -> Any:
    """Return the protocol option or hyperparameter `parameter_name` of `run`, or None if unset."""
    options = run.protocol if parameter_name in NUMERIC_PROTOCOL_OPTIONS else run.settings
    return options.get(parameter_name)
