"""Durations and points in time, as users type them."""

from datetime import date, timedelta

import pandas as pd
import pytest

from scorbench.data.time_window import format_time, parse_time
from scorbench_models import InputError
from scorbench_models.base.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("14d", "14d"),
        ("2w", "14d"),
        ("2 Weeks", "14d"),
        ("14D", "14d"),
        ("1.5d", "36h"),
        ("90min", "90min"),
        ("45s", "45s"),
        (timedelta(days=7), "7d"),
    ],
)
def test_parse_duration_accepts_a_number_with_a_unit(value, expected):
    assert format_duration(parse_duration("split.horizon", value)) == expected


@pytest.mark.parametrize("value", [14, "14", "1m", "1M", "0d", "-3d", "d", "9" * 400 + "d", None])
def test_parse_duration_rejects_missing_or_ambiguous_unit(value):
    with pytest.raises(InputError, match=r"split\.horizon .* such as 14d"):
        parse_duration("split.horizon", value)


@pytest.mark.parametrize(
    "value",
    [
        "2024-03-01",
        20240301,
        "2024-03-01T02:00+02:00",
        1_709_251_200,
        date(2024, 3, 1),
        pd.Timestamp("2024-03-01"),
    ],
)
def test_parse_time_accepts_iso_dates_and_unix_seconds(value):
    assert parse_time("split.end", value) == 1_709_251_200
    assert format_time(1_709_251_200) == "2024-03-01"


@pytest.mark.parametrize("value", ["01/03/2024", 2024, "2024-02-30", 1e18, True])
def test_parse_time_rejects_ambiguous_or_invalid_dates(value):
    with pytest.raises(InputError, match=r"split\.end .* such as 2024-03-31"):
        parse_time("split.end", value)
