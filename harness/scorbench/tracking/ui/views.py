"""The saved views of the UI's run table, which MLflow stores as JSON in experiment tags."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from time import time

from scorbench.tracking.encoding import PRIMARY_METRIC_PREFIX
from scorbench.tracking.experiment import ExperimentClient

VIEW_TAG_PREFIX = "mlflow.sharedViewState."
DESCRIPTION_TAG = "mlflow.note.content"
TRAINING_MODE_QUERY = "workflowType=machine_learning"  # The other mode of the UI shows traces.

_CHART_METRICS = ("rmse", "ndcg_at_10")
_CHART_AXES = (
    "rating",
    "rating_x100",
    "user_degree",
    "item_degree",
    "test_window",
    "density_x100",
    "dimensions",
)
_CHART_SECTIONS = [
    *(f"{metric}_by_{axis}" for metric, axis in product(_CHART_METRICS, _CHART_AXES)),
    "test_rmse_curve",
]


@dataclass(frozen=True)
class View:
    """A saved filter of the run table, with its columns and charts.

    Attributes:
        name: The display name.
        query: The MLflow filter string.
        column_widths: The width in pixels of each column, such as "metrics.rank", in order.
        name_width: The width in pixels of the run name column.
        chart_pattern: A regular expression for the metrics to plot, or "" for a table view.
        x_axis: The MLflow name of the x-axis of the charts.
    """

    name: str
    query: str
    column_widths: Mapping[str, int]
    name_width: int = 420
    chart_pattern: str = ""
    x_axis: str = "step"

    @property
    def menu_name(self) -> str:
        """The name in the Views menu, which cannot switch the UI to chart mode itself."""
        return f"{self.name} (in the chart mode)" if self.chart_pattern else self.name

    def to_json(self) -> str:
        """Return the view state in the format of the MLflow UI."""
        selected_widths = {}
        for column, width in self.column_widths.items():
            category, name = column.split(".", 1)
            selected_widths[f"{category}.`{name}`"] = width
        fixed_widths = {"attributes.`Run Name`": self.name_width, "runDateAndNestInfo": 100}
        all_widths = fixed_widths | selected_widths
        # MLflow adds the charts itself, but by default puts three in each row.
        sections = [
            {"uuid": name, "name": name, "display": True, "columns": 1}
            for name in _CHART_SECTIONS
            if self.chart_pattern and re.search(self.chart_pattern, f"{name}/")
        ]
        return json.dumps(
            {
                "searchFilter": self.query,
                "selectedColumns": list(selected_widths),
                "columnOrder": list(all_widths),
                "columnWidths": all_widths,
                "runsHiddenMode": "SHOW_ALL",
                "chartsSearchFilter": self.chart_pattern,
                "compareRunCharts": [],
                "compareRunSections": sections,
                "globalLineChartConfig": {"xAxisKey": self.x_axis, "lineSmoothness": 0},
            }
        )


_MODEL_ROWS_QUERY = "params.protocol LIKE '%'"
_RANK_COLUMNS = {
    "metrics.rank": 80,
    "metrics.mean_rmse": 120,
    "metrics.top_n_rank": 120,
    "params.ranked on": 200,
    "params.protocol": 200,
}
_RUN_COLUMNS = {
    f"metrics.{PRIMARY_METRIC_PREFIX}RMSE": 120,
    f"metrics.{PRIMARY_METRIC_PREFIX}ndcg_at_10": 150,
    "metrics.fit_seconds": 120,
    "params.dataset": 140,
    "params.algorithm": 140,
}
_SCORE_COLUMNS = {
    "params.data set": 260,
    "metrics.score": 80,
    "params.metric": 100,
    "params.sweep": 200,
    "metrics.rank": 75,
    "metrics.spread": 90,
    "params.splits": 80,
    "metrics.cold_share": 115,
    "metrics.warm_score": 120,
    "params.users": 130,
    "metrics.new_user_score": 150,
    "metrics.new_users": 115,
    "metrics.repeat_share": 130,
    "metrics.tied_share": 115,
    "params.split": 200,
    "params.irregularities": 400,
}
_SWEEP_COLUMNS = {
    "params.data sets": 170,
    "params.algorithms": 260,
    "params.seeds": 90,
    "params.outcome": 160,
    "params.command": 800,
}

# No view sets a sort order: summary rows are written so that MLflow's default, newest first, lists
# the best model first.
VIEWS = {
    "leaderboard": View("Leaderboard", "params.kind = 'score'", _SCORE_COLUMNS, name_width=270),
    "sweeps": View("Sweeps and reports", "params.kind = 'sweep'", _SWEEP_COLUMNS, name_width=260),
    "rank": View("RANK", "params.`ranked on` LIKE '%'", _RANK_COLUMNS, name_width=360),
    "rating": View("By rating", _MODEL_ROWS_QUERY, _RANK_COLUMNS, chart_pattern="_by_rating"),
    "degree": View(
        "By degree", _MODEL_ROWS_QUERY, _RANK_COLUMNS, chart_pattern="_by_(user|item)_degree"
    ),
    "windows": View("By window", _MODEL_ROWS_QUERY, _RANK_COLUMNS, chart_pattern="_by_test_window"),
    "swept": View(
        "By density or setting",
        "params.swept LIKE '%'",
        {"params.swept": 200},
        chart_pattern="_by_(?!rating|user_deg|item_deg|test_window)",
    ),
    "curves": View(
        "Curves", _MODEL_ROWS_QUERY, _RANK_COLUMNS, chart_pattern="_curve/", x_axis="time-relative"
    ),
    "runs": View("Runs", "params.trials LIKE '%'", _RUN_COLUMNS),
    "failures": View(
        "Failures",
        "params.trials LIKE '%' AND attributes.status != 'FINISHED'",
        {"tags.status": 90, "tags.reason": 800},
    ),
}


def get_view_link(store: ExperimentClient, view_key: str) -> str:
    """Return the URL of the view `view_key`, relative to the root of the UI.

    The URL selects table mode or chart mode, which a saved view cannot store.

    Args:
        store: The store that has the view.
        view_key: A key of `VIEWS`, or a key that was passed to `save_runs_view`.
    """
    display_mode = "CHART" if view_key in VIEWS and VIEWS[view_key].chart_pattern else "TABLE"
    query = f"{TRAINING_MODE_QUERY}&viewStateShareKey={view_key}&compareRunsMode={display_mode}"
    return f"#/experiments/{store.experiment_id}/runs?{query}"


def get_run_link(store: ExperimentClient, run_id: str, artifact_name: str = "") -> str:
    """Return the URL of the page of the run `run_id`, relative to the root of the UI.

    Args:
        store: The store that has the run.
        run_id: The MLflow run id.
        artifact_name: The artifact to open. By default the page shows the overview.
    """
    artifact_path = f"/artifacts/{artifact_name}" if artifact_name else ""
    return f"#/experiments/{store.experiment_id}/runs/{run_id}{artifact_path}?{TRAINING_MODE_QUERY}"


def save_views(store: ExperimentClient) -> None:
    """Store the missing views of `VIEWS`. Existing views retain the user's changes.

    Args:
        store: The store to write to.
    """
    now_ms = int(1000 * time())
    tags = {}
    for index, (view_key, view) in enumerate(VIEWS.items()):
        # The menu lists the newest view first.
        saved_view = {"name": view.menu_name, "createdAt": now_ms - index, "state": view.to_json()}
        tags[VIEW_TAG_PREFIX + view_key] = json.dumps(saved_view)
    tags[DESCRIPTION_TAG] = " · ".join(
        f"[{view.name}]({get_view_link(store, view_key)})" for view_key, view in VIEWS.items()
    )
    tags["mlflow.experimentKind"] = "custom_model_development"
    # MLflow's lookup and insertion of a tag are not atomic, so concurrent sweeps would race.
    with store.lock_key("views"), store.translate_errors():
        existing_tags = store.client.get_experiment(store.experiment_id).tags
        for tag_name in tags.keys() - existing_tags.keys():
            store.client.set_experiment_tag(store.experiment_id, tag_name, tags[tag_name])


def save_runs_view(store: ExperimentClient, view_key: str, query: str) -> None:
    """Store an unnamed view of the runs that match `query`. The Views menu does not list it.

    Args:
        store: The store to write to.
        view_key: The key for `get_view_link`.
        query: The MLflow filter string that selects the runs.
    """
    view_state = View("", query, _RUN_COLUMNS).to_json()
    with store.translate_errors():
        store.client.set_experiment_tag(store.experiment_id, VIEW_TAG_PREFIX + view_key, view_state)
