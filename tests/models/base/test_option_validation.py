import pickle

import numpy as np
import pytest

from scorbench_models import InputError
from scorbench_models.base.option_validation import (
    InvalidOptionError,
    is_finite_number,
    validate_boolean,
    validate_choice,
    validate_integer,
    validate_option_names,
)


@pytest.mark.parametrize("value", [1, 4096, np.int64(7)])
def test_validate_integer_accepts_value_within_inclusive_bounds(value):
    validate_integer("cores", value, minimum=1, maximum=4096)


@pytest.mark.parametrize("value", [0, 4097, 2.0, "2", True, None])
def test_validate_integer_rejects_invalid_value_with_bounds_in_message(value):
    with pytest.raises(InvalidOptionError) as raised:
        validate_integer("cores", value, minimum=1, maximum=4096)
    expected = f"cores must be an integer, at least 1, at most 4,096, not {value!r}."
    assert str(raised.value) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [(2.5, True), (10**400, True), (np.nan, False), (-np.inf, False), (True, False), ("1", False)],
    ids=["float", "huge integer", "NaN", "infinity", "boolean", "string"],
)
def test_is_finite_number_accepts_only_finite_reals(value, expected):
    assert is_finite_number(value) is expected


def test_validate_boolean_rejects_integer():
    with pytest.raises(InvalidOptionError, match="rerun must be true or false, not 1"):
        validate_boolean("rerun", 1)


def test_validate_choice_rejects_unknown_value_and_lists_choices():
    with pytest.raises(InvalidOptionError, match="loss must be one of l1, l2, not 'l3'"):
        validate_choice("loss", "l3", ["l1", "l2"])


def test_validate_option_names_suggests_closest_name():
    with pytest.raises(InputError, match=r"Unknown option 'scael'\. Did you mean scale"):
        validate_option_names("option", ["user", "scael"], ["user", "scale"])


def test_invalid_option_error_keeps_fields_when_pickled():
    error = pickle.loads(pickle.dumps(InvalidOptionError("seed", "an integer", "x")))
    assert (error.option_name, error.expected, error.value) == ("seed", "an integer", "x")
    assert str(error) == "seed must be an integer, not 'x'."
