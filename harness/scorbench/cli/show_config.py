"""The `scorbench run --cfg` command."""

from argparse import Namespace
from typing import Any

import yaml

from scorbench.api.resolved_configs import resolve_configs
from scorbench_models.runtime.errors import create_unknown_name_error


def execute_command(args: Namespace) -> int:
    """Print a YAML document for each distinct config of a sweep, and return the exit status.

    Args:
        args: The parsed arguments of `scorbench run`, including `--cfg` and `--package`.
    """
    configs = resolve_configs(
        args.overrides,
        data=args.data,
        test=args.test,
        config_dir=args.config_dir,
        results=args.results,
        node=args.cfg,
    )
    if args.package not in (None, "_global_"):
        configs = _select_package(configs, args.package)
    distinct_documents = dict.fromkeys(map(_to_yaml, configs))
    print("---\n".join(distinct_documents), end="")
    return 0


def _to_yaml(node: object) -> str:
    document = yaml.safe_dump(node, sort_keys=False, allow_unicode=True)
    return document.removesuffix("...\n")  # PyYAML appends an end marker to a single scalar.


def _select_package(nodes: list[Any], package: str) -> list[Any]:
    """Return the value at the dotted key `package` in each of the `nodes` that has it."""
    for key in package.split("."):
        mappings = [node for node in nodes if isinstance(node, dict)]
        nodes = [mapping[key] for mapping in mappings if key in mapping]
        if not nodes:
            valid_keys = {name for mapping in mappings for name in mapping}
            raise create_unknown_name_error("--package", key, valid_keys)
    return nodes
