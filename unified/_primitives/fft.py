"""Fourier transforms along one axis, which is not empty. `norm` has NumPy's meaning."""

from unified._errors import ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import complex_dtype, real_dtype
from unified._interface.promotion import COMPLEX, REAL_FULL_FLOAT
from unified._interface.shapes import as_option, resized
from unified._interface.spec import Shaped
from unified._interface.traits import along_axes
from unified._primitives.primitive import OptionalPrimitive, common_dtype
from unified._primitives.reductions import check_axes

# Each norm, and the one with which the opposite transform has the same factor.
OPPOSITE_NORMS = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _check(op: Definition, x: Shaped, axis: int, norm: str) -> None:
    check_axes(op, x, (axis,))
    as_option(op.name, "norm", norm, tuple(OPPOSITE_NORMS))
    if x.shape[axis] == 0:
        raise ShapeError(f"{op.name}: axis {axis} of the shape {x.shape} has nothing to transform.")


@along_axes()
def _fft_rule(op: Definition, x: Shaped, *, axis: int, norm: str, inverse: bool) -> Result:
    _check(op, x, axis, norm)
    return x.shape, common_dtype(op, x)


@along_axes()
def _rfft_rule(op: Definition, x: Shaped, *, axis: int, norm: str) -> Result:
    _check(op, x, axis, norm)
    return resized(x.shape, axis, x.shape[axis] // 2 + 1), complex_dtype(common_dtype(op, x))


@along_axes()
def _irfft_rule(op: Definition, x: Shaped, *, axis: int, norm: str, n: int) -> Result:
    _check(op, x, axis, norm)
    if n == 0 or x.shape[axis] != n // 2 + 1:
        raise ShapeError(f"irfft: {x.shape[axis]} frequencies do not make a signal of {n} points.")
    return resized(x.shape, axis, n), real_dtype(common_dtype(op, x))


_ATTRS = {"axis": int, "norm": str}

FFT = OptionalPrimitive("fft", _fft_rule, COMPLEX, {**_ATTRS, "inverse": bool})
RFFT = OptionalPrimitive("rfft", _rfft_rule, REAL_FULL_FLOAT, _ATTRS)
# It ignores the imaginary parts at the zero frequency and, for an even n, at the last.
IRFFT = OptionalPrimitive("irfft", _irfft_rule, COMPLEX, {**_ATTRS, "n": int})
