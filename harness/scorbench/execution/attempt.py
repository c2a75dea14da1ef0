"""Execution of one run in the current process. Any error becomes the run's status."""

import json
import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Event, Thread
from typing import NamedTuple

import psutil

from scorbench.data.dataset import Dataset, Source
from scorbench.evaluation.context import ExecutionContext
from scorbench.evaluation.description import RunDescription
from scorbench.evaluation.description_builder import build_description
from scorbench.evaluation.error_text import describe_error
from scorbench.evaluation.pipeline import evaluate_run
from scorbench.evaluation.record import DETAILS_FILE, FAILED, SKIPPED, Run
from scorbench.evaluation.spec import Spec
from scorbench.fingerprint.dependencies import DependencyChangedError
from scorbench_models import Diverged, InputError, Unavailable
from scorbench_models.runtime.errors import TooLarge

MEMORY_SAMPLING_INTERVAL_SECONDS = 0.02

# The most recently loaded data set, by source and fingerprint.
DatasetCache = dict[tuple[Source, str], Dataset]


class Attempt(NamedTuple):
    """The outcome of one attempt to execute a run.

    Attributes:
        run: The finished, failed or skipped run.
        is_out_of_memory: Whether the run ran out of memory, so an exclusive retry may succeed.
    """

    run: Run
    is_out_of_memory: bool = False


def attempt_run(spec: Spec, dataset_cache: DatasetCache, context: ExecutionContext) -> Attempt:
    """Execute a run in the current process, and record its peak memory.

    Args:
        spec: The run's request. If it has a `time_limit`, a timeout terminates this process.
        dataset_cache: The process's cached data set, which is replaced if `spec` uses another.
        context: The callbacks for progress and for the core count.
    """
    description = build_description(spec)
    try:
        dataset = _load_dataset(spec, dataset_cache)
        with _terminate_on_timeout(spec.time_limit), _sample_resident_memory() as memory_samples:
            run = evaluate_run(spec, dataset, context)
        peak_memory_mb = max(memory_samples) / 1e6
        return Attempt(replace(run, metrics=run.metrics | {"peak_memory_mb": peak_memory_mb}))
    except Unavailable as error:
        skipped_run = Run.from_description(description, status=SKIPPED, reason=str(error))
        return Attempt(skipped_run, is_out_of_memory=isinstance(error, TooLarge))
    except (Exception, SystemExit) as error:
        return build_failed_attempt(description, error)


def build_failed_attempt(description: RunDescription, error: BaseException) -> Attempt:
    """Return a failed attempt. An unexpected error's traceback is stored with the run.

    Args:
        description: The description of the run that failed.
        error: The cause of the failure.
    """
    if isinstance(error, Diverged | InputError | DependencyChangedError):
        return Attempt(Run.from_description(description, status=FAILED, reason=str(error)))
    details = {"traceback": "".join(traceback.format_exception(error))}
    failed_run = Run.from_description(
        description,
        status=FAILED,
        reason=describe_error(error),
        artifacts={DETAILS_FILE: json.dumps(details).encode()},
    )
    return Attempt(failed_run, is_out_of_memory=isinstance(error, MemoryError))


def _load_dataset(spec: Spec, dataset_cache: DatasetCache) -> Dataset:
    expected_fingerprint = spec.preflight.fingerprint
    cache_key = (spec.source, expected_fingerprint)
    if cache_key not in dataset_cache:
        dataset_cache.clear()
        dataset_cache[cache_key] = spec.source.load()
    dataset = dataset_cache[cache_key]
    if dataset.fingerprint != expected_fingerprint:
        raise InputError(
            f"The data set {spec.dataset} has changed since the sweep started: its fingerprint is "
            f"{dataset.fingerprint}, expected {expected_fingerprint}. Rerun the sweep."
        )
    return dataset


@contextmanager
def _terminate_on_timeout(timeout_seconds: float) -> Iterator[None]:
    """Terminate this process by SIGALRM if the block exceeds a nonzero `timeout_seconds`.

    The signal also interrupts compiled code. Only a worker process may set a timeout.
    """
    if timeout_seconds:
        signal.setitimer(signal.ITIMER_REAL, timeout_seconds)
    try:
        yield
    finally:
        if timeout_seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def _sample_resident_memory() -> Iterator[set[int]]:
    """Yield a set to which a background thread adds the process's resident set size in bytes."""
    process = psutil.Process()
    stop_event = Event()
    memory_samples = {process.memory_info().rss}

    def collect_samples() -> None:
        while not stop_event.wait(MEMORY_SAMPLING_INTERVAL_SECONDS):
            memory_samples.add(process.memory_info().rss)

    sampler_thread = Thread(target=collect_samples, daemon=True)
    sampler_thread.start()
    try:
        yield memory_samples
    finally:
        stop_event.set()
        sampler_thread.join()
