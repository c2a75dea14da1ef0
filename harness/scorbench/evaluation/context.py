"""The callbacks through which a run communicates with its scheduler."""

from collections.abc import Callable
from typing import NamedTuple

ProgressCallback = Callable[[str], None]


class ExecutionContext(NamedTuple):
    """The callbacks through which a run communicates with its scheduler.

    Attributes:
        report_progress: Displays the run's current stage.
        get_core_count: Returns the number of cores that the run may use now for trials or threads.
    """

    report_progress: ProgressCallback = lambda _: None
    get_core_count: Callable[[], int] = lambda: 1


SINGLE_CORE_CONTEXT = ExecutionContext()
