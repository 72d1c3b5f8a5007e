"""Linear systems, inverses, determinants and the Cholesky factor."""

from functools import cache
from itertools import combinations, permutations
from math import factorial
from typing import Any

import numpy as np

import unified as un
from unified import Backward, ForwardOperation, Tensor, register_gradient
from unified.extend import adjoint, apply, apply_many, size_bounds, times_slope

from .._shared import Partial, conjugated, times
from ._matrices import (
    divide_by_gaps,
    half_lower,
    is_negligible,
    is_significant,
    largest,
    onto_lower,
    skew,
    sparing_masked,
)

# Up to this size the polynomials are short, and exact for whole numbers.
_MAX_SPELLED_OUT = 4


@register_gradient("solve")
@sparing_masked
def solve(op: ForwardOperation) -> Backward:
    a = op.inputs[0]
    return _of_system(op, lambda g: un.linalg.solve(adjoint(a), g), lambda for_a: for_a)


@register_gradient("solve_triangular")
@sparing_masked
def solve_triangular(op: ForwardOperation) -> Backward:
    a, lower = op.inputs[0], op.attrs["lower"]
    return _of_system(
        op,
        lambda g: un.linalg.solve_triangular(adjoint(a), g, lower=not lower),
        un.tril if lower else un.triu,
    )


def _of_system(op: ForwardOperation, solve_adjoint: Partial, part_read: Partial) -> Backward:
    if 0 in op.skip_input_indices:
        return lambda g: [None, solve_adjoint(g)]
    (x,) = op.outputs

    def backward(g: Tensor) -> list[Tensor]:
        for_b = solve_adjoint(g)
        return [part_read(-for_b @ adjoint(x)), for_b]

    return backward


@register_gradient("inv")
@sparing_masked
def inv(op: ForwardOperation) -> Backward:
    (y,) = op.outputs
    return lambda g: [-(adjoint(y) @ g @ adjoint(y))]


@register_gradient("pinv")
@sparing_masked
def pinv(op: ForwardOperation) -> Backward:
    (x, rtol), (y,) = op.inputs, op.outputs

    def backward(g: Tensor) -> list[Tensor | None]:
        # The formula holds for any shape, and is cheapest for a tall one.
        if size_bounds(x.shape[-2] - x.shape[-1])[1] < 0:
            return [_of_tall_pinv(x.mT, y.mT, g.mT, rtol).mT, None]
        return [_of_tall_pinv(x, y, g, rtol), None]

    return backward


def _of_tall_pinv(x: Tensor, y: Tensor, g: Tensor, rtol: Tensor) -> Tensor:
    """Golub and Pereyra's formula, which unlike the SVD's has no gaps between kept values in it."""
    yh, gh = adjoint(y), adjoint(g)
    left, right = gh @ (y @ yh), yh @ (y @ gh)
    gradient = left - x @ (y @ left) + right - right @ (y @ x) - yh @ (g @ yh)

    # It takes the dropped values for 0. One that is not couples its vectors with the kept ones.
    u, s, vh = apply_many("svd", x)
    kept = s > rtol[..., None] * largest(s)
    is_across = kept[..., None] & ~kept[..., None, :]
    # If all are as good as 0, their vectors are arbitrary, and so are the derivatives of those.
    # Then only the change of what was dropped counts, and at a constant rank there is none.
    matters = is_significant(s[..., None, :], s[..., None])
    matters &= ~is_negligible(s, largest(s))[..., None, :]
    is_coupled = un.any(is_across & matters, (-2, -1), keepdims=True)
    dropped = x - x @ (y @ x)
    x = un.where(is_coupled, x, un.stop_gradient(x) + (dropped - un.stop_gradient(dropped)))
    u, vh = (un.where(is_coupled, z, un.stop_gradient(z)) for z in (u, vh))
    core, turned = (adjoint(u) @ z @ adjoint(vh) for z in (x, gradient))
    core = core - skew(core)
    together = divide_by_gaps(un.where(is_across, turned + adjoint(turned), 0) @ core, core, core)
    apart = divide_by_gaps(un.where(is_across, turned - adjoint(turned), 0) @ core, -core, core)
    return gradient - u @ (together - skew(together) + skew(apart)) @ vh


@register_gradient("cholesky")
@sparing_masked
def cholesky(op: ForwardOperation) -> Backward:
    (factor,) = op.outputs

    def backward(g: Tensor) -> list[Tensor]:
        upper = adjoint(factor)
        half = un.linalg.solve_triangular(upper, half_lower(upper @ un.tril(g)))
        return [onto_lower(un.linalg.solve_triangular(upper, adjoint(half)))]

    return backward


@register_gradient("det")
def det(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times_slope(g[..., None, None], _det_slope(x))]


@register_gradient("cofactors")
def higher_det(op: ForwardOperation) -> Backward:
    """A derivative is symmetric in its directions, so the cotangent is just one more of them."""
    (x, *directions), skipped = op.inputs, op.skip_input_indices

    def partial(index: int, g: Tensor) -> Tensor:
        others = [other for place, other in enumerate(directions, 1) if place != index]
        return conjugated(apply("cofactors", x, *others, conjugated(g)))

    return lambda g: [None if i in skipped else partial(i, g) for i in range(1 + len(directions))]


@register_gradient("slogdet")
def slogdet(op: ForwardOperation) -> Backward:
    (x,), (sign, _) = op.inputs, op.outputs

    def backward(g_sign: Tensor, g_log: Tensor) -> list[Tensor]:
        if x.dtype.kind == "c":
            g_log = g_log + 1j * un.imag(times_slope(g_sign, sign))
        return [times(g_log[..., None, None], adjoint(un.linalg.inv(x)))]

    return backward


def _det_slope(x: Tensor) -> Tensor:
    """Return the derivative of the determinant in each element."""
    size = x.shape[-1]
    if size not in range(2, _MAX_SPELLED_OUT + 1):
        return apply("cofactors", x)
    places, signs = _terms(size)
    factors = un.reshape(x, (*x.shape[:-2], size * size))[..., places]
    return un.sum(un.prod(factors, -1) * un.asarray(signs, dtype=x.dtype), -1)


@cache
def _terms(size: int) -> tuple[Any, Any]:
    """Return, for each term of each cofactor, the flat positions of its factors, and its sign."""
    orders = list(permutations(range(size)))
    terms = [(i, order) for i, j in np.ndindex(size, size) for order in orders if order[i] == j]
    places = [[row * size + order[row] for row in range(size) if row != i] for i, order in terms]
    shape = (size, size, factorial(size - 1))
    signs = [(-1) ** sum(a > b for a, b in combinations(order, 2)) for _, order in terms]
    return np.reshape(places, (*shape, size - 1)), np.reshape(signs, shape)
