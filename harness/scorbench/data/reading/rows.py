"""The leading rows of a text file or sheet, from which its layout is inferred."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from scorbench_models.data.parsing.cell_patterns import NUMBER


class Row(NamedTuple):
    """A non-blank row.

    Attributes:
        line_number: The 1-based line of a text file, or row of a sheet.
        fields: The cells, without surrounding whitespace.
    """

    line_number: int
    fields: list[str]

    @property
    def nonempty_count(self) -> int:
        """The number of non-empty fields."""
        return sum(map(bool, self.fields))

    @property
    def has_number(self) -> bool:
        """Whether any field is a number."""
        return any(NUMBER.fullmatch(field) for field in self.fields)

    def is_data(self, min_field_count: int) -> bool:
        """Return whether the row has a number and at least `min_field_count` non-empty fields.

        This distinguishes data rows from titles and headers.

        Args:
            min_field_count: The minimum number of non-empty fields in a data row.
        """
        return self.nonempty_count >= min_field_count and self.has_number


def get_modal_width(rows: Sequence[Row]) -> int:
    """Return the most frequent field count in `rows`, or 0 if `rows` is empty.

    Args:
        rows: The sampled rows of a table.
    """
    return Counter(len(row.fields) for row in rows).most_common(1)[0][0] if rows else 0


def format_fields(fields: Sequence[str]) -> str:
    """Format the first 10 `fields` for an error message, each truncated to 40 characters.

    Args:
        fields: The cells of the row.
    """
    return str([field[:40] for field in fields[:10]])
