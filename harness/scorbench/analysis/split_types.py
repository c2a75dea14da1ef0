"""Predicates on the split and the task of a stored run."""

from scorbench.data import splits
from scorbench.evaluation.record import Run


def is_backtest(run: Run) -> bool:
    """Return whether `run` is one window of a backtest, so that its `fold` is the window index.

    Args:
        run: A run of any status.
    """
    return run.protocol.keys() >= {"window_count", "horizon", "end"}


def has_predefined_split(run: Run) -> bool:
    """Return whether the test set of `run` came with its data set.

    Args:
        run: A run of any status.
    """
    return issubclass(_get_split_class(run), splits.Given)


def has_random_split(run: Run) -> bool:
    """Return whether the test set of `run` depends on the seed, as a custom split is assumed to.

    Args:
        run: A run of any status.
    """
    return _get_split_class(run).is_random or run.protocol.get("ties") == "random"


def has_repeats(run: Run) -> bool:
    """Return whether a user's seen items are candidates and hits in `run`.

    Args:
        run: A run of any status.
    """
    return run.protocol.get("exclude_seen") is False


def _get_split_class(run: Run) -> type[splits.Split]:
    return getattr(splits, run.protocol["split"], splits.Split)
