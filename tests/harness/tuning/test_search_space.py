import pytest

from scorbench.tuning.search_space import is_at_bound


@pytest.mark.parametrize(
    ("value", "grid_values", "expected"),
    [
        (0.2, [None, 0.1, 0.2], True),
        (None, [None, 0.1, 0.2], False),
        (5, ["auto", 5], False),
        (True, [True, False], False),
    ],
)
def test_is_at_bound_ignores_non_numeric_grid_values(value, grid_values, expected):
    assert is_at_bound(value, grid_values) == expected
