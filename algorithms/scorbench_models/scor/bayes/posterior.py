"""The compact posterior: one row per node and per window of the trace."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scorbench_models.runtime.errors import InputError
from scorbench_models.runtime.threads import split_into_chunks
from scorbench_models.scor.bayes.layout import StateLayout
from scorbench_models.scor.bayes.levels import RatingLevels
from scorbench_models.scor.bayes.likelihood import compute_exceedance
from scorbench_models.scor.kernels.vector_type import BASE_LANE_COUNT
from scorbench_models.scor.kernels.vectors import pad_column_count

STACK_CHUNK_SIZE = 256  # The stacked rows of this many nodes fit in the CPU cache.


class Posterior(NamedTuple):
    """The rows of all nodes, as arrays of nodes x columns x windows.

    Attributes:
        levels: The quantization of the ratings.
        user_layout: The meaning of a user's columns.
        user_rows: Row 0 represents an unknown user, and row u + 1 is training user u.
        added_user_rows: The users that were folded in after the fit. They are stored separately,
            because copying `user_rows` takes longer than a fold-in.
        item_rows: Row 0 represents an unknown item, and row i + 1 is item i.
        window_weights: The weight of each window, with zeros for the padding.
    """

    levels: RatingLevels
    user_layout: StateLayout
    user_rows: np.ndarray
    added_user_rows: np.ndarray
    item_rows: np.ndarray
    window_weights: np.ndarray

    def predict_exceedance(self, user_indices: np.ndarray, item_indices: np.ndarray) -> np.ndarray:
        """Return pairs x cutpoints probabilities of a rating above each level.

        Args:
            user_indices: The user of each pair, or -1 for an unknown user.
            item_indices: The item of each pair, or -1 for an unknown item.
        """
        self.validate_shapes()
        user_row_indices = user_indices + 1
        item_row_indices = item_indices + 1
        is_added = user_row_indices >= len(self.user_rows)
        if not is_added.any():
            return self._compute_exceedance(self.user_rows, user_row_indices, item_row_indices)
        exceedance = np.empty((len(user_indices), self.user_layout.cutpoint_count), np.float32)
        exceedance[~is_added] = self._compute_exceedance(
            self.user_rows, user_row_indices[~is_added], item_row_indices[~is_added]
        )
        exceedance[is_added] = self._compute_exceedance(
            self.added_user_rows,
            user_row_indices[is_added] - len(self.user_rows),
            item_row_indices[is_added],
        )
        return exceedance

    def compute_mean_positions(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior mean positions of the training users and of the items."""
        dimension_count = self.user_layout.dimension_count
        mean_user_rows = self.user_rows[1:] @ self.window_weights
        mean_item_rows = self.item_rows[1:] @ self.window_weights
        return (
            np.ascontiguousarray(mean_user_rows[:, :dimension_count]),
            np.ascontiguousarray(mean_item_rows[:, :dimension_count]),
        )

    def validate_shapes(self) -> None:
        """Check the shapes, which may come from a file and which the kernels do not check.

        Raises:
            InputError: The arrays are inconsistent with each other.
        """
        dimension_count, _, anchor_cutpoint = self.user_layout
        cutpoint_count = self.user_layout.cutpoint_count
        window_count = len(self.window_weights)
        if (
            dimension_count <= 0
            or dimension_count % BASE_LANE_COUNT
            or window_count % BASE_LANE_COUNT
        ):
            raise InputError(
                f"The model is corrupt: dimension_count={dimension_count} and "
                f"window_count={window_count}, expected positive multiples of {BASE_LANE_COUNT}."
            )
        if not 0 <= anchor_cutpoint < cutpoint_count == len(self.levels.edges):
            raise InputError(
                f"The model is corrupt: anchor_cutpoint={anchor_cutpoint} and {cutpoint_count} "
                f"cutpoints are inconsistent with {len(self.levels.edges) + 1} rating levels."
            )
        user_shape = (self.user_layout.row_size, window_count)
        item_shape = (StateLayout.create_for_items(dimension_count).row_size, window_count)
        _validate_row_shape("user_rows", self.user_rows, user_shape)
        _validate_row_shape("added_user_rows", self.added_user_rows, user_shape)
        _validate_row_shape("item_rows", self.item_rows, item_shape)

    def _compute_exceedance(
        self, user_rows: np.ndarray, user_row_indices: np.ndarray, item_row_indices: np.ndarray
    ) -> np.ndarray:
        return compute_exceedance(
            user_rows,
            user_row_indices,
            self.item_rows,
            item_row_indices,
            self.window_weights,
            self.user_layout.dimension_count,
            self.user_layout.cutpoint_count,
        )


def compute_window_weights(window_count: int) -> np.ndarray:
    """Return uniform weights, padded with zeros like the last axis of `stack_windows`.

    Args:
        window_count: The number of windows without padding.
    """
    is_window = np.arange(pad_column_count(window_count)) < window_count
    return is_window.astype(np.float32) / window_count


def stack_windows(window_rows: Sequence[np.ndarray]) -> np.ndarray:
    """Return nodes x columns x windows, with the windows zero-padded to whole SIMD vectors.

    Args:
        window_rows: One array of nodes x columns per window.
    """
    window_count = len(window_rows)
    stacked_rows = np.zeros((*window_rows[0].shape, pad_column_count(window_count)), np.float32)
    for chunk in split_into_chunks(len(stacked_rows), STACK_CHUNK_SIZE):
        chunk_rows = [rows[chunk] for rows in window_rows]
        np.stack(chunk_rows, axis=2, out=stacked_rows[chunk, :, :window_count])
    return stacked_rows


def _validate_row_shape(array_name: str, rows: np.ndarray, expected_shape: tuple[int, int]) -> None:
    if rows.shape[1:] != expected_shape:
        raise InputError(
            f"The model is corrupt: {array_name} has shape {rows.shape}, "
            f"expected {(*rows.shape[:1], *expected_shape)}."
        )
