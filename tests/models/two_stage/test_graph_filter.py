import numpy as np
from scipy import sparse

from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.two_stage.graph_filter import (
    BASE_REGULARIZATION,
    DEGREE_REGULARIZATION,
    POPULARITY_EXPONENT,
    GraphFilter,
)


def compute_ease_weights(interactions):
    user_degrees = interactions.sum(axis=1)
    user_weights = user_degrees**-0.5
    user_weights *= interactions.sum() / (user_weights @ user_degrees)
    gram_matrix = interactions.T * user_weights @ interactions
    regularization = BASE_REGULARIZATION + DEGREE_REGULARIZATION * np.diag(gram_matrix)
    precision = np.linalg.inv(gram_matrix + np.diag(regularization))
    popularity = np.maximum(interactions.sum(axis=0), 1) ** POPULARITY_EXPONENT
    return -precision / np.diag(precision) * popularity[:, None] / popularity


def test_compute_scores_equals_ease_at_full_rank():
    rng = np.random.default_rng(0)
    interactions = np.repeat(rng.random((10, 40)) < 0.3, 30, axis=0).astype(np.float32)
    graph_filter = GraphFilter.fit(sparse.csr_array(interactions), rng, ThreadPool(1))
    query_row = (rng.random((1, 40)) < 0.3).astype(np.float32)
    unseen_items = np.flatnonzero(query_row[0] == 0)

    actual = graph_filter.compute_scores(graph_filter.project_rows(sparse.csr_array(query_row)))[0]
    expected = (query_row @ compute_ease_weights(interactions))[0]
    np.testing.assert_allclose(actual[unseen_items], expected[unseen_items], atol=1e-4)
    contributions = graph_filter.compute_contributions(np.flatnonzero(query_row), unseen_items)
    np.testing.assert_allclose(contributions.sum(axis=1), actual[unseen_items], atol=1e-4)
