"""Ops that work on each element alone."""

from functools import cache

import numpy as np

from ..._shared.types import Array
from .wrappers import Kernel


def has_nan(x: Array) -> bool:
    """Tell whether any element is NaN."""
    # argmax stops at the first NaN, and takes a fifth of the time of isnan(x).any().
    flat = x if x.flags.c_contiguous else x.ravel("K")
    return x.size > 0 and (peak := flat.item(flat.argmax())) != peak


def multiply_no_nan(a: Array, b: Array) -> Array:
    # Multiply first, and repair only if need be: nearly every backward product comes through here.
    product: Array = a * b
    return np.where((a == 0) | (b == 0), 0, product) if has_nan(product) else product


def divide_keeping_zeros(a: Array, b: Array) -> Array:
    quotient: Array = a / b
    return np.where((a == 0) | np.isinf(b), 0, quotient) if has_nan(quotient) else quotient


def tanh_slope(x: Array, out: Array | None = None) -> Array:
    slope: Array = np.empty_like(x) if out is None else out
    if x.dtype.itemsize < 4 or _has_vector_cosh():
        np.reciprocal(np.cosh(x, out=slope), out=slope)
    else:
        slope += np.reciprocal(np.exp(x, out=slope))
        np.divide(2, slope, out=slope)
    return np.square(slope, out=slope)


@cache
def _has_vector_cosh() -> bool:
    """Without AVX-512, NumPy's cosh takes ten times as long as its exp."""
    from numpy.lib.introspect import opt_func_info

    loops = opt_func_info("^cosh$", "float32").get("cosh", {})
    return any("baseline" not in loop["current"] for loop in loops.values())


def power(x: Array, y: Array, out: Array | None = None) -> Array:
    # For one exponent of 0.5 NumPy takes the root, which differs at -0.0 and -inf.
    if y.size == 1 and y.dtype.kind in "fV" and y.item() == 0.5:
        root: Array = np.where(x == -np.inf, -x, np.sqrt(x + np.zeros_like(y)))
        return root
    result: Array = np.power(x, y, out=out)
    return result


def sign(x: Array) -> Array:
    result: Array = np.sign(x)
    return result + np.zeros((), x.dtype) if x.dtype.kind == "V" else result  # bfloat16 keeps -0.0


def from_parts(real: Array, imag: Array) -> Array:
    result = np.empty(np.broadcast(real, imag).shape, np.promote_types(real.dtype, np.complex64))
    result.real, result.imag = real, imag
    return result


def expm1(x: Array, out: Array | None = None) -> Array:
    if x.dtype.kind != "c":
        result: Array = np.expm1(x, out=out)
        return result
    # NumPy's complex one does not give what the standard asks at zeros, infinities and NaN.
    return np.where(np.isfinite(x) & (x != 0), np.expm1(x), np.exp(x) - 1)


def log1p(x: Array, out: Array | None = None) -> Array:
    if x.dtype.kind != "c":
        result: Array = np.log1p(x, out=out)
        return result
    # NumPy's complex one adds 1 first, which loses the real part of a small number.
    a, b = x.real, x.imag
    plain = np.log(from_parts(1 + a, b))
    return np.where(abs(x) < 0.5, from_parts(np.log1p(a * (2 + a) + b * b) / 2, plain.imag), plain)


KERNELS: dict[str, Kernel] = {
    "negative": np.negative,
    "abs": np.absolute,
    "sign": sign,
    "floor": np.floor,
    "exp": np.exp,
    "log": np.log,
    "log1p": log1p,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "bitwise_invert": np.invert,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "floor_divide": np.floor_divide,
    "remainder": np.remainder,
    "pow": power,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
    "equal": np.equal,
    "not_equal": np.not_equal,
    "less": np.less,
    "less_equal": np.less_equal,
    "where": np.where,
    "astype": lambda x, *, dtype: x.astype(dtype),
    "signbit": np.signbit,
    "round": np.rint,
    "expm1": expm1,
    "log2": np.log2,
    "log10": np.log10,
    "tan": np.tan,
    "asin": np.asin,
    "acos": np.acos,
    "atan": np.atan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "asinh": np.asinh,
    "acosh": np.acosh,
    "atanh": np.atanh,
    "atan2": np.atan2,
    "hypot": np.hypot,
    "nextafter": np.nextafter,
    "bitwise_left_shift": np.left_shift,
    "bitwise_right_shift": np.right_shift,
    "real": lambda x: x.real,
    "imag": lambda x: x.imag,
    "complex": from_parts,
    # Compositions, for speed
    "square": np.square,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
    "isnan": np.isnan,
    "isinf": np.isinf,
    "isfinite": np.isfinite,
    "conj": np.conj,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "copysign": np.copysign,
    "logaddexp": np.logaddexp,
    "multiply_no_nan": multiply_no_nan,
    "divide_keeping_zeros": divide_keeping_zeros,
    "tanh_slope": tanh_slope,
}
