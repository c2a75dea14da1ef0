"""The format-independent model of a figure. No string in it contains markup."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from scorbench.report.captioned_block import CaptionedBlock

MAX_PANEL_ROWS = 5
MAX_COLOR_SCALE_PANEL_ROWS = 3
PAGE_LINE_COUNT = 66  # Text lines that fit on a page: category labels, titles and axes.
PANEL_OVERHEAD_LINE_COUNT = 6  # A panel's title and x axis.
RANK_AXIS_LABEL = "RANK (mean rank)"

type Points = tuple[Sequence[float], Sequence[float]]  # The x and the y coordinates.
type LogAxes = Literal["", "x", "y", "xy"]


@dataclass(frozen=True)
class Style:
    """The appearance of a series.

    Attributes:
        color: A CSS color.
        marker: A marker code from `styles.MARKERS`, or "" for no marker.
        dash_pattern: A line style code from `styles.DASH_PATTERNS`.
        is_hollow: Whether markers are drawn without fill.
        line_width: The stroke width, in pixels.
    """

    color: str
    marker: str = ""
    dash_pattern: str = "-"
    is_hollow: bool = False
    line_width: float = 1.2


@dataclass(frozen=True)
class Series:
    """A sequence of data points in one style.

    Attributes:
        label: The legend label. A series with an empty label is not in the legend.
        style: The color, marker and line style.
        x: The x coordinates.
        y: The y coordinates.
        plot_type: The type of mark that represents the points.
        color_values: For each point, a value that the panel's color scale maps to its color.
        name: The name for tooltips and selection, if `label` is empty.
    """

    label: str
    style: Style
    x: Sequence[float]
    y: Sequence[float]
    plot_type: Literal["line", "points", "bars", "lollipop"] = "line"
    color_values: Sequence[float] = ()
    name: str = ""


class PointLabel(NamedTuple):
    """A short text that is drawn at data coordinates.

    Attributes:
        x: The x coordinate.
        y: The y coordinate.
        text: One or two characters.
    """

    x: float
    y: float
    text: str


@dataclass(frozen=True)
class Panel:
    """One subplot of a figure.

    Attributes:
        title: The title above the panel, or "".
        x_label: The title of the x axis.
        y_label: The title of the y axis.
        series: The data series, in drawing order.
        log_axes: The axes that have a logarithmic scale, if their range is wide enough.
        x_categories: For a categorical x axis, the labels of the coordinates 0, 1, ...
        y_categories: For a categorical y axis, the labels of the coordinates 0, 1, ...
        point_labels: Labels that are drawn over the data.
        color_scale_label: The title of the color scale, or "" if there is none.
    """

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    log_axes: LogAxes = ""
    x_categories: Sequence[str] = ()
    y_categories: Sequence[str] = ()
    point_labels: Sequence[PointLabel] = ()
    color_scale_label: str = ""

    @property
    def has_data(self) -> bool:
        """Whether any series has a point."""
        return any(len(series.x) for series in self.series)


class RankedModel(NamedTuple):
    """One model of a critical-difference diagram.

    Attributes:
        label: The model's display name.
        style: The style of its line.
        rank: Its mean rank over the data sets.
    """

    label: str
    style: Style
    rank: float


@dataclass(frozen=True)
class RankDiagram:
    """Demšar's critical-difference diagram.

    Attributes:
        models: The models, in ascending order of rank.
        critical_difference: The smallest significant difference between two mean ranks.
    """

    models: Sequence[RankedModel]
    critical_difference: float

    @property
    def cliques(self) -> list[tuple[float, float]]:
        """The maximal rank intervals in which no two models are significantly different."""
        ranks = [model.rank for model in self.models]
        start_by_end: dict[float, float] = {}
        for index, start_rank in enumerate(ranks):
            end_ranks = [
                rank for rank in ranks[index + 1 :] if rank - start_rank < self.critical_difference
            ]
            if end_ranks:
                start_by_end.setdefault(end_ranks[-1], start_rank)
        return [(start_rank, end_rank) for end_rank, start_rank in start_by_end.items()]

    def to_panel(self) -> Panel:
        """Build a panel with a line from each label to its rank, and a bar across each clique."""
        cliques = self.cliques
        axis_y = -1 - len(cliques) / 3
        series = []
        categories = []
        for index, model in enumerate(self.models):
            style = replace(model.style, marker="", dash_pattern="-")
            x_values = [1, model.rank, model.rank]
            series.append(Series(model.label, style, x_values, [index, index, axis_y]))
            categories.append(f"{model.label}, {model.rank:.2f}")

        bar_style = Style("#000000", line_width=2.4)
        for index, clique in enumerate(cliques):
            series.append(Series("", bar_style, clique, [-1 - index / 3] * 2))
        scale_bar_x = [1, 1 + self.critical_difference]
        series.append(Series("", bar_style, scale_bar_x, [len(categories)] * 2))
        categories.append(f"Critical difference, {self.critical_difference:.2f}")
        return Panel("", RANK_AXIS_LABEL, "", series, y_categories=categories)


@dataclass(frozen=True)
class Figure(CaptionedBlock):
    """A captioned grid of panels, or a critical-difference diagram.

    Attributes:
        panels: The subplots, in row-major order.
        column_count: The number of panels in a row; 0 derives it from the number of panels.
        diagram: A diagram to draw instead of `panels`.
    """

    panels: Sequence[Panel] = ()
    column_count: int = 0
    diagram: RankDiagram | None = None

    @property
    def panels_per_row(self) -> int:
        """The effective number of grid columns."""
        return self.column_count or {1: 1, 2: 2, 4: 2}.get(len(self.panels), 3)

    @property
    def legend_series(self) -> list[Series]:
        """One series for each distinct legend label."""
        series_by_label: dict[str, Series] = {}
        for panel in self.panels:
            series_by_label |= {series.label: series for series in panel.series if series.label}
        return list(series_by_label.values())

    @property
    def selectable_names(self) -> list[str]:
        """The names of the series and y categories, which the HTML page can highlight."""
        names = [model.label for model in self.diagram.models] if self.diagram else []
        for panel in self.panels:
            names += [series.name or series.label for series in panel.series]
            names += panel.y_categories
        return list(dict.fromkeys(filter(None, names)))

    def split_into_pages(self) -> list[Figure]:
        """Drop the empty panels, and split the others into figures that fit the page height."""
        if self.diagram:
            return [self]
        panels = [panel for panel in self.panels if panel.has_data]
        column_count = replace(self, panels=panels).panels_per_row
        has_color_scale = any(panel.color_scale_label for panel in panels)
        max_row_count = MAX_COLOR_SCALE_PANEL_ROWS if has_color_scale else MAX_PANEL_ROWS
        category_count = max((len(panel.y_categories) for panel in panels), default=0)
        fitting_row_count = PAGE_LINE_COUNT // (category_count + PANEL_OVERHEAD_LINE_COUNT)
        panels_per_page = column_count * max(1, min(max_row_count, fitting_row_count))
        return [
            replace(
                self._label_page(page_index),
                panels=panels[start_index : start_index + panels_per_page],
                column_count=column_count,
            )
            for page_index, start_index in enumerate(range(0, len(panels), panels_per_page))
        ]
