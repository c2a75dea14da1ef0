import re
from xml.etree import ElementTree

import pytest

from scorbench.report.figure import Figure, Panel, Series
from scorbench.report.formats.vega.figures import build_figure_spec, render_svg
from scorbench.report.styles import DARK_GRAY_STYLE


def test_render_svg_keeps_positions_of_categories_without_points():
    categories = ["a", "b", "c"]

    def render_marker_heights(category_indices):
        points = Series(
            "", DARK_GRAY_STYLE, [1.0] * len(category_indices), category_indices, "points"
        )
        svg = render_svg(
            Figure("figure", "", [Panel("", "", "", [points], y_categories=categories)])
        )
        assert set(categories) <= set(ElementTree.fromstring(svg).itertext())
        return re.findall(r'<path transform="translate\([\d.]+,([\d.]+)\)"', svg)

    assert render_marker_heights([1]) == [render_marker_heights([0, 1, 2])[1]]


@pytest.mark.parametrize("figure_name", ["accuracy-against-time", "dmin-distribution"])
def test_build_figure_spec_makes_unlabeled_series_selectable(full_report, figure_name):
    figure = full_report.blocks[figure_name]
    unlabeled_names = {
        series.name for panel in figure.panels for series in panel.series if not series.label
    }
    assert unlabeled_names
    assert unlabeled_names <= set(build_figure_spec(figure)["usermeta"]["selectableNames"])
