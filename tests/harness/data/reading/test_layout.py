"""Layouts other than user, item, rating and timestamp columns under a header."""

import numpy as np
import pandas as pd
import pytest

from scorbench.data.reader import read_ratings
from scorbench.data.user_file import UserFile
from scorbench_models import InputError

POSITIONS_HINT = r"read\.user=\d read\.item=\d read\.timestamp=\d read\.rating=false"
UNIX_SECONDS = 1709251200 + 3600 * np.arange(40)
DATES = pd.to_datetime(UNIX_SECONDS, unit="s")
EXPECTED_TRIPLES = [(str(row // 4), str(310000000 + row % 7), 1) for row in range(40)]


def create_small_frame():
    row_indices = np.arange(40)
    return pd.DataFrame(
        {"user": row_indices // 4, "item": 100 + row_indices % 7, "rating": row_indices % 5 + 1}
    )


@pytest.mark.parametrize(
    "row_format",
    [
        "{user},{time},{item},0",
        "{user},{time},{item}",
        "{time},{user},{item}",
        "{user},{time},30.2{item},{item}",
    ],
)
@pytest.mark.parametrize(
    "timestamps",
    [
        DATES.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
        DATES.strftime("%d.%m.%Y %H:%M"),
        UNIX_SECONDS * 1000,
    ],
    ids=["iso", "day first", "unix"],
)
def test_read_ratings_does_not_read_timestamps_as_ids(
    write_file, read_with_hint, to_triples, row_format, timestamps
):
    rows = zip(EXPECTED_TRIPLES, timestamps, strict=True)
    lines = [row_format.format(user=user, item=item, time=time) for (user, item, _), time in rows]
    path = write_file("\n".join(lines))
    ratings = read_with_hint(path, POSITIONS_HINT)
    assert to_triples(ratings) == EXPECTED_TRIPLES
    np.testing.assert_array_equal(ratings.timestamps, UNIX_SECONDS)
    with pytest.raises(InputError, match="looks like timestamps"):
        read_ratings(path, rating=False)


def test_read_ratings_uses_skipped_date_column_as_timestamp(write_file):
    path = write_file("1,2024-03-01,310000001,0\n2,2024-03-02,310000002,0\n")
    assert read_ratings(path, item=3, rating=False).timestamps[0] == UNIX_SECONDS[0]


def test_read_ratings_accepts_dates_as_ids_with_explicit_position(write_file, read_with_hint):
    assert read_with_hint(write_file("1,2024-03-01\n2,2024-03-02\n"), r"read\.item=2").n_items == 2


@pytest.mark.parametrize("item_format", ["0-19-85266{}-6", "140003271{}"])
def test_read_ratings_does_not_detect_isbns_as_timestamps(write_file, item_format):
    text = "".join(f"{row},{item_format.format(row)},{row % 5 + 1}\n" for row in range(10))
    assert read_ratings(write_file(text)).n_items == 10


@pytest.mark.parametrize(
    "frame",
    [
        create_small_frame(),
        create_small_frame()[["user", "item"]],
        create_small_frame()[::3],
        create_small_frame().sample(frac=1, random_state=0),
        create_small_frame().assign(timestamp=[np.nan, *UNIX_SECONDS[1:]]),
    ],
    ids=["whole", "pairs", "filtered", "shuffled", "first timestamp missing"],
)
def test_read_ratings_skips_unnamed_row_index(write_file, to_triples, frame):
    expected = to_triples(read_ratings(write_file(frame.to_csv(index=False))))
    assert to_triples(read_ratings(write_file(frame.to_csv(index_label=False)))) == expected


def test_read_ratings_suggests_positions_for_ambiguous_row_index(write_file, to_triples):
    frame = create_small_frame()[["item", "user"]][::3]
    path = write_file(frame.to_csv(index_label=False))
    with pytest.raises(InputError, match=r"lines=1.*user=3 read\.item=2 if.*read\.rating=false"):
        read_ratings(path)
    ratings = read_ratings(path, skip_lines=1, user=3, item=2, rating=False)
    assert to_triples(ratings) == to_triples(read_ratings(write_file(frame.to_csv(index=False))))


def test_read_ratings_rejects_unnamed_last_column(write_file):
    rows = "".join(f"{3 * row},{100 + row},{row % 5 + 1},{UNIX_SECONDS[row]}\n" for row in range(9))
    with pytest.raises(InputError, match="3 names, but the rows have 4"):
        read_ratings(write_file(f"user,item,rating\n{rows}"))


def test_read_ratings_requires_rating_option_for_ratings_in_fourth_column(write_file):
    path = write_file(
        "".join(f"u{index},i{index},{index % 7},{index % 5 + 1}\n" for index in range(50))
    )
    with pytest.raises(InputError, match=r"read\.rating=3 or read\.rating=4"):
        read_ratings(path)
    assert read_ratings(path, rating=4).scale == (1, 5)


def test_load_note_includes_example_ids_without_header(write_file):
    note = UserFile(label="mine", path=write_file("B001,A77,4\nB002,A77,2\n")).load().notes[0]
    assert "user = column 1 (such as 'B001'), item = column 2 (such as 'A77')" in note


@pytest.mark.parametrize("corner_cell", ["user", "userId", ""])
def test_read_ratings_reads_matrix_with_matrix_option(write_file, to_triples, corner_cell):
    path = write_file(f"{corner_cell},11,12,13\na,1,,3\nb,NA,5,0\n")
    with pytest.raises(InputError, match=r"read\.matrix=true"):
        read_ratings(path)
    expected = [("a", "11", 1), ("a", "13", 3), ("b", "12", 5)]
    assert to_triples(read_ratings(path, matrix=True, unrated=0)) == expected


def test_read_ratings_transposes_item_rows_and_rejects_invalid_matrices(write_file, to_triples):
    with pytest.raises(InputError, match=r"read\.matrix=true"):
        read_ratings(write_file("user,Up,It,Heat\na,1,2,3\n"))
    path = write_file("movieId,a,b\nUp,1,\nIt,2,3\n")
    expected = [("a", "Up", 1), ("a", "It", 2), ("b", "It", 3)]
    assert to_triples(read_ratings(path, matrix=True)) == expected
    with pytest.raises(InputError, match="line 3, column 2: the rating is 'x'"):
        read_ratings(write_file("user,a,b\n1,1,2\n2,x,3\n"), matrix=True)
    with pytest.raises(InputError, match="is not a matrix"):
        read_ratings(write_file("1\n2\n3,4\n"), matrix=True, header=False, separator="comma")
