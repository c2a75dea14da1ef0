import numpy as np
import pytest

from scorbench_models.baselines import neighbor_means
from scorbench_models.baselines.adjacency import Adjacency


@pytest.mark.parametrize("max_neighbors", [1, 2, 7, 60, 10**12, None])
def test_compute_neighbor_means_matches_stable_sort_reference(
    max_neighbors, compute_reference_mean, monkeypatch
):
    monkeypatch.setattr(neighbor_means, "SIMILARITIES_PER_BLOCK", 2000)
    rng = np.random.default_rng(0)
    similarities = rng.integers(-30, 40, (30, 600)) / 64  # Few distinct values give many ties.
    target_densities = np.geomspace(0.01, 1, 20)
    edge_targets, edge_nodes = np.nonzero(rng.random((20, 600)) < target_densities[:, None])
    edge_values = rng.normal(size=len(edge_nodes))
    query_nodes = rng.integers(30, size=300)
    query_targets = rng.integers(20, size=300)

    actual = neighbor_means.compute_neighbor_means(
        similarities.__getitem__,
        query_nodes,
        query_targets,
        Adjacency.from_edges(edge_targets, edge_nodes, edge_values),
        max_neighbors=max_neighbors,
        damping=0.5,
        thread_count=2,
    )

    expected = []
    for node, target in zip(query_nodes, query_targets, strict=True):
        edge_mask = edge_targets == target
        edge_similarities = similarities[node, edge_nodes[edge_mask]]
        expected.append(
            compute_reference_mean(edge_similarities, edge_values[edge_mask], max_neighbors, 0.5)
        )
    np.testing.assert_allclose(actual, expected, atol=1e-12)
