"""Composition of config files through Hydra's Compose API."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from scorbench.config.discovery import BUILTIN_CONFIG_DIRECTORY, CONFIG_GROUPS, find_config_files
from scorbench.config.hydra_settings import check_hydra_settings, check_launcher_settings
from scorbench.config.instantiation import flatten_config
from scorbench.config.overrides import (
    SWEEPER_PARAMS_PREFIX,
    OverrideValues,
    format_override,
    get_config_group,
    strip_prefix,
)
from scorbench.evaluation.spec import Config
from scorbench_models import InputError
from scorbench_models.runtime.errors import create_unknown_name_error

HYDRA_COMPUTED_PREFIXES = ("hydra.runtime.", "hydra.overrides.", "hydra.job.override_dirname")


class ConfigComposer:
    """A wrapper of Hydra's Compose API that caches compositions of built-in and user configs.

    Args:
        config_dir: The user's config directory.
        launcher: The value of the `hydra/launcher` override, if there is one.

    Raises:
        InputError: If `config_dir` has no config group, or a file that Hydra would ignore.
    """

    def __init__(self, config_dir: Path | None = None, launcher: str | None = None) -> None:
        # An experiment may configure a launcher that only the command line selects.
        self._launcher_overrides = [format_override("hydra/launcher", launcher)] if launcher else []
        self._config_dir = config_dir.resolve() if config_dir else None
        self._config_cache: dict[tuple[str, ...], DictConfig] = {}
        self._builtin_cache_key = _get_builtin_cache_key()
        if config_dir:
            _check_config_directory(config_dir)

    def compose(
        self, group_choices: OverrideValues, hydra_overrides: Sequence[str] = ()
    ) -> DictConfig:
        """Return the cached config for `group_choices`, with its `hydra` node. Do not modify it.

        Args:
            group_choices: The config name to select in each config group.
            hydra_overrides: Overrides of keys under `hydra`.

        Raises:
            InputError: If a config name is unknown or a config file is invalid.
        """
        group_overrides = [f"{key}={name}" for key, name in group_choices.items()]
        overrides = (*self._launcher_overrides, *group_overrides, *hydra_overrides)
        if overrides not in self._config_cache:
            for key, name in group_choices.items():
                self._check_config_name(get_config_group(key), str(name))
            self._config_cache[overrides] = self._compose_overrides(overrides)
        return self._config_cache[overrides]

    def compose_sweep(
        self, experiment_choice: OverrideValues, hydra_values: OverrideValues
    ) -> DictConfig:
        """Return the sweep-level config of `experiment_choice`, with `hydra_values` applied.

        Args:
            experiment_choice: `{"experiment": NAME}`, or an empty mapping.
            hydra_values: The overrides whose keys start with `hydra.` or `hydra/`.

        Raises:
            InputError: If an override or the experiment has a Hydra setting without effect.
        """
        check_hydra_settings({strip_prefix(key): value for key, value in hydra_values.items()})
        for key in hydra_values:
            if key.startswith("~") and not key.startswith(f"~{SWEEPER_PARAMS_PREFIX}"):
                raise InputError(
                    f"The Hydra setting {key[1:]} cannot be removed. Set it to a value instead."
                )
        launcher = self.compose(experiment_choice).hydra.runtime.choices["hydra/launcher"]
        if launcher == "basic":  # It has no settings, and Hydra's error would suggest adding one.
            check_launcher_settings(launcher, _get_launcher_settings(hydra_values))
        value_overrides = [
            format_override(key, value) for key, value in hydra_values.items() if "/" not in key
        ]
        config = self.compose(experiment_choice, value_overrides)
        if launcher == "basic" or self._launcher_overrides:
            default_config = self.compose({})
        else:
            default_config = self.compose({}, [f"hydra/launcher={launcher}"])
        hydra_changes = _get_hydra_changes(config, default_config)
        check_hydra_settings(hydra_changes)
        check_launcher_settings(launcher, _get_launcher_settings(hydra_changes))
        return deepcopy(config)  # The launchers modify the `hydra` node.

    def compose_values(
        self, experiment_choice: OverrideValues, group_choices: OverrideValues
    ) -> tuple[Config, Config]:
        """Compose the config of a run from `group_choices`, as dicts and lists.

        One composition takes Hydra about 0.1 s, so each group is composed separately. The cost of
        a sweep is then the sum of the lengths of its lists, not their product.

        Args:
            experiment_choice: `{"experiment": NAME}`, or an empty mapping.
            group_choices: The config name to select in each other config group.

        Returns:
            The config without its `hydra` node, and the config name selected in each group.

        Raises:
            InputError: If a config outside the `experiment` group sets a key under `hydra`.
        """
        base_config = self.compose(experiment_choice)
        base_values = _to_job_values(base_config)
        base_config_names = dict(base_config.hydra.runtime.choices)
        values = dict(base_values)
        for group in dict.fromkeys(map(get_config_group, group_choices)):
            choices = {
                key: name for key, name in group_choices.items() if get_config_group(key) == group
            }
            if choices.items() <= base_config_names.items():
                continue
            config = self.compose({**experiment_choice, **choices})
            if hydra_changes := _get_hydra_changes(config, base_config):
                raise InputError(
                    f"The config {group}={choices.get(group, base_config_names[group])} sets "
                    f"{', '.join(hydra_changes)}. Only an experiment or an override may set hydra."
                )
            for key, node in _to_job_values(config).items():
                if node != base_values.get(key):
                    values[key] = node
        return values, base_config_names | dict(group_choices)

    def has_algorithm_changes(self, experiment_choice: OverrideValues) -> bool:
        """Return whether the experiment in `experiment_choice` changes a value under `algorithm`.

        Args:
            experiment_choice: `{"experiment": NAME}`, or an empty mapping.
        """
        experiment_values = to_container(self.compose(experiment_choice).algorithm, resolve=False)
        default_values = to_container(self.compose({}).algorithm, resolve=False)
        return experiment_values != default_values

    def _compose_overrides(self, overrides: tuple[str, ...]) -> DictConfig:
        if not self._config_dir:
            return _compose_builtin_configs(overrides, self._builtin_cache_key)
        search_path = format_override("hydra.searchpath", [f"file://{self._config_dir}"])
        return _compose_with_hydra([search_path, *overrides])

    def _check_config_name(self, group: str, name: str) -> None:
        config_files = find_config_files(group, self._config_dir)
        if name in config_files:
            return
        if group == "dataset" and "." in name:
            raise InputError(f"dataset= accepts a config name. For a file, pass --data {name}")
        raise create_unknown_name_error(group, name, config_files)


def to_container(node: Any, resolve: bool = True) -> Any:
    """Return the OmegaConf `node` as dicts and lists.

    Args:
        node: A config node. Any other value is returned unchanged.
        resolve: Whether to resolve interpolations.

    Raises:
        InputError: If an interpolation cannot be resolved.
    """
    with _translate_config_errors():
        return OmegaConf.to_container(node, resolve=resolve) if OmegaConf.is_config(node) else node


def _get_builtin_cache_key() -> Hashable:
    """Return the working directory, and the path, size and mtime of each built-in config file."""
    file_signatures = []
    for path in sorted(BUILTIN_CONFIG_DIRECTORY.rglob("*.yaml")):
        file_status = path.stat()
        file_signatures.append((str(path), file_status.st_size, file_status.st_mtime_ns))
    return Path.cwd(), tuple(file_signatures)


@lru_cache(maxsize=256)
def _compose_builtin_configs(overrides: tuple[str, ...], cache_key: Hashable) -> DictConfig:
    """Compose the built-in configs with `overrides`, cached until `cache_key` changes."""
    return _compose_with_hydra(overrides)


def _compose_with_hydra(overrides: Sequence[str]) -> DictConfig:
    with _translate_config_errors(), _isolate_hydra_state():
        try:
            return hydra.compose("config", list(overrides), return_hydra_config=True)
        except KeyError as error:
            if type(error) is KeyError:  # Hydra looked up an unset environment variable.
                check_hydra_settings({"hydra.job.env_copy": error.args})
            raise


@contextmanager
def _translate_config_errors() -> Iterator[None]:
    """Convert the exceptions of Hydra, OmegaConf and PyYAML to a one-line `InputError`."""
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        message = str(error) or str(error.__cause__)
        # Hydra appends its search path to the message, and has no field for either.
        message = " ".join(message.partition("Config search path")[0].split())
        raise InputError(message) from error


@contextmanager
def _isolate_hydra_state() -> Iterator[None]:
    """Replace Hydra's global state temporarily, because the caller may be a Hydra application."""
    caller_state = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(BUILTIN_CONFIG_DIRECTORY), "scorbench", "1.3"):
            yield
    finally:
        if caller_state:
            GlobalHydra.instance().initialize(caller_state)


def _to_job_values(config: DictConfig) -> Config:
    """Return `config` without its `hydra` node.

    Interpolations stay unresolved, because they may refer to overrides that are applied later.
    """
    job_keys = [str(key) for key in config if key != "hydra"]
    return to_container(OmegaConf.masked_copy(config, job_keys), resolve=False)


def _get_launcher_settings(hydra_values: OverrideValues) -> Config:
    """Return the entries of `hydra_values` under `hydra.launcher`, without that prefix."""
    prefix = "hydra.launcher."
    return {
        strip_prefix(key).removeprefix(prefix): value
        for key, value in hydra_values.items()
        if strip_prefix(key).startswith(prefix)
    }


def _get_hydra_changes(config: DictConfig, default_config: DictConfig) -> Config:
    """Return the `hydra` values of `config` that differ from `default_config`, by dotted key."""
    values = flatten_config(to_container(config.hydra, resolve=False), "hydra.")
    default_values = flatten_config(to_container(default_config.hydra, resolve=False), "hydra.")
    return {
        key: value
        for key, value in values.items()
        if not key.startswith(HYDRA_COMPUTED_PREFIXES)
        and (key, value) not in default_values.items()
    }


def _check_config_directory(config_dir: Path) -> None:
    if not any((config_dir / group).is_dir() for group in CONFIG_GROUPS):
        raise InputError(
            f"The config directory {config_dir} has none of the subdirectories "
            f"{', '.join(CONFIG_GROUPS)}."
        )
    for path in config_dir.glob("*/*.yml"):
        if path.parent.name in CONFIG_GROUPS:
            raise InputError(f"The config file {path} must end in .yaml, or Hydra will ignore it.")
    for path in config_dir.glob("*/*.yaml"):
        if (BUILTIN_CONFIG_DIRECTORY / path.relative_to(config_dir)).exists():
            raise InputError(
                f"{path} has the name of a built-in config, which takes precedence. Rename it."
            )
