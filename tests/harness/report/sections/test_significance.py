from dataclasses import replace

import pytest

from scorbench.api.results import Results
from scorbench.evaluation.record import Run
from scorbench.report.context import ReportContext
from scorbench.report.sections.significance import build_significance_section
from synthetic_report import compose_report, get_prose
from synthetic_runs import make_seed_runs


def test_build_significance_section_p_values_equal_results_significance():
    runs = [
        *make_seed_runs("a", [0.8, 0.81, 0.82]),
        *make_seed_runs("b", [0.85] * 3),
        *make_seed_runs("c", [0.9] * 3),
    ]
    expected = Results(runs).significance().query("model == 'a'")
    best_row, *other_rows = build_significance_section(ReportContext(runs)).blocks[0].rows
    assert best_row[1].value == 0
    assert [row[2].value for row in other_rows] == expected["p"].tolist()
    assert [row[1].value for row in other_rows] == pytest.approx([0.04, 0.09])


def test_compose_document_reports_two_datasets_as_too_few_for_friedman_test(full_report):
    assert "2 data sets are too few" in get_prose(full_report.document)


def test_compose_document_omits_friedman_test_for_identical_fingerprints(full_report):
    runs = [replace(run, fingerprint="identical") for run in full_report.runs]
    assert "Friedman" not in get_prose(compose_report(runs))


def test_compose_document_reports_margins_as_untested_with_five_users(full_report, monkeypatch):
    read_table = Run.read_table
    monkeypatch.setattr(Run, "read_table", lambda *args: read_table(*args).head(5))
    document = compose_report(full_report.runs)
    assert "significantly better" not in get_prose(document)
    assert "interval over users" not in get_prose(document)
    assert "could not be tested" in document.abstract
