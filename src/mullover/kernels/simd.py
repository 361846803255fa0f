"""Vectors of 16 floats for compiled code.

Numba vectorises loops only when they are long, and ours are one or two registers wide. These helpers
emit LLVM's portable vector instructions, which become AVX-512, AVX2 or NEON. Nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from mullover.jit import inner

LANES = 16
Vector: TypeAlias = Any

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="mullover.Vector")


_vector = _VectorType()
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _vector:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _lanewise(emit: Callable[..., Any], result: Any = _vector) -> Callable[..., Vector]:
    """An operation from `emit(builder, *vectors)`. Scalar arguments are spread over the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(cgutils.unpack_tuple(builder, arguments[0]), signature.args[0], strict=True)
        return emit(builder, *(_broadcast(context, builder, value, kind) for value, kind in pairs))

    def declare(context: Any, *kinds: Any) -> Any:
        return result(types.StarArgTuple.from_types(kinds)), generate

    operation: Callable[..., Vector] = intrinsic(declare)
    return operation


def _call(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments, **flags)


def _on_bits(emit: Callable[[Any, Any], Any]) -> Callable[..., Vector]:
    return _lanewise(lambda b, x: b.bitcast(emit(b, b.bitcast(x, _INTS)), _FLOATS))


splat = _lanewise(lambda b, x: x)
fma = _lanewise(lambda b, x, y, z: _call(b, "fmuladd", _FLOATS, x, y, z))
maximum = _lanewise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
minimum = _lanewise(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
where_positive = _lanewise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, _FLOATS(None)), y, _FLOATS(None)))
total = _lanewise(
    lambda b, x: _call(b, "vector.reduce.fadd", ir.FloatType(), ir.FloatType()(-0.0), x, fastmath=["reassoc"]),
    types.float32,
)
_into_exponent = _on_bits(lambda b, x: b.shl(x, _INTS(23)))
_mantissa = _on_bits(lambda b, x: b.or_(b.and_(x, _INTS(0x007FFFFF)), _INTS(0x3F800000)))
_biased_exponent = _lanewise(lambda b, x: b.sitofp(b.lshr(b.bitcast(x, _INTS), _INTS(23)), _FLOATS))


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    operation = _lanewise(lambda b, x, y: getattr(b, instruction)(x, y))
    choose = lambda x, y: (lambda x, y: operation(x, y)) if _vector in (x, y) else None  # noqa: E731
    overload(symbol)(choose)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, column = (context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (1, 2))
    offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    return builder.gep(array.data, [offset])


def _access(emit: Callable[..., Any], result: Any) -> Callable[..., Any]:
    """A typed access to `matrix[row, column]` of a contiguous float32 matrix."""

    def declare(context: Any, matrix: Any, row: Any, column: Any, *rest: Any) -> Any:
        if (matrix.dtype, matrix.ndim, matrix.layout) != (types.float32, 2, "C"):
            return None
        signature = result(matrix, row, column, types.StarArgTuple.from_types(rest))
        return signature, lambda c, b, s, a: emit(b, _address(c, b, s, a), *cgutils.unpack_tuple(b, a[3]))

    access: Callable[..., Any] = intrinsic(declare)
    return access


def _emit_store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, _FLOATS.as_pointer()), align=4)


element = _access(lambda b, at: b.load(at), types.float32)
load = _access(lambda b, at: b.load(b.bitcast(at, _FLOATS.as_pointer()), align=4), _vector)
store = _access(_emit_store, types.none)

EXP_LIMIT = 30.0  # so that the product of two exponentials stays finite
_ROUNDER = 1.5 * 2**23 + 127  # adding it leaves the nearest whole number, biased, in a float's low bits


@inner
def exp(x: Vector) -> Vector:
    """e to the x, with x clamped to EXP_LIMIT either way. Relative error under 5e-6."""
    power = minimum(maximum(x, -EXP_LIMIT), EXP_LIMIT) * 1.4426950408889634
    whole = power + _ROUNDER
    f = power - (whole - _ROUNDER)
    series = fma(fma(fma(fma(f, 0.00956056, 0.05591746), f, 0.24024984), f, 0.69312192), f, 0.99999919)
    return series * _into_exponent(whole)


@inner
def log(x: Vector) -> Vector:
    """The natural logarithm of a positive x. Absolute error under 5e-6."""
    m = _mantissa(x)
    s = (m - 1.4142135623730951) / (m + 1.4142135623730951)
    series = fma(fma(s * s, 0.41518014, 0.66644078), s * s, 2.00000084)
    return fma(_biased_exponent(x) - 126.5, 0.6931471805599453, s * series)
