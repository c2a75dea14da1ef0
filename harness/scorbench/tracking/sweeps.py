"""The store updates at the start and the end of a sweep, which never modify another sweep."""

from collections.abc import Sequence

from scorbench.analysis.sweep_runs import Catalog, SweepMember
from scorbench.evaluation.manifest import Manifest
from scorbench.evaluation.measurements import Measurements
from scorbench.evaluation.record import FINISHED, Run
from scorbench.tracking.manifests import lock_manifests, read_manifests, write_manifest
from scorbench.tracking.store import Store
from scorbench.tracking.ui.summaries import log_summaries


def record_sweep_start(store: Store, manifest: Manifest) -> None:
    """Store `manifest` before any run, so that an interrupted sweep retains its finished runs.

    Args:
        store: The store to write to.
        manifest: The manifest without run ids. It is not written if the stored manifest has
            the same run keys and measurements.
    """
    with lock_manifests(store):
        stored_manifests = read_manifests(store, manifest.name)
        if _list_run_requests(manifest) not in map(_list_run_requests, stored_manifests):
            write_manifest(store, manifest)


def record_sweep_end(store: Store, members: Sequence[SweepMember]) -> None:
    """Store the final manifest, delete the runs that it supersedes, and log its summaries.

    Args:
        store: The store to write to.
        members: All members of the sweep. Their manifest has the run ids.
    """
    executed_runs = [member.run for member in members if not member.run.is_reused]
    with lock_manifests(store):
        write_manifest(store, members[0].manifest)
        _delete_superseded_runs(store, executed_runs)
    log_summaries(store, members)


def find_used_run_ids(catalog: Catalog) -> set[str]:
    """Return the ids of the runs that a sweep uses, or that a running sweep may reuse.

    Args:
        catalog: A snapshot of the store.
    """
    entries = [entry for manifest in catalog.manifests for entry in manifest.entries]
    pending_keys = {entry.key for entry in entries if not entry.run_id}
    pending_ids = {run.id for run in catalog.stored_runs if run.key in pending_keys}
    return pending_ids | {member.run.id for member in catalog.members}


def _list_run_requests(manifest: Manifest) -> list[tuple[str, Measurements]]:
    return [(entry.key, entry.measurements) for entry in manifest.entries]


def _delete_superseded_runs(store: Store, new_runs: Sequence[Run]) -> None:
    """Delete the previous runs with the keys of `new_runs` that no sweep uses any more."""
    reruns_by_key = {run.key: run for run in new_runs if store.count_runs(run.key) > 1}
    if not reruns_by_key:
        return
    catalog = store.read_catalog()
    used_ids = find_used_run_ids(catalog)
    store.delete_runs(
        run.id
        for run in catalog.stored_runs
        if run.key in reruns_by_key
        and run.id not in used_ids
        and _is_superseded_by(run, reruns_by_key[run.key])
    )


def _is_superseded_by(previous_run: Run, new_run: Run) -> bool:
    """Return whether `new_run` makes `previous_run` redundant.

    A failed run never supersedes a finished one.
    """
    if previous_run.status != FINISHED:
        return True
    return new_run.status == FINISHED and new_run.measurements.is_superset_of(
        previous_run.measurements
    )
