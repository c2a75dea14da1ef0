"""Tests of `scorbench report`."""

from mlflow import MlflowClient

import scorbench
from commands import run_cli
from scorbench.tracking.store import Store
from synthetic_ratings import make_ratings_frame


def test_report_rejects_newer_storage_format(results, capsys):
    (run,) = scorbench.compare(make_ratings_frame(), "p_mean", results=results).records
    MlflowClient(Store(results).uri).set_tag(run.id, "format", "99")
    assert run_cli("report", "--results", results) == 2
    assert "Upgrade scorbench" in capsys.readouterr().err
