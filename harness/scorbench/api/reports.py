"""Reports of stored runs, and their upload to MLflow."""

from pathlib import Path
from typing import Any, NamedTuple

from scorbench.analysis.selection import to_list
from scorbench.api.comparison import open_results
from scorbench.api.paths import PathArgument, to_optional_path, to_path
from scorbench.api.result_frames import resolve_metric_name
from scorbench.api.results import Results
from scorbench_models import InputError


class WrittenReport(NamedTuple):
    """The return value of `write_report`.

    Attributes:
        directory: The directory that contains the report's files.
        run_count: The number of runs in the report.
    """

    directory: Path
    run_count: int


def write_report(
    results: PathArgument = "results",
    output_directory: PathArgument | None = None,
    *,
    objective: str | None = None,
    **selection: Any,
) -> WrittenReport:
    """Write the report of stored runs, as `scorbench report` does.

    If the only condition is a single `sweep` and there is no `objective`, the report is also
    attached to that sweep in MLflow. `Results.report` writes the same files without doing so.

    Args:
        results: The results directory.
        output_directory: The directory for report.pdf, report.html, runs.csv, tables/ and
            figures/; by default report/ in `results`.
        objective: The name of the report's primary metric; by default that of the selected runs.
        **selection: Keyword arguments of `Results.select`.

    Returns:
        A named tuple of the report's `directory` and its `run_count`.

    Raises:
        InputError: If no run is selected, or no selected run has the metric `objective`.

    Examples:
        ```python
        scorbench.write_report("results", "paper", dataset="ml_100k", objective="mae")
        ```
    """
    results_directory = to_path(results)
    stored_results = open_results(results_directory)
    if not stored_results.records:
        raise InputError(f"There are no runs in {results_directory}. Start one with scorbench run.")
    conditions = {key: value for key, value in selection.items() if value is not None}
    selected_results = stored_results.select(**conditions)
    if objective:
        runs = selected_results.records
        metric_name = resolve_metric_name(runs, objective)
        selected_results = Results(runs, metric_name, order=selected_results.order)
    report_directory = selected_results.report(
        to_optional_path(output_directory) or results_directory / "report"
    )
    sweep_names = to_list(conditions.pop("sweep", []))
    if len(sweep_names) == 1 and not conditions and not objective:
        _upload_report(selected_results, sweep_names[0], report_directory, results_directory)
    return WrittenReport(report_directory, len(selected_results))


def publish_sweep_report(results: Results, sweep_name: str, results_directory: Path) -> Path:
    """Write the report of `results`, and attach it to the sweep `sweep_name` in MLflow.

    Args:
        results: The runs of the sweep.
        sweep_name: The name of the sweep.
        results_directory: The directory in which the sweep is stored.

    Returns:
        The directory reports/SWEEP_NAME in `results_directory`.
    """
    report_directory = results.write_sweep_report(results_directory)
    _upload_report(results, sweep_name, report_directory, results_directory)
    return report_directory


def _upload_report(
    results: Results, sweep_name: str, report_directory: Path, results_directory: Path
) -> None:
    # Importing MLflow takes seconds, which `scorbench run` overlaps with starting its workers.
    from scorbench.tracking.store import Store
    from scorbench.tracking.ui.summaries import log_report

    log_report(Store(results_directory), sweep_name, results.records, report_directory)
