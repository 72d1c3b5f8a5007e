"""What the rules of several families need."""

from collections.abc import Callable

import unified as un
from unified import Backward, ForwardOperation, Tensor
from unified._ops.arithmetic import divide_keeping_zeros

Partial = Callable[[Tensor], Tensor]

# The chain rule's product and quotient. In both, zero beats infinity and NaN, so that a branch
# that is masked out cannot poison a gradient.
times = un.multiply_no_nan
over = divide_keeping_zeros


def broadcasting(op: ForwardOperation, *partials: Partial | None) -> Backward:
    """Return the backward pass of an op that broadcasts, from one function per input.

    The functions of inputs that are not followed are dropped, and with them what they keep.
    """
    needed = list(partials)
    for index in op.skip_input_indices:
        needed[index] = None
    shapes = [x.shape for x in op.inputs]

    def backward(g: Tensor) -> list[Tensor | None]:
        return [
            None if partial is None else summed_to(partial(g), shape)
            for partial, shape in zip(needed, shapes)  # noqa: B905  # strict is slow
        ]

    return backward


def summed_to(g: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Undo broadcasting: sum `g` over the axes along which `shape` was repeated."""
    full = g.shape
    if full == shape:
        return g
    added = len(full) - len(shape)
    repeated = [added + axis for axis, size in enumerate(shape) if size != full[added + axis]]
    total = un.sum(g, (*range(added), *repeated), keepdims=not added)
    return total if total.shape == shape else un.reshape(total, shape)


def with_reduced_axes(g: Tensor, shape: tuple[int, ...], axes: tuple[int, ...]) -> Tensor:
    """Return the result of a reduction over `axes` in a shape that broadcasts to `shape`."""
    if g.ndim in (0, len(shape)):
        return g
    return un.reshape(g, [1 if axis in axes else size for axis, size in enumerate(shape)])
