"""Parsing of dates, time zones and Unix times."""

from dataclasses import replace

import numpy as np
import pytest

from scorbench.data.dataset import Dataset
from scorbench.data.reader import read_ratings
from scorbench_models import InputError, Ratings, TimedBayesSCoR, load
from scorbench_models.base.prediction import get_pair_indices, predict_by_index
from synthetic_ratings import make_ratings_frame

MIDNIGHT_SECONDS = 1709251200  # 2024-03-01 00:00 UTC.


@pytest.fixture
def write_timestamps(write_file):
    def write_cells(*cells):
        return write_file(
            "user;item;timestamp\n"
            + "".join(f"{user};1;{cell}\n" for user, cell in enumerate(cells))
        )

    return write_cells


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["1706659200", "1706745600"], {}),
        (["1,706,659,200", "1,706,745,600"], {}),
        (["2024-01-31", "2024-02-01T01:00:00+01:00"], {}),
        (["31/01/2024", "01/02/2024"], {}),
        (["1/31/24 12:00 AM", "2/1/24 12:00 AM"], {}),
        (["31.01.2024 00:00", "01.02.2024 00:00"], {}),
        (["31 Jan 2024", "Feb 1, 2024"], {}),
        (["310124", "010224"], {"time_format": "%d%m%y"}),
    ],
)
def test_read_ratings_parses_timestamp_formats(write_file, cells, options):
    text = "user;item;rating;date\na;x;1;{}\nb;x;2;{}\nc;x;3;\n".format(*cells)
    timestamps = read_ratings(write_file(text), **options).timestamps
    np.testing.assert_array_equal(timestamps, [1706659200, 1706745600, np.nan])


def test_read_ratings_requires_time_format_for_ambiguous_date_order(write_file):
    path = write_file("a,x,1,01/02/2024\nb,x,2,02/01/2024\n")
    with pytest.raises(InputError, match=r"line 1.*'01/02/2024'.*read\.time_format=dayfirst"):
        read_ratings(path)
    assert np.diff(read_ratings(path, time_format="dayfirst").timestamps) == -30 * 86400
    assert np.diff(read_ratings(path, time_format="monthfirst").timestamps) == 30 * 86400
    assert read_ratings(path, timestamp=False).timestamps is None


@pytest.mark.parametrize("cell", ["soon", "12:30", "2024-13-45", "01/31/2024"])
def test_read_ratings_rejects_invalid_timestamp(write_file, cell):
    path = write_file(f"user,item,rating,time\na,x,1,31/01/2024\nb,x,2,{cell}\n")
    with pytest.raises(InputError, match=f"line 3: the timestamp '{cell}'"):
        read_ratings(path, time_format="dayfirst")


@pytest.mark.parametrize(
    "date",
    [
        "Thu Feb 29 2024 18:00:00 GMT-0600",
        "Thu Feb 29 2024 18:00:00 GMT-0600 (Central Standard Time)",
        "2024-03-01 09:00:00 UTC+09:00",
        "2024-03-01 09:00 GMT +9",
        "1 Mar 2024 05:30 GMT+5:30",
        "2/29/2024 6:00 PM UTC−6",
        "2024-02-29 19:00:00 -0500 EST",
        "2024-03-01T01:00:00+01:00[Europe/Paris]",
        "2024-02-29 19:00:00 EST",
        "2024-02-29 08:00:00 PM EDT",
        "Thu Feb 29 16:00:00 PST 2024",
        "Fri, 01 Mar 2024 00:00:00 GMT",
        "01-MAR-2024 09:30 ACST",
    ],
)
def test_read_ratings_converts_zoned_date_to_utc(write_timestamps, date):
    assert read_ratings(write_timestamps(date)).timestamps.tolist() == [MIDNIGHT_SECONDS]


@pytest.mark.parametrize("options", [{}, {"time_format": "%Y-%m-%d %H:%M %Z"}])
@pytest.mark.parametrize(
    ("standard_zone", "daylight_zone", "hours_west"), [("EST", "EDT", 5), ("CST", "CDT", 6)]
)
def test_read_ratings_distinguishes_repeated_hour_at_end_of_daylight_time(
    write_timestamps, options, standard_zone, daylight_zone, hours_west
):
    path = write_timestamps(
        f"2024-11-03 01:00 {daylight_zone}", f"2024-11-03 01:00 {standard_zone}"
    )
    expected = 1730592000 + 3600 * np.array([hours_west, hours_west + 1])
    np.testing.assert_array_equal(read_ratings(path, **options).timestamps, expected)


def test_read_ratings_parses_iana_zone_with_pattern(write_timestamps):
    path = write_timestamps("2024-03-01 01:00 Europe/Paris")
    assert read_ratings(path, time_format="%Y-%m-%d %H:%M %Z").timestamps[0] == MIDNIGHT_SECONDS


@pytest.mark.parametrize(
    ("date", "region"),
    [
        ("2024-03-01 08:00 CST", "China"),
        ("2024-02-29 18:00 CST", "North"),
        ("2024-03-01 05:30 IST", "India"),
    ],
)
def test_read_ratings_suggests_offset_for_ambiguous_zone(
    write_timestamps, read_with_hint, date, region
):
    ratings = read_with_hint(write_timestamps(date), rf"read\.zone_offset=\S+(?= for {region})")
    assert ratings.timestamps.tolist() == [MIDNIGHT_SECONDS]


def test_read_ratings_rejects_one_offset_for_two_unknown_zones(write_timestamps):
    path = write_timestamps("2024-03-01 08:00 CST", "2024-03-01 05:30 IST")
    with pytest.raises(InputError, match=r"line 2.*'CST'.*'IST'"):
        read_ratings(path, zone_offset=8)


@pytest.mark.parametrize("unit_suffix", ["", "000", "000000", "000000000"])
@pytest.mark.parametrize("missing_cells", [[], [""]])
def test_read_ratings_converts_unix_times_to_seconds(write_timestamps, unit_suffix, missing_cells):
    seconds = [874724710, MIDNIGHT_SECONDS + 1, 0]
    timestamps = read_ratings(
        write_timestamps(*(f"{time}{unit_suffix}" for time in seconds), *missing_cells)
    ).timestamps
    np.testing.assert_array_equal(timestamps, seconds + [np.nan] * len(missing_cells))


@pytest.mark.parametrize(
    "numbers", [[1, 2], [20240301, 20240302], [20240301120000, 20240301120001]]
)
def test_read_ratings_leaves_non_unix_numbers_unchanged(write_timestamps, numbers):
    assert read_ratings(write_timestamps(*numbers)).timestamps.tolist() == numbers


@pytest.mark.parametrize("serial_dates", [("45352", "45352.5"), ("45352", "45352,5", "")])
def test_read_ratings_requires_time_format_for_excel_serial_dates(
    write_timestamps, read_with_hint, serial_dates
):
    path = write_timestamps(*serial_dates)
    timestamps = read_with_hint(path, r"read\.time_format=excel").timestamps
    assert timestamps[:2].tolist() == [MIDNIGHT_SECONDS, MIDNIGHT_SECONDS + 12 * 3600]
    timestamps = read_with_hint(path, r"read\.time_format=seconds").timestamps
    assert timestamps[:2].tolist() == [45352, 45352.5]


def test_timed_model_predictions_are_independent_of_time_unit(write_file):
    frame = make_ratings_frame(30, 20, 8)
    seconds = MIDNIGHT_SECONDS + np.random.default_rng(0).integers(10**5, size=len(frame))
    model = TimedBayesSCoR().fit(frame.assign(timestamp=seconds))
    expected = model.predict(frame.user, frame.item, seconds)
    assert not np.array_equal(expected, model.predict(frame.user, frame.item))
    fingerprints = set()
    for ticks_per_second in (1, 10**3, 10**6, 10**9):
        timestamps = seconds * ticks_per_second
        ratings = read_ratings(write_file(frame.assign(timestamp=timestamps).to_csv()))
        fingerprints.add(Dataset(ratings).fingerprint)
        np.testing.assert_array_equal(model.predict(frame.user, frame.item, timestamps), expected)
    assert len(fingerprints) == 1
    nanosecond_model = TimedBayesSCoR().fit(frame.assign(timestamp=timestamps))
    np.testing.assert_array_equal(
        nanosecond_model.predict(frame.user, frame.item, timestamps), expected
    )


def test_load_preserves_predictions_of_model_saved_with_milliseconds(tmp_path):
    """Version 0.2.0 stored the training timestamps, and scored requests, in the data's own unit."""
    frame = make_ratings_frame(30, 20, 8)
    timestamps = 1000.0 * MIDNIGHT_SECONDS + np.random.default_rng(0).integers(
        10**6, size=len(frame)
    )
    model = TimedBayesSCoR().fit(replace(Ratings.from_frame(frame), timestamps=timestamps))
    expected = predict_by_index(model, *get_pair_indices(model, frame.user, frame.item), timestamps)
    model.save(tmp_path / "model")
    actual = load(tmp_path / "model").predict(frame.user, frame.item, timestamps)
    np.testing.assert_array_equal(actual, expected)
