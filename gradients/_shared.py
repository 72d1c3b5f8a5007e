"""What the rules of several families need."""

from collections.abc import Callable
from typing import Any

import unified as un
from unified import Backward, ForwardOperation, Tensor
from unified.extend import apply, unbroadcast

Partial = Callable[[Tensor], Tensor]

# The chain rule's product. Zero beats infinity and NaN in it, so that a branch that is masked out
# cannot poison a gradient.
times = un.multiply_no_nan


def over(g: Tensor, divisor: Tensor | float) -> Tensor:
    """Return `times(g, 1 / divisor)`, without the overflow of the reciprocal."""
    return apply("divide_keeping_zeros", g, divisor)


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


def per_input(op: ForwardOperation, *partials: Partial | None) -> Backward:
    """Like `binary_backward`, for any number of inputs. One without a function gets none."""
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
    return lambda g: unbroadcast(partial(g), shape)


def with_reduced_axes(g: Tensor, shape: tuple[int, ...], axes: tuple[int, ...]) -> Tensor:
    """Return the result of a reduction over `axes` in a shape that broadcasts to `shape`."""
    if g.ndim in (0, len(shape)):
        return g
    return un.reshape(g, [1 if axis in axes else size for axis, size in enumerate(shape)])


def conjugated(x: Tensor) -> Tensor:
    """Return `conj(x)`, but for a real tensor that very tensor, at no cost."""
    return un.conj(x) if x.dtype.kind == "c" else x


def cast(x: Tensor, dtype: Any) -> Tensor:
    """Return `x` in `dtype`; that is `x` itself if it has it."""
    return x if x.dtype == dtype else apply("astype", x, dtype=dtype)


def widened(x: Tensor) -> Tensor:
    """Return a gradient in the dtype that its sums accumulate in: float32 for half precision."""
    return cast(x, un.float32) if x.dtype.itemsize == 2 else x


def resized(shape: tuple[Any, ...], axis: int, size: Any) -> tuple[Any, ...]:
    """Return `shape` with another size at one axis, counted from the front."""
    return (*shape[:axis], size, *shape[axis + 1 :])


def between(x: Tensor, axis: int, start: Any, stop: Any) -> Tensor:
    """Return a slice along one axis, for limits that are known to be in order and within it."""
    start, stop = resized((0,) * x.ndim, axis, start), resized(x.shape, axis, stop)
    return apply("slice", x, start=start, stop=stop, step=(1,) * x.ndim)
