"""Means and variances of the states over a range of steps."""

from typing import NamedTuple

import numpy as np

from scorbench_models.scor.bayes.likelihood import BIAS_COLUMN


class StateMoments(NamedTuple):
    """The moments of one partition's states.

    The variances are aggregated, because one per node and column would double the memory use.

    Attributes:
        dimension_count: The number of position columns.
        means: Nodes x state columns.
        node_variances: Nodes x (total position variance, bias variance).
        column_variances: The variance of each state column, averaged over the nodes.
    """

    dimension_count: int
    means: np.ndarray
    node_variances: np.ndarray
    column_variances: np.ndarray

    @classmethod
    def from_variances(
        cls, dimension_count: int, means: np.ndarray, variances: np.ndarray
    ) -> StateMoments:
        """Aggregate elementwise variances by node and by column.

        Args:
            dimension_count: The number of position columns.
            means: Nodes x state columns.
            variances: Nodes x state columns.
        """
        position_variances = np.einsum("ij->i", variances[:, :dimension_count])
        bias_variances = variances[:, dimension_count + BIAS_COLUMN]
        return cls(
            dimension_count,
            means,
            node_variances=np.column_stack([position_variances, bias_variances]),
            column_variances=np.einsum("ij->j", variances) / len(means),
        )

    def merge(self, other: StateMoments) -> StateMoments:
        """Return the moments of the union of two ranges, by the law of total variance.

        Args:
            other: The moments of an equal number of other steps.
        """
        half_differences = (self.means - other.means) / 2
        between_range_moments = StateMoments.from_variances(
            self.dimension_count, other.means + half_differences, half_differences**2
        )
        within_node_variances = (self.node_variances + other.node_variances) / 2
        within_column_variances = (self.column_variances + other.column_variances) / 2
        return between_range_moments._replace(
            node_variances=between_range_moments.node_variances + within_node_variances,
            column_variances=between_range_moments.column_variances + within_column_variances,
        )


class MomentAccumulator:
    """Running sums of states and of their squares.

    Args:
        shape: The shape of the states, including any padding.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._sums = np.zeros(shape, np.float32)
        self._squared_sums = np.zeros(shape, np.float32)

    def add_sample(self, states: np.ndarray, node_slice: slice = slice(None)) -> None:
        """Add one sample of the states.

        Args:
            states: The states of `node_slice`.
            node_slice: The rows to add to. The default is all rows.
        """
        self._sums[node_slice] += states
        self._squared_sums[node_slice] += states * states

    def compute_moments(
        self, sample_count: int, dimension_count: int, state_size: int
    ) -> StateMoments:
        """Return the moments of the added samples.

        Args:
            sample_count: The number of samples that were added for each node.
            dimension_count: The number of position columns.
            state_size: The number of columns without padding.
        """
        means = self._sums[:, :state_size] / sample_count
        variances = np.maximum(self._squared_sums[:, :state_size] / sample_count - means**2, 0)
        return StateMoments.from_variances(dimension_count, means, variances)
