"""Reader behavior that is common to several file formats."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest

from scorbench.data.dataset import Dataset
from scorbench.data.reader import read_ratings
from scorbench_models import InputError, Ratings
from synthetic_ratings import make_ratings_frame

CSV_CONTENT = b"user,item,rating\na,x,1\nb,y,2\n"


def write_double_colon_file(frame, path):
    text = frame.to_csv(sep="\x1f", index=False, header=False)
    path.write_bytes(text.replace("\x1f", "::").encode())


WRITER_BY_FILE_NAME = {
    "a.csv": lambda frame, path: frame.to_csv(path),
    "a.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False, header=False),
    "a.txt": lambda frame, path: frame.to_csv(path, sep=" ", index=False),
    "european.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "a.dat": write_double_colon_file,
    **{
        f"a.csv.{suffix}": lambda frame, path: frame.to_csv(path)
        for suffix in ("gz", "zip", "bz2", "xz")
    },
    "a.jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "categories.parquet": lambda frame, path: frame.astype({"user": "category"}).to_parquet(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
}


def create_random_frame(seed):
    """Return random ratings whose id format, precision and timestamp type depend on `seed`."""
    rng = np.random.default_rng(seed)
    frame = make_ratings_frame(12, 9, 5, seed)
    id_templates = [
        "{}",
        "00{}",
        "é, {}",
        'say "{}"',
        "a;{}|b",
        "{}: c::d",
        "<b>&#{}",
        "{}00000000000000001",
    ]
    for role in ("user", "item"):
        codes, distinct_ids = pd.factorize(frame[role])
        ids = np.array([rng.choice(id_templates).format(i + 1) for i in range(len(distinct_ids))])
        frame[role] = ids[codes] if seed % 3 else codes * 7 + 100
    frame["rating"] = rng.uniform(-10, 10, len(frame)).round(seed % 4) + 0
    frame["timestamp"] = rng.integers(10**9, 2 * 10**9, len(frame))
    if seed % 2:
        frame["timestamp"] = pd.to_datetime(frame["timestamp"], unit="s")
    return frame


@pytest.mark.parametrize("file_name", WRITER_BY_FILE_NAME)
@pytest.mark.parametrize("seed", range(6))
def test_read_ratings_round_trips_every_format(tmp_path, file_name, seed):
    frame = create_random_frame(seed)
    path = tmp_path / "my files, déjà vu" / file_name
    if file_name == "a.dat":  # This format cannot quote its separator.
        for role in ("user", "item"):
            frame[role] = frame[role].astype(str).str.replace("::", ":")
    path.parent.mkdir()
    WRITER_BY_FILE_NAME[file_name](frame, path)
    expected = Ratings.from_frame(frame)
    actual = read_ratings(path)
    assert list(actual.user_ids.text) == list(expected.user_ids.text)
    assert Dataset(actual).fingerprint == Dataset(expected).fingerprint


def test_read_ratings_preserves_row_order_in_large_file(tmp_path):
    frame = make_ratings_frame(3000, 200, 60)
    frame.to_csv(tmp_path / "a.csv")
    expected = Dataset(Ratings.from_frame(frame)).fingerprint
    assert Dataset(read_ratings(tmp_path / "a.csv")).fingerprint == expected


@pytest.mark.parametrize("file_name", ["a.csv.gz", "a.csv.zip", "a.csv.xz", "a.parquet", "a.xlsx"])
def test_read_ratings_rejects_truncated_file(tmp_path, file_name):
    path = tmp_path / file_name
    WRITER_BY_FILE_NAME[file_name](make_ratings_frame(), path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cannot be read"):
        read_ratings(path)


@pytest.mark.parametrize("file_name", ["a.csv", "a.parquet"])
def test_read_ratings_rejects_file_larger_than_memory(tmp_path, monkeypatch, file_name):
    WRITER_BY_FILE_NAME[file_name](make_ratings_frame(), tmp_path / file_name)
    monkeypatch.setattr(
        psutil, "virtual_memory", lambda: SimpleNamespace(total=60_000, available=0)
    )
    with pytest.raises(InputError, match="GB of memory"):
        read_ratings(tmp_path / file_name)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_read_ratings_concatenates_numbered_shards(tmp_path, write_file, suffix):
    frame = make_ratings_frame()
    directory = write_file("", "out/_SUCCESS").parent
    write_file("", f"out/part-12.{suffix}")
    write_file(CSV_CONTENT, "out/partners.csv")
    for index in range(12):  # The last two have a header and no rows.
        shard = frame[300 * index : 300 * index + 300]
        WRITER_BY_FILE_NAME[f"a.{suffix}"](shard, directory / f"part-{index}.{suffix}")
    expected = Dataset(Ratings.from_frame(frame)).fingerprint
    assert Dataset(read_ratings(directory)).fingerprint == expected


def test_read_ratings_reports_shard_of_invalid_row(write_file):
    directory = write_file(CSV_CONTENT, "out/part-0.csv").parent
    write_file(CSV_CONTENT + b"c,z,bad\n", "out/part-1.csv")
    with pytest.raises(InputError, match=r"part-1\.csv, line 4: the rating is 'bad'"):
        read_ratings(directory)
    write_file("user,item\nc,z\n", "out/part-1.csv")
    with pytest.raises(InputError, match="must have the same columns"):
        read_ratings(directory)


@pytest.mark.parametrize("file_name", ["a.parquet", "a.xlsx", "a.csv"])
def test_read_ratings_reads_pivot_table_as_matrix(tmp_path, to_triples, file_name):
    frame = make_ratings_frame(8, 6, 3)
    pivot = frame.pivot(index="user", columns="item", values="rating")
    writers = {"a.parquet": pivot.to_parquet, "a.xlsx": pivot.to_excel, "a.csv": pivot.to_csv}
    writers[file_name](tmp_path / file_name)
    expected = sorted(frame.itertuples(index=False, name=None))
    assert to_triples(read_ratings(tmp_path / file_name, matrix=True)) == expected
