"""NumPy's ufuncs that the standard lacks. They get tensors that are promoted already."""

import math

import numpy as np

import unified as un
from unified._interface.dtypes import float_info
from unified._numpy.arguments import ranked
from unified._numpy.table import implements, implements_scipy
from unified._tensor.tensor import Tensor

implements(np.fabs)(un.abs)
implements(np.rint)(un.round)
implements(np.float_power)(un.pow)


@implements(np.deg2rad, np.radians)
def radians(x: Tensor) -> Tensor:
    return x * (math.pi / 180)


@implements(np.rad2deg, np.degrees)
def degrees(x: Tensor) -> Tensor:
    return x * (180 / math.pi)


@implements_scipy
@implements(np.exp2)
def exp2(x: Tensor) -> Tensor:
    return un.pow(2, x)


@implements_scipy
@implements(np.cbrt)
def cbrt(x: Tensor) -> Tensor:
    is_negative = un.signbit(x)
    size = un.where(is_negative, -x, x)  # abs would make the slope at 0 zero
    root = size ** (1 / 3)
    # A third is no float. One step of Newton's method makes the root of a cube exact.
    step = un.stop_gradient((size / root**2 - root) / 3)
    root = root + un.where(un.isfinite(step), step, 0)
    return un.where(is_negative, -root, root)


@implements(np.logaddexp2)
def logaddexp2(x: Tensor, y: Tensor) -> Tensor:
    peak = un.stop_gradient(un.maximum(x, y))
    shift, unit = un.where(un.isfinite(peak), peak, 0), math.log(2)
    return shift + un.logaddexp((x - shift) * unit, (y - shift) * unit) / unit


@implements(np.fmax)
def fmax(x: Tensor, y: Tensor) -> Tensor:
    return un.where(un.isnan(y), x, un.where(un.isnan(x), y, un.maximum(x, y)))


@implements(np.fmin)
def fmin(x: Tensor, y: Tensor) -> Tensor:
    return un.where(un.isnan(y), x, un.where(un.isnan(x), y, un.minimum(x, y)))


@implements(np.fmod)
def fmod(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.kind in "iu":
        rest = x % y
        return un.where((rest != 0) & ((x < 0) != (y < 0)), rest - y, rest)
    is_negative = un.signbit(x)
    rest = un.where(is_negative, -x, x) % un.abs(y)
    return un.where(is_negative, -rest, rest)


@implements(np.divmod)
def divmod(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    return x // y, x % y


@implements(np.modf)
def modf(x: Tensor) -> tuple[Tensor, Tensor]:
    whole = un.trunc(x)
    return un.where(un.isinf(x), 0, x - whole), whole


@implements(np.heaviside)
def heaviside(x: Tensor, at_zero: Tensor) -> Tensor:
    return un.where(x == 0, at_zero, un.maximum(un.sign(x), 0))


@implements(np.ldexp)
def ldexp(x: Tensor, exponent: Tensor) -> Tensor:
    # The whole power of two may overflow where the result does not, but no third of it does.
    limit = 3 * (float_info(x.dtype).maxexp - 2)
    total = un.clip(exponent, -limit, limit)
    for third in (total // 3, (total + 1) // 3, (total + 2) // 3):
        x = x * exp2(un.astype(third, x.dtype))
    return x


@implements(np.frexp)
def frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    is_plain = un.isfinite(x) & (x != 0)
    size = un.where(is_plain, un.abs(un.stop_gradient(x)), 0.5)
    guess = un.astype(un.round(un.log2(size)), un.int32)
    exponent = guess + (ldexp(size, -guess) >= 1)
    return ldexp(x, -exponent), exponent


@implements(np.matvec)
def matvec(matrices: Tensor, vectors: Tensor) -> Tensor:
    return un.squeeze(ranked("matvec", matrices, 2) @ vectors[..., :, None], -1)


@implements(np.vecmat)
def vecmat(vectors: Tensor, matrices: Tensor) -> Tensor:
    rows = un.conj(vectors) if vectors.dtype.kind == "c" else vectors
    return un.squeeze(rows[..., None, :] @ ranked("vecmat", matrices, 2), -2)
