"""The `scorbench train` command."""

import shlex
from argparse import Namespace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from scorbench.analysis.winner import AmbiguousTaskError
from scorbench.api.comparison import open_results
from scorbench.api.training import TrainingPlan, plan_training
from scorbench.api.winner_training import plan_winner_training
from scorbench.cli.arguments import DEFAULT_RESULTS_DIRECTORY
from scorbench.cli.output import check_not_input
from scorbench.config.overrides import parse_single_values
from scorbench_models import InputError, Recommender
from scorbench_models.persistence.model_file import is_saved_model

_RUN_FILTER_KEYS = ("algorithm", "dataset", "split", "seed", "exclude_seen")


def execute_command(args: Namespace) -> int:
    """Fit a model on all of the data, save or register it, and return the exit status.

    Args:
        args: The parsed overrides, `--sweep`, `--data`, `--out`, `--register`, `--results` and
            `--config-dir`.
    """
    _check_arguments(args)
    if args.sweep is None:
        plan = plan_training(args.data, args.overrides, args.config_dir, on_note=print)
    else:
        try:
            plan = _plan_from_sweep(args)
        except AmbiguousTaskError as error:
            raise InputError(error.format_message(partial(_format_command, args))) from error
    for difference in plan.differences:
        print(difference)
    # Both outputs are prepared here, so that an error precedes the fit.
    registry = None
    if args.register is not None:
        from scorbench.tracking.registry import ModelRegistry  # It imports MLflow.

        registry = ModelRegistry(args.register, args.results)
    if args.out:
        args.out.parent.mkdir(parents=True, exist_ok=True)

    model = _fit_with_progress(plan)
    summary = f"Fitted {plan.spec.algorithm.label} in {model.fit_seconds_:.1f} s"
    if args.out:
        model.save(args.out)
        summary += f", and saved {args.out}"
    print(summary)
    if registry:
        registered = registry.add_version(model, _build_version_tags(plan, args.sweep))
        print(
            f"Registered version {registered.version} of {registered.name}. Serve it with:\n"
            f"  {registered.serve_command}\n"
            f"Then request recommendations with:\n  {registered.request_command}"
        )
    return 0


def _check_arguments(args: Namespace) -> None:
    if args.sweep is None and args.data is None:
        raise InputError("scorbench train requires --sweep NAME or --data FILE.")
    if args.out is None:
        if args.register is None:
            raise InputError("scorbench train requires --out MODEL, --register NAME, or both.")
        return
    check_not_input(args.out, args.data)
    if args.out.resolve().exists() and not is_saved_model(args.out.resolve()):
        raise InputError(f"--out {args.out} exists, and is not a saved model. Pass another path.")


def _fit_with_progress(plan: TrainingPlan) -> Recommender:
    """Tune the model of `plan` if necessary and fit it, with a progress bar for each step."""
    label = plan.spec.algorithm.label
    if plan.needs_tuning:
        with tqdm(desc=f"Tuning {label}", leave=False, disable=None) as progress_bar:
            plan = plan.run_tuning(progress_bar.set_postfix_str)
        print("Tuned:", ", ".join(f"{name}={value}" for name, value in plan.tuned_values.items()))
    with tqdm(desc=label, unit=" iterations", leave=False, disable=None) as progress_bar:
        return plan.fit_model(
            lambda iteration: progress_bar.update(iteration.number - progress_bar.n)
        )


def _build_version_tags(plan: TrainingPlan, sweep_name: str | None) -> dict[str, str]:
    """Return the tags that record the origin of a registered version."""
    spec = plan.spec
    tags = {"algorithm": spec.algorithm.name, "data_fingerprint": spec.preflight.fingerprint}
    if plan.run and sweep_name:
        tags |= {"sweep": sweep_name, "evaluated_run_id": plan.run.id}
    return tags


def _format_command(args: Namespace, exclude_seen: bool) -> str:
    """Return the command line of `args`, with the override `exclude_seen` added."""
    words = ["scorbench", "train", *args.overrides, f"exclude_seen={str(exclude_seen).lower()}"]
    flag_values = {
        "--sweep": args.sweep,
        "--results": None if args.results == Path(DEFAULT_RESULTS_DIRECTORY) else args.results,
        "--config-dir": args.config_dir,
        "--data": args.data,
        "--out": args.out,
        "--register": args.register,
    }
    for flag, value in flag_values.items():
        if value is not None:
            words += [flag, str(value)]
    return shlex.join(words)


def _plan_from_sweep(args: Namespace) -> TrainingPlan:
    """Return the training plan of the best run in `args.sweep` that matches `args.overrides`.

    The overrides `read.*`, `threads` and `cores` configure the fit instead of filtering runs.
    """
    override_values = parse_single_values("train", args.overrides)
    read_keys = [key for key in override_values if key.startswith("read.")]
    read_options = {key.removeprefix("read."): override_values.pop(key) for key in read_keys}
    core_count = override_values.pop("cores", None)
    thread_count = override_values.pop("threads", None) or core_count
    run_filters = {
        key: override_values.pop(key) for key in _RUN_FILTER_KEYS if key in override_values
    }
    results = open_results(args.results).select(
        sweep=args.sweep, setting=override_values, **run_filters
    )
    return plan_winner_training(
        results.records,
        results.objective,
        results.members,
        data=args.data,
        read=read_options,
        config_directory=args.config_dir,
        thread_count=thread_count,
        on_note=print,
    )
