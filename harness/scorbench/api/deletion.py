"""Deletion of stored runs and sweeps, in two steps: plan, then execute."""

from collections.abc import Mapping
from typing import Any

from scorbench.analysis.selection import RUN_SELECTORS
from scorbench.api.paths import PathArgument, to_path
from scorbench.evaluation.record import Run
from scorbench.tracking import deletion
from scorbench.tracking.store import Store
from scorbench_models.base.option_validation import validate_option_names


class DeletionPlan:
    """The runs and sweeps that `execute` will delete, as returned by `plan_deletion`.

    Args:
        store: The store to delete from.
        conditions: Keyword arguments of `Results.select`, none of which is None.

    Attributes:
        runs: The runs to delete.
        shared_runs: The selected runs that are not deleted, because other sweeps use them.
        deleted_sweeps: The names of the sweeps to delete.
        reduced_sweeps: The names of the sweeps from which only some runs are removed.
        stored_run_count: The number of runs in the store, including superseded ones.
        stored_sweep_count: The number of sweeps in the store.
    """

    def __init__(self, store: Store, conditions: Mapping[str, Any]) -> None:
        catalog = store.read_catalog()
        self._store = store
        self._conditions = conditions
        self._deletion = deletion.plan_deletion(catalog, conditions)
        manifests = self._deletion.manifests
        self.runs: list[Run] = list(self._deletion.runs)
        self.shared_runs: list[Run] = list(self._deletion.shared_runs)
        self.deleted_sweeps = [manifest.name for manifest in manifests if not manifest.entries]
        self.reduced_sweeps = [manifest.name for manifest in manifests if manifest.entries]
        self.stored_run_count = len(catalog.stored_runs)
        self.stored_sweep_count = len(catalog.manifests)

    def __repr__(self) -> str:
        return (
            f"<DeletionPlan: {len(self.runs):,} of {self.stored_run_count:,} runs, "
            f"{len(self.deleted_sweeps):,} of {self.stored_sweep_count:,} sweeps>"
        )

    def execute(self) -> None:
        """Delete the runs and sweeps. MLflow keeps them among its deleted runs until `mlflow gc`.

        Raises:
            InputError: If the store has changed so that the deletion would differ from this plan.
                Nothing is deleted in that case.
        """
        deletion.execute_deletion(self._store, self._conditions, self._deletion)


def plan_deletion(results: PathArgument = "results", **selection: Any) -> DeletionPlan:
    """Select stored runs or sweeps to delete, as `scorbench delete` does.

    Nothing is deleted until `execute` is called on the plan. With `sweep` or `experiment`, the
    selected runs are removed from those sweeps, and are deleted unless another sweep uses them.
    With other conditions only, all matching runs are deleted, including superseded ones.

    Args:
        results: The results directory.
        **selection: Keyword arguments of `Results.select`. Without any, all runs and sweeps are
            selected.

    Raises:
        InputError: If a keyword is unknown, or no run meets the conditions.

    Examples:
        ```python
        plan = scorbench.plan_deletion("results", sweep="first_try")
        print(plan.runs)
        plan.execute()
        ```
    """
    validate_option_names("condition", selection, [*RUN_SELECTORS, "setting", "tuned"])
    conditions = {key: value for key, value in selection.items() if value is not None}
    return DeletionPlan(Store(to_path(results)), conditions)
