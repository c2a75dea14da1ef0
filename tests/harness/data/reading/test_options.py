"""Validation of read options."""

import pytest

from scorbench.data.reader import read_ratings
from scorbench_models import InputError

CSV_BODY = "7,x,4.5\n007,y,0\n7,y,2\nb,z,3\n"
CSV_HEADER = "user,item,rating\n"


@pytest.mark.parametrize(
    "options",
    [
        {"scale": [5, 1]},
        {"scale": 5},
        {"user": 0},
        {"user": 9},
        {"user": "nobody"},
        {"item": 1, "user": 1},
        {"repeats": "first"},
        {"encoding": "utf-9"},
        {"decimal": "dot"},
        {"header": "yes"},
        {"skip_lines": -1},
        {"scale": [0, float("inf")]},
        {"scale": [1, 5], "rating": False},
        {"weight": 3, "rating": 3},
        {"unrated": True},
        {"returns": "keep"},
        {"rating": True},
    ],
    ids=str,
)
def test_read_ratings_rejects_invalid_option_value(write_file, options):
    with pytest.raises(InputError, match=f"read.{next(iter(options))}"):
        read_ratings(write_file(CSV_HEADER + CSV_BODY), **options)


def test_read_ratings_suggests_closest_option_name(write_file):
    with pytest.raises(InputError, match="Did you mean separator"):
        read_ratings(write_file(CSV_BODY), seperator=",")
