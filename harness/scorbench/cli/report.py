"""The `scorbench report` command."""

from argparse import Namespace

from scorbench.api.reports import write_report
from scorbench.cli.run_filters import parse_run_filters


def execute_command(args: Namespace) -> int:
    """Write the report of the selected runs, and return the exit status.

    Args:
        args: The parsed `--results`, `--out` and `--objective` flags, and the run filters.
    """
    run_filters = parse_run_filters(args)
    report = write_report(args.results, args.out, objective=args.objective, **run_filters)
    pdf_path = report.directory / "report.pdf"
    print(f"Report of {report.run_count:,} runs: {pdf_path} and report.html")
    return 0
