import threading

import pytest

from scorbench_models.runtime.threads import ThreadPool

TIMEOUT_SECONDS = 60


def test_run_tasks_starts_no_task_after_exception():
    calling_thread = threading.current_thread()
    background_task_started = threading.Event()
    exception_raised = threading.Event()
    completed_indices = []

    def run_task(index):
        if threading.current_thread() is calling_thread:
            assert background_task_started.wait(TIMEOUT_SECONDS)
            raise KeyboardInterrupt
        background_task_started.set()
        assert exception_raised.wait(TIMEOUT_SECONDS)
        completed_indices.append(index)

    with ThreadPool(2) as thread_pool:
        with pytest.raises(KeyboardInterrupt):
            thread_pool.run_tasks(run_task, 1000)
        exception_raised.set()
    assert len(completed_indices) == 1
