"""SciPy sparse matrices in `.npz` files."""

import numpy as np
import pytest
from scipy import sparse

from scorbench.data.reader import read_ratings
from scorbench_models import InputError


@pytest.mark.parametrize("matrix_format", ["csr", "csc", "coo", "bsr"])
@pytest.mark.parametrize("values", [(1, 1, 1), (5, 2, 3)])
def test_read_ratings_reads_sparse_matrix_with_row_per_user(
    tmp_path, to_triples, matrix_format, values
):
    matrix = sparse.coo_array((values, ([0, 0, 3], [1, 2, 0])), shape=(4, 4))
    matrix = matrix.tobsr((2, 2)) if matrix_format == "bsr" else matrix.asformat(matrix_format)
    sparse.save_npz(tmp_path / "matrix.npz", matrix)
    ratings = read_ratings(tmp_path / "matrix.npz")
    assert sorted(to_triples(ratings)) == list(zip("003", "120", values, strict=True))
    assert ratings.rated == (max(values) > 1)


def test_read_ratings_rejects_out_of_range_sparse_indices(tmp_path):
    arrays = {"data": [1.0], "indices": [99], "indptr": [0, 1], "shape": [1, 2]}
    np.savez(tmp_path / "a.npz", format=b"csr", **arrays)
    with pytest.raises(InputError, match="not a valid SciPy sparse matrix"):
        read_ratings(tmp_path / "a.npz")
