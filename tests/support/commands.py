"""Run scorbench commands, in this process or in a subprocess."""

import os
import subprocess
import sys

from scorbench.cli import main
from scorbench.config.sweep import plan_sweep

SCORBENCH_COMMAND = [sys.executable, "-m", "scorbench"]
SMALL_DATASET_OVERRIDES = ["dataset.users=150", "dataset.items=80", "dataset.ratings=3000"]
PROCESS_TIMEOUT_SECONDS = 600


def plan_specs(*overrides, **options):
    return plan_sweep(overrides, **options).specs


def run_cli(*arguments):
    """Run a command in this process, and return its exit status."""
    return main([str(argument) for argument in arguments])


def start_cli_process(*arguments, env=None, **popen_options):
    return subprocess.Popen(
        [*SCORBENCH_COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, **(env or {})},
        **popen_options,
    )


def run_cli_process(*arguments, **options):
    """Run a command in a subprocess, and return its exit status and its output."""
    process = start_cli_process(*arguments, **options)
    output, _ = process.communicate(timeout=PROCESS_TIMEOUT_SECONDS)
    assert "Traceback" not in output, output
    return process.returncode, output
