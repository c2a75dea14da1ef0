"""Detection and filtering of event columns, in logs where only some rows are interactions."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from scorbench_models.data.parsing.cells import factorize_as_text, match_values
from scorbench_models.data.parsing.column_names import normalize_column_name
from scorbench_models.data.parsing.errors import ReadOptionError

MAX_EVENT_TYPES = 20
# Matches the output of `normalize_column_name`.
EVENT_COLUMN_NAME = re.compile(
    r"(user)?(event|action|behaviou?r|interaction|activity|feedback|reaction)(type|name|kind)?"
    r"|verdict|label|target|outcome|response|sentiment|decision|opinion"
    r"|(is|was|has|did)?(click|like|purchase|watch|view|convert|recommend|accept)(e?d)?"
    r"|(is)?(bought|paid|conversion|relevant|votedup)"
)
# These match the output of `_normalize_value`.
TRUE_VALUE = re.compile(r"1(\.0+)?|true|t|yes|y")
FALSE_VALUE = re.compile(r"(0|-1)(\.0+)?|false|f|no|n")
NUMERIC_FLAG = re.compile(r"(?i)[-\d.]+|true|false")  # These can be read as ratings too.
NEGATIVE_EVENT = re.compile(
    r"(remove|delete)d?(_?from_?\w+)?|\w+_removed?|dislike[ds]?|un(like|follow|subscribe)d?"
    r"|skip(ped)?|impression|shown|(cancel|refund|return|reject|ignore|dismiss|block)(l?e?d)?"
    r"|hid(e|den)|negative|thumbs?_?down|down_?vote|no_?click"
    r"|not_?(clicked|interested|liked|recommended|relevant|watched|bought|purchased)"
)
POSITIVE_EVENT = re.compile(
    r"(page_?|product_?|item_?)?(view|click|purchase|order|play|listen|watch|read|like|love|share"
    r"|save|visit|download|follow|bookmark|comment|favou?rite|open)(e?d|s)?(_item)?"
    r"|buy|bought|pv|fav|transaction|checkout|(add_?(to)?_?)?(cart|basket|wishlist)"
)


def find_event_columns(
    normalized_names: Mapping[int, str], samples: Mapping[int, Sequence[str]]
) -> list[int]:
    """Return the indices of the columns that may contain event types, the most likely first.

    Args:
        normalized_names: The normalized name of each candidate column, keyed by its index.
        samples: The first cells of each candidate column, keyed by its index.
    """
    priorities = {}
    for column_index, name in normalized_names.items():
        values = {_normalize_value(cell) for cell in samples[column_index]} - {""}
        has_event_name = bool(EVENT_COLUMN_NAME.fullmatch(name))
        is_flag = _is_flag_set(values)
        # Numbers other than flags may be ratings, and brackets are nested data.
        is_categorical = not any(value[0].isdigit() or value[0] in "[{-" for value in values)
        if len(values) > MAX_EVENT_TYPES or not (is_flag or is_categorical):
            continue
        is_mixed_flag = is_flag and len(values) > 1
        has_negatives = is_mixed_flag or any(map(NEGATIVE_EVENT.fullmatch, values))
        # A flag that is constant in the first rows may still vary in later rows.
        if has_negatives or has_event_name or is_flag:
            priorities[column_index] = (has_negatives, has_event_name)
    return sorted(priorities, key=priorities.__getitem__, reverse=True)


def check_all_interactions(events: pd.Series, source_name: str, position: int) -> None:
    """Raise `ReadOptionError` unless every row of `events` is known to be an interaction.

    Args:
        events: The complete event column, named as in the source.
        source_name: The file or frame, for the error message.
        position: The 1-based position of the column in the source.
    """
    row_counts = _count_values(events)
    positive_values = [value for value in row_counts if _is_positive_event(value)]
    if len(positive_values) == len(row_counts):
        return
    if len(row_counts) == 1:
        _check_constant_event(str(events.name), next(iter(row_counts)), source_name)
        return
    is_flag = _is_flag_set({_normalize_value(value) for value in row_counts} - {""})
    alternatives = (
        "read.event=false counts every row, and read.event=COLUMN selects another column."
    )
    problem = "may distinguish interactions from other events"
    if is_flag:
        problem = "may contain ratings, or mark the rows that are interactions"
        if all(NUMERIC_FLAG.fullmatch(value) for value in row_counts):
            alternatives = f"If they are ratings, set read.rating={position}. {alternatives}"
    suggested_values = ",".join(map(_quote_value, positive_values)) or "VALUE,..."
    raise ReadOptionError(
        f"{source_name}: {events.name!r} {problem}. Its values are "
        f"{_format_value_counts(row_counts)}. To keep only the interactions, set "
        f"read.event={position} read.keep_events=[{suggested_values}]. {alternatives}"
    )


def select_events(
    events: pd.Series, keep_events: tuple[float | str, ...], source_name: str
) -> np.ndarray:
    """Return a mask of the rows of `events` that equal one of `keep_events`.

    Args:
        events: The complete event column, named as in the source.
        keep_events: The event values to select.
        source_name: The file or frame, for the error message.

    Raises:
        ReadOptionError: If a value of `keep_events` occurs in no row.
    """
    is_selected = np.zeros(len(events), dtype=bool)
    for value in keep_events:
        has_value = match_values(events, (value,), "point")
        if not has_value.any():
            raise ReadOptionError(
                f"{source_name}: read.keep_events contains {value!r}, but the values of "
                f"{events.name!r} are {_format_value_counts(_count_values(events))}."
            )
        is_selected |= has_value
    return is_selected


def _check_constant_event(column_name: str, value: str, source_name: str) -> None:
    """Raise `ReadOptionError` for a negative value in a column that is named like an event."""
    normalized_value = _normalize_value(value)
    is_negative = FALSE_VALUE.fullmatch(normalized_value) or NEGATIVE_EVENT.fullmatch(
        normalized_value
    )
    if is_negative and EVENT_COLUMN_NAME.fullmatch(normalize_column_name(column_name)):
        raise ReadOptionError(
            f"{source_name}: {column_name!r} is {value!r} in every row, so the rows may not be "
            "interactions. Remove them, or set read.event=false to count every row."
        )


def _count_values(events: pd.Series) -> dict[str, int]:
    texts, codes = factorize_as_text(events)
    row_counts = pd.Series(np.bincount(codes), texts).groupby(level=0).sum()
    return row_counts.sort_values(ascending=False, kind="stable").to_dict()


def _format_value_counts(row_counts: Mapping[str, int]) -> str:
    top_counts = list(row_counts.items())[:MAX_EVENT_TYPES]
    return ", ".join(f"{value[:40]!r} ({count:,})" for value, count in top_counts)


def _normalize_value(value: str) -> str:
    return re.sub(r"(?<=\w)[\s-]+", "_", value.strip().casefold())


def _is_flag_set(values: Collection[str]) -> bool:
    flag_matches = (TRUE_VALUE.fullmatch(value) or FALSE_VALUE.fullmatch(value) for value in values)
    return 0 < len(values) <= 2 and all(flag_matches)


def _is_positive_event(value: str) -> bool:
    value = _normalize_value(value)
    return bool(TRUE_VALUE.fullmatch(value) or POSITIVE_EVENT.fullmatch(value))


def _quote_value(value: str) -> str:
    """Format `value` as a list element in the override syntax."""
    return value if re.fullmatch(r"[\w.-]+", value, re.ASCII) else repr(value)
