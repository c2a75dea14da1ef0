"""The column layout of the states and rows that `likelihood` defines."""

from typing import NamedTuple

import numpy as np

from scorbench_models.numerics.grouping import count_by_group
from scorbench_models.scor.bayes.likelihood import (
    BIAS_COLUMN,
    DISTANCE_VARIANCE_COLUMN,
    FIRST_CUTPOINT_COLUMN,
    FIRST_GAP_COLUMN,
    POSITION_VARIANCE_COLUMN,
    transform_states,
)
from scorbench_models.scor.kernels.vector_type import AVX512_LANE_COUNT
from scorbench_models.scor.kernels.vectors import allocate_aligned_rows, pad_column_count

# Upper estimates of the curvature of one rating's log-likelihood.
DISTANCE_CURVATURE = 0.45
SHARPNESS_CURVATURE = 1.5
GAP_CURVATURE = 0.7


class StateLayout(NamedTuple):
    """The columns of the states and rows of one partition: the users or the items.

    Attributes:
        dimension_count: The number of position columns.
        base_state: The bias, log sharpness and log gaps that a state of zeros represents.
        anchor_cutpoint: The index of the cutpoint that is fixed at zero, or -1 for items, which
            have no cutpoints.
    """

    dimension_count: int
    base_state: np.ndarray
    anchor_cutpoint: int

    @classmethod
    def create_for_users(cls, dimension_count: int, level_indices: np.ndarray) -> StateLayout:
        """Return a layout whose base cutpoints approximate the marginal level frequencies.

        Args:
            dimension_count: The number of position columns.
            level_indices: The level of each training rating.
        """
        level_counts = count_by_group(level_indices, int(level_indices.max()) + 1)
        cdf = np.cumsum(level_counts)[:-1] / len(level_indices)
        cutpoints = 1.3 * np.log(cdf / (1 - cdf))
        anchor_cutpoint = int(np.argmin(np.abs(cutpoints)))
        base_state = np.r_[cutpoints[anchor_cutpoint], 0, np.log(np.diff(cutpoints))]
        return cls(dimension_count, base_state, anchor_cutpoint)

    @classmethod
    def create_for_items(cls, dimension_count: int) -> StateLayout:
        """Return a layout without cutpoints.

        Args:
            dimension_count: The number of position columns.
        """
        return cls(dimension_count, np.zeros(FIRST_GAP_COLUMN), anchor_cutpoint=-1)

    @property
    def state_size(self) -> int:
        """The number of columns in a state."""
        return self.dimension_count + len(self.base_state)

    @property
    def cutpoint_count(self) -> int:
        """The number of cutpoints between a user's levels."""
        return len(self.base_state) - FIRST_GAP_COLUMN + 1

    @property
    def row_size(self) -> int:
        """The number of columns in a row, including a user's two outer cutpoints."""
        cutpoint_column_count = self.cutpoint_count + 2 if self.anchor_cutpoint >= 0 else 0
        return self.dimension_count + FIRST_CUTPOINT_COLUMN + cutpoint_column_count

    def expand_to_columns(
        self, *, position: float = 0, bias: float = 0, sharpness: float = 0, gap: float = 0
    ) -> np.ndarray:
        """Return one value per state column.

        Args:
            position: The value of every position column.
            bias: The value of the bias column.
            sharpness: The value of the log sharpness column.
            gap: The value of every log gap column.
        """
        gap_count = len(self.base_state) - FIRST_GAP_COLUMN
        return np.repeat([position, bias, sharpness, gap], [self.dimension_count, 1, 1, gap_count])

    def estimate_curvature(self, neighbor_positions: np.ndarray) -> np.ndarray:
        """Return the curvature matrix of one rating's log-likelihood with respect to a state.

        Args:
            neighbor_positions: A sample of positions from the other partition.
        """
        sample_size = len(neighbor_positions)
        jacobian = np.column_stack([-neighbor_positions, np.ones(sample_size, np.float32)])
        curvature = np.diag(
            self.expand_to_columns(sharpness=SHARPNESS_CURVATURE, gap=GAP_CURVATURE)
        )
        distance_columns = slice(self.dimension_count + BIAS_COLUMN + 1)
        curvature[distance_columns, distance_columns] = (
            DISTANCE_CURVATURE / sample_size * (jacobian.T @ jacobian)
        )
        return curvature

    def allocate_rows(self, node_count: int) -> np.ndarray:
        """Return zeroed rows, padded so that each starts on a cache line.

        Args:
            node_count: The number of rows.
        """
        return allocate_aligned_rows(node_count, pad_column_count(self.row_size, AVX512_LANE_COUNT))

    def convert_moments_to_rows(
        self, means: np.ndarray, node_variances: np.ndarray, variance_gain: float
    ) -> np.ndarray:
        """Return unpadded rows that include the posterior uncertainty of the states.

        Args:
            means: The mean state of each node.
            node_variances: Nodes x (total position variance, bias variance).
            variance_gain: The variance of a distance per unit of position variance.
        """
        position_variances, bias_variances = node_variances.T
        distance_variances = variance_gain * position_variances + bias_variances
        rows = self.allocate_rows(len(means))
        rows[:, self.dimension_count + POSITION_VARIANCE_COLUMN] = position_variances
        rows[:, self.dimension_count + DISTANCE_VARIANCE_COLUMN] = distance_variances
        self.write_rows(means, rows)
        return rows[:, : self.row_size]

    def write_rows(self, states: np.ndarray, rows: np.ndarray) -> None:
        """Transform all states to rows.

        Args:
            states: Nodes x state columns.
            rows: The output, from `allocate_rows`.
        """
        transform_states(
            states,
            self.base_state,
            self.anchor_cutpoint,
            self.dimension_count,
            rows,
            0,
            len(states),
        )
