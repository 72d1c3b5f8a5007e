"""Linear filters: a convolution with the numerator, and then feedback through the denominator."""

from typing import Any

import unified as un
from unified._errors import ShapeError
from unified._interface.shapes import as_axis, resized
from unified._numpy.arguments import inexact, promoted, ranked, with_rank
from unified._ops.checks import ensure
from unified._ops.complex_numbers import conjugated
from unified._scipy.host import scipy_op
from unified._scipy.signal.sums import direct
from unified._tensor.dispatch import widened
from unified._tensor.tensor import Tensor, TensorLike


def lfilter(
    b: TensorLike, a: TensorLike, x: TensorLike, axis: int = -1, zi: TensorLike = None
) -> Tensor | tuple[Tensor, Tensor]:
    """Filter `x` by the transfer function `b / a`; given a state `zi`, also return the last one."""
    op = "lfilter"
    given = [ranked(op, with_rank(p, 1), 1, 1) for p in (b, a)] + [ranked(op, x, 1)]
    given += [] if zi is None else [un.asarray(zi)]
    top, bottom, signal, *state = (widened(inexact(one)) for one in promoted(op, *given))
    axis = as_axis(op, axis, signal.ndim)
    if not top.size or not bottom.size or not signal.shape[axis]:
        raise ShapeError(
            f"{op}: expected b, a and x that are not empty; got {top.shape}, {bottom.shape} and "
            f"{signal.shape}."
        )
    ensure(bottom[0] != 0, f"{op}: a[0] must not be 0.")
    top, bottom = top / bottom[0], bottom / bottom[0]
    size, order = signal.shape[axis], max(top.size, bottom.size) - 1
    drive = _lengthened(direct(un.moveaxis(signal, axis, -1), top, is_valid=False), size + order)
    if state:
        expected = resized(signal.shape, axis, order)
        if state[0].ndim != signal.ndim or state[0].shape[axis] != order:
            raise ShapeError(f"{op}: expected the shape {expected} as zi; got {state[0].shape}.")
        start = un.moveaxis(un.broadcast_to(state[0], expected), axis, -1)
        drive = drive + _lengthened(start, size + order)
    y = drive[..., :size].copy() if bottom.size == 1 else _feedback(drive[..., :size], bottom)
    if not state:
        return un.moveaxis(y, -1, axis)
    echo = direct(y[..., -bottom.size :], bottom, is_valid=False)[..., min(size, bottom.size) :]
    last = drive[..., size:] - _lengthened(echo, order)
    return un.moveaxis(y, -1, axis), un.moveaxis(last, -1, axis)


def _lengthened(x: Tensor, size: int) -> Tensor:
    return un.pad(x, {-1: (0, size - x.shape[-1])})


def _feedback_kernel(drive: Any, a: Any) -> Any:
    from scipy import signal

    return signal.lfilter(a.dtype.type([1]), a, drive)


def _feedback_rule(op: un.ForwardOperation) -> un.Backward:
    a, (y,) = op.inputs[1], op.outputs
    skips_a = 1 in op.skip_input_indices

    def backward(g: Tensor) -> list[Tensor | None]:
        pulled = un.flip(_feedback(un.flip(g, -1), conjugated(a)), -1)
        if skips_a:
            return [pulled, None]
        past, size = conjugated(y), y.shape[-1]
        lagged = [
            un.sum(un.multiply_no_nan(pulled[..., lag:], past[..., : max(size - lag, 0)]))
            for lag in range(a.size)
        ]
        return [pulled, -un.stack(lagged)]

    return backward


# The `y` whose convolution with `a`, along the last axis, starts with the drive.
_feedback = scipy_op("signal.feedback", _feedback_kernel, _feedback_rule)
