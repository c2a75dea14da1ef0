"""The source of variation between the runs of a cell: the split, the window or the seed."""

from collections.abc import Sequence

from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.split_types import has_random_split, is_backtest
from scorbench.analysis.text_format import format_count
from scorbench.data import splits
from scorbench.evaluation.record import Run


def count_splits(runs: Sequence[Run]) -> int:
    """Return the number of distinct test sets among `runs`.

    Args:
        runs: The runs of one cell.
    """
    return len(runs) if has_random_split(runs[0]) else len({run.fold for run in runs})


def describe_repetitions(table: ComparisonTable) -> str:
    """Return the repetitions that the cells average, such as "3 splits" or "3 seeds on 2 windows".

    Args:
        table: The table whose splits and seeds are counted, cell by cell.
    """
    return " or ".join(sorted({_describe_runs(cell.runs) for cell in table.cells.values()}))


def _describe_runs(runs: Sequence[Run]) -> str:
    if not hasattr(splits, runs[0].protocol["split"]):  # A custom split may ignore the seed.
        return format_count(len(runs), "run")
    split_count = count_splits(runs)
    split_text = format_count(split_count, "window" if is_backtest(runs[0]) else "split")
    if split_count == len(runs):
        return split_text
    seed_count = len({run.seed for run in runs})
    return f"{format_count(seed_count, 'seed')} on {split_text}"
