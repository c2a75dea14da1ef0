"""Adjacency lists of the user-item graph in CSR format, for use in compiled kernels."""

from typing import NamedTuple

import numpy as np

from scorbench_models.numerics.grouping import sort_by_group


class Adjacency(NamedTuple):
    """Edges grouped by node. Unlike a SciPy matrix, it preserves the input order within a node.

    Attributes:
        indptr: Node x has the entries from `indptr[x]` up to `indptr[x + 1]`.
        indices: The adjacent node of each entry.
        values: The value of each entry.
    """

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    @classmethod
    def from_edges(
        cls, node_indices: np.ndarray, adjacent_indices: np.ndarray, values: np.ndarray
    ) -> Adjacency:
        """Group an edge list by `node_indices`.

        Args:
            node_indices: The source node of each edge.
            adjacent_indices: The destination node of each edge.
            values: The value of each edge.
        """
        indptr, order = sort_by_group(node_indices)
        return cls(indptr, adjacent_indices[order], values[order])
