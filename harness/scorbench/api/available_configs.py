"""The names and descriptions of the available configs.

This module imports no heavy library, so that `scorbench list` starts instantly.
"""

from pathlib import Path

import yaml

from scorbench.api.paths import PathArgument, to_optional_path
from scorbench.config.discovery import find_config_files
from scorbench.data.locations import get_dataset_status

_LISTED_GROUPS = ("dataset", "algorithm", "split", "experiment")


def list_configs(config_dir: PathArgument | None = None) -> dict[str, dict[str, str]]:
    """List the data sets, algorithms, splits and experiments, as `scorbench list` does.

    Args:
        config_dir: A directory of your own configs, to list after the built-in ones.

    Returns:
        For each of the groups "dataset", "algorithm", "split" and "experiment", a description by
        config name. That of a data set is its status: "present", "download", "built in" or
        "absent: REASON".

    Raises:
        OSError: If `config_dir` is not a directory, or a config file is not valid YAML.

    Examples:
        ```python
        algorithm_names = list(scorbench.list_configs()["algorithm"])
        ```
    """
    config_directory = to_optional_path(config_dir)
    if config_directory and not config_directory.is_dir():
        raise NotADirectoryError(f"config_dir must be a directory, but {config_directory} is not.")
    descriptions_by_group = {}
    for group in _LISTED_GROUPS:
        config_files = find_config_files(group, config_directory)
        descriptions_by_group[group] = {
            name: _describe_config(group, path) for name, path in config_files.items()
        }
    return descriptions_by_group


def _describe_config(group: str, path: Path) -> str:
    try:
        with path.open("rb") as file:  # With a file object, PyYAML's errors include the path.
            config = yaml.safe_load(file) or {}
    except yaml.YAMLError as error:
        raise OSError(f"The config file {path} is not valid YAML: {error}") from error
    if not isinstance(config, dict):
        return f"{path} must contain a mapping, not {type(config).__name__}"
    if group == "dataset":
        return get_dataset_status(config)
    return str(config.get("note", ""))
