"""Tests of `scorbench delete`."""

import io
import sys

import scorbench
from commands import run_cli
from scorbench.tracking.store import Store
from synthetic_ratings import make_ratings_frame


def test_delete_lists_selected_runs_and_requires_confirmation(results, capsys, monkeypatch):
    overrides = {"algorithm.damping": [1, 2], "seed": [0, 1]}
    scorbench.compare(make_ratings_frame(), "p_mean", results=results, **overrides)
    for user_input, expected_status, expected_run_count in [
        ("", 1, 4),
        ("n\n", 1, 4),
        ("y\n", 0, 2),
    ]:
        monkeypatch.setattr(sys, "stdin", io.StringIO(user_input))
        assert run_cli("delete", "--setting", "damping=1", "--results", results) == expected_status
        assert capsys.readouterr().out.count("p_mean damping=1 on data") == 2
        assert len(Store(results).runs()) == expected_run_count
    assert {run.settings["damping"] for run in Store(results).runs()} == {2}
