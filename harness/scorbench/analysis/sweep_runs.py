"""The resolution of sweep manifests to runs, restricted to the measurements that they requested."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING

from scorbench.analysis.variations import group_by
from scorbench.evaluation.manifest import Manifest, ManifestEntry
from scorbench.evaluation.measurements import Measurements
from scorbench.evaluation.membership import SweepMembership
from scorbench.evaluation.metrics import NEW_USER_PREFIX
from scorbench.evaluation.record import FINISHED, Run
from scorbench.evaluation.supersession import select_current_runs

if TYPE_CHECKING:
    from scorbench.evaluation.spec import Spec

# Regular expressions for the metrics that each extra adds to a run, besides those with a cutoff.
EXTRA_METRIC_PATTERNS = {
    "top_n": "list_users|test_users|top_n_seconds|list_fit_seconds|new_users/count",
    "annotations": "annotation_seconds|(users|items|noisy_users)/.+",
}


@dataclass(frozen=True)
class SweepMember:
    """The membership of one run in one sweep.

    Attributes:
        manifest: The manifest of the sweep.
        entry: The manifest's reference to the run.
        run: The run with all its measurements, and with only this sweep in its `membership`.
        spec: The spec with its model and data objects, if this process executed the sweep.
    """

    manifest: Manifest
    entry: ManifestEntry
    run: Run
    spec: Spec | None = None


def create_member(
    manifest: Manifest, entry: ManifestEntry, run: Run, spec: Spec | None = None
) -> SweepMember:
    """Create a member whose `run.membership` contains only `manifest` and `entry.experiment`.

    Args:
        manifest: The manifest of the sweep.
        entry: The entry of `manifest` that refers to `run`.
        run: The run that the sweep executed or reused.
        spec: The spec of the run, if this process executed the sweep.
    """
    member_run = replace(
        run,
        membership=SweepMembership(
            sweeps={manifest.name: manifest.command},
            experiments={entry.experiment: manifest.command} if entry.experiment else {},
        ),
        used_at=max(run.used_at, manifest.executed_at),
    )
    return SweepMember(manifest, entry, member_run, spec)


@dataclass(frozen=True)
class Catalog:
    """A snapshot of the runs and sweeps in a store.

    Attributes:
        stored_runs: Every completely written run, including superseded ones, oldest first.
        manifests: The manifest of every sweep, oldest first.
    """

    stored_runs: Sequence[Run]
    manifests: Sequence[Manifest]

    @cached_property
    def members(self) -> list[SweepMember]:
        """The members of all sweeps. A manifest entry without a stored run has no member."""
        runs_by_id = {run.id: run for run in self.stored_runs}
        finished_runs_by_key = defaultdict(list)
        for run in self.stored_runs:
            if run.status == FINISHED:
                finished_runs_by_key[run.key].append(run)

        def resolve_entry(entry: ManifestEntry) -> Run | None:
            if entry.run_id in runs_by_id:
                return runs_by_id[entry.run_id]
            # Take the oldest match, so that storing further runs does not change the result.
            for run in finished_runs_by_key[entry.key]:
                if run.measurements.is_superset_of(entry.measurements):
                    return run
            return None

        members = []
        for manifest in self.manifests:
            for entry in manifest.entries:
                if resolved_run := resolve_entry(entry):
                    members.append(create_member(manifest, entry, resolved_run))
        return members

    @cached_property
    def all_runs(self) -> list[Run]:
        """All `stored_runs`, each with a `membership` that lists the sweeps that reference it."""
        member_groups = group_by(self.members, lambda member: member.run.id)
        used_runs_by_id = {group[0].run.id: _merge_memberships(group) for group in member_groups}
        return [
            used_runs_by_id.get(run.id) or replace(run, membership=SweepMembership())
            for run in self.stored_runs
        ]

    @property
    def current_runs(self) -> list[Run]:
        """The most recently used run of each configuration, oldest first."""
        return select_current_runs(self.all_runs)


def merge_members(members: Iterable[SweepMember]) -> list[Run]:
    """Return each run of `members` once, with only the measurements that its sweeps requested.

    Where several sweeps have different runs of one configuration, the newest run is returned.

    Args:
        members: Members of one or more sweeps.
    """
    runs = []
    for group in group_by(members, lambda member: member.run.id or member.run.key):
        measurements = reduce(Measurements.merge, (member.entry.measurements for member in group))
        runs.append(restrict_measurements(_merge_memberships(group), measurements))
    sweep_names = {name for run in runs for name in run.membership.sweeps}
    return select_current_runs(runs) if len(sweep_names) > 1 else runs


def get_common_objective(members: Iterable[SweepMember]) -> str | None:
    """Return the objective that all sweeps of `members` share, or None if there is none.

    Args:
        members: Members of one or more sweeps.
    """
    objectives = {member.manifest.objective for member in members}
    if len(objectives) != 1:
        return None
    return objectives.pop() or None


def restrict_measurements(run: Run, requested_measurements: Measurements) -> Run:
    """Return `run` without the metrics that were measured only for other sweeps.

    Args:
        run: A run with all its measurements.
        requested_measurements: The measurements to keep.
    """
    unrequested_extras = set(run.extras) - requested_measurements.extras
    unrequested_cutoffs = set(run.cutoffs) - requested_measurements.cutoffs
    unrequested_names = (
        run.extra_code_hashes.keys() - requested_measurements.extra_code_hashes.keys()
    )
    patterns = [
        *(EXTRA_METRIC_PATTERNS[extra] for extra in unrequested_extras),
        *(rf"({NEW_USER_PREFIX})?\w+_at_{cutoff}(_by_.+)?" for cutoff in unrequested_cutoffs),
        *(rf"({NEW_USER_PREFIX})?{name}(_at_\d+(_by_.+)?)?" for name in unrequested_names),
    ]
    if not patterns:
        return run
    is_unrequested = re.compile("|".join(patterns)).fullmatch
    return replace(
        run,
        extras=[extra for extra in run.extras if extra not in unrequested_extras],
        cutoffs=[cutoff for cutoff in run.cutoffs if cutoff not in unrequested_cutoffs],
        extra_code_hashes={
            name: code_hash
            for name, code_hash in run.extra_code_hashes.items()
            if name not in unrequested_names
        },
        metrics={name: value for name, value in run.metrics.items() if not is_unrequested(name)},
        metric_definitions={
            name: definition
            for name, definition in run.metric_definitions.items()
            if not is_unrequested(name)
        },
        # All remarks concern the top-N evaluation.
        remarks=[] if "top_n" in unrequested_extras else run.remarks,
    )


def _merge_memberships(members: Sequence[SweepMember]) -> Run:
    """Return the run that all `members` reference, with the union of their memberships."""
    sweeps: dict[str, str] = {}
    experiments: dict[str, str] = {}
    for member in members:
        sweeps |= member.run.membership.sweeps
        experiments |= member.run.membership.experiments
    used_at = max(member.run.used_at for member in members)
    return replace(members[0].run, membership=SweepMembership(sweeps, experiments), used_at=used_at)
