"""Writing values as Python source, for examples that users can paste."""

from typing import Any

import numpy as np

from unified._interface.dtypes import Array

MAX_SHOWN = 64  # elements; a larger array is written as a pattern if it has one


def literal(value: Any, *, short: bool = False) -> str:
    """Return source for `value`, over `np` and `un`. With `short`, a large array is described."""
    if isinstance(value, np.ndarray):
        if short and value.size > MAX_SHOWN:
            return f"<{value.dtype} array of the shape {value.shape}>"
        if not value.size:
            return f"np.zeros({value.shape}, {literal(value.dtype)})"
        return (value.size > MAX_SHOWN and _as_pattern(value)) or _in_full(value)
    if isinstance(value, list):
        return f"[{', '.join(literal(item, short=short) for item in value)}]"
    if isinstance(value, tuple):
        return (
            f"({', '.join(literal(item, short=short) for item in value)}{',' * (len(value) == 1)})"
        )
    if isinstance(value, np.dtype):
        return f"{'un' if value.kind == 'V' else 'np'}.{value}"
    if isinstance(value, type):
        return value.__name__ if value.__module__ == "builtins" else literal(np.dtype(value))
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    if isinstance(value, float) and not np.isfinite(value):
        return "-" * bool(np.signbit(value)) + ("np.nan" if np.isnan(value) else "np.inf")
    return repr(value)


def _in_full(x: Array) -> str:
    values = x
    if x.dtype in (np.float16, np.float32):  # 0.1, and not 0.10000000149011612
        brief = x.astype(str).astype(np.float64)
        with np.errstate(all="ignore"):
            values = np.where(brief.astype(x.dtype) == x, brief, x)
    return f"np.array({literal(values.tolist())}, {literal(x.dtype)})"


def _as_pattern(x: Array) -> str | None:
    """Return source for an array that repeats a few values, or has a few runs of equal ones."""
    flat = x.flatten()
    bits = flat.view(np.uint8).reshape(flat.size, -1)  # so that NaN equals NaN, and -0.0 not 0.0
    for period in range(1, MAX_SHOWN + 1):
        if np.array_equal(bits[period:], bits[:-period]):
            return f"np.resize({_in_full(flat[:period])}, {x.shape})"
    starts = np.flatnonzero([True, *(bits[1:] != bits[:-1]).any(axis=1)])
    if len(starts) > MAX_SHOWN:
        return None
    lengths = np.diff(starts, append=flat.size).tolist()
    return f"np.repeat({_in_full(flat[starts])}, {lengths}).reshape({x.shape})"
