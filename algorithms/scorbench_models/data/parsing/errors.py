"""Errors that are raised while a table is parsed."""

from dataclasses import dataclass

from scorbench_models.runtime.errors import InputError


class ReadOptionError(InputError):
    """An input error whose message names a `read.NAME` option as the cause or the fix.

    The Python entry points catch it to add their own syntax for such options.
    """


@dataclass
class InvalidCellError(Exception):
    """A cell that cannot be parsed. The caller adds the source name and the line number.

    Attributes:
        row_index: The index of the cell in its column.
        problem: A clause that describes the invalid value, without a final period.
        hint: Sentences that name the fix, or an empty string.
        option_name: The `read.NAME` option that `hint` suggests, if any.
    """

    row_index: int
    problem: str
    hint: str = ""
    option_name: str | None = None

    def __str__(self) -> str:
        return f"{self.problem}. {self.hint}".rstrip()
