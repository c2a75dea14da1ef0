"""Underdamped Langevin dynamics with a separate mass matrix for every node."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from scorbench_models.numerics.jit import inlined
from scorbench_models.runtime.threads import ThreadPool, split_evenly
from scorbench_models.scor.bayes.likelihood import clip_magnitude
from scorbench_models.scor.kernels.counter_rng import generate_random_bits, to_bounded_integer
from scorbench_models.scor.kernels.narrow_matmul import (
    allocate_narrow_matrix,
    multiply_narrow,
    multiply_row_range,
    to_narrow_matrix,
)
from scorbench_models.scor.kernels.vector_type import AVX512_LANE_COUNT
from scorbench_models.scor.kernels.vectors import (
    AVX512_WIDTH,
    broadcast,
    load_vector,
    select_where_positive,
    sqrt,
    store_vector,
    sum_lanes,
)

# The mass matrices scale every mode to a frequency near 1, which is stable at step sizes below 2.
MIN_STEP_SIZE = 0.1
MAX_STEP_SIZE = 0.85
STEP_DECREASE_FACTOR = 0.93
STEP_INCREASE_FACTOR = 1.015
TEMPERATURE_TOLERANCE = 0.004  # The allowed excess kinetic temperature, beyond sampling error.
MAX_VELOCITY = 5.0  # In standard deviations, so thermal noise alone rarely reaches it.
MASS_GROWTH_FACTOR = 1.3  # Applies to a node whose velocity reverses and exceeds `MAX_VELOCITY`.
MAX_MASS_FACTOR = 1e12
MAX_STATE = 100.0  # Keeps all values finite. No data supports a state of this magnitude.


class Eigenbasis(NamedTuple):
    """A basis that simultaneously diagonalizes the prior precision and one rating's curvature.

    Attributes:
        rotation: The orthogonal matrix from the whitened prior's axes to this basis.
        curvatures: The curvature along each axis. The prior precision is 1 along all of them.
        axes: Column k is the change of a state for a unit offset along axis k.
        inverse_axes: Converts states to offsets: `(states - prior_means) @ inverse_axes`.
    """

    rotation: np.ndarray
    curvatures: np.ndarray
    axes: np.ndarray
    inverse_axes: np.ndarray

    @classmethod
    def from_precision(cls, precision_cholesky: np.ndarray, curvature: np.ndarray) -> Eigenbasis:
        """Solve the generalized eigenproblem of the curvature and the prior precision.

        Args:
            precision_cholesky: The factor L of the prior precision `L @ L.T`.
            curvature: The curvature matrix of one rating's log-likelihood.
        """
        inverse_cholesky = np.linalg.inv(precision_cholesky)
        eigenvalues, rotation = np.linalg.eigh(inverse_cholesky @ curvature @ inverse_cholesky.T)
        return cls(
            rotation=rotation,
            curvatures=np.maximum(eigenvalues, 0),
            axes=inverse_cholesky.T @ rotation,
            inverse_axes=precision_cholesky @ rotation,
        )


class IntegratorArrays(NamedTuple):
    """The integrator's state, as the kernels read it. All matrices are narrow matrices.

    Attributes:
        prior_means: The prior mean of each node's state.
        offsets: Each state minus its prior mean, in the eigenbasis.
        velocities: The velocities in the eigenbasis, scaled to unit variance at equilibrium.
        rotated_gradients: A buffer for the log-likelihood gradients in the eigenbasis.
        mass_factors: The multiple of the curvature in each node's mass matrix.
        curvatures: `Eigenbasis.curvatures`, padded with zeros.
        axes: `Eigenbasis.axes`.
        axes_transposed: The transpose of `axes`.
        noise_table: Precomputed standard normal values.
    """

    prior_means: np.ndarray
    offsets: np.ndarray
    velocities: np.ndarray
    rotated_gradients: np.ndarray
    mass_factors: np.ndarray
    curvatures: np.ndarray
    axes: np.ndarray
    axes_transposed: np.ndarray
    noise_table: np.ndarray


class LangevinIntegrator:
    """The BAOAB integrator (Leimkuhler and Matthews) for the nodes of one partition.

    A node's mass matrix is the prior precision plus its mass factor times one rating's curvature.
    Offsets and velocities are stored in an `Eigenbasis`, in which all mass matrices are diagonal.

    Args:
        degrees: The number of ratings of each node, which is its initial mass factor.
        state_size: The number of columns in a state.
    """

    def __init__(self, degrees: np.ndarray, state_size: int) -> None:
        node_count = len(degrees)
        self.state_size = state_size
        self.step_size = MAX_STEP_SIZE
        self._rotation = np.eye(state_size)
        self.arrays = IntegratorArrays(
            prior_means=allocate_narrow_matrix(node_count, state_size),
            offsets=allocate_narrow_matrix(node_count, state_size),
            velocities=allocate_narrow_matrix(node_count, state_size),
            rotated_gradients=allocate_narrow_matrix(node_count, state_size),
            mass_factors=degrees.astype(np.float32),
            curvatures=allocate_narrow_matrix(1, state_size)[0],
            axes=allocate_narrow_matrix(state_size, state_size),
            axes_transposed=allocate_narrow_matrix(state_size, state_size),
            noise_table=_get_noise_table(),
        )

    def adapt_step_size(self) -> None:
        """Shrink the step and rescale the velocities if the kinetic temperature exceeds 1.

        Exact dynamics have temperature 1, and discretization error raises it. Uncorrected, that
        would inflate the learned prior variance, which would raise the temperature further.
        """
        velocities = self.arrays.velocities[:, : self.state_size]
        temperature = float(np.einsum("ij,ij->i", velocities, velocities).mean()) / self.state_size
        standard_error = (2 / velocities.size) ** 0.5
        if temperature > 1 + TEMPERATURE_TOLERANCE + 2 * standard_error:
            velocities *= temperature**-0.5
            self.step_size = max(self.step_size * STEP_DECREASE_FACTOR, MIN_STEP_SIZE)
        else:
            self.step_size = min(self.step_size * STEP_INCREASE_FACTOR, MAX_STEP_SIZE)

    def set_prior(
        self,
        basis: Eigenbasis,
        prior_means: np.ndarray,
        states: np.ndarray,
        thread_pool: ThreadPool,
    ) -> None:
        """Express the offsets and velocities relative to a new prior.

        Args:
            basis: The eigenbasis of the new prior precision.
            prior_means: The new prior mean of each node, as a narrow matrix.
            states: The current states, as a narrow matrix.
            thread_pool: The threads that transform the blocks of nodes.
        """
        basis_change = to_narrow_matrix(self._rotation.T @ basis.rotation)
        inverse_axes = to_narrow_matrix(basis.inverse_axes)
        arrays = self.arrays._replace(prior_means=prior_means)
        arrays.axes[:, : self.state_size] = basis.axes
        arrays.axes_transposed[:, : self.state_size] = basis.axes.T
        arrays.curvatures[: self.state_size] = basis.curvatures
        self.arrays = arrays
        self._rotation = basis.rotation

        def transform_block(block: slice) -> None:
            multiply_narrow(states[block] - prior_means[block], inverse_axes, arrays.offsets[block])
            arrays.velocities[block] = multiply_narrow(
                arrays.velocities[block], basis_change, arrays.rotated_gradients[block]
            )

        thread_pool.map(transform_block, split_evenly(len(states)))


@cache
def _get_noise_table() -> np.ndarray:
    """Return a cached table of standard normal values, to be read at random offsets.

    Generating new samples would take half of the time of a step.
    """
    rng = np.random.default_rng(0)
    samples = rng.standard_normal(2**15, np.float32)
    return rng.permutation(np.concatenate([samples, -samples]) / samples.std())


@inlined
def _compute_inverse_sqrt_mass(mass_factor: float, curvatures: np.ndarray, column: int) -> Any:
    return 1 / sqrt(1 + mass_factor * load_vector(curvatures, column, AVX512_WIDTH))


@inlined
def update_velocities(
    arrays: IntegratorArrays, gradients: np.ndarray, step_size: float, start: int, stop: int
) -> None:
    """Apply the B step of BAOAB: add the log-posterior gradient to the velocities.

    Args:
        arrays: The integrator's state. The mass factors of unstable nodes are increased.
        gradients: The log-likelihood gradients with respect to the states, as a narrow matrix.
        step_size: The integration time.
        start: The index of the first node.
        stop: The exclusive end of the node range.
    """
    _, offsets, velocities, rotated_gradients, mass_factors, curvatures, axes, _, _ = arrays
    stride = len(curvatures)
    multiply_row_range(gradients, stride, np.int64(1), axes, rotated_gradients, start, stop)
    for node in range(start, stop):
        reversal_counts = broadcast(0, AVX512_WIDTH)
        for column in range(0, stride, AVX512_LANE_COUNT):
            index = node * stride + column
            old_velocity = load_vector(velocities, index, AVX512_WIDTH)
            # In the eigenbasis, the gradient of the log prior is minus the offset.
            gradient = load_vector(rotated_gradients, index, AVX512_WIDTH)
            gradient -= load_vector(offsets, index, AVX512_WIDTH)
            inverse_sqrt_mass = _compute_inverse_sqrt_mass(mass_factors[node], curvatures, column)
            new_velocity = old_velocity + step_size * gradient * inverse_sqrt_mass
            store_vector(velocities, index, clip_magnitude(new_velocity, MAX_VELOCITY))
            # A reversal beyond `MAX_VELOCITY` occurs only if the step is too large for the mass.
            is_clipped = select_where_positive(new_velocity * new_velocity - MAX_VELOCITY**2, 1, 0)
            reversal_counts += select_where_positive(old_velocity * new_velocity, 0, is_clipped)
        if sum_lanes(reversal_counts):
            mass_factors[node] = min(mass_factors[node] * MASS_GROWTH_FACTOR, MAX_MASS_FACTOR)


@inlined
def update_states(
    arrays: IntegratorArrays,
    states: np.ndarray,
    step_size: float,
    momentum: float,
    rng_key: int,
    start: int,
    stop: int,
) -> None:
    """Apply the AOA steps of BAOAB: two half-steps of drift around a partial velocity refresh.

    Args:
        arrays: The integrator's state.
        states: The output: the new states, as a narrow matrix.
        step_size: The integration time.
        momentum: The fraction of the velocity that the refresh retains.
        rng_key: The key of the counter-based generator that selects each node's noise.
        start: The index of the first node.
        stop: The exclusive end of the node range.
    """
    (
        prior_means,
        offsets,
        velocities,
        _,
        mass_factors,
        curvatures,
        _,
        axes_transposed,
        noise_table,
    ) = arrays
    stride = len(curvatures)
    noise_scale = np.sqrt(1 - momentum * momentum)
    for node in range(start, stop):
        noise_start = to_bounded_integer(
            generate_random_bits(rng_key, node), len(noise_table) - stride
        )
        for column in range(0, stride, AVX512_LANE_COUNT):
            index = node * stride + column
            old_velocity = load_vector(velocities, index, AVX512_WIDTH)
            noise_sample = load_vector(noise_table, noise_start + column, AVX512_WIDTH)
            new_velocity = momentum * old_velocity + noise_scale * noise_sample
            inverse_sqrt_mass = _compute_inverse_sqrt_mass(mass_factors[node], curvatures, column)
            displacement = step_size / 2 * (old_velocity + new_velocity) * inverse_sqrt_mass
            store_vector(velocities, index, new_velocity)
            store_vector(offsets, index, load_vector(offsets, index, AVX512_WIDTH) + displacement)
    multiply_row_range(offsets, stride, np.int64(1), axes_transposed, states, start, stop)
    for index in range(start * stride, stop * stride, AVX512_LANE_COUNT):
        state = load_vector(states, index, AVX512_WIDTH)
        state += load_vector(prior_means, index, AVX512_WIDTH)
        store_vector(states, index, clip_magnitude(state, MAX_STATE))
