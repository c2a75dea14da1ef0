"""Inference of each column's role from the header and a sample of the cells."""

import re
from collections.abc import Mapping, Sequence

from scorbench_models.data.parsing.cell_patterns import (
    CALENDAR_DATE,
    FRACTIONAL_NUMBER,
    NUMBER,
    NUMBER_OR_DATE,
    RATING_LEVEL,
    RECENT_UNIX_TIME,
    UNIX_TIME_OR_DATE,
    ColumnSampler,
    has_matching_majority,
)
from scorbench_models.data.parsing.column_names import (
    EVENT_TIME_NAMES,
    ID_ROLES,
    NON_FEEDBACK_NAME,
    RATING_ROLES,
    ROLES,
    find_role_candidates,
    match_name_tiers,
    normalize_column_name,
)
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.data.parsing.events import EVENT_COLUMN_NAME, find_event_columns
from scorbench_models.data.parsing.options import FrameOptions

MATRIX_HINT = "If it is a matrix, with a row per user and a column per item, set read.matrix=true."
MAX_SUGGESTED_POSITION = 9  # Hints suggest only the leading columns.


def infer_roles_from_header(
    source_name: str, header: Sequence[str], sample_column: ColumnSampler, options: FrameOptions
) -> dict[str, int]:
    """Return the zero-based column index of each role in a table that has a header.

    Args:
        source_name: The file or frame, for error messages.
        header: The column names.
        sample_column: A function from a column index to the column's first cells.
        options: Columns that are set here override the inference.

    Raises:
        ReadOptionError: If a required role has no column, or a role has several.
    """
    column_listing = f"The columns are {_format_fields(header)}"
    columns = _resolve_configured_columns(source_name, header, column_listing, options)

    def assign_role(role: str, candidates: list[int]) -> None:
        unassigned_indices = [index for index in candidates if index not in columns.values()]
        if getattr(options, role) is not None or not unassigned_indices:
            return
        if len(unassigned_indices) == 1:
            columns[role] = unassigned_indices[0]
        elif role != "title":
            candidate_names = " and ".join(repr(header[index]) for index in unassigned_indices)
            raise ReadOptionError(
                f"{source_name}: the {role} column is ambiguous: {candidate_names} match. "
                f"{column_listing}. Set read.{role} to a name or a 1-based position, as in "
                f"read.{role}={unassigned_indices[0] + 1}."
            )

    for role in ID_ROLES if options.weight else RATING_ROLES:
        assign_role(role, find_role_candidates(role, header, options))
    _check_required_roles(source_name, header, column_listing, columns, options)

    timestamp_candidates = find_role_candidates("timestamp", header, options)
    weight_candidates = find_role_candidates("weight", header, options)
    if "rating" not in columns:
        assign_role("weight", weight_candidates)
        timestamp_candidates = timestamp_candidates or match_name_tiers(header, [EVENT_TIME_NAMES])
    assign_role("timestamp", timestamp_candidates)
    assign_role("title", find_role_candidates("title", header, options))
    if options.rating is None and not options.weight and "rating" not in columns:
        excluded_columns = {*columns.values(), *weight_candidates}
        event_columns = _find_event_candidates(header, sample_column, excluded_columns)
        assign_role("event", event_columns[:1])
        _check_no_unrecognized_ratings(
            source_name, header, sample_column, excluded_columns, event_columns
        )
    return _sort_by_role(columns)


def infer_roles_from_positions(
    source_name: str, first_row: Sequence[str], sample_column: ColumnSampler, options: FrameOptions
) -> dict[str, int]:
    """Return the zero-based column index of each role in a table without a header.

    The default order is user, item and, if present, rating and timestamp.

    Args:
        source_name: The file or frame, for error messages.
        first_row: The fields of the first row.
        sample_column: A function from a column index to the column's first cells.
        options: Columns that are set here override the inference.

    Raises:
        ReadOptionError: If the default order does not match the cell values.
    """
    column_listing = f"It has no header, and its first row is {_format_fields(first_row)}"
    _check_no_configured_names(source_name, column_listing, options)
    columns = _resolve_configured_columns(source_name, first_row, column_listing, options)
    nonempty_columns = [index for index in range(len(first_row)) if any(sample_column(index))]
    column_count = max(nonempty_columns, default=-1) + 1
    _check_ids_are_not_timestamps(
        f"{source_name}: {column_listing}", sample_column, column_count, columns
    )

    implicit_column_count = 2 + sum(
        columns.get(role, column_count) < column_count for role in ("timestamp", "event")
    )
    is_implicit = column_count <= implicit_column_count and not _requires_ratings(options)
    infers_rating = options.rating is None and not options.weight and not is_implicit
    if infers_rating:
        _check_third_column_is_rating(source_name, first_row, sample_column, column_count)
    for index, role in enumerate(RATING_ROLES if infers_rating else ID_ROLES):
        if role not in columns and (index in columns.values() or index >= len(first_row)):
            message = (
                f"{source_name}: no column is recognised as the {role}. {column_listing}. "
                f"Set read.{role}=N, where N is a 1-based position."
            )
            if role == "rating":
                message += " For implicit feedback, set read.rating=false."
            raise ReadOptionError(message)
        columns.setdefault(role, index)
    if options.timestamp is None:
        timestamp_column = _find_timestamp_column(sample_column, column_count, columns)
        if timestamp_column is not None:
            columns["timestamp"] = timestamp_column
    return _sort_by_role(columns)


def _sort_by_role(columns: Mapping[str, int]) -> dict[str, int]:
    return {role: columns[role] for role in ROLES if role in columns}


def _requires_ratings(options: FrameOptions) -> bool:
    return options.scale is not None or options.unrated is not None


def _resolve_configured_columns(
    source_name: str, header: Sequence[str], column_listing: str, options: FrameOptions
) -> dict[str, int]:
    """Return the column index of each role that `options` sets."""
    columns: dict[str, int] = {}
    for role in ROLES:
        option_value = getattr(options, role)
        if not option_value:
            continue
        if isinstance(option_value, int):
            candidates = [option_value - 1]
        else:
            candidates = find_role_candidates(role, header, options)
        unassigned_indices = [
            index for index in candidates if index < len(header) and index not in columns.values()
        ]
        if len(unassigned_indices) == 1:
            columns[role] = unassigned_indices[0]
            continue
        if unassigned_indices:
            problem = "matches several columns: use a 1-based position"
        elif set(candidates) & set(columns.values()):
            problem = "is already assigned to another role"
        else:
            problem = "is not a column"
        raise ReadOptionError(
            f"{source_name}: read.{role}={option_value} {problem}. {column_listing}."
        )
    return columns


def _check_no_configured_names(
    source_name: str, column_listing: str, options: FrameOptions
) -> None:
    named_roles = [role for role in ROLES if isinstance(getattr(options, role), str)]
    if named_roles:
        role = named_roles[0]
        raise ReadOptionError(
            f"{source_name}: read.{role}={getattr(options, role)} is not a column. "
            f"{column_listing}."
        )


def _check_required_roles(
    source_name: str,
    header: Sequence[str],
    column_listing: str,
    columns: Mapping[str, int],
    options: FrameOptions,
) -> None:
    required_roles = RATING_ROLES if _requires_ratings(options) else ID_ROLES
    missing_roles = [role for role in required_roles if role not in columns]
    if not missing_roles:
        return
    suggests_rating = options.rating is None and "rating" not in [*columns, *missing_roles]
    if suggests_rating:
        missing_roles.append("rating")
    overrides = " ".join(f"read.{role}=COLUMN" for role in missing_roles)
    message = (
        f"{source_name}: no column is recognised as the {' or '.join(missing_roles)}. "
        f"{column_listing}. Set {overrides}, by name or by 1-based position."
    )
    if suggests_rating:
        message += " Implicit feedback needs no read.rating."
    if len(columns) < 2 and len(header) > 3:
        message += f" {MATRIX_HINT}"
    raise ReadOptionError(message)


def _find_event_candidates(
    header: Sequence[str], sample_column: ColumnSampler, excluded_columns: set[int]
) -> list[int]:
    """Return the indices in `header` of the candidate event columns, the most likely first."""
    normalized_names = {}
    for index, name in enumerate(map(normalize_column_name, header)):
        if not name or index in excluded_columns:
            continue
        if EVENT_COLUMN_NAME.fullmatch(name) or not NON_FEEDBACK_NAME.search(name):
            normalized_names[index] = name
    samples = {index: sample_column(index) for index in normalized_names}
    return find_event_columns(normalized_names, samples)


def _find_timestamp_column(
    sample_column: ColumnSampler, column_count: int, columns: Mapping[str, int]
) -> int | None:
    # A date in a leading column that `read.user` or `read.item` has skipped takes precedence.
    candidates = [(0, CALENDAR_DATE), (1, CALENDAR_DATE)]
    if "rating" not in columns:
        candidates += [(2, UNIX_TIME_OR_DATE), (3, UNIX_TIME_OR_DATE)]
    elif column_count == 4:  # Only in the default layout is any number accepted as a timestamp.
        candidates.append((3, NUMBER_OR_DATE))
    else:
        candidates.append((3, UNIX_TIME_OR_DATE))
    for index, pattern in candidates:
        is_unassigned = index < column_count and index not in columns.values()
        if is_unassigned and has_matching_majority(pattern, sample_column(index)):
            return index
    return None


def _check_ids_are_not_timestamps(
    message_prefix: str, sample_column: ColumnSampler, column_count: int, columns: Mapping[str, int]
) -> None:
    """Raise `ReadOptionError` if the default user or item column contains timestamps."""
    for index, role in enumerate(ID_ROLES):
        is_default_column = role not in columns and index not in columns.values()
        if is_default_column and _is_timestamp_column(sample_column, index, column_count):
            raise ReadOptionError(
                f"{message_prefix}. Column {index + 1} looks like timestamps, not {role} ids. Set "
                f"{_suggest_id_positions(sample_column, index, column_count)}; for ratings, pass "
                f"their position as read.rating=N. If column {index + 1} contains ids, set "
                f"read.{role}={index + 1}."
            )


def _suggest_id_positions(
    sample_column: ColumnSampler, timestamp_index: int, column_count: int
) -> str:
    """Return the overrides for each plausible layout with timestamps at `timestamp_index`."""
    user_index, *item_indices = (
        index
        for index in range(min(column_count, MAX_SUGGESTED_POSITION))
        if index != timestamp_index
    )
    suggestions = []
    for item_index in item_indices:
        cells = sample_column(item_index)
        if not has_matching_majority(FRACTIONAL_NUMBER, cells) and len(set(cells)) > 1:
            suggestions.append(
                f"read.user={user_index + 1} read.item={item_index + 1} "
                f"read.timestamp={timestamp_index + 1} read.rating=false"
            )
    return " or ".join(suggestions) or "read.user=N read.item=N"


def _is_timestamp_column(
    sample_column: ColumnSampler, column_index: int, column_count: int
) -> bool:
    """Return whether column `column_index` has dates, or Unix times in a non-default layout."""
    cells = sample_column(column_index)
    if has_matching_majority(CALENDAR_DATE, cells, 0.9):
        return True
    if column_count < 3 or has_matching_majority(RATING_LEVEL, sample_column(2), 0.9):
        return False
    other_samples = (sample_column(index) for index in range(column_count) if index != column_index)
    return (
        has_matching_majority(RECENT_UNIX_TIME, cells, 0.9)
        and len(set(cells)) > len(cells) / 2
        and not any(
            has_matching_majority(RECENT_UNIX_TIME, sample)
            or has_matching_majority(CALENDAR_DATE, sample)
            for sample in other_samples
        )
    )


def _check_no_unrecognized_ratings(
    source_name: str,
    header: Sequence[str],
    sample_column: ColumnSampler,
    excluded_columns: set[int],
    event_columns: Sequence[int],
) -> None:
    """Raise `ReadOptionError` if a column of `header` that has no role may contain ratings."""
    unassigned_indices = [
        index for index, name in enumerate(header) if name and index not in excluded_columns
    ]
    min_level_count = 2 if len(unassigned_indices) <= 2 else 3

    def is_rating_candidate(index: int) -> bool:
        name = normalize_column_name(header[index])
        cells = [cell for cell in sample_column(index) if cell]
        if index in event_columns or NON_FEEDBACK_NAME.search(name):
            return False
        if has_matching_majority(RATING_LEVEL, cells, 0.9) and len(set(cells)) >= min_level_count:
            return True
        return (
            has_matching_majority(NUMBER, cells)
            and not has_matching_majority(UNIX_TIME_OR_DATE, cells)
            and (len(unassigned_indices) == 1 or bool(re.search("rating|score|stars", name)))
        )

    rating_index = next(filter(is_rating_candidate, unassigned_indices), None)
    if rating_index is not None:
        raise ReadOptionError(
            f"{source_name}: no column is recognised as the rating, but {header[rating_index]!r} "
            f"may contain ratings. If so, set read.rating={rating_index + 1}. For counts, set "
            f"read.weight={rating_index + 1}. read.rating=false ignores it."
        )


def _check_third_column_is_rating(
    source_name: str, first_row: Sequence[str], sample_column: ColumnSampler, column_count: int
) -> None:
    if column_count < 4 or (column_count == 4 and not _is_rating_column_ambiguous(sample_column)):
        return
    overrides = [
        f"read.rating={index + 1}"
        for index in range(2, min(column_count, MAX_SUGGESTED_POSITION))
        if has_matching_majority(NUMBER, sample_column(index))
    ]
    message = (
        f"{source_name} has {column_count} columns and no header, so column 3 may not be the "
        f"ratings. Its first row is {_format_fields(first_row)}. "
        f"Set {' or '.join(overrides) or 'read.rating=N'}"
        ", or read.rating=false for implicit feedback; read.user, read.item and read.timestamp "
        "also accept positions."
    )
    if column_count > 8:
        message += f" {MATRIX_HINT}"
    raise ReadOptionError(message)


def _is_rating_column_ambiguous(sample_column: ColumnSampler) -> bool:
    """Return whether column 3 of 4 is not numeric, or column 4 looks like ratings too."""
    fourth_cells = sample_column(3)
    has_few_levels = 1 < len(set(fourth_cells)) <= len(fourth_cells) / 4
    if not has_matching_majority(NUMBER, sample_column(2)):
        return True
    return has_few_levels and has_matching_majority(RATING_LEVEL, fourth_cells, 0.9)


def _format_fields(fields: Sequence[str]) -> str:
    return ", ".join(repr(field[:40]) for field in fields[:40])
