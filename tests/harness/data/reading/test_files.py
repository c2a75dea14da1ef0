"""Compressed files, archives and invalid paths."""

import bz2
import gzip
import lzma
import tarfile
import zipfile

import pytest

from scorbench.data.reader import read_ratings
from scorbench_models import InputError

CSV_CONTENT = b"user,item,rating\na,x,1\nb,y,2\n"


@pytest.mark.parametrize("codec", [gzip, bz2, lzma])
def test_read_ratings_decompresses_file_regardless_of_suffix(write_file, codec):
    assert len(read_ratings(write_file(codec.compress(CSV_CONTENT), "ratings.xlsx"))) == 2


def test_read_ratings_rejects_decompression_bomb(write_file):
    with pytest.raises(InputError, match="maximum compression ratio of 200"):
        read_ratings(write_file(gzip.compress(bytes(2**22)) * 1000))


def test_read_ratings_reads_only_data_member_or_requested_member_of_zip(tmp_path):
    def create_archive(*names):
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            for name in names:
                archive.writestr(name, CSV_CONTENT + f"{name},z,3\n".encode())
        return tmp_path / "a.zip"

    def read_member_name(path, **options):
        return read_ratings(path, **options).user_ids.text[-1]

    assert (
        read_member_name(create_archive("README.txt", "__MACOSX/._mine.csv", "mine.csv"))
        == "mine.csv"
    )
    assert read_member_name(create_archive("d/movies.csv", "d/ratings.csv")) == "d/ratings.csv"
    assert (
        read_member_name(create_archive("d/one.csv", "d/two.csv"), member="two.csv") == "d/two.csv"
    )
    with pytest.raises(InputError, match=r"one\.csv, two\.csv.*read\.member"):
        read_member_name(create_archive("one.csv", "two.csv"))


def test_read_ratings_rejects_tar_missing_path_and_mixed_directory(tmp_path, write_file):
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        archive.add(write_file(CSV_CONTENT))
    for name, message in [
        ("a.tgz", "tar archive"),
        ("none.csv", "not exist"),
        (".", "different file types"),
    ]:
        with pytest.raises(InputError, match=message):
            read_ratings(tmp_path / name)
