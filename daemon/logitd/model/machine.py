"""Single machine instructions that Numba has no name for. Words are little-endian int64."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE = 64  # bytes

_I1, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (1, 32, 64, 128))


def instruction(returns: Any, *takes: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `emit(builder, *values)` callable from kernels. An array arrives as its address."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = []
            given = zip(cgutils.unpack_tuple(builder, arguments[0]), signature.args[0], strict=True)
            for (value, kind), wanted in zip(given, takes, strict=True):
                if wanted is types.Array:
                    values.append(context.make_array(kind)(context, builder, value).data)
                else:
                    values.append(context.cast(builder, value, kind, wanted))
            result = emit(builder, *values)
            return context.get_dummy_value() if returns is types.void else result

        def typer(typing_context: Any, *kinds: Any) -> Any:
            return returns(types.StarArgTuple.from_types(kinds)), generate

        typer.__name__ = emit.__name__
        compiled: Callable[..., Any] = intrinsic(typer)
        return compiled

    return define


@instruction(types.int64, types.Array, types.int64)
def load_word(builder: Any, address: Any, at: Any) -> Any:
    """Eight bytes of a byte array. The caller checks the bounds."""
    return builder.load(builder.bitcast(builder.gep(address, [at]), _I64.as_pointer()), align=1)


@instruction(types.boolean, types.boolean)
def likely(builder: Any, condition: Any) -> Any:
    """The condition, with a hint to lay out the code for its being true."""
    kind = ir.FunctionType(_I1, [_I1, _I1])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.expect.i1")
    return builder.call(function, [condition, _I1(1)])


@instruction(types.int64, types.int64)
def trailing_zeros(builder: Any, word: Any) -> Any:
    return builder.cttz(word, _I1(0))


@instruction(types.int64, types.int64)
def count_set_bits(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@instruction(types.int64, types.Array, types.int64, types.uint32, types.uint32)
def match_cache_line(builder: Any, address: Any, start: Any, mask: Any, expected: Any) -> Any:
    """Set bit i where `array[start + i] & mask == expected`, for 16 items of a uint32 array.

    The caller checks the bounds.
    """
    vector_type = ir.VectorType(_I32, CACHE_LINE // 4)

    def broadcast(scalar: Any) -> Any:
        vector = builder.insert_element(vector_type(ir.Undefined), scalar, _I32(0))
        return builder.shuffle_vector(vector, vector, vector_type(None))

    pointer = builder.bitcast(builder.gep(address, [start]), vector_type.as_pointer())
    masked = builder.and_(builder.load(pointer, align=4), broadcast(mask))
    matches = builder.icmp_unsigned("==", masked, broadcast(expected))
    return builder.zext(builder.bitcast(matches, ir.IntType(vector_type.count)), _I64)


@instruction(types.int64, types.int64, types.int64)
def folded_product(builder: Any, left: Any, right: Any) -> Any:
    """The two halves of the unsigned 128-bit product, xored."""
    product = builder.mul(builder.zext(left, _I128), builder.zext(right, _I128))
    return builder.trunc(builder.xor(product, builder.lshr(product, _I128(64))), _I64)


@instruction(types.float64, types.float64, types.float64, types.float64)
def multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend, rounded once."""
    return builder.fma(left, right, addend)


@instruction(types.int64, types.float64)
def float_bits(builder: Any, value: Any) -> Any:
    return builder.bitcast(value, _I64)


@instruction(types.void, types.Array, types.int64)
def prefetch(builder: Any, address: Any, index: Any) -> None:
    """Start loading an item of an array into the cache."""
    pointer = builder.bitcast(builder.gep(address, [index]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [pointer, _I32(0), _I32(3), _I32(1)])
