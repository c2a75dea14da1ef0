from dataclasses import replace

import pytest

from scorbench.report.papers.published import DATASET_FINGERPRINTS
from synthetic_report import compose_report, get_cell_texts, index_by_name


def test_compose_document_omits_paper_tables_for_other_data(full_report):
    assert "claims" not in full_report.blocks
    assert "published-er-scor" not in full_report.blocks


def test_replication_table_shows_published_rmse_and_difference_from_measured(full_report):
    runs = [
        replace(run, dataset="ml_100k", fingerprint=DATASET_FINGERPRINTS["ml_100k"])
        for run in full_report.runs
        if run.dataset == "data_0"
    ]
    tables = index_by_name(compose_report(runs).tables)
    measured_rmse = {row[0]: float(row[1]) for row in get_cell_texts(tables["rmse"])}
    rows_by_model = {row[0]: row[1:] for row in get_cell_texts(tables["published-er-scor"])}
    assert rows_by_model["ER-SCoR"][1] == "0.900"
    assert rows_by_model["SCoR"][1] == "0.933"
    actual_difference = float(rows_by_model["SCoR"][2].replace("−", "-"))
    assert actual_difference == pytest.approx(measured_rmse["SCoR"] - 0.933, abs=6e-4)
    assert "published-scor" not in tables
