"""The deletion of runs and sweeps.

A run is deleted when the user selects it, or together with the last sweep that uses it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from scorbench.analysis.selection import select_runs, to_list
from scorbench.analysis.sweep_runs import Catalog, SweepMember
from scorbench.evaluation.manifest import Manifest
from scorbench.evaluation.record import Run
from scorbench.tracking.manifests import delete_manifest, lock_manifests, write_manifest
from scorbench.tracking.store import Store
from scorbench.tracking.sweeps import find_used_run_ids
from scorbench.tracking.ui.summaries import update_summaries
from scorbench_models import InputError
from scorbench_models.runtime.errors import create_unknown_name_error


@dataclass(frozen=True)
class Deletion:
    """The planned effect of a deletion on the store.

    Attributes:
        runs: The runs to delete.
        shared_runs: The selected runs that are retained, because other sweeps use them.
        manifests: The new manifest of each sweep that changes. One without entries is deleted.
    """

    runs: list[Run]
    shared_runs: list[Run]
    manifests: list[Manifest]


def plan_deletion(catalog: Catalog, filters: Mapping[str, Any]) -> Deletion:
    """Return the effect of deleting the runs that match `filters`.

    With `sweep` or `experiment`, the matching runs are removed from those sweeps, and are deleted
    unless another sweep uses them. Otherwise they are deleted, including superseded ones, and the
    manifests are retained, so that a run that is executed again rejoins its sweeps.

    Args:
        catalog: A snapshot of the store.
        filters: Keyword arguments of `Results.select`. If empty, all runs and sweeps are deleted.

    Raises:
        InputError: If no run or sweep matches `filters`.
    """
    if not filters:
        empty_manifests = [replace(manifest, entries=()) for manifest in catalog.manifests]
        return Deletion(catalog.all_runs, [], empty_manifests)
    if filters.keys() & {"sweep", "experiment"}:
        deletion = _plan_sweep_deletion(catalog, filters)
    else:
        deletion = Deletion(select_runs(catalog.all_runs, **filters), [], [])
    if not (deletion.runs or deletion.manifests):
        filter_text = ", ".join(f"{name}={value!r}" for name, value in filters.items())
        raise InputError(
            f"None of the {len(catalog.stored_runs):,} runs matches all filters: {filter_text}."
        )
    return deletion


def execute_deletion(store: Store, filters: Mapping[str, Any], confirmed_plan: Deletion) -> None:
    """Delete the runs and sweeps that match `filters`, and update the summaries in the UI.

    Args:
        store: The store to delete from.
        filters: The argument of `plan_deletion`.
        confirmed_plan: The plan that the user confirmed.

    Raises:
        InputError: If the store has changed so that the plan differs from `confirmed_plan`.
    """
    with lock_manifests(store):
        catalog = store.migrate_sweeps()
        deletion = plan_deletion(catalog, filters)
        if _get_deletion_key(deletion) != _get_deletion_key(confirmed_plan):
            raise InputError(
                f"The store at {store.display_location} was modified after the runs were listed, "
                "so nothing was deleted. Retry the deletion to confirm the current list."
            )
        # The runs are deleted first, so that a retry after an interruption still finds the sweep.
        store.delete_runs(run.id for run in deletion.runs)
        tagged_sweep_names = {name for run in catalog.stored_runs for name in run.membership.sweeps}
        for manifest in deletion.manifests:
            # An empty manifest is a tombstone for a sweep in the run tags of an older format.
            if manifest.entries or manifest.name in tagged_sweep_names:
                write_manifest(store, manifest)
            else:
                delete_manifest(store, manifest.name)
    update_summaries(store, store.read_catalog().members)


def _get_deletion_key(deletion: Deletion) -> tuple[list[str], list[tuple[str, int]]]:
    """Return the sorted run ids and manifest entry counts of `deletion`, for comparing plans."""
    entry_counts = [(manifest.name, len(manifest.entries)) for manifest in deletion.manifests]
    return sorted(run.id for run in deletion.runs), sorted(entry_counts)


def _plan_sweep_deletion(catalog: Catalog, filters: Mapping[str, Any]) -> Deletion:
    manifests_by_name = {manifest.name: manifest for manifest in catalog.manifests}
    sweep_names, selected_members = _select_members(catalog, filters)

    # Entries are compared by identity, because two sweeps can have equal entries.
    selected_entry_ids = {id(member.entry) for member in selected_members}
    retained_sweep_names = {
        member.manifest.name
        for member in catalog.members
        if id(member.entry) not in selected_entry_ids
    }
    changed_manifests = []
    for name in sorted(sweep_names):
        manifest = manifests_by_name[name]
        entries = tuple(entry for entry in manifest.entries if id(entry) not in selected_entry_ids)
        manifests_by_name[name] = replace(
            manifest, entries=entries if name in retained_sweep_names else ()
        )
        changed_manifests.append(manifests_by_name[name])

    updated_catalog = Catalog(catalog.stored_runs, list(manifests_by_name.values()))
    used_ids = find_used_run_ids(updated_catalog)
    selected_ids = {member.run.id for member in selected_members}
    selected_runs = [run for run in updated_catalog.all_runs if run.id in selected_ids]
    return Deletion(
        runs=[run for run in selected_runs if run.id not in used_ids],
        shared_runs=[run for run in selected_runs if run.id in used_ids],
        manifests=changed_manifests,
    )


def _select_members(
    catalog: Catalog, filters: Mapping[str, Any]
) -> tuple[set[str], list[SweepMember]]:
    """Return the names of the sweeps that `filters` affect, and their matching members."""
    if filters.keys() == {"sweep"}:  # This also matches a sweep whose runs were all deleted.
        sweep_names = set(to_list(filters["sweep"]))
        stored_names = {manifest.name for manifest in catalog.manifests}
        if unknown_names := sweep_names - stored_names:
            raise create_unknown_name_error(
                "sweep in these results:", min(unknown_names), stored_names
            )
        members = [member for member in catalog.members if member.manifest.name in sweep_names]
        return sweep_names, members
    matching_runs = set(select_runs([member.run for member in catalog.members], **filters))
    members = [member for member in catalog.members if member.run in matching_runs]
    return {member.manifest.name for member in members}, members
