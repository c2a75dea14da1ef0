"""Binary formats that are rejected."""

import pickle
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from scorbench.data.reader import read_ratings
from scorbench_models import InputError
from synthetic_ratings import make_ratings_frame

RATINGS_FRAME = make_ratings_frame(12, 9, 5).replace({"user": {"u0": "7", "u1": "007"}})


class FileCreatingPayload:
    """An object that creates the file at `path` when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def write_database(path):
    with closing(sqlite3.connect(path)) as connection:
        RATINGS_FRAME.to_sql("ratings", connection)


def test_read_ratings_rejects_pickled_content_without_unpickling(tmp_path, write_file):
    payload = FileCreatingPayload(tmp_path / "unpickled")
    with pytest.raises(InputError, match="is a Python pickle"):
        read_ratings(write_file(pickle.dumps(payload)))
    np.savez(tmp_path / "a.npz", format=np.array([payload]))
    with pytest.raises(InputError, match="not a valid SciPy sparse matrix"):
        read_ratings(tmp_path / "a.npz")
    assert not payload.path.exists()


@pytest.mark.parametrize(
    ("name", "write_table", "description"),
    [
        ("a.pkl.gz", RATINGS_FRAME.to_pickle, "a Python pickle"),
        ("a.npy", lambda path: np.save(path, np.eye(3)), "a NumPy array"),
        ("a.db", write_database, "an SQLite database"),
        ("a.arrows", pl.from_pandas(RATINGS_FRAME).write_ipc_stream, "an Arrow stream"),
        ("a.bin", np.eye(3).tofile, "a binary file"),
    ],
)
def test_read_ratings_rejects_binary_format_with_description_and_export_hint(
    tmp_path, name, write_table, description
):
    write_table(tmp_path / name)
    with pytest.raises(InputError, match=f"is {description}.*CSV or Parquet"):
        read_ratings(tmp_path / name)
