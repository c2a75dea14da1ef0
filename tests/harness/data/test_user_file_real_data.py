"""Public files, read with the options that docs/guides/data.md lists."""

import os
from pathlib import Path

import pytest

from scorbench.data.reader import ReadOptions
from scorbench.data.user_file import UserFile

pytestmark = pytest.mark.real_data


def load_file(path, test=None, **options):
    data_directory = Path(os.environ["SCORBENCH_DATA"])
    if not (data_directory / path).exists():
        pytest.skip(f"{path} is not in SCORBENCH_DATA")
    test = test and data_directory / test
    return UserFile(
        label="", path=data_directory / path, test=test, options=ReadOptions(**options)
    ).load()


@pytest.mark.parametrize(
    ("path", "options", "expected_count"),
    [
        ("online-retail.tsv.gz", {"missing_ids": "drop", "returns": "subtract"}, 265_220),
        ("lastfm-2k/user_artists.dat", {}, 92_834),
        ("citeulike-a.tsv.gz", {}, 204_986),
    ],
)
def test_load_reads_public_implicit_feedback(path, options, expected_count):
    ratings = load_file(path, **options).ratings
    assert (ratings.rated, len(ratings)) == (False, expected_count)


@pytest.mark.parametrize(
    ("name", "expected_test_count"), [("gowalla", 217_242), ("ml-1m-liked/0", 116_671)]
)
def test_load_reads_public_predefined_splits(name, expected_test_count):
    dataset = load_file(
        *(f"fixed-splits/{name}/{split_name}.tsv.gz" for split_name in ("train", "test"))
    )
    assert (dataset.ratings.rated, dataset.test_mask.sum()) == (False, expected_test_count)


@pytest.mark.parametrize(
    ("path", "fingerprint"),
    [
        ("ml-latest-small/ratings.csv", "e5def9554a515b5e"),
        ("movietweetings-100k/ratings.dat", "8fbb1342ab1d8aa8"),
    ],
)
def test_fingerprint_matches_stored_runs(path, fingerprint):
    assert load_file(path).fingerprint == fingerprint
