"""The one tensor of a graph that can hold a value from any of several paths."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from unified._interface.dtypes import DType
from unified._wrap_numpy.arrays.arithmetic import is_python_number
from unified._wrap_numpy.arrays.layout import is_contiguous
from unified._wrap_numpy.arrays.values import Array, Scalar, Value


class Slot(NamedTuple):
    """A tensor of the graph. `kind` is "array", "scalar", or "python" for one of its numbers."""

    shape: tuple[int, ...]
    dtype: DType
    kind: str
    is_row_major: bool = True  # on all paths


def is_same(a: Any, b: Any) -> bool:
    """Tell whether two leaves are one object, or equal Python or NumPy scalars."""
    is_plain = type(a) in (Slot, str, bytes, int, bool) or issubclass(type(a), float | np.number)
    return a is b or (type(a) is type(b) and is_plain and repr(a) == repr(b))


def slot_of(leaf: Any) -> Slot | None:
    """Return the slot that fits a leaf, or None if it is no number or array."""
    if type(leaf) is Slot:
        return leaf
    if type(leaf) in (Array, Scalar) or issubclass(type(leaf), np.number | np.bool_):
        kind = "array" if type(leaf) is Array else "python" if is_python_number(leaf) else "scalar"
        return Slot(leaf.shape, leaf.dtype, kind, kind != "array" or is_contiguous(leaf))
    dtype = np.asarray(leaf).dtype if is_python_number(leaf) else None
    return None if dtype is None or dtype.kind not in "bifc" else Slot((), dtype, "python")


def common_slot(first: Any, second: Any, *, is_exact: bool = False) -> Slot | None:
    """Return the slot that can hold either of two leaves, or None if there is none."""
    a, b = slot_of(first), slot_of(second)
    if a is None or b is None or a.shape != b.shape:
        return None
    if a == b:
        return a
    for weak, leaf, other in ((a, first, b), (b, second, a)):
        if weak.kind == "python" and other.kind != "python" and _fits(leaf, weak, other):
            return other._replace(kind="scalar")
    if is_exact and a.dtype != b.dtype and "python" not in (a.kind, b.kind):
        return None
    kind = a.kind if a.kind == b.kind else "scalar"
    return Slot(
        a.shape, np.promote_types(a.dtype, b.dtype), kind, a.is_row_major and b.is_row_major
    )


def _fits(leaf: Any, own: Slot, other: Slot) -> bool:
    """Tell whether a Python number takes the dtype of another value, as it would in arithmetic."""
    if (
        not np.can_cast(own.dtype, other.dtype, "same_kind")
        and own.dtype.kind + other.dtype.kind != "iu"
    ):
        return False
    if other.dtype.kind not in "iu" or own.dtype == bool:
        return True
    limits = np.iinfo(other.dtype)
    return type(leaf) is int and limits.min <= leaf <= limits.max


def described(leaf: Any) -> str:
    """Return the type of a leaf, for a message."""
    slot = slot_of(leaf)
    if slot is None:
        is_text = leaf is None or isinstance(leaf, str)
        kind = "array of traced length" if isinstance(leaf, Value) else type(leaf).__name__
        return f"{leaf!r:.40}" if is_text else f"some {kind}"
    return f"{slot.dtype}{list(slot.shape)}"
