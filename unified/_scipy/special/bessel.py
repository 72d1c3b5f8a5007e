"""Bessel functions."""

import unified as un
from unified._scipy.special.ufuncs import define, ufunc
from unified._tensor.tensor import Tensor, TensorLike


def i0e(x: TensorLike, /) -> Tensor:
    """Return `i0(x) * exp(-abs(x))`."""
    return ufunc("i0e", x)


def i1e(x: TensorLike, /) -> Tensor:
    """Return `i1(x) * exp(-abs(x))`."""
    return ufunc("i1e", x)


def ive(v: TensorLike, z: TensorLike, /) -> Tensor:
    """Return `iv(v, z) * exp(-abs(z.real))`."""
    return ufunc("ive", v, z)


define("i0e", lambda y, x: i1e(x) - un.sign(x) * y)
define("i1e", lambda y, x: (i0e(x) + ive(2, x)) / 2 - un.sign(x) * y)
define("ive", "the order", lambda y, v, z: (ive(v - 1, z) + ive(v + 1, z)) / 2 - un.sign(z) * y)
