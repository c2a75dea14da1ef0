"""SIMD vectors of float32 for numba kernels, and arrays that are aligned for them.

numba does not vectorize short loops over a row. These LLVM vectors have a multiple of eight lanes,
support `+ - * /` with vectors and scalars, and compile to the processor's widest registers.

An offset counts elements from the start of a C-contiguous array, and is not bounds-checked.

The intrinsics can be called only from compiled code, and their docstrings describe that call. At
compile time, numba passes them its typing context and the types of the arguments.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature

from scorbench_models.numerics.jit import has_avx512, intrinsic
from scorbench_models.scor.kernels.vector_type import (
    AVX512_LANE_COUNT,
    BASE_LANE_COUNT,
    BASE_VECTOR_TYPE,
    INT32,
    Codegen,
    VectorType,
    emit_element_address,
    emit_fold,
    emit_register_addresses,
    emit_shuffle,
    emit_unary_call,
    make_lanewise_codegen,
)

NATIVE_LANE_COUNT = AVX512_LANE_COUNT if has_avx512() else BASE_LANE_COUNT
CACHE_LINE_BYTES = 64
CACHE_LINE_FLOATS = CACHE_LINE_BYTES // 4

# The lane count must be a compile-time constant, and a tuple's length is part of its numba type.
# So a width is encoded as a tuple with one element per eight lanes.
VectorWidth = tuple[int, ...]
Vector = Any  # A `VectorType` value, which exists only in compiled code.
type Lowering = tuple[Signature, Codegen]
type IRValues = Sequence[ir.Value]


def encode_width(lane_count: int) -> VectorWidth:
    """Return the `width` argument that makes an intrinsic use `lane_count` lanes.

    Args:
        lane_count: A multiple of `BASE_LANE_COUNT`.
    """
    return (0,) * (lane_count // BASE_LANE_COUNT)


AVX512_WIDTH = encode_width(AVX512_LANE_COUNT)
NATIVE_WIDTH = encode_width(NATIVE_LANE_COUNT)


def pad_column_count(column_count: int, lane_count: int = BASE_LANE_COUNT) -> int:
    """Round `column_count` up to a multiple of `lane_count`.

    Args:
        column_count: The number of used columns.
        lane_count: The lane count of the vectors that read the rows.
    """
    return -(-column_count // lane_count) * lane_count


def allocate_aligned_rows(row_count: int, column_count: int) -> np.ndarray:
    """Allocate a zeroed float32 matrix in which no eight-lane vector spans two cache lines.

    Args:
        row_count: The number of rows.
        column_count: The number of columns, before padding to a multiple of `BASE_LANE_COUNT`.
    """
    padded_column_count = pad_column_count(column_count)
    element_count = row_count * padded_column_count
    buffer = np.zeros(element_count + CACHE_LINE_FLOATS, np.float32)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + element_count].reshape(row_count, padded_column_count)


def to_aligned_rows(matrix: np.ndarray, lane_count: int = BASE_LANE_COUNT) -> np.ndarray:
    """Return an aligned float32 copy of `matrix`, with zero-padded rows.

    Args:
        matrix: The matrix to copy.
        lane_count: The column count is padded to a multiple of this.
    """
    row_count, column_count = matrix.shape
    aligned_rows = allocate_aligned_rows(row_count, pad_column_count(column_count, lane_count))
    aligned_rows[:, :column_count] = matrix
    return aligned_rows


def _get_vector_type(width: types.Type | None) -> VectorType:
    if isinstance(width, types.BaseTuple):
        return VectorType(BASE_LANE_COUNT * len(width))
    return BASE_VECTOR_TYPE


def _is_contiguous_array(array: types.Type, *dtypes: types.Type) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and array.dtype in dtypes


@intrinsic
def broadcast(_: object, scalar: types.Number, width: types.Type | None = None) -> Lowering:
    """Return a vector with `scalar` in every lane.

    Args:
        scalar: The value, which is cast to float32.
        width: A result of `encode_width`. Defaults to eight lanes.
    """
    signature = _get_vector_type(width)(scalar, width or types.none)
    return signature, make_lanewise_codegen(lambda _builder, register: register, 1)


@intrinsic
def load_vector(
    _: object, array: types.Array, offset: types.Integer, width: types.Type | None = None
) -> Lowering | None:
    """Load consecutive elements of `array`, starting at `offset`, as a float32 vector.

    Args:
        array: A float32, int32 or int8 array.
        offset: The offset of the first element.
        width: A result of `encode_width`. Defaults to eight lanes.
    """
    if not _is_contiguous_array(array, types.float32, types.int32, types.int8):
        return None
    vector_type = _get_vector_type(width)

    def emit_load(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: IRValues
    ) -> ir.Value:
        start_address = emit_element_address(context, builder, signature, arguments)
        registers = [
            builder.load(address, align=1)
            for address in emit_register_addresses(builder, start_address, vector_type)
        ]
        if array.dtype != types.float32:
            registers = list(
                map(builder.sitofp, registers, vector_type.register_types, strict=True)
            )
        return cgutils.make_anonymous_struct(builder, registers)

    return vector_type(array, offset, width or types.none), emit_load


@intrinsic
def load_element(_: object, array: types.Array, offset: types.Integer) -> Lowering | None:
    """Load the element of `array` at the flat index `offset`.

    Args:
        array: A float32 array.
        offset: The offset of the element.
    """
    if not _is_contiguous_array(array, types.float32):
        return None

    def emit_load(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: IRValues
    ) -> ir.Value:
        return builder.load(emit_element_address(context, builder, signature, arguments))

    return types.float32(array, offset), emit_load


@intrinsic
def store_vector(
    _: object, array: types.Array, offset: types.Integer, vector: VectorType
) -> Lowering | None:
    """Store the lanes of `vector` in `array`, starting at `offset`.

    Args:
        array: A float32 array.
        offset: The offset of the first element.
        vector: The values to store.
    """
    if not _is_contiguous_array(array, types.float32):
        return None

    def emit_store(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: IRValues
    ) -> None:
        start_address = emit_element_address(context, builder, signature, arguments)
        for index, address in enumerate(emit_register_addresses(builder, start_address, vector)):
            builder.store(builder.extract_value(arguments[2], index), address, align=4)

    return types.void(array, offset, vector), emit_store


@intrinsic
def accumulate_int32(
    _: object, array: types.Array, offset: types.Integer, vector: VectorType
) -> Lowering | None:
    """Add the lanes of `vector` to the int32 elements of `array`, starting at `offset`.

    Args:
        array: An int32 array.
        offset: The offset of the first element.
        vector: The values to add, which must be integral.
    """
    if not _is_contiguous_array(array, types.int32):
        return None

    def emit_accumulation(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: IRValues
    ) -> None:
        start_address = emit_element_address(context, builder, signature, arguments)
        for index, address in enumerate(emit_register_addresses(builder, start_address, vector)):
            old_values = builder.load(address, align=4)
            increments = builder.fptosi(builder.extract_value(arguments[2], index), old_values.type)
            builder.store(builder.add(old_values, increments), address, align=4)

    return types.void(array, offset, vector), emit_accumulation


@intrinsic
def prefetch(_: object, array: types.Array, offset: types.Integer) -> Lowering:
    """Prefetch the cache line that contains the element of `array` at `offset`.

    Args:
        array: An array of any dtype.
        offset: The offset of the element. An out-of-bounds offset is safe.
    """

    def emit_prefetch(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: IRValues
    ) -> None:
        element_address = emit_element_address(context, builder, signature, arguments)
        address = builder.bitcast(element_address, cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        # The constants select a read access, maximum temporal locality and the data cache.
        builder.call(function, [address, INT32(0), INT32(3), INT32(1)])

    return types.void(array, offset), emit_prefetch


@intrinsic
def sqrt(_: object, vector: VectorType) -> Lowering:
    """Return the square root of each lane of `vector`.

    Args:
        vector: The operand.
    """
    return vector(vector), make_lanewise_codegen(partial(emit_unary_call, "sqrt"), 1)


@intrinsic
def rint(_: object, vector: VectorType) -> Lowering:
    """Round each lane of `vector` to the nearest integer.

    Args:
        vector: The operand.
    """
    return vector(vector), make_lanewise_codegen(partial(emit_unary_call, "rint"), 1)


@intrinsic
def select_where_positive(
    _: object, condition: VectorType, if_positive: types.Type, otherwise: types.Type
) -> Lowering:
    """Return the vector `np.where(condition > 0, if_positive, otherwise)`.

    Args:
        condition: The vector whose lanes are tested.
        if_positive: A vector or scalar for the lanes that are positive.
        otherwise: A vector or scalar for the remaining lanes.
    """

    def emit_select(builder: ir.IRBuilder, register: ir.Value, *choices: ir.Value) -> ir.Value:
        return builder.select(builder.fcmp_ordered(">", register, register.type(None)), *choices)

    return condition(condition, if_positive, otherwise), make_lanewise_codegen(emit_select, 3)


@intrinsic
def fold_lanes(_: object, vector: VectorType) -> Lowering:
    """Reduce `vector` to eight lanes with the same sum.

    Args:
        vector: A vector of any width.
    """

    def emit_reduction(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: IRValues
    ) -> ir.Value:
        return cgutils.make_anonymous_struct(builder, [emit_fold(builder, arguments[0])])

    return BASE_VECTOR_TYPE(vector), emit_reduction


@intrinsic
def sum_lanes(_: object, vector: VectorType) -> Lowering:
    """Return the sum of `vector`'s lanes. `sum_eight_vectors` is several times faster per sum.

    Args:
        vector: A vector of any width.
    """

    def emit_reduction(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: IRValues
    ) -> ir.Value:
        partial_sums = emit_fold(builder, arguments[0])
        for stride in (4, 2, 1):
            lane_indices = [lane ^ stride for lane in range(BASE_LANE_COUNT)]
            swapped_sums = emit_shuffle(builder, partial_sums, partial_sums, lane_indices)
            partial_sums = builder.fadd(partial_sums, swapped_sums)
        return builder.extract_element(partial_sums, INT32(0))

    return types.float32(vector), emit_reduction


@intrinsic
def sum_eight_vectors(_: object, array: types.Array, offset: types.Integer) -> Lowering | None:
    """Return the sums of eight consecutive eight-lane vectors in `array`, as one vector.

    Args:
        array: A float32 array.
        offset: The offset of the first of the 64 elements.
    """
    if not _is_contiguous_array(array, types.float32):
        return None

    def emit_reduction(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: IRValues
    ) -> ir.Value:
        start_address = builder.bitcast(
            emit_element_address(context, builder, signature, arguments),
            BASE_VECTOR_TYPE.register_types[0].as_pointer(),
        )
        registers = [
            builder.load(builder.gep(start_address, [INT32(index)]), align=4)
            for index in range(BASE_LANE_COUNT)
        ]
        # Each round halves the number of registers. Only the last crosses 128-bit boundaries.
        for first_mask, second_mask in (
            ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]),
            ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]),
            ([0, 1, 2, 3, 12, 13, 14, 15], [4, 5, 6, 7, 8, 9, 10, 11]),
        ):
            registers = [
                builder.fadd(
                    emit_shuffle(builder, left, right, first_mask),
                    emit_shuffle(builder, left, right, second_mask),
                )
                for left, right in zip(registers[::2], registers[1::2], strict=True)
            ]
        return cgutils.make_anonymous_struct(builder, registers)

    return BASE_VECTOR_TYPE(array, offset), emit_reduction
