"""One-line descriptions of the errors that a model's code raises."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scorbench_models import InputError


def describe_error(error: BaseException) -> str:
    """Return the type and message of `error`, with the file and line that raised it.

    Args:
        error: An exception that has a traceback.
    """
    frames = traceback.extract_tb(error.__traceback__)
    # The built-ins `exit` and `quit` raise from a frozen module, which is not the model's code.
    source_frames = [frame for frame in frames if "<frozen" not in frame.filename]
    frame = (source_frames or frames)[-1]
    location = f"({Path(frame.filename).name}, line {frame.lineno})"
    if isinstance(error, SystemExit):
        return f"SystemExit: sys.exit({error.code!r}) was called {location}"
    return f"{type(error).__name__}: {error} {location}"


@contextmanager
def reject_exit(message_prefix: str) -> Iterator[None]:
    """Convert a `sys.exit` in the block to an `InputError`.

    This is for a model's code that executes during planning, when there is no run to fail.

    Args:
        message_prefix: The start of the error message, such as "Cannot import the model".
    """
    try:
        yield
    except SystemExit as error:
        raise InputError(f"{message_prefix}: {describe_error(error)}.") from error
