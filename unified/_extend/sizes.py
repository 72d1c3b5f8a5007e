"""Questions about named sizes."""

from collections.abc import Mapping
from typing import Any

from unified._interface.dim import Dim, Size, bounds, minimum, names_in


def size_names(value: Any) -> set[str]:
    """Return the names that a size depends on, or the sizes in a shape or in some attributes."""
    if type(value) is Dim:
        return names_in(value)
    items = value if type(value) in (tuple, list) else ()
    items = value.values() if isinstance(value, Mapping) else items
    return {name for item in items if type(item) is not int for name in size_names(item)}


def size_bounds(size: Size, *, smallest: int = 0) -> tuple[float, float]:
    """Return a lower and an upper limit of a size, if no name stands for less than `smallest`.

    The limits hold, but need not be the tightest. They are infinite where none is known.
    """
    return bounds(size, smallest) if type(size) is Dim else (int(size), int(size))


def size_minimum(a: Size, b: Size) -> Size:
    """Return the lesser of two sizes, as an expression if that depends on their names."""
    return minimum(a, b)
