"""The geometric computations of the annotations, on arrays with one position per row."""

from itertools import combinations_with_replacement

import numpy as np
from threadpoolctl import threadpool_limits

BLOCK_SIZE = 256  # A square distance matrix of this size fits in the CPU cache.
DENSITY_BIN_COUNT = 60


def find_nearest_neighbors(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the exact nearest neighbor of every row.

    Each pair's distance is computed once, where scikit-learn's search computes it twice.

    Args:
        positions: At least two rows.

    Returns:
        The index of each row's nearest other row, and the distance to it.
    """
    points = _center_positions(positions)
    squared_norms = np.square(points).sum(axis=1)
    ones = np.ones(len(points))
    # left_factors @ right_factors.T is |x|^2 - 2 x.y + |y|^2, the squared distance.
    left_factors = np.column_stack([-2 * points, squared_norms, ones])
    right_factors = np.column_stack([points, ones, squared_norms])
    min_squared_distances = np.full(len(points), np.inf)
    neighbor_indices = np.zeros(len(points), dtype=int)

    def update_neighbors(block: np.ndarray, row_start: int, column_start: int) -> None:
        row_minima = block.min(axis=1)
        current_minima = min_squared_distances[row_start : row_start + BLOCK_SIZE]
        improved_rows = np.flatnonzero(row_minima < current_minima)
        if len(improved_rows):
            nearest_columns = block[improved_rows].argmin(axis=1)
            min_squared_distances[row_start + improved_rows] = row_minima[improved_rows]
            neighbor_indices[row_start + improved_rows] = column_start + nearest_columns

    block_starts = range(0, len(points), BLOCK_SIZE)
    with threadpool_limits(1, "blas"):
        for row_start, column_start in combinations_with_replacement(block_starts, 2):
            block_rows = left_factors[row_start : row_start + BLOCK_SIZE]
            block_columns = right_factors[column_start : column_start + BLOCK_SIZE]
            block = block_rows @ block_columns.T
            if row_start == column_start:
                np.fill_diagonal(block, np.inf)
            update_neighbors(block, row_start, column_start)
            update_neighbors(block.T, column_start, row_start)
    # Recompute the distances, because the expanded square cancels digits for close points.
    return neighbor_indices, np.linalg.norm(points - points[neighbor_indices], axis=1)


def sample_rows(positions: np.ndarray, max_rows: int, seed: int) -> np.ndarray:
    """Return `positions`, or a sample without replacement if it has more than `max_rows` rows.

    Args:
        positions: The rows to sample from.
        max_rows: The maximum number of rows to return.
        seed: The seed of the sample.
    """
    if len(positions) <= max_rows:
        return positions
    return np.random.default_rng(seed).choice(positions, max_rows, replace=False)


def compute_merge_diameters(positions: np.ndarray) -> np.ndarray:
    """Return the cluster diameter at each merge of complete linkage, in ascending order.

    Args:
        positions: The rows to cluster.
    """
    from scipy.cluster.hierarchy import linkage

    if len(positions) < 2:
        return np.empty(0)
    return linkage(compute_pairwise_distances(positions), "complete")[:, 2]


def compute_pairwise_distances(
    positions: np.ndarray, other_positions: np.ndarray | None = None
) -> np.ndarray:
    """Return a flat array of Euclidean distances.

    Args:
        positions: Coordinates of shape (n, d). By default, all pairs of its rows are measured.
        other_positions: Coordinates of shape (m, d), for their n x m distances to `positions`.
    """
    from scipy.spatial.distance import cdist, pdist

    if other_positions is None:
        return pdist(positions)
    return cdist(positions, other_positions).ravel()


def estimate_densities(samples: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Compute normalized histograms with common bins that start at 0.

    Args:
        samples: One array of non-negative values per histogram.

    Returns:
        The bin edges, and the density of each sample. An empty sample has zero density.
    """
    upper_edge = max(sample.max(initial=0) for sample in samples) or 1.0
    edges = np.linspace(0, upper_edge, DENSITY_BIN_COUNT + 1)
    histograms = [np.histogram(sample, DENSITY_BIN_COUNT, (0, upper_edge))[0] for sample in samples]
    bin_width = edges[1]
    return edges, [counts / (max(counts.sum(), 1) * bin_width) for counts in histograms]


def project_to_plane(positions: np.ndarray) -> tuple[np.ndarray, float]:
    """Project the rows onto their first two principal components.

    Args:
        positions: The rows to project.

    Returns:
        The rows x 2 coordinates, and the explained variance ratio.
    """
    from sklearn.decomposition import PCA

    points = _center_positions(positions)
    coordinates = np.zeros((len(points), 2))
    if not points.size:
        return coordinates, 1.0
    pca = PCA(min(2, points.shape[1]), svd_solver="full")
    with threadpool_limits(1):
        coordinates[:, : pca.n_components] = pca.fit_transform(points)
    return coordinates, min(float(pca.explained_variance_ratio_.sum()), 1.0)


def _center_positions(positions: np.ndarray) -> np.ndarray:
    """Return `positions` minus their mean as float64, without constant columns such as padding."""
    points = positions - positions.mean(axis=0, dtype=np.float64)
    return np.ascontiguousarray(points[:, points.any(axis=0)])
