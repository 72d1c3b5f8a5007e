"""Convolution, and the two ops that its gradients take.

Each of the three is linear in both inputs, and its gradients are the other two, in the form in
which zero beats infinity and NaN. They know no padding: that is added beforehand.
"""

from math import prod
from typing import Any

from unified._errors import ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import DType, float32, is_half, keeps_kind
from unified._interface.promotion import Promotion
from unified._interface.shapes import Shape, as_int, as_option
from unified._interface.spec import Shaped
from unified._interface.traits import traits
from unified._ops.manipulation import expand_dims, moveaxis, reshape, squeeze
from unified._ops.masked_products import MaskedProduct
from unified._ops.windows import Ints, PerAxis, fold, padded, per_axis, places, spans, unfold
from unified._primitives.primitive import common_dtype
from unified._tensor.composition import composition
from unified._tensor.conversion import as_tensor, is_array
from unified._tensor.dispatch import apply, cast, promote, promoted_dtype
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike

_WITHOUT_HALVES = Promotion("iufc", lambda dtype: float32 if is_half(dtype) else dtype)
_SETTINGS = {"stride": Ints, "dilation": Ints, "groups": int}


@planned
def conv(
    x: TensorLike,
    weight: TensorLike,
    *,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate (batch, channels, *sizes) with (filters, channels / groups, *window).

    There are 1 to 3 spatial axes, and the batch may be left out. `padding` counts the zeros at both
    ends, or is "valid" for none, or "same" to keep the sizes, with any odd zero at the far end.
    A float `x` decides the result's dtype, and the weight is converted to it.
    """
    is_typed = is_array(weight)
    x, weight = as_tensor("conv", x), as_tensor("conv", weight)
    ndim = weight.ndim - 2
    if not 1 <= ndim <= 3 or x.ndim - ndim not in (1, 2):
        raise ShapeError(
            "conv: expected an input (batch, channels, *sizes) and a weight (filters, channels / "
            f"groups, *window), with 1 to 3 spatial axes each; got {x.shape} and {weight.shape}."
        )
    stride = per_axis("conv", "the stride", stride, ndim)
    dilation = per_axis("conv", "the dilation", dilation, ndim)
    widths = _widths(padding, spans(weight.shape[2:], dilation), stride)
    dtype, wide = conv_dtypes(x, weight, is_typed)
    batch = x if x.ndim == weight.ndim else expand_dims(x, 0)
    result = apply(
        _conv,
        padded(cast(batch, wide), *widths),
        cast(weight, wide),
        stride=stride,
        dilation=dilation,
        groups=as_int("conv", "groups", groups),
    )
    return cast(result if batch is x else squeeze(result, 0), dtype)


def conv_dtypes(x: Tensor, weight: Tensor, is_typed: bool) -> tuple[DType, DType]:
    """Return the dtypes of the result and of the sums. A weight given as a list is not typed."""
    keeps = keeps_kind(weight.dtype, x.dtype) and not (is_typed and x.dtype.kind in "iu")
    dtype = x.dtype if keeps else promoted_dtype(x, weight)
    return dtype, _conv._kernel_dtype(dtype)


def conv_transpose(y: TensorLike, weight: TensorLike, *, sizes: Shape, **settings: Any) -> Tensor:
    """Return the gradient of `sum(y * conv(x, weight))` in an `x` of the spatial `sizes`."""
    return apply(_conv_transpose, *promote(_conv_transpose, y, weight), sizes=sizes, **settings)


def conv_weight(x: TensorLike, y: TensorLike, *, window: Ints, **settings: Any) -> Tensor:
    """Return the gradient of `sum(y * conv(x, weight))` in a `weight` with that `window`."""
    return apply(_conv_weight, *promote(_conv_weight, x, y), window=window, **settings)


def _widths(padding: PerAxis | str, reach: Ints, stride: Ints) -> tuple[Ints, Ints]:
    """Return the number of zeros before and after each spatial axis."""
    if not isinstance(padding, str):
        widths = per_axis("conv", "the padding", padding, len(reach), least=0)
        return widths, widths
    if as_option("conv", "the padding", padding, ("same", "valid")) == "valid":
        return _widths(0, reach, stride)
    if max(stride) > 1:
        raise ShapeError(
            f"conv: the padding 'same' needs a stride of 1; got {stride}. Give it in numbers."
        )
    return tuple([(span - 1) // 2 for span in reach]), tuple([span // 2 for span in reach])


def _result_shape(x: Shape, weight: Shape, *, stride: Ints, dilation: Ints, groups: int) -> Shape:
    (batch, channels), (filters, share) = x[:2], weight[:2]
    if groups < 1 or filters // groups * groups != filters:
        raise ShapeError(
            f"conv: expected a number of groups that divides the {filters} filters; got {groups}."
        )
    if channels != share * groups:
        raise ShapeError(
            f"conv: the weight {weight} with groups={groups} takes {share * groups} channels; got "
            f"{channels}. The layouts are (batch, channels, *sizes) and (filters, channels / "
            "groups, *window)."
        )
    if 0 in weight[2:]:
        raise ShapeError(f"conv: expected a window of 1 or more elements; got {weight[2:]}.")
    return (batch, filters, *places("conv", x[2:], weight[2:], stride, dilation))


@traits(arity=2)
def _conv_rule(op: Definition, x: Shaped, weight: Shaped, **settings: Any) -> Result:
    return _result_shape(x.shape, weight.shape, **settings), common_dtype(op, x, weight)


def _check_result(op: Definition, x: Shape, weight: Shape, y: Shape, **settings: Any) -> None:
    if y != (expected := _result_shape(x, weight, **settings)):
        raise ShapeError(f"{op.name}: expected a convolution's result {expected}; got {y}.")


@traits(arity=2)
def _transpose_rule(
    op: Definition, y: Shaped, weight: Shaped, *, sizes: Shape, **settings: Any
) -> Result:
    shape = (y.shape[0], weight.shape[1] * settings["groups"], *sizes)
    _check_result(op, shape, weight.shape, y.shape, **settings)
    return shape, common_dtype(op, y, weight)


@traits(arity=2)
def _weight_rule(op: Definition, x: Shaped, y: Shaped, *, window: Ints, **settings: Any) -> Result:
    shape = (y.shape[1], x.shape[1] // settings["groups"], *window)
    _check_result(op, x.shape, shape, y.shape, **settings)
    return shape, common_dtype(op, x, y)


def _matrices(x: Tensor, groups: int, row_axes: int = 1) -> Tensor:
    """Return a matrix per group, whose rows are the first `row_axes` axes of `x`."""
    rows, columns = x.shape[0] // groups * prod(x.shape[1:row_axes]), prod(x.shape[row_axes:])
    return reshape(x, (groups, rows, columns))


def _columns(x: Tensor, window: Ints, stride: Ints, dilation: Ints, groups: int) -> Tensor:
    """Return a matrix per group, with a column for each window of each sample."""
    ndim = len(window)
    return _matrices(moveaxis(unfold(x, window, stride, dilation), ndim + 1, 0), groups, ndim + 1)


@composition(_conv_rule, _WITHOUT_HALVES, **_SETTINGS)
def _conv(x: Tensor, weight: Tensor, *, stride: Ints, dilation: Ints, groups: int) -> Tensor:
    window = weight.shape[2:]
    product = _matrices(weight, groups) @ _columns(x, window, stride, dilation, groups)
    counts = places("conv", x.shape[2:], window, stride, dilation)
    return moveaxis(reshape(product, (weight.shape[0], x.shape[0], *counts)), 0, 1)


@composition(_transpose_rule, _WITHOUT_HALVES, sizes=Ints, **_SETTINGS)
def _conv_transpose(
    y: Tensor, weight: Tensor, *, sizes: Shape, stride: Ints, dilation: Ints, groups: int
) -> Tensor:
    columns = _matrices(weight, groups).mT @ _matrices(moveaxis(y, 1, 0), groups)
    shape = (weight.shape[1] * groups, *weight.shape[2:], y.shape[0], *y.shape[2:])
    return fold(moveaxis(reshape(columns, shape), 0, len(sizes) + 1), sizes, stride, dilation)


@composition(_weight_rule, _WITHOUT_HALVES, window=Ints, **_SETTINGS)
def _conv_weight(
    x: Tensor, y: Tensor, *, window: Ints, stride: Ints, dilation: Ints, groups: int
) -> Tensor:
    columns = _columns(x, window, stride, dilation, groups)
    product = _matrices(moveaxis(y, 1, 0), groups) @ columns.mT
    return reshape(product, (y.shape[1], x.shape[1] // groups, *window))


CONV_NO_NAN = MaskedProduct(_conv)
CONV_TRANSPOSE_NO_NAN = MaskedProduct(_conv_transpose)
CONV_WEIGHT_NO_NAN = MaskedProduct(_conv_weight)
