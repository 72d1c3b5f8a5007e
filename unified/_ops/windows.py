"""Windows that slide over the last axes of a tensor, for convolution and pooling."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from unified._errors import ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.promotion import ANY_DTYPE, NUMBERS
from unified._interface.shapes import Shape, as_int
from unified._interface.spec import Shaped
from unified._interface.traits import traits
from unified._ops.creation import full, zeros
from unified._ops.manipulation import moveaxis, reshape
from unified._primitives.indexing import GATHER, SCATTER_ADD, UPDATE_SLICE
from unified._primitives.primitive import common_dtype
from unified._primitives.sizes import IOTA
from unified._tensor.composition import composition
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, promote
from unified._tensor.tensor import Tensor, TensorLike

Ints: TypeAlias = tuple[int, ...]
PerAxis: TypeAlias = int | Sequence[int]


def unfold(x: TensorLike, window: Ints, stride: Ints, dilation: Ints) -> Tensor:
    """Return every window of `x`, from the shape (..., *sizes) to (*window, ..., *places)."""
    return apply(_unfold, as_tensor("unfold", x), window=window, stride=stride, dilation=dilation)


def fold(windows: TensorLike, sizes: Shape, stride: Ints, dilation: Ints) -> Tensor:
    """Return the sum of the windows, each put where `unfold` takes it from."""
    return apply(_fold, *promote(_fold, windows), sizes=sizes, stride=stride, dilation=dilation)


def padded(x: Tensor, before: Ints, after: Ints, value: Any = 0) -> Tensor:
    """Return `x` with `value` around its last axes; that is `x` itself if all widths are 0."""
    if not any(before + after):
        return x
    others = (0,) * (x.ndim - len(before))
    start = others + before
    stop = tuple([size + width for size, width in zip(x.shape, start, strict=True)])
    shape = [end + width for end, width in zip(stop, others + after, strict=True)]
    frame = full(shape, value, x.dtype)
    return apply(UPDATE_SLICE, frame, x, start=start, stop=stop, step=(1,) * x.ndim)


def is_sequence(setting: Any) -> bool:
    """Tell whether a setting has one entry per axis, rather than one for all axes."""
    return isinstance(setting, tuple | list | range) or bool(getattr(setting, "shape", ()))


def per_axis(op: str, what: str, setting: PerAxis, ndim: int, *, least: int = 1) -> Ints:
    """Return a setting as one integer for each of `ndim` spatial axes."""
    given: Any = setting if is_sequence(setting) else [setting] * ndim
    values = tuple([as_int(op, what, value) for value in given])
    if len(values) != ndim:
        raise ShapeError(
            f"{op}: expected one integer as {what}, or one for each of the {ndim} spatial axes; "
            f"got {values}."
        )
    if min(values) < least:
        raise ShapeError(f"{op}: expected {least} or more as {what}; got {setting!r}.")
    return values


def spans(window: Ints, dilation: Ints) -> Ints:
    """Return how far a window reaches along each axis, its gaps included."""
    return tuple([(size - 1) * gap + 1 for size, gap in zip(window, dilation, strict=True)])


def places(op: str, sizes: Shape, window: Ints, stride: Ints, dilation: Ints) -> Shape:
    """Return how many places a window takes along each axis. A rest that is too short is unused."""
    reach = spans(window, dilation)
    spare = [size - span for size, span in zip(sizes, reach, strict=True)]
    if any(type(count) is int and count < 0 for count in spare):
        raise ShapeError(
            f"{op}: the window spans {reach}, which does not fit the spatial sizes {sizes}, "
            "padding included. Use a smaller window, or more padding."
        )
    return tuple([count // step + 1 for count, step in zip(spare, stride, strict=True)])


@traits(arity=1)
def _unfold_rule(
    op: Definition, x: Shaped, *, window: Ints, stride: Ints, dilation: Ints
) -> Result:
    others, sizes = x.shape[: -len(window)], x.shape[-len(window) :]
    return (*window, *others, *places(op.name, sizes, window, stride, dilation)), x.dtype


@traits(arity=1)
def _fold_rule(op: Definition, x: Shaped, *, sizes: Shape, stride: Ints, dilation: Ints) -> Result:
    ndim = len(sizes)
    expected = places(op.name, sizes, x.shape[:ndim], stride, dilation)
    if x.shape[ndim:][-ndim:] != expected:
        raise ShapeError(f"fold: expected windows at {expected} places; got the shape {x.shape}.")
    return (*x.shape[ndim:-ndim], *sizes), common_dtype(op, x)


def _indices(sizes: Shape, window: Ints, stride: Ints, dilation: Ints) -> list[Tensor]:
    """Return the index along each axis of each element, broadcastable to (*window, *places)."""
    grid = (*window, *places("unfold", sizes, window, stride, dilation))
    counts = [
        reshape(apply(IOTA, size=size), (size, *[1] * (len(grid) - axis - 1)))
        for axis, size in enumerate(grid)
    ]
    ndim = len(sizes)
    return [counts[i] * dilation[i] + counts[ndim + i] * stride[i] for i in range(ndim)]


@composition(_unfold_rule, ANY_DTYPE, window=Ints, stride=Ints, dilation=Ints)
def _unfold(x: Tensor, *, window: Ints, stride: Ints, dilation: Ints) -> Tensor:
    ndim = len(window)
    last = range(-ndim, 0)
    indices = _indices(x.shape[-ndim:], window, stride, dilation)
    gathered = apply(GATHER, moveaxis(x, last, range(ndim)), *indices)
    return moveaxis(gathered, range(ndim, 2 * ndim), last)


@composition(_fold_rule, NUMBERS, sizes=Ints, stride=Ints, dilation=Ints)
def _fold(x: Tensor, *, sizes: Shape, stride: Ints, dilation: Ints) -> Tensor:
    ndim = len(sizes)
    last = range(-ndim, 0)
    indices = _indices(sizes, x.shape[:ndim], stride, dilation)
    values = moveaxis(x, last, range(ndim, 2 * ndim))
    total = apply(SCATTER_ADD, zeros(sizes + x.shape[ndim:-ndim], x.dtype), values, *indices)
    return moveaxis(total, range(ndim), last)
