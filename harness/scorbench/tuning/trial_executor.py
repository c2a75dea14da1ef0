"""Evaluation of a batch of tuning trials, in parallel if there are idle cores."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cache
from time import perf_counter
from typing import TYPE_CHECKING

import cloudpickle

from scorbench.evaluation.spec import Config, Spec
from scorbench.fingerprint.dependencies import Dependencies, get_dependencies
from scorbench_models import Diverged, Unavailable
from scorbench_models.runtime.memory import get_available_bytes

if TYPE_CHECKING:
    from scorbench.execution.child_process import ChildProcess

# Fits a model with the given hyperparameters, and returns its validation score.
TrialFunction = Callable[[Config], float]
# The validation score, or the error that failed this trial without failing the search.
TrialOutcome = float | Diverged | Unavailable

# The approximate startup time of a worker. A search stays serial until it has taken this long.
WORKER_STARTUP_SECONDS = 2.0

# The state of a worker process.
_pickled_trial_function: bytes
_dependencies: Dependencies


class TrialExecutor:
    """An evaluator of independent trials. The outcomes do not depend on the number of cores.

    Args:
        spec: The run that is tuned, for its memory estimate, thread count and dependencies.
        trial_function: Evaluates one trial. It is pickled once for each worker.
        get_core_count: Returns the number of trials that may run at once, which grows as the
            sweep's other runs finish.
    """

    def __init__(
        self, spec: Spec, trial_function: TrialFunction, get_core_count: Callable[[], int]
    ) -> None:
        self._spec = spec
        self._trial_function = trial_function
        self._get_core_count = get_core_count
        self._workers: list[ChildProcess] = []
        self._latest_futures: dict[ChildProcess, Future[float]] = {}
        self._serial_seconds = 0.0
        self._has_worker_failed = False

    def evaluate_batch(self, batch: Sequence[Config]) -> Iterator[TrialOutcome]:
        """Yield the outcome of each trial, in the order of the batch.

        Args:
            batch: The hyperparameters of each trial.
        """
        unsubmitted_trials = deque(batch)
        futures: deque[Future[float]] = deque()
        for hyperparameters in batch:
            try:
                score = self._evaluate_in_workers(unsubmitted_trials, futures, len(batch))
                if score is None:
                    if not self._has_worker_failed:  # A later trial may still use workers.
                        unsubmitted_trials.popleft()
                    score = self._evaluate_serially(hyperparameters)
            except (Diverged, Unavailable) as error:
                yield error
            else:
                yield score

    def close(self) -> None:
        """Terminate the worker processes."""
        while self._workers:
            self._workers.pop().close()

    def _evaluate_serially(self, hyperparameters: Config) -> float:
        started_at = perf_counter()
        try:
            return self._trial_function(hyperparameters)
        finally:
            self._serial_seconds += perf_counter() - started_at

    def _evaluate_in_workers(
        self, unsubmitted_trials: deque[Config], futures: deque[Future[float]], batch_size: int
    ) -> float | None:
        """Submit `unsubmitted_trials` until `futures[0]` is done, and return its score.

        Return None if the batch's next trial must be evaluated serially.
        """
        if self._has_worker_failed or self._serial_seconds < WORKER_STARTUP_SECONDS:
            return None
        try:
            self._start_workers(batch_size)
            if not self._workers:
                return None
            while not (futures and futures[0].done()):
                # Filtered before submitting, so that a future that completes in the meantime ends
                # the wait, and its worker receives the next trial.
                running_futures = [future for future in futures if not future.done()]
                new_futures = self._submit_to_idle_workers(unsubmitted_trials)
                futures.extend(new_futures)
                wait(running_futures + new_futures, return_when=FIRST_COMPLETED)
            return futures.popleft().result()
        except Diverged:
            raise
        except Exception, SystemExit:
            # The error may be specific to the workers: their combined memory, or an edit to the
            # code since this process imported it. All remaining trials are evaluated serially.
            self.close()
            self._has_worker_failed = True
            return None

    def _start_workers(self, batch_size: int) -> None:
        """Add workers up to the minimum of `batch_size` and the core count, within free memory."""
        worker_count = min(self._get_core_count(), batch_size)
        if worker_count > len(self._workers):
            # The existing workers count too, as they may be between trials with their memory free.
            trial_bytes = max(self._spec.preflight.estimated_bytes, 1)
            worker_count = min(worker_count, get_available_bytes() // trial_bytes)
        if worker_count < 2:
            return
        from scorbench.execution.child_process import ChildProcess

        while len(self._workers) < worker_count:
            worker = ChildProcess(
                self._spec.threads or 1,
                _initialize_worker,
                cloudpickle.dumps(self._trial_function),
                get_dependencies(self._spec),
            )
            self._workers.append(worker)

    def _submit_to_idle_workers(self, unsubmitted_trials: deque[Config]) -> list[Future[float]]:
        new_futures = []
        for worker in self._workers:
            latest_future = self._latest_futures.get(worker)
            is_idle = latest_future is None or latest_future.done()
            if is_idle and unsubmitted_trials:
                future = worker.submit(_evaluate_trial, unsubmitted_trials.popleft())
                self._latest_futures[worker] = future
                new_futures.append(future)
        return new_futures


def _initialize_worker(pickled_trial_function: bytes, dependencies: Dependencies) -> None:
    global _pickled_trial_function, _dependencies
    _pickled_trial_function = pickled_trial_function
    _dependencies = dependencies


@cache
def _load_trial_function() -> TrialFunction:
    """Unpickle the trial function. Unlike in the initializer, errors propagate to the parent."""
    global _pickled_trial_function
    trial_function = pickle.loads(_pickled_trial_function)
    _pickled_trial_function = b""  # It contains a copy of the train set.
    return trial_function


def _evaluate_trial(hyperparameters: Config) -> float:
    with _dependencies.verify_unchanged():
        trial_function = _load_trial_function()
        _dependencies.check_globals()
        return trial_function(hyperparameters)
