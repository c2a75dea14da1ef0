"""The `scorbench ui` command."""

import signal
import webbrowser
from argparse import Namespace
from functools import partial

from scorbench.api.ui import serve_ui


def execute_command(args: Namespace) -> int:
    """Serve MLflow's UI until it is interrupted, and return the exit status.

    Args:
        args: The parsed `--results`, `--port` and `--no-browser` flags.
    """
    print_status = partial(print, flush=True)
    # SIGTERM raises KeyboardInterrupt, so that the server is terminated with this process.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with serve_ui(args.results, port=args.port, on_status=print_status) as server:
            if server.process:
                print_status("Press Ctrl-C to stop the server.")
            print_status(server.url)
            if not args.no_browser:
                webbrowser.open(server.url)
            return server.process.wait() if server.process else 0
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
