"""Functions of Hermitian matrices, with derivatives that never divide by a small gap.

The result is its own Taylor series in a change of the matrix whose value is 0. The coefficients are
divided differences of `f`, in ordinary ops, so whatever `f` closes over gets its gradient too.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from unified._autodiff.custom_gradient import custom_gradient
from unified._autodiff.forward import jvp
from unified._errors import ShapeError, check_functions
from unified._interface.dtypes import float_info, promote_types
from unified._ops.arithmetic import div_no_nan, maximum, multiply_no_nan
from unified._ops.comparison import where
from unified._ops.complex_numbers import adjoint
from unified._ops.creation import ones_like, zeros_like
from unified._ops.identity import stop_gradient
from unified._ops.linalg.arguments import as_matrices, narrowed
from unified._ops.linalg.factorisations import eigh
from unified._ops.linalg.structure import diagonal_matrix
from unified._ops.transcendental import sqrt
from unified._primitives.markers import CUSTOM_GRADIENT
from unified._support.source import at
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply_many, cast
from unified._tensor.tensor import Tensor, TensorLike

_OP = "matrix_function"
_ORDERS = 2
_ROUNDING_EPSILONS = 4  # the error of a function that is computed well
_CANCELLING_POWER = 0.75  # of epsilon: the most that one like log(1 + exp(x)) is taken to lose


class _Jet(NamedTuple):
    """A function and its first two derivatives, at each eigenvalue."""

    value: Tensor
    slope: Tensor
    curvature: Tensor


def matrix_function(f: Callable[[Tensor], TensorLike], a: TensorLike, /) -> Tensor:
    """Return V f(Λ) Vᴴ for the Hermitian part of `a`, and an elementwise `f`.

    Two orders of derivatives in `a` hold at repeated eigenvalues too, and a third is an error.
    """
    check_functions(_OP, f)
    a, dtype = as_matrices(_OP, a, square=True)
    a = a / 2 + adjoint(a) / 2
    x, vectors = eigh(stop_gradient(a))
    jet = _jet(f, x)
    change = adjoint(vectors) @ (a - stop_gradient(a) + _remainder(a, 0)) @ vectors
    core = diagonal_matrix(jet.value) + _series(x, jet, change)
    result = vectors @ core @ adjoint(vectors)
    return narrowed(result, dtype) if result.dtype == a.dtype else result


def _jet(f: Callable[[Tensor], TensorLike], eigenvalues: Tensor) -> _Jet:
    def values(x: Tensor) -> Tensor:
        y = as_tensor(_OP, f(x))
        if y.shape[-1:] != x.shape[-1:] or y.ndim < x.ndim:
            raise ShapeError(
                f"{_OP}: expected `f` to give a value for each of {x.shape} eigenvalues; got the "
                f"shape {y.shape}. It must be elementwise.{at()}"
            )
        return cast(y, promote_types(y.dtype, x.dtype) if y.dtype.kind in "fc" else x.dtype)

    def with_slopes(x: Tensor) -> tuple[Any, ...]:
        return jvp(values, (x,), (ones_like(x),))

    (value, slope), (_, curvature) = jvp(with_slopes, (eigenvalues,), (ones_like(eigenvalues),))
    return _Jet(value, slope, curvature)


def _series(x: Tensor, jet: _Jet, change: Tensor) -> Tensor:
    """Return f[i, j] E[i, j] + Σ f[i, k, j] E[i, k] E[k, j], without an array over i, k and j."""
    gaps = _across(x)
    first, is_close = _first_differences(x, jet)
    inverse = where(is_close, 0, 1 / where(is_close, 1, gaps))
    linear, close = multiply_no_nan(change, first), where(is_close, change, 0)
    apart = multiply_no_nan(linear @ change - change @ linear, inverse)
    # Where i is close to j, the difference is taken between k and j instead.
    over_gaps = multiply_no_nan(change, inverse)
    beside = linear @ over_gaps - multiply_no_nan(change @ over_gaps, first)
    # Where k is close to both, f[i, k, j] is half the mean of their curvatures.
    sixth = jet.curvature / 6
    among = multiply_no_nan(change @ close, _summed(sixth))
    among = among + multiply_no_nan(change, sixth[..., None, :]) @ close
    return linear + where(is_close, beside + among, apart)


def _first_differences(x: Tensor, jet: _Jet) -> tuple[Tensor, Tensor]:
    """Return f[i, j], and where i and j are too close for second differences to divide by."""
    gaps = _across(x)
    bend = multiply_no_nan(gaps, _across(jet.curvature))
    is_tied = gaps == 0
    mean_slope = _summed(jet.slope) / 2 - where(is_tied, 0, bend) / 12  # Hermite's rule
    is_near, is_close = _where_rules_hold(x, stop_gradient(jet))
    quotient = _across(jet.value) / where(is_near, 1, gaps)
    return where(is_near, mean_slope, quotient), is_close


def _where_rules_hold(x: Tensor, jet: _Jet) -> tuple[Tensor, Tensor]:
    """Tell where quadrature gives the change of `f` across a gap, and where that of its slope too.

    The scale on which `f` varies is unknown, so no size of gap can decide that. A rule is taken
    where it differs from the plain difference by no more than the rounding in that.
    """
    epsilon, gaps = float(float_info(x.dtype).eps), _across(x)
    value, slope, curvature = [abs(part) for part in jet]
    terms = _summed(1 + value + (slope + curvature) * (1 + abs(x)))
    cancelled: Tensor = terms * epsilon**_CANCELLING_POWER

    def is_rounding(miss: Tensor, truncation: Tensor, size: Tensor) -> Tensor:
        """A miss that truncation cannot explain is cancellation inside `f`, or else a jump."""
        may_cancel = (miss > truncation) & (miss < cancelled)
        return may_cancel | (miss <= _summed(size) * (_ROUNDING_EPSILONS * epsilon))

    bend = gaps * _across(jet.curvature)
    of_value = abs(_across(jet.value) - gaps * (_summed(jet.slope) / 2 - bend / 12))
    of_slope = abs(_across(jet.slope) - gaps * _summed(jet.curvature) / 2)
    third_order = abs(bend) + of_slope
    # The rule's error is two orders higher again. Counting on one of them leaves a margin.
    share = sqrt(div_no_nan(third_order, third_order + _summed(slope)))
    truncation = abs(gaps) * third_order * share
    is_near = is_rounding(of_value, truncation, value + abs(x) * slope)
    # A rule may be exact over a wide gap for `f`, and not for its derivative in a parameter.
    is_near = is_near & (abs(gaps) < epsilon**0.2 * _summed(maximum(abs(x), 1)))
    is_close = is_near & is_rounding(of_slope, abs(bend), slope + abs(x) * curvature)
    return is_near | (gaps == 0), is_close | (gaps == 0)


def _across(x: Tensor) -> Tensor:
    return x[..., :, None] - x[..., None, :]


def _summed(x: Tensor) -> Tensor:
    return x[..., :, None] + x[..., None, :]


def _remainder(a: Tensor, order: int) -> Tensor:
    """Return zeros that stand for the rest of the series, and raise where that would count."""
    if order == _ORDERS:  # a backward function that raised could not be saved with a graph
        label = f"{_OP} ({_ORDERS} orders in the matrix)"
        attrs = {"count": 1, "arity": 1, "label": label, "backward": None}
        return apply_many(CUSTOM_GRADIENT, zeros_like(a), a, **attrs)[0]

    @custom_gradient
    def remainder(a: Tensor) -> tuple[Tensor, Callable[[Tensor], list[Tensor]]]:
        return zeros_like(a), lambda g: [multiply_no_nan(g, _remainder(a, order + 1))]

    zeros: Tensor = remainder(a)
    return zeros
