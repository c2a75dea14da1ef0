"""A long-lived worker process, which confines a crash or a timeout to one run."""

import gc
import pickle
import signal
from dataclasses import replace
from enum import Enum, auto
from multiprocessing.connection import Connection, Pipe
from threading import Lock

from loky import BrokenProcessPool, cpu_count
from loky.process_executor import TerminatedWorkerError

from scorbench.evaluation.context import ExecutionContext
from scorbench.evaluation.description import RunDescription
from scorbench.evaluation.description_builder import build_description
from scorbench.evaluation.record import FAILED, Run
from scorbench.evaluation.spec import Spec
from scorbench.execution.attempt import Attempt, DatasetCache, attempt_run, build_failed_attempt
from scorbench.execution.child_process import ChildProcess
from scorbench.execution.pickling import pickle_by_value, pickle_specs
from scorbench.fingerprint.dependencies import (
    Dependencies,
    DependencyChangedError,
    GlobalsMismatchError,
    get_dependencies,
)


class _ControlMessage(Enum):
    """A message to the parent process. Any other message is progress text."""

    CORE_COUNT_REQUEST = auto()
    RUN_ENDED = auto()


# The state of the worker process.
_dataset_cache: DatasetCache = {}
_context: ExecutionContext


class Worker:
    """The parent's handle on a worker process.

    The process starts immediately, and restarts for the next run after it has exited.

    Args:
        thread_count: The size of the process's Numba and OpenMP thread pools.
    """

    def __init__(self, thread_count: int) -> None:
        self._thread_count = thread_count
        self._lock = Lock()
        self._is_closed = False
        self._parent_connection, self._child_connection = Pipe()
        self._process: ChildProcess | None = None
        # The first call starts the process. On one core, preloading would only delay the parent.
        self._ensure_process().submit(_preload_numba if cpu_count() > 1 else _do_nothing)

    def execute(self, spec: Spec, context: ExecutionContext) -> Attempt:
        """Execute a run, in a new process if the current one has imported outdated code.

        Args:
            spec: The prepared spec.
            context: The callbacks for progress and for the core count. They run in this process.
        """
        try:
            return self._send_spec(spec, context)
        except DependencyChangedError as error:
            if not error.is_retryable:
                return build_failed_attempt(build_description(spec), error)
        self.terminate_process()
        try:
            return self._send_spec(spec, context)
        except DependencyChangedError as error:
            self.terminate_process()
            return build_failed_attempt(build_description(spec), error)

    def terminate_process(self) -> None:
        """Kill the process to free its memory. The next run starts a new one."""
        with self._lock:
            if self._process:
                self._process.close()
            self._process = None

    def close(self) -> None:
        """Kill the process, and reject any further run."""
        self._is_closed = True
        self.terminate_process()

    def _send_spec(self, spec: Spec, context: ExecutionContext) -> Attempt:
        """Execute `spec` with user code pickled by reference, or by value if its globals differ."""
        dependencies = get_dependencies(spec)
        # Pickled separately from the call, so that an import error becomes the run's failure.
        pickled_by_reference = pickle_specs([spec])
        try:
            return self._submit_attempt(spec, pickled_by_reference, dependencies, context)
        except GlobalsMismatchError:
            # An unpicklable global, such as a connection, differs in every process.
            pickled_specs = pickle_by_value([spec]) or pickled_by_reference
            dependencies = replace(dependencies, objects={})
            return self._submit_attempt(spec, pickled_specs, dependencies, context)

    def _submit_attempt(
        self,
        spec: Spec,
        pickled_specs: bytes,
        dependencies: Dependencies,
        context: ExecutionContext,
    ) -> Attempt:
        process = self._ensure_process()
        description = build_description(spec)
        try:
            future = process.submit(_attempt_in_worker, pickled_specs, dependencies, description)
            future.add_done_callback(
                lambda _: self._child_connection.send(_ControlMessage.RUN_ENDED)
            )
            self._handle_messages(context)
            return future.result()
        except BrokenProcessPool as error:
            self.terminate_process()
            # The old pipe may contain a reply that the process did not read.
            self._parent_connection, self._child_connection = Pipe()
            # After any other error, such as a failure to unpickle, loky has killed the process.
            exit_code = process.exit_code if isinstance(error, TerminatedWorkerError) else None
            reason = _describe_crash(exit_code, error, spec.time_limit)
            failed_run = Run.from_description(description, status=FAILED, reason=reason)
            return Attempt(failed_run, is_out_of_memory=exit_code == -signal.SIGKILL)

    def _handle_messages(self, context: ExecutionContext) -> None:
        """Forward the process's requests and progress to `context`, until its run has ended."""
        while (message := self._parent_connection.recv()) is not _ControlMessage.RUN_ENDED:
            if message is _ControlMessage.CORE_COUNT_REQUEST:
                self._parent_connection.send(context.get_core_count())
            else:
                context.report_progress(message)

    def _ensure_process(self) -> ChildProcess:
        with self._lock:
            if self._is_closed:
                raise RuntimeError(
                    "Cannot execute a run: the worker was closed when its sweep stopped."
                )
            if not self._process:
                self._process = ChildProcess(
                    self._thread_count, _connect_to_parent, self._child_connection
                )
            return self._process


def _describe_crash(exit_code: int | None, error: BrokenProcessPool, time_limit: float) -> str:
    if exit_code is None:
        cause = str(error.__cause__ or error).strip().splitlines()[-1]
        return f"The worker process terminated unexpectedly: {cause}"
    if exit_code == -signal.SIGALRM:
        return f"The run exceeded its time limit of {time_limit:g} s."
    if exit_code == -signal.SIGKILL:
        return "The worker process was killed by SIGKILL, probably because it ran out of memory."
    if -exit_code in signal.Signals:
        return f"The worker process was terminated by signal {signal.Signals(-exit_code).name}."
    return f"The worker process terminated with exit code {exit_code}."


def _connect_to_parent(connection: Connection) -> None:
    def request_core_count() -> int:
        connection.send(_ControlMessage.CORE_COUNT_REQUEST)
        return connection.recv()

    global _context
    _context = ExecutionContext(connection.send, request_core_count)


def _preload_numba() -> None:
    """Initialize Numba, which most models use, while the parent opens its store."""
    from numba import njit

    njit(lambda number: number)(0)
    gc.freeze()  # loky collects garbage after each run, and need not scan the imported modules.


def _do_nothing() -> None:
    pass


def _attempt_in_worker(
    pickled_specs: bytes, dependencies: Dependencies, description: RunDescription
) -> Attempt:
    try:
        with dependencies.verify_unchanged():
            (spec,) = pickle.loads(pickled_specs)
            dependencies.check_imports()  # Before a fit whose result would be discarded.
            dependencies.check_globals()
            return attempt_run(spec, _dataset_cache, _context)
    except DependencyChangedError, GlobalsMismatchError:
        raise
    except BaseException as error:  # A worker blocks SIGINT, so the model has raised this.
        return build_failed_attempt(description, error)
