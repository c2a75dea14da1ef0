"""Duplicate pairs, test files, fingerprints and the cache of parsed files."""

import os
import pickle

import pytest

from scorbench.data import user_file
from scorbench.data.protocol import Protocol
from scorbench.data.reader import ReadOptions
from scorbench.data.splits import Given
from scorbench.data.user_file import UserFile
from scorbench_models import InputError
from synthetic_ratings import make_ratings_frame

TRAIN_CSV = "a,x,1\na,y,2\nb,x,3\n"


def load_file(path, test=None, **options):
    return UserFile(label="mine", path=path, test=test, options=ReadOptions(**options)).load()


@pytest.fixture
def workbook_path(tmp_path):
    make_ratings_frame(10, 10, 5).assign(timestamp=5).to_excel(tmp_path / "a.xlsx", index=False)
    return tmp_path / "a.xlsx"


@pytest.mark.parametrize(
    ("text", "repeats", "expected"),
    [
        ("a,x,2\nb,y,1\na,x,5\n", "latest", [("b", "y", 1), ("a", "x", 5)]),
        ("a,x,2,900\nb,y,1,100\na,x,5,800\n", "latest", [("a", "x", 2), ("b", "y", 1)]),
        ("a,x,2\nb,y,1\na,x,5\n", "mean", [("b", "y", 1), ("a", "x", 3.5)]),
    ],
)
def test_load_merges_and_counts_duplicate_pairs(write_file, to_triples, text, repeats, expected):
    dataset = load_file(write_file(text), repeats=repeats)
    assert to_triples(dataset.ratings) == expected
    assert "Repeats of a user-item pair: 1;" in dataset.notes[-1]


def test_load_rejects_duplicates_with_repeats_error(write_file):
    with pytest.raises(InputError, match="user 'a' and item 'x'"):
        load_file(write_file("a,x,2\nb,y,1\na,x,5\n"), repeats="error")


def test_load_merges_only_true_duplicates_with_pair_keys_beyond_32_bits(write_file):
    # With 2**17 items, user 2**15 and item 0 would overflow to the key of the first pair.
    rows = "".join(f"{i},{i},{i % 5}\n" for i in range(2**17))
    assert len(load_file(write_file(f"{rows}{2**15},0,1\n5,5,1\n")).ratings) == 2**17 + 1


def test_divide_puts_no_duplicate_pair_in_both_sets(write_file):
    text = make_ratings_frame().to_csv(index=False, header=False)
    train, test, _ = Protocol().divide(load_file(write_file(text * 2)), 0)
    assert not set(train.get_pair_keys()) & set(test.get_pair_keys())


def test_load_accepts_test_file_in_another_format(write_file, to_triples):
    dataset = load_file(
        write_file(TRAIN_CSV), write_file("rating;item;user\n2;y;b\n3.5;z;c\n", "test.csv")
    )
    train, test, _ = Protocol(Given()).divide(dataset, 0)
    assert sorted(to_triples(train)) == [("a", "x", 1), ("a", "y", 2), ("b", "x", 3)]
    assert sorted(to_triples(test)) == [("b", "y", 2), ("c", "z", 3.5)]
    assert train.scale == (1, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,x,4\nb,y,4\n", "1 of the test file's 2 user-item pairs.*training file's 3"),
        ("c,z,4\nd,z,4\n", "0 of the test file's 2 users and 0 of its 1 items"),
        ("A,x,4\nB,y,4\n", "0 of the test file's 2 users and 2 of its 2 items"),
    ],
)
def test_load_rejects_overlapping_or_disjoint_test_file(write_file, text, message):
    with pytest.raises(InputError, match=message):
        load_file(write_file(TRAIN_CSV), write_file(text, "test.csv"))


def test_fingerprint_depends_only_on_content(write_file):
    expected = load_file(write_file(TRAIN_CSV)).fingerprint
    assert (
        load_file(write_file("user item rating\n" + TRAIN_CSV.replace(",", " "))).fingerprint
        == expected
    )
    edited_texts = [
        TRAIN_CSV.replace("3", "4"),
        TRAIN_CSV.replace("b", "c"),
        TRAIN_CSV.replace("\n", ",99\n"),
    ]
    edited_fingerprints = [load_file(write_file(text)).fingerprint for text in edited_texts]
    assert (
        len(
            {
                expected,
                *edited_fingerprints,
                load_file(write_file(TRAIN_CSV), scale=(0, 5)).fingerprint,
            }
        )
        == 5
    )


def test_user_file_is_hashable_and_picklable(write_file):
    source = UserFile(label="mine", path=write_file(TRAIN_CSV), options=ReadOptions(scale=[1, 5]))
    assert {pickle.loads(pickle.dumps(source))} == {source}


def test_load_parses_workbook_only_once(workbook_path, monkeypatch):
    parsed_dataset = load_file(workbook_path, scale=(1, 5))
    monkeypatch.delattr(user_file, "read_files")
    cached_dataset = load_file(workbook_path, scale=(1, 5))
    assert (cached_dataset.fingerprint, cached_dataset.notes) == (
        parsed_dataset.fingerprint,
        parsed_dataset.notes,
    )


def test_load_reparses_edited_workbook_with_unchanged_mtime(workbook_path):
    original_dataset = load_file(workbook_path)
    stat = workbook_path.stat()
    make_ratings_frame(10, 10, 5, seed=1).to_excel(workbook_path, index=False)
    os.utime(workbook_path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert load_file(workbook_path).fingerprint != original_dataset.fingerprint


@pytest.mark.parametrize("truncated_size", [0, 10, 2000])
def test_load_rebuilds_corrupt_cache(workbook_path, tmp_path, truncated_size):
    original_dataset = load_file(workbook_path)
    (cache_path,) = (tmp_path / "cache").rglob("*.npz")
    cache_path.write_bytes(cache_path.read_bytes()[:truncated_size])
    assert load_file(workbook_path).fingerprint == original_dataset.fingerprint
    assert cache_path.stat().st_size > truncated_size


def test_load_succeeds_with_unwritable_cache(workbook_path, tmp_path):
    (tmp_path / "cache").write_text("a regular file instead of the directory")
    assert len(load_file(workbook_path).ratings) == 50
