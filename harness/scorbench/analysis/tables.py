"""The partition of runs into ranked tables, which define RANK for every output format."""

from collections.abc import Iterable, Sequence
from typing import Any

from scorbench.analysis.comparison import ComparisonTable, build_table
from scorbench.analysis.split_types import has_predefined_split, is_backtest
from scorbench.analysis.variations import (
    NUMERIC_PROTOCOL_OPTIONS,
    find_varying_runs,
    get_data_identity,
    group_by,
)
from scorbench.data import splits
from scorbench.data.protocol import Protocol
from scorbench.evaluation.hashing import to_canonical_json
from scorbench.evaluation.record import FINISHED, Run
from scorbench.evaluation.titles import CONDITION_FORMATS

DEFAULT_PROTOCOL = Protocol().get_settings()
# These options of a backtest depend on the data's time span, so they may differ within a table.
BACKTEST_PERIOD_OPTIONS = ("horizon", "end")


def build_ranked_tables(
    runs: Iterable[Run], metric_name: str, algorithm_order: Sequence[str] = ()
) -> list[ComparisonTable]:
    """Build one ranked table for each protocol, so that no RANK counts a data set twice.

    Backtests of different data sets share a table even if their periods differ.
    A sweep of `density`, `ratings_left` or `noisy_users` is ranked only at its default value, or
    else at its first one. `find_variations` returns a table with all its values.

    Args:
        runs: The candidate runs. Unfinished runs and runs without the metric are ignored.
        metric_name: The metric of the tables.
        algorithm_order: The algorithms whose rows come first. Ties and the rest are sorted by RANK.

    Returns:
        The tables, with that of the default protocol first.
    """
    scored_runs = [
        run for run in sort_runs(runs) if run.status == FINISHED and metric_name in run.metrics
    ]
    unranked_runs = _find_unranked_runs(scored_runs)
    ranked_runs = [run for run in scored_runs if run not in unranked_runs]
    protocol_groups = group_by(ranked_runs, lambda run: to_canonical_json(run.protocol))
    protocol_groups.sort(key=lambda group: _get_protocol_sort_key(group[0]))
    table_groups: list[list[Run]] = []
    for protocol_runs in protocol_groups:
        for table_runs in table_groups:
            if _can_join_table(protocol_runs, table_runs):
                table_runs.extend(protocol_runs)
                break
        else:
            table_groups.append(protocol_runs)
    return [
        build_table(
            table_runs, metric_name, algorithm_order=algorithm_order, sibling_runs=scored_runs
        )
        for table_runs in table_groups
    ]


def sort_runs(runs: Iterable[Run]) -> list[Run]:
    """Sort runs by data set, protocol, model, seed and fold.

    Args:
        runs: Runs in any order, such as the nondeterministic order in which they finished.
    """
    return sorted(runs, key=_get_run_sort_key)


def get_protocol_overrides(run: Run) -> dict[str, Any]:
    """Return the protocol options that differ from the defaults of the protocol or of its split.

    Args:
        run: The run whose `protocol` is compared with the defaults.

    Returns:
        The values by option name: `split` first, and then in alphabetical order.
    """
    split_class = getattr(splits, run.protocol["split"], None)
    overrides = {}
    for name in sorted(run.protocol, key=lambda name: (name != "split", name)):
        default_value = getattr(split_class, name, DEFAULT_PROTOCOL.get(name))
        if run.protocol[name] != default_value:
            overrides[name] = run.protocol[name]
    return overrides


def _find_unranked_runs(sorted_runs: Sequence[Run]) -> set[Run]:
    """Return the `sorted_runs` in which a swept protocol option differs from its first value."""
    unranked_runs: set[Run] = set()
    for name in NUMERIC_PROTOCOL_OPTIONS:
        for group in find_varying_runs(sorted_runs, name):
            ranked_value = group[0].protocol[name]
            unranked_runs.update(run for run in group if run.protocol[name] != ranked_value)
    return unranked_runs


def _get_run_sort_key(run: Run) -> tuple[Any, ...]:
    protocol_key = _get_protocol_sort_key(run)
    return get_data_identity(run), protocol_key, run.variant_key, run.seed, run.fold, run.id


def _get_protocol_sort_key(run: Run) -> tuple[Any, ...]:
    """Return a key that sorts `run.protocol` by its distance from `DEFAULT_PROTOCOL`."""
    protocol = run.protocol
    return (
        len(run.conditions),
        has_predefined_split(run),
        len(get_protocol_overrides(run)),
        protocol["noisy_users"],
        -protocol["density"],
        protocol.get("ratings_left", 0),
        to_canonical_json(protocol),
    )


def _can_join_table(protocol_runs: list[Run], table_runs: list[Run]) -> bool:
    """Return whether `protocol_runs` can be ranked with `table_runs`, which have another protocol.

    They must have no data set in common. Backtests may then differ in their periods. A predefined
    split requires equal preprocessing, the same task and the same models.
    """
    if not {run.dataset for run in protocol_runs}.isdisjoint(run.dataset for run in table_runs):
        return False
    first_run = protocol_runs[0]
    table_protocol = table_runs[0].protocol
    if is_backtest(first_run):
        ignored_options = dict.fromkeys(BACKTEST_PERIOD_OPTIONS)
        return first_run.protocol | ignored_options == table_protocol | ignored_options
    return (
        has_predefined_split(first_run)
        and all(
            first_run.protocol.get(name) == table_protocol.get(name) for name in CONDITION_FORMATS
        )
        and {run.variant_key for run in protocol_runs} == {run.variant_key for run in table_runs}
    )
