"""Polynomials, as coefficients from the highest power down."""

from collections.abc import Iterable
from typing import Any

import numpy as np

import unified as un
from unified._errors import ShapeError
from unified._interface.shapes import as_shape
from unified._numpy.arguments import inexact, ranked, with_rank
from unified._numpy.linalg import least_squares
from unified._numpy.table import Lacking, implements
from unified._tensor.tensor import Tensor, TensorLike


def horner(coefficients: Iterable[TensorLike], x: Tensor) -> Tensor:
    """Return the value of a polynomial at `x`."""
    value = un.zeros_like(x)
    for coefficient in coefficients:
        value = value * x + coefficient
    return value


@implements(np.polyval)
def polyval(p: TensorLike, x: TensorLike) -> Tensor:
    return horner(ranked("polyval", p, 1), un.asarray(x))


@implements(np.polyadd)
def polyadd(a1: TensorLike, a2: TensorLike) -> Tensor:
    return un.add(*_aligned("polyadd", a1, a2))


@implements(np.polysub)
def polysub(a1: TensorLike, a2: TensorLike) -> Tensor:
    return un.subtract(*_aligned("polysub", a1, a2))


@implements(np.polyder)
def polyder(p: TensorLike, m: int = 1) -> Tensor:
    coefficients = ranked("polyder", p, 1, 1)
    for _ in range(*as_shape("polyder", m)):
        coefficients = coefficients[:-1] * np.arange(len(coefficients) - 1, 0, -1)
    return coefficients


@implements(np.polyint)
def polyint(p: TensorLike, m: int = 1, k: TensorLike = None) -> Tensor:
    coefficients, (m,) = ranked("polyint", p, 1, 1), as_shape("polyint", m)
    constants = with_rank(0.0 if k is None else k, 1)
    if 1 != constants.size < m:
        raise ShapeError(f"polyint: expected one constant, or {m}; got {constants.size}.")
    for index in range(m):
        raised = coefficients / np.arange(len(coefficients), 0, -1)
        coefficients = un.concat([raised, constants[index % constants.size]], None)
    return coefficients


@implements(np.vander)
def vander(x: TensorLike, N: int | None = None, increasing: bool = False) -> Tensor:
    x = ranked("vander", x, 1, 1)
    (count,) = as_shape("vander", x.size if N is None else N)
    factors = un.broadcast_to(x[:, None], (x.size, max(count - 1, 0)))
    dtype = un.result_type(x, un.int64)
    powers = un.cumulative_prod(factors, axis=1, dtype=dtype, include_initial=True)[:, :count]
    return powers if increasing else un.flip(powers, 1)


@implements(np.polyfit)
def polyfit(
    x: TensorLike,
    y: TensorLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: TensorLike = None,
    cov: Any = False,
) -> Tensor:
    if full or cov:
        raise Lacking("the keyword full" if full else "the keyword cov")
    x, y = inexact(ranked("polyfit", x, 1, 1)), inexact(ranked("polyfit", y, 1, 2))
    (deg,) = as_shape("polyfit", deg)
    design = vander(x, deg + 1)
    if w is not None:
        weights = ranked("polyfit", w, 1, 1)
        design, y = design * weights[:, None], (y.T * weights).T
    scale = un.stop_gradient(un.linalg.vector_norm(design, axis=0))  # for a better condition
    rcond = x.size * un.finfo(x).eps if rcond is None else rcond
    return un.divide(least_squares(design / scale, y, rcond).T, scale).T


def _aligned(op: str, a1: TensorLike, a2: TensorLike) -> list[Tensor]:
    both = [ranked(op, with_rank(p, 1), 1, 1) for p in (a1, a2)]
    return [un.pad(p, (max(map(len, both)) - len(p), 0)) for p in both]
