"""Serving of MLflow's web UI for a results directory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from subprocess import Popen
from typing import NamedTuple

from scorbench.api.paths import PathArgument, to_path
from scorbench.tracking.store import Store
from scorbench.tracking.ui import server
from scorbench.tracking.ui.views import get_view_link


class UIServer(NamedTuple):
    """A running MLflow UI.

    Attributes:
        url: The URL of the leaderboard view. MLflow's home page shows traces, and no runs.
        process: The server process, or None if the UI is that of a remote tracking server.
    """

    url: str
    process: Popen[bytes] | None


@contextmanager
def serve_ui(
    results: PathArgument = "results",
    *,
    port: int = 5000,
    on_status: Callable[[str], object] | None = None,
) -> Iterator[UIServer]:
    """Serve MLflow's UI on 127.0.0.1 for the duration of a `with` block, as `scorbench ui` does.

    The UI's summary rows are updated first. If `MLFLOW_TRACKING_URI` is an HTTP URL, no server is
    started, and the yielded URL points to that tracking server.

    Args:
        results: The results directory.
        port: The TCP port to listen on.
        on_status: A callback that receives a message before each slow step.

    Yields:
        A named tuple of the leaderboard's `url` and the server's `process`.

    Raises:
        InputError: If the directory has no results, or the port is invalid or in use.

    Examples:
        ```python
        with scorbench.serve_ui("results", port=5001) as ui:
            input(f"Open {ui.url}, and press Enter to stop the server.")
        ```
    """
    report_status = on_status or (lambda message: None)
    store = Store(to_path(results))
    report_status("Updating the UI's summary rows.")
    store.refresh_ui()
    if store.configured_uri.startswith("http"):
        yield UIServer(_get_leaderboard_url(store.display_location.rstrip("/"), store), None)
        return
    report_status("Starting MLflow's UI.")
    with server.serve_ui(store, port) as process:
        yield UIServer(_get_leaderboard_url(f"http://{server.HOST}:{port}", store), process)


def _get_leaderboard_url(base_url: str, store: Store) -> str:
    return f"{base_url}/{get_view_link(store, 'leaderboard')}"
