"""Sixteen float32 numbers, usually neighbouring bins, as one value inside a kernel.

A kernel is written as if for a single bin, and each operation becomes one vector instruction whatever LLVM's
loop vectoriser decides. Values are real or complex, and mix with each other and with plain numbers under
`+ - * /`. Complex ones have `.real` and `.imag`. The functions here exist only inside kernels.
"""

import math
import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any, ClassVar

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, make_attribute_wrapper, models, register_model

from rtbss.dsp.simd.jit import FAST_MATH

LANES = 16
VECTOR = ir.VectorType(ir.FloatType(), LANES)
_BITS = ir.VectorType(ir.IntType(32), LANES)

type Lanes = Any  # for annotations: a real or complex value


class Typing(AbstractTemplate):
    """Tried before numba's own templates for an operator, which are many, and slow to refuse."""

    metadata: ClassVar = {"target": "cpu"}


class _Real(types.Type):
    pass


class _Complex(types.Type):
    pass


REAL, COMPLEX = _Real("real_lanes"), _Complex("complex_lanes")
register_model(_Real)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))
register_model(_Complex)(lambda manager, kind: models.StructModel(manager, kind, [("real", REAL), ("imag", REAL)]))
make_attribute_wrapper(_Complex, "real", "real")
make_attribute_wrapper(_Complex, "imag", "imag")


@cache
def _floats(value: float) -> ir.Constant:
    return ir.Constant(VECTOR, [value] * LANES)


@cache
def _integers(value: int) -> ir.Constant:
    return ir.Constant(_BITS, [value] * LANES)


def parts_of(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """The LLVM vectors of a value: [real] or [real, imaginary]. A plain number fills every lane."""
    if kind == COMPLEX:
        return cgutils.unpack_tuple(builder, value, 2)
    if kind == REAL:
        return [value]
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_floats(0.0), number, ir.IntType(32)(0))
    return [builder.shuffle_vector(first, first, _integers(0))]


def value_of(builder: Any, parts: list[Any]) -> Any:
    """The inverse of `parts_of`."""
    return parts[0] if len(parts) == 1 else cgutils.pack_struct(builder, parts)


def _arithmetic(builder: Any, symbol: str, a: list[Any], b: list[Any]) -> list[Any]:
    add, subtract, multiply, divide = (
        partial(instruction, flags=FAST_MATH)
        for instruction in (builder.fadd, builder.fsub, builder.fmul, builder.fdiv)
    )
    if symbol in "+-":
        size = max(len(a), len(b))
        a, b = ([*side, _floats(0.0)][:size] for side in (a, b))
        return [(add if symbol == "+" else subtract)(x, y) for x, y in zip(a, b, strict=True)]
    if symbol == "/":
        return [divide(x, b[0]) for x in a]
    if len(a) == len(b) == 2:
        return [subtract(multiply(a[0], b[0]), multiply(a[1], b[1])), add(multiply(a[0], b[1]), multiply(a[1], b[0]))]
    return [multiply(x, y) for x in a for y in b]


def _define_operator(symbol: str, function: Callable[..., Any]) -> None:
    class Operator(Typing):
        def generic(self, args: tuple[Any, ...], keywords: Any) -> Any:
            ours = [kind in (REAL, COMPLEX) for kind in args]
            plain = [isinstance(kind, types.Integer | types.Float) for kind in args]
            if any(ours) and sum(ours) + sum(plain) == 2 and not (symbol == "/" and args[1] == COMPLEX):
                return (COMPLEX if COMPLEX in args else REAL)(*args)
            return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = (parts_of(context, builder, kind, value) for kind, value in zip(signature.args, args, strict=True))
        return value_of(builder, _arithmetic(builder, symbol, a, b))

    infer_global(function)(Operator)
    for ours in (_Real, _Complex):
        for other in (_Real, _Complex):
            lower_builtin(function, ours, other)(lower)
        lower_builtin(function, ours, types.Number)(lower)
        lower_builtin(function, types.Number, ours)(lower)


for _symbol, _name in {"+": "add", "-": "sub", "*": "mul", "/": "truediv"}.items():
    _define_operator(_symbol, getattr(operator, _name))
    _define_operator(_symbol, getattr(operator, "i" + _name))


def _emit(result: Any, kinds: tuple[Any, ...], body: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    """An intrinsic whose `body` takes the builder and the vectors of all arguments, in order."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(signature.args, args, strict=True)
        return body(builder, *(part for kind, value in pairs for part in parts_of(context, builder, kind, value)))

    return result(*kinds), lower


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, args, fastmath=FAST_MATH)


def _choose(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    value = _floats(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        value = builder.fadd(builder.fmul(value, x, flags=["contract"]), _floats(coefficient), flags=["contract"])
    return value


def _log(builder: Any, x: Any) -> Any:
    # x = 2^e m with m in [1/sqrt 2, sqrt 2), and log m = 2 artanh((m - 1) / (m + 1)).
    bits = builder.bitcast(x, _BITS)
    exponent = builder.ashr(builder.sub(bits, _integers(0x3F3504F3)), _integers(23))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, _integers(23))), VECTOR)
    ratio = builder.fdiv(builder.fsub(mantissa, _floats(1.0)), builder.fadd(mantissa, _floats(1.0)))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2.0, 2 / 3, 2 / 5, 2 / 7])
    whole = builder.fmul(builder.sitofp(exponent, VECTOR), _floats(math.log(2)))
    return builder.fadd(builder.fmul(series, ratio), whole)


def _exp(builder: Any, x: Any) -> Any:
    # e^x = 2^n e^r with |r| <= log(2) / 2. The clamp keeps 2^n a normal number.
    x = _choose(builder, x, _floats(-80.0), x, _floats(-80.0))
    x = _choose(builder, x, _floats(80.0), _floats(80.0), x)
    biased = builder.fptosi(_polynomial(builder, x, [127.5, 1 / math.log(2)]), _BITS)
    whole = builder.sitofp(builder.sub(biased, _integers(127)), VECTOR)
    rest = builder.fsub(x, builder.fmul(whole, _floats(math.log(2))))
    series = _polynomial(builder, rest, [1 / math.factorial(n) for n in range(7)])
    return builder.fmul(series, builder.bitcast(builder.shl(biased, _integers(23)), VECTOR))


def _cis(builder: Any, angle: Any) -> Any:
    # The series are summed for half the angle, which lies within a quarter turn; squaring doubles it again.
    turns = builder.fmul(angle, _floats(0.5 / math.pi))
    half = builder.fmul(builder.fsub(turns, _call(builder, "rint", VECTOR, turns)), _floats(math.pi))
    square = builder.fmul(half, half)
    cosine, sine = (
        _polynomial(builder, square, [(-1) ** n / math.factorial(2 * n + odd) for n in range(6)]) for odd in (0, 1)
    )
    root = [cosine, builder.fmul(sine, half)]
    return value_of(builder, _arithmetic(builder, "*", root, root))


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """A real value with `number` in every lane."""
    return _emit(REAL, (number,), lambda builder, x: x)


@intrinsic
def pair(typing: Any, real: Any, imag: Any) -> Any:
    """A complex value from its parts."""
    return _emit(COMPLEX, (real, imag), lambda builder, x, y: value_of(builder, [x, y]))


@intrinsic
def conj(typing: Any, z: Any) -> Any:
    return _emit(COMPLEX, (z,), lambda builder, x, y: value_of(builder, [x, builder.fneg(y)]))


@intrinsic
def abs2(typing: Any, z: Any) -> Any:
    """The squared magnitude of a complex value."""

    def body(builder: Any, x: Any, y: Any) -> Any:
        return builder.fadd(builder.fmul(x, x, flags=FAST_MATH), builder.fmul(y, y, flags=FAST_MATH), flags=FAST_MATH)

    return _emit(REAL, (z,), body)


@intrinsic
def total(typing: Any, x: Any) -> Any:
    """The sum over the lanes of a real value, as a float32."""
    start = ir.FloatType()(0.0)
    return _emit(types.float32, (x,), lambda builder, x: _call(builder, "vector.reduce.fadd", start.type, start, x))


@intrinsic
def where_above(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a > b, else `otherwise`. All are real."""
    return _emit(REAL, (a, b, then, otherwise), _choose)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger in each lane; `b` where `a` is NaN."""
    return _emit(REAL, (a, b), lambda builder, x, y: _choose(builder, x, y, x, y))


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """The smaller in each lane; `b` where `a` is NaN."""
    return _emit(REAL, (a, b), lambda builder, x, y: _choose(builder, y, x, x, y))


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    return _emit(REAL, (x,), lambda builder, x: _call(builder, "sqrt", VECTOR, x))


@intrinsic
def log(typing: Any, x: Any) -> Any:
    """The natural logarithm of a positive value. Zero gives about -88."""
    return _emit(REAL, (x,), _log)


@intrinsic
def exp(typing: Any, x: Any) -> Any:
    """The exponential, with its argument held within -80 to 80."""
    return _emit(REAL, (x,), _exp)


@intrinsic
def cis(typing: Any, angle: Any) -> Any:
    """exp(i * angle)."""
    return _emit(COMPLEX, (angle,), _cis)
