"""The operations that differ between training with PyTorch and scoring with NumPy.

Each network has one forward pass, which uses these operations and the operators that both
libraries share. A fitted model therefore needs no PyTorch.
"""

from typing import Any, Protocol, override

import numpy as np
from scipy import sparse, special

from scorbench_models.runtime.errors import Unavailable

type Array = Any  # A NumPy array or a PyTorch tensor.

LAYER_NORM_EPSILON = 1e-6
MIN_NORM = 1e-12


class Backend(Protocol):
    """The operations of a forward pass. Those that reduce an axis reduce the last one."""

    def convert(self, array: np.ndarray) -> Array:
        """Convert a NumPy array to this backend's array type.

        Args:
            array: The input.
        """

    def take_rows(self, matrix: Array, indices: np.ndarray) -> Array:
        """Return `matrix[indices]`.

        Args:
            matrix: An embedding table.
            indices: Row indices, of any shape.
        """

    def multiply_sparse(self, pattern: sparse.csr_matrix, values: Array, matrix: Array) -> Array:
        """Return the product of a sparse matrix and a dense one.

        Args:
            pattern: The indices of the sparse matrix's entries.
            values: The values of those entries.
            matrix: The dense right operand.
        """

    def apply_dropout(self, array: Array) -> Array:
        """Set random elements to 0 and rescale the others. When scoring, return `array`.

        Args:
            array: The input.
        """

    def apply_layer_norm(self, array: Array, gains: Array, biases: Array) -> Array:
        """Standardize each vector, and apply an elementwise affine map.

        Args:
            array: The vectors.
            gains: The factor of each component.
            biases: The offset of each component.
        """

    def normalize(self, array: Array) -> Array:
        """Scale each nonzero vector to unit length.

        Args:
            array: The vectors.
        """

    def softmax(self, array: Array) -> Array:
        """Return the softmax of each vector.

        Args:
            array: The logits.
        """

    def relu(self, array: Array) -> Array:
        """Return the elementwise maximum with 0.

        Args:
            array: The input.
        """

    def tanh(self, array: Array) -> Array:
        """Return the elementwise hyperbolic tangent.

        Args:
            array: The input.
        """


class NumpyBackend(Backend):
    """The backend for scoring."""

    @override
    def convert(self, array: np.ndarray) -> Array:
        return array

    @override
    def take_rows(self, matrix: Array, indices: np.ndarray) -> Array:
        return matrix[indices]

    @override
    def multiply_sparse(self, pattern: sparse.csr_matrix, values: Array, matrix: Array) -> Array:
        return sparse.csr_array((values, pattern.indices, pattern.indptr), pattern.shape) @ matrix

    @override
    def apply_dropout(self, array: Array) -> Array:
        return array

    @override
    def apply_layer_norm(self, array: Array, gains: Array, biases: Array) -> Array:
        centered = array - array.mean(axis=-1, keepdims=True)
        variances = np.vecdot(centered, centered)[..., None] / array.shape[-1]
        return centered / np.sqrt(variances + LAYER_NORM_EPSILON) * gains + biases

    @override
    def normalize(self, array: Array) -> Array:
        return array / np.maximum(np.sqrt(np.vecdot(array, array)), MIN_NORM)[..., None]

    @override
    def softmax(self, array: Array) -> Array:
        return special.softmax(array, axis=-1)

    @override
    def relu(self, array: Array) -> Array:
        return np.maximum(array, 0)

    @override
    def tanh(self, array: Array) -> Array:
        return np.tanh(array)


class TorchBackend(Backend):
    """The backend for training. It does not use PyTorch's global random number generator.

    Args:
        device: "cpu", "cuda" or "cuda:INDEX".
        dropout: The dropout probability.
        seed: The seed of the dropout masks.

    Raises:
        Unavailable: PyTorch does not find the GPU that `device` names.
    """

    def __init__(self, device: str, dropout: float, seed: int) -> None:
        import torch

        self.device = torch.device(device)
        if self.device.type == "cuda" and (self.device.index or 0) >= torch.cuda.device_count():
            raise Unavailable(
                f"device is {device!r}, but PyTorch finds {torch.cuda.device_count()} CUDA "
                "devices. Set device=cpu."
            )
        self._torch = torch
        self._functional = torch.nn.functional
        self._dropout = dropout
        self._generator = torch.Generator(self.device).manual_seed(seed)

    @override
    def convert(self, array: np.ndarray) -> Array:
        return self._torch.as_tensor(array, device=self.device)

    @override
    def take_rows(self, matrix: Array, indices: np.ndarray) -> Array:
        return self._functional.embedding(self.convert(indices), matrix)

    @override
    def multiply_sparse(self, pattern: sparse.csr_matrix, values: Array, matrix: Array) -> Array:
        return self._functional.embedding_bag(
            self.convert(pattern.indices),
            matrix,
            self.convert(pattern.indptr[:-1]),
            mode="sum",
            per_sample_weights=values,
        )

    @override
    def apply_dropout(self, array: Array) -> Array:
        if not self._dropout:
            return array
        draws = self._torch.rand(array.shape, generator=self._generator, device=self.device)
        return array * draws.ge_(self._dropout).div_(1 - self._dropout)

    @override
    def apply_layer_norm(self, array: Array, gains: Array, biases: Array) -> Array:
        return self._functional.layer_norm(array, gains.shape, gains, biases, LAYER_NORM_EPSILON)

    @override
    def normalize(self, array: Array) -> Array:
        return self._functional.normalize(array, dim=-1, eps=MIN_NORM)

    @override
    def softmax(self, array: Array) -> Array:
        return array.softmax(dim=-1)

    @override
    def relu(self, array: Array) -> Array:
        return array.relu()

    @override
    def tanh(self, array: Array) -> Array:
        return array.tanh()


NUMPY_BACKEND = NumpyBackend()
