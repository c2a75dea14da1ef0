"""Parsing of ids and ratings in text files."""

import numpy as np
import pytest

from scorbench.data.reader import read_ratings
from scorbench_models import InputError

HEADER = "user,item,rating\n"


def test_read_ratings_requires_decimal_option_for_ambiguous_comma(write_file):
    path = write_file("a;x;1,234\nb;x;2\n")
    with pytest.raises(InputError, match=r"line 1.*'1,234'.*read\.decimal"):
        read_ratings(path)
    assert read_ratings(path, decimal="comma").values[0] == np.float32(1.234)
    assert read_ratings(path, decimal="point").values[0] == 1234
    assert read_ratings(write_file("a;x;1.234,5\nb;x;1.000\n"), decimal="comma").scale == (
        1000,
        1234.5,
    )


@pytest.mark.parametrize(
    ("raw_ids", "expected_ids"),
    [
        (["7", "007", "0", "00"], ["7", "007", "0", "00"]),
        (["7", "+7", "0x7", "-7"], ["7", "+7", "0x7", "-7"]),
        (["9007199254740993", "9007199254740992"], ["9007199254740993", "9007199254740992"]),
        (["NA", "null", "Bo"], ["NA", "null", "Bo"]),
        (["1.0", "1.10", "1.1", "1"], ["1.0", "1.10", "1.1", "1"]),
        (["1", "1.000"], ["1", "1.000"]),
        (["12e4", "120000"], ["12e4", "120000"]),
        (["12.0", "12", "3.0"], ["12", "3"]),
        (["1e+05", "100000", "1.960000000000000000e+02"], ["100000", "196"]),
        (["1,200", "1200", "5"], ["1200", "5"]),
        (["Zoë B", "Zoe\u0308 B", " Zoë\xa0B "], ["Zoë B"]),
    ],
)
def test_read_ratings_normalizes_ids_as_strings(write_file, raw_ids, expected_ids):
    rows = "".join(f"{user}\ti{index}\t{index}\n" for index, user in enumerate(raw_ids))
    assert (
        list(read_ratings(write_file("user\titem\trating\n" + rows)).user_ids.text) == expected_ids
    )


def test_get_indices_matches_numbers_to_string_ids(write_file):
    ratings = read_ratings(write_file("12,5,1\n13,5,2\n"))
    assert list(ratings.user_ids.get_indices([12, "12", 13.0, "012"])) == [0, 0, 1, -1]


@pytest.mark.parametrize(("cell", "message"), [("NULL", "is missing"), ("9.78E+12", "lost digits")])
def test_read_ratings_rejects_missing_and_rounded_ids(write_file, cell, message):
    with pytest.raises(InputError, match=f"line 3: the item id.*{message}"):
        read_ratings(write_file(f"{HEADER}1,2,3\n1,{cell},4\n"))


@pytest.mark.parametrize("scale", [(0, 1), (0, 10), (0.5, 4), (-10, 10), (0, 100)])
def test_read_ratings_infers_scale_from_range(write_file, scale):
    assert read_ratings(write_file("a,x,{}\nb,x,{}\n".format(*scale))).scale == scale


def test_read_ratings_rejects_rating_above_declared_scale(write_file):
    with pytest.raises(InputError, match=r"1\.\.5, but the ratings range from 2 to 1500"):
        read_ratings(write_file("a,x,2\nb,x,1500\n"), scale=[1, 5])


def test_read_ratings_parses_matlab_scientific_notation(write_file, to_triples):
    rows = [(32, 122, 3, 4, 0, 1.5e9), (5, 112, 5, 2, 5, 1.6e9)]
    text = "".join(
        "".join(f"  {value:.7e}".replace("e+", "e+0") for value in row) + "\n" for row in rows
    )
    ratings = read_ratings(write_file(text), rating=4)
    assert to_triples(ratings) == [("32", "122", 4), ("5", "112", 2)]
    assert ratings.timestamps is None
