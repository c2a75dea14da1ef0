from dataclasses import replace

from scorbench.api.results import Results
from scorbench.report.context import ReportContext
from scorbench.report.sections.fit_time import build_fit_time_section
from synthetic_report import index_by_name
from synthetic_runs import make_run


def build_blocks(runs):
    return build_fit_time_section(ReportContext(runs)).blocks


def get_hollow_marker_labels(runs):
    figure = index_by_name(build_blocks(runs))["accuracy-against-time"]
    return [series.label for series in figure.panels[0].series if series.style.is_hollow]


def test_trade_off_figure_labels_tuned_model_only_if_untuned_model_is_absent(full_report):
    tuned_runs = [run for run in full_report.runs if run.tuning]
    assert get_hollow_marker_labels(full_report.runs) == [""]
    assert get_hollow_marker_labels(tuned_runs) == ["P-Mean (tuned on the paper's grid)"]


def test_fit_time_table_shows_upper_bound_for_submillisecond_times(full_report):
    runs = [
        replace(run, metrics=run.metrics | {"fit_seconds": 1e-4 * (1 + run.seed)})
        for run in full_report.runs
    ]
    table = index_by_name(build_blocks(runs))["fit-time"]
    actual_cells = {(entry.text, entry.uncertainty) for row in table.rows for entry in row[1:]}
    assert actual_cells == {("<0.001", ""), ("–", "")}


def test_build_fit_time_section_reports_ranker_time_in_separate_column():
    common_metrics = {"fit_seconds": 2.0, "top_n_seconds": 1.0, "ndcg_at_10": 0.1}
    runs = [
        make_run("a", metrics=common_metrics | {"list_fit_seconds": 7.0}),
        make_run("b", metrics=common_metrics),
    ]
    table, rmse_figure, ndcg_figure = build_blocks(runs)
    assert [column.title for column in table.columns] == ["Model", "Fit", "Ranker fit"]
    assert [entry.value for entry in table.rows[0][1:]] == [2, 7]
    assert [entry.value for entry in table.rows[1][1:]] == [2, None]
    assert len(table.rows) == 2
    assert [series.x for series in rmse_figure.panels[0].series] == [[2], [2]]
    assert [series.x for series in ndcg_figure.panels[0].series] == [[10], [3]]
    assert Results(runs).runs["list_fit_seconds"].fillna(-1).tolist() == [7, -1]
    assert len(build_blocks(runs[1:])[0].columns) == 2
