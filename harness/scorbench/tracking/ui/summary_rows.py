"""The tables of a sweep as rows for the MLflow UI, which cannot itself rank or average runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile
from typing import NamedTuple

from scorbench.analysis.breakdowns import BREAKDOWN_NAMES, compute_breakdown
from scorbench.analysis.comparison import Cell, ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.leaderboard import build_all_tables, select_primary_metrics
from scorbench.analysis.leaderboard_layout import build_leaderboard_columns
from scorbench.analysis.repetitions import count_splits
from scorbench.analysis.score_context import describe_cell_irregularities
from scorbench.analysis.split_types import is_backtest
from scorbench.analysis.tables import build_ranked_tables, sort_runs
from scorbench.analysis.text_format import format_enumeration
from scorbench.analysis.variations import Variation, find_variations
from scorbench.analysis.windows import split_by_window
from scorbench.evaluation.metrics import RMSE, split_metric_name
from scorbench.evaluation.record import Run
from scorbench.tracking.experiment import MetricPoint, RunPayload
from scorbench.tracking.ui.run_page import build_curve_series

# A curve is shown from where it first falls to this multiple of its final RMSE. A higher start
# would flatten the other curves in the chart.
CURVE_START_RATIO = 1.2
STEP_SCALE_FACTORS = tuple(100**exponent for exponent in range(7))

type _SeriesByName = dict[str, list[MetricPoint]]


class SummaryRow(NamedTuple):
    """One row of the UI's run table that summarizes runs of a sweep.

    Attributes:
        model_label: The label of the model's row in its table.
        payload: The parameters and metrics of the row.
        runs: The runs to which the row links.
    """

    model_label: str
    payload: RunPayload
    runs: Sequence[Run] = ()


def build_summary_rows(runs: Sequence[Run], objective: str) -> list[SummaryRow]:
    """Return the leaderboard rows, model rows and variation rows of a sweep, in display order.

    Args:
        runs: The runs of the sweep.
        objective: The objective of the sweep, or "" for the default.
    """
    metric_names = select_primary_metrics(runs, objective)
    score_rows: dict[tuple[object, ...], SummaryRow] = {}
    ranked_tables = []
    for metric_name in metric_names:
        ranked_tables += build_ranked_tables(runs, metric_name)
        for table in build_all_tables(runs, metric_name):
            for row in _build_score_rows(table):
                # A cell that is in both a ranked table and a variation gets one row.
                score_rows.setdefault((table.metric.name, *row.runs), row)
    return [
        *score_rows.values(),
        *_build_model_rows(ranked_tables),
        *_build_variation_rows(runs, metric_names),
    ]


def _build_score_rows(table: ComparisonTable) -> Iterator[SummaryRow]:
    """Yield a leaderboard row for each cell of `table`, sorted best first within each column."""
    for heading, column in build_leaderboard_columns(table).items():
        for row, cell in sorted(column.cells.items(), key=lambda pair: table.to_loss(pair[1].mean)):
            params = {
                "kind": "score",
                "data set": heading.label,
                "metric": table.metric.name,
                "split": heading.run.split,
                "splits": str(count_splits(cell.runs)),
                "seeds": str(len({run.seed for run in cell.runs})),
            }
            if column.user_coverage:
                params["users"] = str(column.user_coverage)
            if irregularities := describe_cell_irregularities(table, cell):
                params["irregularities"] = irregularities
            metric_values = {
                "score": cell.mean,
                "spread": cell.standard_deviation,
                "rank": table.mean_ranks.get(row),
                "cold_share": column.cold_share,
                "warm_score": column.warm_scores.get(row),
                "new_user_score": column.new_user_scores.get(row),
                "new_users": round(column.new_user_count, 1) or None,
                "repeat_share": column.repeat_share,
                "tied_share": column.tied_share,
            }
            # The UI truncates numbers that exceed the width of their column.
            metrics = {
                name: round(value, 4) for name, value in metric_values.items() if value is not None
            }
            yield SummaryRow(row.label, RunPayload(params=params, metrics=metrics), cell.runs)


def _build_model_rows(ranked_tables: Sequence[ComparisonTable]) -> list[SummaryRow]:
    """Return a row for each model and protocol in `ranked_tables`, with RANK and chart series."""
    summary_rows: dict[tuple[str, Heading], SummaryRow] = {}
    for table in ranked_tables:
        protocol_label = _format_protocol(table)
        series_by_row = _build_window_series(table)
        for row in table.rows:
            params = {"kind": "summary", "algorithm": row.run.algorithm, "protocol": protocol_label}
            new_row = SummaryRow(row.label, RunPayload(params=params))
            summary_row = summary_rows.setdefault((protocol_label, row), new_row)
            _add_table_results(summary_row.payload, table, row)
            summary_row.payload.series |= series_by_row[row]
    return list(summary_rows.values())


def _format_protocol(table: ComparisonTable) -> str:
    """Return the first split of `table`, or each period of its backtests, and its conditions."""
    first_column = table.columns[0]
    backtests = [column.run.split for column in table.columns if is_backtest(column.run)]
    split_text = format_enumeration(backtests) or first_column.run.split
    return ", ".join([split_text, *first_column.conditions])


def _build_window_series(table: ComparisonTable) -> dict[Heading, _SeriesByName]:
    """Return each row's score by window number, with a series for each backtest in `table`."""
    series_by_row: dict[Heading, _SeriesByName] = {row: {} for row in table.rows}
    for column in table.columns:
        points_by_row: dict[Heading, dict[float, float]] = defaultdict(dict)
        for window in split_by_window(table, column):
            for row, score in window.scores.items():
                points_by_row[row][window.number] = score
        for row, points in points_by_row.items():
            series_by_row[row] |= _build_step_series(
                table.metric.name, "test_window", column.label, points
            )
    return series_by_row


def _add_table_results(payload: RunPayload, table: ComparisonTable, row: Heading) -> None:
    metric_name = table.metric.name
    if table.ranked_columns and all(
        (row, column) in table.cells for column in table.ranked_columns
    ):
        payload.metrics[f"mean_{metric_name}"] = table.compute_row_mean(row)
    if row in table.mean_ranks:
        _, cutoff = split_metric_name(metric_name)
        payload.metrics.setdefault("top_n_rank" if cutoff else "rank", table.mean_ranks[row])
        column_labels = ", ".join(column.label for column in table.ranked_columns)
        payload.params.setdefault("ranked on", column_labels)
    for column in table.columns:
        if cell := table.cells.get((row, column)):
            payload.series |= _build_cell_series(cell, metric_name, column.label)


def _build_cell_series(cell: Cell, metric_name: str, chart_label: str) -> _SeriesByName:
    """Return the breakdowns of `cell` by mean rating or degree, and its first learning curve."""
    series: _SeriesByName = {}
    for breakdown_name in BREAKDOWN_NAMES:
        decimal_places = 1 if breakdown_name == "rating" else 0
        class_scores = compute_breakdown(cell, metric_name, breakdown_name).values()
        points = {round(score.position, decimal_places): score.value for score in class_scores}
        series |= _build_step_series(metric_name, breakdown_name, chart_label, points)
    if metric_name == RMSE.name:
        curve = build_curve_series(cell.runs[0]).get("curve/test_rmse", [])
        max_start_rmse = CURVE_START_RATIO * cell.mean
        series_name = f"test_rmse_curve/{_sanitize_chart_label(chart_label)}"
        series[series_name] = list(dropwhile(lambda point: point.value > max_start_rmse, curve))
    return series


def _build_variation_rows(runs: Sequence[Run], metric_names: Sequence[str]) -> list[SummaryRow]:
    """Return a row for each model and swept parameter of `runs`, with a series for each metric."""
    summary_rows: dict[tuple[str, Heading], SummaryRow] = {}
    for metric_name in metric_names:
        variations = find_variations(sort_runs(runs), metric_name)
        for variation in variations:
            chart_label = _format_chart_label(variation, variations)
            for row in variation.table.rows:
                params = {
                    "kind": "summary",
                    "algorithm": row.run.algorithm,
                    "swept": variation.name,
                }
                new_row = SummaryRow(row.label, RunPayload(params=params))
                payload = summary_rows.setdefault((variation.name, row), new_row).payload
                cells_by_value = variation.get_cells_by_value(row)
                points = {value: cell.mean for value, cell in cells_by_value.items()}
                payload.series |= _build_step_series(
                    metric_name, variation.name, chart_label, points
                )
    return list(summary_rows.values())


def _format_chart_label(variation: Variation, all_variations: Sequence[Variation]) -> str:
    """Return the data set of `variation`, and the options that vary among `all_variations`."""
    run = variation.table.columns[0].run
    sibling_runs = [
        other.table.columns[0].run for other in all_variations if other.name == variation.name
    ]
    protocols = [sibling.protocol for sibling in sibling_runs if sibling.dataset == run.dataset]
    label_terms = [run.dataset]
    for name, value in run.protocol.items():
        if name != variation.name and any(protocol.get(name) != value for protocol in protocols):
            label_terms.append(f"{name} {value}")
    return " ".join(label_terms)


def _build_step_series(
    metric_name: str, axis_name: str, chart_label: str, points: Mapping[float, float]
) -> _SeriesByName:
    """Return `points` as one series, with the x values scaled to MLflow's integer steps.

    For example, a density of 0.05 is step 5 on the axis "density_x100".
    """
    for scale_factor in STEP_SCALE_FACTORS:
        if all(round(x_value * scale_factor, 6) % 1 == 0 for x_value in points):
            break
    axis_label = axis_name if scale_factor == 1 else f"{axis_name}_x{scale_factor}"
    series_name = f"{metric_name}_by_{axis_label}/{_sanitize_chart_label(chart_label)}"
    metric_points = [
        MetricPoint(round(x_value * scale_factor), score) for x_value, score in points.items()
    ]
    return {series_name: metric_points}


def _sanitize_chart_label(chart_label: str) -> str:
    """Convert `chart_label` to one path component, because MLflow parses metric names as paths."""
    return chart_label.replace("/", "-").replace(",", "").lstrip(".")
