"""Matrix Market files."""

import numpy as np
import pytest
import scipy.io
from scipy import sparse

from scorbench.data.reader import read_ratings
from scorbench_models import InputError

BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize("seed", range(3))
def test_read_ratings_round_trips_matrix_market(tmp_path, to_triples, seed):
    matrix = sparse.random_array((30, 20), density=0.2, random_state=seed, dtype=np.float32)
    matrix.data[0] = 0
    scipy.io.mmwrite(tmp_path / "a.mtx", matrix, comment="synthetic")
    rows = zip(matrix.row + 1, matrix.col + 1, matrix.data, strict=True)
    expected = [(str(user), str(item), value) for user, item, value in rows]
    assert to_triples(read_ratings(tmp_path / "a.mtx")) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BANNER + "5 5 1000000000000\n1 1 1\n", "1,000,000,000,000 entries, but the limit"),
        (BANNER + "1000000000000 5 1\n1 1 1\n", "rows, but the limit"),
        (BANNER + "5 5 1000000000\n1 1 1\n1 2 3\n", "has 2 entries.*truncated"),
        (BANNER + "% note\n5 5 2\n1 1 1\n6 2 3\n", "line 5: the index '6' is outside"),
        (BANNER + "5 5 2\n1 1 1\n1 2 x\n", "line 4: the rating is 'x'"),
        (BANNER + "5 5\n", "line 2: expected three counts"),
        (BANNER.replace("real", "pattern") + "5 5 1\n1 1\n", "coordinate pattern"),
        (BANNER.replace("general", "symmetric") + "5 5 1\n1 1 1\n", "symmetric"),
    ],
)
def test_read_ratings_rejects_invalid_matrix_market(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_ratings(write_file(text))
