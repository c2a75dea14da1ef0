"""The section with the fit times, and the trade-off between accuracy and time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from scorbench.analysis.comparison import Cell, ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.text_format import format_enumeration
from scorbench.evaluation.metrics import ListMetric
from scorbench.evaluation.record import Run
from scorbench.report.captions import build_description
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.entries import MISSING_ENTRY
from scorbench.report.figure import Figure, Panel, Series, Style
from scorbench.report.file_names import append_metric_stem, build_file_name
from scorbench.report.layouts import build_model_grid, build_score_entry
from scorbench.report.styles import SOLID_DASH_PATTERNS
from scorbench.report.table import Entry, Table
from scorbench.report.text_format import format_seconds

WALL_TIME_METRIC = "fit_seconds"
CORE_TIME_METRIC = "fit_core_seconds"
RANKER_TIME_METRIC = "list_fit_seconds"  # For a top-N model that is trained after the fit.
MIN_PLOTTED_SECONDS = 1e-4  # A logarithmic axis cannot show zero.


def build_fit_time_section(context: ReportContext) -> Section:
    """Build the fit time tables, and a figure of each primary metric against time.

    Args:
        context: The runs to report.
    """
    section = Section("Fit time")
    time_metric = select_fit_time_metric(context.runs)
    for comparison in context.get_comparisons(time_metric):
        section.add_blocks(_build_time_table(comparison))
    for comparison in context.primary_comparisons:
        section.add_blocks(_build_trade_off_figure(context, comparison, time_metric))
    return section


def select_fit_time_metric(runs: Iterable[Run]) -> str:
    """Return the name of the fit time metric that is comparable across thread counts.

    Args:
        runs: The runs to compare. Core time is used if all have it and any is multithreaded.
    """
    timed_runs = [run for run in runs if WALL_TIME_METRIC in run.metrics]
    has_core_time = all(CORE_TIME_METRIC in run.metrics for run in timed_runs)
    is_multithreaded = any(run.threads > 1 for run in timed_runs)
    return CORE_TIME_METRIC if has_core_time and is_multithreaded else WALL_TIME_METRIC


def _build_time_table(comparison: ComparisonTable) -> Table:
    ranker_seconds = {
        cell_key: cell.compute_mean(RANKER_TIME_METRIC)
        for cell_key, cell in comparison.cells.items()
        if cell.has_metric(RANKER_TIME_METRIC)
    }
    ranker_columns = {column for _, column in ranker_seconds}

    def build_entries(row: Heading, column: Heading) -> list[Entry]:
        entries = [build_score_entry(comparison, row, column, format_seconds)]
        if (row, column) in ranker_seconds:
            seconds = ranker_seconds[row, column]
            entries.append(Entry(format_seconds(seconds), seconds))
        elif column in ranker_columns:
            entries.append(MISSING_ENTRY)
        return entries

    def get_column_titles(column: Heading) -> tuple[str, ...]:
        return ("Fit", "Ranker fit") if column in ranker_columns else ()

    sentences = [
        "Tuning, compilation, format conversion and logging are excluded.",
        _describe_threads(comparison),
    ]
    if ranker_seconds:
        sentences.append(
            "Ranker fit is the additional wall time to train a separate model for top-N "
            "recommendations."
        )
    columns, rows = build_model_grid(comparison, build_entries, get_column_titles)
    return Table(
        build_file_name("fit time", comparison),
        "The duration of the final fit, in seconds",
        columns,
        rows,
        comparison.notes,
        description=build_description(
            comparison, *sentences, _describe_slow_prediction(comparison)
        ),
    )


def _describe_threads(comparison: ComparisonTable) -> str:
    thread_counts = sorted({run.threads for run in comparison.runs})
    text = f"Threads per run: {format_enumeration(map(str, thread_counts))}"
    if comparison.metric.name == CORE_TIME_METRIC:
        return f"{text}. Each time is the sum over the run's threads."
    if len(thread_counts) > 1:
        return f"{text}, which also affects the times."
    return f"{text}."


def _build_trade_off_figure(
    context: ReportContext, comparison: ComparisonTable, time_metric: str
) -> Figure:
    styles = context.assign_row_styles(comparison.rows, SOLID_DASH_PATTERNS)
    unlabeled_rows = _find_rows_without_legend_entry(styles)
    time_metrics = [time_metric]
    time_label = "Fit time"
    if isinstance(comparison.metric, ListMetric):
        # Some models defer much of their training until the first recommendation.
        time_metrics += [RANKER_TIME_METRIC, "top_n_seconds"]
        time_label = "Time to fit and recommend"

    metric_label = comparison.metric.label
    panels = []
    for column in comparison.columns:
        series = []
        for row, cell in comparison.get_column_cells(column).items():
            if WALL_TIME_METRIC in row.run.metrics:
                label = "" if row in unlabeled_rows else row.label
                seconds = max(_compute_total_seconds(cell, time_metrics), MIN_PLOTTED_SECONDS)
                series.append(
                    Series(label, styles[row], [seconds], [cell.mean], "points", name=row.label)
                )
        panels.append(Panel(column.label, f"{time_label} (s)", f"Test {metric_label}", series, "x"))

    sentences = [f"{comparison.better_direction.title()} and further left is better."]
    if any(style.is_hollow for style in styles.values()):
        sentences.append("Hollow markers are tuned models.")
    return Figure(
        build_file_name(append_metric_stem("accuracy against time", comparison.metric), comparison),
        f"{metric_label} against {time_label.lower()}",
        panels,
        description=build_description(
            comparison, *sentences, _describe_slow_prediction(comparison)
        ),
    )


def _find_rows_without_legend_entry(styles: Mapping[Heading, Style]) -> set[Heading]:
    """Return the tuned rows of `styles` whose marker is their untuned row's marker, but hollow."""
    default_styles = {row: style for row, style in styles.items() if not row.run.changed_settings}
    hollow_style_keys = {
        (row.run.algorithm, replace(style, is_hollow=True))
        for row, style in default_styles.items()
        if not style.is_hollow
    }
    return {
        row
        for row, style in default_styles.items()
        if (row.run.algorithm, style) in hollow_style_keys
    }


def _compute_total_seconds(cell: Cell, metric_names: Sequence[str]) -> float:
    """Return the sum of `metric_names` (0 if missing), averaged over the runs in `cell`."""
    return fmean(sum(run.metrics.get(name, 0) for name in metric_names) for run in cell.runs)


def _describe_slow_prediction(comparison: ComparisonTable) -> str:
    """Return a sentence on the models whose prediction time exceeds their fit time and 1 second.

    Neighborhood models, for example, defer computation to prediction. Return "" if `comparison` has
    no such model.
    """
    max_seconds_by_label: dict[str, float] = {}
    for run in comparison.runs:
        seconds = run.metrics.get("predict_seconds", 0)
        if seconds > max(run.metrics.get(WALL_TIME_METRIC, 0), 1):
            max_seconds_by_label[run.label] = max(seconds, max_seconds_by_label.get(run.label, 0))
    if not max_seconds_by_label:
        return ""
    model_enumeration = format_enumeration(
        f"{label} (up to {seconds:.1f} s)" for label, seconds in max_seconds_by_label.items()
    )
    return f"The prediction time, which is excluded, exceeded the fit time for {model_enumeration}."
