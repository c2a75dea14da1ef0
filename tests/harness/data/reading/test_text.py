"""Delimited text: dialect detection, and error messages for invalid or ambiguous files."""

import numpy as np
import pytest

from scorbench.data.reader import read_ratings
from scorbench.data.reading import delimited
from scorbench.data.user_file import UserFile
from scorbench_models import InputError

EXPECTED_TRIPLES = [("7", "x", 4.5), ("007", "y", 0.0), ("7", "y", 2.0), ("b", "z", 3.0)]
BODY = "7,x,4.5\n007,y,0\n7,y,2\nb,z,3\n"
HEADER = "user,item,rating\n"
LONG_BODY = "".join(f"{index % 50},{index // 50},{index % 5 + 1}\n" for index in range(500))


def format_lines(template, text=BODY):
    return "".join(template.format(*line.split(",")) + "\n" for line in text.splitlines())


EQUIVALENT_FILES = {
    "crlf": (HEADER + BODY).replace("\n", "\r\n"),
    "cr": (HEADER + BODY).replace("\n", "\r"),
    "bom": "\ufeff" + HEADER + BODY,
    "bom without a header": "\ufeff" + BODY,
    "no trailing newline": HEADER + BODY.strip(),
    "blank lines": "\n\n" + (HEADER + BODY).replace("\n", "\n\n"),
    "lines of spaces": (HEADER + BODY).replace("\n", "\n  \n"),
    "rows of separators": (HEADER + BODY).replace("\n", "\n,,\n"),
    "title": "Café ratings\n\n" + HEADER + BODY,
    "title with the roles in it": "user item rating export\n" + HEADER + BODY,
    "title without a header": "My ratings of 2024\n" + BODY,
    "title padded by a spreadsheet": "My ratings,,\n,,\n" + HEADER + BODY,
    "export details": "Exported,2024-01-31\nRows,4,all\n" + HEADER + BODY,
    "comments": "# made by me, on Monday, at noon\n# version 2\n" + BODY,
    "header in a comment": ("# " + HEADER + BODY).replace(",", " "),
    "separator line": "sep=;\n" + (HEADER + BODY).replace(",", ";"),
    "decimal commas": (HEADER + BODY).replace(",", ";").replace(".", ","),
    "decimal commas and tabs": BODY.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": HEADER + BODY.replace("4.5", '"4,5"'),
    "trailing separators": format_lines("{},{},{},", HEADER + BODY),
    "trailing separators in the data": HEADER + format_lines("{},{},{},"),
    "trailing separator in the header": "user,item,rating,\n" + BODY,
    "aligned": format_lines(" {:>5} {:>5} {:>8} ", HEADER + BODY),
    "movielens names": "userId,movieId,rating\n" + BODY,
    "capitals and spaces": "User ID ,ISBN, Book-Rating\n" + BODY,
    "recbole names": ("user_id:token,item_id:token,rating:float\n" + BODY).replace(",", "\t"),
    "reversed columns": format_lines("{2},{1},{0}", HEADER + BODY),
    "an index column": ",user,item,rating\n" + format_lines("9,{},{},{}"),
    "an extra column": "user,note,item,rating\n" + format_lines('{},"a, b; c; 4",{},{}'),
    "an extra column of lists": "user,item,rating,tags\n" + format_lines("{},{},{},1;2;3"),
    "an extra column without a header": format_lines("{},{},{},very good"),
    "a review of two lines": "user,item,rating,review\n" + format_lines('{},{},{},"so\nso"'),
    "trailing separators on some rows": HEADER + BODY.replace("0\n", "0,\n").replace("3", "3,,"),
    "row names from R": '"user" "item" "rating"\n'
    + "".join(f'"{index}" {row.replace(",", " ")}\n' for index, row in enumerate(BODY.split(), 1)),
    "quotes after backslashes": "user,item,rating,note\n" + format_lines('{},{},{},"a \\"b\\", c"'),
    "a backslash before a closing quote": "user,item,rating,path\n"
    + format_lines('{},{},{},"C:\\"'),
    "spaces, and commas in quotes": format_lines('{}  {}  {}  "good, 5 of 5"'),
    "spaces, and decimal commas": "7 x 4,5 9\n007 y 0,0 9\n7 y 2,0 9\nb z 3,0 9\n",
    "spaces, and a quote inside a word": format_lines('{}  {}  {}  12"'),
    "colons inside": format_lines("{}::{}::{}::2024-01-31 10:00:00"),
}
# The file content, the expected error message, and the options that resolve the ambiguity.
AMBIGUOUS_FILES = [
    (
        "who,what,much\n" + BODY,
        "'who', 'what', 'much'.*read.user=",
        {"user": "who", "item": 2, "rating": "Much"},
    ),
    ("user,thing,rating\n" + BODY, "as the item.*'thing'.*read.item=", {"item": "thing"}),
    (
        "user,item,rating,score\n" + format_lines("{},{},{},1"),
        "'rating' and 'score'.*read.rating=",
        {"rating": "rating"},
    ),
    (
        "user,user,item,rating\n" + format_lines("c,{},{},{}"),
        "'user' and 'user'.*read.user=",
        {"user": 2},
    ),
    (
        "0,1,2\n" + BODY,
        "numbered columns.*read.header",
        {"header": True, "user": 1, "item": 2, "rating": 3},
    ),
    ("Rows,all,4\n" + HEADER + BODY, "parses as a rating row.*skip_lines=1", {"skip_lines": 1}),
    ("Exported,today\n" + BODY, "line 1.*read.skip_lines", {"skip_lines": 1}),
    (
        format_lines("{},{},1500000000,{}"),
        "may not be the ratings.*read.rating",
        {"rating": 4},
    ),
    (format_lines("{},{},500,{}"), "rating column is ambiguous.*read.rating=3", {"rating": 4}),
    (format_lines("{},{},500,900,{}"), "may not be the ratings", {"rating": 5}),
    (format_lines("{},{},2,{},0"), "5 columns and no header.*=3 or read.rating=4", {"rating": 4}),
    (format_lines("{},{},play,{}"), "may not be the ratings.*Set read.rating=4,", {"rating": 4}),
    (
        "user,item,rating\n"
        + "".join(f"r{index},{row}\n" for index, row in enumerate(BODY.split())),
        "3 names.*read.skip_lines=1.*row names",
        {"skip_lines": 1, "user": 2, "item": 3, "rating": 4},
    ),
    ("user,item,Bewertung\n" + BODY, "'Bewertung' may contain ratings.*rating=3", {"rating": 3}),
    (HEADER + BODY + "c,x,NA\nc,y,\n", "line 6.*read.unrated=blank", {"unrated": "blank"}),
    (HEADER + BODY + "c,x,?\nc,y,-1.0\n", r"read.unrated='\?'", {"unrated": ["?", -1]}),
    (HEADER + BODY + ",x,1\nc,,2\n", "read.missing_ids=drop", {"missing_ids": "drop"}),
    (format_lines("{},{},{},1,2,3,4,5,6"), "9 columns and no header", {"rating": 3}),
    (BODY.replace(",", "~"), "no columns for user and item.*read.separator", {"separator": "~"}),
    (BODY.replace(",", "<=>"), "read.separator", {"separator": "<=>"}),
    ((HEADER + BODY).encode("utf-16"), "read.encoding=utf-16", {"encoding": "utf-16"}),
    (("Café\n" + BODY).encode("cp1252"), "read.encoding=cp1252", {"encoding": "cp1252"}),
    (
        'user\titem\trating\tnote\n7\tx\t4.5\t"so\n007\ty\t0\tno\n7\ty\t2\t12"\nb\tz\t3\tok\n',
        "line 2: a quote is not closed.*read.quotes=false",
        {"quotes": False},
    ),
]
INVALID_ROWS = [
    ("c,x,", "the rating is ''"),
    ("c,x,good", "the rating is 'good'"),
    ("c,x,NaN", "the rating is 'NaN'"),
    ("c,x,inf", "the rating is 'inf'"),
    ("c,x,1e99", "the rating is '1e99'"),
    ("c,x,4/5", "the rating is '4/5'"),
    ("c,x", r"3 fields are expected, but the row has 2: \['c', 'x'\]"),
    ("c,x,4,5", "3 fields are expected, but the row has 4"),
    (",x,4", "the user id is missing"),
]


@pytest.mark.parametrize("separator", [",", "\t", "::", " ", ";", "|", ", ", " ; ", "   ", " \t"])
@pytest.mark.parametrize("header", ["", HEADER])
@pytest.mark.parametrize("field_template", ["{}", '"{}"'])
def test_read_ratings_detects_separator_and_quotes(
    write_file, to_triples, separator, header, field_template
):
    text = format_lines(separator.join([field_template] * 3), header + BODY)
    assert to_triples(read_ratings(write_file(text))) == EXPECTED_TRIPLES


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_read_ratings_reads_same_ratings_from_equivalent_files(write_file, to_triples, name):
    assert to_triples(read_ratings(write_file(EQUIVALENT_FILES[name]))) == EXPECTED_TRIPLES


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_read_ratings_collapses_whitespace_across_blocks(write_file, to_triples, line_end):
    rng = np.random.default_rng(0)
    rows = [(f"é{index % 300}", f"{index // 300}", index % 5 + 1) for index in range(40_000)]
    gaps = rng.choice([" ", "\t", "   ", " \t "], (len(rows), 2))
    paddings = rng.choice(["", " ", "\t  ", f" {line_end} {line_end}"], (len(rows), 2))
    lines = [
        f"{prefix}{user}{first_gap}{item}{second_gap}{rating}{suffix}"
        for (user, item, rating), (first_gap, second_gap), (prefix, suffix) in zip(
            rows, gaps, paddings, strict=True
        )
    ]
    assert (
        to_triples(read_ratings(write_file(line_end.join(["user  item  rating", *lines])))) == rows
    )


def test_read_ratings_preserves_whitespace_inside_quotes(write_file):
    ratings = read_ratings(write_file(LONG_BODY.replace(",", "  ") + '"a  b"  3  4\n'))
    assert ratings.user_ids.text[-1] == "a  b"


@pytest.mark.parametrize(
    ("row", "message"),
    [(" c  x  good ", "the rating is 'good'"), ("c  x ", "3 fields"), ("c  x\t1  2", "3 fields")],
)
def test_read_ratings_reports_line_of_invalid_row_in_padded_text(write_file, row, message):
    with pytest.raises(InputError, match=f"line 502: {message}"):
        read_ratings(write_file(LONG_BODY.replace(",", "  ") + f"  \n{row}\n"))


def test_load_notes_describe_inferred_layout(write_file):
    path = write_file("Export\nRating;movieId;title;userId\n1;x;Up;a\n5;y;It;a\n2;x;Up;a\n")
    dataset = UserFile(label="mine", path=path).load()
    assert dataset.notes == (
        f"{path}: semicolon-separated; user = 'userId', item = 'movieId', rating = 'Rating', "
        "title = 'title'; lines skipped above the table: 1",
        "2 ratings by 1 users of 2 items, on the scale 2..5 (inferred)",
        "Repeats of a user-item pair: 1; kept each pair's latest rating, by file order",
    )
    assert dataset.titles == {"x": "Up", "y": "It"}


@pytest.mark.parametrize(("text", "message", "options"), AMBIGUOUS_FILES)
def test_read_ratings_rejects_ambiguous_file_until_suggested_options_are_set(
    write_file, to_triples, text, message, options
):
    with pytest.raises(InputError, match=message):
        read_ratings(write_file(text))
    assert to_triples(read_ratings(write_file(text), **options)) == EXPECTED_TRIPLES


@pytest.mark.parametrize(("row", "message"), INVALID_ROWS)
@pytest.mark.parametrize("separator", [",", "::"])
@pytest.mark.parametrize(
    ("preamble", "line_number"),
    [(HEADER + "a,x,1\n", 3), ("a,x,1\n\n", 3), (f"Title\n{HEADER}\n,,\n{LONG_BODY}", 505)],
    ids=["header", "no header", "after sampled rows"],
)
def test_read_ratings_reports_file_line_and_value_of_invalid_row(
    write_file, row, message, separator, preamble, line_number
):
    path = write_file(f"{preamble}{row}\n{BODY}".replace(",", separator))
    with pytest.raises(InputError, match=f"ratings.csv, line {line_number}: {message}"):
        read_ratings(path)


@pytest.mark.parametrize("first_row", ["a,x,bad", "a,x,", "1,2,bad", "a,x", "17"])
def test_read_ratings_rejects_invalid_first_row_without_header(write_file, first_row):
    with pytest.raises(InputError, match="line 1"):
        read_ratings(write_file(f"{first_row}\n{BODY}"))


def test_read_ratings_reports_invalid_first_row_after_header(write_file):
    with pytest.raises(InputError, match="line 2: the rating is 'bad'"):
        read_ratings(write_file(f"{HEADER}a,x,bad\n{BODY}"))
    with pytest.raises(InputError, match="line 2: the rating is 'bad'"):
        read_ratings(write_file(f"who,what,much\na,x,bad\n{BODY}"), user=1, item=2, rating=3)


def test_read_ratings_rejects_repeated_header(write_file):
    with pytest.raises(InputError, match="line 6: the rating is 'rating'"):
        read_ratings(write_file((HEADER + BODY) * 2))


def test_read_ratings_does_not_split_double_colon_file_on_single_colons(write_file):
    with pytest.raises(InputError, match="line 501: 3 fields"):
        read_ratings(write_file(LONG_BODY.replace(",", "::") + "a:b:c::3\n"))


def test_read_ratings_rejects_unclosed_quote_after_sampled_rows(write_file):
    body = format_lines("{},{},{},ok", LONG_BODY)
    with pytest.raises(InputError, match="line 501: a quote is not closed"):
        read_ratings(write_file(body + 'a,x,1,"so\nb,x,2,ok\n'))


def test_read_ratings_strips_space_before_quote_after_sampled_rows(write_file):
    ratings = read_ratings(write_file(LONG_BODY + 'a, "3", 4\n'))
    assert ratings.n_items == 10


def test_read_ratings_suggests_encoding_for_invalid_bytes_after_sampled_rows(write_file):
    text = "".join(f"{index},x,{index % 5}\n" for index in range(5000)) + "é,x,1\n"
    with pytest.raises(InputError, match=r"read\.encoding"):
        read_ratings(write_file(text.encode("cp1252")))


def test_read_ratings_rejects_unquoted_decimal_commas(write_file):
    with pytest.raises(InputError, match="decimal comma"):
        read_ratings(write_file("a,x,3,5\nb,x,4,0\nb,y,1,5\n"))


def test_read_ratings_rejects_totals_row(write_file):
    with pytest.raises(InputError, match="line 6: 'Total' looks like a row of totals"):
        read_ratings(write_file(HEADER + BODY + "Total,4,9.5\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\ufeff\n \n", "is empty"),
        (HEADER, "only a header"),
        (HEADER + ",,\n", "only a header"),
        ("a,x,1\nb,y,1\n", "nothing to predict"),
        ("101:\n7,4,2020-01-31\n8,3,2020-01-31\n102:\n7,1,2020-01-31\n", "Netflix Prize format"),
        ("a\nb\n", "no columns for user and item"),
        ('[{"user": 1, "item": 2, "rating": 3}]\n', "is JSON"),
        ("x" * 2**21, "is not a table"),
        (",".join(["1"] * 20_000), "limit is 10,000"),
    ],
    ids=lambda value: value[:20],
)
def test_read_ratings_rejects_file_without_usable_ratings(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_ratings(write_file(text))


def test_read_ratings_counts_quoted_newlines_in_line_numbers(write_file):
    text = 'user,item,rating,review\r\na,x,1,"so\r\n\r\nso"\r\n\r\nb,x,2,ok,\r\nc,x,bad,ok\r\n'
    with pytest.raises(InputError, match="line 7: the rating is 'bad'"):
        read_ratings(write_file(text))


def test_read_ratings_unescapes_quotes_in_ids(write_file):
    text = '"user";"item";"rating"\n"1";"\\"a\\"";"5"\n"1";"a\\"";"4"\n"1";"a";"3"\n'
    assert list(read_ratings(write_file(text)).item_ids.text) == ['"a"', 'a"', "a"]


@pytest.mark.parametrize("field_template", ["{}", '"{}"'])
def test_read_ratings_returns_same_rows_and_errors_with_small_block_size(
    write_file, to_triples, monkeypatch, field_template
):
    text = format_lines(",".join([field_template] * 3), LONG_BODY)
    expected = to_triples(read_ratings(write_file(text)))
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 1000)
    assert to_triples(read_ratings(write_file(text))) == expected
    assert to_triples(read_ratings(write_file(text + " \nc,x,1,\n"))) == [*expected, ("c", "x", 1)]
    for row, message in [("c,x", "3 fields"), ("c,x,bad", "the rating is 'bad'")]:
        with pytest.raises(InputError, match=f"line 502: {message}"):
            read_ratings(write_file(f"{text}\n{row}\n{text}"))
    with pytest.raises(InputError, match="a quote is not closed"):
        read_ratings(write_file(f'{text}c,x,"1\n{LONG_BODY}'))
