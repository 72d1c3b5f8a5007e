"""Ops on the representation of floats: rounding, signs, and neighbouring floats."""

from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import float64, kind
from unified._interface.promotion import INTEGERS, REAL_SMALLEST_FLOAT
from unified._interface.shapes import as_int
from unified._interface.spec import Shaped
from unified._interface.traits import Traits, elementwise
from unified._ops.comparison import isfinite, where
from unified._ops.complex_numbers import from_parts, imag, real
from unified._primitives import elementwise as primitive
from unified._primitives.elementwise import binary_rule, unary_rule
from unified._tensor.composition import composition
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, copy
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike

_MAX_DECIMALS = 308  # beyond it, no power of ten is a float


@planned
def floor(x: TensorLike, /) -> Tensor:
    """Return the greatest whole number that is not above `x`, in the dtype of `x`."""
    return _to_whole(primitive.FLOOR, x)


@planned
def ceil(x: TensorLike, /) -> Tensor:
    """Return the least whole number that is not below `x`, in the dtype of `x`."""
    return _to_whole(_ceil, x)


@planned
def trunc(x: TensorLike, /) -> Tensor:
    """Return `x` without its fraction, in the dtype of `x`."""
    return _to_whole(_trunc, x)


@planned
def round(x: TensorLike, /, decimals: int = 0) -> Tensor:
    """Return the nearest number with `decimals` places; a half goes to the even neighbour."""
    x, decimals = as_tensor("round", x), as_int("round", "decimals", decimals)
    if x.dtype.kind == "c":
        return from_parts(round(real(x), decimals), round(imag(x), decimals))
    if x.dtype.kind in "iu":
        return copy(x) if decimals >= 0 else round_integers(x, decimals)
    if not decimals:
        return apply(primitive.ROUND, x)
    scale = 10.0 ** min(abs(decimals), _MAX_DECIMALS)
    if decimals < 0:
        whole = round(x / scale)
        return cast(where(whole == 0, whole, whole * scale), x.dtype)
    scaled = x * scale
    return where(isfinite(scaled), round(scaled) / scale, x)


def round_integers(x: Tensor, decimals: int) -> Tensor:
    """Return integers rounded to tens, hundreds and so on, for `decimals` below 0."""
    return apply(_round_integers, x, decimals=decimals)


def signbit(x: TensorLike, /) -> Tensor:
    """Return where the sign bit is set, as it is in -0.0."""
    return apply(primitive.SIGNBIT, x)


def copysign(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return the magnitude of `x1` with the sign bit of `x2`; its gradient at 0 is 0."""
    return apply(_copysign, x1, x2)


def nextafter(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return the float next to `x1` in the direction of `x2`; its gradient is that of `x1`."""
    return apply(primitive.NEXTAFTER, x1, x2)


def _to_whole(op: Definition, x: TensorLike) -> Tensor:
    x = as_tensor(op.name, x)
    return copy(x) if kind(x.dtype) in "biu" else apply(op, x)


@composition(unary_rule, REAL_SMALLEST_FLOAT)
def _ceil(x: Tensor) -> Tensor:
    return -floor(-x)


@composition(unary_rule, REAL_SMALLEST_FLOAT)
def _trunc(x: Tensor) -> Tensor:
    return where(x < 0, ceil(x), floor(x))


@elementwise(1)
def _round_rule(op: Definition, x: Shaped, *, decimals: int) -> Result:
    return unary_rule(op, x)


@composition(_round_rule, INTEGERS, Traits(needs_float64=True), decimals=int)
def _round_integers(x: Tensor, *, decimals: int) -> Tensor:
    return cast(round(cast(x, float64), decimals), x.dtype)  # as NumPy does


@composition(binary_rule, REAL_SMALLEST_FLOAT)
def _copysign(x: Tensor, y: Tensor) -> Tensor:
    return where(signbit(y), -abs(x), abs(x))
