"""Run a scorbench command, and suspend its process at one stage of a write to the store.

Usage: `python suspend_at_write.py KIND OCCURRENCE STAGE ARGUMENT...`

The process sends itself SIGSTOP during its OCCURRENCE-th write of an MLflow run of KIND ("run",
"manifest", "summary", ...), so that a test can kill or resume it at exactly that point. The stage
"database_created" precedes all such writes, and ignores KIND and OCCURRENCE.
"""

import runpy
import signal
import sys
import threading
from itertools import count
from pathlib import Path

import scorbench.tracking  # noqa: F401  (configures MLflow before it is imported)

# isort: split
from mlflow import MlflowClient
from sqlalchemy import Engine, event

from scorbench.tracking.experiment import ExperimentClient

# For each stage, the method after whose return the process is suspended.
STAGE_METHODS = {
    "run_created": (MlflowClient, "create_run"),
    "first_artifact_written": (Path, "write_bytes"),
    "dataset_logged": (MlflowClient, "log_inputs"),
    "batch_logged": (MlflowClient, "log_batch"),
    "run_terminated": (MlflowClient, "set_terminated"),
}

# `is_selected` is true in the thread that performs the selected write.
thread_state = threading.local()


def suspend_process():
    # The signal is sent to this thread, so that it executes no further statement.
    signal.raise_signal(signal.SIGSTOP)


def suspend_if_selected():
    if getattr(thread_state, "is_selected", False):
        thread_state.is_selected = False
        suspend_process()


def add_hook_after(owner, method_name, hook):
    original_method = getattr(owner, method_name)

    def call_with_hook(*arguments, **options):
        result = original_method(*arguments, **options)
        hook()
        return result

    setattr(owner, method_name, call_with_hook)


def select_write(kind, occurrence):
    write_numbers = count(1)
    create_mlflow_run = ExperimentClient.create_mlflow_run

    def create_and_select(client, name, key, payload, *arguments, **options):
        has_kind = payload.params.get("kind", "run") == kind
        thread_state.is_selected = has_kind and next(write_numbers) == occurrence
        return create_mlflow_run(client, name, key, payload, *arguments, **options)

    ExperimentClient.create_mlflow_run = create_and_select


def suspend_if_metrics_inserted(connection, cursor, statement, *_):
    if statement.startswith("INSERT INTO metrics"):
        suspend_if_selected()


def install_hook(stage):
    if stage == "database_created":
        add_hook_after(MlflowClient, "create_experiment", suspend_process)
    elif stage == "metrics_uncommitted":
        event.listen(Engine, "after_cursor_execute", suspend_if_metrics_inserted)
    else:
        add_hook_after(*STAGE_METHODS[stage], suspend_if_selected)


if __name__ == "__main__":
    kind, occurrence, stage, *command_arguments = sys.argv[1:]
    select_write(kind, int(occurrence))
    install_hook(stage)
    sys.argv[1:] = command_arguments
    runpy.run_module("scorbench", run_name="__main__", alter_sys=True)
