"""Bessel functions. Their slopes are sums of neighbouring orders, which holds at 0 too."""

from functools import partial
from math import comb

import numpy as np
import scipy.special

import unified as un
from unified._errors import DomainError
from unified._scipy.special.expansions import Array, scaled_bessel
from unified._scipy.special.ufuncs import define, run, ufunc, ufunc_outputs
from unified._tensor.tensor import Tensor, TensorLike

# The signs of the orders below and above in twice the derivative.
_SIGNS = {"iv": (1, 1), "ive": (1, 1), "kv": (-1, -1), "kve": (-1, -1), "kn": (-1, -1)}


def j0(x: TensorLike, /) -> Tensor:
    """Return `jv(0, x)`."""
    return ufunc("j0", x)


def j1(x: TensorLike, /) -> Tensor:
    """Return `jv(1, x)`."""
    return ufunc("j1", x)


def y0(x: TensorLike, /) -> Tensor:
    """Return `yv(0, x)`."""
    return ufunc("y0", x)


def y1(x: TensorLike, /) -> Tensor:
    """Return `yv(1, x)`."""
    return ufunc("y1", x)


def i0(x: TensorLike, /) -> Tensor:
    """Return `iv(0, x)`."""
    return ufunc("i0", x)


def i1(x: TensorLike, /) -> Tensor:
    """Return `iv(1, x)`."""
    return ufunc("i1", x)


def k0(x: TensorLike, /) -> Tensor:
    """Return `kv(0, x)`."""
    return ufunc("k0", x)


def k1(x: TensorLike, /) -> Tensor:
    """Return `kv(1, x)`."""
    return ufunc("k1", x)


def i0e(x: TensorLike, /) -> Tensor:
    """Return `ive(0, x)`, whose slope at its kink at 0 counts as 0."""
    return ufunc("i0e", x)


def i1e(x: TensorLike, /) -> Tensor:
    """Return `ive(1, x)`."""
    return ufunc("i1e", x)


def k0e(x: TensorLike, /) -> Tensor:
    """Return `kve(0, x)`."""
    return ufunc("k0e", x)


def k1e(x: TensorLike, /) -> Tensor:
    """Return `kve(1, x)`."""
    return ufunc("k1e", x)


def jv(v: TensorLike, z: TensorLike, /) -> Tensor:
    """Return the Bessel function of the first kind."""
    return ufunc("jv", v, z)


def yv(v: TensorLike, z: TensorLike, /) -> Tensor:
    """Return the Bessel function of the second kind."""
    return ufunc("yv", v, z)


def yn(n: TensorLike, x: TensorLike, /) -> Tensor:
    """Return `yv` of a whole order."""
    return ufunc("yn", n, x)


def iv(v: TensorLike, z: TensorLike, /) -> Tensor:
    """Return the modified Bessel function of the first kind."""
    return ufunc("iv", v, z)


def kv(v: TensorLike, z: TensorLike, /) -> Tensor:
    """Return the modified Bessel function of the second kind."""
    return ufunc("kv", v, z)


def kn(n: TensorLike, x: TensorLike, /) -> Tensor:
    """Return `kv` of a whole order."""
    return ufunc("kn", n, x)


def kve(v: TensorLike, z: TensorLike, /) -> Tensor:
    """Return `kv(v, z) * exp(z)`."""
    return ufunc("kve", v, z)


def hankel1(v: TensorLike, z: TensorLike, /) -> Tensor:
    """Return `jv(v, z) + 1j * yv(v, z)`."""
    return ufunc("hankel1", v, z)


def hankel2(v: TensorLike, z: TensorLike, /) -> Tensor:
    """Return `jv(v, z) - 1j * yv(v, z)`."""
    return ufunc("hankel2", v, z)


def ive(v: TensorLike, z: TensorLike, /) -> Tensor:
    """Return `iv(v, z) * exp(-abs(z.real))`."""
    return ufunc("ive", v, z, using=_ive)


def jvp(v: TensorLike, z: TensorLike, n: int = 1) -> Tensor:
    """Return the `n`th derivative of `jv` in `z`."""
    return ufunc("jv", v, z, using=partial(_derivative, "jv", n=_count("jvp", n)))


def yvp(v: TensorLike, z: TensorLike, n: int = 1) -> Tensor:
    """Return the `n`th derivative of `yv` in `z`."""
    return ufunc("yv", v, z, using=partial(_derivative, "yv", n=_count("yvp", n)))


def ivp(v: TensorLike, z: TensorLike, n: int = 1) -> Tensor:
    """Return the `n`th derivative of `iv` in `z`."""
    return ufunc("iv", v, z, using=partial(_derivative, "iv", n=_count("ivp", n)))


def kvp(v: TensorLike, z: TensorLike, n: int = 1) -> Tensor:
    """Return the `n`th derivative of `kv` in `z`."""
    return ufunc("kv", v, z, using=partial(_derivative, "kv", n=_count("kvp", n)))


def airy(z: TensorLike, /) -> tuple[Tensor, ...]:
    """Return Airy's function Ai, its derivative, Bi and its derivative."""
    return ufunc_outputs("airy", z)


def _count(name: str, n: int) -> int:
    if n != int(n) or n < 0:
        raise DomainError(f"{name}: expected a whole number of derivatives, 0 or more; got {n}.")
    return int(n)


def _derivative(name: str, v: Tensor, z: Tensor, n: int = 1) -> Tensor:
    below, above = _SIGNS.get(name, (1, -1))
    weights = [comb(n, k) * below ** (n - k) * above**k / 2**n for k in range(n + 1)]
    terms: list[Tensor] = [w * run(name, v + (2 * k - n), z) for k, w in enumerate(weights)]
    return sum(terms[1:], terms[0])


def _slope(name: str, y: Tensor, v: Tensor, z: Tensor) -> Tensor:
    return _derivative(name, un.trunc(v) if name in ("yn", "kn") else v, z)


def _ive(v: Tensor, z: Tensor) -> Tensor:
    result: Tensor = run("ive", v, z)
    if z.dtype.kind != "c":
        return result
    return result * un.exp(1j * un.sign(un.real(z)) * un.imag(z))


def _holomorphic_ive(v: Array, z: Array) -> Array:
    """Return `iv(v, z) * exp(-sign(z.real) * z)`, which unlike `ive` has a complex derivative."""
    turn = np.exp(-1j * np.sign(z.real) * z.imag) if z.dtype.kind == "c" else 1
    return scipy.special.ive(v, z) * turn


def _scaled_slope(sign: int, v: TensorLike, x: Tensor, near: Tensor) -> Tensor:
    """Return the slope of `kve`, or for -1 of `ive`. Far out, the terms of `near` cancel."""
    if x.dtype.kind == "c":
        return near
    v = un.asarray(v, x.dtype)
    far = run("scaled_bessel", v, un.abs(x), sign=sign, order=1)
    mirrored = -un.cos(un.pi * v) if sign < 0 else un.nan
    return un.where(un.abs(x) > 100 + 2 * v**2, un.where(x < 0, mirrored * far, far), near)


def _i1e_slope(y: Tensor, x: Tensor) -> Tensor:
    return _scaled_slope(-1, 1, x, (i0e(x) + ive(2, x)) / 2 - un.sign(x) * y)


def _ive_slope(y: Tensor, v: Tensor, z: Tensor) -> Tensor:
    return _scaled_slope(-1, v, z, _derivative("ive", v, z) - un.sign(un.real(z)) * y)


define("j0", lambda y, x: -j1(x))
define("j1", lambda y, x: (j0(x) - jv(2, x)) / 2)
define("y0", lambda y, x: -y1(x))
define("y1", lambda y, x: y0(x) - y / x)
define("i0", lambda y, x: i1(x))
define("i1", lambda y, x: (i0(x) + iv(2, x)) / 2)
define("k0", lambda y, x: -k1(x))
define("k1", lambda y, x: -k0(x) - y / x)
define("i0e", lambda y, x: _scaled_slope(-1, 0, x, i1e(x) - un.sign(x) * y))
define("i1e", _i1e_slope)
define("k0e", lambda y, x: _scaled_slope(1, 0, x, y - k1e(x)))
define("k1e", lambda y, x: _scaled_slope(1, 1, x, y - k0e(x) - y / x))
define("jv", "the order", partial(_slope, "jv"))
define("yv", "the order", partial(_slope, "yv"))
define("yn", "the order", partial(_slope, "yn"))
define("iv", "the order", partial(_slope, "iv"))
define("kv", "the order", partial(_slope, "kv"))
define("kn", "the order", partial(_slope, "kn"))
define("hankel1", "the order", partial(_slope, "hankel1"))
define("hankel2", "the order", partial(_slope, "hankel2"))
define("ive", "the order", _ive_slope, kernel=_holomorphic_ive)
define("kve", "the order", lambda y, v, z: _scaled_slope(1, v, z, _derivative("kve", v, z) + y))
define("airy", lambda y, z: (y[1], z * y[0], y[3], z * y[2]))
define(
    "scaled_bessel",
    "the order",
    lambda y, v, x, sign, order: run("scaled_bessel", v, x, sign=sign, order=order + 1),
    kernel=scaled_bessel,
)
