"""A model that injects a configurable fault into its run."""

import os
import signal
import sys
import time
from dataclasses import dataclass
from threading import Event

import numpy as np
import psutil

from scorbench_models import Recommender

WARM_UP_RATING_COUNT = 200
SAMPLE_TIMEOUT_SECONDS = 60


def wait_for_memory_sample():
    """Block until the sampler thread calls `memory_info` again, up to `SAMPLE_TIMEOUT_SECONDS`."""
    sample_event = Event()
    original_memory_info = psutil.Process.memory_info

    def read_memory_info(process):
        memory_info = original_memory_info(process)
        sample_event.set()
        return memory_info

    psutil.Process.memory_info = read_memory_info
    try:
        if not sample_event.wait(SAMPLE_TIMEOUT_SECONDS):
            raise TimeoutError(f"No memory sample was taken within {SAMPLE_TIMEOUT_SECONDS} s.")
    finally:
        psutil.Process.memory_info = original_memory_info


@dataclass(kw_only=True, eq=False)
class FaultyModel(Recommender):
    """A constant predictor that injects `fault`, such as "raises" or "hangs", into its run."""

    fault: str = "none"

    def memory_needed(self, train):
        return 10**15 if self.fault == "too_large" else 0

    def learn(self, train):
        print("A model may write to stdout.")
        if len(train) <= WARM_UP_RATING_COUNT:
            return
        if self.fault == "raises":
            raise KeyError("injected fault")
        if self.fault == "exits":
            sys.exit(3)
        if self.fault == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fault == "hangs":
            time.sleep(600)
        if self.fault == "allocates":
            large_array = np.ones(50_000_000)
            wait_for_memory_sample()
            del large_array

    def score(self, users, items):
        return np.full(len(users), np.nan if self.fault == "diverges" else 3.0)
