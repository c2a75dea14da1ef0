"""Adjacency lists."""

import pytest

from scorbench.data.reader import read_ratings
from scorbench_models import InputError

ITEMS_BY_USER = {
    "0": ["1", "18", "5"],
    "1": ["4", "2"],
    "2": ["0", "9", "1", "007"],
    "3": ["7"],
    "4": [],
}


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize("line_end", ["\n", " \r\n"])
def test_read_ratings_reads_adjacency_lists_with_hint(
    write_file, read_with_hint, to_triples, separator, line_end
):
    path = write_file(
        "".join(separator.join([user, *items]) + line_end for user, items in ITEMS_BY_USER.items())
    )
    ratings = read_with_hint(path, r"read\.adjacency=true")
    expected = [(user, item, 1) for user, items in ITEMS_BY_USER.items() for item in items]
    assert (ratings.rated, to_triples(ratings)) == (False, expected)


def test_read_ratings_accepts_adjacency_list_beyond_column_limit(write_file):
    path = write_file("user items\n7 " + " ".join(map(str, range(20_000))))
    assert len(read_ratings(path, adjacency=True, header=True)) == 20_000


@pytest.mark.parametrize(
    ("text", "message"), [("1 2 3\n\n2 4 NULL\n", "line 3: the item id"), ("1\n2\n", "no line")]
)
def test_read_ratings_rejects_invalid_adjacency_lists(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_ratings(write_file(text), adjacency=True)
