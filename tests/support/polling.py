"""Wait for a condition, with a timeout."""

import time

POLL_INTERVAL_SECONDS = 0.02


def wait_until(condition, timeout_seconds=180):
    """Poll until `condition()` is true, and fail the test after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"Timed out after {timeout_seconds} s."
        time.sleep(POLL_INTERVAL_SECONDS)
