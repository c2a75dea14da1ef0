"""Execution of runs in the calling process, as long as worker processes would be slower."""

from collections.abc import Generator
from contextlib import closing
from functools import partial
from time import perf_counter

from scorbench.config.sweep import Sweep
from scorbench.evaluation.context import ExecutionContext
from scorbench.evaluation.description_builder import build_description
from scorbench.evaluation.record import Run
from scorbench.evaluation.spec import Spec
from scorbench.execution.attempt import DatasetCache, attempt_run, build_failed_attempt
from scorbench.execution.pickling import can_pickle, register_user_code_by_value
from scorbench.execution.pool import WorkerPool
from scorbench.execution.runner import Runner
from scorbench.fingerprint.dependencies import DependencyChangedError, get_dependencies

# For a shorter sweep, starting the workers would take longer than they save.
MAX_IN_PROCESS_SECONDS = 4


def execute_in_process(sweep: Sweep, runner: Runner, dataset_cache: DatasetCache) -> Generator[Run]:
    """Yield a sweep's runs in completion order, starting in the calling process.

    Once the elapsed plus the estimated time exceeds `MAX_IN_PROCESS_SECONDS`, the remaining runs
    move to worker processes, if there are several cores and the specs can be pickled.

    Args:
        sweep: The prepared sweep.
        runner: The runner that reuses and stores runs.
        dataset_cache: The data set that the preflight has left loaded.
    """
    started_at = perf_counter()
    context = ExecutionContext(get_core_count=lambda: sweep.cores)
    execute_spec = partial(_execute_verified, dataset_cache=dataset_cache, context=context)
    remaining_seconds = sum(spec.preflight.estimated_seconds for spec in sweep.specs)
    can_use_workers = sweep.cores > 1
    with register_user_code_by_value():
        for index, spec in enumerate(sweep.specs):
            total_seconds = perf_counter() - started_at + remaining_seconds
            if can_use_workers and total_seconds > MAX_IN_PROCESS_SECONDS:
                remaining_specs = sweep.specs[index:]
                if len(remaining_specs) > 1 and can_pickle(remaining_specs):
                    dataset_cache.clear()
                    with closing(WorkerPool(remaining_specs, sweep.cores)) as pool:
                        yield from pool.execute_runs(runner)
                    return
                can_use_workers = False
            yield runner.reuse_or_execute(spec, execute_spec)
            remaining_seconds -= spec.preflight.estimated_seconds


def _execute_verified(spec: Spec, dataset_cache: DatasetCache, context: ExecutionContext) -> Run:
    """Execute `spec`, and return a failed run if its code or input files have changed."""
    try:
        with get_dependencies(spec).verify_unchanged():
            return attempt_run(spec, dataset_cache, context).run
    except DependencyChangedError as error:
        return build_failed_attempt(build_description(spec), error).run
