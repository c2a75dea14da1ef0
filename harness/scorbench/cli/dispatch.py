"""Dispatch of a command line to its command's module, and conversion of errors to exit statuses.

A command's module is imported only when it is executed, so that `--help` starts instantly.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module

from scorbench.cli.arguments import build_parser

EXIT_FAILURE = 1
EXIT_INVALID_INPUT = 2
EXIT_INTERRUPTED = 130
RESUME_HINT = "Finished runs are stored. Run the same command again to resume."
# The flags of Hydra applications that scorbench does not support, each with its alternative.
HYDRA_FLAG_ALTERNATIVES = {
    ("--config-name", "-cn"): "--config-dir DIR experiment=NAME",
    ("--config-path", "-cp", "-cd"): "--config-dir DIR",
    ("--info", "-i"): "scorbench run --cfg all, or scorbench list",
    ("--hydra-help",): "scorbench run --help",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Execute the command in `argv`, and return its exit status.

    An expected error is printed as a message without a traceback.

    Args:
        argv: The arguments after the program name; by default those of the process.
    """
    parser = build_parser()
    args = _parse_arguments(parser, sys.argv[1:] if argv is None else argv)
    module_name = _get_command_module_name(parser, args)
    try:
        return import_module(f"scorbench.cli.{module_name}").execute_command(args)
    except KeyboardInterrupt:
        hint = f" {RESUME_HINT}" if args.command == "run" else ""
        print(f"\nInterrupted.{hint}", file=sys.stderr)
        return EXIT_INTERRUPTED
    except Exception as error:
        from scorbench_models import Diverged, InputError, Unavailable

        if not isinstance(error, InputError | Unavailable | Diverged | OSError):
            raise
        print(f"scorbench: {error}", file=sys.stderr)
        if args.command == "run" and isinstance(error, OSError):
            print(RESUME_HINT, file=sys.stderr)
        return EXIT_INVALID_INPUT if isinstance(error, InputError) else EXIT_FAILURE


def _parse_arguments(parser: ArgumentParser, argv: Sequence[str]) -> Namespace:
    _reject_hydra_flags(parser, argv)
    # Overrides may precede and follow a flag, but argparse consumes only the first group.
    args, unparsed_arguments = parser.parse_known_args(argv)
    if not unparsed_arguments:
        return args
    has_unknown_flag = any(argument.startswith("-") for argument in unparsed_arguments)
    if has_unknown_flag or not hasattr(args, "overrides"):
        parser.error(f"unrecognized arguments: {' '.join(unparsed_arguments)}")
    args.overrides = [*args.overrides, *unparsed_arguments]
    return args


def _reject_hydra_flags(parser: ArgumentParser, argv: Sequence[str]) -> None:
    for argument in argv:
        flag = argument.partition("=")[0]
        for hydra_flags, alternative in HYDRA_FLAG_ALTERNATIVES.items():
            if flag in hydra_flags:
                parser.error(f"Hydra's flag {flag} is not supported. Use {alternative}.")


def _get_command_module_name(parser: ArgumentParser, args: Namespace) -> str:
    if args.command == "run" and args.cfg:
        return "show_config"
    if args.command == "run" and (args.package or args.resolve):
        parser.error("--package and --resolve require --cfg, as in --cfg job --package algorithm")
    return args.command
