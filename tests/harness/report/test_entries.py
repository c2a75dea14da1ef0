import numpy as np
import pytest

from scorbench.report.entries import (
    MISSING_ENTRY,
    make_count_entry,
    make_decimal_entry,
    make_percent_entry,
    make_signed_entry,
    make_text_entries,
)


@pytest.mark.parametrize(
    ("entry", "expected_text", "expected_value"),
    [
        (make_decimal_entry(0.91234), "0.9123", 0.9123),
        (make_decimal_entry(np.float64(2.675), 2), "2.67", 2.67),
        (make_signed_entry(-0.01204), "−0.0120", -0.012),
        (make_signed_entry(-1e-9), "+0.0000", 0.0),
        (make_signed_entry(1.234, 2, has_plus_sign=False), "1.23", 1.23),
        (make_count_entry(1234.4), "1,234", 1234.0),
        (make_count_entry(1_200_000), "1,200,000", 1.2e6),
        (make_percent_entry(1 / 3, 1), "33.3%", 0.333),
        (make_percent_entry(2e-5, 3), "0.002%", 2e-5),
    ],
)
def test_numeric_entry_value_is_rounded_like_text(entry, expected_text, expected_value):
    assert entry.text == expected_text
    assert repr(entry.value) == repr(expected_value)  # Distinguishes -0.0 from 0.0.


def test_text_entries_and_missing_entry_have_no_value():
    entries = [MISSING_ENTRY, *make_text_entries("1 to 5", "< 0.001", "1,2", "12", "")]
    assert {entry.value for entry in entries} == {None}
