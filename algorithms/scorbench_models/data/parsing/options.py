"""The `read.*` options that apply to both DataFrames and files."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Self

from scorbench_models.base.option_validation import (
    InvalidOptionError,
    is_finite_number,
    validate_option_names,
)
from scorbench_models.data.parsing.errors import ReadOptionError

CHOICES_BY_OPTION = {
    "repeats": ("latest", "mean", "error"),
    "returns": ("error", "drop", "subtract"),
    "missing_ids": ("error", "drop"),
}
MAX_ZONE_OFFSET = 14


class InvalidReadOptionError(InvalidOptionError, ReadOptionError):
    """A `read.NAME` option with an invalid value."""


@dataclass(frozen=True, kw_only=True)
class FrameOptions:
    """The column roles of a table, and the rules for parsing its values.

    An option that is None is inferred from the data. A column is specified by its name or by its
    1-based position.

    Attributes:
        user: The column of user ids.
        item: The column of item ids.
        rating: The column of ratings. False reads the rows as implicit feedback.
        weight: For implicit feedback, the column of counts, such as plays. False counts each row
            once.
        timestamp: The column of timestamps. False ignores it.
        title: The column of item titles. False ignores it.
        event: The column of event types or flags. False treats every row as an interaction.
        keep_events: The value of the `event` column, or a list of values, whose rows are read.
        time_format: `dayfirst`, `monthfirst` or a `strptime` pattern. For numbers, `seconds` or
            `excel`.
        zone_offset: The UTC offset in hours of an ambiguous time zone abbreviation, such as CST.
        decimal: The decimal separator in numbers such as 1,234: `point` or `comma`.
        scale: The minimum and maximum rating. The default is the range of the train set.
        unrated: The sentinel for "not rated": a number, a string, `blank`, or a list of them.
        repeats: The policy for a user-item pair with several ratings: `latest`, `mean` or `error`.
            The counts of implicit feedback are summed.
        returns: The policy for a negative count: `error`, `drop` the row, or `subtract` it from
            the count of its user-item pair.
        missing_ids: The policy for a row without a user or item id: `error` or `drop`.
    """

    user: str | int | None = None
    item: str | int | None = None
    rating: str | int | bool | None = None
    weight: str | int | bool | None = None
    timestamp: str | int | bool | None = None
    title: str | int | bool | None = None
    event: str | int | bool | None = None
    keep_events: float | str | tuple[float | str, ...] | None = None
    time_format: str | None = None
    zone_offset: float | None = None
    decimal: str | None = None
    scale: tuple[float, float] | None = None
    unrated: float | str | tuple[float | str, ...] | None = None
    repeats: str = "latest"
    returns: str = "error"
    missing_ids: str = "error"

    @classmethod
    def from_mapping(cls, options: Mapping[str, Any]) -> Self:
        """Create the options from keyword arguments.

        Args:
            options: Values keyed by field name.

        Raises:
            InputError: If a name is unknown or a value is invalid.
        """
        validate_option_names("read option", options, [field.name for field in fields(cls)])
        return cls(**options)

    @property
    def unrated_values(self) -> tuple[float | str, ...]:
        """The value of `unrated` as a tuple, which is empty if the option is unset."""
        return _to_tuple(self.unrated)

    @property
    def selected_events(self) -> tuple[float | str, ...]:
        """The value of `keep_events` as a tuple, which is empty if the option is unset."""
        return _to_tuple(self.keep_events)

    def __post_init__(self) -> None:
        for name in ("scale", "unrated", "keep_events"):
            if isinstance(getattr(self, name), list):  # Options must be hashable.
                object.__setattr__(self, name, tuple(getattr(self, name)))
        for name in ("user", "item"):
            is_column = is_name_or_position(getattr(self, name))
            self._validate_option(name, is_column, "a column name or a 1-based position")
        for name in ("rating", "weight", "timestamp", "title", "event"):
            value = getattr(self, name)
            is_valid = is_name_or_position(value) or value is False
            self._validate_option(name, is_valid, "a column name, a 1-based position or false")
        for name, choices in CHOICES_BY_OPTION.items():
            expected = f"one of {', '.join(choices)}"
            self._validate_option(name, getattr(self, name) in choices, expected)
        self._validate_value_formats()
        has_conflict = bool(self.weight and self.rating)
        self._validate_option("weight", not has_conflict, "unset when read.rating is set")
        has_ratings = self.rating is not False and not self.weight
        for name in ("scale", "unrated"):
            self._validate_option(name, has_ratings, "unset for implicit feedback")

    def _validate_value_formats(self) -> None:
        self._validate_option("time_format", is_nonempty_string(self.time_format), "a string")
        self._validate_option(
            "zone_offset",
            is_finite_number(self.zone_offset) and abs(self.zone_offset or 0) <= MAX_ZONE_OFFSET,
            f"a number of hours from -{MAX_ZONE_OFFSET} to {MAX_ZONE_OFFSET}",
        )
        has_valid_events = bool(self.selected_events) and all(
            is_nonempty_string(value) or isinstance(value, Real) for value in self.selected_events
        )
        self._validate_option(
            "keep_events", has_valid_events, "a number, a string or a list of them"
        )
        self._validate_option("keep_events", bool(self.event), "used with read.event=COLUMN")
        is_separator = self.decimal in ("point", "comma", ".", ",")
        self._validate_option("decimal", is_separator, "point or comma")
        self._validate_option(
            "scale", is_scale(self.scale), "[low,high], both finite, with low below high"
        )
        has_valid_sentinels = all(
            is_nonempty_string(value) or is_finite_number(value) for value in self.unrated_values
        )
        self._validate_option("unrated", has_valid_sentinels, "a number, a string or blank")

    def _validate_option(self, name: str, is_valid: bool, expected: str) -> None:
        """Raise `InvalidReadOptionError` unless `is_valid` or option `name` has its default."""
        value = getattr(self, name)
        if not is_valid and value is not getattr(type(self), name):
            raise InvalidReadOptionError(f"read.{name}", expected, value)


def is_nonempty_string(value: object) -> bool:
    """Return whether `value` is a string with at least one character.

    Args:
        value: An option value.
    """
    return isinstance(value, str) and value != ""


def is_name_or_position(value: object) -> bool:
    """Return whether `value` is a non-empty name or a 1-based position.

    Args:
        value: An option value.
    """
    return is_nonempty_string(value) or (type(value) is int and value >= 1)


def is_scale(value: object) -> bool:
    """Return whether `value` is a tuple of two finite numbers in strictly ascending order.

    Args:
        value: An option value.
    """
    return (
        isinstance(value, tuple)
        and len(value) == 2
        and all(map(is_finite_number, value))
        and value[0] < value[1]
    )


def _to_tuple(value: float | str | tuple[float | str, ...] | None) -> tuple[float | str, ...]:
    if value is None:
        return ()
    return value if isinstance(value, tuple) else (value,)
