"""A watchdog process that kills a worker's subprocesses once the worker has exited.

A killed worker cannot clean up, and its parent may have been killed too. This file is also the
watchdog's script, so it imports nothing from scorbench.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from uuid import uuid4

import psutil

POLL_INTERVAL_SECONDS = 0.1


def start_reaper() -> None:
    """Start a watchdog that kills every later subprocess of this process once it has exited.

    A subprocess is identified by its process group, or by an inherited environment variable if it
    has left the group. The group is not the terminal's, so standard input becomes empty.
    """
    os.setpgid(0, 0)
    # The terminal would otherwise suspend a background group that reads from it or writes to it.
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.set_inheritable(0, True)
    marker_variable = f"SCORBENCH_WORKER_{uuid4().hex}"
    command = [sys.executable, "-P", __file__, str(os.getpid()), marker_variable]
    # The shell detaches the watchdog, since loky kills a worker together with its descendants.
    subprocess.run(["/bin/sh", "-c", '"$@" >/dev/null &', "sh", *command], check=True)
    os.environ[marker_variable] = "1"


def _wait_for_exit(process_id: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(process_id)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_INTERVAL_SECONDS)


def _kill_subprocesses(marker_variable: str) -> None:
    """Kill the processes that have `marker_variable` set, and then this process's group."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            # The watchdog of a nested worker inherits the variable, and must finish its cleanup.
            if marker_variable in process.environ() and __file__ not in process.cmdline():
                process.kill()
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    # A scheduler sends SIGTERM to every process of a job, and the watchdog must outlive the worker.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _wait_for_exit(int(sys.argv[1]))
    _kill_subprocesses(sys.argv[2])
