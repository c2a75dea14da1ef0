"""Concurrent execution of runs in worker processes, each of which is managed by one thread."""

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread

from scorbench.evaluation.context import ExecutionContext, ProgressCallback
from scorbench.evaluation.description_builder import build_description
from scorbench.evaluation.record import Run
from scorbench.evaluation.spec import Spec
from scorbench.execution.launchers import get_max_thread_count
from scorbench.execution.runner import Runner
from scorbench.execution.scheduler import ResourceScheduler, sort_longest_first
from scorbench.execution.worker import Worker
from scorbench_models.runtime.memory import get_available_bytes

INTERRUPT_CHECK_SECONDS = 0.2

# Takes a run's title, and returns a context manager that provides its progress callback.
ProgressTracker = Callable[[str], AbstractContextManager[ProgressCallback]]


def ignore_progress(title: str) -> AbstractContextManager[ProgressCallback]:
    """Return a context manager with a no-op progress callback: the default `ProgressTracker`.

    Args:
        title: The run's title, which is unused.
    """
    return nullcontext(lambda _: None)


class WorkerPool:
    """The worker processes of a sweep. They start immediately, while the store is being opened.

    Args:
        specs: The runs to execute, with their cost estimates.
        core_count: The maximum number of concurrent runs.
    """

    def __init__(self, specs: Sequence[Spec], core_count: int) -> None:
        memory_bytes = get_available_bytes()
        estimated_byte_counts = [
            spec.preflight.estimated_bytes for spec in specs if not spec.preflight.skip_reason
        ]
        max_workers_in_memory = memory_bytes // max(min(estimated_byte_counts, default=0), 1)
        worker_count = max(1, min(core_count, len(estimated_byte_counts), max_workers_in_memory))
        self._specs = sort_longest_first(specs) if worker_count > 1 else list(specs)
        self._scheduler = ResourceScheduler(core_count, memory_bytes, len(specs), worker_count)
        thread_count = get_max_thread_count(specs)
        self._workers = [Worker(thread_count) for _ in range(worker_count)]

    def close(self) -> None:
        """Terminate all worker processes."""
        for worker in self._workers:
            worker.close()

    def execute_runs(
        self, runner: Runner, track_progress: ProgressTracker = ignore_progress
    ) -> Generator[Run]:
        """Yield the runs in completion order.

        Args:
            runner: The runner that reuses and stores runs.
            track_progress: Provides the progress callback of each executed run.
        """
        pending_specs = iter(self._specs)
        outcomes: SimpleQueue[Run | BaseException] = SimpleQueue()

        def process_specs(worker: Worker) -> None:
            execute_spec = partial(self._execute_spec, worker, track_progress)
            try:
                with closing(worker):
                    for spec in pending_specs:
                        outcomes.put(runner.reuse_or_execute(spec, execute_spec))
                        self._scheduler.record_completion()
            except BaseException as error:
                outcomes.put(error)

        try:
            for worker in self._workers:
                # A daemon thread, so that Ctrl-C does not wait for a lock that another sweep holds.
                Thread(target=process_specs, args=[worker], daemon=True).start()
            for _ in self._specs:
                outcome = _wait_for_item(outcomes)
                if isinstance(outcome, BaseException):
                    raise outcome
                yield outcome
        finally:
            for _ in pending_specs:  # Drain the iterator, so that no thread starts another run.
                pass

    def _execute_spec(
        self,
        worker: Worker,
        track_progress: ProgressTracker,
        spec: Spec,
        is_exclusive: bool = False,
    ) -> Run:
        with (
            self._scheduler.reserve_memory(spec, worker.terminate_process, is_exclusive),
            track_progress(build_description(spec).title) as report_progress,
        ):
            get_core_count = partial(self._scheduler.get_core_count, spec)
            attempt = worker.execute(spec, ExecutionContext(report_progress, get_core_count))
        # Memory estimates can be too low, and a run that succeeds in a serial sweep must not fail.
        if attempt.is_out_of_memory and not is_exclusive and len(self._workers) > 1:
            return self._execute_spec(worker, track_progress, spec, is_exclusive=True)
        return attempt.run


def _wait_for_item[Item](queue: SimpleQueue[Item]) -> Item:
    """Return the next item of `queue`, and let Ctrl-C interrupt the wait.

    Polars, which MLflow imports if it is installed, makes the system resume a wait after SIGINT,
    so Python would raise `KeyboardInterrupt` only once an item had arrived.
    """
    while True:
        with suppress(Empty):
            return queue.get(timeout=INTERRUPT_CHECK_SECONDS)
