"""The `scorbench list` command."""

from argparse import Namespace

from scorbench.api.available_configs import list_configs

GROUP_TITLES = {
    "dataset": "Data sets",
    "algorithm": "Algorithms",
    "split": "Splits",
    "experiment": "Experiments",
}


def execute_command(args: Namespace) -> int:
    """Print the configs of each config group, and return the exit status.

    Args:
        args: The parsed `--config-dir` flag.
    """
    sections = []
    for group, descriptions in list_configs(args.config_dir).items():
        lines = [f"{GROUP_TITLES[group]} ({group}=NAME)"]
        for name, description in descriptions.items():
            lines.append(f"  {name:<17} {description}".rstrip())
        sections.append("\n".join(lines))
    print("\n\n".join(sections))
    return 0
