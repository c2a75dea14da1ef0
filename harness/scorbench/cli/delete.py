"""The `scorbench delete` command."""

from argparse import Namespace

from scorbench.api.deletion import plan_deletion
from scorbench.cli.run_filters import parse_run_filters
from scorbench.evaluation.record import Run


def execute_command(args: Namespace) -> int:
    """Print the selected runs and sweeps, delete them if confirmed, and return the exit status.

    Args:
        args: The parsed `--results` and `--yes` flags, and the run filters.
    """
    plan = plan_deletion(args.results, **parse_run_filters(args))
    for run in plan.runs:
        print(f"delete  {_describe_run(run)}")
    for run in plan.shared_runs:
        print(f"keep    {_describe_run(run)}")
    for sweep_name in plan.reduced_sweeps:
        print(f"The selected runs are removed from the sweep {sweep_name}.")
    for sweep_name in plan.deleted_sweeps:
        print(f"delete  the sweep {sweep_name}")
    summary = f"{len(plan.runs):,} of the {plan.stored_run_count:,} runs"
    if plan.deleted_sweeps:
        summary += f" and {len(plan.deleted_sweeps):,} of the {plan.stored_sweep_count:,} sweeps"
    if not (args.yes or _prompt_for_confirmation(f"Delete {summary}? [y/N] ")):
        print("Nothing was deleted. Pass --yes to skip the confirmation.")
        return 1
    plan.execute()
    print(f"Deleted {summary}. MLflow keeps them among its deleted runs until `mlflow gc`.")
    return 0


def _describe_run(run: Run) -> str:
    sweep_names = run.membership.sweeps
    sweeps_suffix = f" (used by {', '.join(sweep_names)})" if sweep_names else ""
    return f"{run.status:<9}{run.title}{sweeps_suffix}"


def _prompt_for_confirmation(prompt: str) -> bool:
    try:
        return input(prompt).strip().lower() in ("y", "yes")
    except EOFError:
        return False
