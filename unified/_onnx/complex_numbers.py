"""Complex numbers, which ONNX Runtime lacks. Each is a last axis that holds its two parts."""

import operator
from collections.abc import Callable
from math import inf

from unified._interface.definitions import DEFINITIONS, Definition
from unified._interface.dtypes import DType, real_dtype
from unified._interface.shapes import Axes, Shape
from unified._interface.traits import Linear
from unified._onnx import layout, reductions
from unified._onnx.layout import concat, permute_dims
from unified._onnx.transcendental import cos, exp, sin
from unified._onnx.value import Rule, Value, native, select, where


def parts(z: Value) -> tuple[Value, Value]:
    """Return the real and the imaginary part."""
    real, imag = (z.apply("Gather", z.builder.size(index), axis=-1) for index in range(2))
    return real, imag


def from_parts(real: Value, imag: Value) -> Value:
    """Join two parts of one shape."""
    return concat(real.unsqueeze(-1), imag.unsqueeze(-1), axis=-1)


def _complex(real: Value, imag: Value) -> Value:
    is_real = real.builder.constant([True, False])
    return select(is_real, real.unsqueeze(-1), imag.unsqueeze(-1))


def as_complex(real: Value) -> Value:
    """Add imaginary parts of 0."""
    return _complex(real, real.like(0))


def _astype(x: Value, *, dtype: DType) -> Value:
    return x if x.declared.kind == "c" else as_complex(x.cast(real_dtype(dtype)))


def multiply(x: Value, y: Value, times: Callable[[Value, Value], Value] = operator.mul) -> Value:
    """Return a product, given that of real tensors."""
    (a, b), (c, d) = parts(x), parts(y)
    return from_parts(times(a, c) - times(b, d), times(a, d) + times(b, c))


def _divide(x: Value, y: Value) -> Value:
    """Smith's method, which squares nothing."""
    (a, b), (c, d) = parts(x), parts(y)
    is_wide, is_zero = abs(c) >= abs(d), c.equals(0) & d.equals(0)
    long, short = where(is_wide, c, d), where(is_wide, d, c)
    ratio = where(is_zero, 0, short / long)
    length = long + short * ratio
    real = where(is_wide, a + b * ratio, a * ratio + b)
    imag = where(is_wide, b - a * ratio, b * ratio - a)
    return from_parts(real / length, imag / length)


def _exp(z: Value) -> Value:
    a, b = parts(z)
    # The length may overflow though a part does not, so large ones are applied in two halves.
    is_large = a > 80
    first = exp(where(is_large, a * 0.5, a))
    second = where(is_large, first, 1)
    angle = where(a.equals(-inf) & ~(abs(b) < inf), 0, b)
    real, imag = (first * wave(angle) * second for wave in (cos, sin))
    return from_parts(real, select(b.equals(0), b, imag))


def _equal(x: Value, y: Value) -> Value:
    real, imag = parts(x.equals(y))
    return real & imag


def _whole_last_axis(rule: Rule) -> Rule:
    def windowed(*inputs: Value, start: Shape, stop: Shape, step: Shape) -> Value | list[Value]:
        return rule(*inputs, start=(*start, 0), stop=(*stop, 2), step=(*step, 1))

    return windowed


def _permute_dims(z: Value, *, axes: Axes) -> Value:
    return permute_dims(z, axes=(*axes, len(axes)))


def _treats_parts_alike(op: Definition) -> bool:
    """Tell whether an op can run on both parts at once, as real numbers with one more axis."""
    return op.linear is Linear.TOGETHER and (op.works_along_axes or not op.attrs)


_AS_FOR_REALS = {
    name: rule
    for name, rule in (layout.RULES | reductions.RULES).items()
    if _treats_parts_alike(DEFINITIONS[name])
}

RULES: dict[str, Rule] = {
    "real": lambda z: parts(z)[0],
    "imag": lambda z: parts(z)[1],
    "complex": _complex,
    "astype": _astype,
    "negative": native("Neg"),
    "add": native("Add"),
    "subtract": native("Sub"),
    "multiply": multiply,
    "matmul": lambda x, y: multiply(x, y, reductions.matmul),
    "divide": _divide,
    "exp": _exp,
    "equal": _equal,
    "not_equal": lambda x, y: ~_equal(x, y),
    "where": lambda condition, x, y: select(condition.unsqueeze(-1), x, y),
    "reshape": lambda z, *, shape: z.reshape(*shape, 2),
    "broadcast_to": lambda z, *, shape: z._expand(*shape, 2),
    "permute_dims": _permute_dims,
    **{op: _whole_last_axis(layout.RULES[op]) for op in ("slice", "update_slice")},
    **_AS_FOR_REALS,
}
