"""The presentation of one run in the UI: its primary metrics, its curves and its HTML page."""

from collections import defaultdict
from io import BytesIO
from typing import Any

import pyarrow.parquet as pq
from jinja2 import Environment, PackageLoader, StrictUndefined

from scorbench.analysis.breakdowns import BREAKDOWN_NAMES, compute_breakdown
from scorbench.analysis.comparison import Cell, build_table
from scorbench.analysis.leaderboard import select_primary_metrics
from scorbench.analysis.new_users import describe_new_user_count, get_new_user_scores
from scorbench.analysis.score_context import describe_repeat_shares, describe_tied_shares
from scorbench.analysis.text_format import format_decimal
from scorbench.analysis.windows import format_window_bounds
from scorbench.evaluation.record import (
    FINISHED,
    LISTS_FILE,
    NEW_USER_LISTS_FILE,
    PREDICTIONS_FILE,
    Run,
)
from scorbench.tracking.encoding import PRIMARY_METRIC_PREFIX
from scorbench.tracking.experiment import MetricPoint

RUN_PAGE_FILE = "charts.html"
PREVIEW_ROW_COUNT = 50

_template_environment = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
)


def copy_primary_metrics(run: Run) -> dict[str, float]:
    """Return the primary metrics under capitalized names, such as "Test RMSE".

    MLflow's Compare page sorts the metrics by name, upper case first, and plots the first ones.

    Args:
        run: The run whose `metrics` are copied.
    """
    return {
        PRIMARY_METRIC_PREFIX + name.replace("rmse", "RMSE"): run.metrics[name]
        for name in select_primary_metrics([run])
    }


def build_curve_series(run: Run) -> dict[str, list[MetricPoint]]:
    """Return the train and test RMSE by iteration, with the elapsed fit time of each point.

    Args:
        run: A run of any status. The result is empty unless it has a learning curve.
    """
    if run.status != FINISHED:
        return {}
    series = defaultdict(list)
    for point in run.details.get("curve", []):
        for partition in ("train", "test"):
            series[f"curve/{partition}_rmse"].append(
                MetricPoint(point["iteration"], point[partition]["all"], point["seconds"])
            )
    return dict(series)


def render_pages(run: Run) -> dict[str, bytes]:
    """Render the HTML artifacts of `run`, keyed by file name.

    A Jinja template renders the charts in milliseconds. A plotting library would be slower than
    most fits.

    Args:
        run: A run of any status. Only a finished run has a page.
    """
    if run.status != FINISHED:
        return {}
    cell = Cell((run,), mean=0, standard_deviation=None)
    breakdowns_by_metric = {}
    for metric_name in select_primary_metrics([run]):
        breakdowns_by_metric[metric_name] = {
            name: compute_breakdown(cell, metric_name, name) for name in BREAKDOWN_NAMES
        }
    artifact_names = set(run.artifacts)
    previews = {
        file_name: _read_first_rows(run.artifacts[file_name])
        for file_name in (PREDICTIONS_FILE, LISTS_FILE, NEW_USER_LISTS_FILE)
        if file_name in artifact_names
    }
    page_html = _template_environment.get_template("run.html.jinja").render(
        run=run,
        breakdowns_by_metric=breakdowns_by_metric,
        curves=build_curve_series(run),
        previews=previews,
        notes=_describe_test_set(run),
    )
    return {RUN_PAGE_FILE: page_html.encode()}


def _describe_test_set(run: Run) -> list[str]:
    """Return sentences on the window, repeats, ties and new users of `run`."""
    sentences = []
    if window_bounds := format_window_bounds(run):
        sentences.append(f"The window is {' to '.join(window_bounds.values())}, in UTC.")
    for index, metric_name in enumerate(select_primary_metrics([run])):
        table = build_table([run], metric_name)
        if index == 0:
            sentences += [*describe_repeat_shares(table), *describe_tied_shares(table)]
        (column,) = table.columns
        for score in get_new_user_scores(table, column).values():
            count_text = describe_new_user_count(table, column)
            sentences.append(f"On {count_text}, {metric_name} is {format_decimal(score)}.")
    return sentences


def _read_first_rows(parquet_content: bytes) -> list[dict[str, Any]]:
    batches = pq.ParquetFile(BytesIO(parquet_content)).iter_batches(PREVIEW_ROW_COUNT)
    return next((batch.to_pylist() for batch in batches), [])
