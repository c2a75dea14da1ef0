"""Regular expressions that classify a column by a sample of its cells."""

import re
from collections.abc import Callable, Sequence

# Maps a column index to the column's first cells, as strings.
type ColumnSampler = Callable[[int], Sequence[str]]

SAMPLE_ROW_COUNT = 200

NUMBER = re.compile(r"[-+−]?(\d+([.,]\d{3})*[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
FRACTIONAL_NUMBER = re.compile(r"-?\d+\.\d*[1-9]\d*")
RATING_LEVEL = re.compile(r"(?i)(-?\d|10)([.,][05]0*)?|true|false")

_DATE_PATTERN = r"\d+[-/.]\w+[-/.]\d+.*|(\d+ \w+|\w+ \d+),? \d{4}\b.*"
NUMBER_OR_DATE = re.compile(rf"-?\d[-+\d.,'\seE]*|{_DATE_PATTERN}")
UNIX_TIME_OR_DATE = re.compile(rf"[1-9]\d{{8,}}(\.\d+)?|{_DATE_PATTERN}")

# These two are strict enough that few ids match: an ISBN such as 0-19-852663-6 does not.
CALENDAR_DATE = re.compile(
    r"((19|20)\d\d([-/.])[01]?\d\3[0-3]?\d|[0-3]?\d([-/.])[0-3]?\d\4(19|20)\d\d"
    r"|[0-3]?\d/[0-3]?\d/\d\d|[0-3]?\d[- ][A-Za-z]{3}[- ](19|20)\d\d)([T ]\d.*)?"
    r"|.*\b(19|20)\d\d,? \d?\d:\d\d.*"
)
RECENT_UNIX_TIME = re.compile(r"1\d{9}(\d{3}){0,3}(\.\d+)?")


def has_matching_majority(
    pattern: re.Pattern[str], cells: Sequence[str], threshold: float = 0.5
) -> bool:
    """Return whether the fraction of non-empty cells that match exceeds `threshold`.

    Args:
        pattern: The expression that a cell must match in full.
        cells: A sample of a column.
        threshold: The fraction to exceed.
    """
    nonempty_cells = [cell for cell in cells if cell]
    match_count = sum(bool(pattern.fullmatch(cell)) for cell in nonempty_cells)
    return match_count > threshold * len(nonempty_cells)
