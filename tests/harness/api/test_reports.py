"""Tests of `scorbench.write_report`, with rendering and upload replaced by mocks."""

from unittest.mock import Mock

import pytest

import scorbench
from scorbench.tracking.store import Store
from scorbench_models import InputError
from synthetic_ratings import make_ratings_frame


@pytest.fixture(scope="module")
def results_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("results")
    arguments = {"seed": [0, 1], "name": "first", "results": directory, "cores": 1}
    scorbench.compare(make_ratings_frame(), "p_mean", **arguments)
    return directory


@pytest.fixture(autouse=True)
def render_mock(monkeypatch):
    mock = Mock()
    monkeypatch.setattr("scorbench.report.writer.write_report", mock)
    return mock


@pytest.fixture(autouse=True)
def upload_mock(monkeypatch):
    mock = Mock()
    monkeypatch.setattr("scorbench.tracking.ui.summaries.log_report", mock)
    return mock


def test_write_report_defaults_to_report_subdirectory(results_directory, capsys):
    assert scorbench.write_report(results_directory) == (results_directory / "report", 2)
    assert capsys.readouterr() == ("", "")


def test_write_report_renders_selected_runs_with_requested_objective(
    results_directory, render_mock, tmp_path
):
    report = scorbench.write_report(results_directory, str(tmp_path), objective="mae", seed=1)
    runs, output_directory = render_mock.call_args.args
    assert [run.seed for run in runs] == [1]
    assert output_directory == report.directory == tmp_path
    assert render_mock.call_args.kwargs["objective"] == "mae"


@pytest.mark.parametrize(
    ("arguments", "expected_upload_count"),
    [
        ({"sweep": "first"}, 1),
        ({"sweep": {"first"}}, 1),
        ({"sweep": ["first"], "seed": None}, 1),
        ({"sweep": "first", "seed": 0}, 0),
        ({"sweep": "first", "objective": "mae"}, 0),
        ({}, 0),
    ],
)
def test_write_report_uploads_only_report_of_unfiltered_sweep(
    results_directory, upload_mock, arguments, expected_upload_count
):
    scorbench.write_report(results_directory, **arguments)
    uploaded_sweep_names = [call.args[1] for call in upload_mock.call_args_list]
    assert uploaded_sweep_names == ["first"] * expected_upload_count


def test_write_report_rejects_unknown_objective(results_directory):
    with pytest.raises(InputError, match="Did you mean rmse"):
        scorbench.write_report(results_directory, objective="rsme")


def test_write_report_rejects_empty_store(tmp_path):
    Store(tmp_path / "results", create=True)
    with pytest.raises(InputError, match="There are no runs in"):
        scorbench.write_report(tmp_path / "results")
