"""What most gradient rules need. These run for most recorded ops, so they work on handles."""

from collections.abc import Callable
from functools import lru_cache

from unified._autodiff.registry import Backward, ForwardOperation
from unified._errors import DTypeError, ShapeError
from unified._interface.shapes import Shape, as_axes, as_shape, broadcasts_to
from unified._ops.arithmetic import MULTIPLY_NO_NAN
from unified._ops.complex_numbers import conj
from unified._ops.manipulation import reshape
from unified._ops.reductions import sum
from unified._primitives.layout import BROADCAST_TO
from unified._primitives.reductions import SUM
from unified._tensor.dispatch import apply
from unified._tensor.gate import apply_to_pair
from unified._tensor.tensor import Tensor

Partial = Callable[[Tensor], Tensor]


def times_slope(g: Tensor, slope: Tensor) -> Tensor:
    """Return the chain rule's product of a cotangent and an elementwise derivative.

    It is `multiply_no_nan(g, conj(slope))`: a zero cotangent masks an infinite slope, and the
    conjugate makes a step against a complex gradient descend.
    """
    return apply_to_pair(
        MULTIPLY_NO_NAN, g, conj(slope) if slope._handle.dtype.kind == "c" else slope
    )


def unbroadcast(g: Tensor, shape: Shape) -> Tensor:
    """Undo broadcasting: sum `g` over the axes along which a value of `shape` was repeated."""
    full = g._handle.shape
    if full == shape:
        return g
    shape = tuple(shape)
    axes, keepdims = _repeated_axes(shape, full), len(full) == len(shape)
    if g._handle.dtype.itemsize > 2:
        total = apply(SUM, g, axis=axes, keepdims=keepdims)
    else:  # half precision adds up in float32
        total = sum(g, axes, keepdims=keepdims)
    return total if total._handle.shape == shape else reshape(total, shape)


@lru_cache(maxsize=256)
def _repeated_axes(shape: Shape, full: Shape) -> tuple[int, ...]:
    if not broadcasts_to(shape, full):
        raise ShapeError(f"unbroadcast: expected a shape that broadcasts to {full}; got {shape}.")
    added = len(full) - len(shape)
    repeated = [added + axis for axis, size in enumerate(shape) if size != full[added + axis]]
    return (*range(added), *repeated)


def broadcast_reduced(g: Tensor, shape: Shape, axes: tuple[int, ...]) -> Tensor:
    """Undo a reduction: repeat `g` along the `axes` of `shape`, whether it kept them or not."""
    found, shape = g._handle.shape, tuple(shape)
    kept = _with_axes_kept(found, shape, tuple(axes))
    return apply(BROADCAST_TO, reshape(g, kept) if found and found != kept else g, shape=shape)


@lru_cache(maxsize=256)
def _with_axes_kept(found: Shape, shape: Shape, axes: tuple[int, ...]) -> Shape:
    axes = as_axes("broadcast_reduced", axes, len(as_shape("broadcast_reduced", shape)))
    kept = tuple([1 if axis in axes else size for axis, size in enumerate(shape)])
    if found not in (kept, tuple([size for axis, size in enumerate(shape) if axis not in axes])):
        raise ShapeError(
            f"broadcast_reduced: expected what remains of {shape} without the axes {axes}; "
            f"got {found}."
        )
    return kept


def _same(g: Tensor) -> Tensor:
    return g


def _to_both(g: Tensor) -> list[Tensor]:
    return [g, g]


def binary_backward(
    op: ForwardOperation, for_x: Partial = _same, for_y: Partial = _same
) -> Backward:
    """Return the backward function of an elementwise op of two inputs, which broadcast.

    Each function maps the cotangent to its input's gradient, in the shape of the output; by default
    unchanged. That of an input which is not followed is dropped, and with it the values it keeps.
    """
    try:
        x, y = op._inputs
    except ValueError:
        raise DTypeError(
            f"binary_backward: expected an op of two inputs; {op.name} has {len(op._inputs)}."
        ) from None
    if x.shape != y.shape:
        whole = op._outputs[0].shape
        for_x = for_x if x.shape == whole else _summing(for_x, x.shape)
        for_y = for_y if y.shape == whole else _summing(for_y, y.shape)
    elif for_x is for_y is _same:
        return _to_both
    follows_x, follows_y = op._followed
    if follows_x and follows_y:
        return lambda g: [for_x(g), for_y(g)]
    return (lambda g: [for_x(g), None]) if follows_x else (lambda g: [None, for_y(g)])


def _summing(partial: Partial, shape: Shape) -> Partial:
    return lambda g: unbroadcast(partial(g), shape)
