"""The `scorbench score` command."""

from argparse import Namespace

from scorbench.api.external import score_external
from scorbench.cli.run_summary import format_run_summary
from scorbench.evaluation.list_irregularities import describe_irregularities


def execute_command(args: Namespace) -> int:
    """Score an external program's output, print the leaderboard, and return the exit status.

    Args:
        args: The parsed split directory, predictions file, `--name` and `--results`.
    """
    evaluation = score_external(
        args.split_directory, args.predictions_file, args.name, results=args.results
    )
    for run in evaluation.runs:
        print(format_run_summary(run))
        if description := describe_irregularities([run]):
            print(f"  {description}.")
    print(f"\n{evaluation.leaderboard}")
    return 0
