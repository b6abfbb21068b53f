"""For kernels: `prefetch`, and eight float32 values as one, with `load`, `store`, `total`, +, − and *.

The compiler will not vectorise a loop that writes to several rows of one matrix, as they might overlap. Rows here
are a multiple of WIDTH long, and nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(32)

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class _Pack(types.Type):  # type: ignore[misc]
    pass


_PACK = _Pack("pack")
register_model(_Pack)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of matrix[row, column], the first three arguments."""
    kinds = signature.args
    matrix = context.make_array(kinds[0])(context, builder, arguments[0])
    place = [context.cast(builder, arguments[at], kinds[at], types.intp) for at in (1, 2)]
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kinds[0], matrix, place), _VECTOR.as_pointer())


def _packed(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """A pack as it is, and a number eight times over."""
    if kind == _PACK:
        return value
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, types.float32), _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


@_intrinsic
def zeros(typing: Any) -> Any:
    return _PACK(), lambda *_: _VECTOR(None)


@_intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _PACK(matrix, row, column), code


@_intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, pack: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return types.void(matrix, row, column, pack), code


@_intrinsic
def prefetch(typing: Any, array: Any, place: Any) -> Any:
    """Start bringing array[place] into the cache. `place` is a tuple of int64."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, indices = context.make_array(array)(context, builder, arguments[0]), arguments[1]
        item = cgutils.get_item_pointer(context, builder, array, values, cgutils.unpack_tuple(builder, indices))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INDEX, _INDEX, _INDEX])
        read, keep_near, data = _INDEX(0), _INDEX(3), _INDEX(1)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(item, cgutils.voidptr_t), read, keep_near, data])

    return types.void(array, place), code


@_intrinsic
def total(typing: Any, pack: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, width = arguments[0], WIDTH
        while width := width // 2:
            picks = (ir.VectorType(_INDEX, width)(list(range(start, start + width))) for start in (0, width))
            value = builder.fadd(*(builder.shuffle_vector(value, value, pick) for pick in picks))
        return builder.extract_element(value, _INDEX(0))

    return types.float32(pack), code


def _define(operation: Any, instruction: str) -> None:
    @_intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            packs = (_packed(context, builder, *pair) for pair in zip(signature.args, arguments, strict=True))
            return getattr(builder, instruction)(*packs, flags=["contract"])

        return _PACK(left, right), code

    @overload(operation)  # type: ignore[untyped-decorator]
    def choose(left: Any, right: Any) -> Any:
        def operate(left: Any, right: Any) -> Any:
            return apply(left, right)

        return operate if _PACK in (left, right) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
