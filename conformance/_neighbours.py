"""What may stand before and after an op: views, constants and other ops.

Each runs on `np` and on `un` alike. Those before an op round nothing, so its tolerance holds as it
is.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from unified._interface.dtypes import Array

from . import _tolerances as tolerances
from ._dtypes import is_inexact
from ._tolerances import Rounding


class Feed(NamedTuple):
    """Makes an operand, as `make(xp, *inputs)`. Feeds that share an input give aliased operands."""

    name: str  # for a report; empty if there is nothing to say
    inputs: tuple[Array, ...]
    make: Callable[..., Any]
    op: str | None = None  # the last one that it runs
    again: Callable[[Array], "Feed"] | None = None  # makes the same kind of feed for other values

    def value(self) -> Array:
        """Return the operand, as NumPy computes it."""
        with tolerances.silence():
            return np.asarray(self.make(np, *self.inputs), order="C")


def plain(x: Array) -> Feed:
    return Feed("", (x,), lambda xp, x: x, again=plain)


def transposed(x: Array) -> Feed:
    """Return `x` as a transposed view. From three axes up, the order is not its own inverse."""
    if x.ndim < 2:
        return stepped(x)
    stored, order = np.moveaxis(x, 0, -1).copy(), (x.ndim - 1, *range(x.ndim - 1))
    return Feed(
        "transposed", (stored,), lambda xp, x: xp.permute_dims(x, order), "permute_dims", transposed
    )


def stepped(x: Array) -> Feed:
    """Every second element of the last axis, and backwards of the first, among other values."""
    if not x.ndim:
        return plain(x)
    key = [slice(None)] * x.ndim
    key[0] = slice(-2, None, -2)
    key[-1] = slice(1, None, 2)
    sizes = [2 * n + 1 if part.step else n for n, part in zip(x.shape, key, strict=True)]
    stored = np.resize(np.flip(x), sizes)
    stored[*key] = x
    return Feed("stepped", (stored,), lambda xp, x: x[*key], "slice", stepped)


def backwards(x: Array) -> Feed:
    if not x.ndim:
        return plain(x)
    return Feed("reversed", (np.flip(x).copy(),), lambda xp, x: xp.flip(x), "flip", backwards)


def broadcast(x: Array, axis: int = 0) -> Feed:
    """The first slice along an axis, repeated; so unlike other views it changes the values."""
    if not x.ndim or not x.size:
        return plain(x)
    stored, shape = np.take(x, [0], axis), x.shape
    name = f"broadcast along axis {axis}"
    again = partial(broadcast, axis=axis)
    return Feed(name, (stored,), lambda xp, x: xp.broadcast_to(x, shape), "broadcast_to", again)


def overlapping(x: Array, y: Array) -> tuple[Feed, Feed]:
    """Two slices of one tensor, a row apart. The first is `x`, and `y` gives the last row."""
    stored = np.concatenate([x, y[-1:]])
    return (
        Feed("x[:-1]", (stored,), lambda xp, x: x[:-1], "slice"),
        Feed("x[1:]", (stored,), lambda xp, x: x[1:], "slice"),
    )


def corner(x: Array, shape: tuple[int, ...]) -> Feed:
    key = tuple(map(slice, shape))
    return Feed("a corner of operand 0", (x,), lambda xp, x: x[key], "slice")


def constant(x: Array) -> Feed:
    return Feed("a constant", (), lambda xp: xp.asarray(x), again=constant)


def uniform(x: Array, value: float, *, is_full: bool) -> Feed:
    """One value, as a constant of the shape of `x` or as a scalar."""
    filled = np.full(x.shape if is_full else (), value, x.dtype)
    again = partial(uniform, value=value, is_full=is_full)
    return Feed(f"the constant {value}", (), lambda xp: xp.asarray(filled), again=again)


def _factors(x: Array) -> Array:
    """Return what changes each element and can be undone: powers of 2, or bits to flip."""
    values = [2, -1, 0.5, -4, 1] if is_inexact(x) else [1, 0, 5, 0, 3]
    return np.resize(np.array(values, x.dtype), x.shape)


def _combined(xp: Any, x: Any, factors: Any) -> Any:
    return x * factors if is_inexact(x) else x ^ factors


def _combining_op(x: Array) -> str:
    return "multiply" if is_inexact(x) else "bitwise_xor"


def computed(x: Array) -> Feed:
    """The result of an elementwise op."""
    factors, op = _factors(x), _combining_op(x)
    stored = np.asarray(x / factors if is_inexact(x) else x ^ factors)
    return Feed(f"the result of {op}", (stored, factors), _combined, op, computed)


def reduced(x: Array) -> Feed:
    """The result of a reduction."""
    if x.dtype.kind == "b":
        stored = np.stack([x & _factors(x), x & ~_factors(x)], -1)
        return Feed(
            "the result of any", (stored,), lambda xp, x: xp.any(x, axis=-1), "any", reduced
        )
    with tolerances.silence():
        stored = np.stack([x + x, -x], -1)
    return Feed(
        "the result of sum",
        (stored,),
        lambda xp, x: xp.sum(x, axis=-1, dtype=x.dtype),
        "sum",
        reduced,
    )


class Consumer(NamedTuple):
    """An op that takes the result `y` of the op under test, as `make(xp, y, *inputs)`."""

    op: str
    inputs: tuple[Array, ...]
    make: Callable[..., Any]
    again: Callable[[Array], "Consumer"]  # makes the same kind of consumer for another result
    rounding: Rounding = Rounding.NONE

    def expected(self, y: Array, tolerance: Array) -> tuple[Array, Array]:
        """Return its value, and how far that may be off if `y` is off by `tolerance`."""

        def reference(ys: Any) -> Array:
            with tolerances.silence():
                return np.asarray(self.make(np, ys[0], *self.inputs))

        value = reference([y])
        own = tolerances.for_op(self.rounding, value, [y], reference)
        if not np.any(tolerance):
            return value, own
        return value, own + abs(reference([np.broadcast_to(tolerance, y.shape)]))


def into_elementwise(y: Array) -> Consumer:
    return Consumer(_combining_op(y), (_factors(y),), _combined, into_elementwise)


def into_view(y: Array) -> Consumer:
    if not y.ndim:
        return Consumer("broadcast_to", (), lambda xp, y: xp.broadcast_to(y, (2, 3)), into_view)
    order = (*range(1, y.ndim), 0)
    return Consumer("slice", (), lambda xp, y: xp.permute_dims(y, order)[..., ::-2], into_view)


def into_sum(y: Array, axis: int = -1) -> Consumer:
    along, again = axis if y.ndim else None, partial(into_sum, axis=axis)
    return Consumer("sum", (), lambda xp, y: xp.sum(y, axis=along), again, Rounding.SUM)


def into_max(y: Array) -> Consumer:
    if y.dtype.kind == "c" or not y.size:
        return into_sum(y, 0)
    return Consumer("max", (), lambda xp, y: xp.max(y, axis=0 if y.ndim else None), into_max)
