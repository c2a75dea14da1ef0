import re

import pytest

import scorbench
from scorbench.api.results import Results
from scorbench.report.context import ReportContext
from scorbench.report.formats.latex import render_latex_table
from scorbench.report.formats.table_files import render_csv_table
from scorbench.report.sections.main_results import build_main_results_section
from scorbench.report.sections.parameter_sweeps import build_parameter_sweeps_section
from scorbench.tracking.ui.summary_rows import build_summary_rows
from synthetic_ratings import make_ratings_frame
from synthetic_runs import make_run, make_seed_runs


def build_abstract_and_table(runs):
    section = build_main_results_section(ReportContext(runs))
    return " ".join(section.findings), section.blocks[0]


def get_marks_by_label(table):
    return {row[0].text: row[1].mark for row in table.rows}


def test_build_main_results_section_marks_significantly_best_score_in_every_format():
    runs = [*make_seed_runs("a", [0.8] * 3), *make_seed_runs("b", [1] * 3)]
    abstract, table = build_abstract_and_table(runs)
    assert "a is best with RMSE 0.8000, significantly better than b (1.0000)." in abstract
    assert get_marks_by_label(table) == {"a": "*", "b": ""}
    assert "* marks a best score that is significantly better" in table.caption
    assert "†" not in table.caption
    assert r"\textbf{0.8000}\rlap{$^{*}$}" in render_latex_table(table)
    assert render_csv_table(table).splitlines()[1] == "a,0.8,*,1"


def test_build_main_results_section_marks_margin_within_seed_variance_as_not_significant():
    runs = [
        *make_seed_runs("a", [0.7, 0.8, 0.9]),
        *make_seed_runs("b", [0.85] * 3),
        *make_seed_runs("c", [2] * 3),
    ]
    abstract, table = build_abstract_and_table(runs)
    assert "a is best with RMSE 0.8000, but is not significantly different from b." in abstract
    assert get_marks_by_label(table) == {"a": "", "b": "†", "c": ""}


@pytest.mark.parametrize(
    ("split", "expected_phrase", "expected_split_count"),
    [
        ("temporal", "3 seeds on 1 split", 1),
        ("last", "3 seeds on 1 split", 1),
        ("holdout", "3 splits", 3),
        ("kfold", "15 splits", 15),
    ],
)
def test_main_table_caption_states_distinct_split_count(
    split, expected_phrase, expected_split_count
):
    frame = make_ratings_frame()
    frame["timestamp"] = 10**9 + 3600 * frame.sample(frac=1, random_state=0).index
    results = scorbench.compare(frame, "p_mean", split=split, seed=[0, 1, 2])
    _, table = build_abstract_and_table(results.records)
    for text in (table.caption + render_latex_table(table), str(results)):
        assert f"standard deviation over {expected_phrase}." in text
        assert "0.0000" not in text
    assert bool(table.rows[0][1].uncertainty) == (expected_split_count > 1)
    summary_row = build_summary_rows(results.records, "rmse")[0]
    assert summary_row.payload.params["splits"] == str(expected_split_count)


def test_section_findings_state_best_model_per_density():
    runs = []
    for density, a_rmse, b_rmse in [(1.0, 0.8, 0.9), (0.5, 1.0, 0.95), (0.2, 1.1, 1.0)]:
        runs.append(make_run("a", a_rmse, {"density": density}))
        runs.append(make_run("b", b_rmse, {"density": density}))
    context = ReportContext(runs)
    main_finding = build_main_results_section(context).findings[0]
    sweep_finding = build_parameter_sweeps_section(context).findings[0]
    assert main_finding.startswith("On d (density=1), a is best")
    assert sweep_finding.endswith("comes from b at 0.2 and 0.5; a at 1.")
    terminal_verdicts = re.findall(r"On (.+) is best", str(Results(context.runs)))
    assert terminal_verdicts == ["d, density=1, a", "d, density 0.5, b", "d, density 0.2, b"]
