"""A real MLflow tracking server on loopback."""

import os
import signal
import socket
import subprocess
import sys

from polling import wait_until
from scorbench.tracking.ui.server import is_port_open


def find_free_port():
    """Return a TCP port that is currently unused on the loopback interface."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class TrackingServer:
    """An `mlflow server` process that stores its database and artifacts in `directory`."""

    def __init__(self, directory):
        self.directory = directory
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        """Start the process, and wait until it accepts connections."""
        command = [sys.executable, "-m", "mlflow", "server", "--workers", "1"]
        command += ["--host", "127.0.0.1", "--port", str(self.port)]
        command += ["--backend-store-uri", "sqlite:///server.db"]
        self.process = subprocess.Popen(
            command,
            cwd=self.directory,
            env={**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            start_new_session=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_until(lambda: is_port_open(self.port))

    def stop(self):
        """Kill the process and its workers."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
