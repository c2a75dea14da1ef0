"""Scheduling of a sweep's runs on this machine's cores and memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Condition, Lock
from typing import NamedTuple

from scorbench.evaluation.spec import Spec

# Shorter runs are grouped by data set, so that a worker loads each data set only once.
LONG_RUN_SECONDS = 10


def sort_longest_first(specs: Sequence[Spec]) -> list[Spec]:
    """Return `specs` in execution order, with long runs first to minimize idle cores.

    Args:
        specs: The specs, with estimated durations.
    """
    sources = dict.fromkeys(spec.source for spec in specs)
    source_indices = {source: index for index, source in enumerate(sources)}

    def get_sort_key(spec: Spec) -> tuple[float, int, float]:
        seconds = spec.preflight.estimated_seconds
        return -max(seconds, LONG_RUN_SECONDS), source_indices[spec.source], -seconds

    return sorted(specs, key=get_sort_key)


class _Reservation(NamedTuple):
    estimated_seconds: float
    byte_count: int


class ResourceScheduler:
    """A thread-safe scheduler that admits runs by estimated memory, and allocates idle cores.

    Args:
        core_count: The number of cores, divided by `threads` if the user has set it.
        memory_bytes: The memory that all runs together may use.
        run_count: The number of runs in the sweep.
        worker_count: The number of worker processes.
    """

    def __init__(
        self, core_count: int, memory_bytes: int, run_count: int, worker_count: int
    ) -> None:
        self._core_count = core_count
        self._memory_bytes = memory_bytes
        self._unfinished_run_count = run_count
        self._worker_count = worker_count
        self._reservations: dict[int, _Reservation] = {}  # Keyed by `id(spec)`.
        self._admission_lock = Lock()
        self._condition = Condition()
        self._has_waiting_run = False

    @contextmanager
    def reserve_memory(
        self, spec: Spec, before_waiting: Callable[[], None], is_exclusive: bool = False
    ) -> Iterator[None]:
        """Wait until a run's estimated memory is free, and reserve it for the block.

        A run whose estimate exceeds the total is admitted alone, and may raise `TooLarge`.

        Args:
            spec: The run to admit.
            before_waiting: Called if the run must wait, to release its worker's memory meanwhile.
            is_exclusive: Whether to reserve all the memory, so that no other run is concurrent.
        """
        required_bytes = self._memory_bytes
        if not is_exclusive:
            required_bytes = min(spec.preflight.estimated_bytes, self._memory_bytes)

        def has_enough_memory() -> bool:
            reservations = self._reservations.values()
            reserved_bytes = sum(reservation.byte_count for reservation in reservations)
            return required_bytes + reserved_bytes <= self._memory_bytes

        with self._condition:
            must_wait = self._has_waiting_run or not has_enough_memory()
        if must_wait:
            before_waiting()
        # Runs are admitted one at a time, or small runs could starve a large one.
        with self._admission_lock, self._condition:
            self._has_waiting_run = True  # Other threads see this only during the wait.
            self._condition.wait_for(has_enough_memory)
            self._has_waiting_run = False
            reservation = _Reservation(spec.preflight.estimated_seconds, required_bytes)
            self._reservations[id(spec)] = reservation
        try:
            yield
        finally:
            with self._condition:
                del self._reservations[id(spec)]
                self._condition.notify_all()

    def record_completion(self) -> None:
        """Count one run as completed, whether it was executed, reused or skipped."""
        with self._condition:
            self._unfinished_run_count -= 1

    def get_core_count(self, spec: Spec) -> int:
        """Return 1 plus a share of the idle cores, in proportion to the estimated duration.

        Args:
            spec: A run that is currently admitted.
        """
        with self._condition:
            reservations = self._reservations.values()
            total_seconds = sum(reservation.estimated_seconds for reservation in reservations)
            if self._has_waiting_run:
                busy_core_count = len(reservations)
            else:
                busy_core_count = min(self._unfinished_run_count, self._worker_count)
        duration_share = spec.preflight.estimated_seconds / total_seconds if total_seconds else 0
        return 1 + int((self._core_count - busy_core_count) * duration_share)
