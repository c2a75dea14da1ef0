"""Validation of Hydra's launcher settings, and the number of workers that they imply."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from loky import cpu_count

from scorbench.config.composition import to_container
from scorbench.config.sweep import Sweep
from scorbench.evaluation.spec import Config, Spec
from scorbench_models import InputError
from scorbench_models.base.option_validation import InvalidOptionError
from scorbench_models.runtime.errors import create_unknown_name_error

LAUNCHERS = ("basic", "joblib", "submitit_local", "submitit_slurm")
SLURM_COMMANDS = ("sbatch", "srun", "squeue")
LOG_DIRECTORY = "launcher"  # Relative to the results directory.


def allocate_cores(sweep: Sweep, is_stored: bool) -> Sweep:
    """Validate a sweep's launcher, and limit its concurrency to the available cores.

    Args:
        sweep: The planned sweep.
        is_stored: Whether the sweep has a results directory.

    Returns:
        The sweep with `cores` set to the number of concurrent runs, and with `threads` lowered if
        they would oversubscribe the cores. A Slurm sweep is returned unchanged.

    Raises:
        InputError: The launcher is unknown, misconfigured or unavailable on this host.
    """
    if sweep.launcher not in LAUNCHERS:
        raise create_unknown_name_error("launcher", sweep.launcher, LAUNCHERS)
    if has_submitit_launcher(sweep) and not is_stored:
        raise InputError(
            f"The launcher {sweep.launcher} requires a directory for its logs and locks, "
            "but results is None. Set results to a directory."
        )
    if sweep.launcher == "submitit_slurm":
        _validate_slurm_environment()
        return sweep
    core_count = sweep.cores or cpu_count()
    thread_count = get_max_thread_count(sweep.specs)
    process_count = _compute_process_count(sweep, core_count, thread_count)
    max_thread_count = max(1, core_count // process_count)
    if thread_count <= max_thread_count:
        return replace(sweep, cores=process_count)

    def limit_threads(specs: list[Spec]) -> list[Spec]:
        return [replace(spec, threads=min(spec.threads, max_thread_count)) for spec in specs]

    note = (
        f"threads is reduced from {thread_count} to {max_thread_count}: "
        f"{process_count} process(es) share {core_count} core(s)."
    )
    return replace(
        sweep,
        cores=process_count,
        specs=limit_threads(sweep.specs),
        plan_baseline=lambda name: limit_threads(sweep.plan_baseline(name)),
        notes=[*sweep.notes, note],
    )


def has_submitit_launcher(sweep: Sweep) -> bool:
    """Return whether each run of a sweep is submitted as a separate submitit job.

    Args:
        sweep: The planned sweep.
    """
    return sweep.launcher in ("submitit_local", "submitit_slurm")


def get_launcher_settings(sweep: Sweep, results_directory: Path) -> Config:
    """Return the values under `hydra.launcher`, with interpolations resolved.

    Args:
        sweep: The planned sweep.
        results_directory: The directory under which the launcher writes its logs.
    """
    sweep.hydra.sweep.dir = str(results_directory / LOG_DIRECTORY).replace("${", r"\${")
    return to_container(sweep.hydra.launcher)


def get_max_thread_count(specs: Sequence[Spec]) -> int:
    """Return the largest `threads` of any spec, and at least 1.

    Args:
        specs: The specs of a sweep.
    """
    return max((spec.threads for spec in specs), default=0) or 1


def _compute_process_count(sweep: Sweep, core_count: int, thread_count: int) -> int:
    """Return `n_jobs` if it is positive, or else the usable cores divided by `thread_count`.

    As in joblib, `n_jobs=-1` uses all of `core_count`, and -2 all but one.
    """
    job_count = sweep.hydra.launcher.n_jobs if sweep.launcher == "joblib" else -1
    if job_count == 0:
        expected = "a number of processes, or -1 for all cores"
        raise InvalidOptionError("hydra.launcher.n_jobs", expected, job_count)
    if job_count > 0:
        return job_count
    return max(1, (core_count + 1 + job_count) // thread_count)


def _validate_slurm_environment() -> None:
    from scorbench.tracking.location import get_configured_tracking_uri, is_shared_store

    if not is_shared_store(get_configured_tracking_uri()):
        raise InputError(
            "submitit_slurm requires an MLflow server: set MLFLOW_TRACKING_URI to its URL. "
            "Concurrent writes from several machines can corrupt a SQLite database."
        )
    missing_commands = [command for command in SLURM_COMMANDS if not shutil.which(command)]
    if missing_commands:
        raise InputError(
            f"submitit_slurm requires commands missing from PATH: {', '.join(missing_commands)}. "
            "Start the sweep on the cluster's login node."
        )
