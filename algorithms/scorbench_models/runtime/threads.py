"""A thread pool for kernels that release the GIL, and the partitioning of their work."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, reduce
from operator import iadd
from typing import Any, Self

from threadpoolctl import ThreadpoolController

DEFAULT_BLOCK_SIZE = 768
MAX_BLOCK_COUNT = 64


def split_evenly(row_count: int, block_size: int = DEFAULT_BLOCK_SIZE) -> list[slice]:
    """Split `range(row_count)` into at most `MAX_BLOCK_COUNT` slices of nearly equal length.

    The slices do not depend on the thread count, so neither does the rounding of a sum over them.

    Args:
        row_count: The number of rows.
        block_size: The maximum length of a slice, unless that would require too many slices.
    """
    block_count = min(-(-row_count // block_size), MAX_BLOCK_COUNT)
    return [
        slice(row_count * index // block_count, row_count * (index + 1) // block_count)
        for index in range(block_count)
    ]


def split_into_chunks(row_count: int, chunk_size: int) -> list[slice]:
    """Split `range(row_count)` into slices of a fixed length, to bound the memory used by each.

    Args:
        row_count: The number of rows.
        chunk_size: The length of each slice. The last slice may extend beyond `row_count`.
    """
    return [slice(start, start + chunk_size) for start in range(0, row_count, chunk_size)]


def limit_blas_threads() -> AbstractContextManager:
    """Return a context manager that limits BLAS to one thread.

    Multithreaded BLAS changes the summation order, so results would depend on `threads`.
    """
    return _get_threadpool_controller().limit(limits=1, user_api="blas")


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    """Return a cached controller: scanning the loaded libraries costs as much as a top-N query."""
    import scipy.linalg  # noqa: F401 (It loads the BLAS library that the kernels call.)

    return ThreadpoolController()


class ThreadPool:
    """A context manager that runs tasks on the calling thread and on background threads.

    A task may itself submit tasks to the pool. These run on whichever threads are idle.

    Args:
        size: The maximum number of threads, including the calling thread.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._executor = ThreadPoolExecutor(max(size - 1, 1))  # It starts threads on demand.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown()

    def run_workers(self, worker: Callable[[], object], max_workers: int) -> None:
        """Run `worker` concurrently on several threads, and wait for it to finish.

        Args:
            worker: A function that consumes tasks from a shared queue until that is empty.
            max_workers: The maximum number of threads to use.
        """
        futures = [self._executor.submit(worker) for _ in range(min(self.size, max_workers) - 1)]
        worker()
        for future in futures:
            # The queue is now empty, so a worker that has not started is cancelled.
            if not future.cancel():
                future.result()

    def run_tasks(self, task: Callable[[int], object], task_count: int) -> None:
        """Call `task` once for each index in `range(task_count)`, in any order.

        Args:
            task: A function of the task index.
            task_count: The number of tasks.
        """
        if task_count == 1:
            task(0)
            return
        pending_indices = iter(range(task_count))

        def run_pending_tasks() -> None:
            try:
                for index in pending_indices:
                    task(index)
            finally:
                # Drain the iterator, so that other threads stop after an exception or Ctrl-C.
                deque(pending_indices, maxlen=0)

        self.run_workers(run_pending_tasks, task_count)

    def map[Task, Result](
        self, function: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> list[Result]:
        """Apply `function` to each task, and return the results in the order of `tasks`.

        Args:
            function: The function to apply.
            tasks: Its arguments. The tasks start in this order.
        """
        results: list[Any] = [None] * len(tasks)

        def run_task(index: int) -> None:
            results[index] = function(tasks[index])

        self.run_tasks(run_task, len(tasks))
        return results

    def map_sum[Task](self, function: Callable[[Task], Any], tasks: Sequence[Task]) -> Any:
        """Apply `function` to each task, and return the sum of the results.

        Args:
            function: The function to apply. Its first result is the accumulator, and is modified.
            tasks: Its arguments. The results are added in this order, for reproducibility.
        """
        return reduce(iadd, self.map(function, tasks))
