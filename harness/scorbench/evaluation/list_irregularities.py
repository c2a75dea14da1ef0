"""The counts of irregular entries in an external program's top-N lists, and their description."""

from collections.abc import Sequence
from typing import NamedTuple

from scorbench.evaluation.record import Run

METRIC_PREFIX = "irregular/"

# The name and the treatment of each count, by field of `ListIrregularities`.
_DESCRIPTIONS = {
    "unknown_items": ("unknown items", "misses"),
    "seen_items": ("seen items", "misses"),
    "repeated_items": ("items repeated within a list", "misses"),
    "new_items": ("items without a training event", "can be hits"),
    "missing_users": ("users without a list", "score zero"),
    "missing_new_users": ("new users without a list", "score zero, apart"),
    "short_lists": ("short lists", "the empty ranks are misses"),
    "lists_with_gaps": ("lists with gaps in their ranks", "renumbered"),
    "ignored_users": ("users who are not evaluated", "ignored"),
}


class ListIrregularities(NamedTuple):
    """The irregularities of the top-N lists that were submitted for one split.

    The item counts cover the lists of the evaluated users, known and new, up to the largest
    cutoff. An entry is in at most one of them.

    Attributes:
        unknown_items: The entries whose item is in neither the train set nor the test set.
        seen_items: The entries whose item the user already has, if `exclude_seen` is true.
        repeated_items: The entries whose item has an earlier rank in the same list.
        new_items: The entries whose item is in the test set, but not in the train set.
        missing_users: The evaluated known users without a list.
        missing_new_users: The evaluated new users without a list.
        short_lists: The non-empty lists that are shorter than the largest cutoff.
        lists_with_gaps: The lists whose ranks are not consecutive from 0 or from 1.
        ignored_users: The users with a list who are not evaluated.
    """

    unknown_items: int
    seen_items: int
    repeated_items: int
    new_items: int
    missing_users: int
    missing_new_users: int
    short_lists: int
    lists_with_gaps: int
    ignored_users: int

    def to_metrics(self) -> dict[str, float]:
        """Return the counts under their names in `Run.metrics`."""
        return {METRIC_PREFIX + name: count for name, count in self._asdict().items()}


def describe_irregularities(runs: Sequence[Run]) -> str:
    """Return the nonzero counts with their treatment, or "" if there are none.

    Args:
        runs: One run, or the runs of a table cell, whose counts are summed.
    """
    clauses = []
    for name, (label, treatment) in _DESCRIPTIONS.items():
        if count := sum(run.metrics.get(METRIC_PREFIX + name, 0) for run in runs):
            clauses.append(f"{label}: {count:,.0f} ({treatment})")
    if not clauses:
        return ""
    user_count = sum(run.metrics["list_users"] for run in runs)
    scope = f"for {user_count:,.0f} known users"
    if len(runs) > 1:
        scope += f", summed over {len(runs)} runs"
    return f"Lists scored as submitted, {scope}; {'; '.join(clauses)}"
