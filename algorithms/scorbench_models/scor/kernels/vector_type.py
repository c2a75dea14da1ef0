"""The numba type of a SIMD vector: its lane counts, its operators and LLVM IR helpers."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numba.extending import lower_builtin, models, register_model, type_callable

BASE_LANE_COUNT = 8  # The lane count of every vector is a multiple of this.
AVX512_LANE_COUNT = 16  # LLVM splits a register of this size for a narrower processor.
INT32 = ir.IntType(32)

# numba's interface for lowering a call: it receives the arguments, and returns the result.
type Codegen = Callable[[BaseContext, ir.IRBuilder, Signature, Sequence[ir.Value]], ir.Value | None]


class VectorType(types.Type):
    """A float32 SIMD vector, represented as a struct of registers.

    LLVM would scalarize a single vector whose lane count is not a power of two.

    Args:
        lane_count: A multiple of `BASE_LANE_COUNT`.
    """

    def __init__(self, lane_count: int) -> None:
        super().__init__(f"Vector{lane_count}")
        self.register_types = [
            ir.VectorType(ir.FloatType(), min(AVX512_LANE_COUNT, lane_count - first_lane))
            for first_lane in range(0, lane_count, AVX512_LANE_COUNT)
        ]


BASE_VECTOR_TYPE = VectorType(BASE_LANE_COUNT)
register_model(VectorType)(
    lambda manager, vector_type: models.PrimitiveModel(
        manager, vector_type, ir.LiteralStructType(vector_type.register_types)
    )
)


def emit_shuffle(
    builder: ir.IRBuilder, left: ir.Value, right: ir.Value, lane_indices: Sequence[int]
) -> ir.Value:
    """Emit a `shufflevector` instruction.

    Args:
        builder: The IR builder.
        left: The first register.
        right: The second register.
        lane_indices: The lanes to select from the concatenation of `left` and `right`.
    """
    mask = ir.Constant(ir.VectorType(INT32, len(lane_indices)), list(lane_indices))
    return builder.shuffle_vector(left, right, mask)


def emit_unary_call(function_name: str, builder: ir.IRBuilder, register: ir.Value) -> ir.Value:
    """Emit a call to a unary LLVM intrinsic.

    Args:
        function_name: The intrinsic's name without prefix and type suffix, such as `sqrt`.
        builder: The IR builder.
        register: The operand.
    """
    function_type = ir.FunctionType(register.type, [register.type])
    symbol = f"llvm.{function_name}.v{register.type.count}f32"
    function = cgutils.get_or_insert_function(builder.module, function_type, symbol)
    return builder.call(function, [register])


def emit_fold(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    """Emit additions that reduce `vector` to one eight-lane register with the same sum.

    Args:
        builder: The IR builder.
        vector: A value of any `VectorType`.
    """
    registers = cgutils.unpack_tuple(builder, vector)
    addends = [register for register in registers if register.type.count == BASE_LANE_COUNT]
    wide_registers = [
        register for register in registers if register.type.count == AVX512_LANE_COUNT
    ]
    if wide_registers:
        wide_sum = reduce(partial(builder.fadd, flags=["contract"]), wide_registers)
        for first_lane in (0, BASE_LANE_COUNT):
            lane_indices = range(first_lane, first_lane + BASE_LANE_COUNT)
            addends.append(emit_shuffle(builder, wide_sum, wide_sum, lane_indices))
    return reduce(builder.fadd, addends)


def emit_element_address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    """Emit the address of an array element, without a bounds check.

    Args:
        context: numba's target context.
        builder: The IR builder.
        signature: The signature of the call that is being lowered.
        arguments: Its arguments, which start with a C-contiguous array and a flat offset.
    """
    data_pointer = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(data_pointer, [offset])


def emit_register_addresses(
    builder: ir.IRBuilder, start_address: ir.Value, vector_type: VectorType
) -> Iterator[ir.Value]:
    """Emit and yield a pointer to each register of a vector in memory.

    Args:
        builder: The IR builder.
        start_address: A pointer to the first element. It determines the element type.
        vector_type: The vector's type.
    """
    for index, register_type in enumerate(vector_type.register_types):
        memory_type = ir.VectorType(start_address.type.pointee, register_type.count)
        address = builder.gep(start_address, [INT32(index * AVX512_LANE_COUNT)])
        yield builder.bitcast(address, memory_type.as_pointer())


def make_lanewise_codegen(emit_operation: Callable[..., ir.Value], operand_count: int) -> Codegen:
    """Return a code generator that applies an operation to each register of a vector.

    Args:
        emit_operation: Receives the IR builder and one register per operand.
        operand_count: The number of leading arguments that are operands. Scalars are broadcast.
    """

    def emit_call(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        def emit_operand(argument_index: int, register_index: int) -> ir.Value:
            argument = arguments[argument_index]
            argument_type = signature.args[argument_index]
            if isinstance(argument_type, VectorType):
                return builder.extract_value(argument, register_index)
            register_type = register_types[register_index]
            scalar = context.cast(builder, argument, argument_type, types.float32)
            register = builder.insert_element(register_type(ir.Undefined), scalar, INT32(0))
            return emit_shuffle(builder, register, register, [0] * register_type.count)

        register_types = signature.return_type.register_types
        result_registers = []
        for register_index in range(len(register_types)):
            operands = [emit_operand(index, register_index) for index in range(operand_count)]
            result_registers.append(emit_operation(builder, *operands))
        return cgutils.make_anonymous_struct(builder, result_registers)

    return emit_call


def _register_vector_operator(python_operator: Callable[..., object], instruction: str) -> None:
    def infer_result_type(left: types.Type, right: types.Type) -> VectorType | None:
        vector_types = {operand for operand in (left, right) if isinstance(operand, VectorType)}
        return vector_types.pop() if len(vector_types) == 1 else None

    def emit_instruction(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
        return getattr(builder, instruction)(left, right, flags=["contract"])

    type_callable(python_operator)(lambda _context: infer_result_type)
    for operand_types in (
        (VectorType, VectorType),
        (VectorType, types.Number),
        (types.Number, VectorType),
    ):
        lower_builtin(python_operator, *operand_types)(make_lanewise_codegen(emit_instruction, 2))


_register_vector_operator(operator.add, "fadd")
_register_vector_operator(operator.iadd, "fadd")
_register_vector_operator(operator.sub, "fsub")
_register_vector_operator(operator.isub, "fsub")
_register_vector_operator(operator.mul, "fmul")
_register_vector_operator(operator.imul, "fmul")
_register_vector_operator(operator.truediv, "fdiv")
_register_vector_operator(operator.itruediv, "fdiv")
