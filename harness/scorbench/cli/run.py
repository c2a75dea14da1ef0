"""The `scorbench run` command."""

import shlex
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from scorbench.analysis.split_types import has_repeats
from scorbench.api.comparison import execute_sweep
from scorbench.api.reports import publish_sweep_report
from scorbench.api.results import Results
from scorbench.cli.arguments import DEFAULT_RESULTS_DIRECTORY
from scorbench.cli.run_summary import REUSED_STATUS, format_run_summary, get_display_status
from scorbench.config.import_path import extend_import_path_temporarily, get_import_directories
from scorbench.config.sweep import plan_sweep
from scorbench.evaluation.context import ProgressCallback
from scorbench.evaluation.record import FAILED, FINISHED, SKIPPED, Run

# These overrides do not affect any result, so the stored command omits them.
_EXECUTION_ONLY_KEYS = ("rerun", "report", "cores")


def execute_command(args: Namespace) -> int:
    """Execute a sweep and print its leaderboard.

    Args:
        args: The parsed overrides, `--data`, `--test`, `--results` and `--config-dir`.

    Returns:
        The exit status: 1 if a run failed or none finished, and otherwise 0.
    """
    with extend_import_path_temporarily(get_import_directories(args.config_dir)):
        sweep = plan_sweep(args.overrides, args.data, args.test, args.config_dir)
        results = execute_sweep(
            sweep,
            _format_command(args),
            args.config_dir,
            args.results,
            on_note=print,
            on_run=_print_run_summary,
            track_progress=_show_progress,
            isolate_runs=True,
        )
    finished_runs = [run for run in results.records if run.status == FINISHED]
    print(f"\n{Results(finished_runs, sweep.objective)}\n")
    for run in results.records:
        if run.status == FAILED:
            print(format_run_summary(run))
    status_counts = Counter(map(get_display_status, results.records))
    statuses = (FINISHED, REUSED_STATUS, SKIPPED, FAILED)
    print(", ".join(f"{status_counts[status]} {status}" for status in statuses))
    if status_counts[FINISHED] + status_counts[REUSED_STATUS] == 0:
        return 1
    sweep_name = results.members[0].manifest.name
    report_directory = None
    if sweep.report:
        report_directory = publish_sweep_report(results, sweep_name, args.results)
    has_both_tasks = len(set(map(has_repeats, finished_runs))) > 1
    _print_next_steps(sweep_name, args.results, report_directory, has_both_tasks)
    return 1 if status_counts[FAILED] else 0


def _print_next_steps(
    sweep_name: str, results_directory: Path, report_directory: Path | None, has_both_tasks: bool
) -> None:
    results_flag = ""
    if results_directory != DEFAULT_RESULTS_DIRECTORY:
        results_flag = f" --results {shlex.quote(str(results_directory))}"
    sweep_flags = f"--sweep={shlex.quote(sweep_name)}{results_flag}"
    if report_directory:
        print(f"Report: {results_directory / 'report' / 'report.pdf'} and report.html")
        print(f"        This sweep's copy: {report_directory}")
    else:
        print(f"Report: scorbench report {sweep_flags}")
    print(f"Runs:   scorbench ui{results_flag}")
    train_arguments = f"{sweep_flags} --out model.npz"
    if has_both_tasks:
        print(f"Model:  scorbench train exclude_seen=true {train_arguments}")
        print(f"        scorbench train exclude_seen=false {train_arguments}")
    else:
        print(f"Model:  scorbench train {train_arguments}")


def _print_run_summary(run: Run) -> None:
    with tqdm.external_write_mode():
        print(format_run_summary(run), flush=True)


@contextmanager
def _show_progress(run_title: str) -> Iterator[ProgressCallback]:
    """Yield a callback that updates a progress line for `run_title`, if stderr is a terminal."""
    bar_format = "{desc} [{elapsed}{postfix}]"
    with tqdm(
        desc=run_title, bar_format=bar_format, leave=False, miniters=1, disable=None
    ) as progress_bar:

        def update_progress(message: str) -> None:
            progress_bar.set_postfix_str(message, refresh=False)
            progress_bar.update()

        yield update_progress


def _format_command(args: Namespace) -> str:
    """Return the command line of `args`, without `--results` and `_EXECUTION_ONLY_KEYS`."""
    arguments = ["scorbench", "run"]
    for override in args.overrides:
        if override.lstrip("+").partition("=")[0] not in _EXECUTION_ONLY_KEYS:
            arguments.append(override)
    for path in args.data:
        arguments += ["--data", str(path)]
    if args.test:
        arguments += ["--test", str(args.test)]
    if args.config_dir:
        arguments += ["--config-dir", str(args.config_dir)]
    return shlex.join(arguments)
