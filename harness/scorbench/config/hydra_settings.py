"""Validation of the `hydra` config node: each setting takes effect or is rejected.

scorbench uses Hydra to compose configs and starts the runs itself, so Hydra's output directories,
logging and callbacks do not exist.
"""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from scorbench_models import InputError

# Values that are accepted because they match scorbench's fixed behavior, in lower case.
IMPLIED_HYDRA_VALUES = {
    "hydra.mode": "multirun",
    "hydra.job.chdir": "false",
    "hydra.output_subdir": "none",
    "hydra.verbose": "false",
    "hydra/sweeper": "basic",
}
SUPPORTED_KEY_PATTERNS = ("hydra/launcher", "hydra.launcher.*", "hydra.sweeper.params*")

RESULTS_HINT = "Use --results DIR, or results= in Python, to set the output directory."
LOGGING_HINT = "Remove it. --cfg job prints the config, and scorbench ui shows each run's details."
# The first pattern that matches a rejected key determines the hint in the error message.
HINTS_BY_PATTERN = {
    "hydra.run.*": RESULTS_HINT,
    "hydra.sweep.*": RESULTS_HINT,
    "hydra[./]output*": RESULTS_HINT,
    "hydra.verbose": LOGGING_HINT,
    "hydra[./]*_logging*": LOGGING_HINT,
    "hydra.job.name": "Use name= for the sweep, or hydra.launcher.name= for a Slurm job.",
    "hydra.job.chdir": f"Runs keep the working directory. {RESULTS_HINT}",
    "hydra.job.env_*": "Export the variable in the shell, or in hydra.launcher.setup on Slurm.",
    "hydra.job.*": "Remove it. Use name= to name the sweep, and --results DIR for its output.",
    "hydra.searchpath": "Use --config-dir DIR, or config_dir= in Python.",
    "hydra.mode": "Remove it. A list always sweeps, and single values define a single run.",
    "hydra.sweeper.max_batch_size": "Use cores= to limit the number of concurrent runs.",
    "hydra[./]sweeper*": "Use lists such as seed=0,1 for a grid, and tuning.trials= for a search.",
    "hydra[./]callbacks*": "Use the on_run= argument of scorbench.compare.",
    "hydra[./]*help*": "Use scorbench run --help, and scorbench list.",
    "*": "Remove it. Of Hydra's settings, only the launcher and hydra.sweeper.params apply.",
}


def check_hydra_settings(settings: Mapping[str, Any]) -> None:
    """Raise `InputError`, with the alternative, for the first of `settings` that has no effect.

    Args:
        settings: The values that the user has set, by dotted key or config group.
    """
    for key, value in settings.items():
        is_supported = any(fnmatchcase(key, pattern) for pattern in SUPPORTED_KEY_PATTERNS)
        # `hydra.mode` is an enum in a composed config, and a string in an override.
        is_implied = IMPLIED_HYDRA_VALUES.get(key) == str(getattr(value, "name", value)).lower()
        if not (is_supported or is_implied):
            raise InputError(f"{key} is not supported. {_find_hint(key)}")


def check_launcher_settings(launcher: str, settings: Mapping[str, Any]) -> None:
    """Raise `InputError` for the first of `settings` that has no effect on `launcher`.

    Args:
        launcher: The name of the Hydra launcher, such as "joblib".
        settings: The values that differ from their defaults, by key under `hydra.launcher`.
    """
    for key in settings:
        if key == "_target_":
            hint = "Select a launcher with hydra/launcher=NAME."
        elif launcher == "basic":
            hint = "Use a launcher that supports it, such as hydra/launcher=joblib, or cores=."
        elif launcher == "joblib" and key != "n_jobs":
            hint = "Use hydra.launcher.n_jobs= for the number of workers, and time_limit=."
        elif key in ("nodes", "tasks_per_node"):
            hint = "Each run is one task on one node. Use threads= to allocate more cores to it."
        elif key in ("signal_delay_s", "max_num_timeout"):
            hint = "Runs cannot resume. Increase hydra.launcher.timeout_min, or set time_limit=."
        else:
            continue
        raise InputError(f"hydra.launcher.{key} is not supported by launcher {launcher}. {hint}")


def _find_hint(key: str) -> str:
    return next(hint for pattern, hint in HINTS_BY_PATTERN.items() if fnmatchcase(key, pattern))
