from dataclasses import replace
from itertools import product

import pytest

from scorbench.report.styles import assign_styles
from synthetic_report import compose_report, index_by_name, rename_algorithm


def test_assign_styles_returns_distinct_styles_for_100_algorithms():
    assert len(set(assign_styles(map(str, range(100))).values())) == 100


def test_compose_document_uses_one_color_and_marker_per_algorithm(full_report):
    algorithm_labels = {run.label for run in full_report.runs}
    label_color_marker_triples = set()
    for figure in full_report.document.figures:
        for panel in figure.panels:
            for series in panel.series:
                algorithm_label = series.label.partition(" (")[0]
                if algorithm_label in algorithm_labels and "=" not in series.label:
                    label_color_marker_triples.add(
                        (algorithm_label, series.style.color, series.style.marker)
                    )
    assert len(label_color_marker_triples) == 4
    assert [len(set(values)) for values in zip(*label_color_marker_triples, strict=True)] == [
        4,
        4,
        4,
    ]


def make_variant_runs(template_runs, algorithm_count, variant_count):
    runs = []
    for algorithm_index, variant_index in product(range(algorithm_count), range(variant_count)):
        overrides = {"loss": f"variant {variant_index}"} if variant_index else {}
        runs += [
            replace(run, settings=run.settings | overrides, changed_settings=overrides)
            for run in rename_algorithm(template_runs, f"model_{algorithm_index}")
        ]
    return runs


@pytest.mark.parametrize(("algorithm_count", "variant_count"), [(23, 1), (1, 6), (12, 2)])
def test_compose_document_assigns_distinct_styles_per_panel(
    full_report, algorithm_count, variant_count
):
    template_runs = [
        run
        for run in full_report.runs
        if run.algorithm == "er_scor" and run.dataset == "data_1" and not run.changed_settings
    ]
    runs = make_variant_runs(template_runs, algorithm_count, variant_count)
    figures = index_by_name(compose_report(runs).figures)
    for name in ("rmse-by-density", "accuracy-against-time", "dmin-distribution"):
        legend_labels = {series.label for series in figures[name].panels[0].series if series.label}
        assert len(legend_labels) == algorithm_count * variant_count
    for figure in figures.values():
        for panel in figure.panels:
            styles = [series.style for series in panel.series]
            if panel.series[0].plot_type == "points":
                styles = [replace(style, dash_pattern="") for style in styles]
            assert panel.y_categories or len(set(styles)) == len(styles), figure.name
    if variant_count == 1:  # Lines must be distinguishable between their markers too.
        lines = figures["rmse-by-density"].panels[0].series
        assert len({(line.style.color, line.style.dash_pattern) for line in lines}) == len(lines)
