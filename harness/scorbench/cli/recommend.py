"""The `scorbench recommend` command."""

import re
import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

from loky import cpu_count

from scorbench.api.paths import to_path
from scorbench.api.request_files import read_request_files
from scorbench.cli.output import check_not_input, check_table_path, emit_table
from scorbench_models import InputError, Ratings, Recommender, load
from scorbench_models.base.fitted_state import get_user_ids

# --user consumes all following arguments. Those that match are overrides, and not user ids.
OVERRIDE_PATTERN = re.compile(r"\+*(exclude_seen|read\.\w+)=")


def execute_command(args: Namespace) -> int:
    """Output a saved model's top-N recommendations, and return the exit status.

    Args:
        args: The parsed arguments of `scorbench recommend`.
    """
    model_path, user_ids, overrides = _parse_positional_arguments(args)
    if not (user_ids or args.all or args.histories):
        raise InputError("Select the users with --user ID, --all or --histories FILE.")
    exclude_seen, read_options = _parse_overrides(overrides, args.exclude_seen)
    input_paths = (args.histories, args.candidates, args.exclude)
    if read_options and not any(input_paths):
        raise InputError("read options require --histories, --candidates or --exclude.")
    check_not_input(args.out, model_path, *input_paths)
    check_table_path(args.out)
    model = load(model_path, args.allow_pickle)
    model.threads = cpu_count()  # The saved value is that of the machine that trained the model.
    request = read_request_files(model, *input_paths, read_options, _print_note)
    if args.histories and not (user_ids or args.all or len(request["histories"])):
        _print_note(f"{args.histories} has no events, so there are no users.")
    users: Any = user_ids
    if args.all and args.histories:
        users = _list_all_users(model, request["histories"])
    elif user_ids and len(user_ids) == 1 and not args.out:
        users = user_ids[0]  # The table has no user column.
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        recommendations = model.recommend(
            users, args.n, args.raw, exclude_seen=exclude_seen, time=args.time, **request
        )
    for warning in caught:
        _print_note(f"Warning: {warning.message}")
    if "user" not in recommendations and args.out:
        raise InputError(f"{args.histories} has no user column, so --out requires --user ID.")
    if recommendations.empty and not args.out:
        print("There are no unseen items to recommend.")
        return 0
    user_count = recommendations["user"].nunique() if "user" in recommendations else 1
    summary = f"{len(recommendations):,} recommendations for {user_count:,} users"
    emit_table(recommendations, args.out, summary)
    if "cold" in recommendations and recommendations["cold"].any():
        print("The users marked as cold are not in the training data, and get popular items.")
    return 0


def _parse_positional_arguments(args: Namespace) -> tuple[Path, list[str] | None, list[str]]:
    """Return the model path in `args`, the ids of `--user` or None, and the overrides."""
    user_arguments = list(args.user or ())
    positionals = [*filter(None, [args.model]), *args.overrides]
    overrides = list(filter(OVERRIDE_PATTERN.match, [*positionals, *user_arguments]))
    positionals = [argument for argument in positionals if argument not in overrides]
    user_arguments = [argument for argument in user_arguments if argument not in overrides]
    if positionals:
        model_argument, *other_arguments = positionals
        overrides += other_arguments
    elif len(user_arguments) > 1:
        model_argument = user_arguments.pop()
    else:
        raise InputError(
            "The argument MODEL is required, as in: scorbench recommend MODEL --user 42"
        )
    user_ids = [_decode_argument(argument) for argument in user_arguments]
    return to_path(model_argument), user_ids or None, overrides


def _parse_overrides(overrides: list[str], exclude_seen: bool | None) -> tuple[Any, dict[str, Any]]:
    """Return the value of `exclude_seen`, from the flag or an override, and the read options."""
    if not overrides:
        return exclude_seen, {}
    # Imported here because Hydra takes longer to load than a model does.
    from scorbench.config.overrides import check_sections, parse_single_values

    check_sections("recommend", overrides, ["exclude_seen", "read"])
    values = parse_single_values("recommend", overrides)
    override_value = values.pop("exclude_seen", exclude_seen)
    if exclude_seen is not None and override_value != exclude_seen:
        flag = "--exclude-seen" if exclude_seen else "--no-exclude-seen"
        raise InputError(f"{flag} contradicts the override exclude_seen. Remove one of them.")
    return override_value, {key.partition(".")[2]: value for key, value in values.items()}


def _list_all_users(model: Recommender, histories: Any) -> list[Any]:
    """Return the ids of the model's users, followed by those of the new users in `histories`."""
    known_ids = get_user_ids(model)
    if not isinstance(histories, Ratings):
        return list(known_ids.values)
    history_ids = histories.user_ids.values
    return [*known_ids.values, *history_ids[known_ids.get_indices(history_ids) < 0]]


def _print_note(note: str) -> None:
    print(note, file=sys.stderr)


def _decode_argument(argument: str) -> str:
    """Return `argument` with its surrogate-escaped bytes, from an ASCII locale, read as UTF-8."""
    return argument.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
