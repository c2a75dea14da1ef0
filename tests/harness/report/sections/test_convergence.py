from dataclasses import replace

import pytest

from scorbench.report.context import ReportContext
from scorbench.report.sections.convergence import build_convergence_section
from synthetic_report import get_cell_texts, index_by_name


@pytest.fixture
def scor_run(full_report):
    return next(run for run in full_report.runs if run.algorithm == "scor")


def test_learning_curves_omit_high_initial_points(full_report, scor_run):
    assert scor_run.details["curve"][0]["test"]["all"] > 2 * scor_run.metrics["rmse"]
    test_curves = full_report.blocks["training-curves"].panels[1].series
    minima = [min(series.y) for series in test_curves]
    maximum = max(max(series.y) for series in test_curves)
    assert maximum - min(minima) <= 2 * (max(minima) - min(minima))


def test_cost_table_shows_iteration_count_for_unreached_milestones(scor_run):
    metrics = {
        name: value
        for name, value in scor_run.metrics.items()
        if not name.startswith("converged_at")
    }
    metrics["baseline_rmse"] = 0.1
    section = build_convergence_section(ReportContext([replace(scor_run, metrics=metrics)]))
    (actual_row,) = get_cell_texts(index_by_name(section.blocks)["convergence"])
    expected_text = f"not in {scor_run.metrics['iterations']:,.0f}"
    assert actual_row[3:] == [expected_text, "–", "–", expected_text]
