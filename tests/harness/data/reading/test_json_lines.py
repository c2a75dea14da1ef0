"""JSON lines files."""

import pytest

from scorbench.data.reader import read_ratings
from scorbench_models import InputError


@pytest.mark.parametrize(
    ("line", "message"),
    [('{"user": 2, "item": 1}', "line 3: the rating is ''"), ('{"user": 2', "line 3 is not one")],
)
def test_read_ratings_rejects_invalid_json_lines(write_file, line, message):
    with pytest.raises(InputError, match=message):
        read_ratings(write_file('{"user": 1, "item": 1, "rating": 4}\n\n' + line))
