"""Writing values as Python source, for examples that users can paste."""

from typing import Any

import numpy as np

_MAX_SHOWN = 64


def literal(value: Any, *, short: bool = False) -> str:
    """Return source for `value`, over `np` and `un`. With `short`, a large array is described."""
    if isinstance(value, np.ndarray):
        if short and value.size > _MAX_SHOWN:
            return f"<{value.dtype} array of the shape {value.shape}>"
        if not value.size:
            return f"np.zeros({value.shape}, {literal(value.dtype)})"
        return f"np.array({literal(value.tolist())}, {literal(value.dtype)})"
    if isinstance(value, list):
        return f"[{', '.join(literal(item, short=short) for item in value)}]"
    if isinstance(value, tuple):
        return (
            f"({', '.join(literal(item, short=short) for item in value)}{',' * (len(value) == 1)})"
        )
    if isinstance(value, np.dtype):
        return f"{'un' if value.kind == 'V' else 'np'}.{value}"
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    if isinstance(value, float) and not np.isfinite(value):
        return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    return repr(value)
