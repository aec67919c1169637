"""Fixed-width vectors for numba.

A loop over an array slice keeps its running sums in memory. These keep them in registers, and
LLVM splits them into whatever vector width the processor has.
"""

from collections.abc import Callable, Sequence
from functools import partial

from llvmlite import ir
from numba import types
from numba.core import cgutils, typing
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import intrinsic, models, register_model

BLOCK = 16
_CACHE_LINE = 64

_Values = Sequence[ir.Value]
_Intrinsic = tuple[Signature, Callable[..., ir.Value | None]]  # its types, and what emits its code


class Lanes(types.Type):
    def __init__(self, dtype: types.Float, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(name=f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _address(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: Signature,
    args: _Values,
    pointee: ir.Type,
) -> ir.Value:
    """The address of ``args[0][args[1], args[2], ...]``, without bounds checks."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    offset = context.get_constant(types.intp, 0)
    for axis, stride in zip(range(1, len(args)), cgutils.unpack_tuple(builder, array.strides)):
        position = context.cast(builder, args[axis], signature.args[axis], types.intp)
        offset = builder.add(offset, builder.mul(position, stride))
    return cgutils.pointer_add(builder, array.data, offset, pointee.as_pointer())


def _call(
    builder: ir.IRBuilder,
    name: str,
    vector: ir.VectorType,
    result: ir.Type,
    args: _Values,
    fastmath: tuple[str, ...] = (),
) -> ir.Value:
    suffix = f"v{vector.count}{vector.element.intrinsic_name}"
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"{name}.{suffix}")
    return builder.call(function, args, fastmath=fastmath)


@intrinsic(prefer_literal=True)
def zeros(_: typing.Context, like: types.Array | Lanes, count: types.IntegerLiteral) -> _Intrinsic:
    lanes = Lanes(like.dtype, count.literal_value)

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        return ir.Constant(context.get_value_type(lanes), None)

    return lanes(like, count), emit


@intrinsic
def load(
    _: typing.Context,
    array: types.Array,
    row: types.Integer,
    part: types.Integer,
    channel: types.Integer,
    like: Lanes,
) -> _Intrinsic:
    """As many channels of ``array[row, part]`` as ``like`` has lanes."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        address = _address(context, builder, signature, args, args[4].type)
        return builder.load(address, align=like.dtype.bitwidth // 8)

    return like(array, row, part, channel, like), emit


@intrinsic
def store(
    _: typing.Context,
    array: types.Array,
    row: types.Integer,
    part: types.Integer,
    channel: types.Integer,
    value: Lanes,
) -> _Intrinsic:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> None:
        address = _address(context, builder, signature, args, args[4].type)
        builder.store(args[4], address, align=value.dtype.bitwidth // 8)

    return types.none(array, row, part, channel, value), emit


def _prefetch(
    num_bytes: int, context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
) -> None:
    address, word = _address(context, builder, signature, args, ir.IntType(8)), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for offset in range(0, num_bytes, _CACHE_LINE):
        builder.call(function, [builder.gep(address, [word(offset)]), word(0), word(3), word(1)])


@intrinsic
def prefetch(
    _: typing.Context,
    array: types.Array,
    row: types.Integer,
    part: types.Integer,
    channel: types.Integer,
    like: Lanes,
) -> _Intrinsic:
    """Starts fetching what :func:`load` would read."""
    num_bytes = like.count * like.dtype.bitwidth // 8
    return types.none(array, row, part, channel, like), partial(_prefetch, num_bytes)


@intrinsic
def prefetch_item(_: typing.Context, vector: types.Array, position: types.Integer) -> _Intrinsic:
    """Starts fetching ``vector[position]``, or the start of that row of a matrix."""
    return types.none(vector, position), partial(_prefetch, 1)


@intrinsic
def multiply_add(
    _: typing.Context, factor: Lanes | types.Number, value: Lanes, total: Lanes
) -> _Intrinsic:
    """``factor * value + total``, where ``factor`` is a vector or a number."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        first, vector = args[0], args[1].type
        if not isinstance(factor, Lanes):
            number = context.cast(builder, first, factor, value.dtype)
            blank, word = ir.Constant(vector, None), ir.IntType(32)
            everywhere = ir.Constant(ir.VectorType(word, vector.count), None)
            first = builder.insert_element(blank, number, word(0))
            first = builder.shuffle_vector(first, blank, everywhere)
        return _call(builder, "llvm.fmuladd", vector, vector, [first, args[1], args[2]])

    return value(factor, value, total), emit


@intrinsic
def lane_sum(_: typing.Context, value: Lanes) -> _Intrinsic:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        vector = args[0].type
        operands = [vector.element(-0.0), args[0]]
        name = "llvm.vector.reduce.fadd"
        return _call(builder, name, vector, vector.element, operands, fastmath=("reassoc",))

    return value.dtype(value), emit


@intrinsic
def transpose_block(
    _: typing.Context,
    source: types.Array,
    matrix: types.Integer,
    top: types.Integer,
    left: types.Integer,
    out: types.Array,
) -> _Intrinsic:
    """Transposes the square of ``source[matrix]`` at ``(top, left)`` into ``out[matrix]``."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> None:
        vector = ir.VectorType(context.get_value_type(source.dtype), BLOCK)
        align = source.dtype.bitwidth // 8

        def line(array: ir.Value, row: ir.Value, column: ir.Value, offset: int) -> ir.Value:
            place = array, args[1], builder.add(row, row.type(offset)), column
            return _address(context, builder, signature, place, vector)

        def interleave(first: ir.Value, second: ir.Value, half: int) -> ir.Value:
            picks = [half * BLOCK // 2 + i // 2 + i % 2 * BLOCK for i in range(BLOCK)]
            return builder.shuffle_vector(
                first, second, ir.VectorType(ir.IntType(32), BLOCK)(picks)
            )

        rows = [builder.load(line(args[0], args[2], args[3], i), align=align) for i in range(BLOCK)]
        for _ in range(BLOCK.bit_length() - 1):  # so many perfect shuffles make a transpose
            halves = zip(rows, rows[BLOCK // 2 :])
            rows = [interleave(first, second, half) for first, second in halves for half in (0, 1)]
        for i, row in enumerate(rows):
            builder.store(row, line(args[4], args[3], args[2], i), align=align)

    return types.none(source, matrix, top, left, out), emit
