"""The `read.*` options for files."""

from dataclasses import dataclass
from typing import Any

from scorbench_models.data.parsing.options import (
    FrameOptions,
    is_name_or_position,
    is_nonempty_string,
)

# In order of precedence: a comma may be a decimal separator, and a space may occur in any field.
SEPARATORS = {"::": "::", "tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}


@dataclass(frozen=True, kw_only=True)
class ReadOptions(FrameOptions):
    """The options of `FrameOptions`, extended by those that describe a file's format.

    An option that is None is inferred from the file.

    Attributes:
        separator: `comma`, `tab`, `semicolon`, `bar`, `space`, or a literal separator.
        quotes: False if `"` is an ordinary character.
        header: Whether the first row of the table contains the column names.
        skip_lines: The number of lines before the table.
        matrix: True if the table has a row per user, with the id first, and a column per item.
        adjacency: True if each line has a user id followed by the ids of that user's items.
        sheet: The sheet of a workbook, by name or by 1-based position.
        member: The file to read in a zip archive.
        encoding: The text encoding, by any name that Python supports.
    """

    separator: str | None = None
    quotes: bool = True
    header: bool | None = None
    skip_lines: int | None = None
    matrix: bool = False
    adjacency: bool = False
    sheet: str | int | None = None
    member: str | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        super().__post_init__()
        is_valid_sheet = is_name_or_position(self.sheet)
        self._validate_option("sheet", is_valid_sheet, "a sheet name or a 1-based position")
        for name in ("separator", "member"):
            self._validate_option(name, is_nonempty_string(getattr(self, name)), "a string")
        for name in ("header", "quotes", "matrix", "adjacency"):
            self._validate_option(name, isinstance(getattr(self, name), bool), "true or false")
        has_value_options = self.matrix or self.rating or self.weight or self.scale
        self._validate_option(
            "adjacency", not has_value_options, "unset for a matrix, ratings or counts"
        )
        is_valid_separator = set(self.separator or "").isdisjoint('"\r\n')
        self._validate_option(
            "separator", is_valid_separator, "a string without quotes or newlines"
        )
        is_valid_line_count = type(self.skip_lines) is int and self.skip_lines >= 0
        self._validate_option("skip_lines", is_valid_line_count, "an integer, at least 0")
        self._validate_option(
            "encoding", _is_text_encoding(self.encoding), "an encoding such as cp1252 or utf-16"
        )


def _is_text_encoding(encoding: Any) -> bool:
    try:
        "text".encode(encoding)
    except LookupError, TypeError:
        return False
    return True
