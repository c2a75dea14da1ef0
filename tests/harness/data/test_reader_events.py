"""Event logs in which only some rows are interactions."""

import pandas as pd
import pytest

import scorbench
from scorbench.data.reader import read_pairs, read_ratings
from scorbench_models import InputError, Ratings

KEEP_EVENTS_HINT = r"read\.event=\d+ read\.keep_events=\[.*?\]"
ROW_COUNT = 300
EXPECTED_TRIPLES = [(str(row // 10), str(row % 10), 1) for row in range(0, ROW_COUNT, 3)]


def create_event_log(column_name, positive_value, negative_value):
    """Return an event log with `positive_value` in every third row of column `column_name`."""
    row_indices = pd.RangeIndex(ROW_COUNT)
    return pd.DataFrame(
        {
            "user_id": row_indices // 10,
            "item_id": row_indices % 10,
            "device": ["ios", "web"] * (ROW_COUNT // 2),
            "country": ["FI", "NO", "SE"] * (ROW_COUNT // 3),
            column_name: [positive_value, negative_value, negative_value] * (ROW_COUNT // 3),
        }
    )


@pytest.mark.parametrize(
    ("column_name", "positive_value", "negative_value"),
    [
        ("clicked", 1, 0),
        ("geklickt", 1.0, 0.0),
        ("is_click", True, False),
        ("would_return", "Yes", "No"),
        ("feedback", 1, -1),
        ("event_type", "purchase", "remove_from_cart"),
        ("type", "like", "Not interested"),
        ("verdict", "like", "meh"),
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_read_ratings_with_keep_events_hint_keeps_only_interactions(
    tmp_path, read_with_hint, to_triples, column_name, positive_value, negative_value, suffix
):
    path = tmp_path / f"log.{suffix}"
    getattr(create_event_log(column_name, positive_value, negative_value), f"to_{suffix}")(
        path, index=False
    )
    ratings = read_with_hint(path, KEEP_EVENTS_HINT)
    assert (ratings.rated, to_triples(ratings)) == (False, EXPECTED_TRIPLES)
    assert len(read_with_hint(path, r"read\.event=false")) == ROW_COUNT
    assert len(read_pairs(path)) == ROW_COUNT


def test_read_ratings_with_rating_hint_reads_flags_as_ratings(write_file, read_with_hint):
    path = write_file(create_event_log("liked", True, False).to_csv())
    assert read_with_hint(path, r"read\.rating=\d+").values.sum() == len(EXPECTED_TRIPLES)


def test_read_ratings_prefers_flag_column_with_event_name(write_file, read_with_hint, to_triples):
    log = create_event_log("clicked", 1, 0).assign(device=[0, 1] * (ROW_COUNT // 2))
    assert (
        to_triples(read_with_hint(write_file(log.to_csv()), KEEP_EVENTS_HINT)) == EXPECTED_TRIPLES
    )


@pytest.mark.parametrize(
    ("column_name", "first_value", "last_value"),
    [("x", 0, 1), ("x", 1, 0), ("action", "view", "dislike")],
)
def test_read_ratings_rejects_mixed_event_values_after_sampled_rows(
    write_file, column_name, first_value, last_value
):
    log = create_event_log(column_name, first_value, first_value)
    log.loc[ROW_COUNT - 1, column_name] = last_value
    with pytest.raises(InputError, match=rf"'{first_value}' \(299\), '{last_value}' \(1\)"):
        read_ratings(write_file(log.to_csv()))


@pytest.mark.parametrize(("first_event", "second_event"), [("view", "addtocart"), (1, 1)])
def test_read_ratings_accepts_positive_events_without_options(
    write_file, first_event, second_event
):
    text = (
        create_event_log("event", first_event, second_event)
        .to_csv(index=False)
        .replace("\n", "\n,,,,\n", 9)
    )
    assert len(read_ratings(write_file(text))) == ROW_COUNT


def test_read_ratings_rejects_negative_event_in_one_shard(write_file):
    write_file(create_event_log("type", "view", "view").to_csv(), "log/a.csv")
    directory = write_file(create_event_log("type", "view", "skip").to_csv(), "log/b.csv").parent
    with pytest.raises(InputError, match=r"b\.csv.*'skip'"):
        read_ratings(directory)
    assert read_ratings(directory, event="type", keep_events="view").values.sum() == 400


def test_read_ratings_accepts_event_position_without_header(write_file, to_triples):
    path = write_file("1,10,buy\n1,11,skip\n2,10,buy\n")
    expected = [("1", "10", 1), ("2", "10", 1)]
    assert to_triples(read_ratings(path, event=3, keep_events="buy")) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event": "action", "keep_events": ["buy", "veiw"]}, "contains 'veiw'.*'skip' .200."),
        ({"keep_events": "buy"}, "used with read.event"),
        ({"event": "action", "keep_events": []}, "a number, a string or a list"),
    ],
)
def test_read_ratings_rejects_invalid_event_options(write_file, options, message):
    with pytest.raises(InputError, match=message):
        read_ratings(write_file(create_event_log("action", "buy", "skip").to_csv()), **options)


def test_from_frame_and_compare_accept_event_options():
    log = create_event_log("action", "buy", "skip")
    options = {"event": "action", "keep_events": ["buy", "skip"]}
    with pytest.raises(InputError, match=r"keep_events.*from_frame"):
        Ratings.from_frame(log)
    with pytest.raises(InputError, match=r"keep_events.*read=\{"):
        scorbench.compare(log, "popular")
    assert len(Ratings.from_frame(log, **options)) == ROW_COUNT
    assert len(scorbench.compare(log, "popular", read=options).runs) == 1
