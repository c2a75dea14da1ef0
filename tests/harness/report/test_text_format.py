import pytest

from scorbench.report.text_format import format_compact_number, redact_paths


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("put a in /home/ann/data (it is chosen)", "put a in …/data (it is chosen)"),
        ("in /home/ann/my own files/data now", "in …/data now"),
        ("No file: '/srv/a b/c d.csv'", "No file: '…/c d.csv'"),
        (r"Cannot open C:\Users\Ann Lee\x.csv", "Cannot open …/x.csv"),
        ("80/20 of https://example.org/a/b, 1 / 2", "80/20 of https://example.org/a/b, 1 / 2"),
    ],
)
def test_redact_paths_keeps_only_last_component(message, expected):
    assert redact_paths(message) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [(0.12345, "0.123"), (24.96, "25"), (4963.2, "4,963"), (16e6, "16M"), (-2.5, "−2.5")],
)
def test_format_compact_number_rounds_without_exponent(value, expected):
    assert format_compact_number(value) == expected
