import numpy as np
import pytest

from scorbench_models.numerics.top_k import argpartition_top_k, argsort_top_k, select_top_k_positive

SCORES = np.array([[1.0, 3, 2, 3], [4, 0, 5, 1]])


def test_argsort_top_k_sorts_descending_and_breaks_ties_by_index():
    assert argsort_top_k(SCORES, 3).tolist() == [[1, 3, 2], [2, 0, 3]]
    assert argsort_top_k(SCORES[0], 10).tolist() == [1, 3, 2, 0]


def test_argpartition_top_k_returns_top_indices_and_clamps_k_to_row_length():
    assert np.sort(argpartition_top_k(SCORES, 2)).tolist() == [[1, 3], [0, 2]]
    assert np.sort(argpartition_top_k(SCORES, 10)).tolist() == [[0, 1, 2, 3]] * 2


@pytest.mark.parametrize("k", [1, 7, 200, 10**12])
def test_select_top_k_positive_matches_stable_argsort(k):
    scores = np.random.default_rng(0).integers(-20, 50, 2000).astype(np.float32)
    top_indices = np.argsort(-scores, kind="stable")[:k]
    expected = np.sort(top_indices[scores[top_indices] > 0])
    np.testing.assert_array_equal(select_top_k_positive(scores, k), expected)
