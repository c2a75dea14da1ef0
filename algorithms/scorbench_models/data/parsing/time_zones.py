"""Replacement of time zone names by numeric UTC offsets, which pandas parses correctly.

pandas reads `GMT-0600` by the POSIX convention, as six hours east, and rejects `EST`.
"""

import re

import pandas as pd

# Hours east of UTC. The North American names are those of RFC 5322.
UTC_OFFSETS = {
    **{"UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2},
    **{"EET": 2, "EEST": 3, "SAST": 2, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9},
    **{"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"AKST": -9, "AKDT": -8, "HST": -10},
}
AMBIGUOUS_ZONES: dict[str, dict[str, float]] = {
    "CST": {"North America": -6, "China": 8},
    "IST": {"India": 5.5, "Israel": 2, "Ireland": 1},
}
TIME_OF_DAY_PATTERN = r"\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?"
ZONE_NAME_PATTERN = r"(?!OCT\b|SAT\b)(?:[A-Z]{1,4}T|UTC|MSK)"
OFFSET_PATTERN = r"[-+]\d\d?(?::?\d\d)?"
NAME_BEFORE_OFFSET = re.compile(
    rf"({TIME_OF_DAY_PATTERN}) ?{ZONE_NAME_PATTERN} ?(?={OFFSET_PATTERN})"
)
# As JavaScript, Go and Java write it: "-0500 (Eastern Standard Time)", "-0500 EST", "-05:00[...]".
NAME_AFTER_OFFSET = re.compile(
    rf"({TIME_OF_DAY_PATTERN} ?{OFFSET_PATTERN}) ?(?:\(.*\)|\[.*\]|{ZONE_NAME_PATTERN})$"
)
NAME_WITHOUT_OFFSET = re.compile(rf"({TIME_OF_DAY_PATTERN} ?)({ZONE_NAME_PATTERN})\b")


class UnknownZoneError(Exception):
    """A time zone abbreviation that does not determine a UTC offset.

    Attributes:
        zone_name: The abbreviation.
        hint: A sentence that names the fix, without a final period.
    """

    def __init__(self, zone_name: str, hint: str) -> None:
        super().__init__(zone_name, hint)
        self.zone_name = zone_name
        self.hint = hint


def replace_zone_names(dates: pd.Series, zone_offset: float | None) -> pd.Series:
    """Replace the time zone of each date by an offset such as `-0500`.

    Args:
        dates: Date strings.
        zone_offset: The hours east of UTC for one abbreviation that is not in `UTC_OFFSETS`.

    Raises:
        UnknownZoneError: If the offset of an abbreviation cannot be determined.
    """
    dates = dates.str.replace("−", "-")
    dates = dates.str.replace(NAME_BEFORE_OFFSET, r"\1 ", regex=True)
    dates = dates.str.replace(NAME_AFTER_OFFSET, r"\1", regex=True)
    zone_names = set(dates.str.extract(NAME_WITHOUT_OFFSET)[1].dropna())
    offsets = _resolve_offsets(zone_names, zone_offset)
    return dates.str.replace(
        NAME_WITHOUT_OFFSET, lambda match: match[1] + _format_offset(offsets[match[2]]), regex=True
    )


def _resolve_offsets(zone_names: set[str], zone_offset: float | None) -> dict[str, float]:
    offsets = dict(UTC_OFFSETS)
    if "CDT" in zone_names:  # China has no daylight saving time.
        offsets["CST"] = AMBIGUOUS_ZONES["CST"]["North America"]
    unknown_names = sorted(zone_names - offsets.keys())
    if not unknown_names:
        return offsets
    zone_name, *other_names = unknown_names
    if other_names:
        hint = f"{other_names[0]!r} has none either. Replace the zones with offsets, such as -0600"
        raise UnknownZoneError(zone_name, hint)
    if zone_offset is not None:
        return offsets | {zone_name: zone_offset}
    if zone_name not in AMBIGUOUS_ZONES:
        raise UnknownZoneError(zone_name, "Set read.zone_offset to its hours east of UTC")
    overrides = (
        f"read.zone_offset={hours} for {region}"
        for region, hours in AMBIGUOUS_ZONES[zone_name].items()
    )
    raise UnknownZoneError(zone_name, f"Set {' or '.join(overrides)}")


def _format_offset(hours: float) -> str:
    hour_count, minute_count = divmod(round(abs(hours) * 60), 60)
    return f"{'-' if hours < 0 else '+'}{hour_count:02}{minute_count:02}"
