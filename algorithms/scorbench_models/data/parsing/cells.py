"""Parsing of a column's cells as ids or numbers.

Columns are factorized first, so that slow string operations run once per distinct value.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from scorbench_models.data.ids import IdVocabulary, to_strings
from scorbench_models.data.parsing.errors import InvalidCellError
from scorbench_models.data.parsing.id_normalization import (
    MISSING_VALUE_PATTERN,
    PADDING_CHARACTERS,
    ROUNDED_ID_HINT,
    ROUNDED_ID_PROBLEM,
    find_rounded_floats,
    has_lost_digits,
    is_integer_vocabulary,
    normalize_id,
)

TOTALS_LABEL_PATTERN = r"(?i)((grand|sub) ?)?(totals?|sum|average|mean):?"
MAX_QUOTED_LENGTH = 80  # Characters of a cell that an error message includes.


def factorize_as_text(column: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """Return the distinct cells as stripped strings, and each row's index into them.

    Args:
        column: Cells of any scalar type. A missing cell becomes an empty string.

    Raises:
        InvalidCellError: If the cells are not scalars.
    """
    distinct_values, codes = _factorize(column)
    texts = pd.Series(to_strings(distinct_values), dtype="string[pyarrow]")
    return texts.str.strip(PADDING_CHARACTERS), codes


def check_cells(
    is_invalid: ArrayLike,
    texts: Sequence[str] | pd.Series,
    codes: np.ndarray,
    problem: str,
    hint: str,
    option_name: str | None = None,
) -> None:
    """Raise `InvalidCellError` for the first row that contains an invalid value.

    Args:
        is_invalid: A mask over `texts`.
        texts: The distinct values of a column.
        codes: Each row's index into `texts`.
        problem: The error's description, in which `{}` is replaced by the invalid value.
        hint: Sentences that name the fix.
        option_name: The `read.NAME` option that `hint` suggests, if any.
    """
    invalid_mask = np.asarray(is_invalid, dtype=bool)
    if invalid_mask.any():
        row_index = int(np.argmax(invalid_mask[codes]))
        quoted_value = repr(texts[codes[row_index]][:MAX_QUOTED_LENGTH])
        raise InvalidCellError(row_index, problem.replace("{}", quoted_value, 1), hint, option_name)


def parse_ids(column: pd.Series, role: str, is_from_file: bool) -> tuple[IdVocabulary, np.ndarray]:
    """Return the id vocabulary in order of first appearance, and each row's index into it.

    Args:
        column: The cells that contain the ids.
        role: "user" or "item", for error messages.
        is_from_file: If true, the vocabulary contains normalized strings, and a trailing row of
            totals is rejected. If false, it contains the first original value of each id.

    Raises:
        InvalidCellError: If an id is missing, has lost digits or labels a row of totals.
    """
    distinct_values, codes = _factorize(column)
    if distinct_values.dtype.kind in "iu":
        return IdVocabulary(to_strings(distinct_values) if is_from_file else distinct_values), codes
    are_strings = distinct_values.inferred_type == "string"
    raw_ids = (distinct_values if are_strings else to_strings(distinct_values)).tolist()
    if are_strings and all(raw_ids) and re.fullmatch("[0-9]+", "".join(raw_ids)):
        return IdVocabulary(raw_ids), codes  # Fast path: ASCII digits are already normalized.

    normalized_ids, is_missing = _normalize_ids(raw_ids)
    missing_count = np.count_nonzero(is_missing[codes]) if is_missing.any() else 0
    check_cells(
        is_missing,
        normalized_ids,
        codes,
        f"the {role} id is missing ({{}})",
        f"read.missing_ids=drop skips such rows ({missing_count:,}).",
        "missing_ids",
    )
    check_cells(
        find_rounded_floats(distinct_values),
        raw_ids,
        codes,
        f"the {role} id {{}} {ROUNDED_ID_PROBLEM}",
        f"{ROUNDED_ID_HINT}.",
    )
    check_cells(
        [has_lost_digits(raw_id) for raw_id in raw_ids],
        raw_ids,
        codes,
        f"the {role} id {{}} has lost digits, probably by rounding in a spreadsheet",
        "Export the ids as text.",
    )
    if is_from_file:
        _check_no_totals_row(normalized_ids, codes)

    merged_codes, vocabulary = pd.factorize(np.array(normalized_ids, dtype=object))
    if len(vocabulary) < len(normalized_ids):
        codes = merged_codes.astype(np.int32)[codes]
        distinct_values = distinct_values[~pd.Index(merged_codes).duplicated()]
    return IdVocabulary(vocabulary if is_from_file else distinct_values), codes


def find_missing_ids(column: pd.Series) -> np.ndarray:
    """Return a mask of the rows whose id is missing.

    Args:
        column: The cells that contain the ids.
    """
    distinct_values, codes = _factorize(column)
    _, is_missing = _normalize_ids(to_strings(distinct_values).tolist())
    return is_missing[codes]


def cast_to_floats(column: pd.Series, dtype: type[np.floating]) -> np.ndarray | None:
    """Cast a column to floats without locale handling, which is the fast path.

    Args:
        column: Numbers or strings.
        dtype: The dtype of the result.

    Returns:
        A new array, or None if any cell is not a finite number in standard notation.
    """
    if column.dtype.kind in "biuf":
        with np.errstate(over="ignore"):
            numbers = column.to_numpy(dtype, copy=True, na_value=np.nan)
        return numbers if np.isfinite(numbers).all() else None
    if column.dtype.kind not in "OU":
        return None
    numbers = np.empty(len(column), dtype=dtype)
    offset = 0
    try:
        for chunk in pa.chunked_array(pa.array(column)).chunks:
            chunk[:10].cast(pa.float64())  # A failing cast is slow, so probe a few cells first.
            chunk_numbers = chunk.cast(pa.float64()).to_numpy()
            if not np.abs(chunk_numbers).max(initial=0) <= np.finfo(dtype).max:
                return None
            numbers[offset : offset + len(chunk_numbers)] = chunk_numbers
            offset += len(chunk_numbers)
    except pa.ArrowException, OverflowError:
        return None
    return numbers


def parse_numbers(
    column: pd.Series, role: str, decimal: str | None, dtype: type[np.floating] = np.float32
) -> np.ndarray:
    """Parse ratings, weights or other finite numbers.

    Args:
        column: Numbers or strings.
        role: The column's role, such as "rating" or "weight".
        decimal: The value of `FrameOptions.decimal`.
        dtype: The dtype of the result.

    Raises:
        InvalidCellError: If a cell is not a finite number, or its decimal separator is ambiguous.
    """
    if column.dtype.kind in "mM":
        problem = f"the {role} is {column.iloc[0]}, a date or duration instead of a number"
        raise InvalidCellError(0, problem)
    if column.dtype.kind in "biuf":
        decimal = "point"
    if role == "weight" and decimal is None:  # Unlike a rating, a count of 1.200 may mean 1200.
        texts, codes = factorize_as_text(column)
        _check_separator_unambiguous(texts, codes, ".")
    if decimal not in ("comma", ","):
        numbers = cast_to_floats(column, dtype)
        if numbers is not None:
            # Adding 0 turns -0.0 into 0.0: only some formats preserve that sign.
            return np.add(numbers, 0, out=numbers)

    texts, codes = factorize_as_text(column)
    distinct_numbers = _parse_localized_numbers(texts, codes, decimal)
    is_invalid = ~(np.abs(distinct_numbers) <= np.finfo(dtype).max)
    hint = "Fix or delete the row."
    option_name = None
    if role == "weight":
        hint += " read.weight=false ignores counts."
        option_name = "weight"
    elif role == "rating" and is_invalid.any():
        invalid_text = texts[codes[np.argmax(is_invalid[codes])]]
        is_blank = re.fullmatch(MISSING_VALUE_PATTERN, invalid_text)
        sentinel = "blank" if is_blank else repr(invalid_text[:MAX_QUOTED_LENGTH])
        hint = f'If it means "not rated", set read.unrated={sentinel}; otherwise, correct the row.'
        option_name = "unrated"
    problem = f"the {role} is {{}}, not a finite number"
    check_cells(is_invalid, texts, codes, problem, hint, option_name)
    return distinct_numbers.astype(dtype)[codes] + 0


def match_values(
    column: pd.Series, values: tuple[float | str, ...], decimal: str | None
) -> np.ndarray:
    """Return a mask of the cells that equal one of `values`.

    Args:
        column: Numbers or strings.
        values: Numbers and strings to match. The string `blank` matches any missing value.
        decimal: The value of `FrameOptions.decimal`.
    """
    texts, codes = factorize_as_text(column)
    if column.dtype.kind in "biuf":
        decimal = "point"
    numbers = _parse_localized_numbers(texts, codes, decimal)
    is_match = np.isin(numbers, [value for value in values if not isinstance(value, str)])
    is_match |= texts.isin([value for value in values if isinstance(value, str)]).to_numpy(bool)
    if "blank" in values:
        is_match |= texts.str.fullmatch(MISSING_VALUE_PATTERN).to_numpy(bool)
    return is_match[codes]


def _factorize(column: pd.Series) -> tuple[pd.Index, np.ndarray]:
    """Return the distinct cells of `column` in order of first appearance, and each row's code.

    Missing cells map to an empty string, which comes last.
    """
    if isinstance(column.dtype, pd.ArrowDtype) and len(column):
        cells = pa.chunked_array(pa.array(column))
        if not cells.null_count and pa.types.is_string(cells.type):
            # Arrow's dictionary encoding needs half the memory of `pd.factorize`.
            chunks = cells.dictionary_encode().chunks
            codes = np.concatenate([chunk.indices.to_numpy() for chunk in chunks])
            return pd.Index(chunks[-1].dictionary.to_pylist(), dtype=object), codes
    try:
        codes, uniques = pd.factorize(column)
    except TypeError, pa.ArrowException:
        raise InvalidCellError(0, f"the {column.name} column has non-scalar values") from None
    distinct_values = pd.Index(np.asarray(uniques))
    if (codes < 0).any():
        codes = codes % (len(distinct_values) + 1)
        distinct_values = distinct_values.astype(object).insert(len(distinct_values), "")
    return distinct_values, codes.astype(np.int32)


def _normalize_ids(raw_ids: list[str]) -> tuple[list[str], np.ndarray]:
    """Return the normalized `raw_ids`, and a mask of those that denote a missing id."""
    has_integer_ids = is_integer_vocabulary(raw_ids)
    normalized_ids = [normalize_id(raw_id, has_integer_ids) for raw_id in raw_ids]
    # "NA" is a valid name among strings, but a missing value among integers.
    if has_integer_ids:
        return normalized_ids, np.array([not text[-1:].isdecimal() for text in normalized_ids])
    return normalized_ids, np.array([not text for text in normalized_ids])


def _check_no_totals_row(normalized_ids: list[str], codes: np.ndarray) -> None:
    last_id = normalized_ids[codes[-1]]
    if re.fullmatch(TOTALS_LABEL_PATTERN, last_id) and np.count_nonzero(codes == codes[-1]) == 1:
        problem = f"{last_id!r} looks like a row of totals"
        raise InvalidCellError(len(codes) - 1, problem, "Delete the row.")


def _parse_localized_numbers(
    texts: pd.Series, codes: np.ndarray, decimal: str | None
) -> np.ndarray:
    """Parse `texts` as numbers with digit grouping or a decimal comma, or else as NaN."""
    literals = texts.str.normalize("NFKC").str.replace("−", "-").str.lower()
    literals = literals.replace({"true": "1", "false": "0"})
    is_space_grouped = literals.str.fullmatch(r"[-+]?[1-9]\d{0,2}([ ']\d{3})+([.,]\d+)?")
    literals = literals.mask(is_space_grouped, literals.str.replace("[ ']", "", regex=True))
    has_decimal_comma = decimal in ("comma", ",")
    if decimal is None:
        _check_separator_unambiguous(literals, codes, ",")
    else:
        group_separator = "." if has_decimal_comma else ","
        is_grouped = literals.str.fullmatch(
            rf"[-+]?[1-9]\d{{0,2}}(\{group_separator}\d{{3}})+([^{group_separator}]\d+)?"
        )
        literals = literals.mask(is_grouped, literals.str.replace(group_separator, "", regex=False))
    if has_decimal_comma or decimal is None:
        literals = literals.str.replace(",", ".", regex=False)
    return pd.to_numeric(literals, errors="coerce").to_numpy(np.float64, na_value=np.nan)


def _check_separator_unambiguous(texts: pd.Series, codes: np.ndarray, separator: str) -> None:
    """Raise `InvalidCellError` if exactly three digits follow every `separator` in `texts`."""
    has_separator = texts.str.contains(separator, regex=False)
    if texts[has_separator].str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}\{separator}\d{{3}}").all():
        check_cells(
            has_separator,
            texts,
            codes,
            f"the {separator!r} in {{}} could be a decimal or a thousands separator",
            "Set read.decimal=comma or read.decimal=point.",
            "decimal",
        )
