"""Timers, subprocess commands and synthetic inputs that the benchmarks share."""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pandas as pd
import psutil

from scorbench.config.sweep import plan_sweep
from scorbench.evaluation.spec import Spec
from scorbench_models import Ratings

type Task = Callable[[], object]

SCORBENCH_EXECUTABLE = Path(sys.executable).with_name("scorbench")
RATING_COUNTS = (50_000, 500_000)  # The small and the large synthetic input.
WARM_UP_RATING_COUNT = 200  # Enough for a fit that pays for imports and compilation.
RELEASE_COMMIT = "79d464a"  # Version 0.2.0.
MEMORY_POLL_SECONDS = 0.05


def create_parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )


def install_release() -> Path:
    """Install the last release with its locked dependencies, and return its `bin` directory."""
    project_directory = Path(sys.prefix, RELEASE_COMMIT)
    project_directory.mkdir(exist_ok=True)
    repository = Path(__file__).parents[1]
    if not (project_directory / "uv.lock").exists():
        archive = project_directory / "source.tar"
        create_process_task("git", "-C", repository, "archive", "-o", archive, RELEASE_COMMIT)()
        shutil.unpack_archive(archive, project_directory)
    uv_executable = shutil.which("uv") or Path(sys.executable).with_name("uv")
    sync_options = ["--quiet", "--locked", "--all-extras", "--project", project_directory]
    create_process_task(uv_executable, "sync", *sync_options)()
    return project_directory / ".venv/bin"


def time_call(function: Callable[..., object], *arguments: object) -> float:
    """Return the wall seconds of `function(*arguments)`."""
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def time_interleaved(tasks: Mapping[str, Task], repetitions: int) -> dict[str, float]:
    """Return each task's minimum wall seconds. Interleaving exposes all to the same host noise."""
    min_seconds = dict.fromkeys(tasks, float("inf"))
    for _ in range(repetitions):
        for name, task in tasks.items():
            min_seconds[name] = min(min_seconds[name], time_call(task))
    return min_seconds


def create_process_task(*command: object) -> Task:
    """Return a task that runs `command` in a subprocess, without its standard output."""
    return lambda: subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)


def create_cli_task(*arguments: object) -> Task:
    return create_process_task(SCORBENCH_EXECUTABLE, *arguments)


def create_sweep_task(results_directory: object, *arguments: object) -> Task:
    """Return a task that runs `scorbench run` without its final report."""
    return create_cli_task("run", "report=false", "--results", results_directory, *arguments)


def measure_peak_memory(*command: object) -> int:
    """Run `command`, and return the peak resident bytes of its process tree."""
    root_process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    peak_bytes = 0
    while root_process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            processes = (root_process, *root_process.children(recursive=True))
            peak_bytes = max(peak_bytes, sum(process.memory_info().rss for process in processes))
        time.sleep(MEMORY_POLL_SECONDS)
    if root_process.returncode:
        raise subprocess.CalledProcessError(root_process.returncode, root_process.args)
    return peak_bytes


def format_growth_table(columns: Mapping[int, Mapping[str, float]]) -> str:
    """Format the measurements of each input size, and their ratios between consecutive sizes."""
    table = pd.DataFrame(columns)
    for smaller_size, larger_size in pairwise(columns):
        table[f"growth to {larger_size}"] = table[larger_size] / table[smaller_size]
    return table.to_string(float_format="{:.2f}".format)


def format_dataset_overrides(options: Mapping[str, int]) -> list[str]:
    return [f"dataset.{name}={value}" for name, value in options.items()]


def get_synthetic_overrides(rating_count: int) -> list[str]:
    """Return overrides for data on which no default was chosen: 1,000 items, 50 ratings a user."""
    options = {"ratings": rating_count, "users": rating_count // 50, "items": 1000, "seed": 7}
    return format_dataset_overrides(options)


def get_netflix_shape(rating_count: int) -> dict[str, int]:
    """Return synthetic data options that match the Netflix Prize data at 100 million ratings."""
    return {
        "users": max(rating_count * 48 // 10_000, 100),
        "items": round(17_770 * (rating_count / 1e8) ** 0.25),
        "ratings": rating_count,
    }


def plan_spec(*overrides: str) -> Spec:
    """Return the first spec of the sweep of `overrides`, by default with ER-SCoR."""
    return plan_sweep(["algorithm=er_scor", *overrides]).specs[0]


def load_split(spec: Spec) -> tuple[Ratings, Ratings]:
    """Return the train set and the test set of `spec`."""
    train, test, _ = spec.protocol.divide(spec.source.load(), spec.seed)
    return train, test
