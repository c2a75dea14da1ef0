"""Execution of a sweep's runs as submitit jobs, locally or on a Slurm cluster."""

import pickle
import signal
import sys
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import fields, replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import cloudpickle

from scorbench.config.sweep import Sweep
from scorbench.evaluation.description_builder import build_description
from scorbench.evaluation.error_text import reject_exit
from scorbench.evaluation.record import FAILED, Run
from scorbench.evaluation.spec import Config, Spec
from scorbench.execution.job_monitor import (
    LostJob,
    StateReader,
    read_local_states,
    read_slurm_states,
    wait_for_jobs,
)
from scorbench.execution.launchers import LOG_DIRECTORY, get_launcher_settings, get_max_thread_count
from scorbench.execution.pickling import pickle_by_value, register_user_code_by_value
from scorbench.execution.pool import WorkerPool
from scorbench.execution.runner import Runner
from scorbench.fingerprint.dependencies import GlobalsMismatchError, get_dependencies
from scorbench_models import InputError

if TYPE_CHECKING:
    from submitit import AutoExecutor

MAX_ARRAY_SIZE = 1000  # Slurm's default MaxArraySize is 1,001.
# The launcher settings that are not parameters of submitit's executor.
NON_PARAMETER_KEYS = ("_target_", "submitit_folder", "max_num_timeout")


def execute_as_jobs(sweep: Sweep, runner: Runner) -> Generator[Run]:
    """Yield a sweep's reused and skipped runs, and then each submitted run as its job ends.

    Args:
        sweep: The prepared sweep, with a submitit launcher.
        runner: The runner that reuses and stores runs. It must have a store.

    Raises:
        ChildProcessError: The scheduler rejected the jobs.
    """
    local_specs = []
    job_specs = []
    for spec in sweep.specs:
        if runner.needs_fit(spec):
            job_specs.append(spec)
        else:
            local_specs.append(spec)
    if local_specs:
        yield from _execute_serially(local_specs, runner)
    yield from _submit_jobs(sweep, job_specs, runner)


def _execute_serially(specs: Sequence[Spec], runner: Runner) -> Iterator[Run]:
    with closing(WorkerPool(specs, core_count=1)) as pool:
        yield from pool.execute_runs(runner)


def _submit_jobs(sweep: Sweep, specs: Sequence[Spec], runner: Runner) -> Iterator[Run]:
    """Submit `specs` as job arrays, and yield each run as its job ends.

    Hydra's launcher is not used, as it would pickle all of a sweep's tasks into each task.
    """
    from submitit.core.utils import FailedJobError

    assert runner.store
    results_directory = runner.store.results_directory
    settings = get_launcher_settings(sweep, results_directory)
    read_states: StateReader = read_local_states
    if sweep.launcher == "submitit_slurm":
        cluster_name = settings["additional_parameters"].get("clusters")
        read_states = partial(read_slurm_states, cluster_name=cluster_name)
    # One array at a time, because clusters also limit a user's number of pending jobs.
    for array_specs in batched(specs, MAX_ARRAY_SIZE, strict=False):
        executor = _create_executor(sweep, settings)
        by_value_path = _write_specs_by_value(array_specs, results_directory / LOG_DIRECTORY)
        execute_task = partial(
            _execute_task,
            by_value_path=by_value_path,
            runner=replace(runner, store=None),
            results_directory=results_directory,
            import_paths=list(sys.path),
        )
        try:
            with executor.batch():
                # Each spec is pickled separately, as its imports need the task's `import_paths`.
                # It is compressed, because it lists the hash of every module that it depends on.
                jobs = [
                    executor.submit(execute_task, zlib.compress(cloudpickle.dumps(spec)), index)
                    for index, spec in enumerate(array_specs)
                ]
        except FailedJobError as error:
            message = f"The scheduler rejected the jobs: {str(error).strip()}"
            raise ChildProcessError(message) from error
        for index, outcome in wait_for_jobs(jobs, read_states):
            if isinstance(outcome, LostJob):
                build_failed_run = partial(_build_lost_run, outcome)
                yield runner.reuse_or_execute(array_specs[index], build_failed_run)
            else:
                yield runner.store.attach_artifacts(outcome)
        if by_value_path:
            by_value_path.unlink()


def _write_specs_by_value(specs: Sequence[Spec], directory: Path) -> Path | None:
    """Pickle `specs` with the user's code and globals to a file in `directory`.

    A task loads the file if its own import gives the globals different values.

    Returns:
        The file's path, or None if `specs` depend on no user globals or cannot be pickled.
    """
    if not any(get_dependencies(spec).objects for spec in specs):
        return None
    pickled_specs = pickle_by_value(specs)
    if not pickled_specs:
        return None
    path = directory.absolute() / f"specs-{uuid4().hex}.pkl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickled_specs)
    return path


def _build_lost_run(lost_job: LostJob, spec: Spec) -> Run:
    return Run.from_description(build_description(spec), status=FAILED, reason=lost_job.cause)


def _create_executor(sweep: Sweep, settings: Config) -> AutoExecutor:
    from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
    from submitit import AutoExecutor

    cluster_type = sweep.launcher.removeprefix("submitit_")
    common_keys = {field.name for field in fields(BaseQueueConf)}
    parameters = {
        key if key in common_keys else f"{cluster_type}_{key}": value
        for key, value in settings.items()
        if key not in NON_PARAMETER_KEYS
    }
    parameters["cpus_per_task"] = parameters["cpus_per_task"] or get_max_thread_count(sweep.specs)
    if cluster_type == "slurm":
        # submitit requests a signal before the time limit, and on it terminates a task that has no
        # checkpoint. Slurm may send it a minute early, and sends none if the delay is 0.
        parameters["slurm_signal_delay_s"] = 0
    executor = AutoExecutor(settings["submitit_folder"], cluster_type)
    try:
        executor.update_parameters(**parameters)
    except (NameError, ValueError) as error:
        raise InputError(f"Invalid hydra.launcher setting: {error}") from error
    return executor


def _execute_task(
    compressed_spec: bytes,
    spec_index: int,
    by_value_path: Path | None,
    runner: Runner,
    results_directory: Path,
    import_paths: list[str],
) -> Run:
    """Execute a pickled spec in a submitit job, store the run, and return it without artifacts."""
    import submitit

    # submitit ignores SIGTERM. The task would then outlive its worker and store the signal as the
    # cause of the failure, although only the scheduler knows why it was sent.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # The local executor's signal before the time limit cannot be disabled by a setting.
    if submitit.JobEnvironment().cluster == "local":
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    from scorbench.tracking.store import Store

    sys.path += [directory for directory in import_paths if directory not in sys.path]
    with reject_exit("Cannot import the model"):
        spec = pickle.loads(zlib.decompress(compressed_spec))
    get_dependencies(spec).check_imports()  # Edited code might compute another key for `spec`.
    with ExitStack() as stack:
        try:
            get_dependencies(spec).check_globals()
        except GlobalsMismatchError:
            if by_value_path:
                spec = pickle.loads(by_value_path.read_bytes())[spec_index]
                stack.enter_context(register_user_code_by_value())
        (run,) = _execute_serially([spec], replace(runner, store=Store(results_directory)))
    return replace(run, artifacts={})
