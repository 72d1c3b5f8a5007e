"""Fourier transforms, in float64, by ONNX's forward DFT.

ONNX Runtime scales the inverse in float32, and loses digits where the length is no power of two.
"""

from dataclasses import replace
from math import log, pi

from unified._interface.dim import Size
from unified._interface.dtypes import float64, int64
from unified._interface.shapes import resized
from unified._onnx.complex_numbers import as_complex, from_parts, multiply, parts
from unified._onnx.layout import part
from unified._onnx.transcendental import cos, ln, sin, sqrt
from unified._onnx.value import Rule, Value, least, where


def _conjugate(z: Value) -> Value:
    return z * z.builder.constant([1, -1], z.dtype)


def _dft(z: Value, axis: int, padded_length: Value | None = None) -> Value:
    """`axis` counts from the end. DFT wants a batch axis in front."""
    result = z.unsqueeze(0).apply("DFT", padded_length, z.builder.size(axis))
    return result.apply("Squeeze", z.builder.sizes([0]))


def _as_convolution(z: Value, axis: int) -> Value:
    """Bluestein's method: convolve with a chirp, by transforms whose length is a power of two."""
    builder, length = z.builder, z.builder.size(z.shape[axis])

    def chirp(places: Value) -> Value:
        # The angle is reduced in integers, and so exactly.
        turn = (places * places + length) % (length * 2) - length
        angle = (turn.cast(float64) / length.cast(float64) * -pi).unsqueeze(*range(1, -axis - 1))
        return from_parts(cos(angle), sin(angle))

    bits = (ln(length.cast(float64) * 2 - 0.5) / log(2)).apply("Ceil")
    room = bits.like(2).apply("Pow", bits).cast(int64)
    places, wanted = (
        builder.size(0).apply("Range", room, builder.size(1)),
        builder.count(z.shape[axis]),
    )
    response = _dft(_conjugate(chirp(least(places, room - places))), axis)
    weights = chirp(wanted)
    spectrum = multiply(_dft(multiply(z, weights), axis, room), response) / room.cast(float64)
    convolved = _conjugate(_dft(_conjugate(spectrum), axis))
    return multiply(convolved.apply("Gather", wanted, axis=axis), weights)


def _fft(z: Value, *, axis: int, norm: str, inverse: bool) -> Value:
    length, from_end = z.shape[axis], axis - len(z.shape)
    is_accurate = z.dtype != float64 or (type(length) is int and length.bit_count() == 1)
    wide = replace(_conjugate(z) if inverse else z, shape=z.shape).cast(float64)
    result = (_dft if is_accurate else _as_convolution)(wide, from_end)
    count = z.builder.size(length).cast(float64)
    if norm == "ortho":
        result = result / sqrt(count)
    elif inverse == (norm == "backward"):
        result = result / count
    return _conjugate(result) if inverse else result


def _rfft(x: Value, *, axis: int, norm: str) -> Value:
    z = replace(as_complex(x), shape=(*x.shape, 2))
    return part(_fft(z, axis=axis, norm=norm, inverse=False), axis, 0, x.shape[axis] // 2 + 1)


def _irfft(z: Value, *, axis: int, norm: str, n: Size) -> Value:
    """Complete the spectrum with its mirror image, whose imaginary parts are negated."""
    builder = z.builder
    frequency = builder.count(n)
    mirrored = builder.size(n) - frequency
    spectrum = z.apply("Gather", least(frequency, mirrored), axis=axis)

    def at_imaginary_parts(is_chosen: Value) -> Value:
        return is_chosen.unsqueeze(*range(1, len(z.shape) - axis)) & builder.constant([False, True])

    spectrum = where(at_imaginary_parts(frequency > mirrored), -spectrum, spectrum)
    is_own_image = frequency.equals(0) | frequency.equals(mirrored)
    spectrum = where(at_imaginary_parts(is_own_image), 0, spectrum)
    spectrum = replace(spectrum, shape=resized(z.shape, axis, n))
    return parts(_fft(spectrum, axis=axis, norm=norm, inverse=True))[0]


RULES: dict[str, Rule] = {"fft": _fft, "rfft": _rfft, "irfft": _irfft}
