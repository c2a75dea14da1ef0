"""The low-rank term of the retrieval score: linear, and without an items x items matrix.

Let A be the binary interaction matrix, weighted by user and divided by the square root of each
item's L2 regularization. EASE (Steck 2019) multiplies a user's row by H = A'A (A'A + I)^-1, which
scales an eigenvector of A'A with eigenvalue e by e / (1 + e). Only the leading eigenvectors are
retained here, so the cost of scoring a user is independent of the user count. `ItemWeights` models
the local structure that the truncation removes.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scorbench_models.numerics.linear_algebra import compute_randomized_svd
from scorbench_models.numerics.sparse_products import multiply_to_dense
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.two_stage.sparse_rows import scale_columns

MAX_RANK = 256
SVD_OVERSAMPLING = 16
POWER_ITERATION_COUNT = 4
# An item's L2 regularization is BASE_REGULARIZATION + DEGREE_REGULARIZATION * its weighted degree.
BASE_REGULARIZATION = 100.0
DEGREE_REGULARIZATION = 2.0
POPULARITY_EXPONENT = 0.15
# This fraction of the last gain is subtracted from all gains, to smooth the rank truncation.
GAIN_TAPER = 0.5
MAX_LEVERAGE = 0.8
EMBEDDING_SIZE = 64
EPSILON = 1e-9


class GraphFilter(NamedTuple):
    """A low-rank approximation of EASE.

    ```
    scores = (row * input_scales) @ (eigenvectors * gains) @ eigenvectors.T * output_scales
    ```

    Attributes:
        item_user_matrix: The transpose of A, items x users.
        eigenvectors: The leading eigenvectors of A'A, items x rank.
        eigenvalues: The corresponding eigenvalues, in descending order.
        gains: The factor that the filter applies to each eigenvector.
        leverages: The diagonal of H.
        input_scales: The per-item factor applied to a user's row.
        output_scales: The per-item factor applied to the scores.
    """

    item_user_matrix: sparse.csr_array
    eigenvectors: np.ndarray
    eigenvalues: np.ndarray
    gains: np.ndarray
    leverages: np.ndarray
    input_scales: np.ndarray
    output_scales: np.ndarray

    @classmethod
    def fit(
        cls, interactions: sparse.csr_array, rng: np.random.Generator, thread_pool: ThreadPool
    ) -> GraphFilter:
        """Fit the filter by a randomized SVD.

        Args:
            interactions: The binary users x items matrix.
            rng: The generator for the SVD's random projection.
            thread_pool: The threads for the matrix products.
        """
        user_weights = compute_user_weights(interactions)
        weighted_degrees = interactions.T @ user_weights
        item_scales = (BASE_REGULARIZATION + DEGREE_REGULARIZATION * weighted_degrees) ** -0.5
        weighted_matrix = sparse.csr_array(
            interactions * np.sqrt(user_weights)[:, None] * item_scales, dtype=np.float32
        )
        rank = min(MAX_RANK, (min(interactions.shape) + 1) // 2)
        oversampled_rank = min(rank + SVD_OVERSAMPLING, *interactions.shape)
        singular_values, singular_vectors = compute_randomized_svd(
            weighted_matrix, oversampled_rank, POWER_ITERATION_COUNT, rng, thread_pool
        )
        eigenvalues = singular_values[:rank] ** 2
        eigenvectors = np.ascontiguousarray(singular_vectors[:, :rank])
        gains = eigenvalues / (1 + eigenvalues)
        gains -= GAIN_TAPER * gains[-1]
        leverages = np.minimum(eigenvectors**2 @ gains, MAX_LEVERAGE)
        item_degrees = np.maximum(interactions.sum(axis=0), 1)
        input_scales = (item_scales * item_degrees**POPULARITY_EXPONENT).astype(np.float32)
        return cls(
            item_user_matrix=weighted_matrix.T.tocsr(),
            eigenvectors=eigenvectors,
            eigenvalues=eigenvalues,
            gains=gains,
            leverages=leverages,
            input_scales=input_scales,
            output_scales=1 / (input_scales * (1 - leverages)),
        )

    def project_rows(self, rows: sparse.csr_array) -> np.ndarray:
        """Return the users x rank projections of `rows` onto the eigenvectors.

        Args:
            rows: A users x items matrix.
        """
        return scale_columns(rows, self.input_scales) @ self.eigenvectors

    def compute_overlaps(self, rows: sparse.csr_array) -> np.ndarray:
        """Return the weighted number of items that each row shares with each user of A.

        Args:
            rows: A binary users x items matrix.
        """
        return multiply_to_dense(scale_columns(rows, self.input_scales), self.item_user_matrix)

    def compute_scores(self, projections: np.ndarray) -> np.ndarray:
        """Return the users x items scores.

        Args:
            projections: The result of `project_rows`.
        """
        scores = (projections * self.gains) @ self.eigenvectors.T
        scores *= self.output_scales
        return scores

    def compute_embeddings(self, projections: np.ndarray) -> np.ndarray:
        """Return unit vectors in the space of the `EMBEDDING_SIZE` leading eigenvectors.

        Args:
            projections: Coordinates along all eigenvectors, one row per user or item.
        """
        embeddings = (projections / np.sqrt(1 + self.eigenvalues))[:, :EMBEDDING_SIZE]
        return embeddings / (np.linalg.norm(embeddings, axis=1, keepdims=True) + EPSILON)

    def compute_contributions(
        self, history_items: np.ndarray, item_indices: np.ndarray
    ) -> np.ndarray:
        """Return the items x history items terms whose row sums are the scores.

        Args:
            history_items: The item indices of one user's interactions.
            item_indices: The items whose scores are decomposed.
        """
        filtered_vectors = self.eigenvectors[item_indices] * self.gains
        similarities = filtered_vectors @ self.eigenvectors[history_items].T
        output_scales = self.output_scales[item_indices, None]
        return output_scales * similarities * self.input_scales[history_items]


def compute_user_weights(interactions: sparse.csr_array) -> np.ndarray:
    """Return weights proportional to 1 / sqrt(user degree), with mean 1 over the interactions.

    Args:
        interactions: The binary users x items matrix.
    """
    user_degrees = interactions.sum(axis=1)
    weights = np.maximum(user_degrees, 1) ** -0.5
    return weights * (user_degrees.sum() / (weights @ user_degrees))
