"""A Numba type for four floats in one register, so that four models cost as much as one.

Vectors take `+ - * /` with each other and with numbers, and `v[i]`. Numba would not find these
instructions by itself in loops this short. Everything here is for compiled code only.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 4
Vector = Any

_I32 = ir.IntType(32)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"vector({element})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


def _convert(context: Any, builder: Any, value: Any, kind: Any, wanted: VectorType) -> Any:
    """Widens a vector, or repeats a number."""
    blank = context.get_value_type(wanted)(ir.Undefined)
    if isinstance(kind, VectorType):
        return value if kind == wanted else builder.fpext(value, blank.type)
    number = context.cast(builder, value, kind, wanted.element)
    first = builder.insert_element(blank, number, _I32(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_I32, WIDTH)(None))


def _address(context: Any, builder: Any, array: Any, kind: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(data, context.get_value_type(VectorType(kind.dtype)).as_pointer())


def _load(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, values[0], array), align=4)

    return VectorType(array.dtype)(array), generate


def _store(_: Any, array: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = _convert(context, builder, values[1], value, VectorType(array.dtype))
        builder.store(vector, _address(context, builder, values[0], array), align=4)

    return types.void(array, value), generate


def _broadcast(_: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _convert(context, builder, values[0], number, signature.return_type)

    return VectorType(types.float32)(number), generate


def _sqrt(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type])
        name = f"llvm.sqrt.v{WIDTH}f{vector.element.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return vector(vector), generate


load = intrinsic(_load)  # an array of four floats, as a vector
store = intrinsic(_store)  # fills such an array from a vector, or with one number
broadcast = intrinsic(_broadcast)  # four float32 of one value
sqrt = intrinsic(_sqrt)


def minimum(left: Vector, right: Vector) -> Vector:
    """Lane by lane."""


def maximum(left: Vector, right: Vector) -> Vector:
    """Lane by lane."""


def _define(emit: Callable[[Any, Any, Any], Any], *functions: Any) -> None:
    """An operation on two vectors, or a vector and a number. The wider vector sets its type."""

    def result(left, right):  # type: ignore[no-untyped-def]  # Numba inspects the signature
        vectors = [kind for kind in (left, right) if isinstance(kind, VectorType)]
        return max(vectors, key=lambda kind: kind.element.bitwidth, default=None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs, wanted = zip(values, signature.args, strict=True), signature.return_type
        return emit(builder, *(_convert(context, builder, v, kind, wanted) for v, kind in pairs))

    for function in functions:
        type_callable(function)(lambda _: result)
        lower_builtin(function, VectorType, VectorType)(generate)
        lower_builtin(function, VectorType, types.Number)(generate)
        lower_builtin(function, types.Number, VectorType)(generate)


_FUSED = {"flags": ["contract"]}  # a product and a sum may be one instruction
_define(partial(ir.IRBuilder.fadd, **_FUSED), operator.add, operator.iadd)
_define(partial(ir.IRBuilder.fsub, **_FUSED), operator.sub, operator.isub)
_define(partial(ir.IRBuilder.fmul, **_FUSED), operator.mul, operator.imul)
_define(ir.IRBuilder.fdiv, operator.truediv)
_define(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), x, y), minimum)
_define(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y), maximum)

type_callable(operator.getitem)(
    lambda _: lambda vector, index: vector.element if isinstance(vector, VectorType) else None
)
lower_builtin(operator.getitem, VectorType, types.Integer)(
    lambda context, builder, signature, values: builder.extract_element(*values)
)
