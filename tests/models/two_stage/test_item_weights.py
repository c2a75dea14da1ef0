import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import nnls

from scorbench_models.numerics.top_k import select_top_k_by_bisection
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.two_stage import item_weights
from scorbench_models.two_stage.graph_filter import compute_user_weights
from scorbench_models.two_stage.item_weights import REGULARIZATIONS, ItemWeights


def test_fit_converges_to_non_negative_elastic_net(monkeypatch):
    monkeypatch.setattr(item_weights, "COORDINATE_DESCENT_SWEEP_COUNT", 200)
    # numba inlines the constant at compile time, so call the kernel's Python function.
    monkeypatch.setattr(item_weights, "_fit_elastic_nets", item_weights._fit_elastic_nets.py_func)
    dense_interactions = (np.random.default_rng(0).random((300, 12)) < 0.3).astype(np.float32)
    interactions = sparse.csr_array(dense_interactions)
    model = ItemWeights.fit(interactions, ThreadPool(1))
    gram_matrix = dense_interactions.T * compute_user_weights(interactions) @ dense_interactions
    for regression_index, (l1_term, l2_term, l2_per_degree) in enumerate(REGULARIZATIONS):
        actual = np.bincount(model.neighbor_indices[0], model.weights[0, :, regression_index], 12)
        regularized_gram = gram_matrix + np.diag(l2_term + l2_per_degree * np.diag(gram_matrix))
        cholesky = np.linalg.cholesky(regularized_gram[1:, 1:])
        expected, _ = nnls(cholesky.T, np.linalg.solve(cholesky, gram_matrix[0, 1:] - l1_term))
        np.testing.assert_allclose(actual, [0, *expected], atol=1e-4)


@pytest.mark.parametrize(
    ("similarities", "neighbor_count", "expected_indices"),
    [
        ([3, 1, 4, 1, 5], 2, [2, 4]),
        ([1, 2, 1, 1, 3], 3, [0, 1, 4]),
        ([2, 2, 2], 2, [0, 1]),
        ([0, 2, -1, 1], 3, [1, 3]),
        ([], 3, []),
    ],
)
def test_select_top_k_by_bisection_skips_non_positive_values_and_breaks_ties_by_index(
    similarities, neighbor_count, expected_indices
):
    actual = select_top_k_by_bisection(np.array(similarities, np.float32), neighbor_count)
    assert actual.tolist() == expected_indices
