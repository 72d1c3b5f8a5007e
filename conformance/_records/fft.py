"""Fourier transforms."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from .._dtypes import ALL, ORDERED
from .._tolerances import Rounding, largest
from .elementwise import MATRIX, VECTOR
from .record import Example, Record, Source

_NORMS = ["backward", "ortho", "forward"]
_HALVED = (un.fft.irfft, un.fft.hfft, un.fft.irfftn)  # they take half of a spectrum
_OF_REALS = (un.fft.rfft, un.fft.ihfft, un.fft.rfftn)

_SIGNAL = np.arange(21 * 21).reshape(21, 21) ** 2 % 13
_BAD_ALONG_ONE = [
    (Example(VECTOR, 0), un.ShapeError),
    (Example(VECTOR, 2.5), un.DTypeError),
    (Example(VECTOR, axis=1), un.BoundsError),
    (Example(VECTOR, norm="unitary"), un.ShapeError),
    (Example(np.zeros(0)), un.ShapeError),
    (Example(np.array(1.0)), un.BoundsError),
]
_BAD_ALONG_SEVERAL = [
    (Example(MATRIX, (2, 0), (0, 1)), un.ShapeError),
    (Example(MATRIX, (2,), (0, 1)), un.ShapeError),
    (Example(MATRIX, axes=(0, 2)), un.BoundsError),
    (Example(MATRIX, norm="unitary"), un.ShapeError),
]


def _one_axis_sample(source: Source, fewest: int) -> Example:
    shape = source.shape(1)
    n, axis = source.choice([(None, -1), (4, -1), (5, 0), (2, -1), (3, 0), (None, 0), (1, -1)])
    if n is None and shape[axis] < fewest:
        n = 3
    return Example(source.array(shape), n, axis, source.choice(_NORMS))


def _several_axes_sample(source: Source, fewest: int) -> Example:
    shape = source.shape(2)
    s, axes = source.choice([(None, None), ((3, 4), (0, -1)), ((2, 3), (-1, 0)), ((-1,), (0,))])
    if (s is None or -1 in s) and (0 in shape or shape[-1] < fewest):
        s, axes = (2,), (-1,)
    return Example(source.array(shape), s, axes, source.choice(_NORMS))


def _mended(reference: Callable[..., Array]) -> Callable[..., Array]:
    def transform(x: Array, *args: Any, **kwargs: Any) -> Array:
        result = reference(x, *args, **kwargs)
        if not x.size:  # NumPy's irfft reads past the end of an empty axis
            return np.zeros_like(result)
        if x.dtype == np.float16:  # NumPy would round the factor of the norm to float16
            return reference(x.astype(np.float32), *args, **kwargs).astype(result.dtype)
        return result

    return transform


def _condition(x: Array) -> float:
    """Allow any result near the largest float: overflow depends on the order of the terms."""
    size = largest(x)
    return np.inf if any(limit / 1e4 < size <= 2 * limit for limit in (3.4e38, 1.7e308)) else 1


def _real_condition(x: Array) -> float:
    """Like `_condition`; also allow any real result for an infinity, or a NaN in one part."""
    is_settled = np.isfinite(x) | (np.isnan(x.real) & np.isnan(x.imag))
    return _condition(x) if is_settled.all() else np.inf


def _transform(ours: Callable[..., Any], sample: Callable[..., Example], invalid: Any) -> None:
    dtypes = ORDERED if ours in _OF_REALS else ALL
    if ours in _OF_REALS:
        invalid = [*invalid, (Example(MATRIX * 1j), un.DTypeError)]
    if ours in _HALVED:
        invalid = [*invalid, (Example(MATRIX[:, :1]), un.ShapeError)]
    signals = [_SIGNAL + 1j * _SIGNAL.T[::-1] if d.kind == "c" else _SIGNAL for d in dtypes]
    if ours is un.fft.irfft:
        signals[-1][5, 2] = complex(np.nan, np.nan)
    Record(
        ours.__name__,
        ours,
        _mended(getattr(np.fft, ours.__name__)),
        partial(sample, fewest=1 + (ours in _HALVED)),
        Rounding.NORMWISE,
        dtypes,
        invalid,
        # The special floats leave these dtypes with nothing but NaN to compare.
        always=[
            Example(x.astype(dtype))
            for x, dtype in zip(signals, dtypes, strict=True)
            if dtype.kind not in "biu"
        ],
        kernel_dtype=None if ours in _OF_REALS else un.complex128,
        keeps_zero_signs=False,
        condition=_real_condition if ours in _HALVED else _condition,
    )


def _frequencies_sample(source: Source) -> Example:
    spacing = source.array(())
    return Example(source.choice([4, 5, 1]), spacing, dtype=source.choice([None, un.float32, None]))


def _frequencies(reference: Callable[..., Array]) -> Callable[..., Array]:
    return lambda n, d=1.0, dtype=None: reference(n, np.float64(d)).astype(dtype)


def _shift_sample(source: Source) -> Example:
    shape = source.shape(1)
    return Example(source.array(shape), axes=source.choice([None, -1, (0,), (0, -1)]))


for _ours in (un.fft.fft, un.fft.ifft, un.fft.rfft, un.fft.irfft, un.fft.hfft, un.fft.ihfft):
    _transform(_ours, _one_axis_sample, _BAD_ALONG_ONE)
for _several in (un.fft.fftn, un.fft.ifftn, un.fft.rfftn, un.fft.irfftn):
    _transform(_several, _several_axes_sample, _BAD_ALONG_SEVERAL)
for _grid in (un.fft.fftfreq, un.fft.rfftfreq):
    Record(
        _grid.__name__,
        _grid,
        _frequencies(getattr(np.fft, _grid.__name__)),
        _frequencies_sample,
        Rounding.FUNCTION,
        ORDERED,
        invalid=[
            (Example(0), un.ShapeError),
            (Example(2.0), un.DTypeError),
            (Example(3, VECTOR), un.ShapeError),
            (Example(3, dtype=un.int64), un.DTypeError),
        ],
        always=[Example(6), Example(7, 0.1)],
        smooth_sample=lambda source: Example(source.choice([4, 5]), source.array(())),
        is_linear=False,
    )
for _shift in (un.fft.fftshift, un.fft.ifftshift):
    Record(
        _shift.__name__,
        _shift,
        getattr(np.fft, _shift.__name__),
        _shift_sample,
        invalid=[(Example(MATRIX, 2), un.BoundsError), (Example(MATRIX, 0.5), un.DTypeError)],
    )
