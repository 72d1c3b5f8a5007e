"""What the rules of several families need."""

from collections.abc import Callable
from functools import lru_cache

import unified as un
from unified import Backward, ForwardOperation, Tensor
from unified._ops.arithmetic import MULTIPLY_NO_NAN, divide_keeping_zeros
from unified._ops.complex_numbers import conjugated
from unified._primitives.reductions import SUM
from unified._tensor.dispatch import apply_valid, binary

Partial = Callable[[Tensor], Tensor]

# The chain rule's product and quotient. In both, zero beats infinity and NaN, so that a branch
# that is masked out cannot poison a gradient.
times = un.multiply_no_nan
over = divide_keeping_zeros


def times_slope(g: Tensor, slope: Tensor) -> Tensor:
    """Return the gradient through a derivative. The conjugate makes stepping against it descend."""
    return binary(MULTIPLY_NO_NAN, g, un.conj(slope) if slope._handle.dtype.kind == "c" else slope)


def over_slope(g: Tensor, reciprocal: Tensor) -> Tensor:
    """Like `times_slope`, given the reciprocal of the derivative."""
    return over(g, conjugated(reciprocal))


def over_length(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Return `g / hypot(x, y)`, and 0 at the origin, where a direction has no gradient."""
    length = un.hypot(x, y)
    return un.where(length == 0, 0, over(g, length))


def is_out_of_range(x: Tensor) -> Tensor:
    """Tell where a finite value other than 0 has overflowed, or lost digits to underflow."""
    return un.isinf(x) | (un.abs(x) < un.finfo(x.dtype).smallest_normal)


def broadcasting(op: ForwardOperation, for_x: Partial, for_y: Partial) -> Backward:
    """Return the backward pass of an elementwise op of two inputs, from a function for each."""
    # Most recorded ops come through here, so it looks at what the tape holds, and makes no tensor.
    x, y = op._inputs
    if x.shape != y.shape:
        whole = op._outputs[0].shape
        for_x = for_x if x.shape == whole else summing(for_x, x.shape)
        for_y = for_y if y.shape == whole else summing(for_y, y.shape)
    return each_followed(op, for_x, for_y)


def each_followed(op: ForwardOperation, for_x: Partial, for_y: Partial) -> Backward:
    """The function for an input that is not followed is dropped, and with it what it keeps."""
    follows_x, follows_y = op._followed
    if follows_x and follows_y:
        return lambda g: [for_x(g), for_y(g)]
    return (lambda g: [for_x(g), None]) if follows_x else (lambda g: [None, for_y(g)])


def per_input(op: ForwardOperation, *partials: Partial | None) -> Backward:
    """Like `broadcasting`, for any number of inputs. Those without a function get no gradient."""
    inputs, skipped = op.inputs, op.skip_input_indices
    needed = {
        index: summing(partial, inputs[index].shape)
        for index, partial in enumerate(partials)
        if partial is not None and index not in skipped
    }
    indices = range(len(inputs))
    return lambda g: [needed[index](g) if index in needed else None for index in indices]


def summing(partial: Partial, shape: tuple[int, ...]) -> Partial:
    """Return `partial`, with broadcasting from `shape` undone."""
    return lambda g: summed_to(partial(g), shape)


def summed_to(g: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Undo broadcasting: sum `g` over the axes along which `shape` was repeated."""
    full = g._handle.shape
    if full == shape:
        return g
    axes, keepdims = _repeated_axes(shape, full), len(full) == len(shape)
    if g._handle.dtype.itemsize > 2:
        total = apply_valid(SUM, g, axis=axes, keepdims=keepdims)
    else:  # half precision adds up in float32
        total = un.sum(g, axes, keepdims=keepdims)
    return total if total._handle.shape == shape else un.reshape(total, shape)


@lru_cache(maxsize=256)
def _repeated_axes(shape: tuple[int, ...], full: tuple[int, ...]) -> tuple[int, ...]:
    added = len(full) - len(shape)
    repeated = [added + axis for axis, size in enumerate(shape) if size != full[added + axis]]
    return (*range(added), *repeated)


def with_reduced_axes(g: Tensor, shape: tuple[int, ...], axes: tuple[int, ...]) -> Tensor:
    """Return the result of a reduction over `axes` in a shape that broadcasts to `shape`."""
    if len(g._handle.shape) in (0, len(shape)):
        return g
    return un.reshape(g, [1 if axis in axes else size for axis, size in enumerate(shape)])
