"""The functions of `math` and `cmath` for scalar tensors.

Where Python raises for the domain or the range, these give NaN or an infinity.
"""

import cmath
import math
from collections.abc import Iterable
from functools import reduce
from typing import Any

import unified as un
from unified._errors import DTypeError, ShapeError
from unified._numpy import special, ufuncs
from unified._numpy.arguments import ranked
from unified._numpy.table import Function, Lacking
from unified._ops.complex_numbers import from_parts
from unified._tensor.tensor import Tensor, TensorLike

_HALF_MANTISSA = 26  # bits; the product of two such numbers is exact


def as_float(x: TensorLike) -> Tensor:
    """Return real numbers in float64."""
    if isinstance(x, int):  # which may not fit int64
        x = float(x)
    tensor = un.asarray(x, un.float64) if isinstance(x, float) else un.asarray(x)
    if tensor.dtype.kind == "c":
        raise DTypeError(f"math: expected a real number; got {tensor.dtype}. Use cmath.")
    return un.asarray(tensor, un.float64)


def as_complex(x: TensorLike) -> Tensor:
    """Return numbers in complex128."""
    return un.asarray(x, un.complex128)


def _taking(convert: Function, function: Function) -> Function:
    return lambda *args, **options: function(*map(convert, args), **options)


def _to_integer(rounding: Function) -> Function:
    def rounded(x: TensorLike, /) -> Tensor:
        return un.astype(x if _is_integer(x) else rounding(as_float(x)), un.int64)

    return rounded


def _is_integer(x: TensorLike) -> bool:
    return un.result_type(x).kind in "biu"


def _vector(op: str, values: Iterable[TensorLike], convert: Function = as_float) -> Tensor:
    if not hasattr(values, "shape"):
        items = [convert(x) for x in values]
        values = un.stack(items) if items else un.zeros(0, un.int64)
    return ranked(op, convert(values), 1, 1)


def _pair(op: str, p: Any, q: Any, convert: Function = as_float) -> tuple[Tensor, Tensor]:
    x, y = _vector(op, p, convert), _vector(op, q, convert)
    if x.size != y.size:
        raise ShapeError(f"{op}: expected two sequences of one length; got {x.size} and {y.size}.")
    return x, y


def log(x: Tensor, base: Tensor | None = None, /) -> Tensor:
    return un.log(x) if base is None else un.log(x) / un.log(base)


def hypot(*coordinates: Tensor) -> Tensor:
    return reduce(un.hypot, coordinates, as_float(0))


def dist(p: Any, q: Any, /) -> Tensor:
    return hypot(*un.subtract(*_pair("dist", p, q)))


def remainder(x: Tensor, y: Tensor, /) -> Tensor:
    """Return `x` less the nearest multiple of `y`, exactly; a tie goes to the even multiple."""
    size, step = un.where(un.signbit(x), -x, x), un.abs(y)
    above = size % step
    below = step - above
    rest = un.where(
        (above < below) | ((above == below) & (size % (2 * step) < step)), above, -below
    )
    return un.where(un.signbit(x), -rest, rest)


def modf(x: Tensor, /) -> tuple[Tensor, Tensor]:
    return un.where(un.isinf(x), un.copysign(0.0, x), ufuncs.fmod(x, as_float(1))), un.trunc(x)


def frexp(x: Tensor, /) -> tuple[Tensor, Tensor]:
    mantissa, exponent = ufuncs.frexp(x)
    return mantissa, un.astype(exponent, un.int64)


def ldexp(x: TensorLike, i: TensorLike, /) -> Tensor:
    if not _is_integer(i):
        raise DTypeError(f"ldexp: expected an integer exponent; got {un.result_type(i)}.")
    return ufuncs.ldexp(as_float(x), un.asarray(i, un.int64))


def nextafter(x: Tensor, y: Tensor, /, *, steps: int | None = None) -> Tensor:
    if steps is not None:
        raise Lacking("the option steps")
    return un.nextafter(x, y)


def ulp(x: Tensor, /) -> Tensor:
    size = un.abs(un.stop_gradient(x))
    above = un.nextafter(size, math.inf)
    return un.where(un.isinf(above), size - un.nextafter(size, 0), above - size)


def isclose(
    a: TensorLike, b: TensorLike, *, rel_tol: TensorLike = 1e-9, abs_tol: TensorLike = 0.0
) -> Tensor:
    x, y = (un.asarray(one, un.result_type(one, un.float64)) for one in (a, b))
    bound = un.maximum(as_float(rel_tol) * un.maximum(un.abs(x), un.abs(y)), as_float(abs_tol))
    return un.equal(x, y) | (un.isfinite(x) & un.isfinite(y) & (un.abs(x - y) <= bound))


def prod(iterable: Iterable[TensorLike], /, *, start: TensorLike = 1) -> Tensor:
    factors = [un.prod(iterable, 0)] if hasattr(iterable, "shape") else iterable
    return un.asarray(math.prod(factors, start=start))


def fsum(seq: Iterable[TensorLike], /) -> Tensor:
    """Return a sum as accurate as if it were taken in twice the precision, and then rounded."""
    terms, lost = _vector("fsum", seq), as_float(0)
    while terms.size > 1:
        a, b = un.reshape(un.pad(terms, (0, terms.size % 2)), (2, -1))
        terms = a + b
        taken = terms - a
        lost = lost + un.sum((a - (terms - taken)) + (b - taken))  # Knuth's exact error of a sum
    return un.add(un.sum(terms), un.stop_gradient(un.where(un.isfinite(lost), lost, 0)))


def sumprod(p: Any, q: Any, /) -> Tensor:
    """Integers give an integer, as in Python."""
    x, y = _pair("sumprod", p, q, un.asarray)
    if _is_integer(x) and _is_integer(y):
        return un.sum(un.astype(x, un.int64) * un.astype(y, un.int64))
    x, y = as_float(x), as_float(y)
    accurate = fsum(un.reshape(_halves(x)[:, None] * _halves(y), (4 * x.size,)))
    return un.where(un.isfinite(accurate), accurate, un.sum(x * y))


def fma(x: Tensor, y: Tensor, z: Tensor, /) -> Tensor:
    return sumprod([x, z], [y, 1.0])


def _halves(x: Tensor) -> Tensor:
    """Return two rows that add up to `x`, each with half of its bits."""
    mantissa, exponent = ufuncs.frexp(un.stop_gradient(x))
    high = ufuncs.ldexp(un.round(mantissa * 2.0**_HALF_MANTISSA), exponent - _HALF_MANTISSA)
    return un.stack([high, x - high])


def phase(z: Tensor, /) -> Tensor:
    return un.atan2(un.imag(z), un.real(z))


def polar(z: Tensor, /) -> tuple[Tensor, Tensor]:
    return un.abs(z), phase(z)


def rect(r: Tensor, phi: Tensor, /) -> Tensor:
    return from_parts(r * un.cos(phi), un.multiply_no_nan(r, un.sin(phi)))


_REAL_OR_COMPLEX: dict[str, Function] = {
    "acos": un.acos,
    "acosh": un.acosh,
    "asin": un.asin,
    "asinh": un.asinh,
    "atan": un.atan,
    "atanh": un.atanh,
    "cos": un.cos,
    "cosh": un.cosh,
    "exp": un.exp,
    "isfinite": un.isfinite,
    "isinf": un.isinf,
    "isnan": un.isnan,
    "log": log,
    "log10": un.log10,
    "sin": un.sin,
    "sinh": un.sinh,
    "sqrt": un.sqrt,
    "tan": un.tan,
    "tanh": un.tanh,
}
_REAL: dict[str, Function] = {
    **_REAL_OR_COMPLEX,
    "atan2": un.atan2,
    "cbrt": ufuncs.cbrt,
    "copysign": un.copysign,
    "degrees": ufuncs.degrees,
    "erf": un.special.erf,
    "erfc": un.special.erfc,
    "exp2": ufuncs.exp2,
    "expm1": un.expm1,
    "fabs": un.abs,
    "fma": fma,
    "fmod": ufuncs.fmod,
    "frexp": frexp,
    "gamma": special.gamma,
    "hypot": hypot,
    "lgamma": un.special.gammaln,
    "log1p": un.log1p,
    "log2": un.log2,
    "modf": modf,
    "nextafter": nextafter,
    "pow": un.pow,
    "radians": ufuncs.radians,
    "remainder": remainder,
    "ulp": ulp,
}
_COMPLEX: dict[str, Function] = {**_REAL_OR_COMPLEX, "phase": phase, "polar": polar}
_MATH: dict[str, Function] = {
    **{name: _taking(as_float, ours) for name, ours in _REAL.items()},
    "ceil": _to_integer(un.ceil),
    "dist": dist,
    "floor": _to_integer(un.floor),
    "fsum": fsum,
    "isclose": isclose,
    "ldexp": ldexp,
    "prod": prod,
    "sumprod": sumprod,
    "trunc": _to_integer(un.trunc),
}

MATH_FUNCTIONS: dict[Function, Function] = {
    **{getattr(math, name): ours for name, ours in _MATH.items() if hasattr(math, name)},
    **{getattr(cmath, name): _taking(as_complex, ours) for name, ours in _COMPLEX.items()},
    cmath.isclose: isclose,
    cmath.rect: _taking(as_float, rect),
}
