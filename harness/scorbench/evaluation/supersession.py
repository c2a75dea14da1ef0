"""Selection of the runs that no newer run supersedes."""

from collections.abc import Iterable

from scorbench.evaluation.record import FINISHED, Run


def select_current_runs(runs: Iterable[Run]) -> list[Run]:
    """Return the runs that no newer run of the same configuration and data supersedes.

    Only a finished run supersedes a finished run, so an upgrade never empties a report. Two runs
    have the same data if their fingerprints are equal (a moved file), or their source hashes are
    (an edited file).

    Args:
        runs: The candidate runs, in any order.

    Returns:
        The current runs, oldest first.
    """
    current_runs = []
    finished_identities: set[tuple[str, str]] = set()
    all_identities: set[tuple[str, str]] = set()
    for run in sorted(runs, key=lambda run: run.used_at)[::-1]:
        configuration_key = run.configuration_key
        data_hashes = filter(None, (run.source_hash, run.fingerprint))
        identities = {(configuration_key, data_hash) for data_hash in data_hashes}
        is_finished = run.status == FINISHED
        superseding_identities = finished_identities if is_finished else all_identities
        if identities.isdisjoint(superseding_identities):
            current_runs.append(run)
            all_identities |= identities
            if is_finished:
                finished_identities |= identities
    return current_runs[::-1]
