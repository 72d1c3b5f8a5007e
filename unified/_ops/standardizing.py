"""The heart of `layer_norm`: giving each row the mean 0 and the variance 1, and its gradient."""

from unified._errors import ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import float_info
from unified._interface.promotion import REAL_FULL_FLOAT
from unified._interface.shapes import Axes
from unified._interface.spec import Shaped
from unified._interface.traits import along_axes
from unified._ops.arithmetic import multiply, multiply_no_nan, reciprocal, square
from unified._ops.comparison import where
from unified._ops.creation import ones
from unified._ops.reductions import mean
from unified._ops.sizes import leading
from unified._ops.transcendental import sqrt
from unified._primitives.markers import STOP_GRADIENT
from unified._primitives.primitive import common_dtype
from unified._primitives.reductions import check_axes
from unified._tensor.composition import composition
from unified._tensor.dispatch import apply, cast, copy, promote
from unified._tensor.tensor import Tensor, TensorLike


def standardize(x: TensorLike, axis: Axes, eps: float | Tensor) -> Tensor:
    """Return `(x - mean) / sqrt(var + eps)` along some axes in order, in 32 bits or more."""
    (x,) = promote(_standardize, x)
    if not isinstance(eps, Tensor):
        return apply(_standardize, x, axis=axis, eps=eps)
    # A tensor may have a gradient of its own, which the parts give it.
    return _in_parts(x, axis, cast(eps, x.dtype))[0] if x.size else x


def standardize_backward(g: TensorLike, x: TensorLike, axis: Axes, eps: float) -> Tensor:
    """Return the gradient of `x`, given that of `standardize`."""
    return apply(_standardize_backward, *promote(_standardize_backward, g, x), axis=axis, eps=eps)


def shrinking(x: Tensor, axes: Axes) -> Tensor:
    """Return a power of two for each row, mostly 1, by which its squares do not overflow."""
    exponents: int = float_info(x.dtype).maxexp
    size = mean(abs(apply(STOP_GRADIENT, x)), axes, keepdims=True)
    is_huge = size > 2.0 ** (exponents // 4)
    return where(is_huge, 2.0 ** -(exponents * 5 // 8), ones((), x.dtype))


def _in_parts(x: Tensor, axes: Axes, eps: float | Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the result, and two factors whose product is `1 / sqrt(var + eps)`."""
    # Measured from one of the elements, a large offset costs no digits; scaled by a power of two,
    # no square overflows. The result depends on neither choice, so they need no gradient.
    shifted = x - apply(STOP_GRADIENT, leading(x, axes))
    scale = shrinking(shifted, axes)
    scaled = shifted * scale
    centred = scaled - mean(scaled, axes, keepdims=True)
    variance = mean(square(centred), axes, keepdims=True)
    factor = reciprocal(sqrt(variance + eps * scale**2))
    return multiply(centred, factor), factor, scale


@along_axes()
def _standardize_rule(op: Definition, x: Shaped, *, axis: Axes, eps: float) -> Result:
    check_axes(op, x, axis)
    return x.shape, common_dtype(op, x)


@along_axes(2)
def _backward_rule(op: Definition, g: Shaped, x: Shaped, *, axis: Axes, eps: float) -> Result:
    check_axes(op, x, axis)
    if g.shape != x.shape:
        raise ShapeError(f"{op.name}: expected a gradient of the shape {x.shape}; got {g.shape}.")
    return x.shape, common_dtype(op, g, x)


@composition(_standardize_rule, REAL_FULL_FLOAT, axis=Axes, eps=float)
def _standardize(x: Tensor, *, axis: Axes, eps: float) -> Tensor:
    return _in_parts(x, axis, eps)[0] if x.size else copy(x)


@composition(_backward_rule, REAL_FULL_FLOAT, axis=Axes, eps=float)
def _standardize_backward(g: Tensor, x: Tensor, *, axis: Axes, eps: float) -> Tensor:
    if not x.size:
        return copy(g)
    y, factor, scale = _in_parts(x, axis, eps)
    along_y = multiply_no_nan(y, mean(multiply_no_nan(g, y), axis, keepdims=True))
    return multiply_no_nan(g - mean(g, axis, keepdims=True) - along_y, factor) * scale
