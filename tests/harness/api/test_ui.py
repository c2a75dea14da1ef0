"""Tests of `scorbench.serve_ui` with a mock server. tests/system starts the real one."""

from unittest.mock import MagicMock

import scorbench


def test_serve_ui_yields_leaderboard_url_and_stops_server(results, monkeypatch, capsys):
    serve_ui_mock = MagicMock()
    monkeypatch.setattr("scorbench.tracking.ui.server.serve_ui", serve_ui_mock)
    server_context = serve_ui_mock.return_value
    status_messages = []
    with scorbench.serve_ui(str(results), port=5123, on_status=status_messages.append) as server:
        assert server.url.startswith("http://127.0.0.1:5123/")
        assert server.process is server_context.__enter__.return_value
        server_context.__exit__.assert_not_called()
    server_context.__exit__.assert_called_once()
    assert len(status_messages) == 2
    assert capsys.readouterr().out == ""
