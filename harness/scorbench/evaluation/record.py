"""The immutable record of an executed run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from io import BytesIO
from typing import Any, Self

import pandas as pd

from scorbench.evaluation.description import RunDescription
from scorbench.evaluation.membership import SweepMembership

FINISHED = "finished"
FAILED = "failed"
SKIPPED = "skipped"

DETAILS_FILE = "details.json"
PREDICTIONS_FILE = "predictions.parquet"
LISTS_FILE = "lists.parquet"
NEW_USER_LISTS_FILE = "new_user_lists.parquet"
USERS_FILE = "users.parquet"


@dataclass(frozen=True, kw_only=True, eq=False)
class Run(RunDescription):
    """The result of one run, with the inherited description of its inputs.

    A stored run never changes.

    Attributes:
        status: "finished", "failed" or "skipped".
        reason: The cause of a failure or a skip.
        tuned_settings: The hyperparameter values that tuning selected.
        settings_at_bounds: The names of the tuned hyperparameters near a bound of their range.
        implementation: The library or backend that fitted the model.
        remarks: Warnings about the result, such as why top-N evaluation was omitted.
        metrics: The value of each metric, by name.
        metric_definitions: The label, direction and aggregation of each custom metric, by name.
        series: The (step, value) points of each training or tuning curve, by name.
        artifacts: The content of each file, by file name.
        id: The MLflow run id, or "" if the run is not stored.
        used_at: When the run was stored or last used by a sweep, in nanoseconds since the epoch.
        is_reused: Whether the sweep that returned the run read it from the store.
        membership: The sweeps and experiments that use the run.
    """

    status: str = FINISHED
    reason: str = ""
    tuned_settings: dict[str, Any] = field(default_factory=dict)
    settings_at_bounds: list[str] = field(default_factory=list)
    implementation: str = ""
    remarks: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    metric_definitions: dict[str, Any] = field(default_factory=dict)
    series: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    artifacts: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    id: str = ""
    used_at: int = 0
    is_reused: bool = False
    membership: SweepMembership = field(default_factory=SweepMembership)

    @classmethod
    def from_description(cls, description: RunDescription, **field_values: Any) -> Self:
        """Create a run from its description and its result.

        Args:
            description: The run's inputs.
            **field_values: The result, such as `status` and `metrics`. A value for a field of
                `description` overrides that field.
        """
        description_values = {
            description_field.name: getattr(description, description_field.name)
            for description_field in fields(RunDescription)
        }
        return cls(**(description_values | field_values))

    @cached_property
    def details(self) -> dict[str, Any]:
        """The data summary, breakdowns, error distribution, curve, trials and annotations."""
        return json.loads(self.artifacts[DETAILS_FILE])

    @property
    def params(self) -> dict[str, Any]:
        """The hyperparameters of the fitted model, after tuning."""
        return self.settings | self.tuned_settings

    def read_table(self, file_name: str, columns: list[str] | None = None) -> pd.DataFrame:
        """Read one of the run's Parquet artifacts.

        Args:
            file_name: The artifact's name, such as "predictions.parquet".
            columns: The columns to read, or None for all.
        """
        return pd.read_parquet(BytesIO(self.artifacts[file_name]), columns=columns)
