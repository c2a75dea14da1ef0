"""The entry point of the `scorbench` console script."""

import gc
import io
import sys

from scorbench.cli import main
from scorbench.execution.garbage_collection import raise_gc_threshold


def configure_output_encoding() -> None:
    """Configure stdout and stderr so that printing an id never raises `UnicodeEncodeError`.

    An ASCII locale is upgraded to UTF-8. Any other encoding escapes unencodable characters.
    """
    for stream in (sys.stdout, sys.stderr):
        if not isinstance(stream, io.TextIOWrapper):
            continue
        if stream.encoding in ("ascii", "utf-8"):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
        else:
            stream.reconfigure(errors="backslashreplace")


def run() -> None:
    """Run the command line, and exit the process with its exit status."""
    configure_output_encoding()
    raise_gc_threshold()
    exit_status = main()
    gc.freeze()  # Skips about one second of garbage collection at interpreter shutdown.
    sys.exit(exit_status)


if __name__ == "__main__":
    run()
