"""Spherical Bessel functions."""

from functools import partial

import numpy as np
import scipy.special

import unified as un
from unified._scipy.special.expansions import Array
from unified._scipy.special.ufuncs import define, run, run_in_double
from unified._tensor.tensor import Tensor, TensorLike


def spherical_jn(n: TensorLike, z: TensorLike, derivative: bool = False) -> Tensor:
    """Return the spherical Bessel function of the first kind, or its derivative."""
    return _spherical("spherical_jn", n, z, derivative)


def spherical_yn(n: TensorLike, z: TensorLike, derivative: bool = False) -> Tensor:
    """Return the spherical Bessel function of the second kind, or its derivative."""
    return _spherical("spherical_yn", n, z, derivative)


def spherical_in(n: TensorLike, z: TensorLike, derivative: bool = False) -> Tensor:
    """Return the modified spherical Bessel function of the first kind, or its derivative."""
    return _spherical("spherical_in", n, z, derivative)


def spherical_kn(n: TensorLike, z: TensorLike, derivative: bool = False) -> Tensor:
    """Return the modified spherical Bessel function of the second kind, or its derivative."""
    return _spherical("spherical_kn", n, z, derivative)


def _spherical(name: str, n: TensorLike, z: TensorLike, derivative: bool) -> Tensor:
    using = partial(run, name, derivative=bool(derivative))
    return run_in_double(name, using, n, z, takes_complex=True)


def _define(name: str, below: int, above: int) -> None:
    def kernel(n: Array, z: Array, *, derivative: bool) -> Array:
        return getattr(scipy.special, name)(n.astype(np.int64), z, derivative)

    def slope(y: Tensor, n: Tensor, z: Tensor, *, derivative: bool) -> Tensor:
        n, of_order = un.trunc(n), partial(run, name, derivative=derivative)
        lower = un.multiply_no_nan(below * n, of_order(n - 1, z))
        higher: Tensor = above * (n + 1) * of_order(n + 1, z)
        return (lower + higher) / (2 * n + 1)

    define(name, "the order", slope, kernel=kernel)


_define("spherical_jn", 1, -1)
_define("spherical_yn", 1, -1)
_define("spherical_in", 1, 1)
_define("spherical_kn", -1, -1)
