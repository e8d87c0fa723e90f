"""A SIMD vector type for Numba: 16 float32 lanes with element-wise arithmetic.

LLVM maps the type to the processor's vector registers. Numba's auto-vectoriser cannot do so for likelihood loops,
which are short and access many arrays.

The intrinsics can be called only from compiled code. Numba supplies their first parameter, the typing context, and
passes the types of the other arguments rather than their values.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANE_COUNT = 16

type Lanes = Any
"""A vector of `LANE_COUNT` float32 values. It exists only in compiled code."""

_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)
_INT_VECTOR = ir.VectorType(ir.IntType(32), LANE_COUNT)
_BYTE_VECTOR = ir.VectorType(ir.IntType(8), LANE_COUNT)

# The IEEE 754 layout of a float32.
_MANTISSA_BIT_COUNT = 23
_MANTISSA_MASK = (1 << _MANTISSA_BIT_COUNT) - 1
_EXPONENT_BIAS = 127
_BITS_OF_ONE = _EXPONENT_BIAS << _MANTISSA_BIT_COUNT


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="lanes")


_LANES_TYPE = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOAT_VECTOR)


def _create_code_generator(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Return a Numba code generator that broadcasts scalar arguments and then calls `emit(builder, *vectors)`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            _emit_broadcast(context, builder, argument, argument_type)
            for argument, argument_type in zip(arguments, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    return generate_code


def _emit_broadcast(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == _LANES_TYPE:
        return value
    scalar = context.cast(builder, value, value_type, types.float32)
    vector = builder.insert_element(_FLOAT_VECTOR(None), scalar, _INT_VECTOR.element(0))
    return builder.shuffle_vector(vector, vector, _INT_VECTOR(None))


def _emit_pointer(context: Any, builder: Any, signature: Any, arguments: Any, vector_type: Any) -> Any:
    """Return a `vector_type` pointer into the array `arguments[0]`, at the flat offset `arguments[1]`."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    element_pointer = builder.gep(array.data, [arguments[1]])
    return builder.bitcast(element_pointer, vector_type.as_pointer())


def _create_int_vector(value: int) -> Any:
    return _INT_VECTOR([value] * LANE_COUNT)


@intrinsic
def load_lanes(_: Any, array: Any, offset: Any) -> Any:
    """Return the 16 values at the flat `offset` of a contiguous float32 `array`. Bounds are not checked."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _emit_pointer(context, builder, signature, arguments, _FLOAT_VECTOR)
        return builder.load(pointer, align=4)

    return _LANES_TYPE(array, types.intp), generate_code


@intrinsic
def store_lanes(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write `lanes` at the flat `offset` of a contiguous float32 `array`. Bounds are not checked."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _emit_pointer(context, builder, signature, arguments, _FLOAT_VECTOR)
        builder.store(arguments[2], pointer, align=4)

    return types.none(array, types.intp, _LANES_TYPE), generate_code


@intrinsic
def load_flags(_: Any, array: Any, offset: Any, mask: Any) -> Any:
    """Return 1 for each of the 16 bytes at the flat `offset` of `array` that has a bit of `mask` set, otherwise 0."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _emit_pointer(context, builder, signature, arguments, _BYTE_VECTOR)
        values = builder.load(pointer, align=1)
        masks = builder.fptoui(_emit_broadcast(context, builder, arguments[2], types.uint8), _BYTE_VECTOR)
        is_set = builder.icmp_unsigned("!=", builder.and_(values, masks), _BYTE_VECTOR(None))
        return builder.uitofp(is_set, _FLOAT_VECTOR)

    return _LANES_TYPE(array, types.intp, types.uint8), generate_code


@intrinsic
def broadcast_scalar(_: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""
    return _LANES_TYPE(value), _create_code_generator(lambda builder, lanes: lanes)


@intrinsic
def select_max(_: Any, left: Any, right: Any) -> Any:
    """Return the element-wise maximum of `left` and `right`, each a vector or a scalar."""

    def emit(builder: Any, left_lanes: Any, right_lanes: Any) -> Any:
        is_greater = builder.fcmp_ordered(">", left_lanes, right_lanes)
        return builder.select(is_greater, left_lanes, right_lanes)

    return _LANES_TYPE(left, right), _create_code_generator(emit)


@intrinsic
def extract_mantissa(_: Any, value: Any) -> Any:
    """Return `m` in [1, 2) for each positive lane `m * 2**e` of `value`."""

    def emit(builder: Any, lanes: Any) -> Any:
        mantissa_bits = builder.and_(builder.bitcast(lanes, _INT_VECTOR), _create_int_vector(_MANTISSA_MASK))
        return builder.bitcast(builder.or_(mantissa_bits, _create_int_vector(_BITS_OF_ONE)), _FLOAT_VECTOR)

    return _LANES_TYPE(value), _create_code_generator(emit)


@intrinsic
def extract_exponent(_: Any, value: Any) -> Any:
    """Return `e` for each positive lane `m * 2**e` of `value`, where `m` is in [1, 2)."""

    def emit(builder: Any, lanes: Any) -> Any:
        biased_exponent = builder.lshr(builder.bitcast(lanes, _INT_VECTOR), _create_int_vector(_MANTISSA_BIT_COUNT))
        return builder.sitofp(builder.sub(biased_exponent, _create_int_vector(_EXPONENT_BIAS)), _FLOAT_VECTOR)

    return _LANES_TYPE(value), _create_code_generator(emit)


def _define_reduction(instruction_name: str) -> Any:
    """Return an intrinsic that reduces a vector to a float64, pairwise, with the named LLVM instruction."""

    def emit(builder: Any, lanes: Any) -> Any:
        for stride in (8, 4, 2, 1):
            permutation = _INT_VECTOR([lane ^ stride for lane in range(LANE_COUNT)])
            permuted_lanes = builder.shuffle_vector(lanes, lanes, permutation)
            lanes = getattr(builder, instruction_name)(lanes, permuted_lanes)
        return builder.fpext(builder.extract_element(lanes, _INT_VECTOR.element(0)), ir.DoubleType())

    return intrinsic(lambda _, value: (types.float64(value), _create_code_generator(emit)))


sum_lanes = _define_reduction("fadd")
multiply_lanes = _define_reduction("fmul")


def _define_arithmetic(instruction_name: str, *operators: Any) -> None:
    """Implement `operators` with the named LLVM instruction, for two vectors or for a vector and a scalar."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction_name)(left, right, flags=("contract",))

    def infer_result_type(left: Any, right: Any) -> Any:
        return _LANES_TYPE if _LANES_TYPE in (left, right) else None

    for function in operators:
        type_callable(function)(lambda _: infer_result_type)
        for operand_types in ((_LANES_TYPE, _LANES_TYPE), (_LANES_TYPE, types.Number), (types.Number, _LANES_TYPE)):
            lower_builtin(function, *operand_types)(_create_code_generator(emit))


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv)


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """Return the number of set bits in the uint64 `word`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate_code
