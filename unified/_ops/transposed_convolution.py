"""The transposed convolution as a layer: the gradient of `conv`, less its padding."""

from unified._errors import ShapeError
from unified._interface.shapes import Shape, as_int
from unified._ops import convolution
from unified._ops.manipulation import expand_dims, squeeze
from unified._ops.sizes import require
from unified._ops.windows import Ints, PerAxis, padded, per_axis, spans
from unified._primitives.indexing import SLICE
from unified._tensor.conversion import as_tensor, is_array
from unified._tensor.dispatch import apply, cast
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike

_OP = "conv_transpose"


@planned
def conv_transpose(
    x: TensorLike,
    weight: TensorLike,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """Spread (batch, channels, *sizes) by a weight (channels, filters / groups, *window).

    Each element adds its window to the result, `stride` further on than the last. Then `padding`
    is cut from both ends, and the far end gets `output_padding` back, which must be less than the
    stride or the dilation. Spatial axes, the batch and dtypes are as for `conv`.
    """
    is_typed = is_array(weight)
    x, weight, groups = as_tensor(_OP, x), as_tensor(_OP, weight), as_int(_OP, "groups", groups)
    _check_layouts(x.shape, weight.shape, groups)
    ndim = weight.ndim - 2
    stride = per_axis(_OP, "the stride", stride, ndim)
    dilation = per_axis(_OP, "the dilation", dilation, ndim)
    before = per_axis(_OP, "the padding", padding, ndim, least=0)
    extra = per_axis(_OP, "the output padding", output_padding, ndim, least=0)
    if any(n >= max(step, gap) for n, step, gap in zip(extra, stride, dilation, strict=True)):
        raise ShapeError(
            f"{_OP}: expected an output padding less than the stride {stride} or the dilation "
            f"{dilation}; got {extra}."
        )
    reach = zip(x.shape[-ndim:], stride, spans(weight.shape[2:], dilation), strict=True)
    sizes = tuple([(size - 1) * step + span for size, step, span in reach])
    after = tuple([cut - n for cut, n in zip(before, extra, strict=True)])
    _check_sizes(x.shape[-ndim:], sizes, before, after)

    dtype, wide = convolution.conv_dtypes(x, weight, is_typed)
    batch = x if x.ndim == weight.ndim else expand_dims(x, 0)
    settings = {"stride": stride, "dilation": dilation, "groups": groups}
    full = convolution.conv_transpose(
        cast(batch, wide), cast(weight, wide), sizes=sizes, **settings
    )
    result = _trimmed(full, before, after)
    return cast(result if batch is x else squeeze(result, 0), dtype)


def _check_layouts(x: Shape, weight: Shape, groups: int) -> None:
    ndim = len(weight) - 2
    if not 1 <= ndim <= 3 or len(x) - ndim not in (1, 2) or x[-ndim - 1] != weight[0]:
        raise ShapeError(
            f"{_OP}: expected an input (batch, channels, *sizes) and a weight (channels, filters / "
            f"groups, *window), with 1 to 3 spatial axes each; got {x} and {weight}."
        )
    if groups < 1 or weight[0] // groups * groups != weight[0]:
        raise ShapeError(
            f"{_OP}: expected a number of groups that divides the {weight[0]} channels; "
            f"got {groups}."
        )
    if 0 in weight[2:]:
        raise ShapeError(f"{_OP}: expected a window of 1 or more elements; got {weight[2:]}.")


def _check_sizes(given: Shape, full: Shape, before: Ints, after: Ints) -> None:
    left = tuple([size - a - b for size, a, b in zip(full, before, after, strict=True)])
    for size in (*given, *left):
        if type(size) is int and size < 1:
            raise ShapeError(
                f"{_OP}: expected spatial sizes of 1 or more; the input has {given}, and the "
                f"padding {before} would leave {left}."
            )
        require(_OP, size, 1)


def _trimmed(x: Tensor, before: Ints, after: Ints) -> Tensor:
    """Cut the ends of the spatial axes. A negative cut at the far end adds zeros."""
    x = padded(x, (0,) * len(after), tuple([max(-cut, 0) for cut in after]))
    if max(before) == 0:
        return x
    stop = [size - max(cut, 0) for size, cut in zip(x.shape, (0, 0, *after), strict=True)]
    return apply(SLICE, x, start=(0, 0, *before), stop=tuple(stop), step=(1,) * x.ndim)
