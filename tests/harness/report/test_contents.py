"""Tests of which blocks and sentences `compose_document` produces for a set of runs."""

import re
from dataclasses import replace

import pytest

import scorbench
from commands import plan_specs
from scorbench.evaluation.description_builder import build_description
from scorbench.report.formats.html import render_html
from synthetic_ratings import make_ratings_frame
from synthetic_report import compose_report, get_cell_texts, index_by_name, rename_algorithm

EXPECTED_BLOCK_NAMES = """
    data-sets rating-distribution degree-distribution models rmse significance rank mae
    critical-difference default-against-tuned tuned-settings error-density error-tail
    error-histogram rmse-by-rating rmse-by-user-degree rmse-by-item-degree fit-time
    accuracy-against-time convergence training-curves convergence-curves curves-by-rating
    curves-by-degree rmse-by-dimensions rmse-by-offset rmse-by-density rmse-by-cold-start top-n
    ndcg-at-10 significance-ndcg-at-10 critical-difference-ndcg-at-10 ndcg-at-10-by-user-degree
    recall-at-10-by-item-degree rmse-by-rating-table
    intervals detection-rates dmin-distribution beliefs sorted-beliefs clusters extreme-nodes
    item-map noisy-detection noisy-distances unfinished-runs commands fingerprints versions run-ids
"""
# These tables cover all protocols at once.
CROSS_PROTOCOL_TABLE_NAMES = {
    "data-sets",
    "models",
    "commands",
    "fingerprints",
    "versions",
    "run-ids",
    "tuned-settings",
}


def compose_tables(runs):
    return index_by_name(compose_report(runs).tables)


def test_compose_document_includes_every_block_with_unique_name(full_report):
    document = full_report.document
    assert set(EXPECTED_BLOCK_NAMES.split()) <= set(full_report.blocks)
    assert len(full_report.blocks) == len(document.tables) + len(document.figures)


def test_compose_document_omits_blocks_without_runs(full_report):
    run = next(run for run in full_report.runs if run.algorithm == "p_mean" and not run.tuning)
    document = compose_report([run])
    omitted_names = {"significance", "convergence", "tuned-settings", "claims", "beliefs"}
    assert omitted_names.isdisjoint(index_by_name(document.tables))
    assert all(panel.series for figure in document.figures for panel in figure.panels)
    assert f"P-Mean has RMSE {run.metrics['rmse']:.4f}" in document.abstract


def test_compose_document_starts_with_main_table_and_best_model(full_report):
    abstract = full_report.document.abstract
    first_block = full_report.document.sections[0].blocks[0]
    assert first_block.name == "rmse"
    best_row = next(row for row in first_block.rows if row[1].is_bold)
    assert abstract.startswith(f"On Data 0, {best_row[0].text} ")
    assert best_row[1].text in abstract
    assert "paper " not in abstract


def test_main_table_excludes_swept_and_other_protocols(full_report):
    main_table = full_report.blocks["rmse"]
    titles = [column.title for column in main_table.columns]
    assert titles[1:] == ["Data 0", "Data 1", "Mean", "RANK"]
    assert len(main_table.rows) == 9
    assert "87/13" in full_report.blocks["rmse-test-share-0-13"].caption
    assert "rmse-density-0-5" not in full_report.blocks


def test_compose_document_includes_main_table_if_all_runs_are_cold_start(full_report):
    cold_start_runs = [run for run in full_report.runs if run.protocol["split"] == "ColdStart"]
    tables = compose_tables(cold_start_runs)
    assert len(tables["rmse-coldstart"].rows) == 2
    assert "rmse-by-cold-start-table" in tables


def test_compose_document_keeps_tables_unchanged_when_another_protocol_is_added(full_report):
    holdout_runs = [run for run in full_report.runs if run.dataset == "data_0" and run.seed == 0]
    protocol = holdout_runs[0].protocol | {"split": "Temporal"}
    temporal_runs = [
        replace(
            run, protocol=protocol, split="by time", seed=seed, metrics=run.metrics | {"rmse": 2}
        )
        for run in holdout_runs
        for seed in range(2)
    ]
    holdout_tables = compose_tables(holdout_runs)
    temporal_tables = compose_tables(temporal_runs)
    combined_tables = compose_tables([*temporal_runs, *holdout_runs])
    for expected_tables in (holdout_tables, temporal_tables):
        for name in expected_tables.keys() - CROSS_PROTOCOL_TABLE_NAMES:
            assert combined_tables[name] == expected_tables[name], name
    assert "rmse" in holdout_tables
    assert "rmse" not in temporal_tables
    assert "rmse-temporal" in temporal_tables


def test_main_table_notes_list_datasets_included_in_partial_mean(full_report):
    runs = [
        run
        for run in full_report.runs
        if run.split == "80/20 hold-out" and not run.changed_settings
    ]
    third_dataset_runs = [
        replace(run, dataset="x", dataset_label="X")
        for run in runs
        if run.algorithm == "bayes_scor"
    ]
    table = compose_tables([*runs, *third_dataset_runs])["rmse"]
    assert [column.title for column in table.columns][-2:] == ["Mean of 2", "RANK"]
    assert "The mean is over Data 0 and Data 1." in table.notes


def test_compose_document_reports_synthetic_data_implementation_bounds_and_remarks(full_report):
    is_synthetic = build_description(plan_specs("algorithm=p_mean")[0]).is_synthetic
    remark = "Top-10 would take long."
    runs = [
        replace(run, is_synthetic=is_synthetic, implementation="blocked", remarks=[remark])
        for run in full_report.runs
        if run.tuning
    ]
    document = compose_report(runs)
    tables = index_by_name(document.tables)
    assert "Data 0 and Data 1 is synthetic" in document.abstract
    assert tables["models"].notes == ["Implementation of P-Mean: blocked on Data 0 and Data 1."]
    assert get_cell_texts(tables["tuned-settings"])[0][-1] == "damping (2/2)"
    assert get_cell_texts(tables["unfinished-runs"])[0][-1] == remark


def test_compose_document_reports_cold_share_and_user_coverage(full_report):
    run = next(run for run in full_report.runs if "ndcg_at_10" in run.metrics)
    cold_metrics = {"cold_share": 0.857, "rmse_warm": 0.5, "list_users": 98, "test_users": 290}
    document = compose_report([replace(run, metrics=run.metrics | cold_metrics)])
    tables = index_by_name(document.tables)
    assert "86% cold pairs" in document.abstract
    assert get_cell_texts(tables["rmse"])[0][2] == "0.5000"
    for name in ("ndcg-at-10", "top-n"):
        assert "98 of 290" in tables[name].notes[0]
        assert "85.7%" in tables[name].notes[0]


def test_compose_document_labels_external_model_and_omits_its_fit_time(full_report):
    internal_runs = [
        run for run in full_report.runs if run.algorithm == "p_mean" and not run.tuning
    ]
    external_runs = [
        replace(
            run,
            is_external=True,
            label="Other (made outside)",
            settings={},
            metrics={name: value for name, value in run.metrics.items() if "seconds" not in name},
        )
        for run in rename_algorithm(internal_runs, "other")
    ]
    tables = compose_tables([*internal_runs, *external_runs])
    assert "Other (made outside)" in [row[0] for row in get_cell_texts(tables["rmse"])]
    assert "another program" in get_cell_texts(tables["models"])[0][1]
    assert [row[0] for row in get_cell_texts(tables["fit-time"])] == ["P-Mean"]


def test_compose_document_reports_no_significance_or_tie_with_two_seeds(full_report):
    document = full_report.document
    page_body = render_html(document).partition("<body")[2].partition("<script")[0]
    assert "95% confidence interval over users [" in page_body
    assert "seed=0,1,2" in page_body
    assert not re.search(r"significant|†|\b(level|tied|equal) with", page_body)
    for table in document.tables:
        assert not any(entry.mark for row in table.rows for entry in row)


@pytest.mark.parametrize(
    ("rating_factor", "options", "expected_threshold"),
    [
        (1, {}, "4"),
        (2, {}, "8"),
        (1, {"read": {"scale": (0, 5)}}, "3.75"),
        (2, {"relevant_from": 6}, "6"),
    ],
)
def test_report_and_results_text_state_relevance_threshold_only_for_top_n_metrics(
    rating_factor, options, expected_threshold
):
    frame = make_ratings_frame()
    frame["rating"] *= rating_factor
    results = scorbench.compare(
        frame, ["p_mean", "popular"], top_n=True, density=[1, 0.5], **options
    )
    expected_sentence = f"A test item is relevant if its rating is at least {expected_threshold}."
    rmse_text, _, top_n_text, _ = str(results).split("\n\n")
    assert expected_sentence in top_n_text
    assert "relevant if" not in rmse_text
    document = compose_report(results.records)
    assert expected_sentence in document.abstract
    for block in (*document.tables, *document.figures):
        is_top_n_block = bool(re.search("-at-10|top-n", block.name))
        assert (expected_sentence in block.caption) == is_top_n_block, block.name


def test_results_text_states_relevance_threshold_per_dataset():
    frame = make_ratings_frame()
    datasets = {
        "stars": frame,
        "doubled": frame.assign(rating=2 * frame["rating"]),
        "clicks": frame[["user", "item"]],
    }
    results = scorbench.compare(datasets, "popular")
    assert "rating is at least 8 on doubled; at least 4 on stars." in str(results)
    assert "relevant if" not in str(results.select(dataset="clicks"))
