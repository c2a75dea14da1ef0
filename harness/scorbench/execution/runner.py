"""Reuse of stored runs, and storage of new ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from scorbench.evaluation.description_builder import build_description
from scorbench.evaluation.measurement_merge import merge_custom_metrics, merge_measurements
from scorbench.evaluation.record import SKIPPED, Run
from scorbench.evaluation.spec import Spec

if TYPE_CHECKING:
    from scorbench.tracking.store import Store


@dataclass(frozen=True)
class Runner:
    """The policy that decides between reusing a stored run and executing a new one.

    Attributes:
        store: The store of runs, or None to execute every run and store none.
        rerun: Whether to execute a run even if the store has a reusable one.
    """

    store: Store | None
    rerun: bool = False

    def reuse_or_execute(self, spec: Spec, execute_spec: Callable[[Spec], Run]) -> Run:
        """Return a stored run that satisfies a spec, or else execute and store a new one.

        The run's key is locked meanwhile, so concurrent sweeps execute each run only once.

        Args:
            spec: The prepared spec.
            execute_spec: Executes a run, for example in a worker process.
        """
        if not self.store:
            return _execute_unless_skipped(spec, execute_spec)
        key = build_description(spec).key
        with self.store.lock_key(key):
            finished_runs = self.store.find_finished_runs(key)
            if reusable_run := self._find_reusable_run(spec, finished_runs):
                return replace(reusable_run, is_reused=True)
            if not finished_runs:
                return self.store.add_run(_execute_unless_skipped(spec, execute_spec))
            superseded_run = finished_runs[0]
            run = _execute_unless_skipped(merge_measurements(spec, superseded_run), execute_spec)
            return self.store.add_run(merge_custom_metrics(run, superseded_run))

    def needs_fit(self, spec: Spec) -> bool:
        """Return whether a run is neither skipped nor reusable.

        Args:
            spec: The prepared spec.
        """
        if spec.preflight.skip_reason:
            return False
        if not self.store:
            return True
        finished_runs = self.store.find_finished_runs(build_description(spec).key)
        return self._find_reusable_run(spec, finished_runs) is None

    def _find_reusable_run(self, spec: Spec, finished_runs: Sequence[Run]) -> Run | None:
        if self.rerun:
            return None
        requested_measurements = build_description(spec).measurements
        for run in finished_runs:
            if run.measurements.is_superset_of(requested_measurements):
                return run
        return None


def _execute_unless_skipped(spec: Spec, execute_spec: Callable[[Spec], Run]) -> Run:
    if skip_reason := spec.preflight.skip_reason:
        return Run.from_description(build_description(spec), status=SKIPPED, reason=skip_reason)
    return execute_spec(spec)
