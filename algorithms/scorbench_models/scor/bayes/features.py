"""Node features for the prior mean, computed from the binary interaction matrix."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scorbench_models.numerics.linear_algebra import (
    compute_inner_products,
    compute_randomized_svd,
    multiply_in_blocks,
)
from scorbench_models.runtime.threads import ThreadPool

# Added to the degrees. Without it, each leading singular vector localizes on a few rare nodes.
DEGREE_DAMPING = 40
MAX_SPECTRAL_FEATURES = 256
MAX_LANDMARK_FEATURES = 384
# These limit the number of spectral features, and separately the number of landmark features.
NODES_PER_FEATURE = 8
RATINGS_PER_FEATURE = 400
# The number of singular vectors in which nodes and landmarks are compared.
LANDMARK_RANK = 48
INVERSE_TEMPERATURE = 2.5  # Multiplies a node's cosine similarity to a landmark in an exponential.
POWER_ITERATION_COUNT = 3
RANK_TOLERANCE = 1e-4  # Directions with a smaller relative variance are dropped.


class NodeFeatures(NamedTuple):
    """The design matrix of the prior mean.

    Attributes:
        columns: Nodes x features. The columns are orthonormal, and the first is constant.
        group_indices: The group of each column. A group shares one shrinkage parameter.
    """

    columns: np.ndarray
    group_indices: np.ndarray


class SpectralEmbedding(NamedTuple):
    """Coordinates along the leading singular vectors of the degree-normalized interaction matrix.

    Attributes:
        users: Users x rank.
        items: Items x rank.
        projection: Items x rank. A user's embedding is the sum of their items' rows, multiplied
            by `compute_degree_weights` of their degree.
    """

    users: np.ndarray
    items: np.ndarray
    projection: np.ndarray

    @classmethod
    def fit(
        cls, interactions: sparse.csr_array, rng: np.random.Generator, thread_pool: ThreadPool
    ) -> SpectralEmbedding:
        """Compute the embedding by a randomized SVD.

        Args:
            interactions: Users x items, with a float32 1 for each rating.
            rng: The generator for the SVD's random projection.
            thread_pool: The threads for the matrix products.
        """
        user_degrees = np.diff(interactions.indptr)
        user_weights = compute_degree_weights(user_degrees)
        item_weights = compute_degree_weights(interactions.sum(axis=0))
        entry_weights = np.repeat(user_weights, user_degrees) * item_weights[interactions.indices]
        matrix = sparse.csr_array((entry_weights, interactions.indices, interactions.indptr))
        feature_count = min(MAX_SPECTRAL_FEATURES, interactions.nnz // RATINGS_PER_FEATURE)
        rank = min(max(feature_count, LANDMARK_RANK), *matrix.shape)
        singular_values, right_vectors = compute_randomized_svd(
            matrix, rank, POWER_ITERATION_COUNT, rng, thread_pool
        )
        return cls(
            users=multiply_in_blocks(matrix, right_vectors, thread_pool),
            items=singular_values * right_vectors,
            projection=item_weights[:, None] * right_vectors,
        )

    def truncate_rank(self, rank: int) -> SpectralEmbedding:
        """Return a copy with only the leading singular vectors.

        Args:
            rank: The maximum number of columns.
        """
        return SpectralEmbedding(*(matrix[:, :rank].copy() for matrix in self))


def compute_degree_weights(degrees: np.ndarray) -> np.ndarray:
    """Return the factor that normalizes each node's entries in the interaction matrix.

    Args:
        degrees: The number of ratings of each node.
    """
    return (degrees + DEGREE_DAMPING).astype(np.float32) ** -0.5


def build_node_features(
    embedding: np.ndarray,
    interactions: sparse.sparray,
    rng: np.random.Generator,
    thread_pool: ThreadPool,
) -> NodeFeatures:
    """Return the orthonormalized degree, spectral and landmark features of one partition.

    Args:
        embedding: The partition's rows of the `SpectralEmbedding`.
        interactions: The binary interaction matrix, with one row per node of the partition.
        rng: The generator that samples the landmarks.
        thread_pool: The threads for the matrix products.
    """
    degrees = interactions.sum(axis=1)
    node_count = len(degrees)
    log_degrees = np.log(degrees) - np.log(degrees).mean()
    neighbor_log_degrees = interactions @ np.log(interactions.sum(axis=0)) / degrees
    neighbor_log_degrees = neighbor_log_degrees - neighbor_log_degrees.mean()
    feature_limit = min(node_count // NODES_PER_FEATURE, interactions.nnz // RATINGS_PER_FEATURE)
    landmark_limit = min(feature_limit, MAX_LANDMARK_FEATURES)
    landmark_similarities = _compute_landmark_similarities(
        embedding[:, :LANDMARK_RANK], degrees, 2 * landmark_limit, rng, thread_pool
    )
    degree_features = np.column_stack([log_degrees, log_degrees**2, neighbor_log_degrees])
    # Each block of raw features, with the maximum number of directions to take from it.
    feature_blocks = [
        (degree_features[:, [0]], min(feature_limit, 1)),
        (degree_features[:, [1]], min(feature_limit, 1)),
        (degree_features[:, [2]], min(feature_limit, 1)),
        (embedding, min(feature_limit, MAX_SPECTRAL_FEATURES)),
        (landmark_similarities, landmark_limit),
    ]

    columns = np.full((node_count, 1), node_count**-0.5, np.float32)
    group_indices = [0]
    for raw_features, max_directions in feature_blocks:
        new_columns = _find_orthogonal_directions(
            columns, raw_features.astype(np.float32, copy=False), max_directions, thread_pool
        )
        columns = np.hstack([columns, new_columns])
        # Predictive power decays fastest in the first directions, so groups grow geometrically.
        half_octave_indices = np.log2(2 + np.arange(new_columns.shape[1])) // 0.5
        _, new_groups = np.unique(half_octave_indices, return_inverse=True)
        group_indices.extend(group_indices[-1] + 1 + new_groups)
    return NodeFeatures(columns, np.array(group_indices))


def _compute_landmark_similarities(
    embedding: np.ndarray,
    degrees: np.ndarray,
    landmark_count: int,
    rng: np.random.Generator,
    thread_pool: ThreadPool,
) -> np.ndarray:
    """Return the kernel similarity of each row of `embedding` to `landmark_count` random rows.

    As features, these make the prior mean nonlinear in the embedding.
    """
    squared_norms = np.einsum("ij,ij->i", embedding, embedding)
    damped_norms = np.sqrt(squared_norms + np.median(squared_norms) / 4 + 1e-20)
    directions = embedding / damped_norms[:, None]
    sampling_weights = np.sqrt(degrees, dtype=np.float64)
    landmark_indices = rng.choice(
        len(degrees), landmark_count, replace=False, p=sampling_weights / sampling_weights.sum()
    )
    similarities = multiply_in_blocks(
        directions, INVERSE_TEMPERATURE * directions[landmark_indices].T, thread_pool
    )
    return np.exp(similarities, out=similarities)


def _find_orthogonal_directions(
    basis: np.ndarray, raw_features: np.ndarray, max_directions: int, thread_pool: ThreadPool
) -> np.ndarray:
    """Return the leading orthonormal directions of `raw_features`, orthogonal to `basis`."""
    if not max_directions:
        return raw_features[:, :0]
    max_squared_norm = np.einsum("ij,ij->j", raw_features, raw_features).max()
    min_eigenvalue = RANK_TOLERANCE * max(max_squared_norm, 1e-6)
    residuals = _remove_projection(basis, raw_features, thread_pool)
    gram_matrix = compute_inner_products(residuals, residuals, thread_pool)
    eigenvalues, eigenvectors = np.linalg.eigh(gram_matrix.astype(np.float64))
    is_significant = eigenvalues > max(min_eigenvalue, RANK_TOLERANCE * eigenvalues[-1])
    selected_indices = np.flatnonzero(is_significant)[::-1][:max_directions]
    whitening_matrix = eigenvectors[:, selected_indices] / np.sqrt(eigenvalues[selected_indices])
    residuals = multiply_in_blocks(residuals, whitening_matrix, thread_pool)
    # A second pass removes rounding error.
    return _remove_projection(basis, residuals, thread_pool)


def _remove_projection(
    basis: np.ndarray, columns: np.ndarray, thread_pool: ThreadPool
) -> np.ndarray:
    """Return `columns` minus their projection onto the orthonormal columns of `basis`."""
    coefficients = compute_inner_products(basis, columns, thread_pool)
    projection = multiply_in_blocks(basis, coefficients, thread_pool)
    return np.subtract(columns, projection, out=projection)
