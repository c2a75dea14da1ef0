"""The format-independent model of a table. No string in it contains markup."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import ceil, sqrt

from scorbench.report.captioned_block import CaptionedBlock

# All widths are in characters.
PAGE_WIDTH = 150  # At the tables' font size.
MAX_UNWRAPPED_WIDTH = 36
MAX_TITLE_WIDTH = 22
MAX_WEIGHTED_WIDTH = 300  # Longer text does not increase a column's wrap weight.
COLUMN_PADDING = 2


@dataclass(frozen=True)
class Entry:
    """One cell of a table.

    Attributes:
        text: The displayed text.
        value: The number that `text` represents, for CSV export and sorting.
        spread: The formatted standard deviation of `value`, without the "±".
        interval: The formatted confidence interval of `value`.
        is_bold: Whether `text` is set in bold.
        mark: A significance mark, which the caption explains.
        sort_key: The number to sort by if there is no `value`, as for a range.
        is_missing: Whether `text` is a placeholder for a missing value, which CSV leaves empty.
    """

    text: str = ""
    value: float | None = None
    spread: str = ""
    interval: str = ""
    is_bold: bool = False
    mark: str = ""
    sort_key: float | None = None
    is_missing: bool = False

    @property
    def uncertainty(self) -> str:
        """The spread or interval, as displayed after `text` in a smaller font."""
        return f"± {self.spread}" if self.spread else self.interval


@dataclass(frozen=True)
class Column:
    """The header and type of a table's column.

    Attributes:
        title: The header text.
        group: The upper header, which spans adjacent columns with the same `group`.
        is_numeric: Whether entries are right-aligned, and sorted and exported as numbers.
        has_model_names: Whether entries name models, which the HTML page makes selectable.
    """

    title: str
    group: str = ""
    is_numeric: bool = True
    has_model_names: bool = False


DATASET_COLUMN = Column("Data set", is_numeric=False)
MODEL_COLUMN = Column("Model", is_numeric=False, has_model_names=True)


@dataclass(frozen=True)
class Table(CaptionedBlock):
    """A captioned table.

    Attributes:
        columns: The columns, from left to right.
        rows: For each row, one entry per column.
        notes: Sentences that are printed below the table.
    """

    columns: Sequence[Column]
    rows: Sequence[Sequence[Entry]]
    notes: Sequence[str] = ()

    @property
    def column_groups(self) -> list[tuple[str, int]]:
        """The title and column span of each upper header; empty if no column has a group."""
        group_titles = [column.group for column in self.columns]
        if not any(group_titles):
            return []
        return [(title, len(list(group_members))) for title, group_members in groupby(group_titles)]

    @property
    def column_widths(self) -> list[int]:
        """The length of the longest text in each column, in characters."""
        widths = []
        for index, column in enumerate(self.columns):
            lengths = [len(row[index].text) + len(row[index].uncertainty) for row in self.rows]
            widths.append(max([min(len(column.title), MAX_TITLE_WIDTH), *lengths]))
        return widths

    @property
    def wrap_weights(self) -> list[float]:
        """Each column's weight in dividing the remaining page width; 0 unless its text wraps."""
        weights = []
        for column, width in zip(self.columns, self.column_widths, strict=True):
            is_wrapped = width > MAX_UNWRAPPED_WIDTH and not column.is_numeric
            weights.append(sqrt(min(width, MAX_WEIGHTED_WIDTH)) if is_wrapped else 0)
        return weights

    def split_into_pages(self) -> list[Table]:
        """Split the columns into tables that fit the page width.

        Returns:
            One or more tables. All repeat the leading text columns, and the last has the notes.
        """
        indices_by_page = self._partition_columns()
        pages = []
        for page_index, indices in enumerate(indices_by_page):
            is_last_page = page_index == len(indices_by_page) - 1
            page = replace(
                self._label_page(page_index),
                columns=[self.columns[index] for index in indices],
                rows=[_select_entries(row, indices) for row in self.rows],
                notes=self.notes if is_last_page else (),
            )
            pages.append(page)
        return pages

    def _partition_columns(self) -> list[list[int]]:
        """Return the column indices of each page, balancing widths without splitting a group."""
        indices = range(len(self.columns))
        numeric_indices = [index for index in indices if self.columns[index].is_numeric]
        label_column_count = min(numeric_indices, default=len(indices))
        widths = [min(width, MAX_UNWRAPPED_WIDTH) + COLUMN_PADDING for width in self.column_widths]
        available_width = PAGE_WIDTH - sum(widths[:label_column_count])
        required_width = sum(widths[label_column_count:])
        page_count = max(1, ceil(required_width / max(available_width, 1)))
        target_width = required_width / page_count

        def get_group_key(index: int) -> str | int:
            return self.columns[index].group or index

        pages: list[list[int]] = [[]]
        for _, members in groupby(indices[label_column_count:], get_group_key):
            group_indices = list(members)
            used_width = sum(widths[index] for index in pages[-1])
            group_width = sum(widths[index] for index in group_indices)
            is_full = used_width >= target_width or used_width + group_width > available_width
            if used_width and is_full:
                pages.append([])
            pages[-1] += group_indices
        return [[*indices[:label_column_count], *page] for page in pages]


def make_text_columns(*titles: str) -> list[Column]:
    """Create one non-numeric column for each string in `titles`.

    Args:
        *titles: The header of each column.
    """
    return [Column(title, is_numeric=False) for title in titles]


def _select_entries(row: Sequence[Entry], indices: Sequence[int]) -> list[Entry]:
    return [row[index] for index in indices]
