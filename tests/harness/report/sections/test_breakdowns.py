from scorbench.report.context import ReportContext
from scorbench.report.figure import Figure
from scorbench.report.sections.breakdowns import build_breakdowns_section
from synthetic_report import index_by_name, rename_algorithm


def test_build_breakdowns_section_includes_all_22_algorithms(full_report):
    template_runs = [
        run for run in full_report.runs if run.algorithm == "p_mean" and run.dataset == "data_0"
    ]
    runs = []
    for index in range(22):
        runs += rename_algorithm(template_runs, f"model_{index}")
    blocks = index_by_name(build_breakdowns_section(ReportContext(runs)).blocks)
    for stem in ("rmse-by-rating", "rmse-by-user-degree", "rmse-by-item-degree"):
        # Each algorithm has a default and a tuned row, and the last row has the class sizes.
        assert len(blocks[f"{stem}-table"].rows) == 2 * 22 + 1
        panels = [
            block.panels[0]
            for name, block in blocks.items()
            if isinstance(block, Figure) and name.startswith(stem)
        ]
        assert [len(panel.series) for panel in panels] == [8, 8, 6]
        assert len({series.label.split()[0] for panel in panels for series in panel.series}) == 22
