"""User-based nearest-neighbor features of the candidates."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scorbench_models.base.fitted_state import validate_array
from scorbench_models.numerics.jit import fastmath_kernel
from scorbench_models.numerics.top_k import select_top_k_by_bisection
from scorbench_models.two_stage.graph_filter import EMBEDDING_SIZE, EPSILON, GraphFilter

NEIGHBOR_COUNT = 256
INVERSE_TEMPERATURE = 8.0  # Multiplies the cosine similarity of two embeddings in an exponential.


class UserNeighbors(NamedTuple):
    """An index of the training users, for nearest-neighbor search.

    Attributes:
        centered_rows: Users x items: the interaction values minus the user's mean.
        inverse_norms: Per-user factors that make the graph filter's overlaps proportional to
            cosine similarities.
        embeddings: The users' unit vectors from `GraphFilter.compute_embeddings`.
    """

    centered_rows: sparse.csr_array
    inverse_norms: np.ndarray
    embeddings: np.ndarray

    @classmethod
    def from_rows(
        cls, centered_rows: sparse.csr_array, graph_filter: GraphFilter, projections: np.ndarray
    ) -> UserNeighbors:
        """Index the users that `graph_filter` was fitted on.

        Args:
            centered_rows: Users x items: the interaction values minus the user's mean.
            graph_filter: The fitted filter.
            projections: The users' binary rows, projected by `graph_filter`.
        """
        inverse_norms = (graph_filter.item_user_matrix.power(2).sum(axis=0) + EPSILON) ** -0.5
        return cls(centered_rows, inverse_norms, graph_filter.compute_embeddings(projections))

    def validate_arrays(self, rank: int) -> None:
        """Raise `ValueError` if `inverse_norms` or `embeddings` has an invalid dtype or shape.

        Args:
            rank: The number of eigenvectors in the graph filter.
        """
        user_count = self.centered_rows.shape[0]
        embedding_size = min(EMBEDDING_SIZE, rank)
        validate_array("inverse_norms", self.inverse_norms, np.float32, user_count)
        validate_array("embeddings", self.embeddings, np.float32, user_count, embedding_size)

    def compute_votes(
        self, overlaps: np.ndarray, query_embeddings: np.ndarray, candidate_items: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Aggregate the nearest neighbors' interactions with the candidates.

        Args:
            overlaps: Query users x indexed users, from `GraphFilter.compute_overlaps`.
            query_embeddings: The query users' unit vectors.
            candidate_items: Users x candidates item indices.

        Returns:
            The users x candidates x 3 votes under three similarity measures, and the users x
            candidates damped mean of the neighbors' centered values.
        """
        vote_sums = _sum_votes(
            self.centered_rows.indptr,
            self.centered_rows.indices,
            self.centered_rows.data,
            self.centered_rows.shape[1],
            overlaps * self.inverse_norms,
            query_embeddings,
            self.embeddings,
            candidate_items,
            NEIGHBOR_COUNT,
        )
        vote_sums[..., [1, 3]] /= np.median(vote_sums[..., 1], axis=1)[:, None, None] + EPSILON
        return vote_sums[..., :3], vote_sums[..., 3] / (vote_sums[..., 1] + 1)


@fastmath_kernel("reassoc")
def _sum_votes(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    item_count: int,
    cosines: np.ndarray,
    query_embeddings: np.ndarray,
    embeddings: np.ndarray,
    candidate_items: np.ndarray,
    neighbor_count: int,
) -> np.ndarray:
    """Sum the votes of each user's `neighbor_count` nearest neighbors for `candidate_items`.

    The result is users x candidates x 4 sums: cosine², cosine⁶, the embedding kernel, and cosine⁶
    times the neighbor's entry in `values`.
    """
    candidate_count = candidate_items.shape[1]
    vote_sums = np.zeros((len(candidate_items), candidate_count, 4), np.float32)
    slot_by_item = np.full(item_count, candidate_count, np.uint32)
    matching_entries = np.empty(item_count + 1, np.uint32)
    for user in range(len(candidate_items)):
        for slot, item in enumerate(candidate_items[user]):
            slot_by_item[item] = slot
        neighbors = select_top_k_by_bisection(cosines[user], neighbor_count)
        mean_cosine = EPSILON
        for neighbor in neighbors:
            mean_cosine += cosines[user, neighbor] / len(neighbors)
        for neighbor in neighbors:
            squared_cosine = np.float32(cosines[user, neighbor] / mean_cosine) ** 2
            dot_product = np.float32(0)
            for k in range(query_embeddings.shape[1]):
                dot_product += query_embeddings[user, k] * embeddings[neighbor, k]
            cosine_sixth_power = squared_cosine**3
            embedding_kernel = np.float32(np.exp(INVERSE_TEMPERATURE * dot_product))
            match_count = np.uint64(0)
            for entry in range(np.uint64(indptr[neighbor]), np.uint64(indptr[neighbor + 1])):
                # A branchless append: the count advances only for a candidate.
                matching_entries[match_count] = entry
                match_count += np.uint64(slot_by_item[np.uint32(indices[entry])] < candidate_count)
            for entry in matching_entries[:match_count]:
                slot = slot_by_item[np.uint32(indices[entry])]
                vote_sums[user, slot, 0] += squared_cosine
                vote_sums[user, slot, 1] += cosine_sixth_power
                vote_sums[user, slot, 2] += embedding_kernel
                vote_sums[user, slot, 3] += cosine_sixth_power * values[entry]
        for item in candidate_items[user]:
            slot_by_item[item] = candidate_count
    return vote_sums
