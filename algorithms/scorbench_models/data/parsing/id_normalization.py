"""Normalization of ids, so that formatting artifacts do not create distinct ids.

Padding, Unicode normal forms and float formatting are normalized. Leading zeros are significant:
`7` and `007` are distinct ids.
"""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

import numpy as np
import pandas as pd

PADDING_CHARACTERS = " \t\r\n\0\xa0\u3000\ufeff"
MISSING_VALUE_PATTERN = r"(?i)|na|n/a|nan|nat|null|none|<na>|\\n|#[a-z/0]+[!?]?"
GROUPED_DIGITS_PATTERN = "[1-9][0-9]{0,2}([,' \xa0\u202f][0-9]{3})+"
SCIENTIFIC_NOTATION = re.compile(r"[0-9](\.[0-9]+)?[eE]\+0?[0-9][0-9]?")
LONG_FLOAT = re.compile(r"[0-9]{16,}\.0+")
# Three zero decimals do not match, because 1.000 may mean one thousand.
INTEGER_LITERAL = re.compile(
    rf"-?[0-9]+([.,](00?|0000+))?|{GROUPED_DIGITS_PATTERN}|{SCIENTIFIC_NOTATION.pattern}"
)
FLOAT64_INTEGER_LIMIT = 2**53  # At or above this value, one float64 represents several integers.
MAX_INTEGER_ID = 2.0**128  # The range of a UUID. A larger float was never an integer id.
ROUNDED_ID_PROBLEM = "is a float, and has lost digits"
ROUNDED_ID_HINT = "Store the ids as integers or strings in their source"
ROUNDED_ID_MESSAGE = f"{ROUNDED_ID_PROBLEM}. {ROUNDED_ID_HINT}"


def normalize_id(text: str, has_integer_ids: bool = False) -> str:
    """Return the canonical form of an id.

    Args:
        text: The id as a string.
        has_integer_ids: Whether the id belongs to a vocabulary of integers. If so, digit grouping
            and zero decimals are removed.
    """
    text = text.strip(PADDING_CHARACTERS)
    if not text.isascii():
        normal_form: Literal["NFKC", "NFC"] = "NFKC" if text.isdecimal() else "NFC"
        text = unicodedata.normalize(normal_form, text.replace("\xa0", " "))
    if text.isdecimal():
        return text
    if "+" in text and SCIENTIFIC_NOTATION.fullmatch(text):
        return f"{Decimal(text).normalize():f}"
    if has_integer_ids and re.fullmatch(GROUPED_DIGITS_PATTERN, text):
        return re.sub(r"\D", "", text)
    if has_integer_ids and INTEGER_LITERAL.fullmatch(text):
        return re.sub(r"[.,]0+$", "", text)
    return text


def is_integer_vocabulary(id_texts: Iterable[str]) -> bool:
    """Return whether at least one id is an integer and all others are integers or missing.

    Args:
        id_texts: The distinct ids as strings.
    """
    has_integer = False
    for text in id_texts:
        if text.isdecimal() or INTEGER_LITERAL.fullmatch(normalize_id(text)):
            has_integer = True
        elif not re.fullmatch(MISSING_VALUE_PATTERN, normalize_id(text)):
            return False
    return has_integer


def has_lost_digits(text: str) -> bool:
    """Return whether an id was rounded when it was formatted as a float.

    Excel rounds numbers of twelve or more digits. R's `1e+05` is exact.

    Args:
        text: The id as a string.
    """
    if "+" not in text and "." not in text:
        return False
    text = text.strip(PADDING_CHARACTERS)
    if LONG_FLOAT.fullmatch(text):
        return Decimal(text) >= FLOAT64_INTEGER_LIMIT
    if not SCIENTIFIC_NOTATION.fullmatch(text):
        return False
    number = Decimal(text)
    is_rounded = number.adjusted() >= 11 and len(number.as_tuple().digits) <= number.adjusted()
    return is_rounded or number >= FLOAT64_INTEGER_LIMIT


def find_rounded_floats(ids: pd.Index) -> np.ndarray:
    """Return a mask of the ids that are floats too large to distinguish adjacent integers.

    Args:
        ids: Ids of any dtype.
    """
    if ids.dtype.kind == "f":
        float_ids = ids.to_numpy()
    elif ids.dtype == object and ids.inferred_type != "string":
        float_ids = np.array([value if isinstance(value, float) else 0.0 for value in ids])
    else:
        return np.zeros(len(ids), dtype=bool)
    magnitudes = np.abs(float_ids, dtype=np.float64)
    integer_limit = 2.0 ** (np.finfo(float_ids.dtype).nmant + 1)
    return (magnitudes >= integer_limit) & (magnitudes < MAX_INTEGER_ID)
