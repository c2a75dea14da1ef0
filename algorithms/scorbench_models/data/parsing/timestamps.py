"""Parsing of dates, and of Unix times in any unit, as seconds since 1970."""

import warnings

import numpy as np
import pandas as pd

from scorbench_models.data.parsing.cells import cast_to_floats, check_cells, factorize_as_text
from scorbench_models.data.parsing.errors import InvalidCellError, ReadOptionError
from scorbench_models.data.parsing.id_normalization import (
    GROUPED_DIGITS_PATTERN,
    MISSING_VALUE_PATTERN,
)
from scorbench_models.data.parsing.time_zones import UnknownZoneError, replace_zone_names
from scorbench_models.runtime.errors import InputError

SHORT_DATE_PATTERN = r"^(\d{1,2})([/.-])(\d{1,2})[/.-](\d{4}|\d{2})\b"
DATE_ORDERS = ("dayfirst", "monthfirst")
NUMBER_FORMATS = ("seconds", "excel")
IGNORE_COLUMN_HINT = "read.timestamp=false ignores the column"
# March 1973 to the year 2286. It spans less than a factor of 1,000, so only one unit can match.
UNIX_SECONDS_RANGE = (1e8, 1e10)
UNIT_SAMPLE_SIZE = 1000
EXCEL_DAYS_RANGE = (32874, 55153)  # The years 1990 to 2050.
EXCEL_DAY_OF_1970 = 25569
SECONDS_PER_DAY = 86_400


def to_unix_seconds(times: pd.Series) -> np.ndarray:
    """Parse timestamps that are passed as an argument, where no `read` options apply.

    Args:
        times: Numbers, dates or date strings.

    Raises:
        InputError: If a timestamp cannot be parsed.
    """
    try:
        return parse_timestamps(times, None)
    except InvalidCellError as error:
        raise InputError(
            f"Invalid time at index {error.row_index:,}: {error.problem}. Pass Unix seconds, or "
            "dates from pandas.to_datetime."
        ) from None


def infer_ticks_per_second(times: np.ndarray) -> float:
    """Return 1e3, 1e6 or 1e9 for Unix times in ms, us or ns, and 1 for any other numbers.

    Args:
        times: Numeric timestamps, in which 0 and NaN denote an unknown time.
    """
    sample = times[:: 1 + len(times) // UNIT_SAMPLE_SIZE]
    if not (sample > 0).any():
        sample = times
    positive_times = sample[sample > 0]
    if not len(positive_times):
        return 1.0
    median = np.median(positive_times)
    low, high = UNIX_SECONDS_RANGE
    return next((ticks for ticks in (1e3, 1e6, 1e9) if low <= median / ticks < high), 1.0)


def parse_timestamps(
    column: pd.Series, time_format: str | None, zone_offset: float | None = None
) -> np.ndarray:
    """Return seconds since 1970, with NaN for missing cells.

    Dates without a time zone are in UTC. Numbers that are not Unix times, such as sequence
    numbers, are returned unchanged.

    Args:
        column: Numbers, dates or date strings.
        time_format: The value of `FrameOptions.time_format`.
        zone_offset: The value of `FrameOptions.zone_offset`.

    Raises:
        InvalidCellError: If a cell cannot be parsed, or its date order or time zone is ambiguous.
    """
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        seconds = _convert_dates_to_seconds(pd.to_datetime(column, utc=True))
        return seconds.to_numpy(np.float64, na_value=np.nan)
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    pattern = None if time_format in (*DATE_ORDERS, *NUMBER_FORMATS) else time_format
    if not pattern:
        numbers = cast_to_floats(column, np.float64)
        if numbers is not None:
            return _convert_numbers_to_seconds(numbers, time_format)

    texts, codes = factorize_as_text(column)
    non_missing_texts = texts[~texts.str.fullmatch(MISSING_VALUE_PATTERN)]
    try:
        if pattern:
            seconds = _parse_with_pattern(non_missing_texts, pattern, zone_offset)
        else:
            seconds = _parse_numeric_strings(non_missing_texts, time_format)
            if seconds.isna().mean() > 0.5 and time_format not in NUMBER_FORMATS:
                dates = _rewrite_as_year_first(non_missing_texts, texts, codes, time_format)
                seconds = _parse_free_form_dates(dates, zone_offset)
    except UnknownZoneError as error:
        check_cells(
            texts.str.contains(error.zone_name),
            texts,
            codes,
            f"the time zone {error.zone_name!r} in {{}} has no unique known UTC offset",
            f"{error.hint}; {IGNORE_COLUMN_HINT}.",
            "zone_offset",
        )
        raise
    check_cells(
        (~np.isfinite(seconds)).reindex(texts.index, fill_value=False),
        texts,
        codes,
        "the timestamp {} cannot be parsed",
        f"Set read.time_format to a strptime pattern; {IGNORE_COLUMN_HINT}.",
        "time_format",
    )
    return seconds.reindex(texts.index).to_numpy(np.float64)[codes]


def check_not_excel_days(times: np.ndarray, source_name: str) -> None:
    """Raise `ReadOptionError` if all timestamps could be a spreadsheet's serial dates.

    Args:
        times: The parsed timestamps.
        source_name: The file or frame, for the error message.
    """
    low, high = EXCEL_DAYS_RANGE
    # Unlike min and max, fmin and fmax skip NaN.
    if low <= np.fmin.reduce(times) and np.fmax.reduce(times) <= high:
        raise ReadOptionError(
            f"{source_name}: the timestamps, such as {np.nanmin(times):g}, may be a spreadsheet's "
            "days since 1900. If so, set read.time_format=excel. For seconds or sequence numbers, "
            f"set read.time_format=seconds; {IGNORE_COLUMN_HINT}."
        )


def _convert_numbers_to_seconds(times: np.ndarray, time_format: str | None) -> np.ndarray:
    if time_format == "excel":  # Rounded to milliseconds, which is a spreadsheet's precision.
        return np.round((times - EXCEL_DAY_OF_1970) * SECONDS_PER_DAY, 3)
    ticks_per_second = 1 if time_format == "seconds" else infer_ticks_per_second(times)
    return times if ticks_per_second == 1 else times / ticks_per_second


def _parse_numeric_strings(texts: pd.Series, time_format: str | None) -> pd.Series:
    is_grouped = texts.str.fullmatch(rf"{GROUPED_DIGITS_PATTERN}|\d{{1,3}}(\.\d{{3}}){{2,}}")
    digits = texts.str.replace(r"\D", "", regex=True)
    literals = texts.str.replace(",", ".").mask(is_grouped, digits)
    numbers = pd.to_numeric(literals, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    return pd.Series(_convert_numbers_to_seconds(numbers, time_format), texts.index)


def _parse_with_pattern(texts: pd.Series, pattern: str, zone_offset: float | None) -> pd.Series:
    """Parse `texts` by a `strptime` pattern, whose `%Z` also matches abbreviations."""
    numeric_pattern = pattern
    if "%Z" in pattern and "%z" not in pattern:
        texts_with_offsets = replace_zone_names(texts, zone_offset)
        if not texts_with_offsets.equals(texts):
            texts = texts_with_offsets
            numeric_pattern = pattern.replace("%Z", "%z")
    try:
        return _parse_dates(texts, numeric_pattern)
    except ValueError as error:
        raise ReadOptionError(
            f"read.time_format={pattern} is not a valid strptime pattern: {error}"
        ) from error


def _rewrite_as_year_first(
    dates: pd.Series, texts: pd.Series, codes: np.ndarray, date_order: str | None
) -> pd.Series:
    """Rewrite dates like 31/01/2024 as 2024-01-31, with one day-month order for the column.

    `dates` is the non-missing subset of `texts`. `texts` and `codes` locate an error's row.
    """
    is_short_date = dates.str.match(SHORT_DATE_PATTERN)
    if not is_short_date.any():
        return dates
    groups = dates[is_short_date].str.extract(SHORT_DATE_PATTERN + "(.*)")
    first_field, separator, second_field, year, suffix = (groups[index] for index in range(5))
    if date_order is None:
        is_month_first = (second_field.astype(int) > 12).any()
        is_day_first = (first_field.astype(int) > 12).any()
        is_day_first |= (separator == ".").all() and not is_month_first
        if is_day_first == is_month_first:
            check_cells(
                is_short_date.reindex(texts.index, fill_value=False),
                texts,
                codes,
                "the order of day and month is ambiguous in dates such as {}",
                "Set read.time_format=dayfirst or read.time_format=monthfirst; "
                f"{IGNORE_COLUMN_HINT}.",
                "time_format",
            )
        date_order = "dayfirst" if is_day_first else "monthfirst"
    day = first_field if date_order == "dayfirst" else second_field
    month = second_field if date_order == "dayfirst" else first_field
    year = year.mask(year.str.len() == 2, ("20" + year).where(year < "69", "19" + year))
    iso_dates = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + suffix
    # An invalid month is blanked, because the lenient parser would swap it with the day.
    return dates.mask(is_short_date, iso_dates.where(month.astype(int) <= 12, ""))


def _parse_free_form_dates(texts: pd.Series, zone_offset: float | None) -> pd.Series:
    seconds = _parse_dates(texts, "ISO8601")
    # The lenient parser would complete a time of day with the current date.
    has_date = texts.str.contains(r"\d{4}|\d+-[A-Za-z]+-\d+")
    needs_lenient_parser = seconds.isna() & has_date
    remaining_texts = replace_zone_names(texts[needs_lenient_parser], zone_offset)
    with warnings.catch_warnings(action="ignore"):
        return seconds.mask(needs_lenient_parser, _parse_dates(remaining_texts, "mixed"))


def _parse_dates(texts: pd.Series, pattern: str) -> pd.Series:
    dates = pd.to_datetime(texts, format=pattern, utc=True, errors="coerce")
    return _convert_dates_to_seconds(dates)


def _convert_dates_to_seconds(dates: pd.Series) -> pd.Series:
    return (dates - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()
