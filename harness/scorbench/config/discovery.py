"""Location of the built-in and user config files.

This module imports no heavy library, so that `scorbench list` starts instantly.
"""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# A wheel contains conf/ inside the package. A checkout has it in the repository root.
BUILTIN_CONFIG_DIRECTORY = (
    _PACKAGE_DIRECTORY / "conf"
    if (_PACKAGE_DIRECTORY / "conf").is_dir()
    else _PACKAGE_DIRECTORY.parents[1] / "conf"
)
CONFIG_GROUPS = ("dataset", "algorithm", "split", "tuning", "experiment")


def find_config_files(group: str, config_dir: Path | None = None) -> dict[str, Path]:
    """Return the path of each YAML file in the config `group`, keyed by config name.

    Args:
        group: The config group, such as "algorithm".
        config_dir: The user's config directory, whose files follow the built-in ones.
    """
    directories = [BUILTIN_CONFIG_DIRECTORY]
    if config_dir:
        directories.append(config_dir)
    return {
        path.stem: path
        for directory in directories
        for path in sorted((directory / group).glob("*.yaml"))
    }
