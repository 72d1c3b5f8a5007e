"""Norms of vectors and matrices. None overflows on the way, and at 0 each has a gradient of 0."""

from math import inf, isnan
from typing import Any

from unified._errors import ShapeError
from unified._interface.annotations import CHECK_NUMERICS, annotated
from unified._interface.shapes import Axes, as_axes, reduced
from unified._ops.comparison import isfinite, where
from unified._ops.complex_numbers import from_parts, imag, real, squared_magnitude
from unified._ops.identity import stop_gradient
from unified._ops.linalg.arguments import as_floats, as_matrices, narrowed
from unified._ops.linalg.gaps import is_negligible
from unified._ops.manipulation import moveaxis, reshape
from unified._ops.reductions import Axis, max, min, sum
from unified._ops.sizes import leading, never_empty
from unified._ops.statistics import root_of_squares
from unified._primitives.linalg import SVDVALS
from unified._tensor.conversion import as_number
from unified._tensor.dispatch import apply
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike

_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, inf, -inf)


@planned
def vector_norm(
    x: TensorLike, /, *, axis: Axis = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """Return the `ord`-norm over `axis`; an element that is 0 gets a gradient of 0."""
    x, dtype = as_floats("vector_norm", x)
    axes = as_axes("vector_norm", axis, x.ndim)
    return narrowed(_of_vectors("vector_norm", x, axes, bool(keepdims), ord), dtype)


@planned
def matrix_norm(x: TensorLike, /, *, keepdims: bool = False, ord: float | str = "fro") -> Tensor:
    """Return a norm of each matrix; tied rows, columns or singular values share the gradient."""
    x, dtype = as_matrices("matrix_norm", x)
    axes = (x.ndim - 2, x.ndim - 1)
    return narrowed(_of_matrices("matrix_norm", x, axes, bool(keepdims), ord), dtype)


@planned
def norm(
    x: TensorLike, ord: float | str | None = None, axis: Axis = None, keepdims: bool = False
) -> Tensor:
    """Return `vector_norm` over one axis or `matrix_norm` over two; by default, Euclid's of all."""
    x, dtype = as_floats("norm", x)
    axes = as_axes("norm", axis, x.ndim, keep_order=True)
    if ord is None and (axis is None or len(axes) in (1, 2)):
        return narrowed(root_of_squares(x, axes, keepdims=keepdims), dtype)
    if len(axes) not in (1, 2):
        raise ShapeError(
            f"norm: expected one axis, for vectors, or two, for matrices; got the axes {axes} of "
            f"the shape {x.shape}. For more, use vector_norm."
        )
    of = _of_vectors if len(axes) == 1 else _of_matrices
    return narrowed(of("norm", x, axes, bool(keepdims), ord), dtype)


def _of_vectors(op: str, x: Tensor, axes: Axes, keepdims: bool, ord: Any) -> Tensor:
    if isinstance(ord, str) or isnan(p := float(as_number(op, "ord", ord))):
        raise ShapeError(f"{op}: for vectors, expected a number as ord; got {ord!r}.")
    if p == 2:
        return root_of_squares(x, axes, keepdims=keepdims)
    sizes = abs(x)
    if p == 0:
        return sum(x != 0, axes, dtype=sizes.dtype, keepdims=keepdims)
    if p == 1:
        return sum(sizes, axes, keepdims=keepdims)
    if abs(p) == inf:
        return _extreme(op, sizes, axes, keepdims, p)
    if not x.size:
        return sum(sizes, axes, keepdims=keepdims) ** (1 / p)

    # The element that weighs most becomes 1. If it is 0, so is the norm.
    peak = _extreme(op, never_empty(stop_gradient(sizes), axes, 1), axes, True, p)
    scale = where(isfinite(peak) & (peak > 0), peak, 1)
    if p > 0 and p % 2 == 0:  # smooth at 0, which `abs` would hide from higher derivatives
        parts = from_parts(real(x) / scale, imag(x) / scale) if x.dtype.kind == "c" else x / scale
        terms = squared_magnitude(parts) ** (p / 2)
    else:
        with annotated((CHECK_NUMERICS, "off")):  # for p < 0, a 0 gives inf and then the norm 0
            terms = (sizes / scale) ** p
    total = where(peak == 0, 1, sum(terms, axes, keepdims=True))
    return reshape(where(peak == 0, 0, scale * total ** (1 / p)), reduced(x.shape, axes, keepdims))


def _of_matrices(op: str, x: Tensor, axes: Axes, keepdims: bool, ord: Any) -> Tensor:
    ord = ord if isinstance(ord, str) else as_number(op, "ord", ord)
    if ord not in _MATRIX_ORDERS:
        raise ShapeError(
            f"{op}: for matrices, expected one of {', '.join(map(repr, _MATRIX_ORDERS))} as ord; "
            f"got {ord!r}."
        )
    if ord == "fro":
        return root_of_squares(x, axes, keepdims=keepdims)
    if ord in ("nuc", 2, -2):
        result = _of_singular_values(op, apply(SVDVALS, moveaxis(x, axes, (-2, -1))), ord)
        return reshape(result, reduced(x.shape, axes, keepdims))
    sums = sum(abs(x), axes[0] if abs(ord) == 1 else axes[1], keepdims=True)
    return _extreme(op, sums, axes, keepdims, ord)


def _of_singular_values(op: str, s: Tensor, ord: Any) -> Tensor:
    """Zeros and ties are those up to rounding, so that every backend sees the same kinks."""
    largest = leading(s, (s.ndim - 1,))
    s = where(is_negligible(s, largest) & isfinite(largest), stop_gradient(s), s)
    if ord == "nuc":
        return sum(s, -1)
    last = (s.ndim - 1,)
    extreme = _extreme(op, stop_gradient(s), last, True, ord)
    # Tied values take the very value of the extreme one, and keep their own gradients.
    is_tied = is_negligible(s - extreme, largest) & isfinite(largest)
    return _extreme(op, where(is_tied, extreme + (s - stop_gradient(s)), s), last, False, ord)


def _extreme(op: str, sizes: Tensor, axes: Axes, keepdims: bool, ord: float) -> Tensor:
    """Return the largest of `sizes`, which is 0 if there is none, or for `ord < 0` the least."""
    if all(sizes.shape[axis] != 0 for axis in axes):
        if ord > 0:
            return max(never_empty(sizes, axes, 0), axes, keepdims=keepdims)
        return min(sizes, axes, keepdims=keepdims)
    if ord < 0:
        raise ShapeError(f"{op}: ord={ord} takes the least of some values, and there are none.")
    return sum(sizes, axes, keepdims=keepdims)
