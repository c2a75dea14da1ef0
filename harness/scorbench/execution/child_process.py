"""A child process that executes calls sequentially, and never outlives its parent.

Any subprocess that a call starts is killed with it.
"""

import ctypes
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing.process import BaseProcess
from typing import Any

import cloudpickle
from loky import ProcessPoolExecutor
from loky.backend.context import LokyContext
from loky.backend.process import LokyProcess
from tqdm import tqdm

from scorbench.execution.garbage_collection import raise_gc_threshold
from scorbench.execution.subprocess_reaper import start_reaper
from scorbench.fingerprint import import_log  # noqa: F401  (records the child's later imports)

CHILD_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # The memory growth in bytes at which loky replaces a process. Imports exceed loky's default.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e9",
}
PR_SET_PDEATHSIG = 1


class ChildProcess:
    """A loky executor with one process, because a crash fails every pending call of an executor.

    loky can pickle classes that were defined in a notebook, and replaces a process that leaks.

    Args:
        thread_count: The size of the process's Numba and OpenMP thread pools.
        initializer: The function that each new process calls first.
        *initializer_arguments: The arguments of `initializer`.
    """

    def __init__(
        self, thread_count: int, initializer: Callable[..., object], *initializer_arguments: Any
    ) -> None:
        thread_variables = {f"{name}_NUM_THREADS": str(thread_count) for name in ("NUMBA", "OMP")}
        warnings.filterwarnings("ignore", "A worker was restarted", module="loky")
        self._context = _RecordingContext()
        self._executor = ProcessPoolExecutor(
            max_workers=1,
            context=self._context,
            initializer=_initialize_child,
            # `initializer` is pickled separately, so that its imports follow the child's setup.
            initargs=[os.getpid(), cloudpickle.dumps(initializer), initializer_arguments],
            env=thread_variables | CHILD_ENVIRONMENT,
        )

    @property
    def exit_code(self) -> int | None:
        """The exit code, the negated number of the fatal signal, or None while it is alive."""
        process = self._context.latest_process
        return process.exitcode if process else None

    def submit[Result](self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Schedule `function`. The first call starts a process that exits with the calling thread.

        Args:
            function: The function to call in the child process.
            *arguments: Its arguments.
        """
        # The child inherits the signal mask, so only the parent ever handles Ctrl-C.
        original_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return self._executor.submit(function, *arguments)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, original_mask)

    def close(self) -> None:
        """Kill the process, and wait until it has exited."""
        self._executor.shutdown(kill_workers=True)


class _RecordingContext(LokyContext):  # type: ignore[misc]
    """A process factory that exposes its latest process, as loky's errors have no exit code."""

    latest_process: BaseProcess | None = None

    def Process(self, *arguments: Any, **options: Any) -> BaseProcess:
        """Create a `LokyProcess` as `latest_process`. `multiprocessing` requires this name."""
        process = LokyProcess(*arguments, **options)
        self.latest_process = process
        return process


def _initialize_child(
    parent_process_id: int, pickled_initializer: bytes, arguments: tuple[Any, ...]
) -> None:
    if sys.platform == "linux":
        # A long fit must not outlive a sweep that was killed.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent_process_id:
        os._exit(1)
    start_reaper()
    tqdm.set_lock(threading.RLock())  # The default is a semaphore, which a killed process leaks.
    raise_gc_threshold()
    initializer = pickle.loads(pickled_initializer)
    initializer(*arguments)
