"""Execution of a planned sweep, shared by the command line and `compare`."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from time import time_ns

from scorbench.analysis.sweep_runs import SweepMember, create_member, restrict_measurements
from scorbench.config.sweep import Sweep
from scorbench.evaluation.manifest import Manifest
from scorbench.evaluation.record import Run
from scorbench.execution.attempt import DatasetCache
from scorbench.execution.in_process import execute_in_process
from scorbench.execution.job_submission import execute_as_jobs
from scorbench.execution.launchers import allocate_cores, has_submitit_launcher
from scorbench.execution.manifests import build_manifest
from scorbench.execution.pickling import prefer_user_code_by_value
from scorbench.execution.pool import ProgressTracker, WorkerPool, ignore_progress
from scorbench.execution.preflight import deduplicate_specs, prepare_specs
from scorbench.execution.runner import Runner
from scorbench.fingerprint.versions import VersionResolver


@dataclass(frozen=True)
class SweepListener:
    """The callbacks that observe a sweep.

    Attributes:
        on_note: Receives each note on the configuration and the data, before the first run.
        on_run_end: Receives each run as it ends, with only the measurements that were requested.
        track_progress: Provides the progress callback of each run that a worker executes.
    """

    on_note: Callable[[str], None] = lambda _: None
    on_run_end: Callable[[Run], object] = lambda _: None
    track_progress: ProgressTracker = ignore_progress


def run_sweep(
    sweep: Sweep,
    command: str,
    config_directory: Path | None,
    results_directory: Path | None,
    listener: SweepListener,
    isolate_runs: bool,
) -> list[SweepMember]:
    """Execute or reuse every run of a sweep, and record the sweep's manifest.

    Args:
        sweep: The planned sweep.
        command: The command line or the `compare` call, as text.
        config_directory: The directory of the user's configs, if any.
        results_directory: The directory of the store, or None to store nothing.
        listener: The callbacks that observe the sweep.
        isolate_runs: Whether every run must execute outside the calling process.

    Returns:
        The sweep's members, in the order of its specs.

    Raises:
        InputError: The launcher or a spec is invalid for this host or the data.
    """
    sweep = allocate_cores(sweep, is_stored=results_directory is not None)
    for note in sweep.notes:
        listener.on_note(note)
    dataset_cache: DatasetCache = {}
    specs = prepare_specs(sweep, listener.on_note, dataset_cache)
    if results_directory:
        specs = map(VersionResolver().attach_versions, specs)
    sweep = replace(sweep, specs=deduplicate_specs(specs))
    manifest = build_manifest(sweep, command, config_directory)
    entries_by_key = {entry.key: entry for entry in manifest.entries}
    runs_by_key: dict[str, Run] = {}
    needs_workers = isolate_runs or any(spec.time_limit for spec in sweep.specs)
    with ExitStack() as stack:
        if not isolate_runs:
            stack.enter_context(prefer_user_code_by_value(sweep.specs))
        pool = None
        if needs_workers and not has_submitit_launcher(sweep):
            dataset_cache.clear()
            # The workers start before the store is opened, so that their imports overlap.
            pool = stack.enter_context(closing(WorkerPool(sweep.specs, sweep.cores)))
        runner = _start_sweep(manifest, results_directory, sweep.rerun)
        if pool:
            completed_runs = pool.execute_runs(runner, listener.track_progress)
        elif has_submitit_launcher(sweep):
            completed_runs = execute_as_jobs(sweep, runner)
        else:
            completed_runs = execute_in_process(sweep, runner, dataset_cache)
        for run in stack.enter_context(closing(completed_runs)):
            entry = replace(entries_by_key[run.key], run_id=run.id)
            entries_by_key[run.key] = entry
            runs_by_key[run.key] = run
            member = create_member(manifest, entry, run)
            listener.on_run_end(restrict_measurements(member.run, entry.measurements))
    manifest = replace(manifest, entries=tuple(entries_by_key.values()), executed_at=time_ns())
    members = [
        create_member(manifest, entry, runs_by_key[entry.key], spec)
        for entry, spec in zip(manifest.entries, sweep.specs, strict=True)
    ]
    if runner.store:
        from scorbench.tracking.sweeps import record_sweep_end

        record_sweep_end(runner.store, members)
    return members


def _start_sweep(manifest: Manifest, results_directory: Path | None, rerun: bool) -> Runner:
    """Store `manifest` in `results_directory`, and return the sweep's runner.

    If `results_directory` is None, nothing is stored and MLflow is not imported.
    """
    if not results_directory:
        return Runner(None, rerun)
    from scorbench.tracking.store import Store
    from scorbench.tracking.sweeps import record_sweep_start

    store = Store(results_directory, create=True)
    record_sweep_start(store, manifest)
    return Runner(store, rerun)
