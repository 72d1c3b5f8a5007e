"""Fourier transforms, with NumPy's dtypes.

A length `n`, or one per axis in `s`, cuts the signal or pads it with zeros. `norm` says which
direction is divided by the length: "backward" (or None), "forward", or both by its root, "ortho".
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

from unified._errors import DTypeError, ShapeError
from unified._interface.devices import DeviceLike
from unified._interface.dim import Dim, minimum
from unified._interface.dtypes import as_dtype, complex_dtype, float64, is_half, kind
from unified._interface.floats import default_real, inexact_dtype
from unified._interface.promotion import FULL_FLOAT
from unified._interface.shapes import as_axis, as_int, as_option, resized
from unified._ops.comparison import where
from unified._ops.complex_numbers import conjugated
from unified._ops.creation import arange, zeros
from unified._ops.manipulation import concat
from unified._ops.repeating import roll
from unified._ops.sizes import between
from unified._primitives.fft import FFT, IRFFT, OPPOSITE_NORMS, RFFT
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, copy
from unified._tensor.placing import placed
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike

Ints: TypeAlias = Sequence[int] | None
Norm: TypeAlias = str | None


@planned
def fft(x: TensorLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Return the discrete Fourier transform of `n` points along `axis`; `x` may be real."""
    return _complex("fft", x, n, axis, norm, inverse=False)


@planned
def ifft(x: TensorLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Return the inverse of `fft`, which is complex also for a real `x`."""
    return _complex("ifft", x, n, axis, norm, inverse=True)


@planned
def rfft(x: TensorLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Return the first `n // 2 + 1` frequencies of the `fft` of a signal, which must be real."""
    return _from_real("rfft", x, n, axis, norm)


@planned
def irfft(
    x: TensorLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Tensor:
    """Return the inverse of `rfft`: `n` real points, by default an even number of them.

    The imaginary parts at the zero and Nyquist frequencies are ignored, and get a gradient of 0.
    """
    return _to_real("irfft", x, n, axis, norm)


@planned
def hfft(x: TensorLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Return the real spectrum of a Hermitian signal from its first half; `n` is as in `irfft`."""
    opposite = OPPOSITE_NORMS[_as_norm("hfft", norm)]
    return _to_real("hfft", conjugated(as_tensor("hfft", x)), n, axis, opposite)


@planned
def ihfft(
    x: TensorLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Tensor:
    """Return the inverse of `hfft`, `n // 2 + 1` points, from a spectrum that must be real."""
    return conjugated(_from_real("ihfft", x, n, axis, OPPOSITE_NORMS[_as_norm("ihfft", norm)]))


@planned
def fftn(x: TensorLike, /, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Tensor:
    """Return the `fft` along each of `axes`: by default all, or the last `len(s)`."""
    return _complex_along_each("fftn", x, s, axes, norm, inverse=False)


@planned
def ifftn(x: TensorLike, /, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Tensor:
    """Return the inverse of `fftn`; in `s`, as there, -1 stands for the size of the axis."""
    return _complex_along_each("ifftn", x, s, axes, norm, inverse=True)


@planned
def rfftn(x: TensorLike, /, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Tensor:
    """Return the `rfft` along the last of `axes`, and the `fft` along the others."""
    x = as_tensor("rfftn", x)
    *others, last = _steps("rfftn", x, s, axes, fewest=1)
    spectrum = _from_real("rfftn", x, *last, norm)
    for n, axis in reversed(others):
        spectrum = _complex("rfftn", spectrum, n, axis, norm, inverse=False)
    return spectrum


@planned
def irfftn(x: TensorLike, /, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Tensor:
    """Return the inverse of `rfftn`; without `s`, the last of `axes` gets an even size."""
    x = as_tensor("irfftn", x)
    *others, (length, last) = _steps("irfftn", x, s, axes, fewest=1)
    for n, axis in others:
        x = _complex("irfftn", x, n, axis, norm, inverse=True)
    return _to_real("irfftn", x, length, last, norm)


@planned
def fftfreq(
    n: int, /, d: TensorLike = 1.0, *, dtype: Any = None, device: DeviceLike = None
) -> Tensor:
    """Return the frequencies of an `fft` of `n` points `d` apart: 0 and up, then the negative."""
    n = _as_length("fftfreq", n)
    index = arange(n)
    return _frequencies("fftfreq", where(2 * index < n, index, index - n), n, d, dtype, device)


@planned
def rfftfreq(
    n: int, /, d: TensorLike = 1.0, *, dtype: Any = None, device: DeviceLike = None
) -> Tensor:
    """Return the `n // 2 + 1` frequencies of an `rfft` of `n` points `d` apart, from 0 up."""
    n = _as_length("rfftfreq", n)
    return _frequencies("rfftfreq", arange(n // 2 + 1), n, d, dtype, device)


@planned
def fftshift(x: TensorLike, /, axes: int | Ints = None) -> Tensor:
    """Move the zero frequency to the middle, `size // 2`, of each of `axes`; by default of all."""
    return _shifted("fftshift", x, axes, 1)


@planned
def ifftshift(x: TensorLike, /, axes: int | Ints = None) -> Tensor:
    """Return the inverse of `fftshift`, from which it differs for an odd size."""
    return _shifted("ifftshift", x, axes, -1)


def _complex(op: str, x: TensorLike, n: Any, axis: int, norm: Norm, *, inverse: bool) -> Tensor:
    x = as_tensor(op, x)
    axis = as_axis(op, axis, x.ndim)
    x = _as_complex(_fitted(x, axis, _as_length(op, x.shape[axis] if n is None else n)))
    return apply(FFT, x, axis=axis, norm=_as_norm(op, norm), inverse=inverse)


def _from_real(op: str, x: TensorLike, n: Any, axis: int, norm: Norm) -> Tensor:
    x = as_tensor(op, x)
    if x.dtype.kind == "c":
        raise DTypeError(
            f"{op}: expected real numbers; got {x.dtype}. Take un.real, or use a complex transform."
        )
    axis = as_axis(op, axis, x.ndim)
    x = _fitted(x, axis, _as_length(op, x.shape[axis] if n is None else n))
    return apply(
        RFFT, cast(x, FULL_FLOAT[inexact_dtype(x.dtype)]), axis=axis, norm=_as_norm(op, norm)
    )


def _to_real(op: str, x: TensorLike, n: Any, axis: int, norm: Norm) -> Tensor:
    x = as_tensor(op, x)
    axis = as_axis(op, axis, x.ndim)
    n = _as_length(op, 2 * (x.shape[axis] - 1) if n is None else n)
    spectrum = _as_complex(_fitted(x, axis, n // 2 + 1))
    signal = apply(IRFFT, spectrum, axis=axis, norm=_as_norm(op, norm), n=n)
    return cast(signal, x.dtype) if is_half(x.dtype) else signal


def _complex_along_each(
    op: str, x: TensorLike, s: Ints, axes: Ints, norm: Norm, *, inverse: bool
) -> Tensor:
    x, norm = as_tensor(op, x), _as_norm(op, norm)
    steps = _steps(op, x, s, axes, fewest=0)
    for n, axis in reversed(steps):
        x = _complex(op, x, n, axis, norm, inverse=inverse)
    return x if steps else copy(x)


def _steps(op: str, x: Tensor, s: Ints, axes: Ints, *, fewest: int) -> list[tuple[Any, int]]:
    """Return the length, if one is given, and the axis of each transform. An axis may repeat."""
    lengths = None if s is None else _as_list(s)
    if axes is None:
        axes = range(-x.ndim if lengths is None else -len(lengths), 0)
    chosen = [as_axis(op, axis, x.ndim) for axis in _as_list(axes)]
    if len(chosen) < fewest:
        raise ShapeError(f"{op}: expected an axis to transform; got none of the shape {x.shape}.")
    if lengths is None:
        return [(None, axis) for axis in chosen]
    if len(lengths) != len(chosen):
        raise ShapeError(f"{op}: expected one length per axis; got s={s} for axes={axes}.")
    return [
        (x.shape[axis] if n == -1 else n, axis) for n, axis in zip(lengths, chosen, strict=True)
    ]


def _frequencies(
    op: str, index: Tensor, n: int, d: TensorLike, dtype: Any, device: DeviceLike
) -> Tensor:
    d, dtype = as_tensor(op, d), default_real() if dtype is None else as_dtype(op, dtype)
    if kind(dtype) != "f" or d.dtype.kind == "c":
        raise DTypeError(f"{op}: expected a real d and a float dtype; got {d.dtype} and {dtype}.")
    if d.ndim:
        raise ShapeError(f"{op}: expected a scalar as d; got the shape {d.shape}.")
    return placed(op, cast(index * (1 / (n * cast(d, float64))), dtype), device)


def _shifted(op: str, x: TensorLike, axes: int | Ints, direction: int) -> Tensor:
    x = as_tensor(op, x)
    chosen = [as_axis(op, n, x.ndim) for n in (range(x.ndim) if axes is None else _as_list(axes))]
    return roll(x, [direction * (x.shape[axis] // 2) for axis in chosen], chosen)


def _fitted(x: Tensor, axis: int, size: Any) -> Tensor:
    """Return `x` cut, or padded with zeros, to `size` along `axis`."""
    if size == x.shape[axis]:
        return x
    kept = minimum(size, x.shape[axis])
    x = x if kept == x.shape[axis] else between(x, axis, 0, kept)
    if kept == size:
        return x
    return concat([x, zeros(resized(x.shape, axis, size - kept), x.dtype)], axis)


def _as_complex(x: Tensor) -> Tensor:
    return cast(x, complex_dtype(FULL_FLOAT[inexact_dtype(x.dtype)]))


def _as_length(op: str, n: Any) -> Any:
    if not isinstance(n, Dim) and (n := as_int(op, "the length", n)) < 1:
        raise ShapeError(f"{op}: expected a signal of 1 point or more; got {n}. Give its length.")
    return n


def _as_norm(op: str, norm: Norm) -> str:
    return "backward" if norm is None else as_option(op, "norm", norm, tuple(OPPOSITE_NORMS))


def _as_list(value: Any) -> list[Any]:
    is_several = isinstance(value, tuple | list | range) or getattr(value, "shape", None)
    return list(value) if is_several else [value]
