"""Shapes and axes: reading them from arguments, and broadcasting."""

import operator
from itertools import zip_longest
from typing import Any, TypeAlias

from unified._errors import ArgumentError, BoundsError, ShapeError, TraceError
from unified._interface.dim import Dim

# Each size is an int or a Dim. Typing them so would force a check on every user of a shape.
Shape: TypeAlias = tuple[Any, ...]
Axes: TypeAlias = tuple[int, ...]

MAX_RANK = 64  # NumPy's limit


def as_int(op: str, what: str, value: Any) -> int:
    """Return `value` as an int; floats and bools are refused."""
    if not isinstance(value, bool):
        try:
            return operator.index(value)
        except TraceError:
            raise
        except TypeError:
            pass
    raise ArgumentError(f"{op}: expected an integer for {what}; got {value!r}.")


def as_size(op: str, what: str, value: Any) -> Any:
    """Like `as_int`, where a named size will do too."""
    return value if type(value) in (int, Dim) else as_int(op, what, value)


def as_option(op: str, what: str, value: Any, options: tuple[str, ...]) -> str:
    """Return `value`, which must be one of some words."""
    if not isinstance(value, str) or value not in options:
        raise ShapeError(
            f"{op}: expected one of {', '.join(map(repr, options))} as {what}; got {value!r}."
        )
    return value


def as_shape(op: str, shape: Any, *, smallest: int = 0) -> Shape:
    """Return a size, or a sequence of sizes, as a tuple."""
    if type(shape) is tuple and len(shape) <= MAX_RANK:  # nearly always, it is in order already
        for size in shape:
            if type(size) is not int or size < smallest:
                break
        else:
            return shape
    sizes = (
        shape
        if isinstance(shape, tuple | list | range) or getattr(shape, "shape", None)
        else (shape,)
    )
    result = tuple(n if type(n) in (int, Dim) else as_int(op, "a size", n) for n in sizes)
    if any(type(n) is int and n < smallest for n in result):
        raise ShapeError(f"{op}: a size cannot be negative; got the shape {result}.")
    check_rank(op, len(result))
    return result


def check_rank(op: str, ndim: int) -> None:
    """Refuse more axes than every backend can hold."""
    if ndim > MAX_RANK:
        raise ShapeError(f"{op}: a tensor has at most {MAX_RANK} axes; got {ndim}.")


def as_axis(op: str, axis: Any, ndim: int) -> int:
    """Return `axis` counted from the front."""
    index = axis if type(axis) is int else as_int(op, "the axis", axis)
    if not -ndim <= index < ndim:
        allowed = f"Use one from {-ndim} to {ndim - 1}." if ndim else "A scalar has no axes."
        raise BoundsError(f"{op}: axis {index} is out of range for {ndim} axes. {allowed}")
    return index % ndim


def as_axes(op: str, axes: Any, ndim: int, *, keep_order: bool = False) -> Axes:
    """Return distinct axes counted from the front, and sorted; None stands for all."""
    if axes is None:
        return tuple(range(ndim))
    if type(axes) is int:
        return (as_axis(op, axes, ndim),)
    if not isinstance(axes, tuple | list | range) and not getattr(axes, "shape", None):
        return (as_axis(op, axes, ndim),)
    result = [as_axis(op, axis, ndim) for axis in axes]
    if len(set(result)) != len(result):
        raise ShapeError(f"{op}: an axis is repeated in {tuple(axes)}. Name each axis once.")
    return tuple(result if keep_order else sorted(result))


def broadcast(op: str, *shapes: Shape) -> Shape:
    """Return the shape that all of `shapes` broadcast to."""
    result = shapes[0] if shapes else ()
    for shape in shapes[1:]:
        if shape == result or not shape:
            continue
        merged = []
        for a, b in zip_longest(reversed(result), reversed(shape), fillvalue=1):
            if a != b and a != 1 and b != 1:
                raise ShapeError(
                    f"{op}: the shapes {' and '.join(map(str, shapes))} do not broadcast. Counted "
                    f"from the right, sizes must be equal or 1; got {a} and {b}."
                    + " A named size fits only itself."
                    * (Dim in (type(a), type(b)))
                )
            merged.append(b if a == 1 else a)
        result = tuple(reversed(merged))
    return result


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    """Tell whether `shape` broadcasts to exactly `target`."""
    return len(shape) <= len(target) and all(
        a in (1, b) for a, b in zip(reversed(shape), reversed(target), strict=False)
    )


def resized(shape: Shape, axis: int, size: Any) -> Shape:
    """Return `shape` with another size at one axis, counted from the front."""
    return (*shape[:axis], size, *shape[axis + 1 :])


def reduced(shape: Shape, axes: Axes, keepdims: bool) -> Shape:
    """Return what is left of `shape` after a reduction over `axes`."""
    if keepdims:
        return tuple([1 if axis in axes else n for axis, n in enumerate(shape)])
    return tuple([n for axis, n in enumerate(shape) if axis not in axes])
