"""Finite differences of a record's reference, at a point where it is smooth."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from unified._interface.dtypes import Array

from . import _tolerances as tolerances
from ._dtypes import inner, is_inexact, widest
from ._records import Example

Reference = Callable[[Sequence[Array]], Array]
Direction = dict[int, Array]  # by the position of the array

STEP = 2e-3
_STENCIL = {1: 45 / 60, 2: -9 / 60, 3: 1 / 60}  # central, of the sixth order
_MIXED_STENCIL = {1: 3 / 8, 2: -3 / 80, 3: 1 / 360}  # likewise, on the diagonals of two directions


def in_64_bits(example: Example) -> list[Array]:
    """Return the arrays of an example, with the floats widened."""
    return [widest(x) if is_inexact(x) else x for x in example.arrays]


def pulled_back(
    reference: Reference, arrays: Sequence[Array], w: Array, along: Direction | None = None
) -> list[Array]:
    """Return the gradient of each float array, for the cotangent `w`, by finite differences."""
    return per_element(reference, arrays, partial(inner, w), along)


def per_element(
    reference: Reference,
    arrays: Sequence[Array],
    measure: Callable[[Array], float],
    along: Direction | None = None,
) -> list[Array]:
    """Measure the derivative of the result in each element; of a complex one, in each part.

    With `along`, the result's slope in that direction takes the place of the result.
    """

    def change(direction: Direction) -> Array:
        if along is None:
            return derivative(reference, arrays, direction)
        return second_derivative(reference, arrays, along, direction)

    def of_element(index: int, unit: Array) -> complex:
        parts = (1, 1j) if arrays[index].dtype.kind == "c" else (1,)
        return sum(part * measure(change({index: part * unit})) for part in parts)

    return [
        np.reshape([of_element(index, unit.reshape(x.shape)) for unit in np.eye(x.size)], x.shape)
        for index, x in enumerate(arrays)
        if is_inexact(x)
    ]


def derivative(fn: Reference, arrays: Sequence[Array], along: Direction) -> Array:
    """Return the derivative of the result, as the arrays at some positions move in directions."""
    with tolerances.silence():
        terms = [c * _rise(fn, arrays, along, k * STEP) for k, c in _STENCIL.items()]
    return np.asarray(sum(terms) / STEP)


def second_derivative(
    fn: Reference, arrays: Sequence[Array], first: Direction, second: Direction
) -> Array:
    """Return the derivative along two directions, in 12 calls where nesting would make 36."""

    def bend(step: float) -> Array:
        above, below = (_rise(fn, _moved(arrays, second, x), first, step) for x in (step, -step))
        return np.asarray(above - below)

    with tolerances.silence():
        terms = [c * bend(k * STEP) for k, c in _MIXED_STENCIL.items()]
    return np.asarray(sum(terms) / STEP**2)


def _rise(fn: Reference, arrays: Sequence[Array], along: Direction, step: float) -> Array:
    above, below = (widest(np.asarray(fn(_moved(arrays, along, x)))) for x in (step, -step))
    return np.asarray(np.nan_to_num(above - below))


def _moved(arrays: Sequence[Array], along: Direction, step: float) -> list[Array]:
    return [np.asarray(x + step * along[i]) if i in along else x for i, x in enumerate(arrays)]
