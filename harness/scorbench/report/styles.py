"""Assignment of colors, markers and dash patterns to series."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from colorsys import hls_to_rgb
from dataclasses import replace
from itertools import product

from scorbench.report.figure import Style

# Paul Tol's colorblind-safe muted scheme, plus black.
COLORS = (
    "#332288",
    "#CC6677",
    "#117733",
    "#88CCEE",
    "#882255",
    "#999933",
    "#44AA99",
    "#AA4499",
    "#DDCC77",
    "#000000",
)
# One more marker than colors, so that the first 110 (color, marker) pairs are distinct.
# Adjacent markers eventually share a color, so the similar circle and pentagon are not adjacent.
MARKERS = ("o", "s", "^", "D", "v", "P", "p", "<", "X", ">", "*")
DASH_PATTERNS = ("-", "--", ":", "-.")
# For figures without lines, or whose dash patterns encode another variable.
SOLID_DASH_PATTERNS = DASH_PATTERNS[:1]
# For series that do not represent an algorithm.
DARK_GRAY_STYLE = Style("#444444")
LIGHT_GRAY_STYLE = Style("#999999")


def assign_styles(algorithms: Iterable[str]) -> dict[str, Style]:
    """Assign each name in `algorithms` a style, cycling through `COLORS` and `MARKERS`.

    Args:
        algorithms: Distinct algorithm names.
    """
    return {
        name: Style(COLORS[index % len(COLORS)], MARKERS[index % len(MARKERS)])
        for index, name in enumerate(algorithms)
    }


def disambiguate_styles(styles: Iterable[Style], dash_patterns: Sequence[str]) -> Iterator[Style]:
    """Make `styles` distinct, by varying the dash pattern first and then the marker.

    Args:
        styles: The preferred style of each series. Earlier series have priority.
        dash_patterns: The dash patterns that the figure may use.

    Yields:
        One style per series, with its preferred color.
    """
    used_styles: set[Style] = set()
    stroke_counts = Counter[tuple[str, str]]()
    for preferred_style in styles:
        candidates = [
            replace(preferred_style, marker=marker, dash_pattern=dash_pattern)
            for marker, dash_pattern in product((preferred_style.marker, *MARKERS), dash_patterns)
        ]
        best_style = min(
            candidates,
            key=lambda style: (
                style in used_styles,
                stroke_counts[style.color, style.dash_pattern],
            ),
        )
        used_styles.add(best_style)
        stroke_counts[best_style.color, best_style.dash_pattern] += 1
        yield best_style


def make_sequential_style(position: float) -> Style:
    """Create a style from a sequential color map, for ordered classes such as rating levels.

    Args:
        position: The position on the color map, from 0 (dark violet) to 1 (yellow).
    """
    rgb_channels = hls_to_rgb(0.78 - 0.6 * position, 0.27 + 0.2 * position, 0.6)
    return Style("#" + bytes(round(255 * channel) for channel in rgb_channels).hex())
