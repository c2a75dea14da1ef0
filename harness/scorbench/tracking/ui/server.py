"""The MLflow UI server for a store, on the loopback interface."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile
from time import sleep

import psutil

from scorbench.tracking.location import StoreError, get_artifact_root
from scorbench.tracking.store import Store
from scorbench_models import InputError

HOST = "127.0.0.1"
MAX_PORT = 65535
POLL_INTERVAL_SECONDS = 0.2
LOG_TAIL_LENGTH = 2000


@contextmanager
def serve_ui(store: Store, port: int) -> Iterator[subprocess.Popen[bytes]]:
    """Run an MLflow server for `store` on `port`, for the duration of a `with` block.

    Args:
        store: The store to serve.
        port: The TCP port on `HOST`.

    Yields:
        The server process, once it accepts connections.

    Raises:
        InputError: If `port` is invalid or unavailable.
        StoreError: If the server exits during startup.
    """
    _check_port(port)
    # MLflow's job runners would add 15 s to the startup and 1.8 GB of memory.
    environment = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with TemporaryFile() as log_file:
        server_process = psutil.Popen(
            _build_server_command(store, port), env=environment, stdout=log_file, stderr=log_file
        )
        try:
            while not is_port_open(port):
                if server_process.poll() is not None:
                    log_file.seek(0)
                    log_tail = log_file.read().decode()[-LOG_TAIL_LENGTH:]
                    raise StoreError(
                        "The MLflow server exited during startup, with status "
                        f"{server_process.returncode}:\n{log_tail}"
                    )
                sleep(POLL_INTERVAL_SECONDS)
            yield server_process
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [*server_process.children(recursive=True), server_process]:
                    process.terminate()


def is_port_open(port: int) -> bool:
    """Return whether a server accepts connections on `port` of `HOST`.

    Args:
        port: A TCP port.
    """
    with socket.socket() as client_socket:
        return client_socket.connect_ex((HOST, port)) == 0


def _check_port(port: int) -> None:
    if not 1 <= port <= MAX_PORT:
        raise InputError(f"port must be between 1 and {MAX_PORT}, got {port}.")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Cannot serve on port {port}: {error}. Specify another port with --port."
        ) from error


def _build_server_command(store: Store, port: int) -> list[str]:
    return [
        *(sys.executable, "-m", "mlflow", "server"),
        *("--backend-store-uri", store.uri),
        *("--host", HOST),
        *("--port", str(port)),
        *("--workers", "1"),
        "--no-serve-artifacts",
        *("--default-artifact-root", get_artifact_root(store.results_directory).as_uri()),
    ]
