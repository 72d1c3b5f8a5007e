"""Convolution and correlation in any number of dimensions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import unified as un
from unified._control.branches import is_known
from unified._errors import ShapeError
from unified._interface.shapes import Shape, as_axes, as_option
from unified._numpy.arguments import inexact, promoted, ranked
from unified._ops.complex_numbers import conjugated
from unified._scipy.signal.sums import direct, spectral
from unified._tensor.dispatch import widened
from unified._tensor.tensor import Tensor, TensorLike

_MODES = ("full", "same", "valid")
_PADDINGS = {
    "fill": "constant",
    "pad": "constant",
    "wrap": "wrap",
    "circular": "wrap",
    "symm": "symmetric",
    "symmetric": "symmetric",
}


def convolve(in1: TensorLike, in2: TensorLike, mode: str = "full", method: str = "auto") -> Tensor:
    """Convolve two tensors with equally many axes; "same" keeps the shape of the first."""
    return _convolved("convolve", in1, in2, mode, method)


def correlate(in1: TensorLike, in2: TensorLike, mode: str = "full", method: str = "auto") -> Tensor:
    """Cross-correlate two tensors with equally many axes, conjugating the second."""
    return _convolved("correlate", in1, _mirrored(un.asarray(in2)), mode, method)


def fftconvolve(in1: TensorLike, in2: TensorLike, mode: str = "full", axes: Any = None) -> Tensor:
    """Convolve two tensors along `axes` by the FFT, while their other axes broadcast."""
    return _by_fft("fftconvolve", in1, in2, mode, axes)


def oaconvolve(in1: TensorLike, in2: TensorLike, mode: str = "full", axes: Any = None) -> Tensor:
    """Return what `fftconvolve` does, by one transform rather than by blocks."""
    return _by_fft("oaconvolve", in1, in2, mode, axes)


def convolve2d(
    in1: TensorLike,
    in2: TensorLike,
    mode: str = "full",
    boundary: str = "fill",
    fillvalue: TensorLike = 0,
) -> Tensor:
    """Convolve two matrices, of which the first goes on past its edges as `boundary` says."""
    return _on_a_plane("convolve2d", in1, in2, mode, boundary, fillvalue, lead=0)


def correlate2d(
    in1: TensorLike,
    in2: TensorLike,
    mode: str = "full",
    boundary: str = "fill",
    fillvalue: TensorLike = 0,
) -> Tensor:
    """Cross-correlate two matrices, of which the first goes on as `boundary` says."""
    x, kernel = un.asarray(in1), _mirrored(un.asarray(in2))
    found = _on_a_plane("correlate2d", x, kernel, mode, boundary, fillvalue, lead=1)
    # Unlike its `correlate`, SciPy's conjugates the smaller input here.
    return conjugated(found) if mode == "valid" and kernel.size > x.size else found


def _mirrored(x: Tensor) -> Tensor:
    return un.flip(conjugated(x))


def _operands(op: str, in1: TensorLike, in2: TensorLike, mode: str) -> list[Tensor]:
    as_option(op, "mode", mode, _MODES)
    x, y = promoted(op, un.asarray(in1), un.asarray(in2))
    if x.ndim != y.ndim:
        raise ShapeError(f"{op}: expected equally many axes; got {x.shape} and {y.shape}.")
    return [x, y]


def _larger_first(op: str, x: Tensor, y: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    for first, second in ((x, y), (y, x)):
        if all(first.shape[axis] >= second.shape[axis] for axis in axes):
            return first, second
    raise ShapeError(
        f"{op}: the mode 'valid' needs one input to be at least as large as the other along every "
        f"axis; got {x.shape} and {y.shape}."
    )


def _refuse_empty(op: str, x: Tensor, y: Tensor) -> None:
    if not x.size or not y.size:
        raise ShapeError(f"{op}: expected inputs that are not empty; got {x.shape} and {y.shape}.")


def _middle(x: Tensor, shape: Shape) -> Tensor:
    starts = [(full - size) // 2 for full, size in zip(x.shape, shape, strict=True)]
    return x[tuple([slice(i, i + size) for i, size in zip(starts, shape, strict=True)])].copy()


def _convolved(op: str, in1: TensorLike, in2: TensorLike, mode: str, method: str) -> Tensor:
    as_option(op, "method", method, ("auto", "direct", "fft"))
    x, y = _operands(op, in1, in2, mode)
    _refuse_empty(op, x, y)
    if not x.ndim:
        return x * y
    if mode == "valid":
        x, y = _larger_first(op, x, y, range(x.ndim))
    if method == "fft" or (method == "auto" and _is_fft_better(x, y, mode)):
        found = _by_fft(op, x, y, mode, None)
        if x.dtype.kind in "biu":  # by way of int64, so that narrow integers wrap around
            found = un.astype(un.round(found), un.int64)
        return un.asarray(found, x.dtype)
    signal, kernel = (x, y) if x.size >= y.size else (y, x)
    found = direct(signal, kernel, is_valid=mode == "valid")
    return _middle(found, x.shape) if mode == "same" else found


def _is_fft_better(x: Tensor, y: Tensor, mode: Any) -> bool:
    """Integers go through floats only if their values show that nothing is lost."""
    from scipy.signal import choose_conv_method

    if x.dtype.kind not in "biu":
        samples = [np.broadcast_to(0.0, one.shape) for one in (x, y)]
    elif is_known(x) and is_known(y):
        samples = [x.numpy(), y.numpy()]
    else:
        return False
    return bool(choose_conv_method(samples[0], samples[1], mode) == "fft")


def _by_fft(op: str, in1: TensorLike, in2: TensorLike, mode: str, axes: Any) -> Tensor:
    x, y = map(widened, _operands(op, inexact(in1), inexact(in2), mode))
    if not x.size or not y.size:
        return un.zeros(0)
    chosen = as_axes(op, axes, x.ndim)
    if x.ndim and not chosen:
        raise ShapeError(f"{op}: expected at least one axis in `axes`.")
    long = [axis for axis in range(x.ndim) if 1 not in (x.shape[axis], y.shape[axis])]
    if any(x.shape[axis] != y.shape[axis] for axis in long if axis not in chosen):
        raise ShapeError(
            f"{op}: expected shapes that broadcast outside the axes {chosen}; got {x.shape} and "
            f"{y.shape}."
        )
    summed = [axis for axis in long if axis in chosen]
    if mode == "valid":
        x, y = _larger_first(op, x, y, summed)
    full = spectral(x, y, summed)
    if mode != "valid":
        return _middle(full, x.shape if mode == "same" else full.shape)
    sizes = [x.shape[i] - y.shape[i] + 1 if i in summed else n for i, n in enumerate(full.shape)]
    return _middle(full, tuple(sizes))


def _on_a_plane(
    op: str, in1: TensorLike, in2: TensorLike, mode: str, boundary: str, fill: TensorLike, lead: int
) -> Tensor:
    """`lead` is 1 if "same" starts just after the middle of a kernel of even length."""
    x, kernel = _operands(op, ranked(op, in1, 2, 2), ranked(op, in2, 2, 2), mode)
    _refuse_empty(op, x, kernel)
    padding = _PADDINGS[as_option(op, "boundary", boundary, tuple(_PADDINGS))]
    if mode == "valid":
        return direct(*_larger_first(op, x, kernel, (0, 1)), is_valid=True)
    reach = [size - 1 for size in kernel.shape]
    widths = [(n, n) if mode == "full" else ((n + 1 - lead) // 2, (n + lead) // 2) for n in reach]
    if padding != "constant":
        return direct(un.pad(x, widths, padding), kernel, is_valid=True)
    value = un.asarray(fill)
    if value.size != 1 or (value.dtype.kind == "c" and x.dtype.kind != "c"):
        raise ShapeError(
            f"{op}: expected one number that fits {x.dtype} as fillvalue; got {value.dtype} of the "
            f"shape {value.shape}."
        )
    value = un.astype(un.reshape(value, ()), x.dtype)
    return direct(un.pad(x, widths, constant_values=value), kernel, is_valid=True)
