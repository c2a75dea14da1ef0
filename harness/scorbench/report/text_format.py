"""Formatting of numbers, hyperparameters and error messages for a report."""

import re
from collections.abc import Mapping
from typing import Any

from scorbench.evaluation.record import Run

MIN_DISPLAYED_SECONDS = 0.001
MIN_DISPLAYED_P_VALUE = 0.001

_ROOT_PATTERN = r"(?:[A-Za-z]:\\|~?/)"
# A quoted path may contain spaces anywhere; an unquoted one only in its directory names.
_ABSOLUTE_PATH_PATTERN = re.compile(
    rf"""(?<=['"]){_ROOT_PATTERN}[^'"\n]+(?=['"])"""
    rf"""|(?<![^\s(=\[]){_ROOT_PATTERN}(?:[^\s/\\'"]+(?: [^\s/\\'":,]+){{0,2}}[/\\])*[^\s/\\'"]+"""
)


def format_compact_number(value: float) -> str:
    """Format `value` with at least three significant digits, such as "0.123", "4,963" or "16M".

    Args:
        value: The number. Magnitudes of 1e6 and 1e9 are abbreviated as "M" and "G".
    """
    for magnitude, suffix in ((1e9, "G"), (1e6, "M")):
        if abs(value) >= magnitude:
            return format_compact_number(value / magnitude) + suffix
    text = f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}"
    return text.replace("-", "−", count=1) if value < 0 else text


def format_seconds(seconds: float) -> str:
    """Format `seconds` without a unit, with millisecond precision below 10 seconds.

    Args:
        seconds: The duration. Below `MIN_DISPLAYED_SECONDS`, the result is "<0.001".
    """
    if seconds < MIN_DISPLAYED_SECONDS:
        return f"<{MIN_DISPLAYED_SECONDS}"
    return f"{seconds:.3f}" if seconds < 10 else format_compact_number(seconds)


def format_percent(fraction: float, decimal_places: int = 2) -> str:
    """Format `fraction` as a percentage, such as "33.30%".

    Args:
        fraction: The value, where 1 is 100%.
        decimal_places: The number of decimal places of the percentage.
    """
    return f"{fraction:.{decimal_places}%}"


def format_p_value(p_value: float) -> str:
    """Format `p_value` with three decimal places, or as "< 0.001".

    Args:
        p_value: A probability between 0 and 1.
    """
    return f"< {MIN_DISPLAYED_P_VALUE}" if p_value < MIN_DISPLAYED_P_VALUE else f"{p_value:.3f}"


def format_parameters(parameters: Mapping[str, Any]) -> str:
    """Format `parameters` as comma-separated "name=value" pairs, sorted by name.

    Args:
        parameters: Hyperparameters or reader options. Hydra's `_target_` keys are omitted.
    """
    return ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in sorted(parameters.items())
        if not name.endswith("_target_")
    )


def format_protocol(run: Run) -> str:
    """Format the split and conditions of `run`, such as "80/20 hold-out, density 0.5".

    Args:
        run: The run whose evaluation protocol is described.
    """
    return ", ".join([run.split, *run.conditions])


def join_sentences(*sentences: str) -> str:
    """Join the non-empty `sentences` with spaces.

    Args:
        *sentences: Complete sentences. Empty strings are skipped.
    """
    return " ".join(filter(None, sentences))


def redact_paths(message: str) -> str:
    """Replace each absolute path in `message` with its last component, as reports are shared.

    Args:
        message: Free text, such as the stored `reason` of a failed run.
    """
    return _ABSOLUTE_PATH_PATTERN.sub(_abbreviate_path, message)


def _abbreviate_path(match: re.Match[str]) -> str:
    components = re.split(r"[/\\]", match[0].rstrip("/\\"))
    return f"…/{components[-1]}"


def replace_control_characters(text: str) -> str:
    """Replace control characters, surrogates and noncharacters in `text` with spaces.

    Args:
        text: Text for an XML or TeX file, both of which reject such characters.
    """
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", text)
