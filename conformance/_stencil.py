"""Finite differences of a record's reference, at a point where it is smooth."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from unified._interface.dtypes import Array

from . import _tolerances as tolerances
from ._dtypes import inner, is_inexact, widest
from ._records import Example

Reference = Callable[[Sequence[Array]], Array]

STEP = 2e-3
_STENCIL = {1: 45 / 60, 2: -9 / 60, 3: 1 / 60}  # central, of the sixth order


def in_64_bits(example: Example) -> list[Array]:
    """Return the arrays of an example, with the floats widened."""
    return [widest(x) if is_inexact(x) else x for x in example.arrays]


def pulled_back(reference: Reference, arrays: Sequence[Array], w: Array) -> list[Array]:
    """Return the gradient of each float array, for the cotangent `w`, by finite differences."""
    return per_element(reference, arrays, partial(inner, w))


def per_element(
    reference: Reference, arrays: Sequence[Array], measure: Callable[[Array], float]
) -> list[Array]:
    """Measure the derivative of the result in each element; of a complex one, in each part."""

    def of_element(index: int, unit: Array) -> complex:
        parts = (1, 1j) if arrays[index].dtype.kind == "c" else (1,)
        return sum(
            part * measure(derivative(reference, arrays, {index: part * unit})) for part in parts
        )

    return [
        np.reshape([of_element(index, unit.reshape(x.shape)) for unit in np.eye(x.size)], x.shape)
        for index, x in enumerate(arrays)
        if is_inexact(x)
    ]


def derivative(fn: Reference, arrays: Sequence[Array], along: dict[int, Array]) -> Array:
    """Return the derivative of the result, as the arrays at some positions move in directions."""

    def at(step: float) -> Array:
        moved = [np.asarray(x + step * along[i]) if i in along else x for i, x in enumerate(arrays)]
        return widest(np.asarray(fn(moved)))

    with tolerances.silence():
        terms = [c * np.nan_to_num(at(k * STEP) - at(-k * STEP)) for k, c in _STENCIL.items()]
    return np.asarray(sum(terms) / STEP)
